package apply

import (
	"errors"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// ReviewAll returns what each release of a plan was made from.
func ReviewAll(p *result.Plan) map[config.Key]result.Reviewed {
	all := map[config.Key]result.Reviewed{}
	for _, r := range p.Releases {
		all[r.Key()] = r.Reviewed()
	}
	return all
}

// checkReviewed refuses a proposal that is not the one that was reviewed, and says what has moved.
func (r *run) checkReviewed(current *plan.Proposal, now result.Reviewed) error {
	was, reviewed := r.Reviewed[current.Entry.Key()]
	switch {
	case r.Reviewed == nil, now.ID == "" && (!reviewed || len(current.Entry.Errors) > 0):
		return nil
	case !reviewed:
		return result.Errorf(result.CodeStale, "the reviewed plan does not have this change; plan again")
	}
	switch err := was.Check(now); {
	case err == nil:
		return nil
	case !errors.Is(err, result.ErrUnplanned):
		return result.Errorf(result.CodeStale, "%v; plan again%s", err, emptyAdvice(current))
	case current.Decision.OnlyRotated:
		// A plan job need not have the secrets, and a rotation changes nothing that was reviewed.
		return nil
	}
	return result.Errorf(result.CodeStale, "the reviewed plan does not have this change (%s); plan again", strings.Join(current.Entry.Reasons, ", "))
}

// checkFresh is checkReviewed for the proposal that was made under the lease. What was pending in the
// reviewed render is known by now, so the two renders are compared outside the masks of the first.
func (r *run) checkFresh(planned, fresh *plan.Proposal) error {
	now := fresh.Entry.Reviewed()
	now.RenderDigest = ""
	if err := r.checkReviewed(fresh, now); err != nil || r.Reviewed == nil {
		return err
	}
	if where := planned.Departure(fresh); where != "" {
		return result.Errorf(result.CodeStale, "since the plan, the chart renders differently: %s; plan again%s", where, emptyAdvice(fresh))
	}
	return nil
}

// emptyAdvice tells of the one cause of a stale plan that planning again does not remove.
func emptyAdvice(p *plan.Proposal) string {
	if !slices.ContainsFunc(p.Observed.Secrets, render.Secret.MayBeEmpty) {
		return ""
	}
	return ". If the chart asks whether an allowEmpty secret is empty, give the plan's job that variable too, even if it is empty"
}

// hotfixedSince refuses to overwrite what a person deployed after the plan was made, reviewed or not.
func hotfixedSince(planned, fresh *plan.Proposal) error {
	was, now := planned.Observed.History.Latest(), fresh.Observed.History.Latest()
	if was.Revision != now.Revision && fresh.Entry.Changed() && now.ByPerson() {
		return result.Errorf(result.CodeStale, "since the plan, someone deployed revision %d by hand; plan again", now.Revision)
	}
	return nil
}
