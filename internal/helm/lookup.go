package helm

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/OWNER/helmbot/internal/kube"
)

// Lookup answers a template's `lookup`: an object, a list if name is empty, or nil if there is none.
type Lookup func(r kube.Resource, namespace, name string) (map[string]any, error)

// provider is how Helm's engine reaches the cluster, and how templates reach the functions that instrument makes them call.
type provider struct {
	// stopped returns an error once the render must end.
	stopped func() error
	funcs   *lookupClient
	catalog *kube.Catalog
	lookup  Lookup
}

func (p *provider) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	if err := p.stopped(); err != nil {
		return nil, false, err
	}
	if apiVersion == funcsAPIVersion {
		return p.funcs, false, nil
	}
	if p.lookup == nil {
		return &lookupClient{get: func(string, string) (map[string]any, error) { return nil, nil }}, false, nil
	}
	resource, ok := p.catalog.Find(schema.FromAPIVersionAndKind(apiVersion, kind))
	if !ok && !p.catalog.Has(apiVersion) {
		return nil, false, fmt.Errorf("the cluster does not serve %s", apiVersion)
	}
	return &lookupClient{get: func(namespace, name string) (map[string]any, error) {
		if !ok {
			return nil, nil
		}
		found, err := p.lookup(resource, namespace, name)
		return runtime.DeepCopyJSON(found), err // a template can change what it is given
	}}, resource.Namespaced, nil
}

// lookupClient has the three methods that Helm's lookup calls.
type lookupClient struct {
	dynamic.NamespaceableResourceInterface
	namespace string
	get       func(namespace, name string) (map[string]any, error)
}

func (c *lookupClient) Namespace(namespace string) dynamic.ResourceInterface {
	return &lookupClient{namespace: namespace, get: c.get}
}

func (c *lookupClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	found, err := c.get(c.namespace, name)
	if err == nil && found == nil {
		err = apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &unstructured.Unstructured{Object: found}, err
}

func (c *lookupClient) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := c.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return found.ToList()
}
