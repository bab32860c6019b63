package config

import (
	"cmp"
	"path/filepath"
	"reflect"
	"time"

	"go.yaml.in/yaml/v3"
)

// Load reads the config at path, which is absolute or relative to root. If the file is missing, the
// error wraps fs.ErrNotExist; faults in it are joined Errors. The files that it names are read later.
func Load(root, path string) (*Config, error) {
	c, err := locate(root, path)
	if err != nil {
		return nil, err
	}
	data, err := c.ReadFile(c.Path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return c.parse(data)
}

// Parse is Load for a file whose content is data.
func Parse(root, path string, data []byte) (*Config, error) {
	c, err := locate(root, path)
	if err != nil {
		return nil, err
	}
	return c.parse(data)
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
	return &Config{Root: root, Path: filepath.ToSlash(filepath.Clean(path))}, nil
}

func (c *Config) parse(data []byte) (*Config, error) {
	document, err := parseYAML(c.Path, data)
	if err != nil {
		return nil, err
	}
	c.Defaults.Options = Options{Wait: true, Timeout: 5 * time.Minute, MaxHistory: 10, CRDs: CRDsUpgrade, State: StatePresent}
	d := &decoder{file: c.Path, lines: map[string]int{}}
	if document != nil {
		d.lines[""] = document.Line
		c.decode(d, document)
	}
	// Each pass relies on the one before, whose faults would only echo in it.
	for _, pass := range []func(*decoder){c.validate, c.link} {
		if len(d.faults) == 0 {
			pass(d)
		}
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// decode reads the releases last, as they start from the defaults wherever those are written.
func (c *Config) decode(d *decoder, document *yaml.Node) {
	file := struct {
		*Config
		Releases yaml.Node `yaml:"releases"`
	}{Config: c}
	d.fields(document, reflect.ValueOf(&file).Elem(), "")
	d.each(&file.Releases, "releases", func(n *yaml.Node, place string) {
		r := &Release{Namespace: c.Defaults.Namespace, Cluster: c.Defaults.Cluster, Options: c.Defaults.Options, Line: d.lines[place]}
		r.Timeout, r.Timeouts = 0, Timeouts{}
		d.fields(n, reflect.ValueOf(r).Elem(), place)
		r.inheritTimeouts(c.Defaults.Options)
		c.Releases = append(c.Releases, r)
	})
}

// inheritTimeouts takes each timeout from the most specific setting; a release's own come first.
func (o *Options) inheritTimeouts(defaults Options) {
	pick := func(own, inherited time.Duration) time.Duration {
		return cmp.Or(own, o.Timeout, inherited, defaults.Timeout)
	}
	o.Timeouts = Timeouts{
		Install:   pick(o.Timeouts.Install, defaults.Timeouts.Install),
		Upgrade:   pick(o.Timeouts.Upgrade, defaults.Timeouts.Upgrade),
		Uninstall: pick(o.Timeouts.Uninstall, defaults.Timeouts.Uninstall),
		// A short timeout is meant for waiting, and must not cut a plan off.
		Read: cmp.Or(o.Timeouts.Read, defaults.Timeouts.Read, 5*time.Minute),
	}
	o.Timeout = cmp.Or(o.Timeout, defaults.Timeout)
}

func defaultCluster() Cluster { return Cluster{Driver: "secret"} }

func (c *Cluster) decode(d *decoder, n *yaml.Node, place string) {
	*c = defaultCluster()
	d.fields(n, reflect.ValueOf(c).Elem(), place)
}

func defaultPolicy() Policy { return Policy{Apply: "comment", Permission: "write", Approvals: 1} }

func (p *Policy) decode(d *decoder, n *yaml.Node, place string) {
	*p = defaultPolicy()
	if n.Kind == yaml.ScalarNode && !isNull(n) {
		d.fail(place, `policy is keyed by cluster; put settings for all clusters under "*"`)
		return
	}
	d.fields(n, reflect.ValueOf(p).Elem(), place)
}

// shortForm fills the struct that target points to, or only its main field from a single value.
func (d *decoder) shortForm(n *yaml.Node, target customDecoder, main *string, place string) {
	if n.Kind == yaml.ScalarNode {
		d.decode(n, reflect.ValueOf(main).Elem(), place)
		return
	}
	d.fields(n, reflect.ValueOf(target).Elem(), place)
}

func (w *WriteOnly) decode(d *decoder, n *yaml.Node, place string) {
	d.shortForm(n, w, &w.Secret, place)
}

func (i *Ignore) decode(d *decoder, n *yaml.Node, place string) {
	d.shortForm(n, i, &i.Path, place)
}

func (r *Repository) decode(d *decoder, n *yaml.Node, place string) {
	d.shortForm(n, r, &r.URL, place)
}

func (p *Patch) decode(d *decoder, n *yaml.Node, place string) {
	var written struct {
		Patch  yaml.Node `yaml:"patch"`
		Target Target    `yaml:"target"`
	}
	d.fields(n, reflect.ValueOf(&written).Elem(), place)
	*p = Patch{Patch: written.Patch.Value, Target: written.Target}
	if len(written.Patch.Content) > 0 {
		p.Patch = string(d.text(&written.Patch))
	}
}
