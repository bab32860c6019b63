package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// Resource is a kind in one API version.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// HasStatus is set if status is a subresource, which a write to the object does not change.
	HasStatus bool
	// Planned is set if the cluster does not serve the resource yet, and a CRD that is to be applied defines it.
	Planned bool
}

// Catalog is what a cluster serves. It never changes.
type Catalog struct {
	Version version.Info
	// APIVersions is sorted, and has both "group/version" and "group/version/Kind" entries.
	APIVersions []string

	resources map[schema.GroupVersionKind]Resource
	// down holds the API versions that are registered but did not answer.
	down map[schema.GroupVersion]error
}

func (c *Cluster) discover(ctx context.Context) (*Catalog, error) {
	catalog := &Catalog{resources: map[schema.GroupVersionKind]Resource{}}
	client := c.Typed.Discovery()
	var group errgroup.Group
	group.Go(func() error {
		info, err := client.ServerVersionWithContext(ctx)
		if err == nil {
			catalog.Version = *info
		}
		return err
	})
	group.Go(func() error {
		// The client's own method would ask all over again whenever one extension API is down.
		groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
		var partial bool
		if catalog.down, partial = discovery.GroupDiscoveryFailedErrorGroups(err); err != nil && !partial {
			return err
		}
		catalog.fill(groups, lists)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return catalog, nil
}

func (c *Catalog) fill(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) {
	for _, group := range groups {
		for _, v := range group.Versions {
			c.APIVersions = append(c.APIVersions, v.GroupVersion)
		}
	}
	for _, list := range lists {
		withStatus := map[string]bool{}
		for _, r := range list.APIResources {
			if plural, ok := strings.CutSuffix(r.Name, "/status"); ok {
				withStatus[plural] = true
			}
		}
		for _, r := range list.APIResources {
			c.APIVersions = append(c.APIVersions, list.GroupVersion+"/"+r.Kind)
			if !strings.Contains(r.Name, "/") {
				kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)
				c.resources[kind] = Resource{GroupVersionKind: kind, Plural: r.Name, Namespaced: r.Namespaced, HasStatus: withStatus[r.Name]}
			}
		}
	}
	slices.Sort(c.APIVersions)
	c.APIVersions = slices.Compact(c.APIVersions)
}

// Find returns the resource for a kind in exactly that version.
func (c *Catalog) Find(kind schema.GroupVersionKind) (Resource, bool) {
	r, ok := c.resources[kind]
	return r, ok
}

// Versions returns the resources for a kind in every version that is served, the most stable first.
func (c *Catalog) Versions(kind schema.GroupKind) []Resource {
	var found []Resource
	for gvk, r := range c.resources {
		if gvk.GroupKind() == kind {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b Resource) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	return found
}

// Served returns a resource under which the cluster serves r's kind today: r itself, if it can be.
func (c *Catalog) Served(r Resource) (Resource, bool) {
	if found, ok := c.resources[r.GroupVersionKind]; ok && !found.Planned {
		return found, true
	}
	for _, other := range c.Versions(r.GroupKind()) {
		if !other.Planned {
			return other, true
		}
	}
	return r, false
}

// Down reports whether an API version is registered but did not answer.
func (c *Catalog) Down(v schema.GroupVersion) bool { return c.down[v] != nil }

// With returns the catalog as it will be once the CRDs are applied.
func (c *Catalog) With(crds []Object) *Catalog {
	if len(crds) == 0 {
		return c
	}
	out := &Catalog{Version: c.Version, APIVersions: slices.Clone(c.APIVersions), resources: maps.Clone(c.resources), down: c.down}
	for _, crd := range crds {
		for _, r := range Defines(crd) {
			served, ok := c.resources[r.GroupVersionKind]
			r.Planned = !ok || served.Planned
			out.resources[r.GroupVersionKind] = r
			apiVersion := r.GroupVersion().String()
			out.APIVersions = append(out.APIVersions, apiVersion, apiVersion+"/"+r.Kind)
		}
	}
	slices.Sort(out.APIVersions)
	out.APIVersions = slices.Compact(out.APIVersions)
	return out
}

// Defines returns the resources that an object serves, if it is a CRD.
func Defines(crd Object) []Resource {
	if !crd.IsCRD() {
		return nil
	}
	var found []Resource
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Content, "spec", "versions")
	list, _ := versions.([]any)
	for _, item := range list {
		if v, _ := item.(map[string]any); v["served"] == true {
			found = append(found, Resource{
				GroupVersionKind: schema.GroupVersionKind{
					Group: Text(crd.Content, "spec", "group"), Version: Text(v, "name"), Kind: Text(crd.Content, "spec", "names", "kind"),
				},
				Plural:     Text(crd.Content, "spec", "names", "plural"),
				Namespaced: Text(crd.Content, "spec", "scope") == "Namespaced",
				HasStatus:  Map(v, "subresources", "status") != nil,
			})
		}
	}
	return found
}

// DefinesKind reports whether a CRD defines an object's kind.
func DefinesKind(crd map[string]any, id ID) bool {
	return Text(crd, "spec", "group") == id.Group && Text(crd, "spec", "names", "kind") == id.Kind
}

// Has reports whether an API version is served.
func (c *Catalog) Has(apiVersion string) bool {
	_, found := slices.BinarySearch(c.APIVersions, apiVersion)
	return found
}
