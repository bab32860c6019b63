package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/plan"
)

// operate runs an operation that has no plan, under the release's lease.
func operate(ctx context.Context, p *plan.Planner, release *config.Release, options Options, do func(*executor) error) error {
	lease, site, err := lock(ctx, p, release, options, false)
	if err != nil {
		return err
	}
	defer lease.Release()
	op := &helm.Operation{Release: release, Store: site.Store, Parser: &helm.Parser{}}
	if op.History, err = site.Store.History(lease.Work, release.Namespace, release.Name); err != nil {
		return err
	}
	if err := p.CheckOwner(lease.Work, release, op.History); err != nil {
		return err
	}
	e := newExecutor(op, lease, site, options)
	if err = do(e); err != nil && len(e.errors) > 0 {
		err = e.errors
	}
	return err
}

var errNotInstalled = errors.New("the release is not installed")

// Unhold takes a pull request's hold off a release, which need not be in the config.
func Unhold(ctx context.Context, p *plan.Planner, key config.Key) error {
	release := &config.Release{Cluster: key.Cluster, Namespace: key.Namespace, Name: key.Name}
	return operate(ctx, p, release, Options{Holder: "helmbot unlock"}, func(e *executor) error {
		if latest := e.op.History.Latest(); latest.HeldBy != 0 {
			return e.op.Store.Unhold(e.ctx, latest)
		}
		return nil
	})
}

// Unlock marks as failed a revision that another tool left pending, so that the next apply can replace
// it, and takes off a pull request's hold. It waits for a run that is alive. It says what it did.
func Unlock(ctx context.Context, p *plan.Planner, release *config.Release, options Options) (string, error) {
	var done []string
	err := operate(ctx, p, release, options, func(e *executor) error {
		latest := e.op.History.Latest()
		if latest.Revision == 0 {
			return errNotInstalled
		}
		if latest.Status.Underway() {
			done = append(done, fmt.Sprintf("revision %d was %s and is now marked failed; the next apply replaces it", latest.Revision, latest.Status))
			if err := e.op.Abandon("Unlocked by hand"); err != nil {
				return err
			}
		}
		if latest.HeldBy == 0 {
			return nil
		}
		done = append(done, fmt.Sprintf("pull request #%d no longer holds it", latest.HeldBy))
		return e.op.Store.Unhold(e.ctx, latest)
	})
	if len(done) == 0 {
		return "nothing to unlock", err
	}
	return strings.Join(done, "; "), err
}

// RollbackOptions configure a rollback.
type RollbackOptions struct {
	Options
	// Revision is the one to return to; zero means the last that succeeded before the latest.
	Revision int
	// RestoreSecrets allows bringing back secrets that have been rotated since.
	RestoreSecrets bool
}

// Rollback returns a release to an earlier revision, and returns that revision's number. As after a
// hotfix, applies then leave the release alone until its inputs change.
func Rollback(ctx context.Context, p *plan.Planner, release *config.Release, options RollbackOptions) (revision int, err error) {
	err = operate(ctx, p, release, options.Options, func(e *executor) error {
		head, err := rollbackTarget(e.op.History, options.Revision)
		if err != nil {
			return err
		}
		revision = head.Revision
		if err := e.checkRollback(head, options.RestoreSecrets); err != nil {
			return err
		}
		e.progress("rolling back to revision %d", revision)
		if err := e.op.Abandon("Left unfinished by a run that died"); err != nil {
			return err
		}
		return e.op.Rollback(revision)
	})
	return revision, err
}

func rollbackTarget(history helm.History, revision int) (helm.Head, error) {
	latest := history.Latest()
	switch {
	case !history.Installed():
		return latest, errNotInstalled
	case latest.Status.Underway() && !latest.Touched:
		return latest, fmt.Errorf("revision %d is %s, and helmbot did not begin it; when the tool that did has stopped, run: helmbot unlock %s",
			latest.Revision, latest.Status, latest.Name)
	}
	for _, head := range slices.Backward(history) {
		if head.Revision == revision || revision == 0 && head.Revision < latest.Revision && head.Status.Succeeded() {
			return head, nil
		}
	}
	if revision == 0 {
		return latest, errors.New("no earlier revision succeeded")
	}
	return latest, fmt.Errorf("the history has no revision %d; it runs from %d to %d", revision, history[0].Revision, latest.Revision)
}

// checkRollback refuses a rollback that would bring back old secrets or destroy data unasked.
func (e *executor) checkRollback(head helm.Head, restoreSecrets bool) error {
	target, err := e.op.Load(head)
	if err != nil {
		return err
	}
	present, err := e.op.History.Present().Load(e.op.Load)
	if err != nil {
		return err
	}
	if paths := supersededSecrets(e.release, target, present); len(paths) > 0 && !restoreSecrets {
		return fmt.Errorf("revision %d has another value for %s than the release has now; to restore it too, pass --restore-secrets",
			head.Revision, strings.Join(paths, ", "))
	}
	if err := e.baselines(present, target); err != nil {
		return err
	}
	_, removals := plan.Transition(e.from, e.to, nil)
	return slices.Concat(plan.Each(removals, func(s plan.Step) plan.Findings { return s.CheckRemoval(e.ctx, e.cluster, e.release) })...).Err()
}

func supersededSecrets(release *config.Release, target *helm.Revision, present []*helm.Revision) []string {
	paths := slices.Collect(maps.Keys(release.WriteOnly))
	if target.Record != nil {
		paths = slices.AppendSeq(paths, maps.Keys(target.Record.WriteOnly))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(text string) bool {
		path, err := config.ParsePath(text)
		if err != nil {
			return true
		}
		old, had := path.Get(target.Values)
		now, _ := path.Get(present[len(present)-1].Values)
		return !had || diff.Equal(old, now)
	})
}
