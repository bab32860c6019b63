package config

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// Trust replaces the sections that grant power by those of the default branch, whose checkout must
// outlive c, and returns the names of the sections that differed. With a nil defaultBranch, which has
// no config yet, c keeps its clusters and loses the rest.
//
// A release can then name a cluster or a post-renderer that c no longer has.
func (c *Config) Trust(defaultBranch *Config) (edited []string) {
	trusted := defaultBranch
	if trusted == nil {
		trusted = &Config{Root: c.Root, Path: c.Path, Clusters: c.Clusters}
	}
	sameRepository := func(a, b Repository) bool { return a == b && c.sameFiles(trusted, a.files()) }
	sameCommand := func(a, b PostRenderer) bool {
		return a.Command == b.Command && slices.Equal(a.Args, b.Args) && a.Secret == b.Secret && a.Hooks == b.Hooks &&
			c.sameFiles(trusted, a.Files())
	}
	sameCluster := func(a, b Cluster) bool { return a == b && (defaultBranch == nil || c.sameFiles(trusted, nonEmpty(a.CAFile))) }
	for _, section := range []struct {
		name string
		same bool
	}{
		{"policy", maps.Equal(c.Policy, trusted.Policy)},
		{"clusters", maps.EqualFunc(c.Clusters, trusted.Clusters, sameCluster)},
		{"repositories", maps.EqualFunc(c.privilegedRepositories(), trusted.privilegedRepositories(), sameRepository)},
		{"postRenderers", maps.EqualFunc(c.PostRenderers, trusted.PostRenderers, sameCommand)},
		{"schemaHosts", slices.Equal(c.SchemaHosts, trusted.SchemaHosts)},
		{"public", slices.Equal(c.Public, trusted.Public)},
	} {
		if !section.same {
			edited = append(edited, section.name)
		}
	}

	// An entry that only names a URL grants nothing, so a pull request may add one.
	repositories := map[string]Repository{}
	for name, r := range c.Repositories {
		repositories[name] = Repository{URL: r.URL}
	}
	maps.Copy(repositories, trusted.privilegedRepositories())

	c.Policy, c.Clusters, c.Repositories = trusted.Policy, trusted.Clusters, repositories
	c.PostRenderers, c.SchemaHosts, c.Public = trusted.PostRenderers, trusted.SchemaHosts, trusted.Public
	c.defaultBranch = trusted
	return edited
}

// Trusted returns the config in whose checkout the files of Clusters, Repositories and PostRenderers are read.
func (c *Config) Trusted() *Config {
	if c.defaultBranch != nil {
		return c.defaultBranch
	}
	return c
}

// PolicyFor returns the policy of a cluster.
func (c *Config) PolicyFor(cluster string) Policy {
	for _, key := range []string{cluster, AllClusters} {
		if policy, ok := c.Policy[key]; ok {
			return policy
		}
	}
	return defaultPolicy()
}

func (c *Config) privilegedRepositories() map[string]Repository {
	found := maps.Clone(c.Repositories)
	maps.DeleteFunc(found, func(_ string, r Repository) bool { return !r.Privileged() })
	return found
}

// sameFiles counts a file that neither checkout can read as the same in both.
func (c *Config) sameFiles(other *Config, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		ours, _ := c.ReadFile(c.FromRoot(name), MaxFileSize)
		theirs, _ := other.ReadFile(other.FromRoot(name), MaxFileSize)
		return !bytes.Equal(ours, theirs)
	})
}

// Files returns the words of the command line that can be files in the repository.
func (p PostRenderer) Files() []string {
	if strings.Contains(p.Command, "/") {
		return append([]string{p.Command}, p.Args...)
	}
	return p.Args
}

func (r Repository) files() []string { return nonEmpty(r.CAFile, r.CertFile, r.KeyFile) }

func (r Repository) secrets() []string {
	return nonEmpty(r.UsernameSecret, r.PasswordSecret, r.CertSecret, r.KeySecret)
}

func nonEmpty(all ...string) []string {
	return slices.DeleteFunc(all, func(s string) bool { return s == "" })
}
