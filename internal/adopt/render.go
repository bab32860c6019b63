package adopt

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
)

// These types are the config's, as far as a draft writes them: what is not set is left out.
type (
	cluster struct {
		Context string `yaml:"context,omitempty"`
	}
	repository struct {
		URL                   string `yaml:"url"`
		UsernameSecret        string `yaml:"usernameSecret,omitempty"`
		PasswordSecret        string `yaml:"passwordSecret,omitempty"`
		CAFile                string `yaml:"caFile,omitempty"`
		CertFile              string `yaml:"certFile,omitempty"`
		KeyFile               string `yaml:"keyFile,omitempty"`
		PassCredentials       bool   `yaml:"passCredentials,omitempty"`
		PlainHTTP             bool   `yaml:"plainHTTP,omitempty"`
		InsecureSkipTLSVerify bool   `yaml:"insecureSkipTLSVerify,omitempty"`
	}
	release struct {
		Name        string               `yaml:"name"`
		Namespace   string               `yaml:"namespace"`
		Cluster     string               `yaml:"-"`
		Chart       string               `yaml:"chart,omitempty"`
		Manifests   []string             `yaml:"manifests,omitempty,flow"`
		Repository  string               `yaml:"repository,omitempty"`
		Version     string               `yaml:"version,omitempty"`
		Labels      map[string]string    `yaml:"labels,omitempty,flow"`
		Needs       []string             `yaml:"needs,omitempty,flow"`
		ValuesFiles []string             `yaml:"valuesFiles,omitempty,flow"`
		Set         []setValue           `yaml:"set,omitempty"`
		SecretFiles []string             `yaml:"secretFiles,omitempty,flow"`
		WriteOnly   map[string]writeOnly `yaml:"writeOnly,omitempty"`
		Options     options              `yaml:",inline"`

		comment string
		// context is the kubeContext that a helmfile gives the release.
		context string
		// values come after ValuesFiles. They are written once it is known what other clusters share of them.
		values map[string]any
		// complete says that an option which is left out is off, whatever the config's defaults say.
		complete bool
	}
	writeOnly struct {
		Secret  string `yaml:"secret"`
		Example string `yaml:"example"`
	}
	postRenderer struct {
		Command string   `yaml:"command"`
		Args    []string `yaml:"args,omitempty,flow"`
	}
	setValue struct {
		Name  string `yaml:"name"`
		Value any    `yaml:"value"`
		Type  string `yaml:"type,omitempty"`
	}
	options struct {
		Wait              *bool   `yaml:"wait,omitempty"`
		WaitForJobs       bool    `yaml:"waitForJobs,omitempty"`
		Timeout           string  `yaml:"timeout,omitempty"`
		Atomic            bool    `yaml:"atomic,omitempty"`
		CleanupOnFail     bool    `yaml:"cleanupOnFail,omitempty"`
		CreateNamespace   bool    `yaml:"createNamespace,omitempty"`
		MaxHistory        *int    `yaml:"maxHistory,omitempty"`
		Force             bool    `yaml:"force,omitempty"`
		TakeOwnership     bool    `yaml:"takeOwnership,omitempty"`
		DisableValidation bool    `yaml:"disableValidation,omitempty"`
		CRDs              string  `yaml:"crds,omitempty"`
		Description       string  `yaml:"description,omitempty"`
		Devel             bool    `yaml:"devel,omitempty"`
		Verify            bool    `yaml:"verify,omitempty"`
		Keyring           string  `yaml:"keyring,omitempty"`
		PostRenderer      string  `yaml:"postRenderer,omitempty"`
		Patches           []patch `yaml:"patches,omitempty"`
		State             string  `yaml:"state,omitempty"`
	}
	patch struct {
		Target map[string]string `yaml:"target,omitempty,flow"`
		Patch  string            `yaml:"patch"`
	}
)

// MarshalYAML writes the short form where that says it all.
func (w writeOnly) MarshalYAML() (any, error) {
	type long writeOnly
	if w.Example == "" {
		return w.Secret, nil
	}
	return long(w), nil
}

// switches are the options that a helmfile's release has off, or for wait on, unless its entry says otherwise.
var switches = []string{"wait", "waitForJobs", "atomic", "cleanupOnFail", "createNamespace", "force", "takeOwnership", "disableValidation", "devel", "verify"}

// settings returns the release's entry without its cluster and its values, as it must be written under the given defaults.
func (r *release) settings(defaults *yaml.Node) (*yaml.Node, error) {
	var written yaml.Node
	if err := written.Encode(r); err != nil {
		return nil, err
	}
	entry := rewritten(&written, config.Escape)
	for _, key := range switches {
		inherited := valueOf(defaults, key)
		if r.complete && inherited != nil && valueOf(entry, key) == nil {
			entry.Content = append(entry.Content, scalar(key), boolean(key == "wait"))
		}
		if equal(valueOf(entry, key), inherited) {
			remove(entry, key)
		}
	}
	return entry, nil
}

