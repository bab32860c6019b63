package kube

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager is the Helm CLI's, so that the CLI and helmbot can take turns on a release.
const FieldManager = "helm"

// Answer is the API server's reply to a write.
type Answer struct {
	Live
	Warnings []Refusal
}

// Write brings one object to a wanted state. A plan and an apply send it the same way.
type Write struct {
	// Wanted is the whole object as it is to be, with the fields of Live that are to stay.
	Wanted Object
	// Live is what Wanted was computed from. If it does not exist, the write is a create. If it has
	// changed since, the write fails with a conflict.
	Live Live
	// Replace sends an update instead of a patch.
	Replace bool
}

// Send makes one request for the write, or none if a patch would change nothing.
func (c *Cluster) Send(ctx context.Context, w Write) (Answer, error) {
	o := w.Wanted
	method, name, contentType := http.MethodPost, "", runtime.ContentTypeJSON
	var body any = o.Content
	switch {
	case !w.Live.Exists():
	case w.Replace:
		method, name = http.MethodPut, w.Live.meta("name")
		body = With(o.Content, w.Live.Version(), "metadata", "resourceVersion")
	default:
		operations := w.patch()
		if len(operations) == 0 {
			return Answer{Live: w.Live}, nil
		}
		method, name, contentType = http.MethodPatch, w.Live.meta("name"), string(types.JSONPatchType)
		body = append(operations, operation{Op: "add", Path: "/metadata/resourceVersion", Value: w.Live.Version()})
	}
	data, err := json.Marshal(body)
	if err != nil {
		return Answer{}, err
	}
	// Strict validation would echo the request in its error; Warn names the field alone.
	return send(ctx, o.Resource, c.request(method, o.Resource, o.Namespace, name).SetHeader("Content-Type", contentType).
		Param("fieldManager", FieldManager).Param("fieldValidation", metav1.FieldValidationWarn).Body(data))
}

// Idle reports whether the write would send nothing.
func (w Write) Idle() bool {
	return w.Live.Exists() && !w.Replace && reflect.DeepEqual(w.Wanted.Resource.Settable(w.Live.Reveal()), w.Wanted.Content)
}

// operation is a step of a JSON patch. Merge patches can neither set a null nor tell apart list items
// whose merge key repeats.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// patch replaces each top-level field, and each field of the metadata, that is to change.
func (w Write) patch() []operation {
	live := w.Wanted.Resource.Settable(w.Live.Reveal())
	return append(
		patchFields("/metadata/", Map(live, "metadata"), Map(w.Wanted.Content, "metadata")),
		patchFields("/", With(live, nil, "metadata"), With(w.Wanted.Content, nil, "metadata"))...)
}

func patchFields(prefix string, live, wanted map[string]any) []operation {
	var operations []operation
	for _, key := range slices.Sorted(maps.Keys(live)) {
		if _, stays := wanted[key]; !stays {
			operations = append(operations, operation{Op: "remove", Path: prefix + pointerEscaper.Replace(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if was, had := live[key]; !had || !reflect.DeepEqual(was, wanted[key]) {
			operations = append(operations, operation{Op: "add", Path: prefix + pointerEscaper.Replace(key), Value: wanted[key]})
		}
	}
	return operations
}

// Delete removes exactly this object, not a later one of its name, and in the background its
// dependants. It returns the object if that is still terminating.
func (c *Cluster) Delete(ctx context.Context, l Live) (Live, error) {
	options := metav1.NewPreconditionDeleteOptions(l.UID())
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	body, err := json.Marshal(options)
	if err != nil {
		return Live{}, err
	}
	var answer Answer
	err = Retry(ctx, func(ctx context.Context) (err error) {
		answer, err = send(ctx, l.Resource, c.request(http.MethodDelete, l.Resource, l.meta("namespace"), l.meta("name")).
			SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		return err
	})
	if l.id().IsCRD() {
		c.Rediscover()
	}
	if !answer.Terminating() {
		return Live{}, err
	}
	// The answer can be that of an object which is gone already. A watch from its version would wait for ever.
	return liveOf(l.Resource, With(answer.Reveal(), l.Version(), "metadata", "resourceVersion")), err
}

type permission struct{ verb, group, plural, namespace, name string }

// May reports whether the credentials allow a verb on an object. If that cannot be asked it says yes,
// and the request itself will tell.
func (c *Cluster) May(ctx context.Context, verb string, o Object) bool {
	return slices.ContainsFunc([]string{"", o.Name}, func(name string) bool {
		p := permission{verb, o.Group, o.Resource.Plural, o.Namespace, name}
		allowed, err := c.permissions.Get(ctx, p, func() (bool, error) { return c.ask(DryRun(ctx), p) })
		return allowed || err != nil
	})
}

func (c *Cluster) ask(ctx context.Context, p permission) (allowed bool, err error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: p.verb, Group: p.group, Resource: p.plural, Namespace: p.namespace, Name: p.name},
	}}
	err = Retry(ctx, func(ctx context.Context) error {
		answer, err := c.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		allowed = err == nil && answer.Status.Allowed
		return err
	})
	return allowed, err
}

// EnsureNamespace creates a namespace that does not exist. It is the one write that needs no lease,
// because a lease needs a namespace. Its errors are public.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	live, getErr := c.Get(ctx, Namespaces, "", name)
	if live.Exists() {
		return nil
	}
	namespace := Object{Resource: Namespaces, Content: map[string]any{
		"apiVersion": "v1", "kind": "Namespace",
		"metadata": map[string]any{"name": name, "labels": map[string]any{"name": name}},
	}}
	err := Retry(ctx, func(ctx context.Context) error {
		_, err := c.Send(withPermit(ctx, always), Write{Wanted: namespace})
		return err
	})
	if apierrors.IsAlreadyExists(err) || (apierrors.IsForbidden(err) && apierrors.IsForbidden(getErr)) {
		return nil // credentials that are limited to the namespace cannot tell; taking the lease will
	}
	return Failure("create the namespace", err)
}
