package helm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxRenderedSize limits the output of one render.
const maxRenderedSize = 64 << 20

// ErrLimit marks a render that was stopped for going past a limit.
var ErrLimit = errors.New("past the limit")

// limiter holds renders to limits on time and memory.
type limiter struct {
	time   time.Duration
	memory uint64
	// running has a share for each render. One that must run alone takes them all.
	running *semaphore.Weighted
}

// renders is shared by the whole process, as the heap is.
var renders = &limiter{time: 30 * time.Second, memory: 512 << 20, running: semaphore.NewWeighted(allShares)}

const (
	allShares = math.MaxInt32
	// drainTime is how long a stopped render may take to reach a checkpoint before others stop waiting for it.
	drainTime = 5 * time.Second
)

// An attempt is one run of a render. It should end soon after its context, which it can end itself with stop.
type attempt func(ctx context.Context, stop func(error)) (map[string]string, error)

// run calls render, and gives up on it when it takes too long or too much memory, or panics.
//
// Go cannot say whose memory the heap holds. So when it grows past the limit, every render that was running
// is stopped and starts again alone, and only one that then does the same fails. Render must be fit to run twice.
func (l *limiter) run(ctx context.Context, render attempt) (map[string]string, error) {
	tooLarge := fmt.Errorf("rendering went %w of %d MiB of memory", ErrLimit, l.memory>>20)
	files, err := l.try(ctx, 1, tooLarge, render)
	if errors.Is(err, tooLarge) {
		return l.try(ctx, allShares, tooLarge, render)
	}
	return files, err
}

func (l *limiter) try(ctx context.Context, shares int64, tooLarge error, render attempt) (map[string]string, error) {
	if l.running.Acquire(ctx, shares) != nil {
		return nil, context.Cause(ctx)
	}
	if shares == allShares {
		runtime.GC() // to measure from a heap without what the stopped renders held
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(l.time, func() { stop(fmt.Errorf("rendering went %w of %s", ErrLimit, l.time)) }).Stop()
	ceiling := heapSize() + l.memory
	done := goRender(ctx, stop, render)
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case out := <-done:
			l.running.Release(shares)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return out.files, errors.Join(out.err, limitSize(out.files))
		case <-tick.C:
			if heapSize() > ceiling {
				stop(tooLarge)
			}
		case <-ctx.Done():
			go func() {
				defer l.running.Release(shares)
				select {
				case <-done:
				case <-time.After(drainTime):
				}
			}()
			return nil, context.Cause(ctx)
		}
	}
}

type renderOutcome struct {
	files map[string]string
	err   error
}

// goRender runs render in a goroutine, whose panic is that render's error.
func goRender(ctx context.Context, stop func(error), render attempt) <-chan renderOutcome {
	done := make(chan renderOutcome, 1)
	go func() {
		var out renderOutcome
		defer func() {
			if cause := recover(); cause != nil {
				out.err = fmt.Errorf("rendering panicked: %v", cause)
			}
			done <- out
		}()
		out.files, out.err = render(ctx, stop)
	}()
	return done
}

// maxStackFrames allows more than a thousand levels of tpl or include. Helm puts no limit on tpl,
// and a stack that overflows ends the process.
const maxStackFrames = 50_000

// checkpoints returns what an attempt calls often, from its own goroutine, to learn whether it must end.
func checkpoints(ctx context.Context, stop func(error)) func() error {
	calls := 0
	return func() error {
		calls++
		if calls%64 == 0 && runtime.Callers(maxStackFrames, make([]uintptr, 1)) > 0 {
			stop(fmt.Errorf("templates call each other without end, or %w on nesting", ErrLimit))
		}
		return context.Cause(ctx)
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
