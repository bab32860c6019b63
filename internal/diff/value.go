// Package diff compares Kubernetes objects and hides what depends on a secret. Its functions are
// pure and never change their arguments.
//
// Hiding works in three steps. Substitute takes real secrets out of a live object, putting in their
// place the stand-ins that the chart was planned with. Masks then replace those stand-ins with a
// label when a change is printed. Whatever text is left is printed only if a Voucher knows it to be public.
package diff

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Object is an unstructured Kubernetes object, or a part of one.
type Object = map[string]any

// Equal reports whether two unstructured values are the same.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Object:
		b, ok := b.(Object)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	default:
		return a == b
	}
}

// Holds reports whether live has all that want sets, in any spelling that the API server may give it.
func Holds(live, want any) bool {
	if live == nil || want == nil {
		return IsZero(want)
	}
	switch want := want.(type) {
	case Object:
		live, ok := live.(Object)
		for key, value := range want {
			if !Holds(live[key], value) {
				return false
			}
		}
		return ok
	case []any:
		live, ok := live.([]any)
		return ok && slices.EqualFunc(live, want, Holds)
	default:
		return live == want || IsCanonicalQuantity(live, want)
	}
}

// IsCanonicalQuantity reports whether live is how the API server spells the quantity want.
func IsCanonicalQuantity(live, want any) bool {
	text, ok := live.(string)
	if !ok || len(text) > 20 {
		return false
	}
	spelling := fmt.Sprint(want)
	if len(spelling) > 20 {
		return false
	}
	quantity, err := resource.ParseQuantity(spelling)
	return err == nil && quantity.String() == text
}

// IsZero reports whether the API server may leave the value out when it stores an object.
func IsZero(v any) bool {
	return isEmpty(v) || v == "" || v == false || v == int64(0)
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case Object:
		for _, child := range v {
			if !isEmpty(child) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	default:
		return v == nil
	}
}

func isScalar(v any) bool {
	switch v.(type) {
	case Object, []any:
		return false
	default:
		return true
	}
}

func child(v any, key string) any {
	m, _ := v.(Object)
	return m[key]
}

// setIn returns what a manifest sets a key to, whose live value is given. The server stores a blank in a map of strings as "".
func setIn(manifest any, key string, live any) any {
	fields, _ := manifest.(Object)
	if value, has := fields[key]; !has || value != nil || live != "" {
		return value
	}
	return ""
}

func items(v any) []any {
	list, _ := v.([]any)
	return list
}

func nameOf(item any) string {
	name, _ := child(item, "name").(string)
	return name
}

// byName indexes a list whose items all have a name of their own. It returns nil for any other list.
func byName(list []any) map[string]int {
	index := make(map[string]int, len(list))
	for i, item := range list {
		name := nameOf(item)
		if _, repeated := index[name]; repeated || name == "" {
			return nil
		}
		index[name] = i
	}
	return index
}

// origin returns the position in a manifest's list of the entry that a live item came from, or -1.
// at is the item's own position.
func origin(manifest []any, item any, at int) int {
	if at < len(manifest) && Holds(item, manifest[at]) {
		return at
	}
	if i := slices.IndexFunc(manifest, func(entry any) bool { return Holds(item, entry) }); i >= 0 {
		return i
	}
	if name := nameOf(item); name != "" {
		return slices.IndexFunc(manifest, func(entry any) bool { return nameOf(entry) == name })
	}
	return -1
}

// counterpart returns the entry of a manifest's list that corresponds to live[at], or nil.
func counterpart(manifest, live []any, at int) any {
	if i := origin(manifest, live[at], at); i >= 0 {
		return manifest[i]
	}
	if len(manifest) == len(live) && nameOf(live[at]) == "" {
		return manifest[at]
	}
	return nil
}

// project returns the parts of live that a manifest sets.
func project(live, manifest any) any {
	switch live := live.(type) {
	case Object:
		out := Object{}
		for key, value := range live {
			if set := setIn(manifest, key, value); set != nil && value != nil {
				out[key] = project(value, set)
			}
		}
		return out
	case []any:
		out := []any{}
		for i, item := range live {
			if set := counterpart(items(manifest), live, i); set != nil {
				out = append(out, project(item, set))
			}
		}
		return out
	default:
		return live
	}
}

// Union returns a manifest that sets every field and named list item that a or b sets; b wins.
func Union(a, b Object) Object {
	out := make(Object, len(a))
	maps.Copy(out, a)
	for key, value := range b {
		out[key] = union(a[key], value)
	}
	return out
}

func union(a, b any) any {
	switch b := b.(type) {
	case nil:
		return a
	case Object:
		a, _ := a.(Object)
		return Union(a, b)
	case []any:
		out := slices.Clone(b)
		for _, item := range items(a) {
			i := slices.IndexFunc(b, func(other any) bool { return sameEntry(item, other) })
			if i < 0 {
				out = append(out, item)
			} else {
				out[i] = union(item, b[i])
			}
		}
		return out
	default:
		return b
	}
}

// sameEntry reports whether a strategic merge would take two list items for one.
func sameEntry(a, b any) bool {
	for _, key := range []string{"mountPath", "devicePath", "containerPort", "port", "topologyKey", "ip", "name"} {
		if id := child(a, key); id != nil {
			return Equal(id, child(b, key))
		}
	}
	return Equal(a, b)
}
