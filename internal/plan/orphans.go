package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
)

// Managed returns every release that this repository and config have on a cluster, whether or not the
// config still lists it. Credentials that cannot list all namespaces find those in the namespaces that
// the config names.
func (p *Planner) Managed(ctx context.Context, cluster string) ([]*result.Release, error) {
	return p.managed(ctx, &snapshot{}, cluster, func(config.Key) bool { return true })
}

func (p *Planner) managed(ctx context.Context, snapshot *snapshot, cluster string, wanted func(config.Key) bool) ([]*result.Release, error) {
	connection, err := p.Connect(cluster)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	if p.Origin.Repository != "" { // without one, another checkout's config would pass for this one
		namespaces, _ = connection.Store.Namespaces(ctx, p.owner())
	}
	for _, r := range p.Config.Releases {
		if r.Cluster == cluster {
			namespaces = append(namespaces, r.Namespace)
		}
	}
	slices.Sort(namespaces)
	type found struct {
		releases []*result.Release
		err      error
	}
	var all []*result.Release
	for _, in := range parallel.Each(slices.Compact(namespaces), func(namespace string) (f found) {
		histories, err := snapshot.namespace(ctx, connection, namespace)
		for _, name := range slices.Sorted(maps.Keys(histories)) {
			if key := (config.Key{Cluster: cluster, Namespace: namespace, Name: name}); p.owns(histories[name].Latest()) && wanted(key) {
				observed, _, err := p.observe(ctx, key, snapshot.history)
				if f.err = cmp.Or(f.err, err); err == nil && !p.onOtherCluster(observed, cluster) {
					f.releases = append(f.releases, describe(key, observed))
				}
			}
		}
		f.err = cmp.Or(f.err, err)
		return f
	}) {
		all, err = append(all, in.releases...), cmp.Or(err, in.err)
	}
	return all, err
}

func (p *Planner) owns(latest helm.Head) bool {
	return latest.Owner == p.owner().Label() || (latest.Summary != nil && latest.Summary.Owner.Is(p.owner()))
}

// onOtherCluster reports whether a release was deployed under another of the config's names for the same cluster.
func (p *Planner) onOtherCluster(observed Observed, cluster string) bool {
	summary := cmp.Or(observed.History.Latest().Summary, observed.Own)
	if summary == nil || summary.Cluster == cluster {
		return false
	}
	_, listed := p.Config.Clusters[summary.Cluster]
	return listed
}

// orphans finds the releases that the config has dropped, on the clusters that a plan covers in full.
func (p *Planner) orphans(ctx context.Context, snapshot *snapshot, planned []*config.Release) []*result.Release {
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
	var orphans []*result.Release
	for _, cluster := range slices.Sorted(maps.Keys(p.Config.Clusters)) {
		if !covered[cluster] && len(planned) < len(p.Config.Releases) {
			continue
		}
		// The cluster's releases report it if it cannot be read.
		found, _ := p.managed(ctx, snapshot, cluster, func(key config.Key) bool { return !listed[key] })
		for _, r := range found {
			if r.Deployed.Status != string(helm.StatusUninstalled) {
				r.Warnings = append(r.Warnings, result.Findingf(result.CodeOrphaned,
					"%s/%s is no longer in %s and is left running; to remove it, list it with state: absent", r.Namespace, r.Name, p.Config.Path))
				orphans = append(orphans, r)
			}
		}
	}
	return orphans
}
