package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Journal writes the revisions of one release, with the statuses and descriptions that Helm would
// give them. Its caller holds the release's lease, and decides the order. Its errors are public.
type Journal struct {
	Release *config.Release
	Store   *Store
	// History was read under the lease. The journal keeps it current.
	History History
	// Hold is the pull request that holds the release afterwards, or zero.
	Hold int

	loaded map[int]*Revision
}

// Remember spares loading revisions again. The journal may change them.
func (j *Journal) Remember(revisions ...*Revision) {
	if j.loaded == nil {
		j.loaded = map[int]*Revision{}
	}
	for _, revision := range revisions {
		j.loaded[revision.Revision] = revision
	}
}

// Load returns a whole revision.
func (j *Journal) Load(ctx context.Context, head Head) (*Revision, error) {
	if revision := j.loaded[head.Revision]; revision != nil {
		return revision, nil
	}
	revision, err := j.Store.Load(ctx, head)
	if err == nil {
		j.Remember(revision)
	}
	return revision, err
}

// Present returns the revisions whose objects may be in the cluster, oldest first.
func (j *Journal) Present(ctx context.Context) ([]*Revision, error) {
	return j.History.Present().Load(func(head Head) (*Revision, error) { return j.Load(ctx, head) })
}

// BeginDeploy stores a pending install or upgrade.
func (j *Journal) BeginDeploy(ctx context.Context, real secret.Sealed[*Rendering], record *Record, install bool) error {
	r := real.Reveal()
	rel := &release.Release{Chart: r.chart, Config: r.values, Manifest: r.Manifest, Hooks: r.hooks, Info: &release.Info{Notes: r.Notes}}
	if rel.SetStatus(release.StatusPendingUpgrade, "Preparing upgrade"); install {
		rel.SetStatus(release.StatusPendingInstall, "Initial install underway")
	}
	if err := j.number(ctx, rel); err != nil {
		return err
	}
	record.Format, record.Revision = RecordFormat, rel.Version
	record.FirstDeployed = wholeSeconds(rel.Info.FirstDeployed.Time)
	record.LastDeployed = wholeSeconds(rel.Info.LastDeployed.Time)
	if err := writeRecord(rel, record, j.Hold); err != nil {
		return err
	}
	return j.create(ctx, rel)
}

// BeginRollback stores a pending rollback. One that is automatic counts as helmbot's own if its target
// did, so that it is not taken for a person's, which would pause the release.
func (j *Journal) BeginRollback(ctx context.Context, target *Revision, automatic bool) error {
	from := target.release
	rel := &release.Release{Chart: from.Chart, Config: from.Config, Manifest: from.Manifest, Hooks: from.Hooks, Info: &release.Info{Notes: from.Info.Notes}}
	rel.SetStatus(release.StatusPendingRollback, fmt.Sprintf("Rollback to %d", target.Revision))
	if err := j.number(ctx, rel); err != nil {
		return err
	}
	rel.Labels = withHold(from.Labels, j.History.Latest().HeldBy)
	if automatic {
		rel.Labels = from.Labels
	}
	if automatic && target.Own && target.Record != nil {
		record := *target.Record
		record.Revision = rel.Version
		if err := writeRecord(rel, &record, target.HeldBy); err != nil {
			return err
		}
	}
	return j.create(ctx, rel)
}

// number gives a new revision its place after the latest, and what it inherits from that.
func (j *Journal) number(ctx context.Context, rel *release.Release) error {
	rel.Name, rel.Namespace, rel.Version = j.Release.Name, j.Release.Namespace, j.History.Latest().Revision+1
	rel.Info.LastDeployed = helmtime.Now()
	rel.Info.FirstDeployed = rel.Info.LastDeployed
	if rel.Info.Status == release.StatusPendingInstall {
		return nil
	}
	latest, err := j.Load(ctx, j.History.Latest())
	if err == nil {
		rel.Info.FirstDeployed, rel.Labels = latest.release.Info.FirstDeployed, latest.release.Labels
	}
	return err
}

func (j *Journal) create(ctx context.Context, rel *release.Release) error {
	revision, err := newRevision(Head{}, rel)
	if err != nil {
		return err
	}
	if revision.Head, err = j.Store.save(ctx, rel, revision.Record, true); err != nil {
		return err
	}
	j.History = append(slices.Clip(j.History), revision.Head)
	j.Remember(revision)
	return nil
}

