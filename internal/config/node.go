package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An origin is where a setting is written.
type origin struct {
	file string
	line int
	// outer is the map or list that holds the setting, and step its key or its index in brackets.
	outer *origin
	step  string
}

// place names the setting within its file, such as releases[0].needs[1].
func (o *origin) place() string {
	if o.outer == nil {
		return ""
	}
	if strings.HasPrefix(o.step, "[") {
		return o.outer.place() + o.step
	}
	return child(o.outer.place(), o.step)
}

// inDefaults reports whether the setting is part of a defaults section.
func (o *origin) inDefaults() bool {
	for o.outer != nil && o.outer.outer != nil {
		o = o.outer
	}
	return o.step == "defaults"
}

func child(place, key string) string { return strings.TrimPrefix(place+"."+key, ".") }

func item(place string, i int) string { return fmt.Sprintf("%s[%d]", place, i) }

// A node is a YAML value with its aliases and merge keys applied, which knows its origin. Nodes do
// not change, so the releases that inherit one can share it. A nil node is a setting that is not there.
type node struct {
	*origin
	kind    yaml.Kind
	entries []entry
	items   []*node
	// A scalar keeps its text, tag and style, so that any parser gives it the type of the original.
	text, tag string
	style     yaml.Style
	// computed marks a string that an expression gave, and that must not be parsed again.
	computed bool
	// pending marks a string with an expression whose value is not known yet. Nothing is checked of it.
	pending bool
	// inputs names the inputs that a string uses.
	inputs []string
}

type entry struct{ key, value *node }

func (n *node) isNull() bool { return n == nil || n.tag == nullTag }

func (n *node) isMap() bool { return n != nil && n.kind == yaml.MappingNode }

// get returns the value of a map's key, or nil.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	for _, e := range n.entries {
		if e.key.text == key {
			return e.value
		}
	}
	return nil
}

// without returns a map less some keys.
func (n *node) without(keys ...string) *node {
	if n == nil {
		return nil
	}
	rest := *n
	rest.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return slices.Contains(keys, e.key.text) })
	return &rest
}

// with returns a map that has key set to value.
func (n *node) with(key string, value *node) *node {
	more := n.without(key)
	more.entries = append(more.entries, entry{textNode(key, value.origin), value})
	return more
}

func textNode(text string, at *origin) *node {
	return &node{origin: at, kind: yaml.ScalarNode, text: text, tag: stringTag, style: yaml.DoubleQuotedStyle}
}

// walk visits n and all the values in it, but does not enter those for which visit returns false.
func (n *node) walk(visit func(*node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, e := range n.entries {
		e.value.walk(visit)
	}
	for _, element := range n.items {
		element.walk(visit)
	}
}

// inputNames lists the inputs that n and the values in it use.
func (n *node) inputNames() (names []string) {
	n.walk(func(inner *node) bool {
		names = append(names, inner.inputs...)
		for _, e := range inner.entries {
			names = append(names, e.key.inputs...)
		}
		return true
	})
	return names
}

// toYAML returns the node as the YAML library has it. Plain scalars stay plain, and all others are quoted.
func (n *node) toYAML() *yaml.Node {
	out := &yaml.Node{Kind: n.kind, Tag: n.tag, Value: n.text, Style: n.style & yaml.TaggedStyle}
	for _, e := range n.entries {
		out.Content = append(out.Content, e.key.toYAML(), e.value.toYAML())
	}
	for _, element := range n.items {
		out.Content = append(out.Content, element.toYAML())
	}
	switch {
	case n.isNull():
		out.Value = "null"
	case n.kind == yaml.ScalarNode && n.style&^yaml.TaggedStyle != 0:
		out.Style |= yaml.DoubleQuotedStyle
	}
	return out
}

// A parser turns the YAML of one file into nodes.
type parser struct {
	file   string
	faults *faults
}

func (p parser) document(n *yaml.Node) *node { return p.node(n, &origin{file: p.file, line: n.Line}) }

func (p parser) node(n *yaml.Node, at *origin) *node {
	n = follow(n)
	out := &node{origin: at, kind: n.Kind, text: n.Value, tag: n.ShortTag(), style: n.Style}
	switch n.Kind {
	case yaml.SequenceNode:
		for i, element := range n.Content {
			out.items = append(out.items, p.node(element, &origin{p.file, element.Line, at, item("", i)}))
		}
	case yaml.MappingNode:
		for _, pair := range p.pairs(n) {
			inner := &origin{p.file, pair.key.Line, at, pair.key.Value}
			out.entries = append(out.entries, entry{p.node(pair.key, inner), p.node(pair.value, inner)})
		}
	}
	return out
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's keys and values, with merge keys applied.
func (p parser) pairs(mapping *yaml.Node) []pair {
	var own, merged []pair
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := follow(mapping.Content[i]), follow(mapping.Content[i+1])
		switch line, repeated := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			p.faults.add(p.file, key.Line, "a key must be text; quote a value that starts with {{")
		case key.ShortTag() == mergeTag:
			merged = append(merged, p.mergedPairs(value)...)
		case repeated:
			p.faults.add(p.file, key.Line, "key %q is already set on line %d", key.Value, line)
		default:
			seen[key.Value] = key.Line
			own = append(own, pair{key, value})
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

func (p parser) mergedPairs(n *yaml.Node) []pair {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var merged []pair
	for _, source := range sources {
		if follow(source).Kind != yaml.MappingNode {
			p.faults.add(p.file, source.Line, "<< takes a map or a list of maps")
			continue
		}
		merged = append(merged, p.pairs(follow(source))...)
	}
	return merged
}

// expect reports whether n is of the given kind, and a fault if it is not.
func (f *faults) expect(n *node, kind yaml.Kind) bool {
	if n.kind != kind {
		names := map[yaml.Kind]string{yaml.MappingNode: "a map", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
		f.reject(n, "expected %s, found %s", names[kind], names[n.kind])
	}
	return n.kind == kind
}

// collection reports whether n is there, and is a map or a list as asked, within the limit on entries.
func (f *faults) collection(n *node, kind yaml.Kind) bool {
	if n.isNull() || !f.expect(n, kind) {
		return false
	}
	if len(n.items)+len(n.entries) > maxEntries {
		f.reject(n, "more than the limit of %d entries", maxEntries)
		return false
	}
	return true
}

// reject reports a fault in the setting n.
func (f *faults) reject(n *node, format string, args ...any) { f.rejectInside(n, "", format, args...) }

// rejectInside reports a fault in a setting that is not written, and whose place is n's followed by rest.
func (f *faults) rejectInside(n *node, rest, format string, args ...any) {
	if !n.pending && !f.full() {
		place := strings.TrimPrefix(n.place()+rest, ".")
		f.add(n.file, n.line, "%s: %s", cmp.Or(place, "the file"), fmt.Sprintf(format, args...))
	}
}
