package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// applyCommand deploys the plan that the writer of the command saw, or nothing.
func applyCommand(ctx context.Context, j *job, req request) (o publish.Outcome, err error) {
	p, err := applicable(ctx, j, req.Pull)
	if err != nil {
		return o, err
	}
	asked, err := pick(req.names, p.Config, nil, j.covers)
	if err != nil {
		return o, err
	}
	seen, err := seenPlan(ctx, j, req.Pull)
	if err != nil {
		return o, err
	}
	v, err := newPreview(ctx, j, req.Pull, p, pins(ctx, j, p.Config, seen.Marker))
	if err != nil {
		return o, err
	}
	targets := v.all.Only(func(r *result.Release) bool {
		return access.Outstanding(r) && (asked.named(r.Key()) || (v.owns(r) && asked.sweeps(r.Cluster)))
	})
	// Without the inputs of its plan, a release can seem to have nothing to apply.
	for _, r := range v.all.Releases {
		covered := asked.named(r.Key()) || (v.owns(r) && asked.sweeps(r.Cluster))
		if covered && !r.Changed() && seen.Marker.Lists(r.Key()) && seen.Marker.Releases[r.Key().String()].Reviewed().InputsDiffer(r.Reviewed()) {
			return refuseAndReplan(ctx, j, req, []string{fmt.Sprintf("- %s: %v.", access.Name(r.Key()), seen.Marker.Check(r))}), nil
		}
	}
	if len(targets.Releases) == 0 {
		o = j.layout.Say("✅ "+j.layout.Title("`/apply`")+": nothing to apply", "What the command covers is already deployed as planned.")
		o.Statuses = []publish.Status{applyStatus(j, v)}
		return o, nil
	}
	auth, err := authorize(ctx, j, req, v, targets, seen)
	if err != nil {
		return o, err
	}
	if len(auth.objections) == len(targets.Releases) {
		return o, access.Refusal(strings.Join(slices.Compact(slices.Sorted(maps.Values(auth.objections))), "\n\n"))
	}
	holders, err := j.holders(ctx, targets.Releases, req.Pull.Number)
	if err != nil {
		return o, err
	}
	if notes := publish.HoldNotes(targets, holders); len(notes) > 0 {
		return o, access.Refusal(strings.Join(notes, "\n\n"))
	}
	moved, err := movedSince(seen.Marker, targets, auth.unseenCharts)
	if err != nil {
		return o, err
	}
	if len(moved) > 0 {
		return refuseAndReplan(ctx, j, req, moved), nil
	}
	if err := checkNeeds(v, targets); err != nil {
		return o, err
	}
	applied, after := deploy(ctx, j, v.planner, targets, applyOptions(j, req, targets, auth.objections))
	return applyReport(context.WithoutCancel(ctx), j, v.after(applied), seen.Marker, applied, after), nil
}

// applicable returns the pull request's proposal, if it is one that /apply can deploy.
func applicable(ctx context.Context, j *job, pull github.Pull) (*checkout.Proposal, error) {
	branch := j.layout.Branch()
	switch {
	case pull.Merged:
		return nil, access.Refuse("This pull request is merged, and the merge applies it. To try again, run the workflow by hand on %s.", branch)
	case !pull.Open:
		return nil, access.Refuse("This pull request is closed. Reopen it to apply it.")
	case pull.Base != j.event.DefaultBranch:
		return nil, access.Refuse("Only a pull request into %s can be applied. Change the base, then comment again.", branch)
	}
	p, err := j.propose(ctx, pull)
	if err == nil && p.TrustedInvalid {
		return nil, access.Refuse("The config on %s is invalid, so its policy is unknown. Merge a fix first.", branch)
	}
	return p, err
}

// seenPlan returns the plan that was on show when the command was written. A comment event names no
// commit, so this is what ties the command to one.
func seenPlan(ctx context.Context, j *job, pull github.Pull) (*publish.Posted, error) {
	_, shown, err := j.planComment(ctx, pull.Number)
	switch {
	case err != nil:
		return nil, err
	case shown == nil && !pull.Untrusted():
		// An empty plan: with no comment nothing was reviewed, and so nothing can be applied.
		return &publish.Posted{Comment: &github.Comment{}}, nil
	case pull.Untrusted() && (shown == nil || shown.Marker.Head != pull.Head):
		return nil, access.Refusal("There is no plan to apply. " + distrust(pull))
	case shown.Marker.Head != pull.Head:
		return nil, access.Refuse("The head, %s, has no plan yet. Wait for its plan or comment `/plan`, read it, then comment again.", publish.Short(pull.Head))
	case !shown.Since().Before(j.event.Comment.Created):
		return nil, planChanged(shown)
	}
	return shown, nil
}

func planChanged(shown *publish.Posted) error {
	return access.Refuse("[The plan](%s) changed after this command was written. Read it, then comment again.", shown.URL)
}

