package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// Limits on one YAML file once its aliases are expanded.
const (
	maxNodes         = 1_000_000
	maxExpandedBytes = 32 << 20
	maxDepth         = 200
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// parseYAML returns the one document in data, or nil if there is none. The document is within the
// limits, so it is safe to walk with its aliases followed.
func parseYAML(file string, data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(file, err)
		case isNull(document.Content[0]):
			continue
		case root != nil:
			return nil, &Error{file, document.Line, "a second YAML document starts here; put everything in one"}
		}
		root = document.Content[0]
		if err := (&expansion{file: file}).measure(root, 0); err != nil {
			return nil, err
		}
	}
}

// expansion counts what a document holds with its aliases expanded.
type expansion struct {
	file         string
	nodes, bytes int
}

func (e *expansion) measure(n *yaml.Node, depth int) error {
	e.nodes++
	e.bytes += len(follow(n).Value)
	switch {
	case depth > maxDepth:
		return &Error{e.file, n.Line, fmt.Sprintf("nested more than %d levels deep, or an alias contains itself", maxDepth)}
	case e.nodes > maxNodes || e.bytes > maxExpandedBytes:
		return &Error{e.file, n.Line, fmt.Sprintf("larger than the limit of %d values or %d MiB with aliases expanded",
			maxNodes, maxExpandedBytes>>20)}
	}
	for _, child := range follow(n).Content {
		if err := e.measure(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// CheckAliases returns an Error if the YAML in data is beyond the limits once its aliases are expanded.
func CheckAliases(file string, data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return syntaxError(file, err)
	}
	return (&expansion{file: file}).measure(&document, 0)
}

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return follow(n).ShortTag() == nullTag }

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's keys and values, with aliases followed and merge keys applied.
func (d *decoder) entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := follow(mapping.Content[i]), follow(mapping.Content[i+1])
		switch line, repeated := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.failAt(key.Line, "a key must be text; quote a value that starts with {{")
		case key.ShortTag() == mergeTag:
			merged = append(merged, d.merge(value)...)
		case repeated:
			d.failAt(key.Line, "key %q is already set on line %d", key.Value, line)
		default:
			seen[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := seen[e.key.Value]; !overridden {
			seen[e.key.Value] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(n *yaml.Node) []entry {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var merged []entry
	for _, source := range sources {
		if follow(source).Kind != yaml.MappingNode {
			d.failAt(source.Line, "<< takes a map or a list of maps")
			continue
		}
		merged = append(merged, d.entries(follow(source))...)
	}
	return merged
}

// text writes a part of the file as a YAML document of its own. Plain scalars stay plain and all
// others are quoted, so that any parser gives them the types that it would give the original.
func (d *decoder) text(n *yaml.Node) []byte {
	data, err := yaml.Marshal(d.detach(n))
	if err != nil {
		d.failAt(n.Line, "%v", err)
	}
	return data
}

func (d *decoder) detach(n *yaml.Node) *yaml.Node {
	n = follow(n)
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style & yaml.TaggedStyle}
	switch {
	case n.Kind == yaml.MappingNode:
		for _, e := range d.entries(n) {
			out.Content = append(out.Content, d.detach(e.key), d.detach(e.value))
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			out.Content = append(out.Content, d.detach(item))
		}
	case isNull(n):
		out.Value = "null"
	case n.Style&^yaml.TaggedStyle != 0:
		out.Style |= yaml.DoubleQuotedStyle
	}
	return out
}
