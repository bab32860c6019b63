package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// applyCommand deploys the plan that the writer of the command saw, or nothing.
func (b *Bot) applyCommand(ctx context.Context, req request) error {
	p, asked, err := b.applicable(ctx, req)
	if err != nil {
		return err
	}
	seen, err := b.seenPlan(ctx, req)
	if err != nil {
		return err
	}
	r := b.review(ctx, req.pull, p, b.pins(ctx, p.config, seen))
	r.asked = seen.lists
	targets := r.all.Only(func(release *result.Release) bool {
		return outstanding(release) && (asked.named(release.Key()) || r.owns(release) && asked.sweeps(release.Cluster))
	})
	if len(targets.Releases) == 0 {
		b.warn(b.applyStatus(ctx, r))
		return b.say(ctx, "✅ "+b.title("`/apply`")+": nothing to apply", "What the command covers is already deployed as planned.")
	}
	objections, err := b.objections(ctx, req, p.config, targets.Releases)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(targets.Releases, func(release *result.Release) bool { return objections[release.Cluster] == "" }) {
		return refusal(strings.Join(slices.Compact(slices.Sorted(maps.Values(objections))), "\n\n"))
	}
	if err := b.checkTargets(ctx, r, targets, seen, asked); err != nil {
		return err
	}
	return b.applyTargets(ctx, r, targets, objections)
}

// applicable returns the pull request's proposal, if it is one that /apply can deploy.
func (b *Bot) applicable(ctx context.Context, req request) (*proposal, selection, error) {
	switch {
	case req.pull.Merged:
		return nil, selection{}, refuse("This pull request is merged, and the merge applies it. To try again, run the workflow by hand on %s.", b.branch())
	case !req.pull.Open:
		return nil, selection{}, refuse("This pull request is closed. Reopen it to apply it.")
	case req.pull.Base != b.job.Event.DefaultBranch:
		return nil, selection{}, refuse("Only a pull request into %s can be applied. Change the base, then comment again.", b.branch())
	}
	p, err := b.proposePull(ctx, req.pull)
	if err != nil {
		return nil, selection{}, err
	}
	if p.broken {
		return nil, selection{}, refuse("The config on %s is invalid, so its policy is unknown. Merge a fix first.", b.branch())
	}
	asked, err := b.pick(req.names, p.config, nil)
	return p, asked, err
}

// seenPlan returns the plan that was on show when the command was written. A comment event names no
// commit, so this is what ties the command to one.
func (b *Bot) seenPlan(ctx context.Context, req request) (marker, error) {
	t, err := b.readThread(ctx, req.pull.Number)
	if err != nil {
		return marker{}, err
	}
	switch shown := t.find(b.marker(kindPlan)); {
	case shown == nil && !req.pull.Untrusted():
		// With no comment nothing was reviewed, and so nothing can be applied.
		return marker{}, nil
	case req.pull.Untrusted() && (shown == nil || shown.marker.Head != req.pull.Head):
		return marker{}, refusal("There is no plan to apply. " + distrust(req.pull))
	case shown.marker.Head != req.pull.Head:
		return marker{}, refuse("The head, %s, has no plan yet. Wait for its plan or comment `/plan`, read it, then comment again.", short(req.pull.Head))
	case !shown.since().Before(req.comment.Created):
		return marker{}, refuse("[The plan](%s) changed after this command was written. Read it, then comment again.", shown.URL)
	default:
		return shown.marker, nil
	}
}

