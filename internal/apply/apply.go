// Package apply carries out a plan: it locks each release, verifies that the plan still holds, takes
// the plan's own steps, and watches how they end. It never unseals a secret or a live object.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Options configure a run.
type Options struct {
	// Holder names the run in its leases.
	Holder string
	// Reviewed, if not nil, is all that may be applied: a change that it lacks, or that has moved, is refused.
	Reviewed map[config.Key]result.Reviewed
	// Gate, if set, is called under a release's lease, with its fresh plan, before its first write.
	// An error refuses the release, and must be public text. It is called concurrently.
	Gate func(ctx context.Context, r *result.Release) error
	// Progress, if set, is given public text, concurrently.
	Progress func(key config.Key, message string)
	// HookLogs, if set, gets the logs of the hooks that ask for that. Logs can hold secrets, so it must be a terminal.
	HookLogs io.Writer
}

func (o Options) progress(key config.Key, format string, args ...any) {
	if o.Progress != nil {
		o.Progress(key, fmt.Sprintf(format, args...))
	}
}

type run struct {
	Options
	planner *plan.Planner
	// spread has an error for each release that would send a secret to a second cluster.
	spread map[config.Key]error
}

// Run applies a plan that p made, and returns it with results and real metadata. Releases run at the
// same time, each after those that it needs; an uninstall, after those that need it. A release that
// does not succeed skips those that come after it, and no others. When ctx ends, nothing new starts.
func Run(ctx context.Context, p *plan.Planner, planned *result.Plan, options Options) *result.Plan {
	var proposals []*plan.Proposal
	var releases []*config.Release
	var keys []config.Key
	var orphans []*result.Release
	for _, entry := range planned.Releases {
		if proposal := p.Proposal(entry); proposal != nil {
			proposals, keys = append(proposals, proposal), append(keys, entry.Key())
			releases = append(releases, p.Config.Release(entry.Key()))
		} else {
			orphan := *entry
			orphan.Result = result.Unchanged
			orphans = append(orphans, &orphan)
		}
	}
	r := &run{Options: options, planner: p, spread: config.SharedSecretConflicts(releases)}
	after := order(p.Config, releases)
	var results []*result.Release
	for _, done := range parallel.InOrder(keys, p.Concurrency, func(key config.Key) []config.Key { return after[key] },
		func(i int, upstream []*plan.Proposal) (done *plan.Proposal) {
			if err := result.Catch(func() { done = r.release(ctx, releases[i], proposals[i], upstream) }); err != nil {
				done = untouched(proposals[i], result.Failed, err)
			}
			if done.Entry.Result != result.Unchanged {
				r.progress(keys[i], "%s", done.Entry.Result)
			}
			return done
		}) {
		results = append(results, done.Entry)
	}
	return planned.With(append(results, orphans...))
}

// order returns, for each release, those that it must come after.
func order(cfg *config.Config, releases []*config.Release) map[config.Key][]config.Key {
	after := map[config.Key][]config.Key{}
	for _, release := range releases {
		for _, needed := range release.DependsOn {
			if cfg.Release(needed).State == config.StateAbsent {
				after[needed] = append(after[needed], release.Key())
			} else if release.State != config.StateAbsent {
				after[release.Key()] = append(after[release.Key()], needed)
			}
		}
	}
	return after
}

// untouched returns the result of a release to which nothing was written. Its objects are still to be
// applied, and none of its consequences has come about.
func untouched(p *plan.Proposal, outcome result.Result, err error) *plan.Proposal {
	entry := *p.Entry
	entry.Result, entry.Metadata = outcome, p.Current
	entry.Errors = append(slices.Clip(entry.Errors), result.FindingsOf(err)...)
	entry.KeepDone(func(string, bool) bool { return false })
	return p.Ended(&entry)
}

var errInterrupted = result.Errorf(result.CodeSkipped, "the run was interrupted before this release began")

func (r *run) release(ctx context.Context, release *config.Release, planned *plan.Proposal, upstream []*plan.Proposal) *plan.Proposal {
	if len(planned.Entry.Errors) > 0 && !planned.Disturbed(ctx) {
		return unplannable(planned)
	}
	if outcome, err := r.checkFirst(ctx, release, planned, upstream); err != nil {
		return untouched(planned, outcome, err)
	}
	if !planned.Entry.Changed() && len(planned.Entry.Errors) == 0 {
		r.purgeHold(ctx, release, planned.Entry)
		return untouched(planned, result.Unchanged, nil)
	}
	if ctx.Err() != nil {
		return untouched(planned, result.Skipped, errInterrupted)
	}
	// The lease needs the namespace, so that is the one write to be let through ahead of it.
	if planned.CreatesNamespace() {
		if err := r.admit(ctx, planned.Entry); err != nil {
			return untouched(planned, result.Refused, err)
		}
	}
	lease, err := lock(ctx, r.planner, release, r.Options, planned.CreatesNamespace())
	if ctx.Err() != nil && err != nil {
		return untouched(planned, result.Skipped, errInterrupted)
	} else if err != nil {
		return untouched(planned, result.Failed, err)
	}
	defer lease.Release()
	return r.locked(lease, planned, upstream)
}

