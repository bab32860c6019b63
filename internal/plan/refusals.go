package plan

import (
	"slices"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// settled is a trial whose objections have been sorted into errors, warnings, and reasons why the
// object can only be checked at its turn.
type settled struct {
	transition.Trial
	errors, warnings result.Findings
}

// readOnly is the one warning of a plan whose credentials may not dry-run.
var readOnly = result.Findingf(result.CodeUnchecked, "these credentials may not make dry runs, so the server has not checked the changes; "+
	"the apply checks them before its first write")

// settle sorts the objections to a step, and notes the outcome in the step.
func (p *prediction) settle(i int, effects timeline) settled {
	step := &p.steps[i]
	s := settled{Trial: p.tried[i].Trial, errors: slices.Clone(p.tried[i].Errors)}
	deferred := step.ChecksDeferred(p.client.Release) || waitsOn(step.Object, effects.all[:effects.start[i]]) != ""
	for _, o := range s.Objections {
		if !o.Fatal {
			s.warnings = append(s.warnings, o.Finding)
		} else if o.Code == result.CodeForbidden {
			s.Note, s.warnings = "these credentials may not dry-run it", append(s.warnings, readOnly)
		} else if note := p.deferral(i, o, effects); note != "" {
			s.Note, deferred = note, true
		} else {
			s.errors = append(s.errors, p.final(i, o))
		}
	}
	_, changes := effectOf(*step, p.tried[i])
	step.Forecast = transition.Forecast{Accepted: s.Checked, Deferred: deferred, Changes: changes}
	if changes || step.Action == transition.WriteCRD {
		step.Forecast.Live = s.Before
	}
	return s
}

// deferral says why an earlier step can lift an objection, or "" if it is final.
func (p *prediction) deferral(i int, o transition.Objection, effects timeline) string {
	step, earlier := p.steps[i], effects.all[:effects.start[i]]
	switch {
	case (o.Cause == kube.Quota || o.Cause == kube.PortTaken) && step.Replaces() && p.tried[i].Before.Exists():
		return "the server refuses it until the hook's earlier object is deleted"
	case o.Cause == kube.Policy:
		if n := slices.IndexFunc(earlier, func(e Effect) bool { return e.changes(p.tried[i].parameter) }); n >= 0 {
			return "the server refuses it until this plan has changed " + earlier[n].Label
		}
	case o.Cause == kube.PortTaken: // Services are written together, and each tries again until its port is free
		earlier = effects.all[:effects.end[i]]
	}
	return liftedBy(o.Refusal, step.Object, earlier)
}

// final returns the error for an objection that no earlier step is seen to lift.
func (p *prediction) final(i int, o transition.Objection) result.Finding {
	step := p.steps[i]
	if o.Code != result.CodeNotFound || !o.MentionsResourceOf("Namespace") {
		if o.Code != result.CodeUnknownField && (o.Code != result.CodeInvalid || o.Cause != kube.TheObject) {
			o.Finding.Message += p.hookAdvice(i)
		}
		return o.Finding
	}
	if slices.ContainsFunc(p.steps[i:], func(later transition.Step) bool { return later.ID == kube.NamespaceID(step.Namespace) }) {
		return step.Finding(result.CodeNamespace, "the hook runs before the chart creates namespace %s; make the Namespace an earlier hook, "+
			"or create it in a release under needs", step.Namespace)
	}
	return result.Findingf(result.CodeNamespace, "namespace %s does not exist; create it in the chart, or list the release that creates it under needs", step.Namespace)
}

// sweptAway refuses the objects that would go with a Namespace or a CRD that the same steps delete.
func (p *prediction) sweptAway() (findings result.Findings) {
	for i, gone := range p.steps {
		if removal := p.tried[i].removal; !gone.HoldsData() || !removal.Live.Exists() || removal.Kept != "" || len(removal.Protected) > 0 {
			continue
		}
		for _, s := range p.steps {
			if s.Action == transition.Write && (gone.ID == kube.NamespaceID(s.Namespace) || (gone.IsCRD() && kube.DefinesKind(gone.Public.Object, s.ID))) {
				findings = append(findings, s.Finding(result.CodeConflict, "it would go with %s, which this plan deletes; keep both in the chart, or neither", gone.Label))
			}
		}
	}
	return findings
}
