package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/node"
)

const (
	deletesClaims    = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}"
	widgetDefinition = "CustomResourceDefinition/widgets.$NS.example.com"
)

// statefulSet has a claim data-NAME-N for each pod.
func statefulSet(name, spec, image string) string {
	return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ` + name + `}, spec: { serviceName: db, selector: {matchLabels: {app: ` + name + `}},
		 template: {metadata: {labels: {app: ` + name + `}}, spec: {containers: [{name: db, image: "` + image + `"}]}},
		 volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], ` + spec + ` }}`
}

// uid returns an object's uid; "" if it is gone or going.
func (r *repo) uid(name string) string {
	r.t.Helper()
	metadata, _ := r.live(name)["metadata"].(map[string]any)
	if metadata["deletionTimestamp"] != nil {
		return ""
	}
	uid, _ := metadata["uid"].(string)
	return uid
}

// protects checks that both the plan and the apply refuse to lose an object.
func (r *repo) protects(name string) {
	r.t.Helper()
	before := r.uid(name)
	require.NotEmpty(r.t, before, name)
	assert.Contains(r.t, messages(r.planFails().Errors), "protected: ")
	assert.Contains(r.t, messages(r.applyFails().Errors), "allowDelete")
	assert.Equal(r.t, before, r.uid(name))
}

func TestRetriedInstallKeepsWhatItsHooksMade(t *testing.T) {
	r := newRepo(t)
	const first = "annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: '-1'}"
	r.chart("app", claim("seed, "+first), secretOf("pw, "+first, `pw: "{{ randAlphaNum 12 }}"`),
		"{apiVersion: v1, kind: Namespace, metadata: {name: $NS-side, "+first+"}}",
		job("done", "helm.sh/hook: pre-install", "m:1"), job("flaky", "helm.sh/hook: pre-install, helm.sh/hook-weight: '1'", "m:crash"),
		hookMap("after", "helm.sh/hook: post-install", ""))
	r.config("app")
	r.applyFails()
	state := func() []string {
		return []string{r.uid("PersistentVolumeClaim/seed"), r.uid("Namespace/$NS-side"), r.field("Secret/pw", "data.pw"), r.uid("Job/done")}
	}
	before := state()
	require.NotContains(t, before, "")
	r.applyFails()
	r.fate("flaky", node.Healthy)
	r.apply()
	assert.Equal(t, before, state())
	assert.NotNil(t, r.live("ConfigMap/after"))
}

func TestUndoingAnUpgradeReplacesNoHookClaim(t *testing.T) {
	r := newRepo(t)
	backup := claim("backup, annotations: {helm.sh/hook: \"pre-install,pre-rollback\"}")
	r.chart("app", backup, configMap("app", "v: one"))
	r.config("app, atomic: true")
	r.apply()
	before := r.uid("PersistentVolumeClaim/backup")
	r.chart("app", backup, configMap("app", "v: two"), job("check", "helm.sh/hook: post-upgrade", "m:crash"))
	r.applyFails()
	assert.Equal(t, before, r.uid("PersistentVolumeClaim/backup"), "after atomic")
	r.run("rollback", "app", "1")
	assert.Equal(t, before, r.uid("PersistentVolumeClaim/backup"), "after a rollback")
}

func TestClaimsThatWouldGoByCascade(t *testing.T) {
	r := newRepo(t)
	r.chart("app", statefulSet("db", "replicas: 2, "+deletesClaims, "db:1"), configMap("owner", ""))
	r.config("app, wait: true")
	r.apply()
	for spec, lost := range map[string]string{"replicas: 1, ": "data-db-1", "replicas: 2, ordinals: {start: 1}, ": "data-db-0", "": "data-db-1"} {
		r.chart("app", statefulSet("db", spec+deletesClaims, "db:1"), configMap("owner", ""))
		r.protects("PersistentVolumeClaim/" + lost)
	}
	r.chart("app", configMap("owner", ""))
	r.protects("PersistentVolumeClaim/data-db-0")

	// An operator's chain of owners: the chart's object, a Secret, a claim.
	r.create(secretOf("between, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "+r.uid("ConfigMap/owner")+"}]", ""))
	r.create(claim("owned, ownerReferences: [{apiVersion: v1, kind: Secret, name: between, uid: " + r.uid("Secret/between") + "}]"))
	r.chart("app", statefulSet("db", "replicas: 2, "+deletesClaims, "db:1"))
	r.protects("PersistentVolumeClaim/owned")

	r.chart("app", statefulSet("db", "replicas: 1, "+deletesClaims, "db:1"), configMap("owner", ""))
	r.config("app, wait: true, allowDelete: [PersistentVolumeClaim/data-db-1]")
	r.apply()
	r.until(func() bool { return r.uid("PersistentVolumeClaim/data-db-1") == "" })
	assert.NotEmpty(t, r.uid("PersistentVolumeClaim/data-db-0"))
}

func TestAClaimThatAppearsAfterThePlanIsProtected(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("owner", ""))
	r.config("app")
	r.apply()
	r.chart("app", job("slow", "helm.sh/hook: pre-upgrade", "m:held"))
	cmd := r.start("Job/slow")
	r.create(claim("late, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + r.uid("ConfigMap/owner") + "}]"))
	r.fate("slow", node.Healthy)
	assert.Contains(t, messages(r.wait(cmd, 1).Releases[0].Errors), "protected: ")
	assert.NotEmpty(t, r.uid("ConfigMap/owner"))
}

func TestNarrowingACRD(t *testing.T) {
	r := newRepo(t)
	const a, b, c = "a: {type: string}, ", "b: {type: object, properties: {deep: {type: string}}}, ", "c: {type: string}"
	r.chart("app", configMap("app", ""))
	r.write("app/crds/widget.yaml", widgetCRD(a+b+c))
	r.config("app")
	r.apply()
	r.until(func() bool { return strings.Contains(r.field(widgetDefinition, "status.conditions"), "Established") })
	r.create(widget("by-hand", "a: x, b: {deep: precious}"))

	// Another release's older copy is left out, with a warning.
	r.chart("old", configMap("old", ""))
	r.write("old/crds/widget.yaml", widgetCRD(a))
	r.config("app", "old")
	assert.Contains(t, messages(r.apply("old").Warnings), "crd-not-applied: ")

	// The release's own may lose a field only if no object uses it.
	r.config("app")
	r.write("app/crds/widget.yaml", widgetCRD(a+"b: {type: object}, "+c))
	r.protects(widgetDefinition)
	r.write("app/crds/widget.yaml", widgetCRD(a+b))
	r.apply()
	assert.Equal(t, "precious", r.field("Widget/by-hand", "spec.b.deep"))
}

func TestForceLeavesABoundClaim(t *testing.T) {
	r := newRepo(t)
	r.chart("app", claim("data"), configMap("app", "v: one"))
	r.config("app, force: true, wait: true")
	r.apply()
	before := r.uid("PersistentVolumeClaim/data")
	r.chart("app", claim("data, labels: {a: b}"), configMap("app", "v: two"))
	r.apply()
	assert.Equal(t, before, r.uid("PersistentVolumeClaim/data"))
	assert.Equal(t, "Bound", r.field("PersistentVolumeClaim/data", "status.phase"))
	r.edit("ConfigMap/app", "metadata: {annotations: {controller: was-here}}")
	r.settled()
	r.chart("app", claim("data"), deployment("app", "replicas: 1", ""))
	r.apply()
	r.settled()
}

func TestAnOwnedNamespaceIsProtected(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""), "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}")
	r.config("app")
	r.apply()
	r.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant, ownerReferences: " +
		"[{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS, uid: " + r.uid("ClusterRole/$NS") + "}]}}")
	r.chart("app", configMap("app", ""))
	r.protects("Namespace/$NS-tenant")
	r.config("app, allowDelete: [Namespace/$NS-tenant]")
	r.apply()
}

func TestAtomicKeepsTheReplicasThatItCannotTakeBack(t *testing.T) {
	r := newRepo(t)
	r.chart("app", statefulSet("db", "replicas: 1, "+deletesClaims, "db:1"))
	r.config("app, atomic: true")
	r.apply()
	r.chart("app", statefulSet("db", "replicas: 2, "+deletesClaims, "db:2"), job("check", "helm.sh/hook: post-upgrade", "m:crash"))
	warnings := messages(r.applyFails().Warnings)
	assert.Contains(t, warnings, "it keeps its replicas")
	assert.Contains(t, warnings, "rolled it back")
	assert.Equal(t, "db:1", r.field("StatefulSet/db", "spec.template.spec.containers[0].image"))
	assert.NotEmpty(t, r.uid("PersistentVolumeClaim/data-db-1"))
}

func TestACRDKeepsTheFieldsOfAKeptObject(t *testing.T) {
	r := newRepo(t)
	const a, b = "a: {type: string}, ", "b: {type: string}"
	r.chart("app", widgetCRD(a+b), widget("w, annotations: {helm.sh/resource-policy: keep}", "a: x, b: z"))
	r.config("app")
	r.apply()
	r.chart("app", widgetCRD(a))
	r.protects(widgetDefinition)
	r.chart("app", widgetCRD(a), widget("w", "a: x"))
	r.apply()
}

func TestAnAutoscalerLosesItsMetricsAcrossVersions(t *testing.T) {
	r := newRepo(t)
	r.config("app")
	apply := func(version, spec string) string {
		r.chart("app", "{apiVersion: autoscaling/"+version+", kind: HorizontalPodAutoscaler, metadata: {name: app}, "+
			"spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}, "+spec+" }}")
		return r.apply().Objects[0].Diff
	}
	apply("v2", "metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]")
	assert.Contains(t, apply("v1", "targetCPUUtilizationPercentage: 30"), "@@ metadata.annotations.", "version 1 has the memory metric there")
	assert.Contains(t, apply("v2", ""), "averageUtilization")
}

func TestANewRetentionPolicyDuringAScaleDown(t *testing.T) {
	r := newRepo(t)
	r.chart("app", statefulSet("db", "replicas: 2", "db:1"))
	r.config("app, wait: true")
	r.apply()
	r.edit("Pod/db-1", "metadata: {finalizers: [example.com/slow]}")
	r.config("app")
	r.chart("app", statefulSet("db", "replicas: 1", "db:1"))
	r.apply()
	r.chart("app", statefulSet("db", "replicas: 1, "+deletesClaims, "db:1"))
	r.protects("PersistentVolumeClaim/data-db-1")
	r.edit("Pod/db-1", "metadata: {finalizers: null}")
	r.until(func() bool { return r.live("Pod/db-1") == nil })
	r.apply()
}

func TestASharedCRDIsNotNarrowedOnTrust(t *testing.T) {
	r := newRepo(t)
	r.chart("app", widget("w", "a: x"))
	r.write("app/crds/widget.yaml", widgetCRD("a: {type: string, enum: [x, z], maxLength: 9}"))
	r.config("app")
	r.apply()

	r.chart("old", configMap("old", ""))
	r.write("old/crds/widget.yaml", widgetCRD("a: {type: string, enum: [x]}"))
	r.config("app", "old")
	assert.Contains(t, messages(r.apply("old").Warnings), "lacks some values of spec.a")

	r.config("app")
	r.chart("app", widget("w", "b: x"))
	r.write("app/crds/widget.yaml", widgetCRD("b: {type: string}"))
	r.protects(widgetDefinition)
}

func TestAWriteThatIsChangedBackDuringTheWaitFails(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "v: one"), secretOf("app", "v: one"))
	r.config("app, wait: true, waitForJobs: true")
	r.apply()
	r.chart("app", configMap("app", "v: two"), secretOf("app", "v: two"), job("slow", "", "m:held"))
	cmd := r.start("Job/slow")
	r.edit("ConfigMap/app", "data: {v: filled-in}")
	r.edit("Secret/app", "stringData: {v: one}")
	r.fate("slow", node.Healthy)
	failure := messages(r.wait(cmd, 1).Releases[0].Errors)
	assert.Contains(t, failure, "Secret/app")
	assert.NotContains(t, failure, "ConfigMap/app")
}
