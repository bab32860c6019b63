package helm

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

// Limits on one render.
const (
	maxRenderTime   = 30 * time.Second
	maxRenderedSize = 64 << 20
	maxRenderMemory = 512 << 20
)

// ErrLimit marks a render that was stopped for going past a limit.
var ErrLimit = errors.New("past the limit")

// withinLimits runs render, and gives up on it when it takes too long or too much memory.
// render should call stopped often, and return its error.
func withinLimits(ctx context.Context, render func(stopped func() error) (map[string]string, error)) (map[string]string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	type result struct {
		files map[string]string
		err   error
	}
	done := make(chan result, 1)
	go func() {
		files, err := render(func() error { return context.Cause(ctx) })
		done <- result{files, err}
	}()
	start, heap := time.Now(), heapSize()
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case r := <-done:
			return r.files, errors.Join(r.err, limitSize(r.files))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-tick.C:
			if time.Since(start) > maxRenderTime {
				stop(fmt.Errorf("rendering went %w of %s", ErrLimit, maxRenderTime))
			} else if heapSize() > heap+maxRenderMemory {
				stop(fmt.Errorf("rendering went %w of %d MiB of memory", ErrLimit, maxRenderMemory>>20))
			}
		}
	}
}

func limitSize(files map[string]string) error {
	size := 0
	for _, text := range files {
		size += len(text)
	}
	if size > maxRenderedSize {
		return fmt.Errorf("the rendered chart is %w of %d MiB", ErrLimit, maxRenderedSize>>20)
	}
	return nil
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
