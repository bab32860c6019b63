package journeys

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// TestGitHubsSampleEvents runs the binary on every sample, with its branch and commits made ours.
func TestGitHubsSampleEvents(t *testing.T) {
	t.Parallel()
	data, err := readOctokit("webhooks.json")
	require.NoError(t, err)
	var hooks []struct {
		Name     string
		Examples []json.RawMessage
	}
	require.NoError(t, json.Unmarshal(data, &hooks))

	s := newStory(t)
	s.seed(nil)
	s.propose("first", hub.Files{"values/db.yaml": "message: two"})
	s.propose("second", hub.Files{"values/api.yaml": "message: two"})
	commits := regexp.MustCompile(`"[1-9a-f][0-9a-f]{39}"`)
	handled, ignored := 0, 0
	for _, hook := range hooks {
		for _, example := range hook.Examples {
			payload := commits.ReplaceAllString(strings.ReplaceAll(string(example), `master"`, `main"`), `"`+s.Tip("main")+`"`)
			var fields struct{ Ref string }
			require.NoError(t, json.Unmarshal([]byte(payload), &fields))
			event := hub.Event{Name: hook.Name, Ref: cmp.Or(fields.Ref, "refs/heads/main"), Payload: payload}
			if strings.Contains(s.pass(hub.Job{Event: event}).Log, "Nothing to do") {
				ignored++
			} else {
				handled++
			}
		}
	}
	t.Logf("%d handled, %d ignored", handled, ignored)
	require.Greater(t, handled, 10)
	require.Greater(t, ignored, 200)
}
