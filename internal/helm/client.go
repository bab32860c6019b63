package helm

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/OWNER/helmbot/internal/kube"
)

// Objects carries out the steps of an action on the cluster. Its errors are stored with the revision.
type Objects interface {
	// Place resolves a revision's documents, leaving out those of kinds that the cluster does not serve.
	Place(docs []Document) ([]kube.Object, error)
	// Sync takes the cluster from whatever the revisions in from left, to the revision to.
	// A nil to removes all. It returns the objects that it created, also with an error.
	Sync(from []*Revision, to *Revision) (created map[kube.ID]bool, err error)
	// Delete removes hooks, or objects that Sync created.
	Delete(objects []kube.Object) error
	CreateHook(hook kube.Object) error
	AwaitHook(hook kube.Object, timeout time.Duration) error
	AwaitReady(objects []kube.Object, jobs bool, timeout time.Duration) error
	// AwaitDeleted waits until all that was deleted so far is gone.
	AwaitDeleted(timeout time.Duration) error
}

// client is the cluster as Helm's actions see it.
type client struct {
	// The actions call no method that is not defined below.
	helmkube.Interface
	*Operation
	objects map[*resource.Info]kube.Object
	// Helm skips the step that writes or removes objects if it sees none, though earlier revisions may
	// have left some. So install and uninstall always ask for a wait, which makes up for that first.
	skipWait, synced, removed bool
}

var _ helmkube.InterfaceExt = (*client)(nil)

func (c *client) IsReachable() error { return nil } // the lease was just taken

func (c *client) Build(r io.Reader, _ bool) (helmkube.ResourceList, error) {
	manifest, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	docs, err := c.Parser.Manifest("", string(manifest))
	if err != nil {
		return nil, errCorrupt
	}
	objects, err := c.Objects.Place(docs)
	if err != nil {
		return nil, err
	}
	if c.objects == nil {
		c.objects = map[*resource.Info]kube.Object{}
	}
	var list helmkube.ResourceList
	for _, o := range objects {
		info := infoFor(o)
		info.Client = absentClient()
		c.objects[info] = o
		list = append(list, info)
	}
	return list, nil
}

// infoFor returns an object in Helm's form, with metadata that Helm is free to change.
func infoFor(o kube.Object) *resource.Info {
	scope := meta.RESTScopeRoot
	if o.Resource.Namespaced {
		scope = meta.RESTScopeNamespace
	}
	return &resource.Info{
		Namespace: o.Namespace, Name: o.Name,
		Object: &unstructured.Unstructured{Object: kube.With(o.Content, maps.Clone(kube.Map(o.Content, "metadata")), "metadata")},
		Mapping: &meta.RESTMapping{
			Resource: o.Resource.GroupVersion().WithResource(o.Resource.Plural), GroupVersionKind: o.Resource.GroupVersionKind, Scope: scope,
		},
	}
}

func (c *client) objectsOf(list helmkube.ResourceList) []kube.Object {
	objects := make([]kube.Object, len(list))
	for i, info := range list {
		objects[i] = c.objects[info]
	}
	return objects
}

// isHook reports whether Helm built the list from one of the latest revision's hooks.
func (c *client) isHook(list helmkube.ResourceList) bool {
	return len(list) == 1 && IsHook(c.objects[list[0]].Content)
}

func (c *client) Create(list helmkube.ResourceList) (*helmkube.Result, error) {
	if c.isHook(list) {
		return &helmkube.Result{Created: list}, c.noted(c.Objects.CreateHook(c.objects[list[0]]))
	}
	if len(list) == 0 {
		return nil, c.noted(errors.New("the cluster does not serve a hook's kind"))
	}
	return c.Update(nil, list, false)
}

// Update ignores Helm's original, which is only the last deployed revision: the failed ones after it
// have left objects and fields too.
func (c *client) Update(_, target helmkube.ResourceList, _ bool) (*helmkube.Result, error) {
	result := &helmkube.Result{}
	c.synced = true
	from, err := c.History[:len(c.History)-1].Present().Load(c.Load)
	if err != nil {
		return result, err
	}
	created, err := c.Objects.Sync(from, c.loaded[c.History.Latest().Revision])
	result.Created = target.Filter(func(info *resource.Info) bool { return created[c.objects[info].ID] })
	return result, err
}

func (c *client) Wait(list helmkube.ResourceList, timeout time.Duration) error {
	return c.wait(list, false, timeout)
}

func (c *client) WaitWithJobs(list helmkube.ResourceList, timeout time.Duration) error {
	return c.wait(list, true, timeout)
}

func (c *client) wait(list helmkube.ResourceList, jobs bool, timeout time.Duration) error {
	if !c.synced {
		if _, err := c.Update(nil, list, false); err != nil {
			return err
		}
	}
	if c.skipWait {
		return nil
	}
	return c.Objects.AwaitReady(c.objectsOf(list), jobs, timeout)
}

func (c *client) WatchUntilReady(list helmkube.ResourceList, timeout time.Duration) error {
	return c.noted(c.Objects.AwaitHook(c.objects[list[0]], timeout))
}

func (c *client) Delete(list helmkube.ResourceList) (*helmkube.Result, []error) {
	var err error
	if c.uninstalling() && !c.isHook(list) {
		err = c.removeAll()
	} else {
		err = c.Objects.Delete(c.objectsOf(list))
	}
	if err != nil {
		return nil, []error{c.noted(err)}
	}
	return &helmkube.Result{Deleted: list}, nil
}

// removeAll is the uninstall's deletion. Helm's list has the latest revision's objects only.
func (c *client) removeAll() error {
	if c.failure != nil { // no record says that the uninstall has begun
		return c.failure
	}
	from, err := c.History.Present().Load(c.Load)
	if err == nil {
		c.removed = true
		_, err = c.Objects.Sync(from, nil)
	}
	return err
}

func (c *client) WaitForDelete(list helmkube.ResourceList, timeout time.Duration) error {
	if c.uninstalling() && !c.isHook(list) {
		if !c.removed {
			if err := c.removeAll(); err != nil {
				return c.noted(err)
			}
		}
		if c.skipWait {
			return nil
		}
	}
	return c.noted(c.Objects.AwaitDeleted(timeout))
}

// uninstalling reads Helm's own copy of the status, which is right even if it could not be stored.
func (c *client) uninstalling() bool {
	latest := c.loaded[c.History.Latest().Revision]
	return latest != nil && Status(latest.release.Info.Status) == StatusUninstalling
}

// noted keeps the error of an uninstall's step. Helm would purge the history all the same.
func (c *client) noted(err error) error {
	if err != nil && c.uninstalling() {
		c.failure = err
	}
	return err
}

// Ready reports whether an object is ready by Helm's rules.
func Ready(ctx context.Context, cluster *kube.Cluster, o kube.Object) (bool, error) {
	checker := helmkube.NewReadyChecker(cluster.Typed, nil)
	return checker.IsReady(ctx, infoFor(o))
}
