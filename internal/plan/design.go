package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// change is what a decision comes to, object by object.
type change struct {
	// chart and public are nil for an uninstall.
	chart  *charts.Chart
	public *render.Output
	// scope and sequence are what an apply takes up. sequence is nil if the chart could not be rendered.
	scope    transition.Scope
	sequence *transition.Sequence
	forecast Forecast
	// inherited are the effects of the releases that this one needs.
	inherited        []Effect
	createsNamespace bool
	namespace        kube.MetadataPatch
}

// designer works out the change for one release. Its fields are the results of earlier stages.
type designer struct {
	planner   *Planner
	request   request
	desired   Desired
	observed  Observed
	basis     *helm.Summary
	revisions *revisions
	parser    *helm.Parser
}

// design renders a release, lists the steps to its new state, and dry-runs them. With an error it
// returns as much as it has. Its errors are public.
func (d *designer) design(ctx context.Context, operation transition.Operation) (*change, error) {
	r := d.desired.Release
	c := &change{inherited: effectsOf(d.request.upstream, r.Cluster)}
	var chartErr, clusterErr error
	var deployed deployedState
	var namespace, loading Forecast
	parallel.All(func() { deployed, clusterErr = d.readDeployed(ctx, c.inherited) }, func() {
		if operation != transition.Uninstall {
			c.chart, loading.Warnings, chartErr = d.loadChart(ctx)
		}
	}, func() {
		namespace, c.createsNamespace = d.predictNamespace(ctx, c.inherited)
		namespace, c.namespace = d.predictNamespaceMetadata(ctx, namespace)
	})
	c.forecast = loading.and(namespace)
	if err := cmp.Or(chartErr, clusterErr); err != nil {
		return c, err
	}
	renderer := d.renderer(c.chart, operation)
	var err error
	if c.scope, err = d.scope(deployed, renderer); err != nil {
		return c, err
	}
	wanted := transition.Change{Operation: operation, Release: r}
	if operation != transition.Uninstall {
		if wanted, err = d.renderWanted(ctx, c, wanted, d.renderRequest(renderer, deployed)); err != nil || c.public.Unrendered {
			return c, err
		}
	}
	c.sequence = transition.Between(c.scope.From, wanted)
	c.forecast = c.forecast.and(predictSequence(ctx, c.scope, c.sequence, c.earlier()))
	if c.public == nil {
		return c, nil
	}
	c.forecast.Errors = append(c.forecast.Errors, result.FindingsOf(c.public.CheckSize(d.planner.record(d.desired, d.observed, c, nil)))...)
	return c, nil
}

// earlier returns the effects that come before the steps which are yet to be predicted.
func (c *change) earlier() []Effect { return slices.Concat(c.inherited, c.forecast.Effects) }

// renderWanted predicts the crds directories, which the templates must see as applied, and then renders the chart.
func (d *designer) renderWanted(ctx context.Context, c *change, wanted transition.Change, request render.Request) (transition.Change, error) {
	r := d.desired.Release
	crds, err := request.Renderer.CRDs(request.StandInValues())
	if err != nil {
		return wanted, result.Public(result.CodeTemplate, err) // it has seen stand-ins only
	}
	wanted.CRDs = transition.CRDSteps(c.scope.Catalog, r.Namespace, crds)
	c.forecast = c.forecast.and(predict(ctx, c.scope, wanted.CRDs, c.earlier()))
	c.scope.Catalog = c.scope.Catalog.With(definitions(c.forecast.Effects))
	request.Renderer.Catalog, request.Cluster = c.scope.Catalog, d.lookupView(c.scope, c.inherited)
	if dropped := request.DroppedValues(d.adopted(ctx)); len(dropped) > 0 {
		c.forecast.Errors = append(c.forecast.Errors, result.Findingf(result.CodeDroppedValues,
			"adopting the release would drop deployed values that the config does not set: %s. Set them, under writeOnly if they are secret, "+
				"or list them in dropValues; helm get values shows them all", strings.Join(dropped, ", ")))
	}
	if c.public, err = renderPublic(ctx, request, wanted.Operation == transition.Install && d.observed.History.Installed()); err != nil {
		return wanted, err
	}
	c.forecast = c.forecast.and(Forecast{Errors: c.public.Errors, Warnings: c.public.Warnings}).and(lint(request, c.scope.Catalog.Version.GitVersion))
	c.scope.Resolve = c.public.Resolve
	c.scope.Catalog = c.scope.Catalog.With(transition.Definitions(c.scope.Catalog, c.public.Documents))
	wanted.Wanted = transition.Place(c.scope.Catalog, r.Namespace, c.public.Documents, c.public.Masks)
	return wanted, nil
}

