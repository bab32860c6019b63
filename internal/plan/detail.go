package plan

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// supplies is what a plan will bring to a cluster, on which other objects can wait.
type supplies struct {
	crds []kube.Object
	// created has the objects that do not exist yet, namespaces among them.
	created map[kube.ID]bool
}

func namespaceID(name string) kube.ID { return kube.ID{Kind: "Namespace", Name: name} }

// detail works out what a changed release's action does to each object.
func (w *work) detail(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return w.readBaseline(ctx) })
	if w.out.Action == Uninstall {
		if err := group.Wait(); err != nil {
			return err
		}
		w.planUninstall(ctx)
		return nil
	}
	var namespaceErr error
	group.Go(func() error {
		namespaceErr = w.checkNamespace(ctx)
		return nil
	})
	chartErr := w.loadChart(ctx)
	if err := group.Wait(); chartErr != nil {
		w.out.Chart = Chart{}
		return chartErr
	} else if err != nil {
		return err
	} else if namespaceErr != nil {
		w.fail(namespaceErr)
	}
	if err := w.planCRDs(ctx); err != nil {
		return err
	}
	var err error
	w.renderer.Catalog = w.catalog
	if w.wanted, err = w.renderStandIns(ctx); err != nil {
		return err
	}
	w.planObjects(ctx)
	if err := w.wanted.CheckSize(w.record(w.wanted.Rendering)); err != nil {
		w.fail(problem{"too-large", err})
	}
	return w.lint(w.catalog.Version.GitVersion)
}

// readBaseline reads the deployed revisions, and the cluster as the releases that this one needs will leave it.
func (w *work) readBaseline(ctx context.Context) (err error) {
	if w.base != nil {
		return nil
	}
	var group errgroup.Group
	var revisions []*helm.Revision
	group.Go(func() (err error) {
		revisions, err = w.present(ctx)
		return err
	})
	catalog, catalogErr := w.site.Cluster.Catalog(ctx)
	if err := group.Wait(); err != nil {
		return err
	} else if catalogErr != nil {
		return problemf(kube.CodeCluster, "discover the cluster's APIs: %s", kube.Describe(catalogErr))
	}
	w.leaks = leakTest(w.planner.Secrets, revisions)
	w.catalog = catalog.With(w.supplies.crds)
	w.checked, w.predicted = map[slot]map[string]any{}, map[slot]map[string]any{}
	w.base, err = NewBaseline(w.catalog, w.parser, revisions...)
	return err
}

// inherit takes over the supplies of the releases that this one needs, unless they are applied by now.
func (w *work) inherit() {
	w.supplies.created = map[kube.ID]bool{}
	for _, up := range w.upstream {
		if w.planner.workOf(up) != nil && up.Result == "" && up.Cluster == w.release.Cluster {
			maps.Copy(w.supplies.created, w.planner.workOf(up).supplies.created)
			for _, crd := range w.planner.workOf(up).supplies.crds {
				if !slices.ContainsFunc(w.supplies.crds, func(o kube.Object) bool { return o.ID == crd.ID }) {
					w.supplies.crds = append(w.supplies.crds, crd)
				}
			}
		}
	}
}

func (w *work) checkNamespace(ctx context.Context) error {
	id := namespaceID(w.release.Namespace)
	if len(w.history) > 0 || w.supplies.created[id] {
		return nil
	}
	live, err := w.site.Cluster.Get(ctx, kube.NamespaceResource(), "", id.Name)
	w.createsNamespace = w.release.CreateNamespace && live == nil
	if live != nil || err != nil {
		return nil //nolint:nilerr // credentials that are limited to the namespace cannot read it; the dry runs will tell
	}
	w.supplies.created[id] = true
	if w.release.CreateNamespace {
		w.out.Objects = append(w.out.Objects, Object{Kind: id.Kind, Name: id.Name, Action: Create, Note: "made by createNamespace, outside the release"})
		return nil
	}
	return problemf("namespace", "namespace %s does not exist; set createNamespace: true, or list the release that creates it under needs", id.Name)
}

func (w *work) lint(kubeVersion string) error {
	if !w.release.Lint {
		return nil
	}
	errs, warnings, err := w.chart.Lint(w.values(variation{}), w.release.Namespace, kubeVersion)
	for _, message := range errs {
		w.fail(problemf("lint", "lint: %s", message))
	}
	for _, message := range warnings {
		w.warn("lint", "lint: %s", message)
	}
	return err
}
