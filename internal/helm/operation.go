package helm

import (
	"bytes"
	"cmp"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/kube"
)

// Operation runs Helm's actions on one release, under its lease. Helm decides the order of records,
// hooks, objects and waits; Objects carries out each step on the cluster.
type Operation struct {
	Release *config.Release
	Store   *Store
	Lease   *kube.Lease
	Parser  *Parser
	Objects Objects
	// History was read under the lease. The operation keeps it current.
	History History
	// Hold is the pull request that holds the release afterwards, or zero.
	Hold int

	loaded map[int]*Revision
	// failure is a failed step that Helm goes on after: a write of a record, or a part of an uninstall.
	// After it no revision is marked deployed and no history is purged, so the next run sees work left.
	failure error
}

// Remember spares loading revisions again. The operation may change them.
func (o *Operation) Remember(revisions ...*Revision) {
	if o.loaded == nil {
		o.loaded = map[int]*Revision{}
	}
	for _, revision := range revisions {
		o.loaded[revision.Revision] = revision
	}
}

// Load returns a whole revision.
func (o *Operation) Load(head Head) (*Revision, error) {
	if revision := o.loaded[head.Revision]; revision != nil {
		return revision, nil
	}
	revision, err := o.Store.Load(o.Lease.Cleanup, head)
	if err == nil {
		o.Remember(revision)
	}
	return revision, err
}

// run gives an action its configuration. Helm's actions are never given a context that can end: they
// would return while a goroutine went on writing. Objects fails their next step instead.
func (o *Operation) run(complete func(*release.Release) error, do func(*action.Configuration, *client) error) error {
	o.Remember()
	o.History = slices.Clone(o.History)
	d := &operationDriver{Operation: o, complete: complete}
	c := &client{Operation: o}
	err := do(&action.Configuration{
		Releases: storage.Init(d), KubeClient: c, Capabilities: chartutil.DefaultCapabilities,
		Log: func(string, ...any) {},
	}, c)
	return cmp.Or(err, o.failure)
}

// rendered stands in for Helm's rendering, so that what is stored and applied is exactly what was
// checked: the action gets a chart with no templates, and the manifest from this post-renderer.
type rendered string

func (m rendered) Run(*bytes.Buffer) (*bytes.Buffer, error) {
	return bytes.NewBufferString(string(m)), nil
}

// Deploy installs or upgrades the release to a rendering. An install may follow one that failed.
func (o *Operation) Deploy(r *Rendering, record *Record, install bool) error {
	empty := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: r.chart.Name(), Version: r.chart.Metadata.Version}}
	complete := func(rel *release.Release) error {
		rel.Chart, rel.Config, rel.Hooks, rel.Info.Notes = r.chart, r.values, r.hooks, r.Notes
		record.Format, record.Revision = RecordFormat, rel.Version
		record.FirstDeployed, record.LastDeployed = wholeSeconds(rel.Info.FirstDeployed.Time), wholeSeconds(rel.Info.LastDeployed.Time)
		return writeRecord(rel, record, o.Hold)
	}
	options := o.Release.Options
	err := o.run(complete, func(cfg *action.Configuration, c *client) error {
		if install {
			a := action.NewInstall(cfg)
			a.ReleaseName, a.Namespace, a.PostRenderer, a.Replace = o.Release.Name, o.Release.Namespace, rendered(r.Manifest), true
			a.Wait, a.WaitForJobs, a.Timeout = true, options.WaitForJobs, options.Timeouts.Install
			a.Atomic, a.DisableHooks, a.Description = options.Atomic, options.DisableHooks, options.Description
			c.skipWait = !options.Wait && !options.Atomic
			_, err := a.Run(empty, nil)
			return err
		}
		a := action.NewUpgrade(cfg)
		a.Namespace, a.PostRenderer, a.ResetValues = o.Release.Namespace, rendered(r.Manifest), true
		a.Wait, a.WaitForJobs, a.Timeout = options.Wait, options.WaitForJobs, options.Timeouts.Upgrade
		a.Atomic, a.DisableHooks, a.Description = options.Atomic, options.DisableHooks, options.Description
		a.CleanupOnFail = options.CleanupOnFail
		_, err := a.Run(o.Release.Name, empty, nil)
		return err
	})
	return cmp.Or(err, o.tidy(err == nil))
}

// Rollback returns the release to an earlier revision. The new revision counts as a person's.
func (o *Operation) Rollback(revision int) error {
	options := o.Release.Options
	keepHold := func(rel *release.Release) error {
		rel.Labels = withHold(rel.Labels, o.History.Latest().HeldBy)
		return nil
	}
	err := o.run(keepHold, func(cfg *action.Configuration, _ *client) error {
		a := action.NewRollback(cfg)
		a.Version, a.Wait, a.WaitForJobs, a.Timeout = revision, options.Wait, options.WaitForJobs, options.Timeouts.Upgrade
		a.DisableHooks, a.CleanupOnFail = options.DisableHooks, options.CleanupOnFail
		return a.Run(o.Release.Name)
	})
	if err != nil { // Helm leaves a rollback pending when a hook fails
		_ = o.Abandon("Rollback failed") // the first error matters more
	}
	return cmp.Or(err, o.tidy(err == nil))
}

// Uninstall removes the release. Its history stays only to carry a hold.
func (o *Operation) Uninstall() error {
	options := o.Release.Options
	return o.run(nil, func(cfg *action.Configuration, c *client) error {
		a := action.NewUninstall(cfg)
		a.Timeout, a.DisableHooks, a.Description = options.Timeouts.Uninstall, options.DisableHooks, options.Description
		a.KeepHistory, a.Wait = o.Hold != 0, true
		c.skipWait = !options.Wait
		_, err := a.Run(o.Release.Name)
		return err
	})
}

// Abandon marks as failed a revision that was left underway, so that Helm accepts the next one.
func (o *Operation) Abandon(why string) error {
	head := o.History.Latest()
	if !head.Status.Underway() {
		return nil
	}
	return o.setStatus(head, StatusFailed, why)
}

func (o *Operation) setStatus(head Head, status Status, why string) error {
	revision, err := o.Load(head)
	if err != nil {
		return err
	}
	revision.release.SetStatus(release.Status(status), why)
	return o.run(nil, func(cfg *action.Configuration, _ *client) error { return cfg.Releases.Update(revision.release) })
}

// tidy leaves one deployed revision, and prunes the history. Helm's own pruning would also drop failed
// revisions whose objects are still to be removed.
func (o *Operation) tidy(succeeded bool) error {
	excess := len(o.History) - o.Release.MaxHistory
	for i, head := range slices.Clone(o.History[:len(o.History)-len(o.History.Present())]) {
		if o.Release.MaxHistory > 0 && i < excess {
			if o.Store.remove(o.Lease.Cleanup, head) == nil { // the next apply prunes what this one cannot
				o.History = slices.DeleteFunc(o.History, func(h Head) bool { return h.Revision == head.Revision })
			}
		} else if succeeded && head.Status == StatusDeployed {
			if err := o.setStatus(head, StatusSuperseded, "Superseded"); err != nil {
				return err
			}
		}
	}
	return nil
}
