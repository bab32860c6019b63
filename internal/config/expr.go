package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	opening = "${{"
	closing = "}}"
	// escapeHint ends the errors that text meant for another tool would cause.
	escapeHint = "; to keep " + opening + " as text, write $" + opening
)

// Limits on all releases together, once each has its defaults and its expressions are replaced.
const (
	maxMergedNodes = 5_000_000
	maxMergedBytes = 128 << 20
)

// A scope holds what expressions can name. An empty string is one that is not known yet.
type scope struct {
	cluster, name, namespace string
	vars                     *node
	// inputs is nil before Bind.
	inputs map[string]string
}

// A budget counts what expansion has made.
type budget struct{ nodes, bytes int }

func (b *budget) exhausted() bool { return b.nodes > maxMergedNodes || b.bytes > maxMergedBytes }

// spend reports whether the limits leave room for one more node of the given size, and a fault at n if not.
func (b *budget) spend(f *faults, n *node, size int) bool {
	if b.exhausted() {
		return false
	}
	b.nodes++
	b.bytes += size
	if b.exhausted() {
		f.add(n.file, n.line, "with its defaults and vars filled in, the config is larger than the limit of %d values or %d MiB",
			maxMergedNodes, maxMergedBytes>>20)
	}
	return !b.exhausted()
}

// An expander replaces expressions by their values. It works on parsed nodes, so that no value can
// change the structure around it.
type expander struct {
	scope
	faults *faults
	budget *budget
	// dry leaves every expression pending, to check settings that no release may use.
	dry         bool
	allowInputs bool
	// trail lists the vars that are being expanded, since one can use another.
	trail []string
}

// expand returns n with its expressions replaced. One that is at fault is left pending.
func (e *expander) expand(n *node) *node {
	if n == nil {
		return nil
	}
	if !e.budget.spend(e.faults, n, len(n.text)) {
		return &node{origin: n.origin, kind: yaml.ScalarNode, pending: true}
	}
	if n.kind == yaml.ScalarNode {
		return e.scalar(n, true)
	}
	out := *n
	out.items, out.entries = nil, nil
	for _, element := range n.items {
		out.items = append(out.items, e.expand(element))
	}
	renamed := false
	for _, written := range n.entries {
		e.budget.spend(e.faults, n, len(written.key.text))
		key := e.scalar(written.key, false)
		renamed = renamed || key != written.key
		out.entries = append(out.entries, entry{key, e.expand(written.value)})
	}
	if renamed {
		e.rejectRepeatedKeys(out.entries)
	}
	return &out
}

func (e *expander) rejectRepeatedKeys(entries []entry) {
	seen := map[string]bool{}
	for _, written := range entries {
		if seen[written.key.text] {
			e.faults.reject(written.key, "with its expressions replaced, the map has the key %q twice", written.key.text)
		}
		seen[written.key.text] = true
	}
}

// scalar replaces the expressions in a string. If typed, a string that is one expression becomes its value.
func (e *expander) scalar(n *node, typed bool) *node {
	if !strings.Contains(n.text, opening) {
		return n
	}
	out := textNode("", n.origin)
	var text strings.Builder
	for rest := n.text; rest != ""; {
		before, after, found := strings.Cut(rest, opening)
		text.WriteString(before)
		if !found {
			break
		}
		if strings.HasSuffix(before, "$") {
			text.WriteString(opening[1:])
			rest = after
			continue
		}
		name, after, closed := strings.Cut(after, closing)
		value, err := e.value(strings.TrimSpace(name), closed, n.origin)
		whole := typed && text.Len() == 0 && after == "" && rest == n.text
		if err == nil && !whole && (value.kind != yaml.ScalarNode || value.isNull()) {
			err = fmt.Errorf("%s is not a single value, so it cannot be part of a string", strings.TrimSpace(name))
		}
		if err != nil {
			e.faults.reject(n, "%v", err)
		}
		if err != nil || !e.budget.spend(e.faults, n, len(value.text)) {
			out.text, out.pending = n.text, true
			return out
		}
		if whole {
			value.computed = value.tag == stringTag
			return value
		}
		text.WriteString(value.text)
		out.computed = out.computed || value.computed
		out.pending = out.pending || value.pending
		out.inputs = append(out.inputs, value.inputs...)
		rest = after
	}
	out.text = text.String()
	return out
}

