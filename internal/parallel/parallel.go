// Package parallel runs independent work at the same time.
package parallel

import (
	"sync"
	"sync/atomic"
)

// eachLimit is how many calls of one Each run at once. Most of them wait for an API server.
const eachLimit = 32

// All runs functions at the same time, and waits for them. If one panics, All panics, so that the
// caller can confine the damage to one release.
func All(functions ...func()) {
	if len(functions) == 1 {
		functions[0]()
		return
	}
	var panicked atomic.Pointer[any]
	var all sync.WaitGroup
	for _, f := range functions {
		all.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(&cause)
				}
			}()
			f()
		})
	}
	all.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
}

// Each calls do for every item, some at once, and returns the results in order.
func Each[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var taken atomic.Int64
	workers := make([]func(), min(len(items), eachLimit))
	for w := range workers {
		workers[w] = func() {
			for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
				results[i] = do(items[i])
			}
		}
	}
	All(workers...)
	return results
}

// InOrder calls do for each key, up to limit at once, when it has returned for the keys that this one
// comes after. do is given those results. The slice returned has all results, in the order of keys.
// The order must have no cycle; a key that is not among keys is not waited for.
func InOrder[K comparable, R any](keys []K, limit int, after func(K) []K, do func(i int, upstream []R) R) []R {
	results := make([]R, len(keys))
	done := make([]chan struct{}, len(keys))
	index := map[K]int{}
	for i, key := range keys {
		index[key] = i
		done[i] = make(chan struct{})
	}
	slots := make(chan struct{}, limit)
	tasks := make([]func(), len(keys))
	for i, key := range keys {
		tasks[i] = func() {
			defer close(done[i])
			var upstream []R
			for _, earlier := range after(key) {
				if j, ok := index[earlier]; ok {
					<-done[j]
					upstream = append(upstream, results[j])
				}
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			results[i] = do(i, upstream)
		}
	}
	All(tasks...)
	return results
}
