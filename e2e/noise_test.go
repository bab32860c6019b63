package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about plans that show a change where there is none.

const tick = `{{/* something unrelated */}}` + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tick}\ndata: {tick: \"{{ .Values.tick }}\"}"

// bump changes nothing but the ConfigMap tick, so that the release is rendered and compared.
func (r *repo) bump(more string) *result.Release {
	r.t.Helper()
	r.config("app, values: {tick: bumped}" + more)
	return r.plan()
}

func TestGeneratedValuesStartNoDeployAndAreFlaggedInOne(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, configMap("clock", `year: {{ now | date "2006" | quote }}, coin: "{{ randInt 0 2 }}", viaTpl: "{{ tpl .Values.stamp . }}", fixed: same`),
		strings.Replace(deployment("app", "", ""), "{labels: {app: app}}", `{labels: {app: app}, annotations: {sum: "{{ include "app/templates/tls.yaml" . | sha256sum }}"}}`, 1))
	r.write("app/values.yaml", `stamp: '{{ now | unixEpoch }}'`)
	r.write("app/templates/tls.yaml", `{{ $ca := genCA "ca" 1 }}{{ $cert := genSignedCert "app" nil (list "app") 1 $ca -}}
		`+secretOf("tls", `tls.crt: {{ $cert.Cert | quote }}, password: {{ 12 | randAlphaNum }}, user: admin`))
	r.config("app")
	r.apply()
	assert.Greater(t, len(r.field("Secret/tls", "data.tls\\.crt")), 1000, "a real certificate")
	r.settled()

	planned := r.bump("")
	assert.Equal(t, "@@ data.password @@\n- password: (sensitive)\n+ password: (known after apply)\n"+
		"@@ data[tls.crt] @@\n- tls.crt: (sensitive)\n+ tls.crt: (known after apply)\n", r.objectIn(planned, "Secret/tls").Diff)
	clock := r.objectIn(planned, "ConfigMap/clock").Diff
	for _, key := range []string{"year", "coin", "viaTpl"} {
		assert.Contains(t, clock, "+ "+key+": (known after apply)\n")
	}
	assert.NotContains(t, clock, "fixed")
	assert.Equal(t, "regenerated: regenerates credentials in Secret/tls: data.password, data.tls.crt\nrestart: restarts the pods of Deployment/app\n",
		messages(planned.Consequences))
	assert.Contains(t, messages(planned.Warnings), "regenerated: Secret/tls")

	r.plan("--save", "plan.json")
	assert.Equal(t, result.Applied, r.json(0, "apply", "--plan", "plan.json").Releases[0].Result, "they make no plan stale")
}

