package plan

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
)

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
