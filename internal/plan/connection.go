package plan

import (
	"context"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/result"
)

// Connection is one cluster of the config, with its release records.
type Connection struct {
	Cluster *kube.Cluster
	Store   *helm.Store
}

// Connect returns a cluster's connection, which all of its releases share. Its errors are public.
func (p *Planner) Connect(name string) (*Connection, error) {
	return p.connections.Get(context.Background(), name, func() (*Connection, error) {
		settings, ok := p.Config.Clusters[name]
		if !ok {
			return nil, result.Errorf(result.CodeCluster, "cluster %s is not in the default branch's config; merge its entry first", name)
		}
		cluster, err := kube.Connect(p.Kubeconfig, settings)
		if err != nil {
			return nil, result.Errorf(result.CodeCluster, "cluster %s: %v", name, err)
		}
		return &Connection{Cluster: cluster, Store: &helm.Store{Cluster: cluster, ConfigMaps: settings.Driver == "configmap"}}, nil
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
			if connection, err := p.Connect(r.Cluster); err == nil {
				_, _ = connection.Cluster.Catalog(ctx) // a release that needs it asks again, and reports the error
			}
		}()
	}
}

// historyFunc returns a release's history.
type historyFunc func(ctx context.Context, c *Connection, namespace, name string) (helm.History, error)

func freshHistory(ctx context.Context, c *Connection, namespace, name string) (helm.History, error) {
	return c.Store.History(ctx, namespace, name)
}

// knownHistory answers with the outcome of a read that has been made already.
func knownHistory(history helm.History, err error) historyFunc {
	return func(context.Context, *Connection, string, string) (helm.History, error) { return history, err }
}

// snapshot lists each namespace's records once, for all of its releases.
type snapshot struct {
	namespaces memo.Map[connectedNamespace, map[string]helm.History]
}

type connectedNamespace struct {
	connection *Connection
	namespace  string
}

func (s *snapshot) namespace(ctx context.Context, c *Connection, namespace string) (map[string]helm.History, error) {
	histories, err := s.namespaces.Get(ctx, connectedNamespace{c, namespace}, func() (map[string]helm.History, error) {
		return c.Store.Namespace(ctx, namespace)
	})
	return histories, kube.Failure("list the release records", err)
}

func (s *snapshot) history(ctx context.Context, c *Connection, namespace, name string) (helm.History, error) {
	histories, err := s.namespace(ctx, c, namespace)
	return histories[name], err
}
