package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// Journal opens the records of a release whose lease the caller holds, for an operation that has no
// plan. It refuses a release that another repository or config file manages. Its errors are public.
func (p *Planner) Journal(ctx context.Context, r *config.Release) (*helm.Journal, error) {
	observed, revisions, err := p.observe(ctx, r.Key(), freshHistory)
	if err != nil {
		return nil, err
	}
	state := State{OtherOwner: observed.otherOwner(p.owner())}
	return &helm.Journal{Release: r, Store: revisions.Store, History: observed.History}, state.refusal(r.TakeOwnership)
}

// Rollback says which revision to return to.
type Rollback struct {
	// Revision is zero for the last one that succeeded before the latest.
	Revision int
	// RestoreSecrets allows bringing back secrets that have been rotated since.
	RestoreSecrets bool
}

// PrepareRollback lists the steps back to an earlier revision, and checks them as a plan would. Its errors are public.
func (p *Planner) PrepareRollback(ctx context.Context, journal *helm.Journal, to Rollback) (*Prepared, error) {
	head, err := rollbackTarget(journal.History, to.Revision)
	if err != nil {
		return nil, err
	}
	target, err := journal.Load(ctx, head)
	if err != nil {
		return nil, err
	}
	latest, err := journal.Load(ctx, journal.History.Latest())
	if err != nil {
		return nil, err
	}
	if paths := render.SupersededSecrets(journal.Release, target, latest); len(paths) > 0 && !to.RestoreSecrets {
		return nil, result.Errorf(result.CodeRefused, "revision %d has another value for %s than the release has now; to restore it too, pass --restore-secrets",
			head.Revision, strings.Join(paths, ", "))
	}
	prepared, err := p.prepareReturn(ctx, journal, target, false)
	if err != nil {
		return nil, err
	}
	forecast := predictSequence(ctx, prepared.Scope, prepared.Sequence, nil)
	if prepared.effects = forecast.Effects; len(forecast.Errors) > 0 {
		return nil, forecast.Errors
	}
	return prepared, prepared.verify(ctx)
}

// PrepareUndo lists the steps that take back a failed revision: a rollback to target, or for nil an
// uninstall. They are not dry-run, since an undo that gets halfway is better than none. Its errors are public.
func (p *Planner) PrepareUndo(ctx context.Context, journal *helm.Journal, target *helm.Revision) (*Prepared, error) {
	return p.prepareReturn(ctx, journal, target, true)
}

func (p *Planner) prepareReturn(ctx context.Context, journal *helm.Journal, target *helm.Revision, undo bool) (*Prepared, error) {
	r := journal.Release
	connection, err := p.Connect(r.Cluster)
	if err != nil {
		return nil, err
	}
	var deployed deployedState
	if deployed.present, err = journal.Present(ctx); err != nil {
		return nil, err
	}
	if deployed.catalog, err = connection.Cluster.Catalog(ctx); err != nil {
		return nil, err
	}
	d := &designer{planner: p, desired: Desired{Release: r}, revisions: &revisions{Connection: connection}, parser: &helm.Parser{}}
	scope, err := d.scope(deployed, helm.Renderer{})
	if err != nil {
		return nil, err
	}
	change := transition.Change{Operation: transition.Uninstall, Release: r, Undo: undo}
	if target != nil {
		change.Operation = transition.Rollback
		if change.Wanted, err = (transition.Reader{Catalog: scope.Catalog, Parser: d.parser, Words: scope.Words}).Target(target); err != nil {
			return nil, err
		}
	}
	sequence := transition.Between(scope.From, change)
	if target != nil && target.Record != nil { // a CRD that the target had in a crds directory stays
		sequence.Steps = slices.DeleteFunc(sequence.Steps, func(s transition.Step) bool {
			_, needed := target.Record.CRDs[s.Name]
			return needed && s.Action == transition.Delete && s.IsCRD()
		})
	}
	return &Prepared{Scope: scope, Sequence: sequence, Journal: journal, Target: target}, nil
}

func rollbackTarget(history helm.History, revision int) (helm.Head, error) {
	latest := history.Latest()
	if !history.Installed() {
		return latest, result.Errorf(result.CodeRefused, "the release is not installed")
	}
	if latest.Status.Underway() && !latest.Touched {
		return latest, State{Condition: Locked, Latest: latest}.refusal(false)
	}
	for _, head := range slices.Backward(history) {
		if head.Revision == revision || (revision == 0 && head.Revision < latest.Revision && head.Status.Succeeded()) {
			return head, nil
		}
	}
	if revision == 0 {
		return latest, result.Errorf(result.CodeRefused, "no earlier revision succeeded")
	}
	return latest, result.Errorf(result.CodeRefused, "the history has no revision %d; it runs from %d to %d", revision, history[0].Revision, latest.Revision)
}
