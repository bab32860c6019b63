package helm

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
)

// operationDriver is Helm's storage for one operation. It answers from the history that was read
// under the lease, and makes up for the failed writes that Helm's actions ignore.
type operationDriver struct {
	*Operation
	// complete, if set, finishes the first revision that the action creates.
	complete func(*release.Release) error
}

var _ driver.Driver = (*operationDriver)(nil)

func (d *operationDriver) Name() string { return "helmbot" }

func (d *operationDriver) find(key string) int {
	return slices.IndexFunc(d.History, func(h Head) bool { return objectName(h.Name, h.Revision) == key })
}

func (d *operationDriver) Get(key string) (*release.Release, error) {
	i := d.find(key)
	if i < 0 {
		return nil, driver.ErrReleaseNotFound
	}
	revision, err := d.Load(d.History[i])
	if err != nil {
		return nil, err
	}
	return revision.release, nil
}

// Query loads the revisions that an action can work on. Of the rest it gives number and status only.
func (d *operationDriver) Query(labels map[string]string) ([]*release.Release, error) {
	var found []*release.Release
	for i, head := range d.History {
		if status, ok := labels["status"]; ok && Status(status) != head.Status {
			continue
		}
		rel := &release.Release{Name: head.Name, Namespace: head.Namespace, Version: head.Revision, Info: &release.Info{Status: release.Status(head.Status)}}
		if i == len(d.History)-1 || head.Status == StatusDeployed {
			var err error
			if rel, err = d.Get(objectName(head.Name, head.Revision)); err != nil {
				return nil, err
			}
		}
		found = append(found, rel)
	}
	if len(found) == 0 {
		return nil, driver.ErrReleaseNotFound
	}
	return found, nil
}

func (d *operationDriver) List(filter func(*release.Release) bool) ([]*release.Release, error) {
	all, err := d.Query(nil)
	return slices.DeleteFunc(all, func(rel *release.Release) bool { return !filter(rel) }), err
}

func (d *operationDriver) Create(_ string, rel *release.Release) error {
	if err := d.Lease.Work.Err(); err != nil {
		return fmt.Errorf("no new revision was begun: %w", err)
	}
	complete := d.complete
	if d.complete = nil; complete == nil {
		complete = d.completeAtomicRollback
	}
	if err := complete(rel); err != nil {
		return err
	}
	revision, err := newRevision(Head{}, rel)
	if err != nil {
		return err
	}
	if revision.Head, err = d.Store.save(d.Lease.Cleanup, rel, revision.Record, true); err != nil {
		return err
	}
	d.History = append(d.History, revision.Head)
	d.loaded[rel.Version] = revision
	return nil
}

// completeAtomicRollback makes the rollback of a failed upgrade helmbot's own if its target was, so
// that it is not taken for a person's, which would pause the release.
func (d *operationDriver) completeAtomicRollback(rel *release.Release) error {
	target := d.History.Present()[0]
	record, err := readRecord(rel)
	if err != nil || record == nil || !target.Own {
		return err
	}
	record.Revision = rel.Version
	return writeRecord(rel, record, target.HeldBy)
}

func (d *operationDriver) Update(key string, rel *release.Release) error {
	i := d.find(key)
	if i < 0 {
		return driver.ErrReleaseNotFound
	}
	was, now := d.History[i].Status, Status(rel.Info.Status)
	switch {
	case was == now: // Helm rewrites the record around each hook
		return nil
	case now == StatusSuperseded && was != StatusDeployed: // that would make it look as if it had succeeded
		rel.Info.Status = release.Status(was)
		return nil
	case (now == StatusDeployed || now == StatusUninstalled) && d.failure != nil:
		return d.failure
	case now == StatusUninstalling || now == StatusUninstalled:
		rel.Labels = withHold(rel.Labels, d.Hold)
	}
	revision := d.loaded[rel.Version]
	head, err := d.Store.save(d.Lease.Cleanup, rel, revision.Record, false)
	if err != nil {
		d.failure = err
		return err
	}
	d.History[i], revision.Head = head, head
	return nil
}

func (d *operationDriver) Delete(key string) (*release.Release, error) {
	i := d.find(key)
	if i < 0 {
		return nil, driver.ErrReleaseNotFound
	}
	if d.failure != nil {
		return nil, d.failure
	}
	if err := d.Store.remove(d.Lease.Cleanup, d.History[i]); err != nil {
		return nil, err
	}
	d.History = slices.Delete(d.History, i, i+1)
	return nil, nil
}
