package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about text that comes from the cluster, which is printed only if something vouches for it.

// more appends top-level settings to helmbot.yaml.
func (r *repo) more(settings string) {
	r.write("helmbot.yaml", string(r.read("helmbot.yaml"))+settings+"\n")
}

func TestTextSetByHandIsHiddenAndItsChangeIsNot(t *testing.T) {
	container := func(fields string) string {
		return "spec: {template: {spec: {containers: [{name: app, image: 'app:1', " + fields + "}]}}}"
	}
	for name, patch := range map[string]string{
		"a variable":    container("args: [serve], env: [{name: TOKEN, value: " + hunter + "}]"),
		"an argument":   container("args: [serve, " + hunter + "], env: [{name: TOKEN, value: unset}]"),
		"an annotation": "metadata: {annotations: {note: " + hunter + "}}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", deployment("app, annotations: {note: none}", "", "args: [serve], env: [{name: TOKEN, value: unset}]"))
			r.config("app")
			r.apply()
			r.edit("Deployment/app", patch)
			assert.Contains(t, r.hides(hunter), "(hidden)")
			r.more("public: [{kind: Deployment, namespace: $NS, name: app}]")
			assert.Contains(t, r.run("plan", "--drift").String(), hunter)
		})
	}
}

func TestLeftoversOfATakeoverStayHidden(t *testing.T) {
	r := newRepo(t)
	r.create(configMap("app", "level: info, password: "+hunter+", "+hunter+": key"))
	r.chart("app", configMap("app", "level: debug"))
	r.config("app, takeOwnership: true")
	r.hides(hunter)
	r.apply()
	r.chart("app", configMap("app", "level: debug, password: none"))
	assert.Contains(t, r.hides(hunter), "password: none")
}

func TestKeysAndNamesOfARevisionWithoutARecordAreHidden(t *testing.T) {
	r := secretRepo(t, configMap("app", " {{ .Values.pw }}: key"), configMap("of-{{ lower .Values.pw }}", ""))
	r.helm("HELM3", "install", "app", "./app", "--set", "pw="+hunter)
	r.chart("app", configMap("app", "pw: {{ .Values.pw }}"))
	assert.Contains(t, r.hides(hunter, strings.ToLower(hunter)), "ConfigMap")
	assert.NotContains(t, strings.ToLower(r.run("apply", "--yes").String()), strings.ToLower(hunter))
	assert.Nil(t, r.live("ConfigMap/of-"+strings.ToLower(hunter)))
}

func TestWhatAWebhookResolvesIsHidden(t *testing.T) {
	r := newRepo(t)
	configuration, _ := r.webhook(func(c *corev1.ConfigMap) []map[string]string {
		patch := []map[string]string{}
		if name, isReference := strings.CutPrefix(c.Data["pw"], "ref-"); isReference {
			patch = append(patch, map[string]string{"op": "replace", "path": "/data/pw", "value": hunter + name})
		}
		return patch
	})
	r.create(configuration)
	r.until(func() bool {
		resolved, err := r.probe(map[string]string{"pw": "ref-"})
		return err == nil && resolved.Data["pw"] == hunter
	})
	r.config("app")
	for _, name := range []string{"one", "two"} {
		r.chart("app", configMap("app", "pw: ref-"+name))
		r.hides(hunter)
		assert.Len(t, r.apply().Objects, 1)
		assert.Equal(t, hunter+name, r.field("ConfigMap/app", "data.pw"))
	}
}

func TestEventsQuoteNothingForeign(t *testing.T) {
	r := secretRepo(t, strings.Replace(deployment("app", "", "image: 'app:missing'"), "{labels:", "{annotations: {sum: {{ sha1sum .Values.pw }} }, labels:", 1))
	r.config("app, writeOnly: {pw: PW}, wait: true, timeout: 5s")
	r.create(`{apiVersion: v1, kind: Event, metadata: {name: mount}, type: Warning, reason: FailedMount, message: "options user=shop,pass=of-another-tool",
		 involvedObject: {kind: Deployment, name: app, namespace: $NS}}`)
	failure := messages(r.applyFails().Errors)
	assert.NotContains(t, failure, "of-another-tool")
	assert.Contains(t, failure, "app:missing", "a checksum hides only itself")
}

