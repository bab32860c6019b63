package plan

import (
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/OWNER/helmbot/internal/config"
)

// objectConcurrency is how many of one release's objects are worked on at once.
const objectConcurrency = 32

// Each calls do for every item, some at once, and returns the results in order.
func Each[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(objectConcurrency)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return results
}

// InOrder calls do for each release, up to limit at once, when it has returned for those that the
// release comes after. do is given those results; the slice returned has all, in the order given.
func InOrder(releases []*config.Release, limit int, after func(*config.Release) []config.Key,
	do func(r *config.Release, upstream []*Release) *Release,
) []*Release {
	results := make([]*Release, len(releases))
	done := make([]chan struct{}, len(releases))
	index := map[config.Key]int{}
	for i, r := range releases {
		index[r.Key()], done[i] = i, make(chan struct{})
	}
	slots := make(chan struct{}, limit)
	var all sync.WaitGroup
	for i, r := range releases {
		all.Go(func() {
			defer close(done[i])
			var upstream []*Release
			for _, key := range after(r) {
				if j, ok := index[key]; ok {
					<-done[j]
					upstream = append(upstream, results[j])
				}
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			results[i] = do(r, upstream)
		})
	}
	all.Wait()
	return results
}

// memo computes each key's value once.
type memo[K comparable, V any] struct{ calls sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(compute))
	return call.(func() (V, error))()
}
