package github

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReviewRules(t *testing.T) {
	pull := func(fields string) string { return `{"data": {"repository": {"pullRequest": {` + fields + `}}}}` }
	rule := func(parameters string) string { return `{"type": "pull_request", "parameters": {` + parameters + `}}` }
	for name, c := range map[string]struct {
		graph, rules, err string
		code              int
		want              ReviewRules
	}{
		"none":     {graph: pull(`"reviewDecision": null, "baseRef": null`), rules: "[]"},
		"approved": {graph: pull(`"reviewDecision": "APPROVED"`), rules: "[]", want: ReviewRules{Decision: Approved}},
		"protection and rulesets add up": {
			graph: pull(`"baseRef": {"refUpdateRule": {"requiredApprovingReviewCount": 2, "requiresCodeOwnerReviews": true}}`),
			rules: `[{"type": "unheard_of", "parameters": {"a": 1}}, ` + rule(`"required_approving_review_count": 3`) + "," +
				rule(`"require_last_push_approval": true, "required_reviewers": [{"minimum_approvals": 1}]`) + "]",
			want: ReviewRules{Approvals: 3, Owners: true, Teams: true, LastPush: true},
		},
		"optional reviewers": {graph: pull(""), rules: "[" + rule(`"required_reviewers": [{"minimum_approvals": 0}]`) + "]"},
		"an old server":      {graph: pull(""), code: http.StatusNotFound, rules: "{}"},
		"the Free plan":      {graph: pull(""), code: http.StatusForbidden, rules: `{"message": "Upgrade to GitHub Pro or make this repository public"}`},
		"forbidden":          {graph: pull(""), code: http.StatusForbidden, rules: `{"message": "No"}`, err: "read the rules of main"},
		"error":              {graph: `{"errors": [{"message": "Something went wrong"}]}`, err: "Something went wrong"},
		"empty answer":       {graph: `{}`, err: "no pull request"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/graphql" { // The layout of github.com.
					_, _ = io.WriteString(w, c.graph)
					return
				}
				w.WriteHeader(max(c.code, http.StatusOK))
				_, _ = io.WriteString(w, c.rules)
			}))
			defer server.Close()
			got, err := connect(t, server.URL, Credentials{Token: "ghs_1"}).ReviewRules(t.Context(), Pull{Number: 1, Base: "main"})
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestCommitSubjectsThatNameAMerge(t *testing.T) {
	for message, want := range map[string]int{
		"Merge pull request #12 from acme/topic\n\nText": 12, "Fix it (#7)\r\n\r\nSee (#8)": 7, `Revert "Fix it (#7)" (#9)`: 9,
		"Fix #7": 0, "Text\n\nMerge pull request #12": 0, "": 0,
	} {
		assert.Equal(t, want, mergedBy(message), message)
	}
}