func TestLookupOfAForeignObjectIsHiddenUnlessItIsPublic(t *testing.T) {
	for name, c := range map[string]struct{ object, apiVersion, kind, expression string }{
		"a ConfigMap":   {configMap("theirs", "url: "+hunter), "v1", "ConfigMap", "$found.data.url"},
		"a Deployment":  {deployment("theirs", "", "args: ["+hunter+"]"), "apps/v1", "Deployment", "first (first $found.spec.template.spec.containers).args"},
		"a key":         {configMap("theirs", hunter+": x"), "v1", "ConfigMap", "keys $found.data | first"},
		"a custom kind": {widget("theirs", "type: "+hunter), "$NS.example.com/v1", "Widget", "$found.spec.type"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			if c.kind == "Widget" {
				r.define("type: {type: string}")
			}
			r.create(c.object)
			r.chart("app", lookupOf(c.apiVersion, c.kind, "theirs")+configMap("app", "copy: {{ "+c.expression+" | quote }}"))
			r.config("app")
			assert.Contains(t, r.hides(hunter), "copy: (sensitive)")
			r.more("public: [{kind: " + c.kind + ", namespace: $NS, name: theirs}]")
			assert.Contains(t, r.run("plan").String(), "copy: "+hunter)
			r.config("app")
			r.apply()
			assert.Equal(t, hunter, r.field("ConfigMap/app", "data.copy"))
			r.settled()
		})
	}
}

func TestLookupHidesTheNumbersOfACustomResource(t *testing.T) {
	r := newRepo(t)
	r.define("pin: {type: integer}")
	r.create(widget("theirs", "pin: 47114711"))
	r.chart("app", lookupOf("$NS.example.com/v1", "Widget", "theirs")+configMap("app", "copy: {{ add $found.spec.pin 0 | quote }}"))
	r.config("app")
	assert.Contains(t, r.hides("47114711"), "copy: (sensitive)")
	r.apply()
	assert.Equal(t, "47114711", r.field("ConfigMap/app", "data.copy"))
}

func TestLookupThatTheChartParsesAsksForAnExample(t *testing.T) {
	r := newRepo(t)
	r.create(secretOf("binding", `all: '{"db": {"pw": "`+hunter+`"}}'`))
	r.chart("app", lookupOf("v1", "Secret", "binding")+secretOf("app", "pw: {{ ($found.data.all | b64dec | mustFromJson).db.pw }}"))
	r.config("app")
	refusal := messages(r.planFails().Errors)
	assert.Contains(t, refusal, "binding")
	assert.Contains(t, refusal, "lookups")
	r.config(`app, lookups: [{kind: Secret, name: binding, example: {all: '{"db": {"pw": "x"}}'}}]`)
	r.hides(hunter)
	r.apply()
	assert.Equal(t, hunter, r.secretData("app", "pw"))
}

func TestChartThatGuardsAVersionAndAKeyIsAdopted(t *testing.T) {
	r := secretRepo(t,
		lookupOf("v1", "ConfigMap", "app")+`{{ if and $found (semverCompare "<2" $found.data.schema) }}{{ fail "migrate" }}{{ end }}`+"\n"+configMap("app", "schema: 2.1.0"),
		lookupOf("v1", "Secret", "app")+`{{ if and $found (ne (b64dec $found.data.pw) .Values.pw) }}{{ fail "keep it" }}{{ end }}`+"\n"+secretOf("app", "pw: {{ .Values.pw }}"))
	r.helm("HELM3", "install", "app", "./app", "--set", "pw="+hunter)
	r.hides(hunter)
	assert.Equal(t, result.Applied, r.apply().Result)
	r.settled()
}

func TestWhatASecretPostRendererAddsIsHidden(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "pw: from-the-store, level: {{ .Values.level }}"))
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "resolve.sh"), []byte("#!/bin/sh\nsed s/from-the-store/"+hunter+"/"), 0o755))
	for _, level := range []string{"info", "debug"} {
		r.config("app, postRenderer: resolve, values: {level: " + level + "}")
		r.more("postRenderers: {resolve: {command: ./resolve.sh, secret: true}}")
		assert.Contains(t, r.hides(hunter), "level: "+level)
		assert.NotContains(t, r.run("apply", "--yes").String(), hunter)
		assert.Equal(t, hunter, r.field("ConfigMap/app", "data.pw"))
	}
}