// adopted returns the deployed revisions if the release is being adopted. They have been loaded by now.
func (d *designer) adopted(ctx context.Context) []*helm.Revision {
	if d.basis != nil {
		return nil
	}
	present, _ := d.revisions.present(ctx)
	return present
}

// deployedState is the cluster as the releases under needs will leave it, and the release's revisions in it.
type deployedState struct {
	catalog *kube.Catalog
	present []*helm.Revision
	// replaced is helmbot's last revision, if other tools have made all of present.
	replaced *helm.Revision
}

func (d *designer) readDeployed(ctx context.Context, inherited []Effect) (s deployedState, err error) {
	var catalogErr, replacedErr error
	parallel.All(func() { s.catalog, catalogErr = d.revisions.Cluster.Catalog(ctx) }, func() {
		if s.present, err = d.revisions.present(ctx); len(s.present) > 0 && s.present[0].Record == nil {
			s.replaced, replacedErr = d.revisions.own(ctx)
		}
	})
	if err := cmp.Or(err, replacedErr, catalogErr); err != nil {
		return s, err
	}
	s.catalog = s.catalog.With(definitions(inherited))
	return s, nil
}

// scope reads the baseline. renderer has no chart if none is loaded.
func (d *designer) scope(deployed deployedState, renderer helm.Renderer) (transition.Scope, error) {
	r := d.desired.Release
	words := diff.NewVocabulary(func() []string {
		values, _ := json.Marshal(d.desired.Values) // they were parsed from YAML
		texts := []string{r.Name, r.Namespace, string(values)}
		for _, revision := range deployed.present {
			texts = append(texts, revision.ChartText()...)
		}
		if renderer.Chart != nil {
			texts = append(texts, renderer.ChartText()...)
		}
		return texts
	})
	from, err := transition.Reader{Catalog: deployed.catalog, Parser: d.parser, Words: words}.Baseline(deployed.present...)
	if err == nil && deployed.replaced != nil {
		err = from.Recall(deployed.replaced)
	}
	return transition.Scope{
		Cluster: d.revisions.Cluster, Catalog: deployed.catalog, Release: r, From: from, Declared: d.planner.Config.Public, Words: words,
	}, err
}

// predictNamespace looks whether the namespace of a new release exists. creates is set if the apply
// must see to it.
func (d *designer) predictNamespace(ctx context.Context, inherited []Effect) (f Forecast, creates bool) {
	r := d.desired.Release
	id := kube.NamespaceID(r.Namespace)
	if len(d.observed.History) > 0 || slices.ContainsFunc(inherited, func(e Effect) bool { return e.ID == id && e.pending() }) {
		return f, false
	}
	live, err := d.revisions.Cluster.Get(ctx, kube.Namespaces, "", id.Name)
	creates = r.CreateNamespace && !live.Exists()
	created := Effect{ID: id, Label: id.String(), Action: result.Create}
	switch {
	case live.Exists():
	case err != nil && creates:
		// Credentials that are limited to the namespace cannot read it. The dry runs will tell.
		created.Action = result.Update
		f.Effects = []Effect{created}
	case err != nil:
	case creates:
		f.Effects = []Effect{created}
		f.Objects = []result.Object{{Kind: id.Kind, Name: id.Name, Action: result.Create, Note: "made by createNamespace, outside the release"}}
	default:
		f.Effects = []Effect{created} // so that the objects do not each report it
		f.Errors = result.Findings{result.Findingf(result.CodeNamespace,
			"namespace %s does not exist; set createNamespace: true, or list the release that creates it under needs", id.Name)}
	}
	return f, creates
}
