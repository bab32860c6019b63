// Package apply carries out a plan: it verifies, orders, locks and executes.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// Options configure a run.
type Options struct {
	// Holder names the run in its leases.
	Holder string
	// Reviewed, if not nil, is all that may be applied: a change that it lacks, or that has moved, is refused.
	Reviewed map[config.Key]Reviewed
	// Gate, if set, is called under a release's lease, with its fresh plan, before its first write.
	// An error refuses the release. It is called concurrently.
	Gate func(ctx context.Context, r *plan.Release) error
	// Progress, if set, is given public text, concurrently.
	Progress func(key config.Key, message string)
}

func (o Options) progress(key config.Key, format string, args ...any) {
	if o.Progress != nil {
		o.Progress(key, fmt.Sprintf(format, args...))
	}
}

type run struct {
	Options
	planner *plan.Planner
	planned map[config.Key]*plan.Release
	// shared has an error for each release that would send a secret to a second cluster.
	shared map[config.Key]error
}

// Run applies a plan that p made, and returns it with results and real metadata. Releases run at the
// same time, each after those that it needs; an uninstall, after those that need it. A release that
// does not succeed skips those that come after it, and no others. When ctx ends, nothing new starts.
func Run(ctx context.Context, p *plan.Planner, planned *plan.Plan, options Options) *plan.Plan {
	r := &run{Options: options, planner: p, planned: map[config.Key]*plan.Release{}}
	var releases []*config.Release
	var orphans []*plan.Release
	for _, entry := range planned.Releases {
		if release := p.Config.Release(entry.Key()); release != nil {
			releases, r.planned[entry.Key()] = append(releases, release), entry
		} else {
			orphans = append(orphans, r.ended(entry, plan.Unchanged, nil))
		}
	}
	r.shared = config.SharedSecretConflicts(releases)
	after := r.order(releases)
	results := plan.InOrder(releases, p.Concurrency, func(release *config.Release) []config.Key { return after[release.Key()] },
		func(release *config.Release, upstream []*plan.Release) *plan.Release {
			result := r.release(ctx, release, upstream)
			if result.Result != plan.Unchanged {
				r.progress(release.Key(), "%s", result.Result)
			}
			return result
		})
	return planned.With(append(results, orphans...))
}

func (r *run) order(releases []*config.Release) map[config.Key][]config.Key {
	after := map[config.Key][]config.Key{}
	for _, release := range releases {
		for _, needed := range release.DependsOn {
			if r.planner.Config.Release(needed).State == config.StateAbsent {
				after[needed] = append(after[needed], release.Key())
			} else if release.State != config.StateAbsent {
				after[release.Key()] = append(after[release.Key()], needed)
			}
		}
	}
	return after
}

// ended returns a release's plan with a result, and with the findings of err.
func (r *run) ended(entry *plan.Release, result plan.Result, err error) *plan.Release {
	out := *entry
	out.Result, out.Metadata = result, r.planner.Current(entry)
	if err != nil {
		out.Errors = slices.Concat(out.Errors, plan.FindingsOf(err))
	}
	return &out
}

func finding(code, format string, args ...any) error {
	return plan.Findings{{Code: code, Message: fmt.Sprintf(format, args...)}}
}

var errInterrupted = finding(plan.CodeSkipped, "the run was interrupted before this release began")

func (r *run) release(ctx context.Context, release *config.Release, upstream []*plan.Release) *plan.Release {
	planned := r.planned[release.Key()]
	if len(planned.Errors) > 0 && !r.planner.Disturbed(ctx, planned) {
		return r.unplannable(planned)
	}
	if err := r.planner.MissingSecrets(release).Err(); err != nil {
		return r.ended(planned, plan.Failed, err)
	}
	if err := r.shared[release.Key()]; err != nil {
		return r.ended(planned, plan.Refused, finding("shared-secret", "%s", err))
	}
	for _, up := range upstream {
		if up.Result != plan.Applied && up.Result != plan.Unchanged {
			return r.ended(planned, plan.Skipped, finding(plan.CodeSkipped, "it comes after %s, which was not applied", up.Name))
		}
	}
	if err := r.verify(planned); err != nil {
		return r.ended(planned, plan.Refused, err)
	}
	if !planned.Changed() && len(planned.Errors) == 0 {
		r.purgeHold(ctx, release, planned)
		return r.ended(planned, plan.Unchanged, nil)
	}
	if ctx.Err() != nil {
		return r.ended(planned, plan.Skipped, errInterrupted)
	}
	// The lease needs the namespace, so that is the one write to be let through ahead of it.
	createNamespace := r.planner.CreatesNamespace(planned)
	if createNamespace {
		if err := r.admit(ctx, planned); err != nil {
			return r.ended(planned, plan.Refused, err)
		}
	}
	lease, site, err := lock(ctx, r.planner, release, r.Options, createNamespace)
	if ctx.Err() != nil && err != nil {
		return r.ended(planned, plan.Skipped, errInterrupted)
	} else if err != nil {
		return r.ended(planned, plan.Failed, err)
	}
	defer lease.Release()
	return r.locked(lease, site, release, upstream)
}