func TestPlanRendersWithTheCluster(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
		{{ if and .Release.IsUpgrade (not $old) }}{{ fail "an upgrade needs the old password" }}{{ end }}
		apiVersion: v1
		kind: Secret
		metadata: {name: db}
		data: {password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }} }`,
		`{{ if .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1/FlowSchema" }}
		`+configMap("facts", `kube: "{{ .Capabilities.KubeVersion.Version }}", keys: "{{ keys (dict "b" 1 "c" 1 "a" 1) }}"`)+"\n{{ end }}")
	r.config("app")
	r.apply()
	password := r.field("Secret/db", "data.password")
	version, err := cluster.Client.Discovery().ServerVersion()
	require.NoError(t, err)
	assert.Equal(t, version.GitVersion, r.field("ConfigMap/facts", "data.kube"))

	assert.Equal(t, []string{"update ConfigMap/tick"}, objectsOf(r.bump("")))
	r.apply()
	assert.Equal(t, password, r.field("Secret/db", "data.password"))
	r.config("app")
	assert.Equal(t, []string{"update ConfigMap/tick"}, objectsOf(r.plan()))
}

func TestFormattingIsNoChange(t *testing.T) {
	r := newRepo(t)
	hook := "helm.sh/hook: pre-install"
	r.chart("app", configMap("app", "k1: a, k5: a, k15: a, k24: a"), hookMap("hook", hook, "a: b, c: d"), deployment("app", "", "args: [a, b]"))
	r.config("app, values: {x: 1, y: 2}")
	r.apply()
	r.config("app, values: {y: 2, x: 1}")
	r.settled()

	r.chart("app", "# a comment\n"+configMap("app", "k24: a, k15: 'a', k5: a, k1: a"), hookMap("hook", hook, "c: d, a: b"), deployment("app", "", "args: [a, b]"))
	assert.Empty(t, r.plan().Objects)

	r.chart("app", configMap("app", "k24: b, k5: b, k15: b, k1: b"), hookMap("hook", hook, "a: b, c: d"), deployment("app", "", "args: [b, a]"))
	planned := r.plan()
	assert.Regexp(t, `(?s)data.k1 .*data.k15 .*data.k24 .*data.k5 `, r.objectIn(planned, "ConfigMap/app").Diff)
	assert.Contains(t, r.objectIn(planned, "Deployment/app").Diff, "containers[name=app].args[", "list order matters")
}

func TestSpellingsDefaultsAndOthersFieldsAreNoChange(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, deployment("app", "", "resources: {limits: {cpu: 1000m, memory: 0.5Gi}}, env: [{name: EMPTY, value: ''}], stdin: false"), `
		apiVersion: apps/v1
		kind: StatefulSet
		metadata: {name: db, annotations: null}
		spec:
		  selector: {matchLabels: {app: db}}
		  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db, ports: [{containerPort: 1}]}]}}
		  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]`,
		"apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {type: NodePort, ports: [{port: 80}]}", configMap("blank", "key: "))
	r.config("app")
	r.apply()
	r.edit("Deployment/app", "{metadata: {annotations: {injected: ca}}, spec: {replicas: 5}}")
	r.settled()

	assert.Equal(t, []string{"update ConfigMap/tick"}, objectsOf(r.bump("")))
	r.apply()
	assert.Equal(t, "5", r.field("Deployment/app", "spec.replicas"))
	assert.Equal(t, "ca", r.field("Deployment/app", "metadata.annotations.injected"))
}

func TestDeletionsThatWillNotHappen(t *testing.T) {
	r := newRepo(t)
	scaler := func(version string) string {
		return "apiVersion: autoscaling/" + version + "\nkind: HorizontalPodAutoscaler\nmetadata: {name: app}\n" +
			"spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}}"
	}
	r.chart("app", hookMap("kept", "helm.sh/resource-policy: keep", "a: b"), configMap("gone", "a: b"), scaler("v1"))
	r.config("app")
	r.apply()
	uid := r.field("HorizontalPodAutoscaler/app", "metadata.uid")

	r.chart("app", scaler("v2"))
	applied := r.apply()
	assert.ElementsMatch(t, []string{"keep ConfigMap/kept", "delete ConfigMap/gone"}, objectsOf(applied))
	assert.Equal(t, "delete: deletes ConfigMap/gone\n", messages(applied.Consequences))
	assert.NotNil(t, r.live("ConfigMap/kept"))
	assert.Nil(t, r.live("ConfigMap/gone"))
	assert.Equal(t, uid, r.field("HorizontalPodAutoscaler/app", "metadata.uid"))
}

func TestDigestIsTheSameInAnotherCheckout(t *testing.T) {
	r := newRepo(t)
	r.chart("lib", configMap("lib", "token: {{ uuidv4 }}"))
	r.chart("app", tick)
	r.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]")
	r.write("app/.helmignore", "*.log")
	r.config("app")
	r.apply()

	elsewhere := t.TempDir()
	require.NoError(t, os.CopyFS(elsewhere, os.DirFS(r.dir)))
	r.dir = elsewhere
	r.write("app/build.log", "ignored")
	r.settled()
}

func TestIgnoredFieldsAreNeitherShownNorChanged(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, deployment("app", "replicas: 2", ""))
	const ignore = ", ignore: [{kind: Deployment, path: spec.replicas}]"
	r.config("app" + ignore)
	r.apply()
	assert.Equal(t, "2", r.field("Deployment/app", "spec.replicas"))
	r.edit("Deployment/app", "spec: {replicas: 7}")
	r.settled()

	r.chart("app", tick, deployment("app", "replicas: 3", ""))
	assert.Equal(t, []string{"update ConfigMap/tick"}, objectsOf(r.bump(ignore)))
	r.apply()
	assert.Equal(t, "7", r.field("Deployment/app", "spec.replicas"))

	r.chart("app", tick, deployment("app", "", ""))
	assert.Empty(t, r.apply().Objects)
	assert.Equal(t, "7", r.field("Deployment/app", "spec.replicas"), "nor when the chart drops it")
}

func TestDiffsAreReadable(t *testing.T) {
	r := newRepo(t)
	var lines, documents []string
	for i := range 30 {
		lines = append(lines, fmt.Sprintf("setting%d = on", i))
	}
	for i := range 6 {
		documents = append(documents, configMap(fmt.Sprintf("part%d, labels: {helm.sh/chart: app-{{ .Chart.Version }}}", i), "a: b"))
	}
	r.chart("app", append(documents, configMap("file", `app.ini: {{ .Files.Get "app.ini" | quote }}`), deployment("app", "", "image: 'app:{{ .Chart.Version }}'"))...)
	r.write("app/app.ini", strings.Join(lines, "\n")+"\n")
	r.config("app")
	r.apply()

	lines[10] = "setting10 = off"
	r.write("app/app.ini", strings.Join(lines, "\n")+"\n")
	r.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.1.0")
	planned := r.plan()
	assert.Equal(t, r.expand(`
		@@ data[app.ini] @@
		  app.ini: |
		    …
		    setting7 = on
		    setting8 = on
		    setting9 = on
		-   setting10 = on
		+   setting10 = off
		    setting11 = on
		    setting12 = on
		    setting13 = on
		`), r.objectIn(planned, "ConfigMap/file").Diff)
	assert.Equal(t, "restart: restarts the pods of Deployment/app\nimage: changes an image of Deployment/app: app:1.0.0 → app:1.1.0\n", messages(planned.Consequences))
	assert.Equal(t, 1, strings.Count(r.run("plan").stdout, "app-1.1.0"), "the label is folded into one line")
}
