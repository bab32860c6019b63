package plan

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/helm"
)

// readDeployed reads the release's history, and describes its latest revision. For a release that
// helmbot was the last to write, the metadata list has it all.
func (w *work) readDeployed(ctx context.Context, history historyFunc) (err error) {
	if w.site, err = w.planner.Site(w.release.Cluster); err != nil {
		return problem{"cluster", err}
	}
	if w.history, err = history(ctx, w.site, w.release.Namespace, w.release.Name); err != nil || len(w.history) == 0 {
		return err
	}
	latest := w.history.Latest()
	summary := latest.Summary
	if summary == nil {
		revision, err := w.load(ctx, latest)
		if err != nil {
			return err
		}
		summary = &helm.Summary{}
		if revision.Record != nil {
			*summary = revision.Record.Summary
		}
		summary.Chart, summary.FirstDeployed, summary.LastDeployed = revision.Chart, revision.FirstDeployed, revision.LastDeployed
	}
	if w.own, err = w.lastOwn(ctx); err != nil {
		return err
	}
	out := w.out
	out.Deployed = &Deployed{
		Revision: latest.Revision, Status: string(latest.Status), Chart: Chart(summary.Chart), At: summary.LastDeployed,
		InputDigest: latest.Digest, Commit: summary.Commit, PR: summary.PR, HeldBy: latest.HeldBy,
		ChangedOutside: w.own != nil && byPerson(latest),
	}
	if !latest.Own && w.own != nil {
		out.Deployed.InputDigest, out.Deployed.Commit, out.Deployed.PR = w.own.Digests.Input, w.own.Commit, w.own.PR
	}
	if w.history.Installed() {
		out.Chart = Chart(summary.Chart)
		out.Metadata = Metadata{
			Revision: &latest.Revision, Status: &out.Deployed.Status,
			FirstDeployed: &summary.FirstDeployed, LastDeployed: &summary.LastDeployed, Commit: summary.Commit, PR: summary.PR,
		}
	}
	return nil
}

// byPerson reports whether a revision is someone's own doing. One that they have given back with
// `helmbot unlock`, or that helmbot left unfinished, is not.
func byPerson(head helm.Head) bool {
	return !head.Own && (head.Status.Succeeded() || !head.Touched)
}

// lastOwn returns the summary of helmbot's last successful revision since the release was installed.
func (w *work) lastOwn(ctx context.Context) (*helm.Summary, error) {
	for _, head := range slices.Backward(w.history) {
		if head.Status == helm.StatusUninstalled {
			return nil, nil
		}
		if !head.Own || !head.Status.Succeeded() && head.Status != helm.StatusUninstalling {
			continue
		}
		if head.Summary != nil {
			return head.Summary, nil
		}
		revision, err := w.load(ctx, head)
		if err != nil || revision.Record == nil {
			return nil, err
		}
		return &revision.Record.Summary, nil
	}
	// Other tools have pruned it, but their revisions have inherited its labels.
	if oldest := w.history[0]; oldest.Digest != "" && !oldest.Own {
		return &helm.Summary{Digests: helm.Digests{Input: oldest.Digest}}, nil
	}
	return nil, nil
}
