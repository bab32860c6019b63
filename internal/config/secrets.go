package config

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// SecretPrefix starts the name of every environment variable that a config can use.
const SecretPrefix = "HELMBOT_SECRET_"

// Secrets are the job's secrets, by name without the prefix. The zero value has none.
type Secrets struct {
	// A function hides the values from fmt, even inside another struct's unexported field.
	all func() map[string]string
}

// NewSecrets returns the given secrets.
func NewSecrets(values map[string]string) Secrets {
	values = maps.Clone(values)
	return Secrets{func() map[string]string { return values }}
}

// TakeSecrets moves the secrets out of the environment, so that no child process inherits them.
func TakeSecrets() Secrets {
	values := map[string]string{}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		if name, ok := strings.CutPrefix(key, SecretPrefix); ok {
			values[name] = value
			_ = os.Unsetenv(key) // It fails only for a name that the environment cannot hold.
		}
	}
	return NewSecrets(values)
}

// Get returns a secret, and whether its variable is set at all.
func (s Secrets) Get(name string) (value string, set bool) {
	if s.all != nil {
		value, set = s.all()[name]
	}
	return value, set
}

// Values returns the secrets that are not empty, sorted, for masking.
func (s Secrets) Values() []string {
	if s.all == nil {
		return nil
	}
	return nonEmpty(slices.Sorted(maps.Values(s.all()))...)
}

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
