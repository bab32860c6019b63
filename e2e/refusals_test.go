package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about failures that a plan finds, so that a deploy does not.

func TestAllFailuresAreFoundInOnePlan(t *testing.T) {
	r := newRepo(t)
	service := func(spec string) string {
		return "apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {ports: [{port: 80}], " + spec + "}"
	}
	hook := func(image string) string { return job("hook", "helm.sh/hook: post-upgrade", image) }
	r.chart("app", deployment("app", "", ""), deployment("typo", "", ""), job("once", "", "j:1"), service("clusterIP: None"), hook("h:1"))
	r.chart("fine", configMap("fine", "a: b"))
	r.config("app", "fine")
	r.apply()
	r.create(job("hook", "", "h:1"))
	r.create(configMap("handmade", "a: b"))
	r.deny("configmaps", "object.metadata.name != 'banned'", "'that name is banned'", configMap("banned", ""))

	r.chart("app",
		strings.ReplaceAll(deployment("app", "", ""), "{app: app}", "{app: other}"),
		deployment("typo", "resources: {}", "imagePullPolcy: Always"),
		job("once", "", "j:2"), service("type: LoadBalancer, clusterIP: None"), hook("h:2"),
		job("Bad_Hook", "helm.sh/hook: pre-upgrade", "h:1"), configMap("banned", ""), configMap("handmade", "a: c"),
		configMap("typed", "port: 80"), configMap("twice", ""), configMap("twice", "a: b"), configMap("far, namespace: $NS-none", ""),
		"apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: old}", widget("w", ""))
	r.chart("fine", configMap("fine", "a: c"))
	releases := r.json(1, "plan").Releases
	errs := messages(releases[0].Errors)
	for _, want := range []string{
		"immutable: Deployment/app: spec.selector: field is immutable",
		"unknown-field: Deployment/typo: spec.resources: unknown field",
		"unknown-field: Deployment/typo: spec.template.spec.containers[0].imagePullPolcy",
		"immutable: Job/once: spec.template: field is immutable",
		"invalid: Service/app: spec.clusterIPs[0]",
		"invalid: Job/Bad_Hook: metadata.name",
		"admission: ConfigMap/banned: ", "that name is banned",
		"ownership: ConfigMap/handmade: it exists and belongs to no Helm release",
		"invalid: ConfigMap/typed: data: wrong type: got number, want string",
		"duplicate: ConfigMap/twice",
		"namespace: namespace " + r.ns + "-none does not exist",
		"removed-api: PodDisruptionBudget/old: the cluster does not serve PodDisruptionBudget in policy/v1beta1; use policy/v1",
		"unknown-kind: Widget/w",
	} {
		assert.Contains(t, errs, want)
	}
	assert.NotContains(t, errs, "Job/hook", "Helm deletes it first")
	assert.Equal(t, []string{"update ConfigMap/fine"}, objectsOf(releases[1]))

	results := r.json(1, "apply", "--yes").Releases
	assert.Equal(t, []result.Result{result.Failed, result.Applied}, []result.Result{results[0].Result, results[1].Result})
	assert.Equal(t, []string{"1 deployed"}, r.history("app"))
}

func TestTemplateAndSchemaErrorsNameTheirPlace(t *testing.T) {
	r := newRepo(t)
	r.chart("app", "{{ range until 2 }}{{ now }}{{ end }}\n{{ required \"size is needed\" .Values.size }}")
	r.chart("typed", configMap("typed", ""))
	r.write("typed/values.schema.json", `{"properties": {"size": {"type": "integer"}}}`)
	r.config("app", "typed, values: {size: large}")
	for _, command := range []string{"plan", "validate"} {
		releases := r.json(1, command).Releases
		assert.Equal(t, []result.Finding{{
			Code: "template", Message: "execution error at (app/templates/all.yaml:2): size is needed", File: "app/templates/all.yaml", Line: 2,
		}}, releases[0].Errors)
		assert.Contains(t, messages(releases[1].Errors), "schema: value size does not fit the chart's schema")
	}
}

