package kube

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// ID identifies an object whatever its API version.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns an object's id as it names itself.
func IDOf(content map[string]any) ID {
	kind := schema.FromAPIVersionAndKind(Text(content, "apiVersion"), Text(content, "kind"))
	return ID{Group: kind.Group, Kind: kind.Kind, Namespace: Text(content, "metadata", "namespace"), Name: Text(content, "metadata", "name")}
}

// String returns "Kind/name".
func (id ID) String() string { return id.Kind + "/" + id.Name }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool {
	return id.Group == "apiextensions.k8s.io" && id.Kind == "CustomResourceDefinition"
}

// Is reports whether the object is of the given kind in the core group.
func (id ID) Is(kind string) bool { return id.Group == "" && id.Kind == kind }

// HoldsData reports whether deleting the object destroys data that a chart cannot bring back.
func (id ID) HoldsData() bool {
	return id.Is("PersistentVolumeClaim") || id.Is("PersistentVolume") || id.Is("Namespace") || id.IsCRD()
}

// Object is a manifest's object, placed in a cluster. Content is shared, and must not be changed.
type Object struct {
	ID
	// Resource has an empty Plural if the cluster does not serve the object's kind and version.
	Resource Resource
	Content  map[string]any
}

// Served reports whether the cluster serves the object's kind and version, or is planned to.
func (o Object) Served() bool { return o.Resource.Plural != "" }

// Text returns a string field, or "" if there is none.
func Text(content map[string]any, path ...string) string {
	v, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	text, _ := v.(string)
	return text
}

// Map returns a map field without copying it, or nil if there is none.
func Map(content map[string]any, path ...string) map[string]any {
	v, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	m, _ := v.(map[string]any)
	return m
}

// With returns content with one field set, or removed if value is nil. Only the maps on the way are copied.
func With(content map[string]any, value any, path ...string) map[string]any {
	out := make(map[string]any, len(content)+1)
	maps.Copy(out, content)
	if len(path) > 1 {
		inner := Map(content, path[0])
		if inner != nil || value != nil {
			out[path[0]] = With(inner, value, path[1:]...)
		}
	} else if value == nil {
		delete(out, path[0])
	} else {
		out[path[0]] = value
	}
	return out
}

// Place resolves an object's kind, and gives it the namespace if it needs one and names none.
func (c *Catalog) Place(content map[string]any, namespace string) Object {
	kind := schema.FromAPIVersionAndKind(Text(content, "apiVersion"), Text(content, "kind"))
	o := Object{ID: ID{Group: kind.Group, Kind: kind.Kind, Name: Text(content, "metadata", "name")}, Content: content}
	var served bool
	o.Resource, served = c.Find(kind)
	namespaced := o.Resource.Namespaced
	if !served {
		o.Resource.GroupVersionKind = kind
		others := c.Versions(kind.GroupKind())
		namespaced = len(others) == 0 || others[0].Namespaced
	}
	switch named := Text(content, "metadata", "namespace"); {
	case namespaced && named != "":
		o.Namespace = named
	case namespaced:
		o.Namespace = namespace
		o.Content = With(content, namespace, "metadata", "namespace")
	case named != "":
		o.Content = With(content, nil, "metadata", "namespace")
	}
	return o
}

// Normalize returns a Secret with stringData folded into data, as the API server stores it, so that
// its keys can be compared and removed. Any other object is returned as it is.
func Normalize(content map[string]any) map[string]any {
	if content["kind"] != "Secret" || content["apiVersion"] != "v1" {
		return content
	}
	data := map[string]any{}
	for key, value := range Map(content, "data") {
		data[key] = value
		if text, ok := value.(string); ok {
			data[key] = strings.NewReplacer("\n", "", "\r", "").Replace(text)
		}
	}
	for key, value := range Map(content, "stringData") {
		text, ok := value.(string)
		if !ok && value != nil {
			return content // for the server to refuse
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	if len(data) == 0 {
		return content
	}
	return With(With(content, nil, "stringData"), data, "data")
}

// BuiltIn reports whether the kind is one of Kubernetes' own, and so no custom resource.
func (id ID) BuiltIn() bool {
	return scheme.Scheme.IsGroupRegistered(id.Group) || id.IsCRD() || id.Group == "apiregistration.k8s.io"
}

// IsApp reports whether the object is of one of the given kinds in the apps group.
func (id ID) IsApp(kinds ...string) bool {
	return id.Group == "apps" && slices.Contains(kinds, id.Kind)
}

// IsJob reports whether the object is a Job.
func (id ID) IsJob() bool { return id.Group == "batch" && id.Kind == "Job" }

// RunsToCompletion reports whether the object is a Job or a Pod, the hooks that Helm waits for.
func (id ID) RunsToCompletion() bool { return id.IsJob() || id.Is("Pod") }

// NamespaceID returns the id of a namespace.
func NamespaceID(name string) ID { return ID{Kind: "Namespace", Name: name} }

// Number returns an integer field, or zero if there is none.
func Number(content map[string]any, path ...string) int64 {
	v, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	n, _ := v.(int64)
	return n
}

// Maps returns the items of a list field. An item that is no map is nil.
func Maps(content map[string]any, path ...string) []map[string]any {
	v, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	list, _ := v.([]any)
	items := make([]map[string]any, len(list))
	for i, item := range list {
		items[i], _ = item.(map[string]any)
	}
	return items
}

// Settable returns the part of an object that a write sets: all but the status, where that is a
// subresource, and the metadata that the API server keeps for itself.
func (r Resource) Settable(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	meta := maps.Clone(Map(object, "metadata"))
	for _, key := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
		delete(meta, key)
	}
	out := With(object, With(meta, nil, "annotations", "deprecated.daemonset.template.generation"), "metadata")
	if r.HasStatus {
		delete(out, "status")
	}
	return out
}
