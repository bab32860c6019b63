package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Labels printed in place of a value.
const (
	Sensitive = "(sensitive)"
	Unknown   = "(known after apply)"
	Hidden    = "(hidden)"
	MayChange = "(sensitive, may change)"
)

// Mask covers one line of one value, or one key, in an object rendered from stand-ins.
type Mask struct {
	// Prefix is the start of the line, which no secret affects.
	Prefix string `json:"prefix,omitempty"`
	// Unknown is set where the value is not known until the apply; Generated, where that is because
	// it comes from a random function or the clock.
	Unknown   bool `json:"-"`
	Generated bool `json:"-"`
	// Moves is set where the real value will change although the stand-in does not; Rotated, where
	// that is because a secret has a new value.
	Moves   bool `json:"-"`
	Rotated bool `json:"-"`
	// Doubtful is set where the real value may change, and nothing tells whether it will.
	Doubtful bool `json:"-"`
}

// Unsteady reports whether the real value can change although the stand-in does not.
func (m Mask) Unsteady() bool { return m.Moves || m.Doubtful }

func (m Mask) uncertain() bool { return m.Doubtful && !m.Moves }

func (m Mask) label() string {
	if m.Unknown {
		return m.Prefix + Unknown
	}
	if m.uncertain() {
		return m.Prefix + MayChange
	}
	return m.Prefix + Sensitive
}

// Masks are an object's masks, keyed by field and stand-in text. List positions are not part of the
// key, so the masks still fit after the API server has defaulted, merged or reordered the object.
type Masks map[string]Mask

// shape is a field's path without list positions.
type shape string

func (s shape) key(key string) shape { return s + "." + shape(key) }
func (s shape) item(item any) shape  { return s + "[" + shape(nameOf(item)) + "]" }

func (s shape) ofLine(line string) string { return string(s) + "\n=" + line }
func (s shape) ofKey(key string) string   { return string(s) + "\n:" + key }

func linesOf(scalar any) []string {
	if text, ok := scalar.(string); ok {
		return strings.Split(text, "\n")
	}
	return []string{fmt.Sprint(scalar)}
}

// Mark puts mask on everything in rendered that is different in variant, a render of the same object
// with some stand-ins changed. A nil variant masks all of rendered.
func (m Masks) Mark(rendered, variant Object, mask Mask) { m.mark("", rendered, variant, mask) }

func (m Masks) mark(at shape, rendered, variant any, mask Mask) {
	switch rendered := rendered.(type) {
	case nil:
	case Object:
		other, _ := variant.(Object)
		ours, theirs := keysOnlyIn(rendered, other), keysOnlyIn(other, rendered)
		for key, value := range rendered {
			twin := other[key]
			if i, only := slices.BinarySearch(ours, key); only && len(theirs) > 0 { // the key itself has moved
				m.put(at.ofKey(key), mask)
				twin = other[theirs[min(i, len(theirs)-1)]]
			}
			m.mark(at.key(key), value, twin, mask)
		}
	case []any:
		for i, item := range rendered {
			m.mark(at.item(item), item, variantItem(items(variant), rendered, i), mask)
		}
	default:
		if !Equal(rendered, variant) {
			m.markLines(at, rendered, variant, mask)
		}
	}
}

