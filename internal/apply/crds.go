package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// crdTimeout is the least time that a kind is given to be served, as in Helm.
const crdTimeout = time.Minute

// keepTrying calls done, with growing pauses, until it returns true or the time is up.
func keepTrying(ctx context.Context, limit time.Duration, done func() bool) bool {
	start := time.Now()
	for pause := 50 * time.Millisecond; !done(); pause = min(2*pause, time.Second) {
		if time.Since(start) >= limit || kube.Sleep(ctx, pause) != nil {
			return false
		}
	}
	return true
}

// rediscover reads anew what the cluster serves.
func (o *objects) rediscover(ctx context.Context) error {
	o.scope.Cluster.Rediscover()
	catalog, err := o.scope.Cluster.Catalog(ctx)
	if err == nil {
		o.scope.Catalog = catalog
	}
	return err
}

// settleCRDs gives the CRDs that have been written a moment to be served, and reports whether there were
// any. It does not insist: a CRD may wait for a certificate that its own chart's controller injects.
func (o *objects) settleCRDs(ctx context.Context) bool {
	if len(o.crds) == 0 {
		return false
	}
	_ = kube.Sleep(ctx, 50*time.Millisecond) // a CRD is hardly ever served sooner, and discovery is costly
	keepTrying(ctx, schemaDelay, func() bool {
		return o.rediscover(ctx) != nil || !slices.ContainsFunc(o.crds, func(crd tracked) bool { return !crd.ServedBy(o.scope.Catalog) })
	})
	o.crds = nil
	return true
}

// awaitServed returns steps of one kind once the cluster serves it. A CRD is waited for here, at its
// first use, and nowhere else.
func (o *objects) awaitServed(ctx context.Context, steps []transition.Step) ([]transition.Step, error) {
	steps = slices.Clone(steps)
	unserved := func() int {
		for i := range steps {
			if !steps[i].Served() || steps[i].Resource.Planned {
				steps[i].Object = steps[i].Relocate(o.scope.Catalog)
			}
		}
		return slices.IndexFunc(steps, func(s transition.Step) bool { return !s.Served() || s.Resource.Planned })
	}
	if slices.ContainsFunc(o.crds, func(crd tracked) bool { return crd.Defines(steps[0].Object) }) {
		o.settleCRDs(ctx) // a changed schema, too, takes a moment
	}
	if unserved() < 0 {
		return steps, nil
	}
	var err error
	limit := max(o.sequence.Timeout(), crdTimeout)
	if keepTrying(ctx, limit, func() bool {
		err = o.rediscover(ctx)
		return err != nil || unserved() < 0
	}) {
		return steps, err
	}
	s := steps[max(unserved(), 0)]
	lines := []string{"the cluster does not serve " + s.Kind + " in " + s.Resource.GroupVersion().String() + " after " + limit.String()}
	for _, crd := range o.sequence.Steps {
		if crd.Defines(s.Object) {
			live, _ := o.scope.Client().Read(ctx, crd.Object)
			lines = append(lines, o.scope.Client().Diagnose(ctx, crd.Object, live, false)...)
		}
	}
	return nil, result.Findings{s.Finding(result.CodeUnknownKind, "%s", strings.Join(lines, "\n"))}
}