func TestCRDAndItsResourceInOneChange(t *testing.T) {
	r := newRepo(t)
	r.chart("operator", widgetCRD("size: {type: integer}"), widget("own", "size: 1"))
	r.chart("app", widget("w", "size: 1"))
	r.config("app", "operator")
	assert.Contains(t, messages(r.planFails().Errors), "list that release under needs")

	r.config("app, needs: [operator]", "operator")
	w := r.objectIn(r.plan(), "Widget/w")
	assert.False(t, w.ServerChecked)
	assert.Contains(t, w.Diff, "size: 1")
	r.apply()
	assert.NotNil(t, r.live("Widget/own"))

	r.chart("operator", widgetCRD("size: {type: integer}, color: {type: string}"), widget("own", "size: 1, color: red"))
	r.chart("app", widget("w", "size: 1, color: red"))
	assert.Equal(t, "@@ spec.color @@\n+ color: red\n", r.apply().Objects[0].Diff)
	assert.Equal(t, "red", r.field("Widget/w", "spec.color"))
	assert.Equal(t, "red", r.field("Widget/own", "spec.color"))
	r.settled()

	r.chart("operator", widgetCRD("size: {type: integer, maximum: 5}, color: {type: string}"))
	r.chart("app", widget("w", "size: 6, color: red"))
	r.plan()
	assert.Contains(t, messages(r.applyFails().Errors), "Widget/w: spec.size", "checked once the CRD is there")
	assert.Equal(t, []string{"1 superseded", "2 deployed"}, r.history("app"))
}

func TestNamespaceThatDoesNotExistYet(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	r.chart("space", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-b}", configMap("inside, namespace: $NS-b", ""))
	r.config("app, namespace: $NS-a")
	assert.Equal(t, "namespace: namespace "+r.ns+"-a does not exist; set createNamespace: true, or list the release that creates it under needs\n",
		messages(r.planFails().Errors))

	r.config("app, namespace: $NS-a, createNamespace: true", "space", "app, namespace: $NS-b, needs: [space]")
	assert.False(t, r.objectIn(r.plan(), "ConfigMap/app").ServerChecked)
	assert.Nil(t, r.live("Namespace/$NS-a"))
	r.apply()
	r.settled()
}

func TestObjectThatWaitsOnASibling(t *testing.T) {
	r := newRepo(t)
	r.chart("app", "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: $NS}\nvalue: 1",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {priorityClassName: $NS, containers: [{name: c, image: c}]}")
	r.config("app")
	pod := r.objectIn(r.plan(), "Pod/p")
	assert.False(t, pod.ServerChecked)
	assert.Equal(t, "it needs PriorityClass/"+r.ns+", which this plan creates", pod.Note)
}

func TestWhatHelm3AcceptsStaysAccepted(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, deployment("app", "replicas: 2", "env: [{name: A, value: one}, {name: A, value: two}]"))
	r.config("app")
	r.apply()
	r.edit("Deployment/app", "spec: {replicas: 6}")
	planned := r.bump("")
	assert.Equal(t, "@@ spec.replicas @@\n- replicas: 6\n+ replicas: 2\n", r.objectIn(planned, "Deployment/app").Diff)
	assert.Contains(t, messages(planned.Consequences), "spec.replicas (set by kubectl-edit)")
	r.apply()
	assert.Equal(t, "2", r.field("Deployment/app", "spec.replicas"))
}

func TestRecordTooLarge(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "app", "video.bin"), noise, 0o644))
	r.config("app")
	assert.Contains(t, messages(r.planFails().Errors), "the largest parts are video.bin (2048 KiB)")
	r.write("app/.helmignore", "*.bin")
	r.apply()
}

// as makes the repo's later commands run with no more than the rules, in its namespace.
func (r *repo) as(user, rules string) {
	r.t.Helper()
	r.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: " + user + "}, rules: [" + rules + "]}")
	r.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: " + user + "}, subjects: [{kind: User, name: $NS-" + user + "}]," +
		" roleRef: {kind: Role, name: " + user + "}}")
	var err error
	r.kubeconfig, err = cluster.AddUser(r.ns + "-" + user)
	require.NoError(r.t, err)
}

