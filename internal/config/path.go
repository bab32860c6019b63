package config

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Limits on a path: Helm's on an index, and room for its 30 levels of keys with indexes between them.
const (
	maxIndex = 65536
	maxSteps = 64
)

// Path locates a value, in the syntax of Helm's --set: a.b[0].c, with a backslash before a dot
// or a bracket that is part of a key.
type Path []Step

// Step is a map key or a list index. A path starts with a key.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// ParsePath parses a value path.
func ParsePath(text string) (Path, error) {
	var path Path
	for rest, more := text, true; more; rest, more = strings.CutPrefix(rest, ".") {
		var err error
		if path, rest, err = parseSegment(path, rest); err != nil {
			return nil, fmt.Errorf("%q is not a value path: %w", text, err)
		}
	}
	return path, nil
}

// parseSegment appends one key and its indexes to path. The rest is empty or starts with a dot.
func parseSegment(path Path, text string) (Path, string, error) {
	key, rest := cutUnescaped(text, ".[")
	switch {
	case key == "":
		return nil, "", errors.New("a key is empty")
	case rest == `\`:
		return nil, "", errors.New("it ends with a backslash")
	}
	path = append(path, Step{Key: key})
	for strings.HasPrefix(rest, "[") {
		digits, after, closed := strings.Cut(rest[1:], "]")
		index, err := strconv.ParseUint(digits, 10, 32)
		if !closed || err != nil || index > maxIndex {
			return nil, "", fmt.Errorf("an index is a number from 0 to %d in brackets", maxIndex)
		}
		path, rest = append(path, Step{Index: int(index), IsIndex: true}), after
	}
	switch {
	case rest != "" && rest[0] != '.':
		return nil, "", errors.New("a dot is missing after an index")
	case len(path) > maxSteps:
		return nil, "", fmt.Errorf("it has more than %d steps", maxSteps)
	}
	return path, rest, nil
}

// cutUnescaped cuts text before the first of the stop characters that has no backslash before it,
// or before a final backslash, and removes the escapes from the first part.
func cutUnescaped(text, stop string) (before, rest string) {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.IndexByte(stop, text[i]) >= 0 || text[i:] == `\` {
			return b.String(), text[i:]
		}
		if text[i] == '\\' {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String(), ""
}

// MustPath parses a path that Load has checked, and panics on any other text.
func MustPath(text string) Path {
	path, err := ParsePath(text)
	if err != nil {
		panic(err)
	}
	return path
}

func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		if step.IsIndex {
			b.WriteString("[" + strconv.Itoa(step.Index) + "]")
			continue
		}
		if i > 0 {
			b.WriteByte('.')
		}
		for _, c := range []byte(step.Key) {
			if strings.IndexByte(`\.[,=`, c) >= 0 {
				b.WriteByte('\\')
			}
			b.WriteByte(c)
		}
	}
	return b.String()
}

// Get returns the value at p, and whether there is one.
func (p Path) Get(values map[string]any) (any, bool) {
	var current any = values
	for _, step := range p {
		var ok bool
		if current, ok = step.get(current); !ok {
			return nil, false
		}
	}
	return current, true
}

func (s Step) get(parent any) (any, bool) {
	if s.IsIndex {
		if list, _ := parent.([]any); s.Index < len(list) {
			return list[s.Index], true
		}
		return nil, false
	}
	m, _ := parent.(map[string]any)
	value, ok := m[s.Key]
	return value, ok
}

// Set puts value at p. It creates missing parents, replaces those of the wrong type and pads lists with nulls.
func (p Path) Set(values map[string]any, value any) { p.put(values, value) }

func (p Path) put(parent, value any) any {
	if len(p) == 0 {
		return value
	}
	if p[0].IsIndex {
		list, _ := parent.([]any)
		list = append(list, make([]any, max(0, p[0].Index+1-len(list)))...)
		list[p[0].Index] = p[1:].put(list[p[0].Index], value)
		return list
	}
	m, _ := parent.(map[string]any)
	if m == nil {
		m = map[string]any{}
	}
	m[p[0].Key] = p[1:].put(m[p[0].Key], value)
	return m
}

// collides reports whether Set would replace anything but a null.
func (p Path) collides(values map[string]any) bool {
	var current any = values
	for _, step := range p {
		_, isList := current.([]any)
		_, isMap := current.(map[string]any)
		if step.IsIndex && !isList || !step.IsIndex && !isMap {
			return current != nil
		}
		current, _ = step.get(current)
	}
	return current != nil
}

// overlaps reports whether one path is the other, or lies under it.
func (p Path) overlaps(other Path) bool {
	common := min(len(p), len(other))
	return slices.Equal(p[:common], other[:common])
}

// Leaves visits, in the order of their paths, the values that are neither maps nor lists. The visitor may Set the one that it is given.
func Leaves(values map[string]any) iter.Seq2[Path, any] {
	return func(yield func(Path, any) bool) { visitLeaves(nil, values, yield) }
}

func visitLeaves(at Path, value any, yield func(Path, any) bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range keys(value) {
			if !visitLeaves(append(slices.Clip(at), Step{Key: key}), value[key], yield) {
				return false
			}
		}
	case []any:
		for i, element := range value {
			if !visitLeaves(append(slices.Clip(at), Step{Index: i, IsIndex: true}), element, yield) {
				return false
			}
		}
	default:
		return yield(at, value)
	}
	return true
}
