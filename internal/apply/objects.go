package apply

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// objects writes and deletes the objects of one sequence, and remembers what it has done.
type objects struct {
	scope    transition.Scope
	sequence *transition.Sequence
	progress func(format string, args ...any)
	// ahead has the objects that the plan found unchanged, read anew, by their place in the render.
	ahead           map[transition.DocumentKey]kube.Live
	throttledBefore int

	mu sync.Mutex
	// written has the objects of the manifest as the server answered; deleted, those that are yet to go.
	written, deleted []tracked
	// created and adopted are the objects that are new to the release, and that were not or were in the cluster.
	created, adopted []transition.Step
	// crds are the CRDs that have been written since the cluster's kinds were last discovered.
	crds     []tracked
	taken    []transition.Step
	warnings result.Findings
	// homeless is set once an uninstall has deleted the release's Namespace, which takes the lease and the history with it.
	homeless bool
}

// tracked is a step with its object as the step left it.
type tracked struct {
	transition.Step
	live kube.Live
}

func (o *objects) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *objects) warn(f result.Finding) { o.locked(func() { o.warnings = append(o.warnings, f) }) }

func (o *objects) allWarnings() result.Findings {
	if o.scope.Cluster.Throttled() == o.throttledBefore {
		return o.warnings
	}
	return append(o.warnings, result.Findingf(result.CodeThrottled, "the API server turned requests away as too many (429), so helmbot slowed down"))
}

// wasTaken reports whether a step for an object of the plan has been taken.
func (o *objects) wasTaken(label string, hook bool) bool {
	return slices.ContainsFunc(o.taken, func(s transition.Step) bool { return s.Label == label && (s.Action == transition.RunHook) == hook })
}

// readAhead reads, all at once, the objects that the plan found unchanged. Most then need no further
// request. It does not where a hook runs first, which can change them.
func (o *objects) readAhead(ctx context.Context) {
	var steps []transition.Step
	for _, s := range o.sequence.Steps {
		if s.Action == transition.RunHook && len(steps) == 0 {
			return
		}
		if s.Action == transition.Write && !s.Forecast.Changes && !s.Forecast.Deferred && s.Served() && !s.Resource.Planned {
			steps = append(steps, s)
		}
	}
	client := o.scope.Client()
	o.ahead = map[transition.DocumentKey]kube.Live{}
	for i, live := range parallel.Each(steps, func(s transition.Step) kube.Live {
		live, _ := client.Read(ctx, s.Object) // its write reads it again, and reports the error
		return live
	}) {
		if live.Exists() {
			o.ahead[steps[i].DocumentKey()] = live
		}
	}
}

// write takes a batch of writes.
func (o *objects) write(ctx context.Context, batch []transition.Step) error {
	batch, err := o.awaitServed(ctx, batch)
	if err != nil {
		return err
	}
	client := o.scope.Client()
	return slices.Concat(parallel.Each(batch, func(s transition.Step) result.Findings {
		_, err := o.writeOne(ctx, client, s)
		return result.FindingsOf(err)
	})...).Err()
}

func (o *objects) writeOne(ctx context.Context, client *transition.Client, s transition.Step) (transition.Attempt, error) {
	live, fresh := o.ahead[s.DocumentKey()]
	if fresh = fresh && s.Action == transition.Write; !fresh && !s.Forecast.Deferred {
		live = s.Forecast.Live
	}
	created := false
	write := func() transition.Attempt {
		a := client.Write(ctx, s, live, !fresh)
		live, fresh, created = a.Before, false, created || a.Created
		return a
	}
	a := o.insist(ctx, s, write)
	if going := a.After; going.Terminating() { // what is written to it would go with it
		if err := o.waiter().gone(ctx, []tracked{{s, going}}); err != nil {
			return a, err
		}
		live = kube.Live{}
		a = o.insist(ctx, s, write)
	}
	failure := a.Fatal()
	if len(failure) == 0 && a.After.Terminating() {
		failure = result.Findings{s.Finding(result.CodeNotReady, "it was deleted as soon as it was written")}
	}
	a.Created = created
	o.note(s, a, len(failure) == 0)
	return a, failure.Err()
}

// note remembers what a write has done.
func (o *objects) note(s transition.Step, a transition.Attempt, succeeded bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if a.Wrote || succeeded {
		o.taken = append(o.taken, s)
	}
	if a.Left != "" && s.Forecast.Changes { // another release has written it since the plan
		o.warnings = append(o.warnings, s.Finding(result.CodeCRDNotApplied, "it is left as it is, because %s", a.Left))
	}
	if succeeded && a.Kept != "" {
		o.warnings = append(o.warnings, s.Finding(result.CodeKept, "%s", a.Kept))
	}
	if succeeded && a.Wrote && s.IsCRD() {
		o.crds = append(o.crds, tracked{s, a.After})
	}
	if s.Action != transition.Write {
		return
	}
	if succeeded {
		o.written = append(o.written, tracked{s, a.After})
	}
	if a.Created {
		o.created = append(o.created, s)
	} else if s.New() && a.Before.Exists() {
		o.adopted = append(o.adopted, s)
	}
}

