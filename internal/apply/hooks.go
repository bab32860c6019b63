package apply

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// hooks runs the hooks of one sequence, one at a time, as Helm does.
type hooks struct {
	objects *objects
	journal *helm.Journal
	logs    io.Writer
	// succeeded has the current event's hooks that have run.
	succeeded []ranHook
}

type ranHook struct {
	tracked
	// created is set if this run made the hook's object, which then holds nothing that was there before.
	created bool
}

// run takes one RunHook step. If the hook fails, it deletes the event's hooks that ask for that.
func (h *hooks) run(ctx context.Context, s transition.Step) error {
	revision, err := h.journal.Load(ctx, h.journal.History.Latest())
	if err != nil {
		return err
	}
	steps, err := h.objects.awaitServed(ctx, []transition.Step{s})
	if err != nil {
		return err
	}
	s = steps[0]
	s.Object = s.Named(revision.Stamp(), s.Event)
	h.objects.progress("running hook %s", s.Label)
	s.Hook.Started()
	ran, err := h.start(ctx, s)
	if err == nil && s.RunsToCompletion() {
		err = h.objects.waiter().finished(ctx, ran.tracked)
	}
	if s.Hook.Ended(err == nil); err != nil {
		return h.cleanAfterFailure(ctx, ran, err)
	}
	h.succeeded = append(h.succeeded, ran)
	if s.RunsToCompletion() && h.objects.sequence.Operation == transition.Install { // no later try of the install runs it again
		return h.journal.SaveHookRuns(ctx)
	}
	return nil
}

// start creates a hook's object, after deleting what it replaces.
func (h *hooks) start(ctx context.Context, s transition.Step) (ranHook, error) {
	o, client := h.objects, h.objects.scope.Client()
	ran := ranHook{tracked: tracked{Step: s}}
	if s.InPlace {
		a, err := o.writeOne(ctx, client, s)
		ran.live, ran.created = a.After, a.Created
		return ran, err
	}
	if s.Replaces() {
		removal, err := client.Remove(ctx, s)
		if err := cmp.Or(err, removal.Protected.Err()); err != nil {
			return ran, err
		}
		if err := h.awaitGone(ctx, tracked{s, removal.Live}); err != nil {
			return ran, err
		}
	}
	if err := h.awaitPods(ctx, s.Object); err != nil {
		return ran, err
	}
	a := o.insist(ctx, s, func() transition.Attempt { return client.Create(ctx, s) })
	o.note(s, a, len(a.Fatal()) == 0)
	ran.live, ran.created = a.After, a.Created
	return ran, a.Fatal().Err()
}

// housekeeping is the least time that a hook's object is given to go, however short the timeout for its run.
const housekeeping = 10 * time.Second

func (h *hooks) awaitGone(ctx context.Context, hook tracked) error {
	w := h.objects.waiter()
	w.timeout = max(w.timeout, housekeeping)
	return w.gone(ctx, []tracked{hook})
}

// awaitPods waits until no pod of an earlier Job of the hook's name is left to run. A Job is gone before its pods are.
func (h *hooks) awaitPods(ctx context.Context, hook transition.Object) error {
	if !hook.IsJob() {
		return nil
	}
	var activity kube.Activity
	var err error
	limit, told := max(h.objects.sequence.Timeout(), housekeeping), false
	if keepTrying(ctx, limit, func() bool {
		if activity, err = h.objects.scope.Client().Activity(ctx, hook); activity.Unfinished && !told {
			told = true
			h.objects.progress("waiting for the pods of an earlier %s to end", hook.Label)
		}
		return err != nil || !activity.Unfinished
	}) {
		return err
	}
	return result.Findings{hook.Finding(result.CodeHookFailed, "the pods of an earlier run of the hook did not end within %s; apply again when they have", limit)}
}

// clean takes a CleanHooks step.
func (h *hooks) clean(ctx context.Context) error {
	succeeded := h.succeeded
	h.succeeded = nil
	for _, ran := range slices.Backward(succeeded) {
		if err := h.conclude(ctx, ran, helm.OnSuccess); err != nil {
			return err
		}
	}
	return nil
}