func keysOnlyIn(a, b Object) []string {
	var keys []string
	for key := range a {
		if _, shared := b[key]; !shared {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func variantItem(variant, rendered []any, at int) any {
	if len(variant) == len(rendered) {
		return variant[at]
	}
	return counterpart(variant, rendered, at)
}

// markLines masks only the lines of a text that differ. The rest is safe to show because it was
// rendered from stand-ins, and true to show because no stand-in moves it.
func (m Masks) markLines(at shape, rendered, variant any, mask Mask) {
	lines, others := linesOf(rendered), linesOf(variant)
	marked := false
	if len(lines) > 1 && variant != nil {
		for _, e := range editLines(lines, others) {
			for i := e.Start; i < e.End; i++ {
				mask.Prefix = ""
				if e.End-e.Start == e.ReplEnd-e.ReplStart {
					mask.Prefix = settingOf(lines[i], others[e.ReplStart+i-e.Start])
				}
				m.put(at.ofLine(lines[i]), mask)
				marked = true
			}
		}
	}
	if marked {
		return
	}
	for _, line := range lines {
		if line != "" || len(lines) == 1 {
			m.put(at.ofLine(line), mask)
		}
	}
}

// settingOf returns the common start of two lines up to its last separator, as in "password = ".
func settingOf(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndexAny(a[:n], " \t:=")+1]
}

func (m Masks) put(key string, mask Mask) {
	if old, ok := m[key]; ok {
		if len(old.Prefix) < len(mask.Prefix) {
			mask.Prefix = old.Prefix
		}
		mask.Unknown = mask.Unknown || old.Unknown
		mask.Generated = mask.Generated || old.Generated
		mask.Moves = mask.Moves || old.Moves
		mask.Rotated = mask.Rotated || old.Rotated
		mask.Doubtful = mask.Doubtful || old.Doubtful
	}
	m[key] = mask
}

// Any reports whether one of the masks passes the test.
func (m Masks) Any(test func(Mask) bool) bool {
	for _, mask := range m {
		if test(mask) {
			return true
		}
	}
	return false
}

// Name returns the mask on an object's name, if it has one.
func (m Masks) Name(name string) (mask Mask, label string, ok bool) {
	return m.labelAt(".metadata.name", name)
}

// GenerateName is Name for the prefix from which a name is generated.
func (m Masks) GenerateName(prefix string) (mask Mask, label string, ok bool) {
	return m.labelAt(".metadata.generateName", prefix)
}

func (m Masks) labelAt(at shape, text string) (mask Mask, label string, ok bool) {
	if mask, ok = m[at.ofLine(text)]; !ok {
		return mask, text, false
	}
	return mask, Mask{Unknown: mask.Unknown}.label(), true
}

// Fields lists the paths of the masked fields that pass the test, sorted, without list positions.
func (m Masks) Fields(test func(Mask) bool) []string {
	var fields []string
	for key, mask := range m {
		if path, _, _ := strings.Cut(key, "\n"); test(mask) {
			fields = append(fields, strings.TrimPrefix(path, "."))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// Under returns the masks on a field and on all below it. path is as in Fields.
func (m Masks) Under(path string) Masks {
	under := maps.Clone(m)
	maps.DeleteFunc(under, func(key string, _ Mask) bool {
		field, _, _ := strings.Cut(key, "\n")
		return !strings.HasPrefix(field+".", "."+path+".")
	})
	return under
}

// Steady returns the masks for an object whose generated values are kept as they are in the cluster.
func (m Masks) Steady() Masks {
	steady := maps.Clone(m)
	for key, mask := range steady {
		if mask.Generated && !mask.Rotated {
			steady[key] = Mask{Prefix: mask.Prefix}
		}
	}
	return steady
}

// Blank returns a copy of obj with nothing in place of its masked values and keys. Two renders that
// differ only in their stand-ins give the same copy.
func (m Masks) Blank(obj Object) Object {
	if len(m) == 0 {
		return obj
	}
	return printer{masks: m, blank: true}.data("", obj).(Object)
}

// Cloak returns obj with each masked line replaced by its label.
func (m Masks) Cloak(obj Object) Object {
	return m.Rewrite(obj, func(_ string, mask Mask) string { return mask.label() })
}

// Rewrite returns a copy of obj with each masked line, and each Opaque value, passed through replace.
func (m Masks) Rewrite(obj Object, replace func(line string, mask Mask) string) Object {
	return m.rewrite("", obj, replace).(Object)
}

func (m Masks) rewrite(at shape, v any, replace func(string, Mask) string) any {
	switch v := v.(type) {
	case Object:
		out := make(Object, len(v))
		for key, value := range v {
			out[key] = m.rewrite(at.key(key), value, replace)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = m.rewrite(at.item(item), item, replace)
		}
		return out
	}
	lines, rewritten := linesOf(v), false
	for i, line := range lines {
		if mask, ok := m[at.ofLine(line)]; ok || line == Opaque {
			lines[i], rewritten = replace(line, mask), true
		}
	}
	if rewritten {
		return strings.Join(lines, "\n")
	}
	return v
}

// Covers reports whether a mask is on a line with this text, in whatever field.
func (m Masks) Covers(line string) bool { return m.endsIn(shape("").ofLine(line)) }

// CoversKey reports whether a mask is on a key with this text, in whatever map.
func (m Masks) CoversKey(key string) bool { return m.endsIn(shape("").ofKey(key)) }

func (m Masks) endsIn(suffix string) bool {
	for key := range m {
		if strings.HasSuffix(key, suffix) {
			return true
		}
	}
	return false
}

// Without returns a copy of obj that lacks its masked values.
func (m Masks) Without(obj Object) Object {
	const gone = "\x00"
	var drop func(v any) bool
	drop = func(v any) bool {
		if fields, ok := v.(Object); ok {
			maps.DeleteFunc(fields, func(_ string, value any) bool { return drop(value) })
		}
		for i, item := range items(v) {
			if drop(item) {
				items(v)[i] = ""
			}
		}
		text, _ := v.(string)
		return strings.Contains(text, gone)
	}
	out := m.Rewrite(obj, func(string, Mask) string { return gone })
	drop(out)
	return out
}
