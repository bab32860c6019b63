package bot

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
)

// planCommand plans again, and answers with the verdict and a link to the plan.
func planCommand(ctx context.Context, j *job, req request) (o publish.Outcome, err error) {
	switch {
	case !req.Pull.Open:
		return o, access.Refuse("This pull request is closed. Reopen it to plan it.")
	// Only a whole id will do: a commit with a chosen prefix is cheap to make.
	case req.Pull.Untrusted() && req.commit != req.Pull.Head:
		return o, access.Refusal(distrust(req.Pull))
	}
	if o, err = planAgain(ctx, j, req.Pull, req.names); err != nil {
		return o, err
	}
	answer := fmt.Sprintf("%s at %s: **%s**.", j.layout.Title("Helm plan"), publish.Short(req.Pull.Head), o.Page.Verdict())
	o.Reply = func(planURL string) publish.Content {
		if planURL == "" {
			return publish.Text(answer)
		}
		return publish.Text(fmt.Sprintf("%s [See the plan](%s).", answer, planURL))
	}
	return o, nil
}

// planAgain is the outcome of planning a pull request for a command. Without an error it has a Page.
func planAgain(ctx context.Context, j *job, pull github.Pull, names []string) (publish.Outcome, error) {
	p, err := newPullPlan(ctx, j, pull)
	if err != nil {
		return publish.Outcome{}, err
	}
	return p.outcome(ctx, j, names)
}
