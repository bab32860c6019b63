package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARevertOutlivesAPassedDeadline(t *testing.T) {
	r := newRepo(t)
	version := func(image string) {
		r.chart("app", deployment("app", "replicas: 1, progressDeadlineSeconds: 3", "image: '"+image+"'"))
	}
	version("app:1")
	r.config("app, wait: true")
	r.apply()
	version("app:missing")
	r.applyFails()
	version("app:1")
	r.apply()

	version("other:missing")
	r.config("app, atomic: true")
	assert.Contains(t, messages(r.applyFails().Warnings), "rolled it back")
}

func TestAFailedRevisionOwnsNothingThatItNeverWrote(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "v: one"))
	r.config("app")
	r.apply()
	unreached := hookMap("hook", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded", "")
	r.edit("ConfigMap/app", "data: {k: theirs}")
	r.chart("app", configMap("app", "v: one, k: mine"), configMap("x", ""), unreached,
		job("first", "helm.sh/hook: 'post-install,pre-upgrade', helm.sh/hook-weight: '-1'", "m:crash"))
	r.applyFails()
	r.create(configMap("x", "v: theirs"))
	r.create(configMap("hook", "v: theirs"))

	r.chart("app", configMap("app", "v: one"), configMap("x", ""), unreached)
	refusals := messages(r.planFails().Errors)
	assert.Contains(t, refusals, "ownership: ConfigMap/x")
	assert.Contains(t, refusals, "ConfigMap/hook: it already exists")

	r.chart("app", configMap("app", "v: one"))
	r.apply()
	assert.Equal(t, "theirs", r.field("ConfigMap/app", "data.k"))
}

func TestAtomicLeavesWhatAnEarlierTryTookOver(t *testing.T) {
	r := newRepo(t)
	r.create(configMap("theirs", ""))
	r.chart("app", configMap("app", ""))
	r.config("app, takeOwnership: true")
	r.apply()
	time.Sleep(time.Second) // the server dates objects in whole seconds
	r.chart("app", configMap("app", ""), configMap("theirs", ""), configMap("ours", ""), job("post", "helm.sh/hook: post-upgrade", "m:crash"))
	r.applyFails()
	r.config("app, takeOwnership: true, atomic: true")
	assert.Contains(t, messages(r.applyFails().Warnings), "kept: ConfigMap/theirs")
	assert.NotNil(t, r.live("ConfigMap/theirs"))
	assert.Nil(t, r.live("ConfigMap/ours"))
}

func TestAHookRunsAgainIfAtomicDeletedItsWork(t *testing.T) {
	r := newRepo(t)
	seed := job("seed", "helm.sh/hook: post-install, helm.sh/hook-weight: '-1'", "m:1")
	r.chart("app", job("pre", "helm.sh/hook: pre-install", "m:crash"))
	r.config("app")
	r.applyFails()
	r.chart("app", configMap("db", ""), seed, job("post", "helm.sh/hook: post-install", "m:crash"))
	r.config("app, atomic: true")
	r.applyFails()
	first := r.uid("Job/seed")
	r.chart("app", configMap("db", ""), seed)
	r.apply()
	assert.NotEqual(t, first, r.uid("Job/seed"))
}

func TestUninstallingTheReleasesOwnNamespace(t *testing.T) {
	r := newRepo(t)
	r.chart("app", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", configMap("app", ""))
	r.config("app, takeOwnership: true")
	r.apply()

	r.chart("app", configMap("app", ""))
	r.config("app, allowDelete: [Namespace/$NS]")
	assert.Contains(t, messages(r.planFails().Errors), "ConfigMap/app: it would go with Namespace/")

	r.config("app, state: absent, wait: true, allowDelete: [Namespace/$NS]")
	r.apply()
	assert.Nil(t, r.live("Namespace/"+r.ns))
}

func TestAPolicysParameterIsRaisedWithWhatNeedsIt(t *testing.T) {
	r := newRepo(t)
	version := func(limit, replicas, other string) {
		r.chart("app", configMap("limits", "max: '"+limit+"'"), configMap("other", "v: "+other), deployment("app", "replicas: "+replicas, ""))
	}
	version("1", "1", "a")
	r.config("app")
	r.apply()
	r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
		 paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "object.spec.replicas <= int(params.data.max)"}],
		 matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
		  resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]}}}`)
	r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
		 spec: {policyName: $NS, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}}`)
	version("1", "2", "b")
	r.until(func() bool { return strings.Contains(r.run("plan").String(), "ValidatingAdmissionPolicy") })
	r.planFails()
	version("2", "2", "b")
	r.apply()
	assert.Equal(t, "2", r.field("Deployment/app", "spec.replicas"))
}

func TestASavedPlanDeletesNothingThatItShowedAsKept(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""), configMap("k", ""), configMap("gone", ""))
	r.config("app")
	r.apply()
	r.edit("ConfigMap/k", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	r.chart("app", configMap("app", ""))
	r.plan("--save", "plan.json")
	r.edit("ConfigMap/k", "metadata: {annotations: {helm.sh/resource-policy: null}}")
	assert.Contains(t, messages(r.json(1, "apply", "--plan", "plan.json").Releases[0].Errors), "delete ConfigMap/k")

	r.edit("ConfigMap/k", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	r.delete("ConfigMap/gone")
	r.json(0, "apply", "--plan", "plan.json")
	assert.NotNil(t, r.live("ConfigMap/k"))
}

func TestAHookThatSharesItsNameWithAnotherStep(t *testing.T) {
	r := newRepo(t)
	twice := func(policy string) string {
		return hookMap("twice", "helm.sh/hook: 'pre-install,post-install', helm.sh/hook-delete-policy: "+policy, "")
	}
	r.config("app")
	r.chart("app", twice("hook-failed"))
	assert.Contains(t, messages(r.planFails().Errors), "nothing deletes it before its post-install run")

	r.chart("app", twice("hook-succeeded"), hookMap("app", "helm.sh/hook: pre-install", "v: hook"), configMap("app", "v: object"))
	r.apply()
	assert.Equal(t, "object", r.field("ConfigMap/app", "data.v"))
}

func TestHookLogsAreNotPrintedWithoutATerminal(t *testing.T) {
	r := newRepo(t)
	r.chart("app", job("migrate", "helm.sh/hook: pre-install, helm.sh/hook-output-log-policy: hook-failed", "m:crash"))
	r.config("app")
	var asked atomic.Bool
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if !strings.HasSuffix(req.URL.Path, "/log") {
			next.ServeHTTP(w, req)
			return
		}
		asked.Store(true)
		_, _ = w.Write([]byte("hunter2"))
	})
	out := proxied.run("apply", "--yes").String()
	assert.Contains(t, out, "kubectl logs")
	assert.NotContains(t, out, "hunter2")
	assert.False(t, asked.Load())
}

func TestARollbackKeepsACRDThatItsTargetHadInACRDsDirectory(t *testing.T) {
	r := newRepo(t)
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.chart("app", widget("w", ""))
	r.config("app, takeOwnership: true")
	r.apply()
	uid := r.uid("Widget/w")
	r.remove("app/crds")
	r.chart("app", widgetCRD(""), widget("w", ""))
	r.apply()
	out := r.run("rollback", "app")
	assert.Zero(t, out.code, "%s", out)
	assert.Equal(t, uid, r.uid("Widget/w"))
}
