package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// FieldManager is the Helm CLI's, so that the CLI and helmbot can take turns on a release.
const FieldManager = "helm"

// Answer is the API server's reply to a write.
type Answer struct {
	Object map[string]any
	// Warnings can quote what was sent.
	Warnings []string
}

func (c *Cluster) request(method string, r Resource, namespace, name string) *rest.Request {
	req := c.raw.Verb(method).AbsPath(apiRoot(r.GroupVersion()), r.Group, r.Version).
		NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Plural).
		SetHeader("Accept", runtime.ContentTypeJSON)
	if name != "" {
		req = req.Name(name)
	}
	return req
}

func send(ctx context.Context, req *rest.Request) (Answer, error) {
	result := req.Do(ctx)
	var answer Answer
	for _, warning := range result.Warnings() {
		answer.Warnings = append(answer.Warnings, warning.Text)
	}
	if err := result.Error(); err != nil {
		return answer, err
	}
	body, _ := result.Raw() // its error is the one above
	return answer, utiljson.Unmarshal(body, &answer.Object)
}

// Get returns a live object, or nil if there is none. With an empty name it returns a list.
func (c *Cluster) Get(ctx context.Context, r Resource, namespace, name string) (map[string]any, error) {
	var answer Answer
	err := Retry(ctx, func() (err error) {
		answer, err = send(ctx, c.request(http.MethodGet, r, namespace, name))
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return answer.Object, err
}

// Live returns the live state of a manifest's object, or nil if there is none.
func (c *Cluster) Live(ctx context.Context, o Object) (map[string]any, error) {
	if o.Name == "" {
		return nil, nil
	}
	return c.Get(ctx, o.Resource, o.Namespace, o.Name)
}

// Write brings one object to a wanted state. A plan and an apply send it the same way.
type Write struct {
	Wanted Object
	// Old is the object in the deployed manifest; the fields that only it sets are removed.
	Old map[string]any
	// Live is nil for an object to create.
	Live map[string]any
	// Replace sends the whole object instead of a patch.
	Replace bool
}

// Send makes one request for the write, or none if there is nothing to change.
func (c *Cluster) Send(ctx context.Context, w Write) (Answer, error) {
	o := w.Wanted
	method, name, contentType := http.MethodPost, "", runtime.ContentTypeJSON
	var body []byte
	var err error
	switch {
	case w.Live == nil:
		body, err = json.Marshal(o.Content)
	case w.Replace:
		method, name = http.MethodPut, o.Name
		body, err = json.Marshal(With(o.Content, Text(w.Live, "metadata", "resourceVersion"), "metadata", "resourceVersion"))
	default:
		var patchType types.PatchType
		body, patchType, err = w.patch()
		method, name, contentType = http.MethodPatch, o.Name, string(patchType)
		if string(body) == "{}" {
			return Answer{Object: w.Live}, nil
		}
	}
	if err != nil {
		return Answer{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	// Strict validation would echo the request in its error; Warn names the field alone.
	return send(ctx, c.request(method, o.Resource, o.Namespace, name).SetHeader("Content-Type", contentType).
		Param("fieldManager", FieldManager).Param("fieldValidation", metav1.FieldValidationWarn).Body(body))
}

// Idle reports whether a patch would have nothing to change.
func (w Write) Idle() bool {
	if w.Live == nil {
		return false
	}
	patch, _, err := w.patch()
	return err == nil && string(patch) == "{}"
}

// patch is Helm's three-way patch, for custom resources too, where Helm ignores the live object.
func (w Write) patch() ([]byte, types.PatchType, error) {
	var docs [3][]byte
	for i, content := range []map[string]any{w.Old, w.Wanted.Content, WithoutBookkeeping(w.Live)} {
		var err error
		if docs[i], err = json.Marshal(With(content, nil, "status")); err != nil {
			return nil, "", err
		}
	}
	if typed, err := scheme.Scheme.New(w.Wanted.Resource.GroupVersionKind); err == nil && !w.Wanted.IsCRD() {
		meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
		if err != nil {
			return nil, "", err
		}
		patch, err := strategicpatch.CreateThreeWayMergePatch(docs[0], docs[1], docs[2], meta, true)
		return patch, types.StrategicMergePatchType, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(docs[0], docs[1], docs[2])
	return patch, types.MergePatchType, err
}

// Delete removes an object, and in the background its dependants. One that is gone is no error.
func (c *Cluster) Delete(ctx context.Context, o Object) error {
	err := Retry(ctx, func() error {
		return c.request(http.MethodDelete, o.Resource, o.Namespace, o.Name).
			Param("propagationPolicy", string(metav1.DeletePropagationBackground)).Do(ctx).Error()
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// MayDelete asks whether the credentials allow deleting an object. It stands in for a dry run.
func (c *Cluster) MayDelete(ctx context.Context, o Object) (allowed bool, err error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "delete", Group: o.Group, Resource: o.Resource.Plural, Namespace: o.Namespace, Name: o.Name,
		},
	}}
	err = Retry(ctx, func() error {
		answer, err := c.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(DryRun(ctx), review, metav1.CreateOptions{})
		allowed = err == nil && answer.Status.Allowed
		return err
	})
	return allowed, err
}

// NamespaceResource is the resource of namespaces, which needs no discovery.
func NamespaceResource() Resource {
	r := Resource{Plural: "namespaces"}
	r.Version, r.Kind = "v1", "Namespace"
	return r
}

// EnsureNamespace creates a namespace that does not exist. It is the one write that needs no lease,
// because a lease needs a namespace.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	live, getErr := c.Get(ctx, NamespaceResource(), "", name)
	if live != nil {
		return nil
	}
	namespace := Object{Resource: NamespaceResource(), Content: map[string]any{
		"apiVersion": "v1", "kind": "Namespace",
		"metadata": map[string]any{"name": name, "labels": map[string]any{"name": name}},
	}}
	err := Retry(ctx, func() error {
		_, err := c.Send(withPermit(ctx, always), Write{Wanted: namespace})
		return err
	})
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && apierrors.IsForbidden(getErr) {
		return nil // credentials that are limited to the namespace cannot tell; taking the lease will
	}
	return err
}
