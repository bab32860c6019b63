package github

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReviewIsLackingUnlessGitHubSaysOtherwise(t *testing.T) {
	decision := func(value string) string {
		return `{"data": {"repository": {"pullRequest": {"reviewDecision": ` + value + `}}}}`
	}
	for name, c := range map[string]struct {
		mergeable, lacks bool
		answer, err      string
	}{
		"approved":      {answer: decision(`"APPROVED"`)},
		"none required": {answer: decision("null")},
		"mergeable":     {mergeable: true, answer: "not asked"},
		"required":      {lacks: true, answer: decision(`"REVIEW_REQUIRED"`)},
		"objected to":   {lacks: true, answer: decision(`"CHANGES_REQUESTED"`)},
		"error":         {lacks: true, answer: `{"errors": [{"message": "Something went wrong"}]}`, err: "Something went wrong"},
		"empty answer":  {lacks: true, answer: `{}`, err: "no pull request"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/graphql", r.URL.Path, "the layout of github.com")
				_, _ = io.WriteString(w, c.answer)
			}))
			defer server.Close()
			lacks, err := connect(t, server.URL, Credentials{Token: "ghs_1"}).LacksReview(t.Context(), Pull{Number: 1, Mergeable: c.mergeable})
			assert.Equal(t, c.lacks, lacks)
			if c.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.err)
			}
		})
	}
}
