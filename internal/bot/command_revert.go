package bot

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
)

// revertCommand deploys the default branch again over what the pull request applied.
func revertCommand(ctx context.Context, j *job, req request) (o publish.Outcome, _ error) {
	if req.Pull.Merged {
		return o, access.Refuse("This pull request is merged, so %s has its changes. Open a pull request that reverts them.", j.layout.Branch())
	}
	l, err := findLeftovers(ctx, j, req.Pull, req.names)
	if err != nil {
		return o, err
	}
	if len(l.releases) == 0 {
		return j.layout.Say("✅ "+j.layout.Title("`/revert`")+": nothing to revert", "Nothing that the command covers runs from this pull request."), nil
	}
	for _, r := range l.releases {
		if err := access.MayRevert(req.Request, access.Own(l.planner.Config, r.Cluster)); err != nil {
			return o, err
		}
	}
	o = restore(ctx, j, req.Pull, l).outcome(j)
	ctx = context.WithoutCancel(ctx)
	page := o.Page
	page.Title = j.layout.Title("Helm revert")
	page.Brief = true
	for _, r := range l.releases {
		if !l.restorable(r) {
			page.Notes = append(page.Notes, access.Name(r.Key())+" was not reverted. "+unrestorable(j))
		}
		if access.HeldBy(r) == req.Pull.Number && !page.Failed() {
			o.Warnings = append(o.Warnings, apply.Unhold(ctx, l.planner, r.Key()))
		}
	}
	o.Reply = publish.Answer(page.Render)
	if req.Pull.Open {
		o = withNewPlan(ctx, j, req.Pull, o)
	}
	return o, nil
}

// restore deploys the default branch over those leftovers that it has.
func restore(ctx context.Context, j *job, pull github.Pull, l *leftovers) converged {
	if !slices.ContainsFunc(l.releases, l.restorable) {
		return converged{}
	}
	return converge(ctx, j, func(_ string, cfg *config.Config) (goal, error) {
		g := goal{reverting: pull.Number}
		for _, r := range l.releases {
			wanted := cfg.Release(r.Key())
			if wanted != nil && l.restorable(r) {
				g.releases = append(g.releases, wanted)
			}
		}
		return g, nil
	})
}

// withNewPlan adds to a revert's outcome what brings an open pull request's plan and statuses up to date.
func withNewPlan(ctx context.Context, j *job, pull github.Pull, o publish.Outcome) publish.Outcome {
	reverted := publish.Status{Commit: pull.Head, Context: j.layout.Context(publish.StatusApply), State: github.Pending, Description: "reverted"}
	o.Statuses = []publish.Status{reverted}
	if pull.Untrusted() {
		return o
	}
	planned, err := planAgain(ctx, j, pull, nil)
	o.Plan = planned.Plan
	o.Statuses = append(o.Statuses, planned.Statuses...)
	o.Warnings = slices.Concat(o.Warnings, planned.Warnings, []error{err})
	return o
}
