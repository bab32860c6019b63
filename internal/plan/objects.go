package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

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
