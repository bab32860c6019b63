package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads the config at path, which is absolute or relative to root, and the files that it includes.
// If the config is missing, the error wraps fs.ErrNotExist; faults in it are joined Errors. Values files
// and charts are read later.
func Load(root, path string) (*Config, error) {
	c, err := locate(root, path)
	if err != nil {
		return nil, err
	}
	data, err := c.ReadFile(c.Path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return load(c, data)
}

// Parse is Load for a file whose content is data.
func Parse(root, path string, data []byte) (*Config, error) {
	c, err := locate(root, path)
	if err != nil {
		return nil, err
	}
	return load(c, data)
}

func locate(root, path string) (*Config, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if filepath.IsAbs(path) {
		if path, err = filepath.Rel(root, path); err != nil {
			return nil, err
		}
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	return &Config{Root: root, Path: filepath.ToSlash(filepath.Clean(path)), found: &findings{}}, nil
}

// rootFile holds the sections of helmbot.yaml. Those outside Config are gone once the releases are merged.
type rootFile struct {
	*Config
	Include  []string `yaml:"include"`
	Vars     *node    `yaml:"vars"`
	Defaults *node    `yaml:"defaults"`
	Releases *node    `yaml:"releases"`
}

// A loader fills one Config.
type loader struct {
	*Config
	faults *faults
	budget budget
	// partial holds each layer of defaults as if it were a release, to be checked by itself.
	partial []*Release
}

func load(c *Config, data []byte) (*Config, error) {
	l := &loader{Config: c, faults: &faults{}}
	file := rootFile{Config: c}
	document := l.parse(c.Path, data)
	sections := decodeMap(l.faults, document, &file)
	if len(c.Clusters) == 0 {
		c.Clusters = Clusters{DefaultCluster: defaultCluster()}
	} else {
		for _, e := range document.get("clusters").entries {
			c.clusterOrder = append(c.clusterOrder, e.key.text)
		}
	}
	root := l.newSource(&source{}, shared{file.Vars, file.Defaults, file.Releases})
	for _, s := range append([]*source{root}, l.include(root, file.Include, sections)...) {
		l.addReleases(s)
	}

	// Each pass relies on the one before, whose faults would only echo in it.
	if len(l.faults.list) == 0 {
		validate(c, checker{l.faults, sections}, l.partial)
	}
	if len(l.faults.list) == 0 {
		link(c, l.faults)
	}
	if err := l.faults.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// parse returns a config file's sections, or nil. Keys that start with "x-" are left out: they hold anchors.
func (l *loader) parse(name string, data []byte) *node {
	document, err := parseYAML(name, data)
	if l.faults.keep(Errors(err)...); document == nil {
		return nil
	}
	if document.Kind == yaml.MappingNode {
		var kept []*yaml.Node
		for pair := range slices.Chunk(document.Content, 2) {
			if !strings.HasPrefix(pair[0].Value, "x-") {
				kept = append(kept, pair...)
			}
		}
		document.Content = kept
	}
	sections := parser{name, l.faults}.document(document)
	sections.walk(func(n *node) bool { return l.budget.spend(l.faults, n, len(n.text)) })
	return sections
}

func (l *loader) addReleases(s *source) {
	for _, written := range s.releases {
		if l.faults.full() {
			return
		}
		for _, d := range l.declare(s, written) {
			if len(l.Releases) == maxEntries {
				l.faults.reject(written, "more than the limit of %d releases", maxEntries)
				return
			}
			if l.budget.exhausted() || l.faults.full() {
				return
			}
			l.Releases = append(l.Releases, d.resolve(l.faults, &l.budget))
		}
	}
}
