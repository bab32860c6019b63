package bot

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// preview is the plan of a pull request or a merge group, as if it were merged now.
type preview struct {
	*checkout.Proposal
	// pull is zero for a merge group.
	pull    github.Pull
	planner *plan.Planner
	// all has every release of the job.
	all *result.Plan
	// touched has the releases that the merge changes, and own also those that the pull request has applied.
	// Its own releases alone decide its statuses.
	touched, own map[config.Key]bool
}

// newPreview plans a proposal. pins may be nil.
func newPreview(ctx context.Context, j *job, pull github.Pull, p *checkout.Proposal, pins map[config.Key]charts.Pin) (*preview, error) {
	releases, err := j.releases(p.Config)
	if err != nil {
		return nil, err
	}
	opts := j.planning(p.Config, plan.Origin{Commit: p.Head, PR: pull.Number, Hold: true})
	opts.Pins = pins
	// These inputs belong to a dispatch. A plan and its /apply must not depend on them.
	opts.Drift, opts.UpdateCharts = false, false
	v := &preview{Proposal: p, pull: pull, planner: plan.New(opts), own: map[config.Key]bool{}}
	v.all = v.planner.Plan(ctx, releases).Only(func(r *result.Release) bool { return j.covers(r.Cluster) })
	v.touched = checkout.Touched(j.reader(p.Before), v.planner)
	for _, r := range v.all.Releases {
		v.own[r.Key()] = v.touched[r.Key()] || access.AppliedBy(r, pull.Number)
	}
	return v, nil
}

func (v *preview) owns(r *result.Release) bool { return v.own[r.Key()] }

// after returns the preview with the plans of some releases replaced by their results.
func (v *preview) after(applied *result.Plan) *preview {
	releases := slices.Clone(v.all.Releases)
	for _, done := range applied.Releases {
		i := slices.IndexFunc(releases, func(r *result.Release) bool { return r.Key() == done.Key() })
		if i >= 0 {
			releases[i] = done
		}
	}
	updated := *v
	updated.all = v.all.With(releases)
	return &updated
}

// stamp identifies the charts of the releases that the pull request changes.
func (v *preview) stamp() publish.Stamp {
	touched := v.all.Only(func(r *result.Release) bool { return v.touched[r.Key()] })
	return publish.NewStamp(v.pull.Number, v.Config, touched.Releases)
}

// page returns the makings of the plan comment, for the pull request's own releases and those that asked selects.
func (v *preview) page(ctx context.Context, j *job, asked func(config.Key) bool) publish.PlanPage {
	shows := func(r *result.Release) bool { return v.owns(r) || asked(r.Key()) }
	shown := v.all.Only(shows)
	return publish.PlanPage{
		Layout: j.layout, Pull: v.pull, Proposal: v.Proposal, Passed: j.opts.Planning.Secrets.Passed,
		Shown: shown, Rest: v.all.Only(func(r *result.Release) bool { return !shows(r) }),
		Rules: v.rules(ctx, shown.Only(access.Outstanding)),
	}
}

// rules returns the policies that each of some releases is under.
func (v *preview) rules(ctx context.Context, releases *result.Plan) map[config.Key][]access.Rule {
	known := map[[3]string]bool{}
	rules := map[config.Key][]access.Rule{}
	for _, r := range releases.Releases {
		rules[r.Key()] = access.Governing(r, v.Config, v.Trusted, func(other, namespace string) bool {
			question := [3]string{r.Cluster, other, namespace}
			if _, asked := known[question]; !asked {
				known[question] = v.sameServer(ctx, r.Cluster, other, namespace)
			}
			return known[question]
		})
	}
	return rules
}

// sameServer reports whether two of the default branch's clusters are one API server.
//
// Equal addresses settle it. But one server can have several addresses, and a job often has credentials
// for its own cluster only. So it also looks on its own server for the releases that the default branch
// has in a namespace only on the other. If it cannot look, it takes the two to be one.
func (v *preview) sameServer(ctx context.Context, own, other, namespace string) bool {
	address := func(cluster string) string { return kube.Address(v.planner.Kubeconfig, v.Trusted.Clusters[cluster]) }
	if address(own) != "" && address(own) == address(other) {
		return true
	}
	var probes []*config.Release
	for _, r := range v.Trusted.Releases {
		here := config.Key{Cluster: own, Namespace: r.Namespace, Name: r.Name}
		if r.Cluster == other && r.Namespace == namespace && v.Trusted.Release(here) == nil {
			probes = append(probes, &config.Release{Cluster: own, Namespace: r.Namespace, Name: r.Name, Options: r.Options})
		}
	}
	return slices.ContainsFunc(v.planner.Status(ctx, probes).Releases, func(r *result.Release) bool {
		return len(r.Errors) > 0 || (r.Deployed != nil && !access.AppliedBy(r, v.pull.Number))
	})
}