// checkTargets refuses the whole command unless every target can go ahead as it was reviewed.
func (b *Bot) checkTargets(ctx context.Context, r *review, targets *result.Plan, seen marker, asked selection) (err error) {
	if r.holders, err = b.holders(ctx, targets.Releases, r.pull.Number); err != nil {
		return err
	}
	if notes := holdNotes(targets, r.holders); len(notes) > 0 {
		return refusal(strings.Join(notes, "\n\n"))
	}
	var moved []string
	for _, release := range targets.Releases {
		if seen.Cut && !seen.lists(release.Key()) {
			return refuse("The plan has more changes than its comment can record, and %s is beyond them. "+
				"Name releases that sort before it, split the pull request, or merge to apply.", name(release.Key()))
		}
		if len(release.Errors) > 0 {
			moved = append(moved, fmt.Sprintf("- %s: its plan has errors.", name(release.Key())))
		} else if why := seen.difference(release); why != "" {
			moved = append(moved, fmt.Sprintf("- %s: %s.", name(release.Key()), why))
		}
	}
	if len(moved) > 0 {
		_, url, err := b.postPlan(ctx, r.pull, r.proposal, nil, asked)
		b.warn(err)
		next := "Comment `/plan`, read the plan, then comment again."
		if url != "" {
			next = fmt.Sprintf("Read [the new plan](%s), then comment again.", url)
		}
		b.outputs.plan = nil
		return refuse("Nothing was applied.\n\n%s\n\n%s", strings.Join(moved, "\n"), next)
	}
	return checkNeeds(r, targets)
}

// checkNeeds refuses to apply a release ahead of one that it needs and the pull request also changes.
func checkNeeds(r *review, targets *result.Plan) error {
	for _, left := range r.all.Releases {
		if !r.owns(left) || !outstanding(left) || slices.Contains(targets.Releases, left) {
			continue
		}
		for _, target := range targets.Releases {
			if wanted := r.config.Release(target.Key()); wanted != nil && slices.Contains(wanted.DependsOn, left.Key()) {
				return refuse("%s needs %s, which this pull request also changes. Apply that first, or name both.",
					name(target.Key()), name(left.Key()))
			}
		}
	}
	return nil
}

func (b *Bot) applyTargets(ctx context.Context, r *review, targets *result.Plan, objections map[string]string) error {
	reviewed := map[config.Key]apply.Reviewed{}
	for _, release := range targets.Releases {
		reviewed[release.Key()] = apply.Review(release)
	}
	current := latest[github.Pull]{read: func(ctx context.Context) (github.Pull, error) { return b.api.Pull(ctx, r.pull.Number) }}
	gate := func(ctx context.Context, release *result.Release) error {
		if why := objections[release.Cluster]; why != "" {
			return refusal(why)
		}
		pull, err := current.get(ctx)
		if err == nil && (!pull.Open || pull.Head != r.pull.Head || pull.Base != r.pull.Base) {
			return errors.New("the pull request was pushed to, retargeted or closed after the command was written")
		}
		return err
	}
	applied := b.deploy(ctx, r.planner, targets, r.head, apply.Options{Reviewed: reviewed, Gate: gate})
	return b.reportApply(context.WithoutCancel(ctx), r, applied)
}

// reportApply tells what an apply did. Failing to tell GitHub does not make it a failed deploy.
func (b *Bot) reportApply(ctx context.Context, r *review, applied *result.Plan) error {
	page := b.page("Helm apply", applied)
	page.Context = fmt.Sprintf("Commit %s, at the request of %s.", short(r.head), report.Code(b.job.Event.Comment.Author))
	b.show(page)
	b.outputs.plan = applied

	r.absorb(applied)
	updated := b.planPage(r)
	page.Brief, page.Footer = true, updated.Footer
	b.warn(b.reply(ctx, page.Render))
	b.warn(b.applyStatus(ctx, r))
	t, err := b.readThread(ctx, r.pull.Number)
	if err == nil {
		// The plan of a newer commit stays.
		if shown := t.find(b.marker(kindPlan)); shown != nil && shown.marker.Head == r.head {
			m := shown.marker
			m.record(r.config, applied.Releases)
			_, err = t.put(ctx, m, updated.Render)
		}
	}
	b.warn(err)
	return outcome(page)
}

// applyStatus succeeds once none of the pull request's own releases is left to apply.
func (b *Bot) applyStatus(ctx context.Context, r *review) error {
	own := report.Page{Plan: r.all.Only(r.owns)}
	status := statusOf(statusApply, own, "")
	if !own.Failed() && slices.ContainsFunc(own.Plan.Releases, outstanding) {
		status.State = github.Pending
	}
	return b.setStatus(ctx, r.head, status)
}
