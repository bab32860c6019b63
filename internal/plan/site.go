package plan

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// Site is one cluster of the config, with its release records.
type Site struct {
	Cluster *kube.Cluster
	Store   *helm.Store
}

// Site returns a cluster's connection, which all of its releases share.
func (p *Planner) Site(name string) (*Site, error) {
	return p.sites.get(name, func() (*Site, error) {
		settings, ok := p.Config.Clusters[name]
		if !ok {
			return nil, fmt.Errorf("cluster %s is not in the default branch's config; merge its entry first", name)
		}
		cluster, err := kube.Connect(p.Kubeconfig, settings)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
		return &Site{Cluster: cluster, Store: &helm.Store{Cluster: cluster, ConfigMaps: settings.Driver == "configmap"}}, nil
	})
}

// manyReleases is how many on one cluster make it likely that one has changed.
const manyReleases = 10

// discoverEarly starts the discovery of clusters with many releases, without waiting for it. Only a
// changed release needs it, but would then wait two round trips for it.
func (p *Planner) discoverEarly(ctx context.Context, releases []*config.Release) {
	counts := map[string]int{}
	for _, r := range releases {
		if counts[r.Cluster]++; counts[r.Cluster] != manyReleases {
			continue
		}
		go func() {
			ctx, cancel := context.WithTimeout(ctx, r.Timeouts.Read)
			defer cancel()
			if site, err := p.Site(r.Cluster); err == nil {
				_, _ = site.Cluster.Catalog(ctx) // a release that needs it asks again, and reports the error
			}
		}()
	}
}

// historyFunc returns a release's history.
type historyFunc func(ctx context.Context, site *Site, namespace, name string) (helm.History, error)

func freshHistory(ctx context.Context, site *Site, namespace, name string) (helm.History, error) {
	return site.Store.History(ctx, namespace, name)
}

// knownHistory answers with the outcome of a read that has been made already.
func knownHistory(history helm.History, err error) historyFunc {
	return func(context.Context, *Site, string, string) (helm.History, error) { return history, err }
}

// snapshot lists each namespace's records once, for all of its releases.
type snapshot struct {
	namespaces memo[siteNamespace, map[string]helm.History]
}

type siteNamespace struct {
	site      *Site
	namespace string
}

func (s *snapshot) namespace(ctx context.Context, site *Site, namespace string) (map[string]helm.History, error) {
	return s.namespaces.get(siteNamespace{site, namespace}, func() (map[string]helm.History, error) {
		return site.Store.Namespace(ctx, namespace)
	})
}

func (s *snapshot) history(ctx context.Context, site *Site, namespace, name string) (helm.History, error) {
	histories, err := s.namespace(ctx, site, namespace)
	return histories[name], err
}
