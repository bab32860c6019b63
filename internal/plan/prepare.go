package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// freshFor is how long a plan's reading of the cluster serves its apply, if no revision has moved.
const freshFor = 30 * time.Second

// Replan returns a release's plan as it is now that the caller holds its lease. upstream has the
// results of the releases that it needs. The chart is the one that was planned.
func (p *Planner) Replan(ctx context.Context, planned *Release, upstream []*Release) *Release {
	old := p.workOf(planned)
	history, err := freshHistory(ctx, old.site, planned.Namespace, planned.Name)
	if err == nil && history.Same(old.history) && !history.Latest().Status.Underway() && time.Since(old.began) < freshFor &&
		!slices.ContainsFunc(old.upstream, (*Release).Changed) {
		again := *planned
		p.works.Store(&again, old)
		return &again
	}
	w := p.newWork(old.release, upstream)
	w.locked = true
	if old.chart != nil {
		w.pin = charts.Pin{Version: old.chart.Version, Digest: old.chart.Digest}
	}
	w.plan(ctx, knownHistory(history, err))
	return w.out
}

// Disturbed reports whether another helmbot run was writing the release while it was planned. Its
// errors may then be about a state that has passed, and are worth a Replan.
func (p *Planner) Disturbed(ctx context.Context, r *Release) bool {
	w := p.workOf(r)
	// A conflict is with another release of the plan, which a Replan would not see.
	if len(w.history) == 0 && w.base == nil || slices.ContainsFunc(r.Errors, func(f Finding) bool { return f.Code == codeConflict }) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, w.release.Timeouts.Read)
	defer cancel()
	history, err := freshHistory(ctx, w.site, r.Namespace, r.Name)
	latest := history.Latest()
	return err == nil && (latest.Touched || len(history) == 0) && (latest.Status.Underway() || !history.Same(w.history))
}

// OnlyRotated reports whether the release changes for no reason but a rotated secret.
func (p *Planner) OnlyRotated(r *Release) bool { return p.workOf(r) != nil && p.workOf(r).onlyRotated }

// Current returns the metadata of what is deployed, which stands if the plan is not applied.
func (p *Planner) Current(r *Release) Metadata {
	if p.workOf(r) == nil {
		return r.Metadata
	}
	return p.workOf(r).current
}

// CreatesNamespace reports whether createNamespace is set, and the namespace may be missing.
func (p *Planner) CreatesNamespace(r *Release) bool {
	return p.workOf(r) != nil && p.workOf(r).createsNamespace
}

// ByPerson reports whether someone made the latest revision outside helmbot.
func (p *Planner) ByPerson(r *Release) bool {
	return p.workOf(r) != nil && len(p.workOf(r).history) > 0 && byPerson(p.workOf(r).history.Latest())
}

// Predicted returns each object as the API server said it would be after the apply, with stand-ins
// and the masks that cover them. Unlike the rest of a plan it is not for publishing: it has the
// fields that others have set.
func (p *Planner) Predicted(r *Release) map[kube.ID]diff.Manifest {
	predicted := map[kube.ID]diff.Manifest{}
	if p.workOf(r) == nil || p.workOf(r).wanted == nil {
		return predicted
	}
	for at, object := range p.workOf(r).predicted {
		predicted[at.ID] = diff.Manifest{Object: object}
	}
	for _, o := range p.workOf(r).placeWanted() {
		if m, ok := predicted[o.ID]; ok && !o.slot.hook {
			predicted[o.ID] = diff.Manifest{Object: m.Object, Masks: o.public.Masks}
		}
	}
	return predicted
}

// Deployment is what an apply needs to carry out a release's plan. It holds real secrets.
type Deployment struct {
	Operation helm.Operation
	// From is what is deployed.
	From *Baseline
	// The rest is unset for an uninstall.
	Install   bool
	Rendering *helm.Rendering
	Record    *helm.Record
	To        *Baseline
	// CRDs are the objects of the crds directories to write first; Shared, all in those directories.
	CRDs   []Step
	Shared []kube.ID

	work *work
}