func TestMissingPermissionsAreNamed(t *testing.T) {
	r := newRepo(t)
	r.remote("https://example.com/team/$NS.git")
	r.chart("app", configMap("app", "a: b"), configMap("extra", ""))
	r.config("app")
	r.apply()
	r.chart("app", configMap("app", "a: c"))

	r.as("blind", "")
	blind := r.planFails()
	assert.Equal(t, result.None, blind.Action, "not an install")
	assert.Contains(t, messages(blind.Errors), `forbidden: list the release records: missing permission: these credentials cannot list resource "secrets"`)

	r.as("reader", `{apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}`)
	unchecked := r.plan()
	assert.Equal(t, []string{"update ConfigMap/app", "delete ConfigMap/extra"}, objectsOf(unchecked))
	assert.Equal(t, "@@ data.a @@\n- a: b\n+ a: c\n", unchecked.Objects[0].Diff)
	assert.False(t, unchecked.Objects[0].ServerChecked)
	assert.Regexp(t, `^unchecked: these credentials may not make dry runs.*\n$`, messages(unchecked.Warnings))

	r.as("locker", `{apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}, {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}`)
	assert.Contains(t, messages(r.applyFails().Errors), `ConfigMap/app: missing permission: these credentials cannot patch resource "configmaps"`)

	const deploy = `{apiGroups: ["", coordination.k8s.io], resources: [secrets, configmaps, leases], verbs: [get, list, create, update, patch]}, ` +
		`{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete]}`
	r.as("writer", deploy)
	assert.Contains(t, messages(r.plan().Warnings), `ConfigMap/extra: missing permission: these credentials cannot delete resource "configmaps"`)
	r.applyFails()
	assert.Equal(t, []string{"1 deployed"}, r.history("app"))

	r.as("deployer", deploy+`, {apiGroups: [""], resources: [configmaps], verbs: [delete]}`)
	r.apply()
}

func TestRemovedAPIInTheDeployedRevision(t *testing.T) {
	r := newRepo(t)
	const crd = "CustomResourceDefinition/widgets.$NS.example.com"
	r.create(strings.Replace(widgetCRD(""), "served: true", "served: true, deprecated: true", 1))
	r.chart("app", tick, widget("w", ""))
	r.config("app")
	r.until(func() bool { return r.run("plan").code == 0 })
	assert.Contains(t, messages(r.apply().Warnings), "deprecated: Widget/w: "+r.ns+".example.com/v1 Widget is deprecated")

	r.delete(crd)
	r.until(func() bool { return r.live(crd) == nil && r.run("plan", "--drift").code == 1 })
	r.chart("app", tick)
	assert.Contains(t, messages(r.apply().Warnings), "removed-api: the deployed revision uses "+r.ns+".example.com/v1 Widget")
	r.helm("HELM3", "upgrade", "app", "./app")
}

func TestObjectsOfOthers(t *testing.T) {
	r := newRepo(t)
	r.create(configMap("handmade", "password: set-by-hand, theirs: kept"))
	r.chart("a", configMap("handmade", "password: new"), configMap("moves", "a: b"))
	r.chart("b", configMap("b", ""))
	r.config("a, takeOwnership: true", "b")
	adopted := r.apply()
	assert.Contains(t, r.objectIn(adopted, "ConfigMap/handmade").Diff, "@@ data.password @@\n- password: (hidden)\n+ password: new\n")
	assert.Contains(t, messages(adopted.Warnings), "adopted: ConfigMap/handmade: it is taken over from no release")
	assert.Equal(t, "kept", r.field("ConfigMap/handmade", "data.theirs"))

	r.chart("b", configMap("moves", "a: b"))
	assert.Contains(t, messages(r.planFails("b").Errors), "ConfigMap/moves: it belongs to release "+r.ns+"/a")

	r.chart("a", configMap("twin", ""))
	r.chart("b", configMap("moves", "a: b"), configMap("twin", ""))
	r.config("a", "b, takeOwnership: true")
	for _, release := range r.json(1, "apply", "--yes").Releases {
		assert.Contains(t, messages(release.Errors), "conflict: ConfigMap/moves: release "+r.ns+"/a would delete it")
		assert.Contains(t, messages(release.Errors), "conflict: ConfigMap/twin: releases")
	}

	r.chart("b", configMap("moves", "a: b"))
	r.apply("b")
	assert.Equal(t, result.Keep, r.objectIn(r.apply("a"), "ConfigMap/moves").Action, "its former release leaves it")
	assert.NotNil(t, r.live("ConfigMap/moves"))
}

