package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

const taggedRelease = `app, values: {tag: "${{ inputs.TAG }}", color: red}`

func taggedRepo(t *testing.T) *repo {
	r := newRepo(t)
	r.writeTagged()
	return r
}

func (r *repo) writeTagged() {
	r.chart("app", `apiVersion: v1
		kind: ConfigMap
		metadata: {name: app, labels: {version: {{ .Values.tag | quote }} }}
		data: {image: "app:{{ .Values.tag }}", color: {{ .Values.color }} }`)
	r.config(taggedRelease)
}

func (r *repo) assertImage(want string) {
	r.t.Helper()
	assert.Equal(r.t, want, r.dataOf("$NS", "app")["image"])
}

func TestInputsAreRecordedAndKept(t *testing.T) {
	r := taggedRepo(t)
	assert.Contains(t, r.objectIn(r.plan(), "ConfigMap/app").Diff, "(known after apply)")
	assert.Contains(t, messages(r.applyFails().Errors), "input TAG has no value")
	assert.Zero(t, r.run("validate").code)
	assert.Contains(t, r.run("plan", "--input", "TGA=v1").stderr, `no release uses; did you mean "TAG"?`)

	r.apply("--input", "TAG=007")
	r.assertImage("app:007")
	r.settled()
	r.env["HELMBOT_INPUT_TAG"] = ""
	r.config(strings.Replace(taggedRelease, "red", "blue", 1))
	r.apply()
	r.assertImage("app:007")

	r.env["HELMBOT_INPUT_TAG"], r.env["HELMBOT_INPUT_OTHER"] = "v2", "a"
	planned := r.plan()
	assert.Equal(t, []string{"input TAG changed"}, planned.Reasons)
	assert.Contains(t, r.objectIn(planned, "ConfigMap/app").Diff, "app:v2")
	assert.Contains(t, messages(planned.Warnings), "the input OTHER, which no release uses")
	r.apply()
	r.assertImage("app:v2")
	r.settled()

	// A job that gives the rolled-back tag again must not undo the rollback, and a new tag must.
	require.Zero(t, r.run("rollback", "app").code)
	assert.Equal(t, result.Unchanged, r.apply().Result)
	r.assertImage("app:007")
	r.apply("--input", "TAG=v3")
	r.assertImage("app:v3")
}

func TestASavedPlanCarriesItsInputs(t *testing.T) {
	r := taggedRepo(t)
	r.plan("--input", "TAG=v1", "--save", "plan.json")
	assert.Contains(t, messages(r.json(1, "apply", "--plan", "plan.json", "--input", "TAG=v2").Releases[0].Errors), "the job gives other inputs")
	r.json(0, "apply", "--plan", "plan.json")
	r.assertImage("app:v1")

	r.plan("--save", "plan.json")
	r.json(1, "apply", "--plan", "plan.json", "--input", "TAG=v2")
	r.assertImage("app:v1")
}

func TestAnOlderCommitsJobKeepsANewerInput(t *testing.T) {
	r, history := newRepo(t), chartserver.NewGit(t)
	r.dir = history.Dir
	r.writeTagged()
	older := history.Commit(nil)
	history.Commit(nil)
	r.apply("--input", "TAG=newer")
	history.Run("checkout", "--quiet", older)
	assert.Contains(t, messages(r.apply("--input", "TAG=older").Warnings), "keeps the value that the job of a newer commit")
	r.assertImage("app:newer")
}

func TestAChartsVersionFromAnInput(t *testing.T) {
	r, server := newRepo(t), chartserver.NewRepository(chartserver.Options{})
	t.Cleanup(server.Close)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		server.Publish(chartserver.NewChart("app", version, map[string]string{"templates/a.yaml": configMap("app", "image: app:"+version)}))
	}
	r.config("app, chart: app, repository: '" + server.URL + `', version: "${{ inputs.CHART }}"`)
	assert.Contains(t, messages(r.plan().Warnings), "input CHART has no value")
	assert.Zero(t, r.run("validate").code)
	r.applyFails()
	for _, version := range []string{"2.0.0", "1.0.0"} {
		r.apply("--input", "CHART="+version)
		r.assertImage("app:" + version)
		r.settled()
	}
}

