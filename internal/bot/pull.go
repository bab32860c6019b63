package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// onPull plans the pull request as it is now, so that a late or re-run job shows no old commit.
func (b *Bot) onPull(ctx context.Context) error {
	pull, err := b.api.Pull(ctx, b.job.Event.Pull.Number)
	switch {
	case err != nil:
		return err
	case !pull.Open:
		b.log("Nothing to do: the pull request is closed.")
		return nil
	case pull.Untrusted():
		return b.notPlanned(ctx, pull)
	}
	// A missing permission shows when the final status is set.
	_ = b.setStatus(ctx, pull.Head, github.Status{Context: statusPlan, State: github.Pending, Description: "planning"})
	p, err := b.proposePull(ctx, pull)
	page, _, err := b.postPlan(ctx, pull, p, err, selection{})
	if err != nil {
		return err
	}
	return outcome(page)
}

func (b *Bot) proposePull(ctx context.Context, pull github.Pull) (*proposal, error) {
	return b.propose(ctx, "refs/heads/"+pull.Base, pull.Head)
}

// postPlan plans a proposal, or reports why there is none, in the summary, the comment and the
// statuses. It returns the page, and the comment's address if there is a comment.
func (b *Bot) postPlan(ctx context.Context, pull github.Pull, p *proposal, failure error, asked selection) (report.Page, string, error) {
	m := b.marker(kindPlan)
	page := b.page("Helm plan", nil)
	page.Context = fmt.Sprintf("Commit %s could not be planned.", short(pull.Head))
	page.Problems, page.Footer = problems(failure), b.footer("**Next:** push a fix, or comment `/plan` to try again.")
	own := page
	if failure == nil {
		r := b.review(ctx, pull, p, nil)
		r.asked = asked.named
		var err error
		if r.holders, err = b.holders(ctx, r.all.Only(r.shows).Releases, pull.Number); err != nil {
			b.warn(err)
		}
		page, own = b.planPage(r), report.Page{Plan: r.all.Only(r.owns)}
		m.Head = pull.Head
		m.record(p.config, page.Plan.Releases)
	}
	if ctx.Err() != nil { // A cancelled job's errors say nothing about the pull request.
		return page, "", context.Cause(ctx)
	}
	b.show(page)
	if b.outputs.plan == nil {
		b.outputs.plan = own.Plan
	}
	url, err := b.putPlan(ctx, pull, m, page)
	return page, url, errors.Join(err, b.planStatuses(ctx, pull.Head, own, url))
}

func (b *Bot) putPlan(ctx context.Context, pull github.Pull, m marker, page report.Page) (string, error) {
	if b.superseded(ctx, pull) {
		b.log("The pull request has a newer commit, whose job will write the comment.")
		return "", nil
	}
	t, err := b.readThread(ctx, pull.Number)
	if err != nil {
		return "", err
	}
	if t.find(m) == nil && !newsworthy(page) {
		return "", nil
	}
	return t.put(ctx, m, page.Render)
}

// superseded reports whether the head is known to have moved. git is asked first, as it costs no quota.
func (b *Bot) superseded(ctx context.Context, pull github.Pull) bool {
	if head, err := b.repo.Tip(ctx, fmt.Sprintf("refs/pull/%d/head", pull.Number)); err == nil && head == pull.Head {
		return false
	}
	now, err := b.api.Pull(ctx, pull.Number)
	return err == nil && now.Head != pull.Head
}

// newsworthy reports whether a plan deserves a first comment. A pull request that has nothing to do
// with any release gets only a status.
func newsworthy(page report.Page) bool {
	return page.Failed() || len(page.Plan.Releases)+len(page.Notes) > 0 ||
		slices.ContainsFunc(page.Others, func(r *result.Release) bool { return heldBy(r) == 0 && r.Changed() })
}

func distrust(pull github.Pull) string {
	origin := "comes from a fork"
	if pull.Dependabot() {
		origin = "was opened by Dependabot"
	}
	return fmt.Sprintf("This pull request %s, and a plan runs its charts with access to the cluster. "+
		"After reading the changes, someone with write permission can plan this commit with the comment:\n\n%s",
		origin, report.Fence("text", verbPlan+" "+pull.Head))
}

// notPlanned says why a pull request is not planned, as far as the job's token allows.
func (b *Bot) notPlanned(ctx context.Context, pull github.Pull) error {
	notice := text("### ⏸️ " + b.title("Helm plan") + ": not planned\n\n" + distrust(pull) + "\n" + b.footer(""))
	t, err := b.readThread(ctx, pull.Number)
	if err != nil {
		return err
	}
	m := b.marker(kindPlan)
	if old := t.find(m); old != nil && old.marker.Head == pull.Head && !b.job.Event.Retargeted {
		b.log("Nothing to do: a maintainer has planned this commit.")
		return nil
	}
	b.log("Not planned: a maintainer must comment `/plan %s`.", pull.Head)
	b.summarise(notice)
	url, err := t.put(ctx, m, notice)
	if err == nil {
		err = b.setStatus(ctx, pull.Head, github.Status{
			Context: statusPlan, State: github.Pending, URL: url, Description: "not planned: waiting for a maintainer's /plan",
		})
	}
	if github.Forbidden(err) {
		b.log("This job's token is read-only, so that is said only in the job summary.")
		return nil
	}
	return err
}

// onMergeGroup plans what a merge queue is about to merge. It never applies.
func (b *Bot) onMergeGroup(ctx context.Context) error {
	e := b.job.Event
	page := b.page("Helm plan", nil)
	page.Context = fmt.Sprintf("Merge queue commit %s.", short(e.After))
	p, err := b.propose(ctx, e.Before, e.After)
	if page.Problems = problems(err); err == nil {
		r := b.review(ctx, github.Pull{}, p, nil)
		page.Plan = r.all.Only(r.owns)
	}
	b.show(page)
	b.outputs.plan = page.Plan
	// Both statuses, as the queue waits for every required one.
	err = errors.Join(b.setStatus(ctx, e.After, statusOf(statusPlan, page, "")), b.setStatus(ctx, e.After, github.Status{
		Context: statusApply, State: github.Success, Description: "the merge applies what is left",
	}))
	if err != nil {
		return err
	}
	return outcome(page)
}
