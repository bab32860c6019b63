// Package memo computes a result once for all who ask for it.
package memo

import (
	"context"
	"sync"
)

// Map computes one result per key. The zero value is ready for use.
type Map[K comparable, V any] struct{ entries sync.Map }

type slot[V any] struct {
	turn  chan struct{}
	done  bool
	value V
	err   error
}

// Get returns the key's result, computing it if no other caller has. A failure caused by one
// caller's context is not kept for the others.
func (m *Map[K, V]) Get(ctx context.Context, key K, compute func() (V, error)) (V, error) {
	stored, _ := m.entries.LoadOrStore(key, &slot[V]{turn: make(chan struct{}, 1)})
	entry := stored.(*slot[V])
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		var zero V
		return zero, context.Cause(ctx)
	}
	if !entry.done {
		entry.value, entry.err = compute()
		entry.done = entry.err == nil || ctx.Err() == nil
	}
	return entry.value, entry.err
}