func (r *run) admit(ctx context.Context, entry *plan.Release) error {
	if r.Gate == nil {
		return nil
	}
	if err := r.Gate(ctx, entry); err != nil {
		return finding(plan.CodeRefused, "%s", err)
	}
	return nil
}

func (r *run) unplannable(entry *plan.Release) *plan.Release {
	if slices.ContainsFunc(entry.Errors, func(f plan.Finding) bool { return f.Code == plan.CodeStale }) {
		return r.ended(entry, plan.Refused, nil)
	}
	return r.ended(entry, plan.Failed, nil)
}

func lock(ctx context.Context, p *plan.Planner, release *config.Release, options Options, createNamespace bool) (*kube.Lease, *plan.Site, error) {
	site, err := p.Site(release.Cluster)
	if err != nil {
		return nil, nil, err
	}
	if createNamespace {
		if err := site.Cluster.EnsureNamespace(ctx, release.Namespace); err != nil {
			return nil, nil, requestError("create the namespace", err)
		}
	}
	lease, err := site.Cluster.Lock(ctx, release.Namespace, release.Name, options.Holder, func(holder string) {
		options.progress(release.Key(), "waiting for %s, which holds the lease", holder)
	})
	if err != nil {
		return nil, nil, requestError("take the release's lease", err)
	}
	return lease, site, nil
}

// requestError explains the failure of a request that carried no secret.
func requestError(operation string, err error) error {
	return finding(kube.Explain(err)[0].Code, "%s: %s", operation, kube.Describe(err))
}

// locked plans the release again, now that no other run can move it, and applies that.
func (r *run) locked(lease *kube.Lease, site *plan.Site, release *config.Release, upstream []*plan.Release) *plan.Release {
	planned := r.planned[release.Key()]
	fresh := r.planner.Replan(kube.DryRun(lease.Work), planned, upstream)
	if err := cmp.Or(r.verify(fresh), r.hotfixedSince(planned, fresh)); err != nil {
		return r.ended(fresh, plan.Refused, err)
	}
	if len(fresh.Errors) > 0 {
		return r.unplannable(fresh)
	}
	if !fresh.Changed() {
		return r.ended(fresh, plan.Unchanged, nil)
	}
	if err := r.admit(kube.DryRun(lease.Work), fresh); err != nil {
		return r.ended(fresh, plan.Refused, err)
	}
	deployment, err := r.planner.Prepare(kube.DryRun(lease.Work), fresh)
	if err != nil {
		return r.ended(fresh, plan.Failed, err)
	}
	e := newExecutor(&deployment.Operation, lease, site, r.Options)
	if r.planner.Origin.Hold {
		e.op.Hold = r.planner.Origin.PR
	}
	r.progress(release.Key(), "%s", map[plan.Action]string{plan.Install: "installing", plan.Upgrade: "upgrading", plan.Uninstall: "uninstalling"}[fresh.Action])
	return e.result(fresh, e.deploy(deployment))
}

// purgeHold removes the history that a pull request's uninstall kept to carry its hold. The history
// has the release's secrets in it; if it cannot be removed now, the next run tries again.
func (r *run) purgeHold(ctx context.Context, release *config.Release, planned *plan.Release) {
	if d := planned.Deployed; d == nil || d.Status != string(helm.StatusUninstalled) || d.HeldBy == 0 || r.planner.Origin.Hold {
		return
	}
	_ = operate(ctx, r.planner, release, r.Options, func(e *executor) error {
		if e.op.History.Installed() || len(e.op.History) == 0 {
			return nil
		}
		return e.op.Uninstall()
	})
}
