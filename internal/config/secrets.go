package config

import (
	"fmt"
	"slices"
	"strings"
)

// SecretNames lists the secrets that the repositories, and the releases on a cluster, need.
// An empty cluster means all of them.
func (c *Config) SecretNames(cluster string) []string {
	var names []string
	for _, r := range c.Repositories {
		names = append(names, r.secrets()...)
	}
	for _, r := range c.Releases {
		if r.State == StateAbsent || cluster != "" && r.Cluster != cluster {
			continue
		}
		for _, w := range r.WriteOnly {
			names = append(names, w.Secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SharedSecretConflicts returns an error for each of one run's releases that takes a secret which the
// run would send to several clusters, unless every entry for that secret is marked shared.
func SharedSecretConflicts(releases []*Release) map[Key]error {
	releases = filter(releases, func(r *Release) bool { return r.State != StateAbsent })
	clusters, unshared := map[string]map[string]bool{}, map[string]bool{}
	for _, r := range releases {
		for _, w := range r.WriteOnly {
			if clusters[w.Secret] == nil {
				clusters[w.Secret] = map[string]bool{}
			}
			clusters[w.Secret][r.Cluster] = true
			unshared[w.Secret] = unshared[w.Secret] || !w.Shared
		}
	}
	conflicts := map[Key]error{}
	for _, r := range releases {
		for _, path := range keys(r.WriteOnly) {
			if name := r.WriteOnly[path].Secret; unshared[name] && len(clusters[name]) > 1 {
				conflicts[r.Key()] = fmt.Errorf("secret %s would go to clusters %s in one run: give each its own secret, "+
					"run one cluster at a time, or set shared: true on every entry", name, strings.Join(keys(clusters[name]), " and "))
				break
			}
		}
	}
	return conflicts
}
