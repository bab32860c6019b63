package kube

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/OWNER/helmbot/internal/secret"
)

// Live is an object as the cluster has it. Any part of it can be a secret, its name too, so it is
// sealed. The zero value is an object that does not exist.
type Live struct {
	secret.Sealed[map[string]any]
	Resource Resource
}

func liveOf(r Resource, content map[string]any) Live { return Live{secret.Seal(content), r} }

// Exists reports whether there is such an object.
func (l Live) Exists() bool { return l.Reveal() != nil }

// Terminating reports whether the object has been deleted, and is only waiting to go.
func (l Live) Terminating() bool { return l.meta("deletionTimestamp") != "" }

// UID tells the object from an earlier or later one of the same name.
func (l Live) UID() string { return l.meta("uid") }

// Created is when the object was made, on the API server's clock.
func (l Live) Created() time.Time {
	created, _ := time.Parse(time.RFC3339, l.meta("creationTimestamp")) // the server writes it
	return created
}

// Version changes with every write to the object.
func (l Live) Version() string { return l.meta("resourceVersion") }

func (l Live) meta(key string) string { return Text(l.Reveal(), "metadata", key) }

func (l Live) id() ID {
	return ID{Group: l.Resource.Group, Kind: l.Resource.Kind, Namespace: l.meta("namespace"), Name: l.meta("name")}
}

// CoreResource returns a resource of the core group, which needs no discovery.
func CoreResource(kind, plural string, namespaced bool) Resource {
	r := Resource{Plural: plural, Namespaced: namespaced, HasStatus: true}
	r.Version, r.Kind = "v1", kind
	return r
}

// The resources that helmbot reads whatever the chart.
var (
	Namespaces = CoreResource("Namespace", "namespaces", false)
	Claims     = CoreResource("PersistentVolumeClaim", "persistentvolumeclaims", true)
)

func (c *Cluster) request(method string, r Resource, namespace, name string) *rest.Request {
	req := c.raw.Verb(method).AbsPath(apiRoot(r.GroupVersion()), r.Group, r.Version).
		NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Plural).
		SetHeader("Accept", runtime.ContentTypeJSON)
	if name != "" {
		req = req.Name(name)
	}
	return req
}

func send(ctx context.Context, r Resource, req *rest.Request) (Answer, error) {
	response := req.Do(ctx)
	var answer Answer
	for _, warning := range response.Warnings() {
		answer.Warnings = append(answer.Warnings, explainWarning(warning.Text))
	}
	if err := response.Error(); err != nil {
		return answer, err
	}
	body, _ := response.Raw() // its error is the one above
	var content map[string]any
	err := utiljson.Unmarshal(body, &content)
	answer.Live = liveOf(r, content)
	return answer, err
}

// Get returns a live object, which may not exist. With an empty name it returns a list.
func (c *Cluster) Get(ctx context.Context, r Resource, namespace, name string) (Live, error) {
	var answer Answer
	err := Retry(ctx, func(ctx context.Context) (err error) {
		answer, err = send(ctx, r, c.request(http.MethodGet, r, namespace, name))
		return err
	})
	if apierrors.IsNotFound(err) {
		return Live{}, nil
	}
	return answer.Live, err
}

// Items returns the objects of a list, each with the kind and version that the server leaves out.
func (l Live) Items() []Live {
	var items []Live
	for _, item := range Maps(l.Reveal(), "items") {
		items = append(items, liveOf(l.Resource, With(With(item, l.Resource.Kind, "kind"), l.Resource.GroupVersion().String(), "apiVersion")))
	}
	return items
}
