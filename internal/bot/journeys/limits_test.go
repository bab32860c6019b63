package journeys

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func TestAPlanTakesAtMostTenRequests(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	config := "policy: {default: {approvals: 0}}\ndefaults: {wait: false, createNamespace: true}\nreleases:\n"
	files := hub.Files{"charts/app/values.yaml": "message: one"}
	for i := range 40 {
		config += fmt.Sprintf("  - {name: r%d, namespace: %s, chart: ./charts/app, valuesFiles: [r%[1]d.yaml]}\n", i, s.name)
		files[fmt.Sprintf("r%d.yaml", i)] = "{}"
	}
	files["helmbot.yaml"] = config
	s.seed(files)
	// Each holder's state has to be asked for.
	for number := 1; number <= 3; number++ {
		s.pass(hub.Job{Event: s.propose(fmt.Sprint("holder-", number), hub.Files{fmt.Sprintf("r%d.yaml", number): "message: held"})})
		s.pass(hub.Job{Event: s.event(s.Comment(number, "author", "/apply"))})
	}
	opened := s.propose("topic", hub.Files{"charts/app/values.yaml": "message: two"})
	for range 95 {
		s.event(s.Comment(4, "reviewer", "Hm."))
	}
	command := s.event(s.Comment(4, "author", "/plan"))
	key, err := s.InstallApp()
	require.NoError(t, err)
	app := map[string]string{"app-id": strconv.Itoa(hub.AppID), "private-key": key}

	for name, job := range map[string]hub.Job{
		"a push": {Event: opened}, "a push, as an App": {Event: opened, Inputs: app},
		"/plan": {Event: command}, "/plan, as an App": {Event: command, Inputs: app},
	} {
		before, requests := len(s.Exchanges()), 0
		out := s.pass(job)
		for _, x := range s.Exchanges()[before:] {
			// An App takes two more, to log in.
			if hub.IsAPI(x.Request) && !strings.Contains(x.Request.URL.Path, "/installation") {
				requests++
			}
		}
		t.Logf("%s: %d requests to the API", name, requests)
		assert.LessOrEqual(t, requests, 10, name)
		assert.Contains(t, out.Summary, "37 to install, 3 to upgrade")
		assert.Equal(t, 3, strings.Count(out.Summary, "is held by"))
		assert.Equal(t, job.Inputs != nil, strings.Contains(out.Log, "::add-mask::ghs_"), name)
	}
}

func TestMoreChangesThanAMarkerHoldsAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	config := "policy: {default: {approvals: 0}}\ndefaults: {wait: false, createNamespace: true}\nreleases:\n"
	s.seed(hub.Files{"helmbot.yaml": config})
	name := func(i int) string { return fmt.Sprintf("r%049d", i) }
	for i := range 300 {
		config += fmt.Sprintf("  - {name: %s, namespace: %s, chart: ./charts/app}\n", name(i), s.name)
	}
	s.pass(hub.Job{Event: s.propose("topic", hub.Files{"helmbot.yaml": config, "charts/app/values.yaml": "message: one"})})

	out, err := s.job(t.Context(), hub.Job{Event: s.event(s.Comment(1, "author", "/apply"))})
	require.NoError(t, err)
	assert.True(t, out.Failed)
	assert.Contains(t, s.written(1, "reply")[0].Body, "more changes than its comment can record")
	s.assertLive(name(0), "none")

	s.pass(hub.Job{Event: s.event(s.Comment(1, "author", "/apply "+name(0)))})
	s.assertLive(name(0), "1 one")
}

func TestAnOversizedPlanFitsAndCanBeApplied(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.pass(hub.Job{Event: s.seed(hub.Files{
		"charts/app/templates/old.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Release.Name }}-old}}",
	})})
	out := s.pass(hub.Job{Event: s.propose("topic", hub.Files{
		"charts/app/templates/old.yaml": "",
		"charts/app/templates/many.yaml": `{{ range $i := until 12 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Release.Name }}-dashboard-{{ $i }}}
data:
{{- range until 150 }}
  panel-{{ . }}: a query that makes this object large
{{- end }}
{{ end }}`,
	})})
	comment := s.written(1, "plan")[0].Body
	assert.Contains(t, comment, "too long to show in full")
	assert.Contains(t, comment, "ServiceAccount/api-old")
	assert.Contains(t, comment, "1 → (pending)")
	assert.Contains(t, comment, "To apply")
	assert.Equal(t, 24*150, strings.Count(out.Summary, "makes this object large"))

	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	s.pass(hub.Job{Event: s.event(s.Comment(1, "author", "/apply"))})
	s.assertLive("api", "2 one")
	assert.Contains(t, s.written(1, "plan")[0].Body, "2 upgraded")
}
