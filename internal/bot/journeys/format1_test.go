package journeys

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// A pull request that the first release of helmbot planned can be applied by this one. testdata/README.md describes the files.
func TestFormat1CommentIsApplied(t *testing.T) {
	t.Parallel()
	s := namedStory(t, "format1-comment")
	cluster.Restore(t, testkit.Testdata("format1/comment/cluster.json"))
	s.pass(hub.Job{Event: s.seed(nil)})
	s.assertLive("db", "1 one")
	s.assertLive("api", "1 one")

	s.propose("topic", hub.Files{"values/api.yaml": "message: two\n"})
	stored, err := os.ReadFile(testkit.Testdata("format1/comment/comment.md"))
	require.NoError(t, err)
	// A commit's id depends on how the stand-in for GitHub makes it.
	s.event(s.Comment(1, hub.ActionsLogin, regexp.MustCompile(`\b[0-9a-f]{40}\b`).ReplaceAllString(string(stored), s.Tip("topic"))))
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	s.pass(hub.Job{Event: s.event(s.Comment(1, "author", "/apply"))})
	s.assertLive("db", "1 one")
	s.assertLive("api", "2 two")
}
