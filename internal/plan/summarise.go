package plan

import (
	"slices"

	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// gravity orders the consequences.
var gravity = []string{result.CodeDelete, result.CodeUndone, result.CodeRegenerated, result.CodeRestart, result.CodeImage, result.CodeHook}

// summarise returns the public entry for what the stages made, and the metadata of what is deployed.
// err is what stopped them, if anything did.
func summarise(p *Proposal, origin Origin, err error) (entry *result.Release, current result.Metadata) {
	entry = describe(p.request.release.Key(), p.Observed)
	current = entry.Metadata
	decision := p.Decision
	entry.Action, entry.InputDigest, entry.Reasons = decision.Action, p.Desired.Digests.Input, append(entry.Reasons, decision.Reasons...)
	if d := entry.Deployed; d != nil && d.ChangedOutside && p.State.Basis != nil && p.State.Condition != ChangedOutside {
		d.ChangedOutside, d.RolledBack, d.InputDigest = false, false, p.State.Basis.Digests.Input // it has the wanted inputs again
	}
	for _, s := range p.Observed.Secrets {
		entry.Secrets = append(entry.Secrets, s.Secret)
	}
	entry.Inputs = p.Observed.Inputs
	found := Forecast{Errors: decision.Errors, Warnings: slices.Concat(p.Desired.Warnings, inputWarnings(entry.Inputs), decision.Warnings), Consequences: decision.Consequences}
	if c := p.change; c != nil {
		found = found.and(c.forecast)
		if decision.Action != result.Uninstall {
			entry.Chart = c.describeChart()
		}
		if c.public != nil {
			entry.RenderDigest = c.public.Digest
		}
	}
	entry.Objects = append(entry.Objects, found.Objects...)
	entry.Errors = append(append(entry.Errors, found.Errors...), result.FindingsOf(err)...)
	entry.Warnings = append(entry.Warnings, found.Warnings...)
	entry.Consequences = append(entry.Consequences, found.Consequences...)
	slices.SortStableFunc(entry.Consequences, func(a, b result.Finding) int { return slices.Index(gravity, a.Code) - slices.Index(gravity, b.Code) })
	if entry.Changed() {
		entry.Metadata = result.Metadata{Pending: true, Commit: origin.Commit, PR: origin.PR}
		if decision.Operation != transition.Install {
			entry.Metadata.FirstDeployed = current.FirstDeployed
		}
		entry.ID = digest.Of(entry.Key().String(), entry.InputDigest, entry.Chart.Digest, p.Observed.History.Latest().Revision)
		if len(entry.Inputs) > 0 {
			entry.ID = digest.Of(entry.ID, entry.JobInputsDigest())
		}
	}
	return entry, current
}

func (c *change) describeChart() result.Chart {
	if c.chart == nil {
		return result.Chart{}
	}
	return result.Chart{Name: c.chart.Name, Version: c.chart.Version, AppVersion: c.chart.AppVersion, Digest: c.chart.Digest}
}
