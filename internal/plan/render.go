package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// standInRender is a chart rendered from stand-ins, with masks on what they affect.
type standInRender struct {
	*helm.Rendering
	// masks has an entry for each document.
	masks     []diff.Masks
	noteMasks diff.Masks
}

func (w *work) loadChart(ctx context.Context) (err error) {
	if w.chart != nil {
		return nil
	}
	pin, kept := w.pin, false
	// A range keeps the deployed version while its text is unchanged, so that nothing ships unreviewed.
	if pin == (charts.Pin{}) && w.own != nil && w.own.Digests.Chart == w.inputs.digests.Chart && !w.planner.UpdateCharts {
		pin.Version, kept = w.own.Chart.Version, true
	}
	if w.chart, err = w.planner.loader.Load(ctx, w.release, pin); errors.Is(err, charts.ErrMoved) {
		return problem{CodeStale, err}
	} else if err != nil {
		return problem{"chart", err}
	}
	w.out.Chart = Chart{Name: w.chart.Name, Version: w.chart.Version, AppVersion: w.chart.AppVersion, Digest: w.chart.Digest}
	if kept && w.chart.Digest != w.own.Chart.Digest {
		const moved = "%s %s, or a dependency of it, has other content now than when it was deployed"
		if w.own.Digests.Input == w.inputs.digests.Input { // no change in the repository, so no review
			return problemf("chart-moved", moved+"; to take it, run with --update-charts", w.chart.Name, w.chart.Version)
		}
		w.warn("chart-moved", moved, w.chart.Name, w.chart.Version)
	}
	return nil
}

func (w *work) newRenderer() *helm.Renderer {
	return &helm.Renderer{
		Chart: w.chart, Parser: w.parser, PostRender: w.inputs.postRender, Name: w.release.Name, Namespace: w.release.Namespace,
		Revision: w.history.Latest().Revision + 1, Install: w.fresh, SubchartNotes: w.release.RenderSubchartNotes, Now: w.began,
	}
}

func (w *work) render(ctx context.Context, in helm.Input) (*helm.Rendering, error) {
	w.planner.renders <- struct{}{}
	defer func() { <-w.planner.renders }()
	return w.renderer.Render(ctx, in)
}

func (w *work) renderVariation(ctx context.Context, v variation, accept func([]charts.Violation) error) (*helm.Rendering, error) {
	in := helm.Input{Values: w.values(v), Nondeterminism: v.nondeterminism(), Accept: accept}
	if w.site != nil {
		in.Lookup = w.publicLookup(ctx, v)
	}
	return w.render(ctx, in)
}

// renderMain renders the chart from stand-ins. No template runs on a real secret in a plan.
func (w *work) renderMain(ctx context.Context) (*helm.Rendering, error) {
	main, err := w.renderVariation(ctx, variation{}, func(violations []charts.Violation) error {
		return schemaFindings(slices.DeleteFunc(violations, w.aboutStandIn)).Err()
	})
	if e, ok := errors.AsType[*helm.TemplateError](err); ok && e.Detail != "" && !strings.HasPrefix(e.Detail, "parse error") {
		var bare []string
		for _, secret := range w.out.Secrets {
			if w.release.WriteOnly[secret.Path].Example == "" {
				bare = append(bare, secret.Path)
			}
		}
		if len(bare) > 0 {
			err = fmt.Errorf("%w\nPlans render with a stand-in for %s. If the chart needs a value of some shape, give the writeOnly entry an example",
				err, strings.Join(bare, ", "))
		}
	}
	return main, err
}

// aboutStandIn reports whether a violation may be the stand-in's alone. The apply checks the real value.
func (w *work) aboutStandIn(v charts.Violation) bool {
	if v.Keyword == "type" { // a secret is a string too
		return false
	}
	for path := range w.release.WriteOnly {
		if slices.Equal(config.MustPath(path), v.Path) {
			return true
		}
	}
	return false
}

func schemaFindings(violations []charts.Violation) Findings {
	var findings Findings
	for _, v := range violations {
		what := "the values do"
		if len(v.Path) > 0 {
			what = "value " + v.Path.String() + " does"
		}
		findings = append(findings, Finding{Code: "schema", Field: v.Path.String(), Message: what + " not fit the chart's schema: " + v.Message})
	}
	return findings
}

// renderStandIns renders the chart, then again for each sort of stand-in that it used. What moves
// when those stand-ins do is masked.
func (w *work) renderStandIns(ctx context.Context) (*standInRender, error) {
	main, err := w.renderMain(ctx)
	if err != nil {
		return nil, err
	}
	r := &standInRender{Rendering: main, masks: make([]diff.Masks, len(main.Documents)), noteMasks: diff.Masks{}}
	for i := range r.masks {
		r.masks[i] = diff.Masks{}
	}
	moved := func(id string) bool { return w.rotated[id] || w.lookups.moved[id] }
	anyMoved := len(w.lookups.moved) > 0 || slices.ContainsFunc(w.out.Secrets, func(s Secret) bool { return moved(s.Path) })
	for _, step := range []struct {
		needed bool
		variation
		diff.Mask
	}{
		{len(w.release.WriteOnly) > 0 || w.lookups.secret, variation{secret: func(string) bool { return true }}, diff.Mask{}},
		{anyMoved, variation{secret: moved}, diff.Mask{Moves: true}},
		{main.Nondeterministic, variation{unknown: true}, diff.Mask{Unknown: true, Generated: true, Moves: true}},
		{w.hasPending(), variation{pending: true}, diff.Mask{Unknown: true, Moves: true}},
	} {
		if !step.needed {
			continue
		}
		variant, err := w.renderVariation(ctx, step.variation, nil)
		if step.gentle = true; err != nil && step.secret != nil {
			variant, err = w.renderVariation(ctx, step.variation, nil)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			w.warn("stand-ins-shown", "the chart does not render with other stand-ins, so the diff shows stand-ins and examples where the apply will send real values")
			continue
		}
		r.mark(variant, step.Mask)
	}
	return r, nil
}

func (r *standInRender) mark(variant *helm.Rendering, mask diff.Mask) {
	for i, other := range pair(r.Documents, variant.Documents) {
		if doc := r.Documents[i]; other != nil && other.Text != doc.Text {
			r.masks[i].Mark(doc.Content, other.Content, mask)
		}
	}
	r.noteMasks.Mark(diff.Object{"notes": r.Notes}, diff.Object{"notes": variant.Notes}, mask)
}

// pair finds each document in another render: by kind and name, or else as the next of its kind
// that has no match, which is how a name that depends on a stand-in shows.
func pair(docs, others []helm.Document) []*helm.Document {
	pairs := make([]*helm.Document, len(docs))
	taken := make([]bool, len(others))
	for _, keyOf := range []func(helm.Document) [3]string{
		func(d helm.Document) [3]string {
			return [3]string{kube.Text(d.Content, "kind"), kube.Text(d.Content, "metadata", "namespace"), kube.Text(d.Content, "metadata", "name")}
		},
		func(d helm.Document) [3]string { return [3]string{kube.Text(d.Content, "kind"), d.Source} },
	} {
		free := map[[3]string][]int{}
		for j, other := range others {
			if !taken[j] {
				free[keyOf(other)] = append(free[keyOf(other)], j)
			}
		}
		for i, doc := range docs {
			if key := keyOf(doc); pairs[i] == nil && len(free[key]) > 0 {
				j := free[key][0]
				pairs[i], taken[j], free[key] = &others[j], true, free[key][1:]
			}
		}
	}
	return pairs
}
