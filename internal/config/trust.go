package config

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A proposable section is one of which a pull request may choose a part. A section of any other type
// comes whole from the default branch, so one that is added later is safe without a thought.
type proposable interface {
	// withRulesOf returns the pull request's section, with the part that grants power taken from trusted.
	withRulesOf(trusted *Config) any
	// rules returns that part.
	rules() any
}

// A section that names files has them read from the default branch too.
type namesFiles interface{ files() []string }

// Trust replaces the sections that grant power by those of the default branch, whose checkout must
// outlive c, and returns the names of the sections that differed. With a nil defaultBranch, which has
// no config yet, c keeps those of its clusters that name no server, and loses the rest. A server would
// be sent the job's OIDC token.
//
// A release can then name a cluster or a post-renderer that c no longer has.
func (c *Config) Trust(defaultBranch *Config) (edited []string) {
	trusted := defaultBranch
	if trusted == nil {
		trusted = &Config{found: &findings{}, Root: c.Root, Path: c.Path, Clusters: maps.Clone(c.Clusters)}
		maps.DeleteFunc(trusted.Clusters, func(_ string, cluster Cluster) bool { return cluster.Server != "" })
		trusted.clusterOrder = slices.DeleteFunc(slices.Clone(c.clusterOrder), func(name string) bool { return c.Clusters[name].Server != "" })
	}
	ours, theirs := reflect.ValueOf(c).Elem(), reflect.ValueOf(trusted).Elem()
	for _, field := range reflect.VisibleFields(ours.Type()) {
		name := yamlKey(field)
		if name == "" {
			continue
		}
		section := ours.FieldByIndex(field.Index)
		proposed, inForce := section.Interface(), theirs.FieldByIndex(field.Index).Interface()
		if !sameRules(c, proposed, trusted, inForce) {
			edited = append(edited, name)
		}
		if partly, ok := proposed.(proposable); ok {
			inForce = partly.withRulesOf(trusted)
		}
		section.Set(reflect.ValueOf(inForce))
	}
	c.clusterOrder, c.defaultBranch = trusted.clusterOrder, trusted
	return edited
}

// sameRules compares a section with the default branch's. A file that neither checkout can read is the same in both.
func sameRules(c *Config, proposed any, trusted *Config, inForce any) bool {
	if partly, ok := proposed.(proposable); ok {
		proposed, inForce = partly.rules(), inForce.(proposable).rules()
	}
	section, hasFiles := proposed.(namesFiles)
	if same := reflect.DeepEqual(proposed, inForce); !same || !hasFiles {
		return same
	}
	return !slices.ContainsFunc(section.files(), func(name string) bool {
		ours, _ := c.ReadFile(c.FromRoot(name), MaxFileSize)
		theirs, _ := trusted.ReadFile(trusted.FromRoot(name), MaxFileSize)
		return !bytes.Equal(ours, theirs)
	})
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

func (r Releases) withRulesOf(*Config) any { return r }

func (Releases) rules() any { return nil }

// withRulesOf keeps the entries that only name a URL, which grants nothing.
func (r Repositories) withRulesOf(trusted *Config) any {
	repositories := Repositories{}
	for name, repository := range r {
		repositories[name] = Repository{URL: repository.URL}
	}
	maps.Copy(repositories, trusted.Repositories.privileged())
	return repositories
}

func (r Repositories) rules() any { return r.privileged() }

func (r Repositories) privileged() Repositories {
	found := Repositories{}
	for name, repository := range r {
		if repository.Privileged() {
			found[name] = repository
		}
	}
	return found
}

func (r Repositories) files() (names []string) {
	for _, repository := range r {
		names = append(names, repository.files()...)
	}
	return names
}

func (c Clusters) files() (names []string) {
	for _, cluster := range c {
		names = append(names, nonEmpty(cluster.CAFile)...)
	}
	return names
}

func (p PostRenderers) files() (names []string) {
	for _, renderer := range p {
		names = append(names, renderer.Files()...)
	}
	return names
}

// Files returns the words of the command line that can be files in the repository.
func (p PostRenderer) Files() []string {
	if strings.Contains(p.Command, "/") {
		return append([]string{p.Command}, p.Args...)
	}
	return p.Args
}

func (r Repository) files() []string {
	return nonEmpty(r.CAFile, r.CertFile, r.KeyFile, r.KnownHostsFile)
}

func (r Repository) secrets() []string {
	return nonEmpty(r.UsernameSecret, r.PasswordSecret, r.CertSecret, r.KeySecret)
}

func nonEmpty(all ...string) []string {
	return slices.DeleteFunc(all, func(s string) bool { return s == "" })
}
