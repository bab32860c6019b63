package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
)

func TestASecretInAnImageStaysHiddenAfterAHotfix(t *testing.T) {
	r := newRepo(t)
	r.chart("app", `apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: a, image: "{{ lower .Values.host }}/app:1"}, {name: b, image: "proxy:{{ .Values.tag }}"}]}`)
	r.chart("two", configMap("two", `a: {{ (first (lookup "apps/v1" "Deployment" .Release.Namespace "app").spec.template.spec.containers).image | quote }} `))
	const app = "app, wait: false, values: {tag: v7}, writeOnly: {host: HOST}"
	r.config(app)
	r.secret("HOST", "Private1")
	r.apply()
	r.helm("HELM3", "upgrade", "app", "./app", "--reuse-values")
	assert.Equal(t, []string{"(sensitive)", "proxy:v7"}, r.json(0, "status").Releases[0].Metadata.Images)
	r.config(app, "two")
	planned := r.run("plan")
	assert.Contains(t, planned.String(), "ConfigMap/two")
	assert.NotContains(t, planned.String(), "private1")
}

func TestAValueThatIsOnlyEncryptedAnewBlocksNothing(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nimmutable: true\nstringData: {user: {{ .Values.user | quote }} }",
		"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: d-{{ lower .Values.user }} }\n"+
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	r.config("app, wait: false, writeOnly: {user: USER}")
	r.secret("USER", "bob")
	r.apply()
	r.config("app, wait: false, secretFiles: [s.yaml]")
	for range 2 {
		r.write("s.yaml", key.Encrypt(t, "user: bob"))
		assert.Contains(t, messages(r.plan().Warnings), "only if a secret has a new value")
		assert.Empty(t, r.apply().Objects)
	}
	r.write("s.yaml", key.Encrypt(t, "user: al"))
	assert.Contains(t, messages(r.applyFails().Errors), "immutable")
	assert.Equal(t, "bob", r.secretData("app", "user"))
}

func TestAKeylessPlanSeesAnEncryptedValueThatWasChangedByHand(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", secretOf("app", `a: {{ .Values.a | quote }} `), secretOf("same", `b: {{ .Values.b | quote }} `))
	r.config("app, secretFiles: [s.yaml]")
	r.write("s.yaml", key.Encrypt(t, "{a: one, b: two}"))
	r.apply()
	r.helm("HELM3", "upgrade", "app", "./app", "--reuse-values", "--set", "a=other")
	planned := r.plan("--drift")
	assert.Equal(t, []string{"update Secret/app"}, objectsOf(planned))
	assert.Equal(t, map[string]result.SecretState{"a": result.SecretRotated, "b": result.SecretUnchanged}, statesOf(planned))
}

func TestMergeKeysAndBinaryValuesInASOPSFile(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", secretOf("app", `all: {{ toJson .Values | quote }} `))
	r.config("app, secretFiles: [s.yaml]")
	r.write("s.yaml", key.Encrypt(t, "a: &a {p: one, q: two}\nb: &b {<<: *a, q: three}\nc: {<<: [*b, *a]}"))
	r.apply()
	assert.JSONEq(t, `{"a": {"p": "one", "q": "two"}, "b": {"p": "one", "q": "three"}, "c": {"p": "one", "q": "three"}}`, r.secretData("app", "all"))
	r.write("s.yaml", key.Encrypt(t, "a: !!binary YWJj/w=="))
	assert.Contains(t, messages(r.applyFails().Errors), "the value at a is binary")
}

func TestAPublicEntryWithoutANameCoversAKind(t *testing.T) {
	r := newRepo(t)
	r.create(configMap("team-zq81", "pull: xk42"))
	r.chart("app", configMap("app", `password: {{ .Values.password | quote }} `))
	r.chart("two", `{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ if hasPrefix "team-" .metadata.name }}`+"\n---\n"+
		configMap("copy-{{ .metadata.name }}", "a: b")+"\n{{ end }}{{ end }}",
		configMap("two", `seen: {{ dig "data" "password" "" (lookup "v1" "ConfigMap" .Release.Namespace "app") | quote }} `))
	const app = "{name: app, namespace: $NS, chart: ./app, writeOnly: {password: PASSWORD}}"
	const both = "releases: [" + app + ", {name: two, namespace: $NS, chart: ./two}]"
	r.secret("PASSWORD", "private-1")
	r.write("helmbot.yaml", "releases: ["+app+"]")
	r.apply()
	r.write("helmbot.yaml", both)
	assert.Contains(t, r.run("apply", "--yes").String(), "public: [{kind: ConfigMap}]")
	r.write("helmbot.yaml", "public: [{kind: ConfigMap}]\n"+both)
	assert.NotContains(t, r.run("apply", "--yes").String(), "private-1")
	assert.Equal(t, "b", r.dataOf("$NS", "copy-team-zq81")["a"])
	r.write("helmbot.yaml", "public: [{kind: Secret}]\n"+both)
	assert.Contains(t, r.run("validate").String(), "public[0].name")
}