// update changes a stored revision.
func (j *Journal) update(ctx context.Context, head Head, change func(*release.Release)) error {
	revision, err := j.Load(ctx, head)
	if err != nil {
		return err
	}
	change(revision.release)
	if head, err = j.Store.save(ctx, revision.release, revision.Record, false); err != nil {
		return err
	}
	revision.Head = head
	j.History = slices.Clone(j.History)
	j.History[slices.IndexFunc(j.History, func(h Head) bool { return h.Revision == head.Revision })] = head
	return nil
}

// BeginUninstall marks the latest revision as being uninstalled.
func (j *Journal) BeginUninstall(ctx context.Context) error {
	return j.update(ctx, j.History.Latest(), func(rel *release.Release) {
		rel.SetStatus(release.StatusUninstalling, "Deletion in progress (or silently failed)")
		rel.Info.Deleted, rel.Labels = helmtime.Now(), withHold(rel.Labels, j.Hold)
	})
}

// SaveHookRuns stores what the latest revision's hooks have noted, so that a run that takes over after
// this one is killed knows which have succeeded.
func (j *Journal) SaveHookRuns(ctx context.Context) error {
	return j.update(ctx, j.History.Latest(), func(*release.Release) {})
}

// CheckUndisturbed returns an error if another tool has made a revision, or deleted this one, while it
// was underway. The Helm CLI does not know of the lease.
func (j *Journal) CheckUndisturbed(ctx context.Context) error {
	ours := j.History.Latest()
	now, err := j.Store.History(ctx, ours.Namespace, ours.Name)
	switch latest := now.Latest(); {
	case err != nil, latest.Revision == ours.Revision && latest.Touched:
		return err
	case latest.Revision > ours.Revision:
		return result.Errorf(result.CodeOverwritten, "someone deployed revision %d by hand while revision %d was underway; plan again", latest.Revision, ours.Revision)
	}
	return result.Errorf(result.CodeOverwritten, "someone changed or uninstalled the release while revision %d was underway; plan again", ours.Revision)
}

// Succeed marks the latest revision as deployed, and the earlier ones as superseded. Only one that was
// deployed is: a failed one would look as if it had succeeded.
func (j *Journal) Succeed(ctx context.Context) error {
	latest := j.History.Latest()
	for _, head := range j.History {
		if head.Status != StatusDeployed {
			continue
		}
		if err := j.update(ctx, head, func(rel *release.Release) { rel.Info.Status = release.StatusSuperseded }); err != nil {
			return err
		}
	}
	return j.update(ctx, latest, func(rel *release.Release) {
		switch release.Status(latest.Status) { //nolint:exhaustive // a rollback keeps its description
		case release.StatusPendingInstall:
			rel.Info.Description = cmp.Or(j.Release.Description, "Install complete")
		case release.StatusPendingUpgrade:
			rel.Info.Description = cmp.Or(j.Release.Description, "Upgrade complete")
		}
		rel.Info.Status = release.StatusDeployed
	})
}

// Fail marks the latest revision as failed, if it is underway.
func (j *Journal) Fail(ctx context.Context, why string) error {
	if !j.History.Latest().Status.Underway() {
		return nil
	}
	return j.update(ctx, j.History.Latest(), func(rel *release.Release) { rel.SetStatus(release.StatusFailed, why) })
}

// FinishUninstall removes the history, or keeps it to carry a hold.
func (j *Journal) FinishUninstall(ctx context.Context) error {
	if j.Hold == 0 {
		return j.Purge(ctx)
	}
	return j.update(ctx, j.History.Latest(), func(rel *release.Release) {
		rel.SetStatus(release.StatusUninstalled, cmp.Or(j.Release.Description, "Uninstallation complete"))
	})
}

// Purge removes the history. The latest revision goes last, so that a run that is cut off leaves work to see.
func (j *Journal) Purge(ctx context.Context) error { return j.drop(ctx, len(j.History)) }

// Prune drops the revisions past maxHistory, except failed ones whose objects are still to be removed.
func (j *Journal) Prune(ctx context.Context) {
	if j.Release.MaxHistory > 0 {
		// The next apply prunes what this one cannot.
		_ = j.drop(ctx, min(len(j.History)-j.Release.MaxHistory, len(j.History)-len(j.History.Present())))
	}
}

func (j *Journal) drop(ctx context.Context, oldest int) error {
	for range oldest {
		if err := j.Store.remove(ctx, j.History[0]); err != nil {
			return err
		}
		j.History = j.History[1:]
	}
	return nil
}
