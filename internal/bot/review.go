package bot

import (
	"context"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// review is the plan of a proposal.
type review struct {
	*proposal
	// pull is zero for a merge group.
	pull    github.Pull
	planner *plan.Planner
	// all has every release of the job.
	all     *result.Plan
	touched map[config.Key]bool
	// asked selects releases to show beside the pull request's own.
	asked func(config.Key) bool
	// holders has the open pull requests, other than this one, that hold a release it shows.
	holders map[int]bool
}

func (b *Bot) review(ctx context.Context, pull github.Pull, p *proposal, pins map[config.Key]charts.Pin) *review {
	opts := b.planning(p.config, plan.Origin{Commit: p.head, PR: pull.Number, Hold: true})
	// These inputs belong to a dispatch. A plan and its /apply must not depend on them.
	opts.Drift, opts.UpdateCharts, opts.Pins = false, false, pins
	r := &review{proposal: p, pull: pull, planner: plan.New(opts), asked: func(config.Key) bool { return false }}
	r.all = r.planner.Plan(ctx, p.releases).Only(func(release *result.Release) bool { return b.covers(release.Cluster) })
	r.touched = b.touched(p.before, p.config, r.planner)
	return r
}

// owns reports whether a release is one that the pull request changes or has applied.
func (r *review) owns(release *result.Release) bool {
	return r.touched[release.Key()] || appliedBy(release, r.pull.Number)
}

func appliedBy(r *result.Release, number int) bool {
	return number != 0 && r.Deployed != nil && (r.Deployed.PR == number || r.Deployed.HeldBy == number)
}

func (r *review) shows(release *result.Release) bool {
	return r.owns(release) || r.asked(release.Key())
}

// outstanding reports whether a release needs an apply, or attention.
func outstanding(r *result.Release) bool {
	return len(r.Errors) > 0 || r.Changed() && r.Result == ""
}

// absorb replaces the plans of releases by their results.
func (r *review) absorb(applied *result.Plan) {
	all := *r.all
	all.Releases = slices.Clone(all.Releases)
	for _, done := range applied.Releases {
		if i := slices.IndexFunc(all.Releases, func(old *result.Release) bool { return old.Key() == done.Key() }); i >= 0 {
			r.touched[done.Key()] = r.owns(all.Releases[i])
			all.Releases[i] = done
		}
	}
	r.all = &all
}

// planPage lays a review out for the pull request's comment.
func (b *Bot) planPage(r *review) report.Page {
	page := b.page("Helm plan", r.all.Only(r.shows))
	page.Context = fmt.Sprintf("Planned for commit %s on top of %s at %s.", short(r.head), report.Code(r.pull.Base), short(r.base))
	for _, release := range r.all.Releases {
		if !r.shows(release) && outstanding(release) {
			page.Others = append(page.Others, release)
		}
	}
	page.Notes = slices.Concat(holdNotes(page.Plan, r.holders), b.trustNotes(r.proposal), b.secretNotes(r), b.removalNotes(r))
	page.Footer = b.footer(b.advice(r, page.Plan))
	return page
}

// planStatuses sets the statuses that the pull request's own releases decide.
func (b *Bot) planStatuses(ctx context.Context, commit string, own report.Page, url string) error {
	if err := b.setStatus(ctx, commit, statusOf(statusPlan, own, url)); err != nil {
		return err
	}
	status := github.Status{Context: statusApply, State: github.Success, Description: "nothing to apply"}
	switch {
	case !own.Failed() && !own.Plan.Changed():
		// Where this status is required, it must appear although no /apply will come.
	case b.job.Event.Retargeted:
		// It may have succeeded against the earlier base.
		status.State, status.Description = github.Pending, "not applied"
	default:
		return nil
	}
	return b.setStatus(ctx, commit, status)
}