// Prepare renders a planned release with its real secrets, and checks the result with the API server.
// It writes nothing. Its errors are public text.
func (p *Planner) Prepare(ctx context.Context, r *Release) (*Deployment, error) {
	w := p.workOf(r)
	revisions, err := w.present(ctx)
	if err != nil {
		return nil, err
	}
	d := &Deployment{
		Operation: helm.Operation{Release: w.release, Store: w.site.Store, Parser: w.parser, History: w.history},
		From:      w.base, To: &Baseline{objects: map[slot]*pastObject{}}, Install: w.fresh, CRDs: w.crds, Shared: w.shared, work: w,
	}
	d.Operation.Remember(revisions...)
	if r.Action != Uninstall {
		if d.Rendering, err = w.renderReal(ctx); err != nil {
			return nil, err
		}
		d.Record = w.record(d.Rendering)
		if err := d.Rendering.CheckSize(d.Record); err != nil {
			return nil, problem{"too-large", err}
		}
	}
	return d, d.Check(ctx, w.catalog)
}

func (w *work) renderReal(ctx context.Context) (*helm.Rendering, error) {
	if len(w.release.WriteOnly) == 0 && !w.wanted.Nondeterministic && !w.lookups.used {
		return w.wanted.Rendering, nil // it used no stand-in
	}
	real, err := w.render(ctx, helm.Input{
		Nondeterminism: helm.RealRandomness, Lookup: w.realLookup(ctx),
		Values: w.valuesWith(false, func(_ string, entry config.WriteOnly) string {
			return w.planner.Secrets.Get(entry.Secret).Reveal()
		}),
		Accept: func(violations []charts.Violation) error { return schemaFindings(violations).Err() },
	})
	if e, ok := errors.AsType[*helm.TemplateError](err); ok {
		return nil, Findings{w.templateFinding(e, e.Bare()+" with the real secrets, though not with their stand-ins. "+
			"The message is withheld, because it may quote one; a value that is not quoted in YAML is a common cause")}
	}
	return real, err
}

// Check dry-runs each real object that the server has not yet accepted as it is. One whose kind the
// catalog has as planned is left for a second Check, when its CRD is applied.
func (d *Deployment) Check(ctx context.Context, catalog *kube.Catalog) error {
	w := d.work
	ctx = kube.DryRun(ctx)
	var hooks []wantedObject
	if d.Rendering != nil {
		d.To = &Baseline{objects: map[slot]*pastObject{}}
		if err := d.To.add(catalog, w.release.Namespace, d.Rendering.Documents, d.Record); err != nil {
			return err
		}
		if err := d.To.Deployable(); err != nil {
			return err
		}
	}
	for _, next := range d.To.order {
		if next.slot.hook && !next.virtual && w.runs(next.Step) {
			hooks = append(hooks, wantedObject{Step: next.Step, slot: next.slot})
		}
	}
	writes, removals := Transition(d.From, d.To, d.Shared)
	return slices.Concat(slices.Concat(
		Each(writes, func(s Step) Findings {
			return w.recheck(s, slot{ID: s.ID}, func() (kube.Answer, error) {
				answer, _, err := s.Take(ctx, w.site.Cluster, w.release)
				return answer, err
			})
		}),
		Each(hooks, func(h wantedObject) Findings {
			return w.recheck(h.Step, h.slot, func() (kube.Answer, error) { return w.sendHook(ctx, h.Step) })
		}),
		Each(removals, func(s Step) Findings { return s.CheckRemoval(ctx, w.site.Cluster, w.release) }),
	)...).Err()
}

func (w *work) recheck(s Step, at slot, send func() (kube.Answer, error)) Findings {
	if s.Resource.Planned || diff.Equal(w.checked[at], s.Content) {
		return nil
	}
	answer, err := send()
	if err != nil {
		if _, waits := w.awaited(kube.Explain(err)[0]); waits {
			return nil
		}
		return s.Explain(err)
	}
	return s.Dropped(w.release, answer)
}
