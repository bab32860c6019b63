package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// loadChart returns the release's chart, and warnings about it. Its errors are public.
func (d *designer) loadChart(ctx context.Context) (*charts.Chart, result.Findings, error) {
	pin, kept := d.request.pin, false
	// A range keeps the deployed version while its text is unchanged, so that nothing ships unreviewed.
	if pin == (charts.Pin{}) && d.basis != nil && d.basis.Digests.Chart == d.desired.Digests.Chart && !d.planner.UpdateCharts &&
		!d.desired.Release.VersionIsInput(changedInputs(d.observed.Inputs, d.basis.Inputs)...) {
		pin.Version, kept = d.basis.Chart.Version, true
	}
	chart, err := d.planner.loader.Load(ctx, d.desired.Release, pin)
	switch {
	case errors.Is(err, charts.ErrMoved):
		return nil, nil, result.Public(result.CodeStale, err)
	case err != nil:
		return nil, nil, result.Public(result.CodeChart, err)
	}
	var warnings result.Findings
	for _, message := range chart.Warnings {
		warnings = append(warnings, result.Findingf(result.CodeChart, "%s", message))
	}
	if !kept || chart.Digest == d.basis.Chart.Digest {
		return chart, warnings, nil
	}
	moved := result.Findingf(result.CodeChartMoved, "%s %s, or a dependency of it, has other content now than when it was deployed", chart.Name, chart.Version)
	if d.basis.Digests.Input == d.desired.Digests.Input { // no change in the repository, so no review
		moved.Message += "; to take it, run with --update-charts"
		return nil, nil, result.Findings{moved}
	}
	return chart, append(warnings, moved), nil
}

func (d *designer) renderer(chart *charts.Chart, operation transition.Operation) helm.Renderer {
	r := d.desired.Release
	return helm.Renderer{
		Chart: chart, Parser: d.parser, PostRender: d.desired.PostRender, Name: r.Name, Namespace: r.Namespace,
		Revision: d.observed.History.Latest().Revision + 1, Install: operation == transition.Install, SubchartNotes: r.RenderSubchartNotes, Now: time.Now(),
	}
}

func (d *designer) renderRequest(renderer helm.Renderer, deployed deployedState) render.Request {
	r := d.desired.Release
	return render.Request{
		Release: r, Renderer: renderer, Values: d.desired.Values, References: d.observed.References,
		Secrets: render.WithDeployed(d.observed.Secrets, deployed.present), Slots: d.planner.renders, OtherInputs: d.desired.otherInputs,
		SecretPostRenderer: d.planner.Config.PostRenderers[r.PostRenderer].Secret,
	}
}

// renderPublic renders from stand-ins. An install that runs again is rendered as an install, unless
// that would generate passwords anew which the chart keeps in an upgrade: volumes may have the old ones.
func renderPublic(ctx context.Context, request render.Request, resumed bool) (*render.Output, error) {
	public, err := render.Public(ctx, request)
	if err != nil || !resumed || public.GeneratedCredentials() == 0 {
		return public, err
	}
	request.Renderer.Install = false
	if upgrade, err := render.Public(ctx, request); err == nil && !upgrade.Unrendered && upgrade.GeneratedCredentials() < public.GeneratedCredentials() {
		return upgrade, nil
	}
	return public, nil
}

func lint(request render.Request, kubeVersion string) (f Forecast) {
	if !request.Release.Lint {
		return f
	}
	errs, warnings, err := request.Renderer.Chart.Lint(request.StandInValues(), request.Release.Namespace, kubeVersion)
	f.Errors = result.FindingsOf(result.Public(result.CodeLint, err))
	for _, message := range errs {
		f.Errors = append(f.Errors, result.Findingf(result.CodeLint, "lint: %s", message))
	}
	for _, message := range warnings {
		f.Warnings = append(f.Warnings, result.Findingf(result.CodeLint, "lint: %s", message))
	}
	return f
}

// lookupView returns the cluster as the release's templates see it.
func (d *designer) lookupView(scope transition.Scope, inherited []Effect) *render.Cluster {
	others := &otherReleases{store: d.revisions.Store, reader: transition.Reader{Catalog: scope.Catalog, Parser: d.parser}}
	return &render.Cluster{
		Connection: scope.Cluster, Words: scope.Words, Versions: scope.From.LookedUp(),
		Declared: func(id kube.ID, renders []diff.Manifest) bool {
			return transition.Declared(scope.Declared, id, renders)
		},
		Origin: func(ctx context.Context, live kube.Live) (render.Origin, error) {
			if renders, substituted := scope.From.Origin(live); len(renders) > 0 {
				return render.Origin{Renders: renders, Own: true, Substituted: substituted}, nil
			}
			return others.origin(ctx, live), nil
		},
		Bringer: func(id kube.ID) string {
			for _, e := range inherited {
				if e.pending() && e.Kind == id.Kind && (id.Name == "" || e.Name == id.Name) && (id.Namespace == "" || e.Namespace == id.Namespace) {
					return e.Release
				}
			}
			return ""
		},
	}
}

// otherReleases reads the records of other helmbot releases, whose public renders vouch for their objects.
type otherReleases struct {
	store      *helm.Store
	reader     transition.Reader
	namespaces memo.Map[string, map[string]helm.History]
	baselines  memo.Map[kube.ID, *transition.Baseline]
}

// origin finds an object in the record of the release that it names. A record that cannot be read vouches for nothing.
func (o *otherReleases) origin(ctx context.Context, live kube.Live) render.Origin {
	namespace, name := transition.OwnerOf(live)
	if name == "" {
		return render.Origin{}
	}
	baseline, err := o.baselines.Get(ctx, kube.ID{Namespace: namespace, Name: name}, func() (*transition.Baseline, error) {
		histories, err := o.namespaces.Get(ctx, namespace, func() (map[string]helm.History, error) { return o.store.Namespace(ctx, namespace) })
		if err != nil {
			return nil, err
		}
		recorded := slices.DeleteFunc(slices.Clone(histories[name].Present()), func(h helm.Head) bool { return h.Digest == "" })
		// A revision that was made by hand has no record, and its objects still have the secrets of helmbot's last one.
		own, found := (&revisions{history: histories[name]}).ownHead()
		if found && !slices.ContainsFunc(recorded, func(h helm.Head) bool { return h.Revision == own.Revision }) {
			recorded = slices.Insert(recorded, 0, own)
		}
		revisions, err := recorded.Load(func(h helm.Head) (*helm.Revision, error) { return o.store.Load(ctx, h) })
		if err != nil {
			return nil, err
		}
		return o.reader.Baseline(revisions...)
	})
	if err != nil {
		return render.Origin{}
	}
	renders, _ := baseline.Origin(live)
	return render.Origin{Renders: renders}
}
