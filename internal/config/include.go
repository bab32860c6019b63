package config

import (
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
)

// maxIncluded limits the files that a config includes.
const maxIncluded = 2000

// shared holds the sections that the root file and an included file can both have. None grants power.
type shared struct {
	Vars     *node `yaml:"vars"`
	Defaults *node `yaml:"defaults"`
	Releases *node `yaml:"releases"`
}

// A source is a file of releases, with all that they inherit.
type source struct {
	// defaults and vars have the root file's section first.
	defaults, vars []*node
	releases       []*node
	// merged keeps the results of varsOf.
	merged map[string]*node
}

// varsOf returns the vars that the file's releases see on a cluster.
func (s *source) varsOf(cluster string) *node {
	vars, done := s.merged[cluster]
	if done {
		return vars
	}
	for _, section := range s.vars {
		for _, key := range []string{AllClusters, cluster} {
			if own := section.get(key); own.isMap() {
				vars = merge(vars, own, true)
			}
		}
	}
	s.merged[cluster] = vars
	return vars
}

// newSource checks the outline of a file's sections, and lays them over those of the root file.
func (l *loader) newSource(root *source, file shared) *source {
	s := &source{defaults: slices.Clone(root.defaults), vars: slices.Clone(root.vars), merged: map[string]*node{}}
	if l.faults.collection(file.Vars, yaml.MappingNode) {
		l.checkVars(file.Vars)
		s.vars = append(s.vars, file.Vars)
	}
	if l.faults.collection(file.Defaults, yaml.MappingNode) {
		l.checkDefaults(file.Defaults)
		s.defaults = append(s.defaults, file.Defaults.without("name"))
	}
	if l.faults.collection(file.Releases, yaml.SequenceNode) {
		s.releases = slices.DeleteFunc(slices.Clone(file.Releases.items), func(n *node) bool { return !l.faults.expect(n, yaml.MappingNode) })
	}
	return s
}

func (l *loader) checkVars(vars *node) {
	for _, e := range vars.entries {
		switch {
		case !e.value.isNull() && !e.value.isMap():
			l.faults.reject(e.value, `vars is keyed by cluster; put those for all clusters under "*"`)
		case e.key.text != AllClusters:
			l.isCluster(e.key)
		}
		if e.value.isMap() {
			l.faults.collection(e.value, yaml.MappingNode)
		}
	}
}

// checkDefaults finds the faults in defaults that every release overrides, or that none inherits yet.
func (l *loader) checkDefaults(defaults *node) {
	l.rejectKeys(defaults, "a release's name cannot have a default", "name")
	layers := []*node{defaults}
	if clusters := defaults.get("clusters"); clusters.isMap() {
		l.clusterEntries(clusters, nil)
		for _, e := range clusters.entries {
			layers = append(layers, e.value)
		}
	}
	dry := &expander{faults: l.faults, budget: &l.budget, dry: true}
	for _, layer := range layers {
		if layer.isMap() {
			l.partial = append(l.partial, decodeRelease(l.faults, dry.expand(layer.without("clusters"))))
		}
	}
}

// include reads the files that the patterns match, each once.
func (l *loader) include(root *source, patterns []string, written settings) []*source {
	var sources []*source
	seen := map[string]bool{l.Path: true}
	for i, pattern := range patterns {
		place := item("include", i)
		check := checker{l.faults, written}
		for _, name := range l.match(pattern, check, place) {
			if seen[name] || l.budget.exhausted() {
				continue
			}
			if seen[name] = true; len(seen) > maxIncluded+1 {
				check.fail(place, "more than the limit of %d included files", maxIncluded)
				return sources
			}
			data, err := l.ReadFile(name, MaxFileSize)
			if err != nil {
				check.fail(place, "%v", err)
			} else if document := l.parse(name, data); document != nil {
				sources = append(sources, l.newSource(root, l.includedSections(document)))
			}
		}
	}
	return sources
}

// match returns the files that a pattern names, sorted, from the repository's root.
func (l *loader) match(pattern string, check checker, place string) []string {
	if !check.require(pattern, place) || !check.file(l.Config, pattern, place) {
		return nil
	}
	// The config's own directory is no pattern, whatever its name holds.
	base, rest := doublestar.SplitPattern(path.Clean(pattern))
	base = l.FromRoot(base)
	dir, err := l.Resolve(base)
	if err != nil {
		check.fail(place, "%v", err)
		return nil
	}
	names, err := doublestar.Glob(os.DirFS(dir), rest, doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	switch {
	case err != nil:
		check.fail(place, "%q: %v", pattern, err)
	case len(names) == 0:
		check.fail(place, "%q matches no file", pattern)
	}
	for i, name := range names {
		names[i] = path.Join(base, name)
	}
	slices.Sort(names)
	return names
}

func (l *loader) includedSections(document *node) (file shared) {
	allowed := fieldsByKey(reflect.TypeFor[shared]())
	rootOnly := slices.DeleteFunc(keys(fieldsByKey(reflect.TypeFor[rootFile]())), func(key string) bool { return allowed[key] != nil })
	l.rejectKeys(document, "only "+l.Path+" can have this section; an included file has "+strings.Join(keys(allowed), ", "), rootOnly...)
	decodeMap(l.faults, document.without(rootOnly...), &file)
	return file
}
