package journeys

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func createNamespace(t *testing.T, name string) {
	_, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func objectsIn(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}

func resourceOf(object *unstructured.Unstructured) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return resource
}

// grant runs helmbot rbac on a repository as an administrator, creates what it prints, and returns that.
func grant(t *testing.T, c *testkit.Cluster, files hub.Files, args ...string) string {
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"rbac", "--kubeconfig", c.Kubeconfig}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir = writeFiles(t, t.TempDir(), files)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	for _, object := range objectsIn(t, string(out)) {
		_, err := c.Dynamic.Resource(resourceOf(object)).Namespace(object.GetNamespace()).Create(t.Context(), object, metav1.CreateOptions{FieldValidation: "Strict"})
		require.NoError(t, err)
	}
	return string(out)
}

// identity makes a user with the roles for a job. It returns the user's kubeconfig, and the roles.
func (s story) identity(files hub.Files, job string, flags ...string) (kubeconfig, roles string) {
	name := s.name + "-" + job + strings.Join(flags, "")
	roles = grant(s.t, cluster, files, append([]string{job, "--group", name, "--name", name}, flags...)...)
	kubeconfig, err := cluster.AddUser(name, name)
	require.NoError(s.t, err)
	return kubeconfig, roles
}

// as runs a job with a kubeconfig, and returns its summary.
func (s story) as(kubeconfig, mode string, e hub.Event) string {
	s.t.Helper()
	out := s.pass(hub.Job{Event: e, Env: []string{"HELMBOT_SECRET_DB_PASSWORD=hunter2!"}, Inputs: map[string]string{"mode": mode, "kubeconfig": kubeconfig}})
	assert.NotContains(s.t, out.Log, "::warning")
	return out.Summary
}

func TestTheRolesAreEnoughForTheExample(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.example("basic")
	files["helmbot.yaml"] = strings.Replace(files["helmbot.yaml"], "wait: false", "wait: true", 1)
	planner, _ := s.identity(files, "plan")
	applier, roles := s.identity(files, "apply")
	assert.NotRegexp(t, `ClusterRole|escalate|bind\b|'\*'`, roles)
	edit := func(old, with string) hub.Files {
		return hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], old, with, 1)}
	}
	assert.Contains(t, s.as(applier, "apply", s.event(s.Commit("main", "Start", files))), "1 installed")
	summary := s.as(planner, "plan", s.propose("topic", edit("greeting: Hello", "replicas: 2")))
	assert.Contains(t, summary, "2 to update")
	assert.NotContains(t, summary, "not checked")
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	assert.Contains(t, s.as(applier, "apply", s.event(s.Comment(1, "author", "/apply"))), "1 upgraded")
	assert.Contains(t, s.as(applier, "apply", s.event(s.Comment(1, "author", "/unlock"))), "Unlocked")
	assert.Contains(t, s.as(planner, "plan", s.propose("remove", edit("createNamespace: true", "state: absent"))), "1 to uninstall")
	assert.Contains(t, s.as(applier, "apply", s.event(s.Merge(2, "merge"))), "1 uninstalled")
}

// operator is a chart with what makes roles hard: a CRD and its kind, roles that grant more than helmbot has,
// a webhook, a hook, a lookup, a claim and a namespace of its own. NAME is the story's.
const operator = `
{apiVersion: v1, kind: Namespace, metadata: {name: NAME-work}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: work, namespace: NAME-work},
 data: {v: "{{ .Values.v }}", limited: "{{ empty (lookup "v1" "LimitRange" "default" "none") }}"}}
---
{apiVersion: NAME.example.com/v1, kind: Mouse, metadata: {name: one}, spec: {v: "{{ .Values.v }}"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-operator, labels: {v: "{{ .Values.v }}"}},
 rules: [{apiGroups: [""], resources: [nodes], verbs: [{{ .Values.v }}]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME-operator},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME-operator}, subjects: [{kind: ServiceAccount, name: operator, namespace: NAME}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view, labels: {v: "{{ .Values.v }}"}},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: operator, namespace: NAME}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME-operator}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NAME-operator}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: migrate, annotations: {helm.sh/hook: "post-install,pre-upgrade"}},
 spec: {restartPolicy: Never, containers: [{name: a, image: migrate}]}}
`

const operatorCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.NAME.example.com}, spec: {
  group: NAME.example.com, scope: Namespaced, names: {kind: Mouse, plural: mice},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func (s story) operator(verb string) hub.Files {
	named := strings.NewReplacer("NAME", s.name).Replace
	return hub.Files{
		"helmbot.yaml":         named("releases: [{name: op, namespace: NAME, chart: ./op, createNamespace: true, values: {v: " + verb + "}}]"),
		"op/Chart.yaml":        "{apiVersion: v2, name: op, version: 1.0.0}",
		"op/templates/op.yaml": named(operator), "op/crds/mice.yaml": named(operatorCRD),
		"op/templates/later.yaml": "{{ if .Release.IsUpgrade }}{apiVersion: v1, kind: PodTemplate, metadata: {name: later}, " +
			"template: {spec: {containers: [{name: a, image: a}]}}}{{ end }}",
	}
}

func TestThePlansIdentityCanPlanAnOperatorAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.operator("get")
	planner, _ := s.identity(files, "plan")
	applier, _ := s.identity(files, "apply")
	start := s.event(s.Commit("main", "Start", files))
	assert.Contains(t, s.as(planner, "plan", start), "1 to install")
	assert.Contains(t, s.as(applier, "apply", start), "1 installed")
	assert.NotContains(t, s.as(planner, "plan", s.propose("topic", s.operator("list"))), "not checked")
	assert.Contains(t, s.as(applier, "apply", s.event(s.Merge(1, "merge"))), "1 upgraded")

	config, err := clientcmd.BuildConfigFromFlags("", planner)
	require.NoError(t, err)
	config.QPS = -1
	typed := kubernetes.NewForConfigOrDie(config)
	guarded := func() bool { // A new policy takes a moment to reach the admission chain.
		_, err := typed.CoreV1().ConfigMaps(s.name+"-work").Patch(t.Context(), "work", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		return apierrors.IsForbidden(err)
	}
	require.Eventually(t, guarded, time.Minute, 100*time.Millisecond)
	s.assertNoWrites(dynamic.NewForConfigOrDie(config), files)

	// The policy holds even if someone gives the identity more roles.
	_, err = cluster.Client.RbacV1().RoleBindings(s.name).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "too-much"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "Group", Name: s.name + "-plan"}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, dryRun := range [][]string{nil, {metav1.DryRunAll}} {
			_, err := typed.CoreV1().ServiceAccounts(s.name).CreateToken(t.Context(), "operator", &authenticationv1.TokenRequest{}, metav1.CreateOptions{DryRun: dryRun})
			assert.ErrorContains(c, err, "this identity may")
		}
	}, time.Minute, 100*time.Millisecond)
	pods := typed.CoreV1().RESTClient()
	for _, request := range []*rest.Request{pods.Post(), pods.Get()} {
		err := request.Namespace(s.name).Resource("pods").Name("migrate").SubResource("exec").Param("command", "true").Param("stdout", "true").Do(t.Context()).Error()
		assert.ErrorContains(t, err, "this identity may")
	}
}

// assertNoWrites tries every kind of write on every object of a chart, and on the roles that guard it.
func (s story) assertNoWrites(client dynamic.Interface, files hub.Files) {
	ctx := s.t.Context()
	text := strings.NewReplacer(`{{ empty (lookup "v1" "LimitRange" "default" "none") }}`, "true", "{{ .Values.v }}", "get").
		Replace(files["op/templates/op.yaml"] + "\n---\n" + files["op/crds/mice.yaml"])
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		text += "\n---\n{apiVersion: admissionregistration.k8s.io/v1, kind: " + kind + ", metadata: {name: " + s.name + "-plan}}"
	}
	text += "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.op.v1}}"
	for _, object := range objectsIn(s.t, text) {
		resource := resourceOf(object)
		resource.Resource = strings.Replace(resource.Resource, "mouses", "mice", 1)
		if strings.Contains("ServiceAccount Mouse RoleBinding PersistentVolumeClaim Pod Secret", object.GetKind()) {
			object.SetNamespace(s.name)
		}
		objects := client.Resource(resource).Namespace(object.GetNamespace())
		live, err := cluster.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
		require.NoError(s.t, err)
		_, createErr := objects.Create(ctx, object, metav1.CreateOptions{})
		_, updateErr := objects.Update(ctx, live, metav1.UpdateOptions{})
		_, patchErr := objects.Patch(ctx, object.GetName(), types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`), metav1.PatchOptions{})
		for verb, err := range map[string]error{
			"create": createErr, "update": updateErr, "patch": patchErr, "delete": objects.Delete(ctx, object.GetName(), metav1.DeleteOptions{}),
		} {
			assert.True(s.t, apierrors.IsForbidden(err), "%s %s: %v", verb, object.GetKind(), err)
		}
	}
}

func TestAPlanWithReadOnlyRoles(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.example("basic")
	reader, roles := s.identity(files, "plan", "--read-only")
	assert.NotRegexp(t, `create|patch|Admission`, roles)
	s.as(cluster.Kubeconfig, "apply", s.event(s.Commit("main", "Start", files)))
	summary := s.as(reader, "plan", s.propose("topic", hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], "Hello", "Howdy", 1)}))
	assert.Contains(t, summary, "Howdy")
	assert.Contains(t, summary, "not checked")

	// The plan that was reviewed is the one that other credentials then apply.
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	assert.Contains(t, s.as(cluster.Kubeconfig, "apply", s.event(s.Comment(1, "author", "/apply"))), "1 upgraded")
}
