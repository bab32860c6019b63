package apply

import (
	"slices"

	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// runOrUndo runs the sequence. If that fails, it records the failure, and takes back what the release's
// cleanupOnFail and atomic ask for.
func (e *executor) runOrUndo(p *plan.Planner) error {
	failure := result.FindingsOf(e.runAndRecord())
	if len(failure) == 0 || !e.begun || e.lease.Work.Err() != nil || e.Sequence.Operation == transition.Uninstall {
		return failure.Err()
	}
	// What a person has deployed meanwhile is not helmbot's to undo.
	if disturbed := result.FindingsOf(e.Journal.CheckUndisturbed(e.lease.Work)); len(disturbed) > 0 {
		return appendNew(failure, disturbed)
	}
	r := e.Scope.Release
	// A retried install has no state to return to, and its uninstall would take what earlier tries have set up.
	if (r.CleanupOnFail && e.Sequence.Operation != transition.Install) || (r.Atomic && e.Sequence.Resumed()) {
		failure = appendNew(failure, result.FindingsOf(e.deleteCreated()))
	}
	if r.Atomic && e.Sequence.Operation != transition.Rollback && !e.Sequence.Resumed() {
		failure = appendNew(failure, result.FindingsOf(e.undo(p)))
	}
	e.Journal.Prune(e.lease.Cleanup)
	return failure
}

// deleteCreated deletes what the sequence has created. What post-install hooks have put there goes with
// it, so the next try must run them again.
func (e *executor) deleteCreated() error {
	if e.Sequence.Resumed() && len(e.objects.created) > 0 {
		for _, s := range e.Sequence.Steps {
			if s.Action == transition.RunHook && s.Event == "post-install" {
				s.Hook.Undone()
			}
		}
		if err := e.Journal.SaveHookRuns(e.lease.Work); err != nil {
			return err
		}
	}
	return e.objects.deleteCreated(e.lease.Work)
}

// runAndRecord runs the sequence, and marks its revision as failed if it does. A failed uninstall
// stays underway, as in Helm, so that the next run goes on with it.
func (e *executor) runAndRecord() error {
	failure := result.FindingsOf(e.run())
	if len(failure) > 0 && e.begun && e.Sequence.Operation != transition.Uninstall {
		unrecorded := e.Journal.Fail(e.lease.Cleanup, "Release failed: "+failure.Error())
		if e.lease.Work.Err() == nil {
			failure = appendNew(failure, result.FindingsOf(unrecorded))
		}
	}
	return failure.Err()
}

func appendNew(all, more result.Findings) result.Findings {
	for _, f := range more {
		if !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	return all
}

// undo rolls a failed upgrade back, or uninstalls a failed install, with a sequence of its own.
func (e *executor) undo(p *plan.Planner) error {
	ctx, journal := e.lease.Work, e.Journal
	if journal.History.Latest().Status.Underway() { // the failure could not be recorded
		return nil
	}
	var prepared *plan.Prepared
	present, err := journal.Present(ctx)
	switch {
	case err != nil:
		return err
	case e.Sequence.Operation == transition.Install:
		journal.Hold = 0
		prepared, err = p.PrepareUndo(ctx, journal, nil)
	case present[0].Status.Succeeded():
		prepared, err = p.PrepareUndo(ctx, journal, present[0])
	default:
		return result.Errorf(result.CodeError, "atomic is set, but the history has no revision that succeeded to roll back to")
	}
	if err != nil {
		return err
	}
	undoing := newExecutor(prepared, e.lease, Options{})
	undoing.objects.progress, undoing.objects.adopted, undoing.hooks.logs = e.progress, e.objects.adopted, e.hooks.logs
	e.progress("undoing it, because atomic is set")
	err = undoing.runAndRecord()
	e.objects.warnings = append(e.objects.warnings, undoing.objects.warnings...)
	switch {
	case err != nil:
	case prepared.Target == nil:
		e.objects.warn(result.Findingf(result.CodeRolledBack, "atomic is set, so it was uninstalled again"))
	default:
		e.objects.warn(result.Findingf(result.CodeRolledBack, "atomic is set, so revision %d rolled it back", journal.History.Latest().Revision))
	}
	return err
}

// report returns a release's plan with what happened, and the metadata that it left.
func (e *executor) report(planned *result.Release, err error) *result.Release {
	entry := *planned
	entry.Result, entry.Metadata = result.Applied, result.Metadata{}
	entry.Warnings = appendNew(slices.Clip(entry.Warnings), e.objects.allWarnings())
	if err != nil {
		entry.Result, entry.Errors = result.Failed, append(slices.Clip(entry.Errors), result.FindingsOf(err)...)
		entry.KeepDone(e.objects.wasTaken)
	}
	if e.Journal.History.Installed() {
		if revision, err := e.Journal.Load(e.lease.Cleanup, e.Journal.History.Latest()); err == nil { // it is at hand unless a write failed
			entry.Metadata = plan.MetadataOf(e.Scope.Release, revision)
		}
	}
	return &entry
}
