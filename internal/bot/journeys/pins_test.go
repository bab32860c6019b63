package journeys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func TestTheReviewedChartIsTheOneDeployed(t *testing.T) {
	t.Parallel()
	s, charts := newStory(t), chartserver.NewRepository(chartserver.Options{})
	defer charts.Close()
	publish := func(version, message string) {
		charts.Publish(chartserver.NewChart("app", version, map[string]string{
			"templates/app.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {message: " + message + "}}",
		}))
	}
	config := func(version string) hub.Files {
		return hub.Files{"helmbot.yaml": fmt.Sprintf("policy: {default: {approvals: 0}}\nreleases:\n"+
			"  - {name: app, namespace: %s, createNamespace: true, chart: app, repository: %q, version: %s}\n", s.name, charts.URL, version)}
	}
	publish("1.0.0", "first")
	s.pass(hub.Job{Event: s.seed(config("^1"))})

	publish("2.0.0", "reviewed")
	s.pass(hub.Job{Event: s.propose("two", config("^2"))})
	publish("2.1.0", "newer")
	merge := s.event(s.Merge(1, "merge"))
	s.pass(hub.Job{Event: merge})
	s.assertLive("app", "2 reviewed")

	s.pass(hub.Job{Event: s.event(s.Trigger("workflow_dispatch", "main")), Inputs: map[string]string{"update-charts": "true"}})
	s.pass(hub.Job{Event: merge})
	s.assertLive("app", "3 newer")

	publish("3.0.0", "reviewed")
	s.pass(hub.Job{Event: s.propose("three", config("^3"))})
	publish("3.0.0", "overwritten")
	out, err := s.job(t.Context(), hub.Job{Event: s.event(s.Comment(2, "author", "/apply"))})
	require.NoError(t, err)
	assert.True(t, out.Failed)
	s.assertLive("app", "3 newer")

	// The refusal showed the new content. A pin outside the range, edited in, is ignored.
	shown := s.written(2, `"plan"`)[0]
	assert.Contains(t, shown.Body, "overwritten")
	s.event(s.EditComment(shown.ID, strings.Replace(shown.Body, `"version":"3.0.0"`, `"version":"1.0.0"`, 1)))
	s.pass(hub.Job{Event: s.event(s.Comment(2, "author", "/apply"))})
	s.assertLive("app", "4 overwritten")
	s.event(s.Merge(2, "merge"))

	// The job of a later merge comes first, and finds the version in the earlier one's plan.
	publish("4.0.0", "reviewed")
	s.pass(hub.Job{Event: s.propose("four", config("^4"))})
	publish("4.1.0", "newer")
	s.event(s.Merge(3, "merge"))
	s.propose("docs", hub.Files{"README.md": "Text."})
	s.pass(hub.Job{Event: s.event(s.Merge(4, "merge"))})
	s.assertLive("app", "5 reviewed")
}
