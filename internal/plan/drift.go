package plan

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/kube"
)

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