func (h *hooks) cleanAfterFailure(ctx context.Context, failed ranHook, failure error) error {
	if ctx.Err() != nil || !failed.live.Exists() {
		return failure
	}
	findings := appendNew(result.FindingsOf(failure), result.FindingsOf(h.conclude(ctx, failed, helm.OnFailure)))
	for _, ran := range h.succeeded {
		findings = appendNew(findings, result.FindingsOf(h.conclude(ctx, ran, helm.OnSuccess)))
	}
	return findings
}

// conclude shows a hook's logs and deletes it, as far as its annotations ask for that at this moment.
func (h *hooks) conclude(ctx context.Context, ran ranHook, when helm.Policy) error {
	o := h.objects
	if h.logs != nil && ran.RunsToCompletion() && ran.Hook.Logs(when) {
		if err := o.scope.Cluster.CopyLogs(ctx, ran.live, h.logs); err != nil {
			o.progress("%s", result.FindingsOf(err))
		}
	}
	if !ran.Hook.Deletes(when) || ran.IsCRD() {
		return nil
	}
	var err error
	if ran.created {
		ran.live, err = o.scope.Cluster.Delete(ctx, ran.live)
	} else {
		var removal transition.Removal
		if removal, err = o.scope.Client().Remove(ctx, ran.Step); len(removal.Protected) > 0 {
			o.warn(ran.Finding(result.CodeKept, "it was there before this run, and is left in the cluster although its delete policy is %s", when))
			return nil
		}
		ran.live = removal.Live
	}
	if err != nil {
		return ran.Failure(err)
	}
	return h.awaitGone(ctx, ran.tracked)
}

// awaitUnfinished makes sure that no hook of an earlier revision is still at work, so that no migration
// runs twice at once. One that is running is given the timeout to finish. One that is stuck is deleted.
func (h *hooks) awaitUnfinished(ctx context.Context) error {
	if !slices.ContainsFunc(h.objects.sequence.Steps, func(s transition.Step) bool { return s.Action == transition.RunHook && s.RunsToCompletion() }) {
		return nil // a revert that runs no hook is not held up by one that hangs
	}
	for _, hook := range h.objects.sequence.From.Unfinished() {
		client, s := h.objects.scope.Client(), transition.Step{Action: transition.RunHook, Object: hook}
		live, err := client.Read(ctx, hook)
		if err == nil && live.Exists() && live.Completion() == kube.Progressing {
			err = h.outlast(ctx, s)
		}
		if err == nil {
			err = h.awaitPods(ctx, hook)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startingTime is how long a hook that has no running container may take to get one before it counts as stuck.
const startingTime = 2 * time.Second

func (h *hooks) outlast(ctx context.Context, s transition.Step) error {
	o, client := h.objects, h.objects.scope.Client()
	o.progress("waiting for hook %s, which an earlier run has left", s.Label)
	var live kube.Live
	var err error
	lastRunning := time.Now()
	ended := keepTrying(ctx, max(o.sequence.Timeout(), startingTime), func() bool {
		var activity kube.Activity
		if live, err = client.Read(ctx, s.Object); err == nil {
			activity, err = client.Activity(ctx, s.Object)
		}
		if activity.Running {
			lastRunning = time.Now()
		}
		return err != nil || !live.Exists() || live.Completion() != kube.Progressing || time.Since(lastRunning) >= startingTime
	})
	if err != nil || ctx.Err() != nil || !live.Exists() || live.Completion() != kube.Progressing {
		return cmp.Or(err, ctx.Err())
	}
	replaced := slices.ContainsFunc(o.sequence.Steps, func(next transition.Step) bool { return next.Replaces() && next.SameObject(s.Object) })
	if !ended && !replaced {
		return result.Findings{s.Finding(result.CodeHookFailed, "the hook of an earlier run is still running after %s. Wait for it or, if it is safe to stop, "+
			"delete that %s in namespace %s; then apply again", o.sequence.Timeout(), strings.ToLower(s.Kind), s.Namespace)}
	}
	removal, err := client.Remove(ctx, s)
	if err := cmp.Or(err, removal.Protected.Err()); err != nil {
		return err
	}
	return h.awaitGone(ctx, tracked{s, removal.Live})
}
