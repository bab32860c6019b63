package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

// These tests are about refusals that an earlier step lifts, and about those that no dry run gives.

func withAnnotations(document, annotations string) string {
	return strings.Replace(document, "metadata: {", "metadata: {annotations: {"+annotations+"}, ", 1)
}

func quota(hard string) string {
	return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {" + hard + "}}}"
}

// limitRange limits the size of claims.
func limitRange(most string) string {
	return "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: " + most + "}}]}}"
}

// nodePort is a Service. Node ports belong to the whole cluster, so each test has its own, below those that the server hands out.
func nodePort(name string, port int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}", name, port)
}

// defers checks that the plan leaves an object to its turn, and that the apply then succeeds.
func (r *repo) defers(object, why string) {
	r.t.Helper()
	releases := r.json(0, "plan").Releases
	all := &result.Release{}
	for _, release := range releases {
		all.Objects = append(all.Objects, release.Objects...)
	}
	deferred := r.objectIn(all, object)
	assert.False(r.t, deferred.ServerChecked)
	assert.Contains(r.t, deferred.Note, why)
	r.apply()
	r.settled()
}

func TestQuotaRaisedWithWhatNeedsIt(t *testing.T) {
	r := newRepo(t)
	r.chart("app", quota("count/services: '0'"))
	r.config("app")
	r.apply()
	r.until(func() bool { return r.field("ResourceQuota/quota", "status.used") != "<nil>" })
	const service = "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 80}]}}"
	r.chart("app", quota("count/services: '0'"), service)
	assert.Contains(t, messages(r.planFails().Errors), "exceeded quota")
	r.chart("app", quota("count/services: '1'"), service)
	r.defers("Service/app", "ResourceQuota/quota")
}

func TestHookIsReplacedAtItsQuota(t *testing.T) {
	r := newRepo(t)
	r.chart("app", job("migrate", `helm.sh/hook: "pre-install,pre-upgrade"`, "m:{{ .Values.size }}"))
	r.config("app, values: {size: 1}")
	r.apply()
	r.create(quota("count/jobs.batch: '1'"))
	r.until(func() bool { return r.field("ResourceQuota/quota", "status.used") == "map[count/jobs.batch:1]" })
	r.config("app, values: {size: 2}")
	r.plan()
}

func TestNodePortMoves(t *testing.T) {
	r := newRepo(t)
	r.chart("app", nodePort("a", 30011), nodePort("b", 30012))
	r.config("app")
	r.apply()
	r.chart("app", nodePort("a", 30012), nodePort("b", 30011))
	assert.Contains(t, messages(r.planFails().Errors), "already allocated", "each would wait for the other")
	r.chart("app", nodePort("a", 30013), nodePort("b", 30011))
	r.defers("Service/b", "Service/a")
	r.chart("app", nodePort("a", 30011), nodePort("b", 30012))
	r.defers("Service/a", "Service/b")
}

func TestTwoServicesOnOneNodePortAreRefused(t *testing.T) {
	r := newRepo(t)
	r.chart("app", nodePort("a", 30014), nodePort("b", 30014))
	r.config("app")
	assert.Contains(t, messages(r.applyFails().Errors), "30014")
	assert.Empty(t, r.history("app"))
}

func TestLimitThatANeedRelaxes(t *testing.T) {
	r := newRepo(t)
	r.chart("limits", limitRange("1Mi"))
	r.chart("app", claim("data"))
	r.config("limits")
	r.apply()
	r.config("limits", "app, needs: [limits]")
	r.until(func() bool { return r.run("plan").code == 1 })
	r.chart("limits", limitRange("1Gi"))
	r.defers("PersistentVolumeClaim/data", "LimitRange/limits")
}

