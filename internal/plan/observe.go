package plan

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Observed is what the cluster's records say about a release. For one that helmbot was the last to
// write, a metadata list has it all, and a revision is read only to compare secrets that the job has.
type Observed struct {
	History helm.History
	// Latest describes the latest revision. A rollback's has the digests of the revision that it restored.
	Latest helm.Summary
	// Own is the summary of helmbot's last successful revision since the release was installed, or nil.
	Own *helm.Summary
	// Holder is the run that may still be working on an unfinished revision, if there is one.
	Holder     string
	Secrets    []render.Secret
	References map[string]render.Reference
	// Inputs has the value of each of the job's inputs that the release uses.
	Inputs []result.Input
}

// revisions loads the revisions of one release, each once.
type revisions struct {
	*Connection
	history helm.History
	loaded  memo.Map[int, *helm.Revision]
}

func (r *revisions) load(ctx context.Context, head helm.Head) (*helm.Revision, error) {
	return r.loaded.Get(ctx, head.Revision, func() (*helm.Revision, error) { return r.Store.Load(ctx, head) })
}

// present returns the revisions whose objects may be in the cluster, oldest first.
func (r *revisions) present(ctx context.Context) ([]*helm.Revision, error) {
	return r.history.Present().Load(func(head helm.Head) (*helm.Revision, error) { return r.load(ctx, head) })
}

// ownHead returns helmbot's last successful revision since the release was installed.
func (r *revisions) ownHead() (helm.Head, bool) {
	for _, head := range slices.Backward(r.history) {
		if head.Status == helm.StatusUninstalled {
			break
		}
		if head.Own && (head.Status.Succeeded() || head.Status == helm.StatusUninstalling) {
			return head, true
		}
	}
	return helm.Head{}, false
}

// own loads that revision. It returns nil if there is none.
func (r *revisions) own(ctx context.Context) (*helm.Revision, error) {
	if head, ok := r.ownHead(); ok {
		return r.load(ctx, head)
	}
	return nil, nil
}

// summary returns a revision's summary, which has only the chart and the times if another tool made it.
func (r *revisions) summary(ctx context.Context, head helm.Head) (helm.Summary, error) {
	if head.Summary != nil {
		return *head.Summary, nil
	}
	var summary helm.Summary
	revision, err := r.load(ctx, head)
	if err != nil {
		return summary, err
	}
	if revision.Record != nil {
		summary = revision.Record.Summary
	}
	summary.Chart, summary.FirstDeployed, summary.LastDeployed = revision.Chart, revision.FirstDeployed, revision.LastDeployed
	return summary, nil
}

// observe reads a release's history. Its errors are public.
func (p *Planner) observe(ctx context.Context, key config.Key, history historyFunc) (Observed, *revisions, error) {
	connection, err := p.Connect(key.Cluster)
	if err != nil {
		return Observed{}, nil, err
	}
	r := &revisions{Connection: connection}
	if r.history, err = history(ctx, connection, key.Namespace, key.Name); err != nil || len(r.history) == 0 {
		return Observed{}, r, err
	}
	o := Observed{History: r.history}
	if o.Latest, err = r.summary(ctx, r.history.Latest()); err != nil {
		return Observed{}, r, err
	}
	head, found := r.ownHead()
	switch oldest := r.history[0]; {
	case found:
		own, err := r.summary(ctx, head)
		if own.Digests.Input != "" {
			o.Own = &own
		}
		return o, r, err
	case oldest.Digest != "" && !oldest.Own && !slices.ContainsFunc(r.history, func(h helm.Head) bool { return h.Status == helm.StatusUninstalled }):
		// Other tools have pruned it, but their revisions have inherited its labels.
		o.Own = &helm.Summary{Digests: helm.Digests{Input: oldest.Digest}}
	}
	return o, r, nil
}

// observeHolder finds out whether a run may still be working on an unfinished revision of helmbot's.
func observeHolder(ctx context.Context, r *revisions) string {
	latest := r.history.Latest()
	if !latest.Status.Underway() || !latest.Touched {
		return ""
	}
	holder, err := r.Cluster.LeaseHolder(ctx, latest.Namespace, latest.Name)
	if err != nil { // a plan's credentials need not reach leases
		return "another run"
	}
	return holder
}

func deployedSecrets(ctx context.Context, o Observed, r *revisions) render.Deployed {
	latest := o.History.Latest()
	deployed := render.Deployed{Summary: o.Own, Current: latest.Own && latest.Status == helm.StatusDeployed}
	if o.History.Installed() {
		deployed.Present = func() ([]*helm.Revision, error) { return r.present(ctx) }
		deployed.Own = func() (*helm.Revision, error) { return r.own(ctx) }
	}
	return deployed
}

// recordedOwner returns nil if no revision that is left says who owns the release.
func (o Observed) recordedOwner() *helm.Owner {
	if latest := o.History.Latest(); latest.Own && latest.Summary != nil {
		return &latest.Summary.Owner
	}
	if o.Own != nil && o.Own.Owner.Config != "" {
		return &o.Own.Owner
	}
	return nil
}

// otherOwner names the config that manages the release, if that is known not to be ours.
func (o Observed) otherOwner(ours helm.Owner) string {
	label := o.History.Latest().Owner
	if !o.History.Installed() || ours.Repository == "" || label == "" {
		return ""
	}
	switch owner := o.recordedOwner(); {
	case owner != nil && owner.Repository != "" && !owner.Is(ours):
		return owner.Config + " in " + owner.Repository
	case owner == nil && label != ours.Label() && label != (helm.Owner{Config: ours.Config}).Label():
		return "another repository or config file"
	}
	return ""
}

// describe returns the entry of a release as it is deployed.
func describe(key config.Key, o Observed) *result.Release {
	entry := result.NewRelease(key)
	if len(o.History) == 0 {
		return entry
	}
	latest, summary := o.History.Latest(), o.Latest
	outside := o.Own != nil && latest.ByPerson()
	entry.Deployed = &result.Deployed{
		Revision: latest.Revision, Status: string(latest.Status), Chart: result.Chart(summary.Chart), At: summary.LastDeployed,
		InputDigest: latest.Digest, Commit: summary.Commit, PR: summary.PR, HeldBy: latest.HeldBy,
		ChangedOutside: outside, RolledBack: outside && latest.Touched,
	}
	if !latest.Own && o.Own != nil {
		entry.Deployed.InputDigest, entry.Deployed.Commit, entry.Deployed.PR = o.Own.Digests.Input, o.Own.Commit, o.Own.PR
	}
	if o.History.Installed() {
		entry.Chart = result.Chart(summary.Chart)
		entry.Metadata = result.Metadata{
			Revision: &latest.Revision, Status: &entry.Deployed.Status,
			FirstDeployed: &summary.FirstDeployed, LastDeployed: &summary.LastDeployed, Commit: summary.Commit, PR: summary.PR,
		}
	}
	return entry
}
