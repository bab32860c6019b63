// Package transition takes a release from what is deployed to what is wanted.
//
// Between lists the steps, once. A plan tries them as dry runs, with stand-ins; an apply binds the
// real objects to the same steps and takes them. Both go through Client, so ownership, patches and the
// gate for loss are the same code for both.
//
// This is the package that handles real manifests and live objects. All that it returns is public, or sealed.
package transition

import (
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Object is one object of a release. Its exported fields are public.
type Object struct {
	// ID has a stand-in for a name that depends on a secret. Print Label instead.
	kube.ID
	Resource kube.Resource
	// Label is "Kind/name", with a label in place of a name that may not be shown.
	Label string
	// Public is the object as stand-ins render it. It is empty for a deployed object of which no record has that.
	Public diff.Manifest
	// Hook is nil for an object of the manifest.
	Hook *helm.Hook

	// nth counts the earlier objects of the same id, and position is the object's place in its render.
	nth, position int
	// real is the object with its secrets. A wanted object has it only after Bind.
	real secret.Sealed[*kube.Object]
}

// slot identifies an object in a release. Hooks are apart, and several can share a name.
type slot struct {
	kube.ID
	hook bool
	nth  int
}

func (o Object) slot() slot { return slot{o.ID, o.Hook != nil, o.nth} }

func (o Object) realSlot() slot { return slot{o.sent().ID, o.Hook != nil, o.nth} }

// counter numbers the objects of a render that share an id.
type counter map[slot]int

func (c counter) next(id kube.ID, hook bool) int {
	key := slot{ID: id, hook: hook}
	c[key]++
	return c[key] - 1
}

// sent returns what a request for the object holds: the real object if it is known, and otherwise the stand-in.
func (o Object) sent() kube.Object {
	if real := o.real.Reveal(); real != nil {
		return kube.Object{ID: real.ID, Resource: o.Resource, Content: real.Content}
	}
	return kube.Object{ID: o.ID, Resource: o.Resource, Content: o.Public.Object}
}

// HoldsSecret reports whether a request for the object holds anything that its public render does not.
func (o Object) HoldsSecret() bool {
	real := o.real.Reveal()
	return real != nil && !diff.Equal(real.Content, o.Public.Object)
}

// Served reports whether the cluster serves the object's kind and version, or is planned to.
func (o Object) Served() bool { return o.Resource.Plural != "" }

// Duplicate reports whether the render has an earlier object of the same id.
func (o Object) Duplicate() bool { return o.nth > 0 && o.Hook == nil }

// nameMask returns the mask on the object's name, if it has one.
func (o Object) nameMask() (diff.Mask, bool) {
	mask, _, masked := o.Public.Masks.Name(o.Name)
	return mask, masked
}

// Finding returns a finding about the object. The caller vouches that its arguments are public.
func (o Object) Finding(code, format string, args ...any) result.Finding {
	f := result.Findingf(code, format, args...)
	f.Object, f.Message = o.Label, o.Label+": "+f.Message
	return f
}

// Entry returns the object's entry in a plan, with no changes yet.
func (o Object) Entry(action result.ObjectAction) result.Object {
	_, name, _ := strings.Cut(o.Label, "/")
	entry := result.Object{Kind: o.Kind, Namespace: o.Namespace, Name: name, Action: action}
	if o.Hook != nil {
		entry.Hook, entry.HookEvents = true, o.Hook.Events()
	}
	return entry
}

// Place returns the objects of a public render. masks has an entry for each document, or none.
func Place(catalog *kube.Catalog, namespace string, docs []helm.Document, masks []diff.Masks) []Object {
	objects, seen := make([]Object, len(docs)), counter{}
	for i, doc := range docs {
		placed := catalog.Place(doc.Content, namespace)
		o := Object{ID: placed.ID, Resource: placed.Resource, Public: diff.Manifest{Object: placed.Content}, Hook: doc.Hook, position: i}
		if masks != nil {
			o.Public.Masks = masks[i]
		}
		o.nth, o.Label = seen.next(o.ID, doc.Hook != nil), labelOf(o.ID, o.Public)
		objects[i] = o
	}
	return objects
}

func labelOf(id kube.ID, public diff.Manifest) string {
	if id.Name == "" {
		_, prefix, _ := public.Masks.GenerateName(kube.Text(public.Object, "metadata", "generateName"))
		return id.Kind + "/" + prefix
	}
	_, name, _ := public.Masks.Name(id.Name)
	return id.Kind + "/" + name
}

// Definitions returns the CRDs among some documents, so that a catalog can place their kinds.
func Definitions(catalog *kube.Catalog, docs []helm.Document) []kube.Object {
	var crds []kube.Object
	for _, doc := range docs {
		if doc.Content["kind"] == "CustomResourceDefinition" {
			crds = append(crds, catalog.Place(doc.Content, ""))
		}
	}
	return crds
}