// How long a write is tried again while the server refuses it for a cause that passes.
const (
	// schemaDelay is how long an API server may go on with a CRD's old schema, which nothing announces.
	schemaDelay = 2 * time.Second
	// controllerDelay is for a controller to act on what was just written, such as to count a new quota.
	controllerDelay = 5 * time.Second
	// deferralDelay is for an earlier step to take effect, where the plan has said that one must.
	deferralDelay = 30 * time.Second
)

// insist makes an attempt, and again while an earlier step, which may not have taken effect yet, can lift its refusal.
func (o *objects) insist(ctx context.Context, s transition.Step, attempt func() transition.Attempt) transition.Attempt {
	start, told := time.Now(), false
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		a := attempt()
		i := slices.IndexFunc(a.Objections, func(objection transition.Objection) bool { return objection.Fatal })
		if i < 0 || time.Since(start) >= o.patience(s, a.Objections[i]) || (s.Action == transition.RunHook && a.Created) {
			return a
		}
		if !told && time.Since(start) > time.Second {
			told = true
			o.progress("%s: %s; trying again", s.Label, a.Objections[i].Reason)
		}
		if kube.Sleep(ctx, pause) != nil {
			return a
		}
	}
}

func (o *objects) patience(s transition.Step, objection transition.Objection) time.Duration {
	switch cause := objection.Cause; {
	case cause == kube.WebhookDown && o.scope.Release.Wait: // its server may be starting
		return o.sequence.Timeout()
	case cause == kube.WebhookDown, cause != kube.TheObject && (s.Forecast.Deferred || o.sequence.Undo):
		return min(deferralDelay, max(o.sequence.Timeout(), controllerDelay))
	case cause == kube.Quota, cause == kube.Missing:
		return controllerDelay
	case s.Forecast.Deferred && !s.BuiltIn():
		return schemaDelay
	}
	return 0
}

// delete takes a batch of deletions.
func (o *objects) delete(ctx context.Context, batch []transition.Step) error {
	return o.deleteAll(ctx, batch, o.sequence.Undo)
}

// deleteCreated deletes the objects that the sequence has created, as far as it may.
func (o *objects) deleteCreated(ctx context.Context) error {
	created := slices.Clone(o.created)
	slices.Reverse(created)
	return o.deleteAll(ctx, created, true)
}

// deleteAll deletes objects. When undoing, one that may not be deleted is left with a warning.
func (o *objects) deleteAll(ctx context.Context, steps []transition.Step, undoing bool) error {
	client := o.scope.Client()
	return slices.Concat(parallel.Each(steps, func(s transition.Step) result.Findings {
		if undoing {
			if spared, err := o.spare(ctx, client, s); spared || err != nil {
				return result.FindingsOf(err)
			}
		}
		removal, err := client.Remove(ctx, s)
		if len(removal.Protected) > 0 && undoing {
			o.warn(s.Finding(result.CodeKept, "it is left in the cluster, because deleting it would destroy data and allowDelete does not list it"))
			return nil
		}
		if err != nil || len(removal.Protected) > 0 {
			return append(result.FindingsOf(err), removal.Protected...)
		}
		o.locked(func() {
			if o.taken = append(o.taken, s); removal.Kept == "" {
				o.deleted = append(o.deleted, tracked{s, removal.Live})
				o.homeless = o.homeless || (o.sequence.Operation == transition.Uninstall && s.ID == kube.NamespaceID(o.scope.Release.Namespace))
			}
		})
		return nil
	})...).Err()
}

// spare leaves, with a warning, an object that this run or a failed one before it has taken over.
func (o *objects) spare(ctx context.Context, client *transition.Client, s transition.Step) (bool, error) {
	if !slices.ContainsFunc(o.adopted, func(adopted transition.Step) bool { return adopted.SameObject(s.Object) }) {
		if live, err := client.Read(ctx, s.Object); err != nil || !s.TakenOver(live) {
			return false, err
		}
	}
	o.warn(s.Finding(result.CodeKept, "it was there before this run, and is left in the cluster"))
	return true, nil
}

func (o *objects) waiter() waiter {
	return waiter{client: o.scope.Client(), timeout: o.sequence.Timeout(), progress: o.progress}
}

func (o *objects) awaitDeleted(ctx context.Context) error {
	deleted := o.deleted
	o.deleted = nil
	return o.waiter().gone(ctx, deleted)
}

func (o *objects) awaitReady(ctx context.Context) error {
	return o.waiter().ready(ctx, o.written, o.sequence.Awaits)
}
