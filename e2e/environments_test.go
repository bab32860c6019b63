package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// dataOf returns the data of a live ConfigMap.
func (r *repo) dataOf(namespace, name string) map[string]string {
	r.t.Helper()
	live, err := cluster.Client.CoreV1().ConfigMaps(r.expand(namespace)).Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return live.Data
}

func TestRewritingAFlatConfigInLayersPlansNoChange(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap(`"{{ .Release.Name }}"`, `all: {{ toJson .Values | quote }}`))
	r.write("api.yaml", "host: api.example.com\nsize: 1000000")
	r.write("helmbot.yaml", `
		clusters: {east: , west: }
		releases:
		  - {name: api, cluster: east, namespace: $NS, chart: ./app, valuesFiles: [api.yaml], values: {zone: east, n: 1}, set: [{name: s, value: 2}]}
		  - {name: api, cluster: west, namespace: $NS-west, createNamespace: true, chart: ./app, valuesFiles: [api.yaml], values: {zone: west, n: 3}, set: [{name: s, value: 2}]}`)
	r.apply()

	r.write("helmbot.yaml", `
		include: [teams/*/helmbot.yaml]
		clusters: {east: , west: }
		vars: {"*": {domain: example.com, size: 1000000}}
		defaults:
		  chart: ./app
		  clusters: [east, west]
		  valuesFiles: [{path: "values/${{ cluster }}/${{ release.name }}.yaml", optional: true}]
		  values: {zone: "${{ cluster }}"}
		  set: [{name: s, value: 2}]`)
	r.write("teams/shop/api.yaml", "host: ${{ release.name }}.${{ vars.domain }}\nsize: ${{ vars.size }}")
	r.write("teams/shop/helmbot.yaml", `
		defaults: {namespace: $NS}
		releases:
		  - name: api
		    valuesFiles: [{path: api.yaml, expand: true}]
		    values: {n: 1}
		    clusters: {west: {namespace: $NS-west, createNamespace: true, values: {n: 3}}}`)
	r.settled()

	r.write("values/west/api.yaml", "extra: true")
	planned := r.json(0, "plan")
	assert.Equal(t, []result.Action{result.None, result.Upgrade}, []result.Action{planned.Releases[0].Action, planned.Releases[1].Action})
	r.apply()
	assert.Contains(t, r.dataOf("$NS-west", "api")["all"], `"extra":true`)

	r.write("teams/shop/api.yaml", "a: 1\nhost: ${{ vars.domian }}")
	fault := r.planFails().Errors[0]
	assert.Equal(t, []any{"teams/shop/api.yaml", 2}, []any{fault.File, fault.Line})
}

func TestPlainManifests(t *testing.T) {
	r := newRepo(t)
	const text = "{{ .Values.a }} ${{ cluster }} <no value> {{ randAlpha 3 }}"
	r.write("k8s/rules.yaml", "\uFEFF"+strings.ReplaceAll(configMap("rules", "text: '"+text+"'")+"\n---\n"+configMap("other", "a: b"), "\n", "\r\n"))
	r.write("k8s/data/claim.json", `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}`)
	r.write("helmbot.yaml", "releases: [{name: plain, namespace: $NS, manifests: [k8s], wait: false}]")
	assert.ElementsMatch(t, []string{"create ConfigMap/rules", "create ConfigMap/other", "create PersistentVolumeClaim/data"}, objectsOf(r.plan()))
	r.apply()
	assert.Equal(t, text, r.dataOf("$NS", "rules")["text"])
	assert.Contains(t, r.helm("HELM3", "list"), "manifests-0.0.0")
	r.settled()

	_, err := cluster.Client.CoreV1().ConfigMaps(r.ns).Update(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "other", Labels: map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		Annotations: map[string]string{"meta.helm.sh/release-name": "plain", "meta.helm.sh/release-namespace": r.ns},
	}, Data: map[string]string{"a": "edited"}}, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"update ConfigMap/other (drift)"}, objectsOf(r.plan("--drift")))

	r.remove("k8s/data")
	assert.Contains(t, messages(r.applyFails().Errors), "allowDelete")
}

func TestAChartFromGitIsAppliedAtThePlannedCommit(t *testing.T) {
	r := newRepo(t)
	upstream := chartserver.NewGit(t)
	commit := func(message string) {
		upstream.Commit(map[string]string{
			"app/Chart.yaml":       "apiVersion: v2\nname: app\nversion: 1.0.0\n",
			"app/templates/a.yaml": r.expand(configMap("app", "message: "+message+`, version: "{{ .Chart.Version }}"`)),
		})
	}
	commit("first")
	address, ca := upstream.ServeHTTPS(nil)
	r.write("ca.pem", ca)
	r.write("helmbot.yaml", "repositories: {team: {url: '"+address+"', caFile: ca.pem}}\nreleases:\n"+
		"- {name: app, namespace: $NS, chart: team/app, version: main}\n"+
		"- {name: next, namespace: $NS, chart: ./next, fromReleases: {v: {release: app, field: version}}}")
	r.chart("next", configMap("next", `v: "{{ .Values.v }}"`))

	assert.Regexp(t, `^1\.0\.0\+git\.[0-9a-f]{40}$`, r.plan("--save", "plan.json").Chart.Version)
	commit("second")
	r.json(0, "apply", "--plan", "plan.json")
	assert.Equal(t, map[string]string{"message": "first", "version": "1.0.0"}, r.dataOf("$NS", "app"))
	r.settled()
	r.apply("--update-charts")
	assert.Equal(t, "second", r.dataOf("$NS", "app")["message"])
	r.settled()
}

func TestCommandsRefuseWhatWouldDoNothing(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	r.config("app, labels: {team: shop}")
	assert.Contains(t, r.run("apply", "--yes", "-l", "taem=shop").stderr, `selector "taem=shop" matches no release; did you mean "team=shop"?`)
	assert.Contains(t, r.run("init", "--drift").stderr, "init has no use for --drift")
	assert.NotContains(t, r.run("init", "--help").stdout, "--kubeconfig")
	help := r.run("import", "--help").stdout
	assert.Contains(t, help, "--kubeconfig")
	assert.NotContains(t, help, "--selector")
}

func TestImportFoldsRunningClusters(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "color: {{ .Values.color }}"))
	r.helm("HELM3", "install", "app", "./app", "--set", "color=red")
	r.write("helmbot.yaml", "clusters: {east: , west: }")
	cfg, outcome := r.importRunning("", "--namespace", "$NS", "--cluster", "east,west")
	assert.Equal(t, []string{"helmbot.yaml", "values/app.yaml"}, outcome.Written)
	require.Len(t, cfg.Releases, 2)
	assert.Equal(t, cfg.Releases[0].Line, cfg.Releases[1].Line, "both come from one entry")
	assert.Empty(t, objectsOf(r.plan("--cluster", "west")))
}
