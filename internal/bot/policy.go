package bot

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// applyOnMerge is the policy under which only merges deploy.
const applyOnMerge = "merge"

// standing is what the people with write permission say of a pull request.
type standing struct {
	// approvals are those of the head commit, and outdated those of earlier ones.
	approvals, outdated int
	// objector is someone who asks for changes.
	objector string
	// unmet is true while the base branch's own rules wait for a review.
	unmet bool
}

func (b *Bot) standing(ctx context.Context, pull github.Pull) (standing, error) {
	var s standing
	reviews, err := b.api.Reviews(ctx, pull.Number)
	if err != nil {
		return s, err
	}
	for _, review := range reviews {
		role, err := b.api.Role(ctx, review.Author)
		switch {
		case err != nil:
			return s, err
		case !role.AtLeast(github.Write), review.Author == pull.Author:
		case !review.Approved:
			s.objector = review.Author
		case review.Commit == pull.Head:
			s.approvals++
		default:
			s.outdated++
		}
	}
	if s.approvals > 0 && s.objector == "" {
		s.unmet, err = b.api.LacksReview(ctx, pull)
	}
	return s, err
}

// objections returns, for each cluster whose policy forbids the request, the reason and the way forward.
func (b *Bot) objections(ctx context.Context, req request, cfg *config.Config, releases []*result.Release) (map[string]string, error) {
	objections := map[string]string{}
	var reviews *standing
	for _, r := range releases {
		policy := cfg.PolicyFor(r.Cluster)
		why := policyObjection(req, r.Cluster, policy)
		if why == "" && policy.Approvals > 0 {
			if reviews == nil {
				s, err := b.standing(ctx, req.pull)
				if err != nil {
					return nil, err
				}
				reviews = &s
			}
			why = reviews.objection(req.pull, policy)
		}
		if why != "" {
			objections[r.Cluster] = why
		}
	}
	return objections, nil
}

func policyObjection(req request, cluster string, policy config.Policy) string {
	switch {
	case policy.Apply == applyOnMerge:
		return fmt.Sprintf("The policy of cluster %s lets only a merge deploy. Merge to apply.", report.Code(cluster))
	case req.pull.Draft && !policy.AllowDrafts:
		return "This pull request is a draft. Mark it ready for review, then comment again."
	}
	return roleObjection(req, cluster, policy)
}

func roleObjection(req request, cluster string, policy config.Policy) string {
	if req.role.AtLeast(github.Role(policy.Permission)) {
		return ""
	}
	return fmt.Sprintf("The policy of cluster %s needs the %s role, and %s has %s. Ask someone with that role to write it.",
		report.Code(cluster), policy.Permission, report.Code(req.comment.Author), req.role)
}

func (s standing) objection(pull github.Pull, policy config.Policy) string {
	switch {
	case s.objector != "":
		return report.Code(s.objector) + " has asked for changes. Get their approval, or dismiss that review, then comment again."
	case s.approvals < policy.Approvals:
		why := fmt.Sprintf("Commit %s needs %s from someone with write permission, and has %d.",
			short(pull.Head), report.Plural(policy.Approvals, "approval"), s.approvals)
		if s.outdated > 0 {
			why += " Approvals of earlier commits do not count."
		}
		return why + " Get it approved, then comment again."
	case s.unmet:
		return "The rules of " + report.Code(pull.Base) + " still require a review, such as a code owner's. Get it approved, then comment again."
	}
	return ""
}
