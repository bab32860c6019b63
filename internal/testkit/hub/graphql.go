package hub

import (
	"fmt"
	"net/http"
	"slices"
)

// GraphQLPath is where Enterprise Server has its GraphQL API. The stand-in answers every query there
// with a pull request's review decision.
const GraphQLPath = "/api/graphql"

// RequireOwner protects the default branch: pull requests need the approval of this code owner.
func (h *Hub) RequireOwner(login string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains([]string{"write", "maintain", "admin"}, h.roles[login]) {
		return fmt.Errorf("a code owner needs write permission, which %s lacks", login)
	}
	h.codeOwner = login
	return nil
}

func (h *Hub) reviewDecision(c call) answer {
	query, _ := decode[struct{ Variables struct{ Number int } }](c)
	number := query.Variables.Number
	if _, err := h.pull(number); err != nil {
		return answer{code: http.StatusOK, body: `{"data": {"repository": {"pullRequest": null}},
			"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}]}`}
	}
	decision := `"REVIEW_REQUIRED"`
	if h.codeOwner == "" {
		decision = "null"
	} else if slices.ContainsFunc(h.state.Reviews, func(r Review) bool {
		return r.Number == number && r.Author == h.codeOwner && r.State == "APPROVED"
	}) {
		decision = `"APPROVED"`
	}
	return answer{code: http.StatusOK, body: fmt.Sprintf(`{"data": {"repository": {"pullRequest": {"reviewDecision": %s}}}}`, decision)}
}
