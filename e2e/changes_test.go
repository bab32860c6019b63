package e2e

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about changes that a plan could miss.

func actions(p *result.Plan) map[string]result.Action {
	all := map[string]result.Action{}
	for _, r := range p.Releases {
		all[r.Name] = r.Action
	}
	return all
}

func (r *repo) remote(url string) {
	r.remove(".git")
	for _, args := range [][]string{{"init", "-q"}, {"remote", "add", "origin", r.expand(url)}} {
		out, err := exec.Command("git", append([]string{"-C", r.dir}, args...)...).CombinedOutput()
		require.NoError(r.t, err, "%s", out)
	}
}

func TestEveryUserOfAChangedInputIsPlanned(t *testing.T) {
	r := newRepo(t)
	r.chart("shared", configMap(`"{{ .Release.Name }}"`, `file: {{ .Files.Get "text" }}, size: "{{ .Values.size }}"`))
	r.write("shared/text", "one")
	r.chart("other", configMap("other", "a: b"))
	r.write("big.yaml", "size: 9")
	r.config("a, chart: ./shared, valuesFiles: [big.yaml]", "b, chart: ./shared", "other")
	r.apply()
	both := map[string]result.Action{"a": result.Upgrade, "b": result.Upgrade, "other": result.None}

	r.write("shared/text", "two")
	assert.Equal(t, both, actions(r.json(0, "apply", "--yes")))
	assert.Equal(t, "two", r.field("ConfigMap/b", "data.file"))

	r.config("a, chart: ./shared", "b, chart: ./shared, valuesFiles: [big.yaml]", "other")
	assert.Equal(t, both, actions(r.json(0, "apply", "--yes")))
	assert.Empty(t, r.field("ConfigMap/a", "data.size"), "old values are not reused")
}

func TestEditDeepInLocalDependenciesDeploys(t *testing.T) {
	r := newRepo(t)
	r.chart("c", configMap("c", "color: red"))
	for name, needs := range map[string]string{"a": "b", "b": "c"} {
		r.chart(name, configMap(name, "a: b"))
		r.write(name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0, dependencies: [{name: "+needs+", version: 1.0.0, repository: 'file://../"+needs+"'}]}")
	}
	r.helm("HELM3", "dependency", "update", "b")
	r.helm("HELM3", "dependency", "update", "a")
	r.config("a")
	r.apply()

	r.chart("c", configMap("c", "color: blue"))
	assert.Equal(t, []string{"update ConfigMap/c"}, objectsOf(r.apply()))
	assert.Equal(t, "blue", r.field("ConfigMap/c", "data.color"))
	assert.Equal(t, r.ns, r.field("ConfigMap/c", "metadata.namespace"))
}

func TestHooksAreShownWithWhetherTheyRun(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"), job("migrate", "helm.sh/hook: pre-upgrade", "m:{{ .Values.tag }}"),
		hookMap("seed", "helm.sh/hook: post-install", `seed: "{{ .Values.seed }}"`), hookMap("bye", "helm.sh/hook: pre-delete", "a: b"))
	r.config("app, values: {tag: 1, seed: 1}")
	r.apply()
	assert.Equal(t, "1", r.field("ConfigMap/seed", "data.seed"))

	r.config("app, values: {tag: 2, seed: 2}")
	planned := r.plan()
	assert.ElementsMatch(t, []string{"update Job/migrate (hook)", "update ConfigMap/seed (hook)"}, objectsOf(planned))
	migrate, seed := r.objectIn(planned, "Job/migrate"), r.objectIn(planned, "ConfigMap/seed")
	assert.True(t, migrate.Runs && migrate.ServerChecked)
	assert.Contains(t, migrate.Diff, "- image: m:1\n+ image: m:2\n")
	assert.False(t, seed.Runs)
	assert.Equal(t, "hook: runs hook Job/migrate (pre-upgrade)\n", messages(planned.Consequences))

	r.config("app, values: {tag: 2, seed: 2}, disableHooks: true")
	assert.Empty(t, r.apply().Consequences)
	assert.Nil(t, r.live("Job/migrate"))

	r.config("app, state: absent")
	assert.Contains(t, messages(r.apply().Consequences), "runs hook ConfigMap/bye (pre-delete)")
	assert.NotNil(t, r.live("ConfigMap/bye"))
}

