package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

const (
	reportEvery = 10 * time.Second
	// diagnosisTime limits the requests that look into a failure.
	diagnosisTime = 5 * time.Second
	// maxDiagnosed is how many of the objects that are not ready get their pods and events looked into.
	maxDiagnosed = 10
)

// waiter watches objects until they are where they should be. It is the one place that decides whether
// a write has succeeded, and it decides only on what it has seen.
type waiter struct {
	client   *transition.Client
	timeout  time.Duration
	progress func(format string, args ...any)
}

// goal is what objects are waited for.
type goal struct {
	// words complete "waiting for it to …".
	words string
	// assess tells whether an object has reached the goal, or else, in public words, why it never will.
	assess func(t tracked, now kube.Live) (reached bool, failure string)
}

// gone waits until deleted objects no longer exist.
func (w waiter) gone(ctx context.Context, deleted []tracked) error {
	_, err := w.await(ctx, deleted, goal{"go away", func(_ tracked, now kube.Live) (bool, string) { return !now.Exists(), "" }}, time.Now())
	return err
}

// finished waits until a Job or a Pod has run to its end.
func (w waiter) finished(ctx context.Context, hook tracked) error {
	_, err := w.await(ctx, []tracked{hook}, goal{"finish", func(_ tracked, now kube.Live) (bool, string) {
		switch {
		case !now.Exists():
			return false, "was deleted before it finished"
		case now.Completion() == kube.Failed:
			return false, "failed"
		}
		return now.Completion() == kube.Ready, ""
	}}, time.Now())
	return err
}

// ready waits until the awaited objects are ready. If that took any time, it looks at all objects again:
// one that has vanished, or has been overwritten meanwhile, has not succeeded.
func (w waiter) ready(ctx context.Context, written []tracked, awaited func(transition.Step) bool) error {
	original := map[transition.DocumentKey]kube.Live{}
	for _, t := range written {
		original[t.DocumentKey()] = t.live
	}
	unbound := func(t tracked) bool {
		return t.live.Health() != kube.Ready && w.client.Cluster.WaitsForConsumer(ctx, t.live)
	}
	watched := map[transition.DocumentKey]bool{}
	for i, watch := range parallel.Each(written, func(t tracked) bool { return awaited(t.Step) && !unbound(t) }) {
		watched[written[i].DocumentKey()] = watch
	}
	readiness := goal{"become ready", func(t tracked, now kube.Live) (bool, string) {
		return w.assess(t, original[t.DocumentKey()], now, watched[t.DocumentKey()])
	}}
	for start := time.Now(); ; {
		waited, err := w.await(ctx, written, readiness, start)
		if err != nil || !waited {
			return err
		}
		// A Job has finished, or is not waited for, and may be deleted when it has.
		written = slices.DeleteFunc(slices.Clone(written), func(t tracked) bool { return t.IsJob() })
		if err := slices.Concat(parallel.Each(indexes(written), func(i int) result.Findings {
			var err error
			written[i].live, err = w.client.Read(ctx, written[i].Object)
			return result.FindingsOf(err)
		})...).Err(); err != nil {
			return err
		}
	}
}

func indexes[T any](items []T) []int {
	all := make([]int, len(items))
	for i := range all {
		all[i] = i
	}
	return all
}

func (w waiter) assess(t tracked, written, now kube.Live, watched bool) (ready bool, failure string) {
	health := now.HealthSince(written)
	switch {
	case t.IsJob() && (!watched || health == kube.Ready):
		return true, ""
	case t.IsJob() && health == kube.Failed:
		return false, "failed"
	case !now.Exists() || now.UID() != written.UID() || now.Terminating():
		return false, "was deleted after it was written"
	case w.client.Overwritten(t.Step, written, now):
		return false, "was changed by someone else after it was written"
	case watched && health == kube.Failed:
		return false, "failed"
	}
	return !watched || health == kube.Ready, ""
}

