// Package rbac works out the least Kubernetes roles with which helmbot can plan or apply a config's releases.
//
// Survey renders the releases and asks the cluster what their kinds are called. Objects turns that into
// roles and bindings, and is a pure function.
package rbac

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// Purpose is what an identity is for.
type Purpose int

// The purposes.
const (
	// Plan reads, and makes dry runs. RBAC cannot tell a dry run from a write, so an admission policy does.
	Plan Purpose = iota
	// ReadOnly only reads. Its plans are not checked by the server.
	ReadOnly
	Apply
)

// Identity is whom the roles are for.
type Identity struct {
	Purpose Purpose
	// Subject is a Group or a User.
	Subject rbacv1.Subject
	// Name is given to every object.
	Name string
}

// Objects returns what gives an identity its access, in the order in which to create it. The admission policy
// comes first, so that the roles are never there without it.
func Objects(id Identity, needs Needs) []runtime.Object {
	var objects []runtime.Object
	if id.Purpose == Plan {
		objects = dryRunsOnly(id)
	}
	for _, name := range slices.Sorted(maps.Keys(needs.MissingNamespaces)) {
		objects = append(objects, namespace(name, needs.MissingNamespaces[name]))
	}
	granted := grantsFor(id.Purpose, needs)
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
	}
	for _, ns := range granted.namespaces() {
		meta := metav1.ObjectMeta{Name: id.Name, Namespace: ns}
		subjects := []rbacv1.Subject{id.Subject}
		ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: id.Name}
		if ns != clusterWide {
			objects = append(objects,
				&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: meta, Rules: granted.rules(ns)},
				&rbacv1.RoleBinding{TypeMeta: kind("RoleBinding"), ObjectMeta: meta, Subjects: subjects, RoleRef: ref})
			continue
		}
		ref.Kind = "ClusterRole"
		objects = append(objects,
			&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: meta, Rules: granted.rules(ns)},
			&rbacv1.ClusterRoleBinding{TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: meta, Subjects: subjects, RoleRef: ref})
	}
	return objects
}

// dryRunsOnly returns the admission policy that lets an identity make dry runs and nothing else.
func dryRunsOnly(id Identity) []runtime.Object {
	isSubject := strconv.Quote(id.Subject.Name) + " in request.userInfo.groups"
	if id.Subject.Kind == rbacv1.UserKind {
		isSubject = "request.userInfo.username == " + strconv.Quote(id.Subject.Name)
	}
	version := admissionv1.SchemeGroupVersion.String()
	all := []string{"*"}
	forbidden := new(metav1.StatusReasonForbidden)
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"},
			ObjectMeta: metav1.ObjectMeta{Name: id.Name},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy: new(admissionv1.Fail),
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
					RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{admissionv1.OperationAll},
						Rule:       admissionv1.Rule{APIGroups: all, APIVersions: all, Resources: []string{"*/*"}},
					},
				}}},
				MatchConditions: []admissionv1.MatchCondition{{Name: "planner", Expression: isSubject}},
				Validations: []admissionv1.Validation{
					{Expression: "request.dryRun", Message: "this identity may only make dry runs", Reason: forbidden},
					// A dry run of a TokenRequest returns a working token.
					{Expression: "request.?subResource.orValue('') == ''", Message: "this identity may not use subresources", Reason: forbidden},
				},
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"},
			ObjectMeta: metav1.ObjectMeta{Name: id.Name},
			Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: id.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		},
	}
}

// namespace returns a namespace for a Role to be in. One that a chart renders is marked as its release's, so
// that the install adopts it.
func namespace(name string, owner *Release) runtime.Object {
	ns := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	if owner != nil {
		ns.Labels = map[string]string{"app.kubernetes.io/managed-by": "Helm"}
		ns.Annotations = map[string]string{"meta.helm.sh/release-name": owner.Name, "meta.helm.sh/release-namespace": owner.Namespace}
	}
	return ns
}

// YAML returns the objects as documents for kubectl apply.
func YAML(objects []runtime.Object) ([]byte, error) {
	var out bytes.Buffer
	for _, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		text, err := yaml.Marshal(content)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&out, "---\n%s", text)
	}
	return out.Bytes(), nil
}
