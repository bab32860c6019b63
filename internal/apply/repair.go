package apply

import (
	"context"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// withJournal runs an operation that has no plan, under the release's lease. Its errors are public.
func withJournal(ctx context.Context, p *plan.Planner, release *config.Release, options Options, do func(*kube.Lease, *helm.Journal) error) error {
	lease, err := lock(ctx, p, release, options, false)
	if err != nil {
		return err
	}
	defer lease.Release()
	journal, err := p.Journal(lease.Work, release)
	if err == nil {
		err = do(lease, journal)
	}
	return result.FindingsOf(err).Err()
}

// Unhold takes a pull request's hold off a release, which need not be in the config.
func Unhold(ctx context.Context, p *plan.Planner, key config.Key) error {
	release := &config.Release{Cluster: key.Cluster, Namespace: key.Namespace, Name: key.Name}
	return withJournal(ctx, p, release, Options{Holder: "helmbot unlock"}, func(lease *kube.Lease, journal *helm.Journal) error {
		if latest := journal.History.Latest(); latest.HeldBy != 0 {
			return journal.Store.Unhold(lease.Work, latest)
		}
		return nil
	})
}

// Unlock marks as failed a revision that another tool left pending, so that the next apply can replace
// it, and takes off a pull request's hold. It waits for a run that is alive. It says what it did.
func Unlock(ctx context.Context, p *plan.Planner, release *config.Release, options Options) (string, error) {
	var done []string
	err := withJournal(ctx, p, release, options, func(lease *kube.Lease, journal *helm.Journal) error {
		latest := journal.History.Latest()
		if latest.Revision == 0 {
			return result.Errorf(result.CodeRefused, "the release is not installed")
		}
		if latest.Status.Underway() {
			done = append(done, fmt.Sprintf("revision %d was %s and is now marked failed; the next apply replaces it", latest.Revision, latest.Status))
			if err := journal.Fail(lease.Cleanup, "Unlocked by hand"); err != nil {
				return err
			}
		}
		if latest.HeldBy == 0 {
			return nil
		}
		done = append(done, fmt.Sprintf("pull request #%d no longer holds it", latest.HeldBy))
		return journal.Store.Unhold(lease.Work, latest)
	})
	if len(done) == 0 {
		return "nothing to unlock", err
	}
	return strings.Join(done, "; "), err
}

// RollbackOptions configure a rollback.
type RollbackOptions struct {
	Options
	plan.Rollback
}

// Rollback returns a release to an earlier revision, and returns that revision's number. As after a
// hotfix, applies then leave the release alone until its inputs change.
func Rollback(ctx context.Context, p *plan.Planner, release *config.Release, options RollbackOptions) (revision int, err error) {
	err = withJournal(ctx, p, release, options.Options, func(lease *kube.Lease, journal *helm.Journal) error {
		prepared, err := p.PrepareRollback(kube.DryRun(lease.Work), journal, options.Rollback)
		if err != nil {
			return err
		}
		revision = prepared.Target.Revision
		e := newExecutor(prepared, lease, options.Options)
		e.progress("rolling back to revision %d", revision)
		return e.runOrUndo(p)
	})
	return revision, err
}
