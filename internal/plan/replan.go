package plan

import (
	"context"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// freshFor is how long a plan's reading of the cluster serves its apply, if no revision has moved.
const freshFor = 30 * time.Second

// Replan returns a release's proposal as it is now that the caller holds its lease. upstream has the
// releases that it needs, with their results. The chart is the one that was planned.
func (p *Planner) Replan(ctx context.Context, planned *Proposal, upstream []*Proposal) *Proposal {
	r := planned.request
	history, err := freshHistory(ctx, planned.revisions.Connection, r.release.Namespace, r.release.Name)
	steady := err == nil && history.Same(planned.Observed.History) && !history.Latest().Status.Underway() && time.Since(planned.began) < freshFor
	if steady && !slices.ContainsFunc(r.upstream, func(up *Proposal) bool { return up.Entry.Changed() }) &&
		!slices.ContainsFunc(planned.Observed.Secrets, render.Secret.Assumed) && !slices.ContainsFunc(planned.Observed.Secrets, render.Secret.Undecrypted) {
		return planned
	}
	r.upstream, r.history, r.locked = upstream, knownHistory(history, err), true
	if planned.change != nil && planned.change.chart != nil {
		r.pin = charts.Pin{Version: planned.change.chart.Version, Digest: planned.change.chart.Digest}
	}
	return p.propose(ctx, r)
}

// deferPresumed makes warnings of the errors that arise only if a secret which this job cannot see has a new value.
// A file that is encrypted anew looks like that. The apply sees the value, and plans again before it writes.
func deferPresumed(ctx context.Context, d designer, operation transition.Operation, f Forecast) Forecast {
	if d.observed.Secrets = render.Unmoved(d.observed.Secrets); d.observed.Secrets == nil || len(f.Errors) == 0 {
		return f
	}
	unmoved, err := d.design(ctx, operation)
	if err != nil {
		return f
	}
	var certain result.Findings
	for _, e := range f.Errors {
		if slices.ContainsFunc(unmoved.forecast.Errors, func(other result.Finding) bool { return other.Code == e.Code && other.Object == e.Object }) {
			certain = append(certain, e)
			continue
		}
		e.Message += ". The apply refuses for this reason only if a secret has a new value, and not if it was just encrypted anew or moved"
		f.Warnings = append(f.Warnings, e)
	}
	f.Errors = certain
	return f
}

// Departure says where a fresh proposal for the release renders otherwise than this one showed, or ""
// if nowhere. A provisional plan has said that it would.
func (p *Proposal) Departure(fresh *Proposal) string {
	was, now := p.change, fresh.change
	if p == fresh || was == nil || now == nil || was.public == nil || now.public == nil || was.public.Provisional || was.public.Digest == now.public.Digest {
		return ""
	}
	return was.public.Disagreement(now.public.Documents)
}

// Disturbed reports whether another helmbot run was writing the release while it was planned. Its
// errors may then be about a state that has passed, and are worth a Replan.
func (p *Proposal) Disturbed(ctx context.Context) bool {
	// A conflict is with another release of the plan, which a Replan would not see.
	conflict := slices.ContainsFunc(p.Entry.Errors, func(f result.Finding) bool { return f.Code == result.CodeConflict })
	if conflict || (len(p.Observed.History) == 0 && p.change == nil) {
		return false
	}
	r := p.request.release
	ctx, cancel := context.WithTimeout(ctx, r.Timeouts.Read)
	defer cancel()
	history, err := freshHistory(ctx, p.revisions.Connection, r.Namespace, r.Name)
	latest := history.Latest()
	return err == nil && (latest.Touched || len(history) == 0) && (latest.Status.Underway() || !history.Same(p.Observed.History))
}
