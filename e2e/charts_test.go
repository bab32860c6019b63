package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// These tests are about what real charts do.

// The server checks a conversion webhook's CA only once its CRD is established, and then names the field by a path that no manifest has.
func TestCRDWithAGeneratedCAIsUpgraded(t *testing.T) {
	r := newRepo(t)
	withCA := func(ca string) string {
		return widgetCRD("size: {type: integer, description: '{{ tpl .Values.text . }}'}") + `
		  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {
		    service: {namespace: $NS, name: convert}, caBundle: ` + ca + `}}}`
	}
	r.chart("app", withCA(`{{ (genCA "ca" 1).Cert | b64enc }}`))
	for _, text := range []string{"one", "two"} {
		r.config("app, wait: true, values: {text: " + text + "}")
		assert.Equal(t, result.Applied, r.apply().Result)
	}

	r.chart("app", withCA(b64("-----BEGIN CERTIFICATE-----\nYmFk\n-----END CERTIFICATE-----\n")))
	r.config("app, values: {text: '{{ randAlpha 5 }}'}")
	assert.Contains(t, messages(r.planFails().Errors), "caBundle", "a bad CA is not excused by a stand-in elsewhere")
}

func TestEditedDependencyIsInstalledWithAWarning(t *testing.T) {
	r := newRepo(t)
	repository := chartserver.NewRepository(chartserver.Options{})
	defer repository.Close()
	repository.Publish(chartserver.NewChart("db", "1.0.0", map[string]string{"templates/db.yaml": configMap("db", "a: theirs")}))
	r.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: '"+repository.URL+"'}]}")
	r.write("app/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0-ours}")
	r.write("app/charts/db/templates/db.yaml", configMap("db", "a: ours"))
	r.config("app")
	for _, release := range []*result.Release{r.json(0, "validate").Releases[0], r.apply()} {
		assert.Contains(t, messages(release.Warnings), "chart: app/charts/db has version 1.0.0-ours")
	}
	assert.Equal(t, "ours", r.field("ConfigMap/db", "data.a"))
}

func TestPatchedHookIsPlannedAndRun(t *testing.T) {
	r := newRepo(t)
	r.chart("app", job("migrate", "helm.sh/hook: pre-install", "m:crash"), configMap("app", `rule: "{{ .Values.rule }}"`))
	r.config("app, namespace: $NS, values: {rule: 'at {{ now }}'}, patches: [{target: {kind: Job, namespace: $NS}, " +
		"patch: [{op: replace, path: /spec/template/spec/containers/0/image, value: mirrored}]}]")
	applied := r.apply()
	assert.Contains(t, r.objectIn(applied, "Job/migrate").Diff, "image: mirrored")
	assert.Contains(t, r.objectIn(applied, "ConfigMap/app").Diff, "at {{ now }}", "another tool's template is only text")
	assert.Empty(t, applied.Warnings)
}