// movedSince lists, in Markdown, the ways in which the targets are not as they were reviewed.
func movedSince(seen publish.Marker, targets *result.Plan, unseenCharts bool) (moved []string, _ error) {
	for _, r := range targets.Releases {
		if seen.Cut && !seen.Lists(r.Key()) {
			return nil, access.Refuse("The plan has more changes than its comment can record, and %s is beyond them. "+
				"Name releases that sort before it, split the pull request, or merge to apply.", access.Name(r.Key()))
		}
		if len(r.Errors) > 0 {
			moved = append(moved, fmt.Sprintf("- %s: its plan has errors.", access.Name(r.Key())))
		} else if err := seen.Check(r); err != nil {
			moved = append(moved, fmt.Sprintf("- %s: %v.", access.Name(r.Key()), err))
		}
	}
	if len(moved) == 0 && unseenCharts {
		moved = []string{"- A remote chart's content is not what the latest plan was made from."}
	}
	return moved, nil
}

// refuseAndReplan refuses the whole command, and posts the plan as it is now.
func refuseAndReplan(ctx context.Context, j *job, req request, moved []string) publish.Outcome {
	o, err := planAgain(ctx, j, req.Pull, req.names)
	o.Warnings = append(o.Warnings, err)
	o.Outputs = publish.Outputs{}
	o.Refusal = func(planURL string) string {
		next := "Comment `/plan`, read the plan, then comment again."
		if planURL != "" {
			next = fmt.Sprintf("Read [the new plan](%s), then comment again.", planURL)
		}
		return fmt.Sprintf("Nothing was applied.\n\n%s\n\n%s", strings.Join(moved, "\n"), next)
	}
	return o
}

// checkNeeds refuses to apply a release ahead of one that it needs and the pull request also changes.
func checkNeeds(v *preview, targets *result.Plan) error {
	for _, left := range v.all.Releases {
		if !v.owns(left) || !access.Outstanding(left) || slices.Contains(targets.Releases, left) {
			continue
		}
		for _, target := range targets.Releases {
			wanted := v.Config.Release(target.Key())
			if wanted != nil && slices.Contains(wanted.DependsOn, left.Key()) {
				return access.Refuse("%s needs %s, which this pull request also changes. Apply that first, or name both.",
					access.Name(target.Key()), access.Name(left.Key()))
			}
		}
	}
	return nil
}

// applyOptions hold the apply to the targets' plans, and check under each release's lock that the
// command still stands.
func applyOptions(j *job, req request, targets *result.Plan, objections map[config.Key]string) apply.Options {
	current := latest[github.Pull]{read: func(ctx context.Context) (github.Pull, error) {
		if err := checkStillAsked(ctx, j, req.command); err != nil {
			return github.Pull{}, err
		}
		return j.api.Pull(ctx, req.Pull.Number)
	}}
	gate := func(ctx context.Context, r *result.Release) error {
		if why, refused := objections[r.Key()]; refused {
			return access.Refusal(why)
		}
		pull, err := current.get(ctx)
		if err == nil && (!pull.Open || pull.Head != req.Pull.Head || pull.Base != req.Pull.Base) {
			return errors.New("the pull request was pushed to, retargeted or closed after the command was written")
		}
		return err
	}
	return apply.Options{Reviewed: apply.ReviewAll(targets), Gate: gate}
}

// applyReport tells what an apply did, and brings the plan comment up to date. v has the results.
func applyReport(ctx context.Context, j *job, v *preview, seen publish.Marker, applied *result.Plan, after aftermath) publish.Outcome {
	updated := v.page(ctx, j, seen.Lists).Page()
	page := j.layout.Page("Helm apply", applied)
	page.Context = fmt.Sprintf("Commit %s, at the request of %s.", publish.Short(v.Head), report.Code(j.event.Comment.Author))
	page.Brief = true
	page.Footer = updated.Footer
	thread, shown, err := j.planComment(ctx, v.pull.Number)
	o := publish.Outcome{
		Page: &page, Reply: publish.Answer(page.Render), Outputs: publish.Outputs{Plan: applied}, Delivery: publish.BestEffort,
		Statuses: append(after.statuses, applyStatus(j, v)), Warnings: append(after.warnings, err),
	}
	// The plan of a newer commit stays.
	if shown != nil && shown.Marker.Head == v.Head {
		m := shown.Marker
		m.Record(v.Config, applied.Releases)
		o.Plan = &publish.Comment{Thread: thread, Marker: m, Body: updated.Render}
	}
	return o
}

// applyStatus succeeds once none of the pull request's own releases is left to apply.
func applyStatus(j *job, v *preview) publish.Status {
	own := report.Page{Plan: v.all.Only(v.owns)}
	status := publish.Verdict(v.Head, j.layout.Context(publish.StatusApply), own)
	if !own.Failed() && slices.ContainsFunc(own.Plan.Releases, access.Outstanding) {
		status.State = github.Pending
	}
	return status
}
