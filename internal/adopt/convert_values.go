package adopt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
)

// readValues reads inline values as helmfile passes them to Helm: decoded, then written to a file.
func readValues(node *yaml.Node) (map[string]any, error) {
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	text, err := marshal(decoded)
	if err != nil {
		return nil, err
	}
	return config.ParseValues("", text)
}

// A layer is an item of a release's values: a file that stays where it is, or a run of inline maps.
type layer struct {
	file   string
	inline map[string]any
}

// values carries over values, secrets and set, in their order, less the secrets among those that it writes.
func (c *converter) values(ctx context.Context) error {
	layers := c.layers()
	c.secretFiles()
	c.set(c.from.Set, "")
	c.set(c.from.SetString, "string")
	set, err := c.setValues()
	if err != nil {
		return err
	}

	p := &probe{values: map[string]any{}}
	for _, l := range layers {
		config.MergeValues(p.values, c.read(l))
	}
	for _, file := range c.to.SecretFiles {
		config.MergeValues(p.values, c.read(layer{file: file})) // The ciphertext stands in for the secrets.
	}
	delete(p.values, "sops")
	config.MergeValues(p.values, set)
	if c.to.comment != missingRepository {
		c.useChart(ctx, p, nil, c.to)
	}
	p.noteArgoHooks(c.Draft, c.to)

	c.siftSet(ctx, p, set)
	for i, l := range layers {
		if l.inline != nil {
			c.siftWritten(ctx, p, l.inline)
		}
		if l.inline != nil && i == len(layers)-1 {
			c.to.values = l.inline
		} else if err := c.addLayer(l); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) layers() (layers []layer) {
	for _, node := range c.from.Values {
		var name string
		if node.Decode(&name) == nil {
			for _, file := range c.valuesFiles(c.expand(name)) {
				if config.IsSOPS(c.read(layer{file: file})) {
					c.to.SecretFiles = append(c.to.SecretFiles, file)
				} else {
					layers = append(layers, layer{file: file})
				}
			}
			continue
		}
		values, err := readValues(&node)
		if err != nil {
			c.drop("the values on line %d were not carried over, because they are not plain YAML; %s", node.Line, useBuild)
			continue
		}
		if len(layers) == 0 || layers[len(layers)-1].inline == nil {
			layers = append(layers, layer{inline: map[string]any{}})
		}
		config.MergeValues(layers[len(layers)-1].inline, values)
	}
	return layers
}

// read returns a layer's values. A file that cannot be read is left for validate to report.
func (c *converter) read(l layer) map[string]any {
	if l.inline != nil {
		return l.inline
	}
	data, _ := c.Config.ReadFile(c.Config.FromRoot(l.file), config.MaxFileSize)
	values, _ := config.ParseValues(l.file, data)
	return values
}

func (c *converter) addLayer(l layer) error {
	if len(l.inline) > 0 {
		node, err := valuesNode(l.inline)
		if err != nil {
			return err
		}
		if l.file, err = c.addValuesFile(c.to.Name, node); err != nil {
			return err
		}
	}
	if l.file != "" {
		c.to.ValuesFiles = append(c.to.ValuesFiles, l.file)
	}
	return nil
}

func (c *converter) siftWritten(ctx context.Context, p *probe, values map[string]any) {
	c.sift(ctx, c.to, p, values, func(at config.Path) Secret {
		return Secret{Source: fmt.Sprintf("%s of release %s in the helmfile", at, c.to.Name)}
	})
	for _, l := range leaves(values) {
		if strings.Contains(l.text(), "{{") && c.file.Filepath == "" {
			c.drop("%s was copied with its {{ }} unevaluated; if that is meant for helmfile and not for the chart, %s", l.path, useBuild)
		}
	}
}

// valuesFiles returns the files that an item of values or of secrets names, as the config writes them.
func (c *converter) valuesFiles(name string) (files []string) {
	switch {
	case name == "":
	case strings.HasSuffix(name, ".gotmpl") || strings.Contains(name, "{{"):
		c.drop("%s was not carried over, because it is a template; import the output of `helmfile build --embed-values` instead", name)
	case strings.Contains(name, "://"):
		c.drop("a values file given by URL was not carried over; commit a copy")
	case strings.ContainsAny(name, "*?["):
		matches, _ := filepath.Glob(filepath.Join(c.file.dir, name)) // A bad pattern matches nothing.
		for _, match := range matches {
			if rel, err := filepath.Rel(c.file.dir, match); err == nil && !strings.ContainsAny(rel, "*?[") {
				files = append(files, c.valuesFiles(rel)...)
			}
		}
	default:
		if file := c.fileSetting(name); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// secretFiles keeps the SOPS files where they are. Where helmfile build has embedded one, it is found by its MAC.
func (c *converter) secretFiles() {
	for _, node := range c.from.Secrets {
		var name string
		var embedded struct{ SOPS struct{ MAC string } }
		var files []string
		if node.Decode(&name) == nil {
			files = c.valuesFiles(c.expand(name))
		} else if _ = node.Decode(&embedded); c.fileWithMAC(embedded.SOPS.MAC) != "" { // What does not decode has no MAC.
			files = []string{c.fileWithMAC(embedded.SOPS.MAC)}
		} else {
			c.drop("the secrets on line %d were not carried over, because they are in no SOPS file of the repository", node.Line)
		}
		for _, file := range files {
			if config.IsSOPS(c.read(layer{file: file})) {
				c.to.SecretFiles = append(c.to.SecretFiles, file)
			} else {
				c.drop("%s was not carried over, because SOPS has not encrypted it; encrypt it, and list it under secretFiles", file)
			}
		}
	}
}

var sopsMAC = pattern(`\bmac"?: *"?(ENC\[[^\]]+\])`)

// fileWithMAC returns the repository's SOPS file that has the MAC, as the config writes it, or "".
func (d *Draft) fileWithMAC(mac string) string {
	if d.sopsFiles == nil {
		d.sopsFiles = map[string]string{}
		names, _ := doublestar.Glob(os.DirFS(d.Config.Root), "**/*.{yaml,yml,json,enc,sops}", doublestar.WithNoFollow()) // The pattern is valid.
		for _, name := range names {
			data, _ := d.Config.ReadFile(name, config.MaxFileSize) // What cannot be read cannot be listed either.
			if found := sopsMAC().FindSubmatch(data); found != nil {
				if _, err := config.ParseSOPS(name, data); err == nil && d.sopsFiles[string(found[1])] == "" {
					d.sopsFiles[string(found[1])] = strings.TrimPrefix(d.relative(name), "./")
				}
			}
		}
	}
	return d.sopsFiles[mac]
}

func (c *converter) set(entries []helmfileSet, kind string) {
	for _, entry := range entries {
		_, err := config.ParsePath(entry.Name)
		switch {
		case err != nil || entry.File != "":
			c.drop("the set entry %s was not carried over; put its value in a values file", entry.Name)
		case entry.Values != nil:
			list := make([]any, len(entry.Values))
			for i, value := range entry.Values {
				list[i] = value
			}
			c.to.Set = append(c.to.Set, setValue{entry.Name, list, kind})
		default:
			// helmfile escapes braces, so that they never make a list.
			c.to.Set = append(c.to.Set, setValue{entry.Name, strings.ReplaceAll(entry.Value, "{", `\{`), kind})
		}
	}
}

// setValues returns what the set entries give, with the types that the config will give them.
func (c *converter) setValues() (map[string]any, error) {
	alone := release{Name: "set", Namespace: "set", Chart: "."}
	for _, entry := range c.to.Set {
		if hasCredentialForm(fmt.Sprint(entry.Value)) {
			entry.Type = "literal" // In no other type does the config accept a reference to a store.
		}
		alone.Set = append(alone.Set, entry)
	}
	cfg, r, err := c.parseAlone(alone)
	if err != nil {
		return nil, err
	}
	return cfg.Values(r)
}

// siftSet takes out of the set entries whatever sifting takes out of their values.
func (c *converter) siftSet(ctx context.Context, p *probe, values map[string]any) {
	kept := config.CloneValues(values)
	c.siftWritten(ctx, p, kept)
	gone := func(at config.Path) bool {
		before, _ := at.Get(values)
		after, _ := at.Get(kept)
		return before != nil && after == nil
	}
	c.to.Set = slices.DeleteFunc(c.to.Set, func(entry setValue) bool {
		at := config.MustPath(entry.Name)
		list, _ := entry.Value.([]any)
		for i := range list {
			if gone(append(slices.Clip(at), config.Step{Index: i, IsIndex: true})) {
				list[i] = nil
			}
		}
		return gone(at)
	})
}