// checkFirst returns what stops a release before its lease is asked for.
func (r *run) checkFirst(ctx context.Context, release *config.Release, planned *plan.Proposal, upstream []*plan.Proposal) (result.Result, error) {
	if err := render.MissingSecrets(release, r.planner.Secrets).Err(); err != nil {
		return result.Failed, err
	}
	if err := r.spread[release.Key()]; err != nil {
		return result.Refused, result.Public(result.CodeSharedSecret, err)
	}
	for _, up := range upstream {
		if up.Entry.Result != result.Applied && up.Entry.Result != result.Unchanged {
			return result.Skipped, result.Errorf(result.CodeSkipped, "it comes after %s, which was not applied", up.Entry.Name)
		}
	}
	return result.Refused, cmp.Or(r.checkReviewed(planned, planned.Entry.Reviewed()), planned.MissingInputs(), r.planner.CheckNeeds(ctx, planned, upstream))
}

func (r *run) admit(ctx context.Context, entry *result.Release) error {
	if r.Gate == nil {
		return nil
	}
	return result.Public(result.CodeRefused, r.Gate(ctx, entry))
}

func unplannable(p *plan.Proposal) *plan.Proposal {
	if slices.ContainsFunc(p.Entry.Errors, func(f result.Finding) bool { return f.Code == result.CodeStale }) {
		return untouched(p, result.Refused, nil)
	}
	return untouched(p, result.Failed, nil)
}

// lock takes a release's lease. The requests made under it ride out any outage shorter than the release's timeout.
func lock(ctx context.Context, p *plan.Planner, release *config.Release, options Options, createNamespace bool) (*kube.Lease, error) {
	connection, err := p.Connect(release.Cluster)
	if err != nil {
		return nil, err
	}
	ctx = kube.Patiently(ctx, release.Timeout, func(reason string) { options.progress(release.Key(), "%s; trying again", reason) })
	if createNamespace {
		if err := connection.Cluster.EnsureNamespace(ctx, release.Namespace); err != nil {
			return nil, err
		}
	}
	return connection.Cluster.Lock(ctx, release.Namespace, release.Name, options.Holder, func(holder string) {
		options.progress(release.Key(), "waiting for %s, which holds the lease", holder)
	})
}

// locked plans the release again, now that no other run can move it, and applies that.
func (r *run) locked(lease *kube.Lease, planned *plan.Proposal, upstream []*plan.Proposal) *plan.Proposal {
	dryRun := kube.DryRun(lease.Work)
	fresh := r.planner.Replan(dryRun, planned, upstream)
	if err := cmp.Or(r.checkFresh(planned, fresh), hotfixedSince(planned, fresh), fresh.MissingInputs()); err != nil {
		return untouched(fresh, result.Refused, err)
	}
	if len(fresh.Entry.Errors) > 0 {
		return unplannable(fresh)
	}
	if !fresh.Entry.Changed() {
		return untouched(fresh, result.Unchanged, nil)
	}
	if err := r.admit(dryRun, fresh.Entry); err != nil {
		return untouched(fresh, result.Refused, err)
	}
	prepared, err := r.planner.Prepare(dryRun, fresh)
	if err != nil {
		return untouched(fresh, result.Failed, err)
	}
	verbs := map[result.Action]string{result.Install: "installing", result.Upgrade: "upgrading", result.Uninstall: "uninstalling"}
	r.progress(fresh.Entry.Key(), "%s", verbs[fresh.Entry.Action])
	e := newExecutor(prepared, lease, r.Options)
	return fresh.Ended(e.report(fresh.Entry, e.runOrUndo(r.planner)))
}

// purgeHold removes the history that a pull request's uninstall kept to carry its hold. The history
// has the release's secrets in it; if it cannot be removed now, the next run tries again.
func (r *run) purgeHold(ctx context.Context, release *config.Release, entry *result.Release) {
	if d := entry.Deployed; d == nil || d.Status != string(helm.StatusUninstalled) || d.HeldBy == 0 || r.planner.Origin.Hold {
		return
	}
	_ = withJournal(ctx, r.planner, release, r.Options, func(lease *kube.Lease, journal *helm.Journal) error {
		if journal.History.Installed() {
			return nil
		}
		return journal.Purge(lease.Work)
	})
}
