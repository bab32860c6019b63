package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// objectConcurrency is how many of one release's objects are worked on at once.
const objectConcurrency = 32

// Each calls do for every item, some at once, and returns the results in order.
func Each[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(objectConcurrency)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return results
}

// supplies is what a plan will bring to a cluster, on which other objects can wait.
type supplies struct {
	crds []kube.Object
	// created has the objects that do not exist yet, namespaces among them.
	created map[kube.ID]bool
}

func namespaceID(name string) kube.ID { return kube.ID{Kind: "Namespace", Name: name} }

// outcome is the plan for one object.
type outcome struct {
	slot                           slot
	objects                        []Object
	errors, warnings, consequences Findings
	// sent is what the server accepted; predicted, the object after the apply, with stand-ins.
	sent, predicted map[string]any
	// supplied is set if the object is created, or is a CRD that changes.
	supplied *kube.Object
	removed  bool
}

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
		if up.work != nil && up.Result == "" && up.Cluster == w.release.Cluster {
			maps.Copy(w.supplies.created, up.work.supplies.created)
			for _, crd := range up.work.supplies.crds {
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

// planCRDs plans the crds directories, which are applied before the templates are rendered.
func (w *work) planCRDs(ctx context.Context) error {
	w.renderer = w.newRenderer()
	docs, err := w.renderer.CRDs(w.values(variation{}))
	if err != nil {
		return err
	}
	var steps []Step
	for _, doc := range docs {
		o := w.catalog.Place(doc.Content, w.release.Namespace)
		// Two subcharts can bring the same CRD; Helm takes the first.
		if !slices.ContainsFunc(steps, func(s Step) bool { return s.ID == o.ID }) {
			steps = append(steps, Step{Object: o, Label: o.String(), public: diff.Manifest{Object: o.Content}, shared: true})
			w.shared = append(w.shared, o.ID)
		}
	}
	for i, result := range Each(steps, func(s Step) outcome { return w.checkCRD(ctx, s) }) {
		if result.supplied != nil {
			w.crds = append(w.crds, steps[i])
		}
		w.take(result)
	}
	w.catalog = w.catalog.With(w.supplies.crds)
	return nil
}

// checkCRD shows how a CRD differs from the chart's, also where the crds option leaves it as it is.
func (w *work) checkCRD(ctx context.Context, s Step) outcome {
	upgrading := *w.release
	upgrading.CRDs = config.CRDsUpgrade
	result := w.check(ctx, &upgrading, s, nil)
	creates := len(result.objects) > 0 && result.objects[0].Action == Create
	if len(result.objects) == 0 || w.release.CRDs == config.CRDsUpgrade || w.release.CRDs == config.CRDsCreate && creates {
		return result
	}
	skipped := result.objects[0]
	skipped.Action, skipped.Note = Keep, "this change is not applied, because crds is "+w.release.CRDs
	what := "it differs from the chart's, and is left as it is"
	if creates {
		what = "it is not in the cluster, and is not created"
	}
	return outcome{objects: []Object{skipped}, warnings: Findings{s.Finding("crd-not-applied", "%s, because crds is %s", what, w.release.CRDs)}}
}

type wantedObject struct {
	Step
	slot slot
}

// planObjects checks the rendered objects: CRDs first, because their kinds' objects wait on them.
func (w *work) planObjects(ctx context.Context) {
	var definitions, rest, hooks []wantedObject
	for _, o := range w.placeWanted() {
		if o.IsCRD() && !o.slot.hook {
			definitions = append(definitions, o)
		} else if o.IsCRD() && w.runs(o.Step) {
			w.supplies.crds = append(w.supplies.crds, o.Object)
		}
	}
	w.checkAll(ctx, definitions)
	w.catalog = w.catalog.With(w.supplies.crds)
	wanted := map[slot]bool{}
	for _, o := range w.placeWanted() {
		wanted[o.slot] = !o.renamed()
		switch {
		case o.slot.hook:
			hooks = append(hooks, o)
		case !o.IsCRD():
			rest = append(rest, o)
		}
		if w.base.objects[o.slot] == nil && (!o.slot.hook || w.runs(o.Step)) {
			w.siblings = append(w.siblings, o.ID)
		}
	}
	w.checkAll(ctx, rest)
	w.planRemovals(ctx, wanted)
	w.planHooks(ctx, hooks)
	if len(w.base.unserved) > 0 {
		slices.Sort(w.base.unserved)
		w.warn("removed-api", "the deployed revision uses %s, which the cluster no longer serves. Stock Helm cannot upgrade it; "+
			"this apply repairs that, by storing a manifest without them", strings.Join(slices.Compact(w.base.unserved), ", "))
	}
	w.rankConsequences()
}

func (w *work) placeWanted() []wantedObject {
	seen := slots{}
	objects := make([]wantedObject, len(w.wanted.Documents))
	for i, doc := range w.wanted.Documents {
		o, masks := w.catalog.Place(doc.Content, w.release.Namespace), w.wanted.masks[i]
		objects[i] = wantedObject{slot: seen.next(o.ID, doc.Hook), Step: Step{
			Object: o, Label: labelOf(o.ID, masks), Sensitive: len(masks) > 0 || o.Is("Secret"),
			public: diff.Manifest{Object: o.Content, Masks: masks},
		}}
	}
	return objects
}

// renamed reports whether the object gets a new name in this apply, although its stand-in stays.
func (s Step) renamed() bool {
	mask, _, _ := s.public.Masks.Name(s.Name)
	return mask.Moves
}

func (w *work) checkAll(ctx context.Context, objects []wantedObject) {
	for _, result := range Each(objects, func(o wantedObject) outcome {
		switch {
		case o.slot.nth > 0:
			return outcome{errors: Findings{o.Finding("duplicate", "the chart renders it more than once")}}
		case o.Name == "":
			return outcome{errors: Findings{o.Finding(kube.CodeInvalid, "metadata.name is missing")}}
		case o.renamed():
			return w.check(ctx, w.release, o.Step, nil)
		}
		return w.check(ctx, w.release, o.Step, w.base.objects[o.slot])
	}) {
		w.take(result)
		w.claims = append(w.claims, result.slot.ID)
	}
}

func (w *work) take(result outcome) {
	out := w.out
	out.Objects = append(out.Objects, result.objects...)
	out.Errors = appendNew(out.Errors, result.errors)
	out.Warnings = appendNew(out.Warnings, result.warnings)
	out.Consequences = append(out.Consequences, result.consequences...)
	if result.sent != nil {
		w.checked[result.slot] = result.sent
	}
	if result.predicted != nil {
		w.predicted[result.slot] = result.predicted
	}
	if result.removed {
		w.removals = append(w.removals, result.slot.ID)
	}
	if o := result.supplied; o != nil {
		if w.supplies.created[o.ID] = true; o.IsCRD() {
			w.supplies.crds = append(w.supplies.crds, *o)
		}
	}
}

// appendNew leaves out the findings that name no object and are there already.
func appendNew(all, more []Finding) []Finding {
	for _, f := range more {
		if f.Object != "" || !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	return all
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

// hasDrift compares the deployed manifest with the live objects. It needs no chart.
func (w *work) hasDrift(ctx context.Context) (bool, error) {
	if err := w.readBaseline(ctx); err != nil {
		return false, err
	}
	objects := slices.DeleteFunc(slices.Clone(w.base.order), func(p *pastObject) bool {
		_, expires := kube.Map(p.Content, "spec")["ttlSecondsAfterFinished"]
		return p.slot.hook || p.private || p.virtual || expires
	})
	drifted := len(w.base.unserved) > 0
	for _, result := range Each(objects, func(p *pastObject) outcome {
		step := p.Step
		step.Content = p.public.Object
		return w.check(ctx, w.release, step, p)
	}) {
		drifted = drifted || len(result.objects) > 0
		w.out.Errors = appendNew(w.out.Errors, result.errors)
	}
	if drifted { // the whole plan finds them again
		w.out.Errors = w.out.Errors[:0]
	}
	return drifted, nil
}
