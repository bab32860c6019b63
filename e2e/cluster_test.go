package e2e

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

var builtIn = sync.OnceValue(func() meta.RESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(cluster.Client.Discovery()))
})

// resource returns the client for a kind. Widget is the repo's own custom kind.
func (r *repo) resource(kind string) dynamic.ResourceInterface {
	r.t.Helper()
	if kind == "Widget" {
		return cluster.Dynamic.Resource(schema.GroupVersionResource{Group: r.ns + ".example.com", Version: "v1", Resource: "widgets"}).Namespace(r.ns)
	}
	kinds, err := builtIn().KindsFor(schema.GroupVersionResource{Resource: strings.ToLower(kind)})
	require.NoError(r.t, err)
	mapping, err := builtIn().RESTMapping(kinds[0].GroupKind(), kinds[0].Version)
	require.NoError(r.t, err)
	if mapping.Scope == meta.RESTScopeRoot {
		return cluster.Dynamic.Resource(mapping.Resource)
	}
	return cluster.Dynamic.Resource(mapping.Resource).Namespace(r.ns)
}

// live returns the object "Kind/name", or nil.
func (r *repo) live(name string) map[string]any {
	r.t.Helper()
	kind, name, _ := strings.Cut(r.expand(name), "/")
	object, err := r.resource(kind).Get(r.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(r.t, err)
	return object.Object
}

// field returns a field of a live object as text; "<nil>" if it is not there.
func (r *repo) field(name, path string) string {
	r.t.Helper()
	value, _ := config.MustPath(path).Get(r.live(name))
	return fmt.Sprint(value)
}

func (r *repo) create(document string) {
	r.t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(r.t, yaml.Unmarshal([]byte(r.expand(document)), &object.Object))
	_, err := r.resource(object.GetKind()).Create(r.t.Context(), object, metav1.CreateOptions{})
	require.NoError(r.t, err)
}

// edit changes an object by hand, with a merge patch in YAML.
func (r *repo) edit(name, patch string) {
	r.t.Helper()
	kind, name, _ := strings.Cut(r.expand(name), "/")
	data, err := yaml.YAMLToJSON([]byte(r.expand(patch)))
	require.NoError(r.t, err)
	_, err = r.resource(kind).Patch(r.t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "kubectl-edit"})
	require.NoError(r.t, err)
}

func (r *repo) delete(name string) {
	r.t.Helper()
	kind, name, _ := strings.Cut(r.expand(name), "/")
	require.NoError(r.t, r.resource(kind).Delete(r.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// history lists a release's revisions as "1 superseded", "2 deployed".
func (r *repo) history(release string) []string {
	r.t.Helper()
	list, err := cluster.Client.CoreV1().Secrets(r.ns).List(r.t.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=" + release})
	require.NoError(r.t, err)
	var revisions []string
	for _, item := range list.Items {
		revisions = append(revisions, item.Labels["version"]+" "+item.Labels["status"])
	}
	return revisions
}

// until waits for something that the cluster or a running command does.
func (r *repo) until(done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if !assert.True(r.t, time.Now().Before(deadline), "it did not happen") {
			r.t.FailNow()
		}
	}
}

// gone waits until an object, which must be deleted or terminating already, has lost its finalizers.
func (r *repo) gone(name string) {
	r.t.Helper()
	if live := r.live(name); live != nil {
		require.Contains(r.t, live["metadata"], "deletionTimestamp", "%s was not deleted", name)
	}
	r.until(func() bool { return r.live(name) == nil })
}

// define creates the Widget CRD, and waits until it is served.
func (r *repo) define(properties string) {
	r.t.Helper()
	r.create(widgetCRD(properties))
	r.until(func() bool {
		return strings.Contains(r.field("CustomResourceDefinition/widgets.$NS.example.com", "status"), "InitialNamesAccepted")
	})
}

// fate decides what becomes of the unfinished and future pods of a workload.
func (r *repo) fate(workload string, fate node.Fate) { cluster.Node.SetFate(r.ns, workload, fate) }

// deny adds an admission policy for the namespace, and waits until it refuses probe.
func (r *repo) deny(resource, unless, message, probe string) {
	r.t.Helper()
	r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
		 matchConstraints: {
		  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
		  resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [` + resource + `]}]},
		 validations: [{expression: "` + unless + `", messageExpression: "` + message + `"}]}}`)
	r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
		 spec: {policyName: $NS, validationActions: [Deny]}}`)
	object := &unstructured.Unstructured{}
	require.NoError(r.t, yaml.Unmarshal([]byte(r.expand(probe)), &object.Object))
	r.until(func() bool {
		_, err := r.resource(object.GetKind()).Create(r.t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
	})
}

// Documents for charts. Each takes the YAML that goes inside it, in flow style.

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {" + data + "}"
}

func secretOf(name, stringData string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData: {" + stringData + "}"
}

func deployment(metadata, spec, container string) string {
	name, _, _ := strings.Cut(metadata, ",")
	if !strings.Contains(container, "image:") {
		container = "image: 'app:1', " + container
	}
	return `apiVersion: apps/v1
		kind: Deployment
		metadata: {name: ` + metadata + `}
		spec: { selector: {matchLabels: {app: ` + name + `}},
		  template: {metadata: {labels: {app: ` + name + `}}, spec: {containers: [{name: app, ` + container + ` }]}}, ` + spec + ` }`
}

// held is a Deployment that is not ready until the test gives it another fate.
func held(name string) string { return deployment(name, "", "image: 'app:held'") }

// job is a Job that does not retry. Its image can name its fate, as in "m:crash".
func job(name, annotations, image string) string {
	return `apiVersion: batch/v1
		kind: Job
		metadata: {name: ` + name + `, annotations: {` + annotations + `}}
		spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: "` + image + `"}]}}}`
}

func hookMap(name, annotations, data string) string {
	return configMap(name+", annotations: {"+annotations+"}", data)
}

func claim(name string) string {
	return "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: " + name + "}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
}

func widgetCRD(properties string) string {
	return `apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: widgets.$NS.example.com}
		spec:
		  group: $NS.example.com
		  scope: Namespaced
		  names: {kind: Widget, plural: widgets}
		  versions:
		    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {` + properties + `}}}}}}`
}

func widget(name, spec string) string {
	return "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: " + name + "}\nspec: {" + spec + "}"
}