func TestCRDsAreShownUpgradedAndNeverDeleted(t *testing.T) {
	r := newRepo(t)
	const crd, size, both = "CustomResourceDefinition/widgets.$NS.example.com", "size: {type: integer}", "size: {type: integer}, color: {type: string}"
	r.chart("app", "{{ if .Capabilities.APIVersions.Has \"$NS.example.com/v1\" }}\n"+widget("w", "size: 1")+"\n{{ end }}")
	r.chart("app/charts/sub")
	r.write("app/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}")
	r.write("app/charts/sub/crds/widget.yaml", widgetCRD(size))
	r.config("app")
	planned := r.plan()
	assert.True(t, r.objectIn(planned, crd).ServerChecked)
	assert.False(t, r.objectIn(planned, "Widget/w").ServerChecked)
	r.apply()
	r.settled()

	r.write("app/charts/sub/crds/widget.yaml", widgetCRD(both))
	for _, option := range []string{"create", "skip"} {
		r.config("app, crds: " + option)
		left := r.apply()
		assert.Contains(t, r.objectIn(left, crd).Diff, "+ color:\n+   type: string\n")
		assert.Contains(t, messages(left.Warnings), "left as it is, because crds is "+option)
		assert.NotContains(t, r.field(crd, "spec.versions"), "color")
	}

	r.chart("app", widget("w", "size: 1, color: red"))
	r.config("app")
	assert.Contains(t, r.objectIn(r.apply(), "Widget/w").Diff, "+ color: red")
	assert.Equal(t, "red", r.field("Widget/w", "spec.color"))

	r.config("app, state: absent")
	assert.Equal(t, []string{"delete Widget/w"}, objectsOf(r.apply()))
	assert.NotNil(t, r.live(crd))
}

func TestDriftIsShownApartAndRepaired(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("app", "replicas: 2", "image: 'app:{{ .Values.tag }}'"), widget("w", "size: 1"), configMap("lost", "a: b"))
	r.write("app/crds/widget.yaml", widgetCRD("size: {type: integer}, theirs: {type: string}"))
	r.config("app, values: {tag: 1}")
	r.apply()
	r.edit("Deployment/app", "spec: {replicas: 5}")
	r.edit("Widget/w", "spec: {size: 9, theirs: kept}")
	r.delete("ConfigMap/lost")
	assert.Equal(t, result.Unchanged, r.apply().Result, "only --drift looks")

	drifted := r.plan("--drift")
	assert.ElementsMatch(t, []string{"create ConfigMap/lost (drift)", "update Deployment/app (drift)", "update Widget/w (drift)"}, objectsOf(drifted))
	assert.Equal(t, "@@ spec.size @@\n- size: 9\n+ size: 1\n", r.objectIn(drifted, "Widget/w").Diff)

	r.config("app, values: {tag: 2}")
	both := r.plan()
	assert.Subset(t, objectsOf(both), []string{"update Deployment/app", "update Deployment/app (drift)"})
	assert.NotContains(t, r.objectIn(both, "Deployment/app").Diff, "replicas")
	assert.Contains(t, messages(both.Consequences), "manual-change-undone: undoes manual changes to Deployment/app: spec.replicas")

	r.config("app, values: {tag: 1}")
	r.apply("--drift")
	assert.Equal(t, "2", r.field("Deployment/app", "spec.replicas"))
	assert.Equal(t, "map[size:1 theirs:kept]", r.field("Widget/w", "spec"))
	assert.NotNil(t, r.live("ConfigMap/lost"))
	r.settled()
}

