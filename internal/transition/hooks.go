package transition

import (
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// hookSteps returns a step, with no event yet, for each hook that the operation has. Those of an
// uninstall are the latest revision's.
func (s *Sequence) hookSteps(wanted []Object) []Step {
	if s.Operation == Uninstall {
		wanted = s.From.latestHooks
	}
	var steps []Step
	for _, o := range wanted {
		if o.Hook == nil {
			continue
		}
		step := s.stepFor(RunHook, o)
		// What a revision that did not finish has left, and an object that has become a hook, are the
		// release's own to replace, whatever the hook's delete policy.
		leftBehind := step.past != nil && step.past.leftBehind
		step.replaces = o.Hook.Deletes(helm.BeforeCreation) || leftBehind || s.From.byReal[slot{ID: o.sent().ID}] != nil
		if step.InPlace = s.keepsInPlace(o); step.InPlace && o.Is("Secret") {
			step.keptKeys = generatedKeys(o.Public)
		}
		steps = append(steps, step)
	}
	return steps
}

// keepsInPlace reports whether a hook's object must not be replaced. Helm never deletes a CRD. And
// `helm upgrade --install` runs no install hook again after a failed install, so it keeps the volumes
// and the passwords that those have made.
func (s *Sequence) keepsInPlace(o Object) bool {
	switch {
	case o.IsCRD():
		return true
	case o.HoldsData():
		return (s.Operation == Install || s.Undo) && !o.listed(s.Release.AllowDelete)
	case !s.Resumed() || o.RunsToCompletion():
		return false
	}
	return helm.Kept(o.Public.Object) || (o.Is("Secret") && !o.Hook.RunsOn("pre-upgrade") && !o.Hook.RunsOn("post-upgrade"))
}

// generatedKeys lists the keys of a Secret whose values come from random functions and from no rotated secret.
func generatedKeys(m diff.Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(kube.Map(m.Object, "data"))), func(key string) bool {
		return !m.Masks.Under("data." + key).Any(func(mask diff.Mask) bool { return mask.Generated && !mask.Rotated })
	})
}

// hooksOn returns the steps for one event, in Helm's order.
func (s *Sequence) hooksOn(event string, hooks []Step) []Step {
	var steps []Step
	for _, hook := range hooks {
		if !s.Release.DisableHooks && hook.Hook.RunsOn(event) && !s.hasSucceeded(hook) {
			hook.Event = event
			steps = append(steps, hook)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return a.Hook.Compare(b.Hook) })
	return append(steps, Step{Action: CleanHooks, Event: event})
}

// hasSucceeded reports whether an earlier try of this same install has run a Job or a Pod to its end.
// The record has one result for a hook, so one that has both install events runs again.
func (s *Sequence) hasSucceeded(hook Step) bool {
	if !s.Resumed() || hook.past == nil || !hook.RunsToCompletion() || (hook.Hook.RunsOn("pre-install") && hook.Hook.RunsOn("post-install")) {
		return false
	}
	// An uninstall that was cut off has removed what the hook made.
	if s.From.revisions[len(s.From.revisions)-1].Status == helm.StatusUninstalling {
		return false
	}
	return slices.ContainsFunc(hook.past.succeeded, func(v version) bool {
		if v.recorded() {
			return diff.Equal(v.public.Masks.Blank(v.public.Object), hook.Public.Masks.Blank(hook.Public.Object))
		}
		_, differs := hook.Public.Disagreement(v.real.Reveal(), false)
		return !differs
	})
}

// maxPrefix leaves room for five characters in a name of 63, as the API server does.
const maxPrefix = 58

// Named gives a hook that has only a generateName its name for one event of one revision. If the server
// chose the name, a create whose answer is lost would make a second hook, and no later run could find either.
func (o Object) Named(stamp, event string) Object {
	sent := o.sent()
	prefix := kube.Text(sent.Content, "metadata", "generateName")
	if sent.Name != "" || prefix == "" {
		return o
	}
	suffix := digest.Of(stamp, event, int64(o.nth))[:5]
	sent.Name = prefix[:min(len(prefix), maxPrefix)] + suffix
	sent.Content = kube.With(sent.Content, sent.Name, "metadata", "name")
	if !o.HoldsSecret() {
		o.Name, o.Public.Object = sent.Name, sent.Content
	}
	o.real = secret.Seal(&sent)
	return o
}

// everyRun returns a hook under each name that it can have had in a revision.
func (o Object) everyRun(stamp string) []Object {
	var runs []Object
	for _, event := range o.Hook.Events() {
		if !strings.HasPrefix(event, "test") && (len(runs) == 0 || o.sent().Name == "") {
			runs = append(runs, o.Named(stamp, event))
		}
	}
	return runs
}

// SameObject reports whether two objects of any revisions are one in the cluster.
func (o Object) SameObject(other Object) bool { return o.sent().ID == other.sent().ID }

// DocumentKey tells apart the wanted objects of one sequence.
type DocumentKey int

// DocumentKey returns the object's place in its render.
func (o Object) DocumentKey() DocumentKey { return DocumentKey(o.position) }
