package plan

import (
	"context"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/result"
)

// needTimeout limits the look at a needed release, which can be on a cluster that this job cannot reach.
const needTimeout = 10 * time.Second

// missingNeeds returns a finding for each release that this one needs, that is no part of the run, and
// that is seen not to be installed. One whose records the job cannot read is taken to be. Other clusters
// are looked at only if asked, since their jobs may come before this one's apply.
func missingNeeds(ctx context.Context, p *Planner, r request, upstream []*Proposal, otherClusters bool) (missing result.Findings) {
	if r.release.State == config.StateAbsent {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, needTimeout)
	defer cancel()
	for _, key := range r.release.DependsOn {
		inRun := slices.ContainsFunc(upstream, func(up *Proposal) bool { return up.Entry.Key() == key })
		if inRun || (key.Cluster != r.release.Cluster && !otherClusters) {
			continue
		}
		observed, _, err := p.observe(ctx, key, freshHistory)
		if err == nil && (!observed.History.Installed() || observed.History.NeverSucceeded()) {
			missing = append(missing, result.Findingf(result.CodeMissingNeed, "it needs %s, which is not installed; apply that first, or name both", key))
		}
	}
	return missing
}

// CheckNeeds returns a public error if the release changes, and needs one that is neither installed nor
// among those that this run has applied before it.
func (p *Planner) CheckNeeds(ctx context.Context, proposal *Proposal, applied []*Proposal) error {
	if !proposal.Entry.Changed() {
		return nil
	}
	return missingNeeds(ctx, p, proposal.request, applied, true).Err()
}
