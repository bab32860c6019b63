package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	// maxErrors is how many faults one load reports.
	maxErrors = 50
	// maxEntries limits the releases, and every other list or map outside values.
	maxEntries = 10_000
)

// A decoder fills the config's types from YAML nodes. Unlike the YAML library's own, it reports
// every fault by line in the config's terms, and remembers where each setting was written.
// A setting is named by its place, such as releases[0].needs[1].
type decoder struct {
	file   string
	lines  map[string]int
	faults []*Error
	// padding counts the list items that value paths can create.
	padding int
}

// A customDecoder is a type with defaults or a short form.
type customDecoder interface {
	decode(d *decoder, n *yaml.Node, place string)
}

func (d *decoder) failAt(line int, format string, args ...any) {
	if d.full() {
		return
	}
	fault := &Error{d.file, line, fmt.Sprintf(format, args...)}
	if !slices.ContainsFunc(d.faults, func(e *Error) bool { return *e == *fault }) {
		d.faults = append(d.faults, fault)
	}
}

// fail reports a fault at place or, if the file does not set that, at the nearest setting around it.
func (d *decoder) fail(place, format string, args ...any) {
	line := d.lines[place]
	for outer := place; line == 0 && outer != ""; line = d.lines[outer] {
		outer = outer[:max(0, strings.LastIndexAny(outer, ".["))]
	}
	d.failAt(line, "%s: %s", cmp.Or(place, "the file"), fmt.Sprintf(format, args...))
}

// full reports that no more faults will be kept, so that none is worth looking for.
func (d *decoder) full() bool { return len(d.faults) == maxErrors }

func (d *decoder) written(place string) bool { return d.lines[place] != 0 }

func (d *decoder) err() error {
	slices.SortStableFunc(d.faults, func(a, b *Error) int { return a.Line - b.Line })
	errs := make([]error, len(d.faults))
	for i, fault := range d.faults {
		errs[i] = fault
	}
	return errors.Join(errs...)
}

func child(place, key string) string { return strings.TrimPrefix(place+"."+key, ".") }

func item(place string, i int) string { return fmt.Sprintf("%s[%d]", place, i) }

// decode fills v from n. A null leaves v's default in place.
func (d *decoder) decode(n *yaml.Node, v reflect.Value, place string) {
	if custom, ok := v.Addr().Interface().(customDecoder); ok {
		custom.decode(d, n, place)
		return
	}
	if isNull(n) {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *n
	case *map[string]any:
		if d.expect(n, yaml.MappingNode, place) {
			*target, _ = d.helmValue(n, place).(map[string]any)
		}
	default:
		d.decodeKind(n, v, place)
	}
}

func (d *decoder) decodeKind(n *yaml.Node, v reflect.Value, place string) {
	switch v.Kind() {
	case reflect.Struct:
		d.fields(n, v, place)
	case reflect.Map:
		d.mapping(n, v, place)
	case reflect.Slice:
		v.SetZero()
		d.each(n, place, func(n *yaml.Node, place string) {
			element := reflect.New(v.Type().Elem()).Elem()
			d.decode(n, element, place)
			v.Set(reflect.Append(v, element))
		})
	default:
		d.scalar(n, v, place)
	}
}

func (d *decoder) expect(n *yaml.Node, kind yaml.Kind, place string) bool {
	if n.Kind != kind {
		names := map[yaml.Kind]string{yaml.MappingNode: "a map", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
		d.fail(place, "expected %s, found %s", names[kind], names[n.Kind])
	}
	return n.Kind == kind
}

func (d *decoder) fits(entries int, place string) bool {
	if entries > maxEntries {
		d.fail(place, "more than the limit of %d entries", maxEntries)
	}
	return entries <= maxEntries
}

// each visits the items of a list.
func (d *decoder) each(n *yaml.Node, place string, visit func(n *yaml.Node, place string)) {
	if isNull(n) || !d.expect(n, yaml.SequenceNode, place) || !d.fits(len(n.Content), place) {
		return
	}
	for i, element := range n.Content {
		d.lines[item(place, i)] = element.Line
		visit(follow(element), item(place, i))
	}
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, place string) {
	if !d.expect(n, yaml.MappingNode, place) || !d.fits(len(n.Content)/2, place) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(n) {
		d.lines[child(place, e.key.Value)] = e.key.Line
		element := reflect.New(v.Type().Elem()).Elem()
		d.decode(e.value, element, child(place, e.key.Value))
		v.SetMapIndex(reflect.ValueOf(e.key.Value), element)
	}
}

// fields fills a struct from a mapping. Top-level keys that start with "x-" are free, to hold anchors.
func (d *decoder) fields(n *yaml.Node, v reflect.Value, place string) {
	if isNull(n) || !d.expect(n, yaml.MappingNode, place) {
		return
	}
	known := fieldsByKey(v)
	for _, e := range d.entries(n) {
		key := e.key.Value
		field, ok := known[key]
		switch {
		case ok:
			d.lines[child(place, key)] = e.key.Line
			d.decode(e.value, field, child(place, key))
		case place == "" && strings.HasPrefix(key, "x-"):
		case !d.full():
			d.failAt(e.key.Line, "unknown key %q%s", key, suggest(key, slices.Sorted(maps.Keys(known))))
		}
	}
}

// fieldsByKey maps YAML keys to a struct's fields. An outer field hides an embedded one.
func fieldsByKey(v reflect.Value) map[string]reflect.Value {
	known := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			known[key] = v.FieldByIndex(field.Index)
		}
	}
	return known
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, place string) {
	if !d.expect(n, yaml.ScalarNode, place) {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *string:
		// The text as written, so that version 1.10 does not become 1.1.
		*target = n.Value
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(n.Value); err != nil || *target <= 0 {
			d.fail(place, "expected a positive duration with a unit, such as 300s or 5m, found %q", n.Value)
		}
	case *bool:
		if n.Decode(target) != nil {
			d.fail(place, "expected true or false, without quotes, found %q", n.Value)
		}
	case *int:
		if n.ShortTag() != "!!int" || n.Decode(target) != nil || *target < 0 {
			d.fail(place, "expected a whole number, zero or more, found %q", n.Value)
		}
	case *float32:
		if n.Decode(target) != nil || !(*target >= 0) {
			d.fail(place, "expected a number, zero or more, found %q", n.Value)
		}
	}
}
