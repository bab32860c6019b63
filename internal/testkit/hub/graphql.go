package hub

import (
	"fmt"
	"net/http"
)

// GraphQLPath is where Enterprise Server has its GraphQL API. The stand-in answers every query there
// with a pull request's review decision and its base's protection.
const GraphQLPath = "/api/graphql"

// Rules are the reviews that a merge into the default branch needs.
type Rules struct {
	Approvals int
	// Owner, if set, owns all the code and must approve.
	Owner string
	// Ruleset is true for a ruleset, and false for branch protection.
	Ruleset bool
}

// met reports whether a pull request has the reviews. As by default on GitHub, no push dismisses one.
func (r Rules) met(reviews []Review, number int) bool {
	approved := map[string]bool{}
	for _, review := range reviews {
		if review.Number == number && review.State == "APPROVED" {
			approved[review.Author] = true
		} else if review.Number == number && review.State != "COMMENTED" {
			delete(approved, review.Author)
		}
	}
	return len(approved) >= r.Approvals && (r.Owner == "" || approved[r.Owner])
}

func mergeableState(h *Hub, p Pull) string {
	if p.Base == DefaultBranch && !h.rules.met(h.state.Reviews, p.Number) {
		return "blocked"
	}
	return "clean"
}

func (c call) protection() answer {
	query, _ := decode[struct{ Variables struct{ Number int } }](c)
	number, rules := query.Variables.Number, c.hub.rules
	if _, err := c.hub.pull(number); err != nil {
		return answer{code: http.StatusOK, body: `{"data": {"repository": {"pullRequest": null}},
			"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}]}`}
	}
	decision := `"REVIEW_REQUIRED"`
	switch {
	// A ruleset that asks for no number of approvals gives no decision, even if it asks for code owners.
	case rules.Approvals == 0 && (rules.Ruleset || rules.Owner == ""):
		decision = "null"
	case rules.met(c.hub.state.Reviews, number):
		decision = `"APPROVED"`
	}
	protection := "null"
	if !rules.Ruleset {
		protection = fmt.Sprintf(`{"requiredApprovingReviewCount": %d, "requiresCodeOwnerReviews": %t}`, rules.Approvals, rules.Owner != "")
	}
	return answer{code: http.StatusOK, body: fmt.Sprintf(
		`{"data": {"repository": {"pullRequest": {"reviewDecision": %s, "baseRef": {"refUpdateRule": %s}}}}}`, decision, protection)}
}

func (c call) listRules() answer {
	return page(c, "rule", []Rules{c.hub.rules}, func(r Rules) bool { return r.Ruleset && c.PathValue("branch") == DefaultBranch })
}
