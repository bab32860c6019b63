package charts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// An objectID is how Kustomize tells objects apart.
type objectID struct{ apiVersion, kind, namespace, name string }

// in returns the id of an object that goes to namespace unless it names another.
func (id objectID) in(namespace string) objectID {
	id.namespace = cmp.Or(id.namespace, namespace)
	return id
}

// An object is one object of a manifest on its way through Kustomize.
type object struct {
	id objectID
	// source is the comment line that names its template, if there is one.
	source string
	text   string
	// forKustomize is the object as Helm reads it, since Kustomize's own parser would turn yes into text and
	// dates into timestamps. It has a namespace and a name, by which a patch can find it.
	forKustomize []byte
	// lent lists the fields of metadata that only forKustomize has.
	lent []string
}

// A batch is objects that Kustomize can take at once, which is those with different ids. A manifest
// may need several, as when one name serves a hook for installs and another for upgrades.
type batch []*object

func (b batch) find(id objectID) *object {
	if i := slices.IndexFunc(b, func(o *object) bool { return o.id == id }); i >= 0 {
		return b[i]
	}
	return nil
}

// readBatches returns at least one batch.
func readBatches(manifest, namespace string) ([]batch, error) {
	batches := []batch{nil}
	seen := map[objectID]int{}
	for text := range strings.SplitSeq("\n"+manifest, "\n---") {
		objects, err := readDocument(strings.TrimSpace(text)+"\n", namespace)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			i := seen[o.id]
			seen[o.id]++
			if i == len(batches) {
				batches = append(batches, nil)
			}
			batches[i] = append(batches[i], o)
		}
	}
	return batches, nil
}

func readDocument(text, namespace string) ([]*object, error) {
	source := ""
	if strings.HasPrefix(text, "# Source: ") {
		source, text, _ = strings.Cut(text, "\n")
		source += "\n"
	}
	content, err := readObject(text)
	if err != nil || content.Object == nil {
		return nil, err
	}
	var objects []*object
	for _, item := range itemsOf(content) {
		o := &object{source: source, text: text}
		if isList(content) {
			data, err := yaml.Marshal(item.Object)
			if err != nil {
				return nil, err
			}
			o.text = string(data)
		}
		if item.GetNamespace() == "" {
			item.SetNamespace(namespace)
			o.lent = append(o.lent, "namespace")
		}
		if item.GetName() == "" {
			item.SetName(item.GetGenerateName())
			o.lent = append(o.lent, "name")
		}
		o.id = objectID{item.GetAPIVersion(), item.GetKind(), item.GetNamespace(), item.GetName()}
		if o.forKustomize, err = yaml.Marshal(item.Object); err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func readObject(text string) (content unstructured.Unstructured, err error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return content, err
	}
	err = utiljson.Unmarshal(data, &content.Object)
	return content, err
}

func isList(content unstructured.Unstructured) bool {
	_, hasItems := content.Object["items"]
	return hasItems && strings.HasSuffix(content.GetKind(), "List")
}

// itemsOf returns an object, or the objects in a List. The items of a List that is a hook become hooks.
func itemsOf(content unstructured.Unstructured) (all []unstructured.Unstructured) {
	if !isList(content) {
		return []unstructured.Unstructured{content}
	}
	hook := content.GetAnnotations()
	maps.DeleteFunc(hook, func(key, _ string) bool { return !strings.HasPrefix(key, "helm.sh/hook") })
	items, _ := content.Object["items"].([]any)
	for _, item := range items {
		fields, isObject := item.(map[string]any)
		if !isObject {
			continue
		}
		for _, inner := range itemsOf(unstructured.Unstructured{Object: fields}) {
			for key, value := range hook {
				if unstructured.SetNestedField(inner.Object, value, "metadata", "annotations", key) != nil {
					inner.SetAnnotations(hook) // they are null
				}
			}
			all = append(all, inner)
		}
	}
	return all
}

// restore takes back from a patched object the fields that it was lent.
func (o *object) restore(patched string) (string, error) {
	content, err := readObject(patched)
	if err != nil {
		return "", err
	}
	for _, field := range o.lent {
		unstructured.RemoveNestedField(content.Object, "metadata", field)
	}
	data, err := yaml.Marshal(content.Object)
	return string(data), err
}

// document returns a text of the object as part of a manifest. Whoever reads a manifest trims each
// document, so a comment guards a last value that ends in blank lines.
func (o *object) document(text string) string {
	if strings.TrimSpace(text)+"\n" != text {
		text += "# end\n"
	}
	return "---\n" + o.source + text
}
