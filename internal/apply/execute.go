package apply

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// executor takes the steps of one prepared sequence, under its release's lease. Its errors are public.
type executor struct {
	*plan.Prepared
	lease    *kube.Lease
	progress func(format string, args ...any)
	objects  *objects
	hooks    *hooks
	// begun is set once the revision is stored as underway.
	begun bool
}

func newExecutor(prepared *plan.Prepared, lease *kube.Lease, options Options) *executor {
	progress := func(format string, args ...any) { options.progress(prepared.Scope.Release.Key(), format, args...) }
	o := &objects{scope: prepared.Scope, sequence: prepared.Sequence, progress: progress, throttledBefore: prepared.Scope.Cluster.Throttled()}
	return &executor{
		Prepared: prepared, lease: lease, progress: progress, objects: o,
		hooks: &hooks{objects: o, journal: prepared.Journal, logs: options.HookLogs},
	}
}

// run takes the steps in order, and stops at the first that fails.
func (e *executor) run() error {
	ctx := e.lease.Work
	if err := e.hooks.awaitUnfinished(ctx); err != nil {
		return e.orInterrupted(err)
	}
	if name := e.Scope.Release.Namespace; len(e.Namespace) > 0 {
		if err := e.Scope.Cluster.PatchNamespace(ctx, name, e.Namespace); err != nil {
			return e.orInterrupted(kube.Failure("set the metadata of Namespace/"+name, err))
		}
	}
	e.objects.readAhead(ctx)
	for _, batch := range transition.Batches(e.Sequence.Steps) {
		ctx := ctx
		if e.objects.homeless && batch[0].Action == transition.AwaitGone {
			ctx = e.lease.Run
		}
		if err := ctx.Err(); err != nil && batch[0].Action != transition.Finish {
			return e.orInterrupted(err)
		}
		if err := e.take(ctx, batch); err != nil {
			return e.orInterrupted(err)
		}
	}
	return nil
}

func (e *executor) take(ctx context.Context, batch []transition.Step) error {
	switch step := batch[0]; step.Action {
	case transition.WriteCRD, transition.Write:
		return e.objects.write(ctx, batch)
	case transition.Begin:
		return e.begin(ctx)
	case transition.RunHook:
		return e.hooks.run(ctx, step)
	case transition.CleanHooks:
		return e.hooks.clean(ctx)
	case transition.Delete:
		return e.objects.delete(ctx, batch)
	case transition.AwaitGone:
		return e.objects.awaitDeleted(ctx)
	case transition.AwaitReady:
		return e.objects.awaitReady(ctx)
	default:
		return e.finish(ctx)
	}
}

// orInterrupted returns err, unless every request in flight has failed for the one reason that the run must stop.
func (e *executor) orInterrupted(err error) error {
	if e.lease.Work.Err() == nil {
		return err
	}
	return result.Errorf(result.CodeInterrupted, "%s; the next apply finishes the job", kube.Explain(context.Cause(e.lease.Work))[0].Reason)
}

// begin stores the revision as underway. Records are written under the lease's Cleanup, which an
// interruption does not cut short.
func (e *executor) begin(ctx context.Context) error {
	if err := e.verifyAfterCRDs(ctx); err != nil {
		return err
	}
	journal, records := e.Journal, e.lease.Cleanup
	var err error
	if e.Sequence.Operation == transition.Uninstall {
		err = journal.BeginUninstall(records)
	} else if err = journal.Fail(records, "Left unfinished by a run that died"); err != nil {
		return err
	} else if e.Sequence.Operation == transition.Rollback {
		err = journal.BeginRollback(records, e.Target, e.Sequence.Undo)
	} else {
		err = journal.BeginDeploy(records, e.Rendering, e.Record, e.Sequence.Operation == transition.Install)
	}
	e.begun = err == nil
	return err
}

// verifyAfterCRDs checks the objects of the kinds that the crds directories have just brought. A server
// goes on with a CRD's old schema for a moment, so a refusal counts only if it lasts.
func (e *executor) verifyAfterCRDs(ctx context.Context) error {
	if !slices.ContainsFunc(e.Sequence.Steps, func(s transition.Step) bool { return s.Forecast.Deferred }) || !e.objects.settleCRDs(ctx) {
		return nil
	}
	var err error
	_ = keepTrying(ctx, schemaDelay, func() bool {
		err = e.VerifyAfterCRDs(kube.DryRun(ctx), e.objects.scope.Catalog)
		return err == nil
	})
	return err
}

func (e *executor) finish(ctx context.Context) error {
	e.objects.settleCRDs(ctx) // for the releases that need this one
	records := e.lease.Cleanup
	if e.objects.homeless {
		_ = e.Journal.Purge(records) // what is left goes with the namespace
		e.Journal.History = nil
		return nil
	}
	if err := e.Journal.CheckUndisturbed(records); err != nil {
		return err
	}
	if e.Sequence.Operation == transition.Uninstall {
		return e.Journal.FinishUninstall(records)
	}
	if err := e.Journal.Succeed(records); err != nil {
		return err
	}
	e.Journal.Prune(records)
	return nil
}