func TestRemovedFieldsAreShownAndRemoved(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app, labels: {old: x, stays: x}", "a: b"), widget("w", "free: {a: 1, b: 2}"), secretOf("keys", "one: first, two: second, same: same"))
	r.write("app/crds/widget.yaml", widgetCRD("free: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
	r.config("app")
	r.apply()

	r.chart("app", configMap("app, labels: {stays: x}", "a: b"), widget("w", "free: {a: 1}"), secretOf("keys", "one: other, three: third, same: same"))
	applied := r.apply()
	assert.Equal(t, "@@ metadata.labels.old @@\n- old: x\n", r.objectIn(applied, "ConfigMap/app").Diff)
	assert.Equal(t, "@@ spec.free.b @@\n- b: 2\n", r.objectIn(applied, "Widget/w").Diff)
	assert.Equal(t, "@@ data.one @@\n- one: (sensitive)\n+ one: (sensitive)\n  # the chart or its values change it\n@@ data.three @@\n+ three: (sensitive)\n@@ data.two @@\n- two: (sensitive)\n",
		r.objectIn(applied, "Secret/keys").Diff)
	assert.Equal(t, "<nil>", r.field("Secret/keys", "data.two"))
	assert.Equal(t, "<nil>", r.field("Widget/w", "spec.free.b"))
}

func TestDroppedReleaseIsLeftRunningAndReported(t *testing.T) {
	r, other := newRepo(t), extraRepo(t)
	r.remote("https://example.com/team/$NS.git")
	r.chart("app", configMap("app", "a: b"))
	r.config("app")
	r.apply()

	r.config("app, namespace: " + other.ns)
	releases := r.json(0, "apply", "--yes").Releases
	require.Len(t, releases, 2)
	assert.Equal(t, result.Install, releases[0].Action)
	assert.Equal(t, result.None, releases[1].Action)
	assert.Contains(t, messages(releases[1].Warnings), "orphaned: "+r.ns+"/app is no longer in helmbot.yaml")
	assert.NotNil(t, r.live("ConfigMap/app"))
}

func TestReleaseOfAnotherRepositoryIsRefused(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	r.config("app")
	r.remote("https://example.com/first/$NS.git")
	r.apply()

	r.remote("git@example.com:second/$NS.git")
	assert.Contains(t, messages(r.applyFails().Errors), "managed by helmbot.yaml in example.com/first/"+r.ns)
	for _, args := range [][]string{{"rollback", "app", "1"}, {"unlock", "app"}} {
		out := r.run(args...)
		assert.Equal(t, 1, out.code, args)
		assert.Contains(t, out.stderr, "managed by helmbot.yaml in example.com/first/"+r.ns)
	}
	r.config("app, takeOwnership: true")
	taken := r.apply()
	assert.Equal(t, result.Applied, taken.Result)
	assert.Equal(t, 2, *taken.Metadata.Revision)
	r.config("app")
	r.settled()
}

func TestStatusDescribesTheRelease(t *testing.T) {
	r := newRepo(t)
	r.chart("app", secretOf("app", "password: {{ .Values.db.password }}"))
	r.write("app/templates/NOTES.txt", "Welcome to {{ .Release.Name }}.\nPassword: {{ .Values.db.password }}\nToken: {{ randAlphaNum 9 }}")
	r.config("app, values: {db: {user: admin}}, writeOnly: {db.password: PASSWORD}", "later, chart: ./app")
	r.secret("PASSWORD", "real-password")
	r.apply("app")

	releases := r.json(0, "status").Releases
	app := releases[0].Metadata
	assert.Equal(t, map[string]any{"db": map[string]any{"user": "admin", "password": "(sensitive)"}}, app.Values)
	assert.Equal(t, "Welcome to app.\nPassword: (sensitive)\nToken: (known after apply)", app.Notes)
	assert.Equal(t, "deployed", *app.Status)
	assert.Equal(t, app.FirstDeployed, app.LastDeployed)
	assert.Equal(t, "2.0", releases[0].Chart.AppVersion)
	assert.Nil(t, releases[1].Deployed)
	assert.Contains(t, r.helm("HELM3", "get", "notes", "app"), "Password: real-password", "Helm's own record has it, as the docs say")
}
