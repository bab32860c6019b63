package adopt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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

// values keeps the order of the list: files stay where they are, and each run of inline maps becomes a file.
func (c *converter) values() error {
	inline := map[string]any{}
	flush := func() error {
		defer clear(inline)
		for _, l := range leaves(inline) {
			if c.screen(l) {
				withhold(inline, l.path)
			}
		}
		return c.addValues(c.to, inline)
	}
	for _, node := range c.from.Values {
		var name string
		if node.Decode(&name) == nil {
			if err := flush(); err != nil {
				return err
			}
			c.valuesFile(c.expand(name))
		} else if values, err := readValues(&node); err == nil {
			config.MergeValues(inline, values)
		} else {
			c.drop("the values on line %d were not carried over, because they are not plain YAML; %s", node.Line, useBuild)
		}
	}
	return flush()
}

// screen makes a value write-only if it looks like a credential, and reports whether it did.
func (c *converter) screen(l leaf) bool {
	if l.looksLikeCredential() {
		c.addWriteOnly(c.to, l.path, Secret{Source: fmt.Sprintf("%s of release %s in the helmfile", l.path, c.to.Name)})
		return true
	}
	if strings.Contains(l.text(), "{{") && c.file.Filepath == "" {
		c.drop("%s was copied with its {{ }} unevaluated; if that is meant for helmfile and not for the chart, %s", l.path, useBuild)
	}
	return false
}

func (c *converter) valuesFile(name string) {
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
				c.valuesFile(rel)
			}
		}
	default:
		if file := c.fileSetting(name); file != "" {
			c.to.ValuesFiles = append(c.to.ValuesFiles, file)
		}
	}
}

func (c *converter) set(entries []helmfileSet, kind string) {
	for _, entry := range entries {
		at, err := config.ParsePath(entry.Name)
		switch {
		case err != nil || entry.File != "":
			c.drop("the set entry %s was not carried over; put its value in a values file", entry.Name)
		case entry.Values != nil:
			list := make([]any, len(entry.Values))
			for i, value := range entry.Values {
				if !c.screen(leaf{append(slices.Clip(at), config.Step{Index: i, IsIndex: true}), at[len(at)-1].Key, value}) {
					list[i] = value
				}
			}
			c.to.Set = append(c.to.Set, setValue{entry.Name, list, kind})
		case !c.screen(leaf{at, setLabel(entries, at), entry.Value}):
			// helmfile escapes braces, so that they never make a list.
			c.to.Set = append(c.to.Set, setValue{entry.Name, strings.ReplaceAll(entry.Value, "{", `\{`), kind})
		}
	}
}

// setLabel finds the name that goes with env[0].value, as a leaf's label would.
func setLabel(entries []helmfileSet, at config.Path) string {
	last := at[len(at)-1].Key
	sibling := append(slices.Clone(at[:len(at)-1]), config.Step{Key: "name"}).String()
	if i := slices.IndexFunc(entries, func(e helmfileSet) bool { return e.Name == sibling }); i >= 0 && last == "value" {
		return entries[i].Value
	}
	return last
}