func TestReleaseWhoseOwnWebhookIsDownCanBeFixed(t *testing.T) {
	r := newRepo(t)
	configuration, _ := r.webhook(func(*corev1.ConfigMap) []map[string]string { return nil })
	r.chart("app", configuration, configMap("app", "size: '1'"))
	r.config("app")
	r.apply()
	r.until(func() bool {
		_, err := r.probe(nil)
		return err != nil
	})
	r.chart("app", configuration, configMap("app", "size: '2'"))
	assert.Contains(t, messages(r.planFails().Errors), r.ns+".example.com", "nothing in this change can mend the webhook")

	mended := withAnnotations(strings.Replace(configuration, "sideEffects", "failurePolicy: Ignore, sideEffects", 1), "helm.sh/hook: pre-upgrade")
	r.chart("app", mended, configMap("app", "size: '2'"))
	r.defers("ConfigMap/app", "MutatingWebhookConfiguration/")
}

func TestWhatAHookJobMakesPossibleNeedsDeferChecks(t *testing.T) {
	r := newRepo(t)
	frozen := func(value string) string { return configMap("app", "a: "+value) + "\nimmutable: true" }
	r.chart("app", frozen("old"))
	r.config("app")
	r.apply()
	r.chart("app", frozen("new"), job("clear", "helm.sh/hook: pre-upgrade", "m:held"))
	refusal := messages(r.planFails().Errors)
	assert.Contains(t, refusal, "Job/clear")
	assert.Contains(t, refusal, "deferChecks")

	r.config("app, deferChecks: [ConfigMap/app]")
	assert.False(t, r.objectIn(r.plan(), "ConfigMap/app").ServerChecked)
	running := r.start("Job/clear")
	r.delete("ConfigMap/app")
	r.fate("clear", node.Healthy)
	r.wait(running, 0)
	assert.Equal(t, "new", r.field("ConfigMap/app", "data.a"))
}

func TestEarlyHookInANamespaceThatComesLaterIsRefused(t *testing.T) {
	r := newRepo(t)
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-later}}"
	r.chart("app", namespace, hookMap("hook, namespace: $NS-later", "helm.sh/hook: pre-install", ""))
	r.config("app")
	assert.Contains(t, messages(r.applyFails().Errors), r.ns+"-later")
	assert.Empty(t, r.history("app"))
	r.chart("app", namespace, hookMap("hook, namespace: $NS-later", "helm.sh/hook: post-install", ""))
	r.defers("ConfigMap/hook", "namespace")
}

func TestInjectedCAStaysThroughUpgrades(t *testing.T) {
	for _, file := range []string{"app/crds/widget.yaml", "app/templates/widget.yaml"} {
		t.Run(file, func(t *testing.T) {
			r := newRepo(t)
			const crd = "CustomResourceDefinition/widgets.$NS.example.com"
			deploy := func(properties string) {
				r.write(file, widgetCRD(properties)+`
					  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: none}, caBundle: Cg==}}}`)
				r.apply()
			}
			r.chart("app", configMap("app", ""))
			r.config("app")
			deploy("")
			_, ca := r.webhook(nil)
			r.edit(crd, "spec: {conversion: {webhook: {clientConfig: {caBundle: "+ca+"}}}}")
			r.until(func() bool { return strings.Contains(r.field(crd, "status.conditions"), "InitialNamesAccepted") })
			deploy("size: {type: integer}")
			assert.Equal(t, ca, r.field(crd, "spec.conversion.webhook.clientConfig.caBundle"))
			assert.Contains(t, r.field(crd, "spec.versions"), "size")
			r.settled()
		})
	}
}

func TestIgnoreReachesCRDs(t *testing.T) {
	r := newRepo(t)
	const crd = "CustomResourceDefinition/widgets.$NS.example.com"
	r.chart("app", configMap("app", ""))
	r.config("app, ignore: [{kind: CustomResourceDefinition, path: metadata.annotations.tier}]")
	r.write("app/crds/widget.yaml", withAnnotations(widgetCRD(""), "tier: chart"))
	r.apply()
	r.edit(crd, "metadata: {annotations: {tier: theirs}}")
	r.write("app/crds/widget.yaml", withAnnotations(widgetCRD("size: {type: integer}"), "tier: chart"))
	assert.NotContains(t, r.objectIn(r.apply(), crd).Diff, "tier")
	assert.Equal(t, "theirs", r.field(crd, "metadata.annotations.tier"))
}
