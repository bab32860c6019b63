package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// Store reads and writes a cluster's release records, in Helm's format. Unlike Helm's own storage it
// lists metadata only, and loads no revision that is not needed. Its errors are public.
type Store struct {
	Cluster *kube.Cluster
	// ConfigMaps selects Helm's configmap driver instead of its secret driver.
	ConfigMaps bool
}

func (s *Store) metadata(namespace string) metadata.ResourceInterface {
	resource := "secrets"
	if s.ConfigMaps {
		resource = "configmaps"
	}
	return s.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
}

func objectName(name string, revision int) string {
	return fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, name, revision)
}

// Namespace returns the history of every release in a namespace, by name.
func (s *Store) Namespace(ctx context.Context, namespace string) (map[string]History, error) {
	heads, err := s.list(ctx, namespace, metav1.ListOptions{LabelSelector: "owner=helm"})
	histories := map[string]History{}
	for _, head := range heads {
		histories[head.Name] = append(histories[head.Name], head)
	}
	return histories, err
}

// History returns one release's history.
func (s *Store) History(ctx context.Context, namespace, name string) (History, error) {
	return s.list(ctx, namespace, metav1.ListOptions{LabelSelector: "owner=helm,name=" + name})
}

// Namespaces returns the namespaces in which owner has a release. The API server answers from its
// cache, so the answer can be a moment old.
func (s *Store) Namespaces(ctx context.Context, owner Owner) ([]string, error) {
	heads, err := s.list(ctx, "", metav1.ListOptions{
		LabelSelector: "owner=helm,status!=superseded," + labelOwner + "=" + owner.Label(), ResourceVersion: "0",
	})
	var namespaces []string
	for _, head := range heads {
		namespaces = append(namespaces, head.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), err
}

func (s *Store) list(ctx context.Context, namespace string, options metav1.ListOptions) (History, error) {
	var list *metav1.PartialObjectMetadataList
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		list, err = s.metadata(namespace).List(ctx, options)
		return err
	})
	if err != nil {
		return nil, kube.Failure("list the release records", err)
	}
	var heads History
	for _, item := range list.Items {
		if head := headOf(item.ObjectMeta); item.Name == objectName(head.Name, head.Revision) {
			heads = append(heads, head)
		}
	}
	slices.SortFunc(heads, func(a, b Head) int { return a.Revision - b.Revision })
	return heads, nil
}

// Load returns a whole revision.
func (s *Store) Load(ctx context.Context, head Head) (*Revision, error) {
	name := objectName(head.Name, head.Revision)
	meta, data, err := s.get(ctx, head.Namespace, name)
	if err != nil {
		return nil, kube.Failure("read revision "+strconv.Itoa(head.Revision), err)
	}
	var revision *Revision
	rel, err := decode(data)
	if err == nil {
		rel.Labels = customLabels(meta.Labels)
		revision, err = newRevision(headOf(meta), rel)
	}
	if err != nil {
		return nil, result.Errorf(result.CodeError, "revision %d, stored as %s: %v", head.Revision, name, err)
	}
	return revision, nil
}

func (s *Store) get(ctx context.Context, namespace, name string) (meta metav1.ObjectMeta, data []byte, err error) {
	core := s.Cluster.Typed.CoreV1()
	err = kube.Retry(ctx, func(ctx context.Context) error {
		if s.ConfigMaps {
			object, err := core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				meta, data = object.ObjectMeta, []byte(object.Data["release"])
			}
			return err
		}
		object, err := core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			meta, data = object.ObjectMeta, object.Data["release"]
		}
		return err
	})
	return meta, data, err
}

// save stores a revision, and returns its new head.
func (s *Store) save(ctx context.Context, rel *release.Release, record *Record, create bool) (Head, error) {
	data, err := encode(rel)
	if err != nil {
		return Head{}, err
	}
	meta := storedMeta(rel, record, create)
	err = kube.Retry(ctx, func(ctx context.Context) error { return s.put(ctx, &meta, data, create) })
	if apierrors.IsAlreadyExists(err) { // perhaps by an attempt whose answer was lost
		if found, stored, getErr := s.get(ctx, meta.Namespace, meta.Name); getErr == nil && bytes.Equal(stored, data) {
			meta, err = found, nil
		}
	}
	if err != nil {
		return Head{}, kube.Failure(fmt.Sprintf("record revision %d as %s", rel.Version, rel.Info.Status), err)
	}
	return headOf(meta), nil
}

func storedMeta(rel *release.Release, record *Record, create bool) metav1.ObjectMeta {
	labels := customLabels(rel.Labels)
	labels["name"], labels["owner"] = rel.Name, "helm"
	labels["status"], labels["version"] = rel.Info.Status.String(), strconv.Itoa(rel.Version)
	stamp := "modifiedAt"
	if create {
		stamp = "createdAt"
	}
	labels[stamp] = strconv.FormatInt(time.Now().Unix(), 10)
	var summary *Summary
	if record != nil {
		summary = new(record.Summary)
		summary.LastDeployed = wholeSeconds(rel.Info.LastDeployed.Time)
	}
	annotation, _ := json.Marshal(summary) // strings, numbers and times
	return metav1.ObjectMeta{
		Namespace: rel.Namespace, Name: objectName(rel.Name, rel.Version),
		Labels: labels, Annotations: map[string]string{summaryAnnotation: string(annotation)},
	}
}

type writer[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

func (s *Store) put(ctx context.Context, meta *metav1.ObjectMeta, data []byte, create bool) (err error) {
	core := s.Cluster.Typed.CoreV1()
	if s.ConfigMaps {
		object := &corev1.ConfigMap{ObjectMeta: *meta, Data: map[string]string{"release": string(data)}}
		meta.ResourceVersion, err = write(ctx, core.ConfigMaps(meta.Namespace), object, create)
	} else {
		object := &corev1.Secret{ObjectMeta: *meta, Type: "helm.sh/release.v1", Data: map[string][]byte{"release": data}}
		meta.ResourceVersion, err = write(ctx, core.Secrets(meta.Namespace), object, create)
	}
	return err
}

func write[T metav1.Object](ctx context.Context, client writer[T], object T, create bool) (version string, err error) {
	if create {
		object, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		object, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	if err != nil {
		return "", err
	}
	return object.GetResourceVersion(), nil
}

func (s *Store) remove(ctx context.Context, head Head) error {
	err := kube.Retry(ctx, func(ctx context.Context) error {
		return s.metadata(head.Namespace).Delete(ctx, objectName(head.Name, head.Revision), metav1.DeleteOptions{})
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return kube.Failure("delete the record of revision "+strconv.Itoa(head.Revision), err)
	}
	return nil
}

// Unhold takes a pull request's hold off a revision.
func (s *Store) Unhold(ctx context.Context, head Head) error {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, labelHold)
	err := kube.Retry(ctx, func(ctx context.Context) error {
		_, err := s.metadata(head.Namespace).Patch(ctx, objectName(head.Name, head.Revision), types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	return kube.Failure("release the hold", err)
}
