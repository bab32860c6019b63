package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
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

// Status describes what is deployed, with its values and notes.
func (p *Planner) Status(ctx context.Context, releases []*config.Release) *Plan {
	snapshot := &snapshot{}
	unordered := func(*config.Release) []config.Key { return nil }
	return newPlan(InOrder(releases, p.Concurrency, unordered, func(r *config.Release, _ []*Release) *Release {
		w := p.newWork(r, nil)
		ctx, cancel := context.WithTimeout(ctx, r.Timeouts.Read)
		defer cancel()
		if err := w.readStatus(ctx, snapshot.history); err != nil {
			w.fail(err)
		}
		return w.out
	}))
}

func (w *work) readStatus(ctx context.Context, history historyFunc) error {
	if err := w.readDeployed(ctx, history); err != nil || !w.history.Installed() {
		return err
	}
	revision, err := w.load(ctx, w.history.Latest())
	if err == nil {
		w.out.Metadata = MetadataOf(w.release, revision)
	}
	return err
}

// MetadataOf describes a revision, with its secrets cloaked. Of one that helmbot did not make,
// every value could be a secret.
func MetadataOf(r *config.Release, revision *helm.Revision) Metadata {
	m := Metadata{
		Revision: new(revision.Revision), Status: new(string(revision.Status)),
		FirstDeployed: new(revision.FirstDeployed), LastDeployed: new(revision.LastDeployed),
		Values: config.CloneValues(revision.Values),
	}
	record := revision.Record
	if record == nil {
		for _, path := range leaves(nil, revision.Values) {
			path.Set(m.Values, diff.Hidden)
		}
		return m
	}
	m.Commit, m.PR, m.Notes = record.Commit, record.PR, record.Notes
	for _, text := range slices.AppendSeq(slices.Collect(maps.Keys(record.WriteOnly)), maps.Keys(r.WriteOnly)) {
		if path, err := config.ParsePath(text); err == nil {
			if _, set := path.Get(m.Values); set {
				path.Set(m.Values, diff.Sensitive)
			}
		}
	}
	return m
}

// leaves returns the sorted paths of the values that are no maps.
func leaves(at config.Path, values map[string]any) []config.Path {
	var paths []config.Path
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := append(slices.Clip(at), config.Step{Key: key})
		if inner, ok := values[key].(map[string]any); ok {
			paths = append(paths, leaves(path, inner)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// Deployments returns every release that this repository and config have on a cluster, whether or
// not the config still lists it. Credentials that cannot list all namespaces find those in the
// namespaces that the config names.
func (p *Planner) Deployments(ctx context.Context, cluster string) ([]*Release, error) {
	return p.deployments(ctx, &snapshot{}, cluster, func(config.Key) bool { return true })
}

func (p *Planner) deployments(ctx context.Context, snapshot *snapshot, cluster string, wanted func(config.Key) bool) ([]*Release, error) {
	site, err := p.Site(cluster)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	if p.Origin.Repository != "" { // without one, another checkout's config would pass for this one
		namespaces, _ = site.Store.Namespaces(ctx, p.owner())
	}
	for _, r := range p.Config.Releases {
		if r.Cluster == cluster {
			namespaces = append(namespaces, r.Namespace)
		}
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	found, errs := make([][]*Release, len(namespaces)), make([]error, len(namespaces))
	var all sync.WaitGroup
	for i, namespace := range namespaces {
		all.Go(func() { found[i], errs[i] = p.deploymentsIn(ctx, snapshot, site, cluster, namespace, wanted) })
	}
	all.Wait()
	return slices.Concat(found...), cmp.Or(errs...)
}

func (p *Planner) deploymentsIn(ctx context.Context, snapshot *snapshot, site *Site, cluster, namespace string,
	wanted func(config.Key) bool,
) ([]*Release, error) {
	histories, err := snapshot.namespace(ctx, site, namespace)
	var found []*Release
	for _, name := range slices.Sorted(maps.Keys(histories)) {
		r := &config.Release{Cluster: cluster, Namespace: namespace, Name: name}
		if histories[name].Latest().Owner != p.owner().Label() || !wanted(r.Key()) {
			continue
		}
		w := p.newWork(r, nil)
		if err := w.readDeployed(ctx, snapshot.history); err != nil {
			return nil, err
		}
		// Two of the config's clusters can be one.
		if summary := cmp.Or(w.history.Latest().Summary, w.own); summary != nil && summary.Cluster != cluster {
			if _, listed := p.Config.Clusters[summary.Cluster]; listed {
				continue
			}
		}
		found = append(found, w.out)
	}
	return found, err
}

// orphans finds the releases that the config has dropped, on the clusters that a plan covers in full.
func (p *Planner) orphans(ctx context.Context, snapshot *snapshot, planned []*config.Release) []*Release {
	left, listed := map[string]int{}, map[config.Key]bool{}
	for _, r := range p.Config.Releases {
		left[r.Cluster]++
		listed[r.Key()] = true
	}
	covered, limit := map[string]bool{}, time.Duration(0)
	for _, r := range planned {
		limit = max(limit, r.Timeouts.Read)
		left[r.Cluster]--
		covered[r.Cluster] = left[r.Cluster] == 0
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(limit, time.Minute))
	defer cancel()
	var orphans []*Release
	for _, cluster := range slices.Sorted(maps.Keys(p.Config.Clusters)) {
		if !covered[cluster] && len(planned) < len(p.Config.Releases) {
			continue
		}
		// The cluster's releases report it if it cannot be read.
		found, _ := p.deployments(ctx, snapshot, cluster, func(key config.Key) bool { return !listed[key] })
		for _, r := range found {
			if r.work.history.Installed() {
				r.work.warn(CodeOrphaned, "%s/%s is no longer in %s and is left running; to remove it, list it with state: absent",
					r.Namespace, r.Name, p.Config.Path)
				r.work = nil
				orphans = append(orphans, r)
			}
		}
	}
	return orphans
}
