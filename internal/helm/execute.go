package helm

import (
	"context"
	"sync/atomic"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// execute runs a chart's templates within the limits, and returns the text of each. top is what they see as their root.
// It sets out.Nondeterministic.
func (r *Renderer) execute(ctx context.Context, out *Rendering, top chartutil.Values, in Input) (map[string]string, error) {
	var attempts atomic.Int32
	var nondeterministic atomic.Bool
	restore := instrumentChart(out.chart, in.Nondeterminism)
	files, err := renders.run(ctx, func(ctx context.Context, stop func(error)) (map[string]string, error) {
		c, top := out.chart, top
		if attempts.Add(1) > 1 { // templates can change their values, so another attempt needs its own
			c = r.Chart.Clone()
			var err error
			if top, err = r.scope(ctx, c, Input{Values: in.Values}); err != nil {
				return nil, err
			}
			instrumentChart(c, in.Nondeterminism)
		}
		funcs, standIns := templateFuncs(in.Nondeterminism, r.Now, r.Parser)
		files, err := engine.RenderWithClientProvider(c, top, &provider{
			stopped: checkpoints(ctx, stop), catalog: r.Catalog, lookup: in.Lookup,
			funcs: &lookupClient{get: func(_, name string) (map[string]any, error) { return funcs[textKind(name)], nil }},
		})
		if standIns.used {
			nondeterministic.Store(true)
		}
		return files, err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, templateError(err)
	}
	restore()
	out.Nondeterministic = nondeterministic.Load()
	return files, nil
}