func TestDataIsNeverDeletedUnasked(t *testing.T) {
	r := newRepo(t)
	r.chart("app", claim("data"), claim("cache"), widgetCRD(""), "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-own}",
		"apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: $NS}\nspec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}",
		hookMap("kept", "helm.sh/resource-policy: keep", ""))
	r.config("app")
	r.apply()

	r.config("app, state: absent")
	errs := messages(r.applyFails().Errors)
	all := []string{"PersistentVolumeClaim/data", "PersistentVolume/$NS", "Namespace/$NS-own", "CustomResourceDefinition/widgets.$NS.example.com"}
	for _, name := range all {
		assert.Contains(t, errs, "list "+r.expand(name)+" under allowDelete")
	}

	template, err := os.ReadFile(filepath.Join(r.dir, "app/templates/all.yaml"))
	require.NoError(t, err)
	r.chart("app", strings.Replace(string(template), claim("cache"), "", 1))
	r.config("app")
	assert.Contains(t, messages(r.applyFails().Errors), "protected: PersistentVolumeClaim/cache")
	assert.NotNil(t, r.live("PersistentVolumeClaim/cache"))
	r.config("app, allowDelete: [PersistentVolumeClaim/cache]")
	r.apply()
	assert.Nil(t, r.live("PersistentVolumeClaim/cache"))

	r.remove("app")
	r.config("app, state: absent, allowDelete: [" + strings.Join(all, ", ") + "]")
	assert.Equal(t, result.Keep, r.objectIn(r.apply(), "ConfigMap/kept").Action)
	assert.Nil(t, r.live("PersistentVolumeClaim/data"))
	assert.NotNil(t, r.live("ConfigMap/kept"))
	assert.Empty(t, r.history("app"))
	assert.Equal(t, result.Unchanged, r.apply().Result)
}

func TestAdoptionKeepsValuesSetByHand(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `size: "{{ .Values.size }}", url: "db://{{ .Values.db.password }}@db", file: "a = b\npassword = {{ .Values.db.password }}\n"`),
		secretOf("app", "password: {{ .Values.db.password }}"))
	r.helm("HELM3", "install", "app", "./app", "--set", "size=1,db.password=set-by-hand,debug=true")
	r.config("app, values: {size: 1}")
	r.write("app/values.yaml", "db: {password: default}")
	out := r.run("apply", "--yes")
	assert.Contains(t, out.stdout, "would drop deployed values that the config does not set: db.password, debug")
	assert.NotContains(t, out.String(), "set-by-hand")
	assert.NotContains(t, r.run("status", "-o", "json").String(), "set-by-hand")

	r.config("app, values: {size: 1}, writeOnly: {db.password: PASSWORD}, dropValues: [debug]")
	adoption := r.plan()
	assert.Equal(t, result.Upgrade, adoption.Action)
	assert.Empty(t, adoption.Objects)

	r.secret("PASSWORD", "another")
	assert.Contains(t, r.objectIn(r.plan(), "ConfigMap/app").Diff, "- url: (sensitive)\n+ url: (sensitive)\n  # a secret in it was rotated\n")
	r.secret("PASSWORD", "set-by-hand")
	assert.Empty(t, r.apply().Objects)
	r.settled()
}

func TestHookThatWouldReplaceAVolumeIsRefused(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick, claim(`data, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`))
	r.config("app")
	r.apply()
	r.config("app, values: {tick: 2}")
	assert.Contains(t, messages(r.planFails().Errors), "protected: PersistentVolumeClaim/data: Helm deletes the hook")
}
