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
	s := newStory(t)
	publish, releases := s.remoteApp()
	config := func(version string) hub.Files {
		return hub.Files{"helmbot.yaml": "policy: {default: {approvals: 0}}\n" + releases(version)["helmbot.yaml"]}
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
	s.fail(hub.Job{Event: s.event(s.Comment(2, "author", "/apply"))})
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

// remoteApp serves a chart, and returns a function that publishes it and a config for a version of it.
func (s story) remoteApp() (publish func(version, message string), config func(version string) hub.Files) {
	charts := chartserver.NewRepository(chartserver.Options{})
	s.t.Cleanup(charts.Close)
	publish = func(version, message string) {
		charts.Publish(chartserver.NewChart("app", version, map[string]string{
			"templates/app.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {message: " + message + "}}",
		}))
	}
	return publish, func(version string) hub.Files {
		return hub.Files{"helmbot.yaml": fmt.Sprintf("releases:\n"+
			"  - {name: app, namespace: %s, createNamespace: true, chart: app, repository: %q, version: %s}\n", s.name, charts.URL, version)}
	}
}

func TestAnApprovalDoesNotOutliveARemoteChartsContent(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	publish, config := s.remoteApp()
	comment := func(text string) hub.Job { return hub.Job{Event: s.event(s.Comment(1, "author", text))} }
	s.seed(hub.Files{"helmbot.yaml": "releases: []"})
	publish("1.0.0", "reviewed")
	s.pass(hub.Job{Event: s.propose("topic", config("^1"))})
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))

	publish("1.1.0", "unreviewed")
	s.pass(comment("/plan"))
	shown := s.written(1, `"plan"`)[0]
	s.event(s.EditComment(shown.ID, strings.Replace(shown.Body, `{"kind"`, `{"since":1,"kind"`, 1)))
	assert.Contains(t, s.fail(comment("/apply")).Log, "present content of its remote charts")
	s.assertLive("app", "none")

	// Planning the same content again costs no approval.
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	s.pass(comment("/plan"))
	s.pass(comment("/apply"))
	s.assertLive("app", "1 unreviewed")
}

func TestAMergeThatTheAPIShowsLate(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	publish, config := s.remoteApp()
	s.seed(hub.Files{"helmbot.yaml": "releases: []"})
	// A merge's message names its pull request, which the job can wait for. A rebase's does not.
	for i, c := range []struct {
		method  string
		answers int
	}{{"merge", 2}, {"rebase", 1000}} {
		major := fmt.Sprint(i + 1)
		publish(major+".0.0", "reviewed")
		s.pass(hub.Job{Event: s.propose(c.method, config("^"+major))})
		publish(major+".1.0", "newer")
		s.HideMerge(c.answers)
		s.pass(hub.Job{Event: s.event(s.Merge(i+1, c.method))})
		s.assertLive("app", major+" reviewed")
	}
	assert.Len(t, s.written(1, "merged"), 1)
}
