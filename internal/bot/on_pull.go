package bot

import (
	"context"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// onPull plans the pull request as it is now, so that a late or re-run job shows no old commit.
func onPull(ctx context.Context, j *job) (publish.Outcome, error) {
	pull, err := j.api.Pull(ctx, j.event.Pull.Number)
	if err != nil {
		return publish.Outcome{}, err
	}
	if !pull.Open {
		return publish.Nothing("the pull request is closed"), nil
	}
	p, err := newPullPlan(ctx, j, pull)
	if err != nil {
		return publish.Outcome{}, err
	}
	if pull.Untrusted() {
		return notPlanned(ctx, j, p)
	}
	planning := publish.Status{Commit: pull.Head, Context: p.planContext, State: github.Pending, Description: "planning"}
	_ = j.publisher.SetStatus(ctx, planning, "") // A missing permission shows when the final status is set.
	return p.outcome(ctx, j, nil)
}

// pullPlan plans a pull request for its comment and its statuses.
type pullPlan struct {
	pull github.Pull
	// planContext and applyContext are the names of its statuses.
	planContext, applyContext string
}

func newPullPlan(ctx context.Context, j *job, pull github.Pull) (pullPlan, error) {
	suffix, err := statusSuffix(ctx, j, pull)
	return namedPullPlan(pull, j.layout, suffix), err
}

func namedPullPlan(pull github.Pull, layout publish.Layout, suffix string) pullPlan {
	return pullPlan{pull, layout.Context(publish.StatusPlan) + suffix, layout.Context(publish.StatusApply) + suffix}
}

// statusSuffix keeps one pull request from turning another's status green. A status belongs to a commit,
// which can be the head of several pull requests with different bases and plans. The plain names go to
// the one into the default branch or, without one, to the oldest. The others add their number.
func statusSuffix(ctx context.Context, j *job, pull github.Pull) (string, error) {
	if pull.Base == j.event.DefaultBranch {
		return "", nil
	}
	open, err := j.api.OpenPulls(ctx)
	outranks := func(other github.Pull) bool {
		return other.Head == pull.Head && other.Base != pull.Base && (other.Base == j.event.DefaultBranch || other.Number < pull.Number)
	}
	if slices.ContainsFunc(open, outranks) {
		return fmt.Sprintf(" (#%d)", pull.Number), nil
	}
	return "", err
}

// outcome plans the pull request, or says why it cannot be planned. names are releases to show beside its
// own. The error is a refusal of those names, or the job's cancellation.
func (p pullPlan) outcome(ctx context.Context, j *job, names []string) (publish.Outcome, error) {
	proposal, err := j.propose(ctx, p.pull)
	if err != nil {
		return p.unplannable(ctx, j, err)
	}
	asked, err := pick(names, proposal.Config, nil, j.covers)
	if err != nil {
		return publish.Outcome{}, err
	}
	v, err := newPreview(ctx, j, p.pull, proposal, nil)
	if err != nil {
		return p.unplannable(ctx, j, err)
	}
	makings := v.page(ctx, j, asked.named)
	makings.Holders, err = j.holders(ctx, makings.Shown.Releases, p.pull.Number)
	page := makings.Page()
	own := report.Page{Plan: v.all.Only(v.owns)}
	m := j.layout.Marker(publish.KindPlan)
	m.Head = p.pull.Head
	m.Record(v.Config, page.Plan.Releases)
	o := publish.Outcome{Page: &page, Statuses: p.statuses(own, v.stamp()), Outputs: publish.Outputs{Plan: own.Plan}, Warnings: []error{err}}
	return p.withComment(ctx, j, o, m)
}

func (p pullPlan) unplannable(ctx context.Context, j *job, cause error) (publish.Outcome, error) {
	page := j.layout.Page("Helm plan", nil)
	page.Context = fmt.Sprintf("Commit %s could not be planned.", publish.Short(p.pull.Head))
	page.Problems = publish.Problems(cause)
	page.Footer = j.layout.Footer("**Next:** push a fix, or comment `/plan` to try again.")
	return p.withComment(ctx, j, publish.Outcome{Page: &page, Statuses: p.statuses(page, publish.Stamp{})}, j.layout.Marker(publish.KindPlan))
}

// statuses returns what the pull request's own releases decide.
func (p pullPlan) statuses(own report.Page, stamp publish.Stamp) []publish.Status {
	planned := publish.Verdict(p.pull.Head, p.planContext, own)
	planned.LinkPlan = true
	planned.Stamp = stamp
	// Where helmbot/apply is required, it must appear although no /apply will come.
	applied := publish.Status{Commit: p.pull.Head, Context: p.applyContext, State: github.Success, Description: "nothing to apply"}
	if own.Failed() || own.Plan.Changed() {
		// It may have succeeded against another base, or before someone deployed something else.
		applied.State = github.Pending
		applied.Description = "not applied"
		applied.Withdraw = true
	}
	return []publish.Status{planned, applied}
}

// withComment adds the outcome's page as the plan comment, if there should be one.
func (p pullPlan) withComment(ctx context.Context, j *job, o publish.Outcome, m publish.Marker) (publish.Outcome, error) {
	if ctx.Err() != nil { // A cancelled job's errors say nothing about the pull request.
		return publish.Outcome{}, context.Cause(ctx)
	}
	if superseded(ctx, j, p.pull) {
		o.Log = "The pull request has a newer commit, whose job will write the comment."
		return o, nil
	}
	thread, old, err := j.planComment(ctx, p.pull.Number)
	switch {
	case err != nil:
		// Nobody could read this plan on the pull request, so no status may vouch for it.
		o.Page.Problems = append(o.Page.Problems, publish.Problems(err)...)
		o.Statuses = p.statuses(*o.Page, publish.Stamp{})
	case old != nil || newsworthy(*o.Page):
		o.Plan = &publish.Comment{Thread: thread, Marker: m, Body: o.Page.Render}
	}
	return o, nil
}

// superseded reports whether the head is known to have moved. git is asked first, as it costs no quota.
func superseded(ctx context.Context, j *job, pull github.Pull) bool {
	head, err := j.git.Repo.Tip(ctx, fmt.Sprintf("refs/pull/%d/head", pull.Number))
	if err == nil && head == pull.Head {
		return false
	}
	now, err := j.api.Pull(ctx, pull.Number)
	return err == nil && now.Head != pull.Head
}

// newsworthy reports whether a plan deserves a first comment. A pull request that has nothing to do
// with any release gets only a status.
func newsworthy(page report.Page) bool {
	return page.Failed() || len(page.Plan.Releases)+len(page.Notes) > 0 ||
		slices.ContainsFunc(page.Others, func(r *result.Release) bool { return access.HeldBy(r) == 0 && r.Changed() })
}

// distrust says why a pull request from outside is not planned by itself, and how to have it planned.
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
func notPlanned(ctx context.Context, j *job, p pullPlan) (publish.Outcome, error) {
	thread, old, err := j.planComment(ctx, p.pull.Number)
	if err != nil {
		return publish.Outcome{}, err
	}
	if old != nil && old.Marker.Head == p.pull.Head && !j.event.Retargeted {
		return publish.Nothing("a maintainer has planned this commit"), nil
	}
	notice := j.layout.Notice("⏸️ "+j.layout.Title("Helm plan")+": not planned", distrust(p.pull))
	return publish.Outcome{
		Log:    fmt.Sprintf("Not planned: a maintainer must comment `/plan %s`.", p.pull.Head),
		Notice: notice, Delivery: publish.IfPermitted,
		Plan: &publish.Comment{Thread: thread, Marker: j.layout.Marker(publish.KindPlan), Body: notice},
		Statuses: []publish.Status{{
			Commit: p.pull.Head, Context: p.planContext, State: github.Pending, LinkPlan: true,
			Description: "not planned: waiting for a maintainer's /plan",
		}},
	}, nil
}