// sighting is a state of the object at an index, or the error that ended its watch.
type sighting struct {
	index int
	live  kube.Live
	err   error
}

// await watches each object that has not reached a goal, from the version in which it was last seen.
// It ends at the first failure. waited is false if all had reached it already.
func (w waiter) await(ctx context.Context, all []tracked, g goal, start time.Time) (waited bool, err error) {
	watching, stop := context.WithDeadline(ctx, start.Add(w.timeout))
	defer stop()
	pending, seen := map[int]tracked{}, make(chan sighting)
	for i, t := range all {
		if reached, failure := g.assess(t, t.live); failure != "" {
			return true, w.explain(ctx, []tracked{t}, failure)
		} else if !reached {
			pending[i] = t
			go w.follow(watching, i, t, g, seen)
		}
	}
	report := time.NewTimer(time.Second)
	defer report.Stop()
	for waited = len(pending) > 0; len(pending) > 0; {
		select {
		case s := <-seen:
			t := all[s.index]
			reached, failure := g.assess(t, s.live)
			switch t.live = s.live; {
			case s.err != nil:
				return true, t.Failure(s.err)
			case failure != "":
				return true, w.explain(ctx, []tracked{t}, failure)
			case reached:
				delete(pending, s.index)
			default:
				pending[s.index] = t
			}
		case <-report.C:
			w.report(watching, inOrder(pending), g, time.Since(start))
			report.Reset(reportEvery)
		case <-watching.Done():
			return true, w.explain(ctx, inOrder(pending), fmt.Sprintf("did not %s within %s", g.words, w.timeout))
		}
	}
	return waited, nil
}

// follow sends an object's states until it has reached the goal or has failed.
func (w waiter) follow(ctx context.Context, index int, t tracked, g goal, seen chan<- sighting) {
	send := func(s sighting) {
		select {
		case seen <- s:
		case <-ctx.Done():
		}
	}
	var err error
	panicked := result.Catch(func() {
		err = w.client.Cluster.Follow(ctx, t.live, func(now kube.Live) bool {
			send(sighting{index: index, live: now})
			reached, failure := g.assess(t, now)
			return reached || failure != ""
		})
	})
	if err := cmp.Or(panicked, err); err != nil && ctx.Err() == nil {
		send(sighting{index: index, err: err})
	}
}

func inOrder(pending map[int]tracked) []tracked {
	var all []tracked
	for _, i := range slices.Sorted(maps.Keys(pending)) {
		all = append(all, pending[i])
	}
	return all
}

// report says what is waited for. It looks at the first object's pods in every third report, from the
// second on, so that a long wait costs the API server next to nothing.
func (w waiter) report(ctx context.Context, pending []tracked, g goal, waited time.Duration) {
	message := "waiting for " + pending[0].Label
	if len(pending) > 1 {
		message += fmt.Sprintf(" and %d more", len(pending)-1)
	}
	message += " to " + g.words
	if waited/reportEvery%3 == 1 {
		ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
		defer cancel()
		if facts := w.client.Diagnose(ctx, pending[0].Object, pending[0].live, false); len(facts) > 0 {
			message += ": " + strings.Join(facts, "; ")
		}
	}
	w.progress("%s", message)
}

// explain returns a failure for each object, with the reasons why it is where it is.
func (w waiter) explain(ctx context.Context, failed []tracked, what string) error {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()
	return result.Findings(parallel.Each(indexes(failed), func(i int) result.Finding {
		t, code, lines := failed[i], result.CodeNotReady, []string{"it " + what}
		if t.Action == transition.RunHook {
			code, lines = result.CodeHookFailed, []string{"the hook " + what}
		}
		if i < maxDiagnosed {
			lines = append(lines, w.client.Diagnose(ctx, t.Object, t.live, true)...)
		}
		return t.Finding(code, "%s", strings.Join(lines, "\n"))
	}))
}
