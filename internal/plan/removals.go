package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

func (w *work) planUninstall(ctx context.Context) {
	w.planRemovals(ctx, nil)
	for _, past := range w.base.order {
		if past.slot.hook && !past.private && w.runs(past.Step) {
			hook := wantedObject{Step: past.Step, slot: past.slot}
			if hook.Content = past.public.Object; past.unknown { // it holds real values, and no stand-ins are known
				w.take(w.hookOutcome(hook.Step, past.entry(Create)))
			} else {
				w.take(w.planRunningHook(ctx, hook, past.entry(Create)))
			}
		}
	}
	w.rankConsequences()
}

// planRemovals plans for the deployed objects that are not wanted any more.
func (w *work) planRemovals(ctx context.Context, wanted map[slot]bool) {
	dropped := slices.DeleteFunc(slices.Clone(w.base.order), func(p *pastObject) bool {
		// An object that moves from the templates to a crds directory stays.
		return p.slot.hook || p.private || wanted[p.slot] || slices.Contains(w.shared, p.ID)
	})
	slices.SortStableFunc(dropped, func(a, b *pastObject) int { return helm.CompareKinds(a.Kind, b.Kind) })
	for _, result := range Each(dropped, func(p *pastObject) outcome { return w.planRemoval(ctx, p) }) {
		w.take(result)
	}
}

func (w *work) planRemoval(ctx context.Context, past *pastObject) outcome {
	result := outcome{slot: past.slot}
	live := helm.Own(past.Content, w.release.Namespace, w.release.Name)
	if !past.virtual {
		var err error
		if live, err = w.site.Cluster.Live(ctx, past.Object); err != nil {
			result.errors = past.Explain(err)
			return result
		}
	}
	verdict, err := past.Removal(w.release, live)
	result.errors = past.Explain(err)
	if verdict.Action == "" {
		return result
	}
	entry := past.entry(verdict.Action)
	entry.Note, entry.ServerChecked = verdict.Note, !past.virtual
	if verdict.Action == Delete {
		if !past.unknown {
			entry = with(entry, diff.Deleted(past.public))
		}
		result.removed, result.consequences = true, Findings{past.consequence(CodeDelete, "deletes %s")}
		// A plan's credentials need not allow deleting, so this is an error only for the apply.
		if denied := past.mayDelete(ctx, w.site.Cluster); denied != nil {
			entry.ServerChecked, entry.Note, result.warnings = false, "these credentials may not delete it", denied
		}
	}
	result.objects = []Object{entry}
	return result
}

// CheckRemoval returns what stands in the way of removing an object.
func (s Step) CheckRemoval(ctx context.Context, cluster *kube.Cluster, r *config.Release) Findings {
	live, err := cluster.Live(ctx, s.Object)
	if err != nil {
		return s.Explain(err)
	}
	verdict, err := s.Removal(r, live)
	if err != nil || verdict.Action != Delete {
		return s.Explain(err)
	}
	return s.mayDelete(ctx, cluster)
}

func (s Step) mayDelete(ctx context.Context, cluster *kube.Cluster) Findings {
	if allowed, err := cluster.MayDelete(ctx, s.Object); allowed || err != nil {
		return nil //nolint:nilerr // if it cannot be asked, the delete will tell
	}
	return Findings{s.Finding(kube.CodeForbidden, "missing permission: these credentials cannot delete resource %q in API group %q", s.Resource.Plural, s.Group)}
}

const codeConflict = "conflict"

// checkClaims refuses what no order of applying gets right: two releases that want one object, and
// one that deletes what another wants.
func (p *Planner) checkClaims(releases []*Release) {
	type claim struct {
		cluster string
		kube.ID
	}
	claimed := map[claim]*Release{}
	conflict := func(a, b *Release, id kube.ID, format string) {
		f := Finding{Code: codeConflict, Object: id.String(), Message: fmt.Sprintf(format, id, a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)}
		a.Errors, b.Errors = append(a.Errors, f), append(b.Errors, f)
	}
	for _, r := range releases {
		for _, id := range p.workOf(r).claims {
			if other := claimed[claim{r.Cluster, id}]; other != nil && other != r && id.Name != "" {
				conflict(other, r, id, "%s: releases %s and %s both want it; leave it to one of them")
			}
			claimed[claim{r.Cluster, id}] = r
		}
	}
	for _, r := range releases {
		for _, id := range p.workOf(r).removals {
			if other := claimed[claim{r.Cluster, id}]; other != nil && other != r {
				conflict(r, other, id, "%s: release %s would delete it, and %s wants it. To move it, first deploy it with the annotation "+
					"helm.sh/resource-policy: keep, then move it, with takeOwnership: true on the release that gets it")
			}
		}
	}
}
