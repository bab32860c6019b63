package kube

import (
	"cmp"
	"context"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var bindingText = regexp.MustCompile(`ValidatingAdmissionPolicy '([\w.-]+)' with binding '([\w.-]+)'`)

// PolicyParameter returns the object that holds the parameters of the policy behind a refusal in a namespace.
// Its name is empty if a selector picks it. It is the zero ID if there is none, or the credentials cannot tell.
func (c *Cluster) PolicyParameter(ctx context.Context, r Refusal, namespace string) ID {
	names := bindingText.FindStringSubmatch(r.Detail.Reveal())
	if names == nil {
		return ID{}
	}
	spec := func(plural, name string) map[string]any {
		resource := Resource{Plural: plural}
		resource.Group, resource.Version = "admissionregistration.k8s.io", "v1"
		live, _ := c.Get(ctx, resource, "", name) // the refusal then stands
		return Map(live.Reveal(), "spec")
	}
	kind := Map(spec("validatingadmissionpolicies", names[1]), "paramKind")
	ref := Map(spec("validatingadmissionpolicybindings", names[2]), "paramRef")
	if kind == nil || ref == nil {
		return ID{}
	}
	of := schema.FromAPIVersionAndKind(Text(kind, "apiVersion"), Text(kind, "kind"))
	return ID{Group: of.Group, Kind: of.Kind, Namespace: cmp.Or(Text(ref, "namespace"), namespace), Name: Text(ref, "name")}
}
