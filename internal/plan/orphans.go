package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/OWNER/helmbot/internal/config"
)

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
			if p.workOf(r).history.Installed() {
				p.workOf(r).warn(CodeOrphaned, "%s/%s is no longer in %s and is left running; to remove it, list it with state: absent",
					r.Namespace, r.Name, p.Config.Path)
				orphans = append(orphans, r)
			}
		}
	}
	return orphans
}