var (
	varExpression   = Pattern(`^vars(\.[\w-]+)+$`)
	inputExpression = Pattern(`^inputs\.\w+$`)
)

// value returns what a name stands for, as a new node that is written at the given origin.
func (e *expander) value(name string, closed bool, at *origin) (*node, error) {
	fixed := map[string]string{"cluster": e.cluster, "release.name": e.name, "release.namespace": e.namespace}
	text, isFixed := fixed[name]
	switch {
	case !closed:
		return nil, errors.New("an expression lacks its closing " + closing + escapeHint)
	case !isFixed && !varExpression().MatchString(name) && !inputExpression().MatchString(name):
		return nil, fmt.Errorf("%q is not cluster, release.name, release.namespace, vars.NAME or inputs.NAME%s", name, escapeHint)
	case e.dry:
		return pendingNode(name, at), nil
	case isFixed && text == "":
		return nil, fmt.Errorf("%s is not known here", name)
	case isFixed:
		return textNode(text, at), nil
	case strings.HasPrefix(name, "vars."):
		return e.variable(name, at)
	}
	return e.input(name, at)
}

func pendingNode(name string, at *origin) *node {
	n := textNode(opening+" "+name+" "+closing, at)
	n.pending, n.computed = true, true
	return n
}

func (e *expander) input(name string, at *origin) (*node, error) {
	if !e.allowInputs {
		return nil, fmt.Errorf("an input can be used only in %s and expanded values files", strings.Join(inputSettings, ", "))
	}
	short := strings.TrimPrefix(name, "inputs.")
	n := pendingNode(name, at)
	n.inputs = []string{short}
	if text, given := e.inputs[short]; given {
		n.text, n.pending = text, false
	}
	return n, nil
}

func (e *expander) variable(name string, at *origin) (*node, error) {
	value := e.vars
	for key := range strings.SplitSeq(strings.TrimPrefix(name, "vars."), ".") {
		outer := value
		if value = outer.get(key); value == nil {
			return nil, e.unknownVariable(name, key, outer)
		}
		e.budget.spend(e.faults, outer, len(outer.entries)) // The search is work too.
	}
	switch {
	case slices.Contains(e.trail, name):
		return nil, fmt.Errorf("vars use each other in a cycle: %s → %s", strings.Join(e.trail, " → "), name)
	case len(e.trail) == maxSteps:
		return nil, fmt.Errorf("vars use each other more than %d levels deep", maxSteps)
	}
	e.trail = append(e.trail, name)
	value = e.expand(value)
	e.trail = e.trail[:len(e.trail)-1]
	return movedTo(value, at), nil
}

func (e *expander) unknownVariable(name, key string, outer *node) error {
	var known []string
	if outer != nil && !e.faults.full() {
		for _, written := range outer.entries {
			known = append(known, written.key.text)
		}
	}
	if e.cluster == "" {
		return fmt.Errorf(`%s is not set under "*"%s`, name, suggest(key, known))
	}
	return fmt.Errorf("%s is not set for cluster %s%s", name, e.cluster, suggest(key, known))
}

// movedTo copies a var's value to where it is used. Its paths are then relative to that file, as those
// in a longer string are.
func movedTo(n *node, at *origin) *node {
	out := *n
	out.origin, out.items, out.entries = at, nil, nil
	for i, element := range n.items {
		out.items = append(out.items, movedTo(element, &origin{at.file, at.line, at, item("", i)}))
	}
	for _, written := range n.entries {
		inner := &origin{at.file, at.line, at, written.key.text}
		out.entries = append(out.entries, entry{movedTo(written.key, inner), movedTo(written.value, inner)})
	}
	return &out
}

// Escape returns text as it must be written for no expression to be read in it.
func Escape(text string) string { return strings.ReplaceAll(text, opening, "$"+opening) }
