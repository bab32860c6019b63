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
		Name        string            `yaml:"name"`
		Namespace   string            `yaml:"namespace"`
		Cluster     string            `yaml:"cluster,omitempty"`
		Chart       string            `yaml:"chart"`
		Repository  string            `yaml:"repository,omitempty"`
		Version     string            `yaml:"version,omitempty"`
		Labels      map[string]string `yaml:"labels,omitempty"`
		Needs       []string          `yaml:"needs,omitempty,flow"`
		ValuesFiles []string          `yaml:"valuesFiles,omitempty,flow"`
		Set         []setValue        `yaml:"set,omitempty"`
		WriteOnly   map[string]string `yaml:"writeOnly,omitempty"`
		Options     options           `yaml:",inline"`

		comment string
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
	implied := d.onlyCluster()
	if len(d.clusters) > 0 {
		implied = ""
		inDefault := func(r *release) bool { return r.Cluster == config.DefaultCluster }
		if len(section(top, "clusters", yaml.MappingNode).Content) == 0 && (len(d.Config.Releases) > 0 || slices.ContainsFunc(d.releases, inDefault)) {
			d.clusters[config.DefaultCluster] = cluster{}
		}
	}
	err := errors.Join(
		addEntries(top, "clusters", d.clusters), addEntries(top, "repositories", d.repositories), addEntries(top, "postRenderers", d.renderers))
	list := section(top, "releases", yaml.SequenceNode)
	for _, r := range d.releases {
		written, node := *r, &yaml.Node{}
		if written.Cluster == implied {
			written.Cluster = ""
		}
		err = errors.Join(err, node.Encode(written))
		node.HeadComment = r.comment
		list.Content = append(list.Content, node)
	}
	if err != nil {
		return nil, err
	}
	untagMerges(top)
	text, err := marshal(&document)
	return append(preamble, text...), err
}

// section returns the value of a top-level key as a block of the given kind, adding the key if need be.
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

func addEntries[V any](top *yaml.Node, key string, entries map[string]V) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var entry yaml.Node
		if err := entry.Encode(map[string]V{name: entries[name]}); err != nil {
			return err
		}
		mapping := section(top, key, yaml.MappingNode)
		mapping.Content = append(mapping.Content, entry.Content...)
	}
	return nil
}

// untagMerges keeps the YAML library from writing each << as "!!merge <<".
func untagMerges(n *yaml.Node) {
	if n.Tag == "!!merge" {
		n.Tag = ""
	}
	for _, child := range n.Content {
		untagMerges(child)
	}
}

func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}