// render returns the config's text with the additions. It edits the YAML tree, so comments survive.
func (d *Draft) render() ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(d.text, &document); err != nil {
		return nil, err
	}
	var preamble []byte
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		// The file holds comments at most.
		if preamble = bytes.TrimSpace(d.text); len(preamble) > 0 {
			preamble = append(slices.Clip(preamble), '\n')
		}
		document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	top := document.Content[0]
	inDefault := func(r *release) bool { return r.Cluster == config.DefaultCluster }
	if len(d.clusters) > 0 && len(section(top, "clusters", yaml.MappingNode).Content) == 0 && (len(d.Config.Releases) > 0 || slices.ContainsFunc(d.releases, inDefault)) {
		d.addCluster(config.DefaultCluster, "")
	}
	err := errors.Join(
		addEntries(top, "clusters", d.clusterOrder, d.clusters),
		addEntries(top, "repositories", slices.Sorted(maps.Keys(d.repositories)), d.repositories),
		addEntries(top, "postRenderers", slices.Sorted(maps.Keys(d.renderers)), d.renderers),
		addReleases(d, top))
	if err != nil {
		return nil, err
	}
	keepMeaning(top, false)
	text, err := marshal(&document)
	return append(preamble, text...), err
}

func addReleases(d *Draft, top *yaml.Node) error {
	defaults := valueOf(top, "defaults")
	for _, key := range []string{"chart", "repository", "version", "valuesFiles", "values", "set", "secretFiles", "writeOnly", "patches", "clusters"} {
		if valueOf(defaults, key) != nil {
			d.note("the new releases inherit %s from defaults; check in the plan that it suits them", key)
		}
	}
	var entries []*yaml.Node
	for _, group := range groupReleases(d) {
		entry, err := fold(d, group, defaults)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
	}
	const worthDefaults = 3
	if defaults == nil && len(d.Config.Releases) == 0 && len(entries) >= worthDefaults {
		hoist(top, entries)
	}
	list := section(top, "releases", yaml.SequenceNode)
	list.Content = append(list.Content, entries...)
	return nil
}

// hoist moves to the defaults the options that most entries have alike, and the others replace.
func hoist(top *yaml.Node, entries []*yaml.Node) {
	for _, key := range slices.Concat(switches, []string{"timeout", "maxHistory", "clusters", "namespace"}) {
		values := valuesAt(key, entries)
		shared := majority(values)
		if slices.Contains(values, nil) || shared == nil || isMap(shared) {
			continue
		}
		// A map of clusters adds to the default list, so it must name all of that.
		if slices.ContainsFunc(values, func(own *yaml.Node) bool {
			return isMap(own) && slices.ContainsFunc(shared.Content, func(name *yaml.Node) bool { return valueOf(own, name.Value) == nil })
		}) {
			continue
		}
		defaults := section(top, "defaults", yaml.MappingNode)
		defaults.Content = append(defaults.Content, scalar(key), shared)
		for i, entry := range entries {
			if equal(values[i], shared) {
				remove(entry, key)
			}
		}
	}
}

// section returns the value of a key as a block of the given kind, adding the key if need be.
func section(top *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	for i := 0; i < len(top.Content); i += 2 {
		if value := top.Content[i+1]; top.Content[i].Value == key {
			if value.Kind == yaml.AliasNode {
				value = value.Alias
			}
			value.Kind, value.Tag, value.Value, value.Style = kind, "", "", 0
			return value
		}
	}
	top.Content = append(top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: kind})
	return top.Content[len(top.Content)-1]
}

func addEntries[V any](top *yaml.Node, key string, names []string, entries map[string]V) error {
	for _, name := range names {
		var entry yaml.Node
		if err := entry.Encode(map[string]V{name: entries[name]}); err != nil {
			return err
		}
		compact(entry.Content[1])
		mapping := section(top, key, yaml.MappingNode)
		mapping.Content = append(mapping.Content, entry.Content...)
	}
	return nil
}

// keepMeaning stops the YAML library from writing each << as "!!merge <<", and a null inside { } as an empty string.
func keepMeaning(n *yaml.Node, inFlow bool) {
	if n.Tag == "!!merge" {
		n.Tag = ""
	}
	if inFlow && n.Tag == "!!null" && n.Value == "" {
		n.Value = "null"
	}
	for _, child := range n.Content {
		keepMeaning(child, inFlow || n.Style&yaml.FlowStyle != 0)
	}
}

func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}