func TestCreateNamespaceSetsLabelsAndAnnotations(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	namespaces, name := cluster.Client.CoreV1().Namespaces(), r.ns+"-new"
	labels := func() map[string]string {
		live, err := namespaces.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "shop", live.Annotations["owner"])
		delete(live.Labels, "kubernetes.io/metadata.name")
		delete(live.Labels, "name")
		return live.Labels
	}
	edit := func(labels string) {
		_, err := namespaces.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata": {"labels": `+labels+`}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	configure := func(labels string) {
		r.config("app, namespace: $NS-new, createNamespace: {labels: {" + labels + "}, annotations: {owner: shop}}")
	}
	configure("tier: gold, trial: 'yes'")
	assert.Contains(t, r.objectIn(r.plan(), "Namespace/$NS-new").Diff, "tier: gold")
	r.apply()
	assert.Equal(t, map[string]string{"tier": "gold", "trial": "yes"}, labels())
	r.settled()

	edit(`{"foreign": "private"}`)
	configure("tier: silver")
	shown := r.objectIn(r.plan(), "Namespace/$NS-new").Diff
	assert.Regexp(t, `(?s)tier: gold.*tier: silver.*trial`, shown)
	assert.NotContains(t, shown, "private")
	r.apply()
	assert.Equal(t, map[string]string{"tier": "silver", "foreign": "private"}, labels())

	edit(`{"tier": "private"}`)
	assert.NotContains(t, r.objectIn(r.plan("--drift"), "Namespace/$NS-new").Diff, "private")
	r.apply("--drift")
	assert.Equal(t, "silver", labels()["tier"])

	configure("pod-security.kubernetes.io/enforce: strictest")
	assert.Contains(t, messages(r.planFails().Errors), "Namespace/"+name)
}

func TestAReleaseWaitsForANeedThatIsNotInstalled(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	r.chart("db", configMap("db", "a: b"))
	r.config("app, needs: [db]", "db")
	assert.Contains(t, messages(r.plan("app").Warnings), "/db, which is not installed")
	assert.Contains(t, messages(r.applyFails("app").Errors), "/db, which is not installed")
	assert.NotContains(t, r.helm("HELM3", "list", "--all"), "app")
	r.apply("db")
	r.apply("app")
}

func TestStatusShowsImagesAndTemplateWarnsOfStandIns(t *testing.T) {
	r := newRepo(t)
	r.chart("app", `apiVersion: v1
		kind: PodTemplate
		metadata: {name: app}
		template:
		  spec:
		    initContainers: [{name: init, image: "init:{{ .Values.hidden }}"}]
		    containers: [{name: app, image: "app:1"}]`)
	r.chart("plain", configMap("plain", "a: b"))
	r.chart("random", secretOf("random", "a: {{ randAlpha 9 }} "))
	r.config("app, writeOnly: {hidden: HIDDEN}", "plain", "random")
	r.secret("HIDDEN", "private")
	r.apply("app")
	assert.Contains(t, r.json(0, "status", "app").Releases[0].Metadata.Images, "app:1")
	for _, format := range []string{"text", "markdown"} {
		shown := r.run("status", "app", "-o", format).stdout
		assert.Contains(t, shown, "app:1")
		assert.NotContains(t, shown, "private")
	}

	for name, warns := range map[string]bool{"app": true, "random": true, "plain": false} {
		out := r.run("template", name)
		assert.Equal(t, warns, strings.Contains(out.stderr, "stand-ins"), "%s: %s", name, out)
	}
	assert.Empty(t, r.run("validate").stderr)
}

func TestAnOptionalFileThatNoReleaseHasIsAWarning(t *testing.T) {
	r := taggedRepo(t)
	r.config(taggedRelease + ", valuesFiles: [{path: valeus.yaml, optional: true}]")
	assert.Contains(t, messages(r.plan().Warnings), "this optional file exists for no release")
	assert.Contains(t, r.run("validate").stderr, "this optional file exists for no release")
}
