package publish

import (
	"cmp"
	"context"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// The two commit statuses, without the job's name.
const (
	StatusPlan  = "helmbot/plan"
	StatusApply = "helmbot/apply"
)

// Status is a commit status to set.
type Status struct {
	Commit string
	// Context is the status's full name; see Layout.Context.
	Context     string
	State       github.State
	Description string
	// LinkPlan links to the plan comment, if there is one, instead of the job.
	LinkPlan bool
	// Stamp, if set, is recorded in the link.
	Stamp Stamp
	// Withdraw sets the status only to replace a success. Most repositories apply on merge, and a pending
	// helmbot/apply on every pull request would only be noise there.
	Withdraw bool
}

// Context returns the full name of one of the job's statuses.
func (l Layout) Context(status string) string {
	if l.Name == "" {
		return status
	}
	return status + "/" + l.Name
}

// Verdict returns the status that a page deserves.
func Verdict(commit, context string, page report.Page) Status {
	s := Status{Commit: commit, Context: context, State: github.Success, Description: page.Verdict()}
	if page.Failed() {
		s.State = github.Failure
	}
	return s
}

// SetStatus sets a status at once. Publish does that for an outcome's; this is for progress.
func (p *Publisher) SetStatus(ctx context.Context, s Status, planURL string) error {
	if s.Withdraw {
		earlier, err := p.API.OwnStatuses(ctx, s.Commit, s.Context)
		if err != nil || len(earlier) == 0 || earlier[len(earlier)-1].State != github.Success {
			return err
		}
	}
	link := p.Job.RunURL
	if s.LinkPlan {
		link = cmp.Or(planURL, link)
	}
	return p.API.SetStatus(ctx, s.Commit, github.Status{Context: s.Context, State: s.State, Description: s.Description, URL: s.Stamp.addTo(link)})
}
