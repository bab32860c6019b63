package config

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxEntries limits the releases, and every other list or map outside values.
const maxEntries = 10_000

// settings finds the node that each field was filled from, by the field's place, such as needs[1].
type settings map[string]*node

// nearest returns the node at place or, if that is not written, the nearest one around it and the rest of place.
func (s settings) nearest(place string) (n *node, rest string) {
	outer := place
	for s[outer] == nil && outer != "" {
		outer = outer[:max(0, strings.LastIndexAny(outer, ".["))]
	}
	if outer == "" && place != "" {
		return s[outer], "." + place
	}
	return s[outer], place[len(outer):]
}

// A decoder fills the config's types from nodes. Unlike the YAML library's own, it reports every
// fault in the config's terms, and remembers where each setting came from.
type decoder struct {
	*faults
	settings settings
}

// A customDecoder is a type with defaults or a short form.
type customDecoder interface {
	decode(d *decoder, n *node, place string)
}

// decodeMap fills the struct that target points to from a map, and returns where its settings came from.
func decodeMap(f *faults, n *node, target any) settings {
	d := &decoder{f, settings{"": n}}
	d.fields(n, target, "")
	return d.settings
}

// decode fills v from n. A null leaves v's default in place.
func (d *decoder) decode(n *node, v reflect.Value, place string) {
	d.settings[place] = n
	if custom, ok := v.Addr().Interface().(customDecoder); ok {
		custom.decode(d, n, place)
		return
	}
	if n.isNull() {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case **node:
		*target = n
	case *map[string]any:
		if d.expect(n, yaml.MappingNode) {
			*target, _ = d.helmValue(n).(map[string]any)
			d.rejectUnresolved(n)
		}
	default:
		d.decodeKind(n, v, place)
	}
}

// decodeKind leaves an empty list or map nil, so that it equals one that is not written.
func (d *decoder) decodeKind(n *node, v reflect.Value, place string) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		d.fields(n, v.Addr().Interface(), place)
	case kind != reflect.Map && kind != reflect.Slice:
		d.scalar(n, v)
	case kind == reflect.Map && d.collection(n, yaml.MappingNode) && len(n.entries) > 0:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range n.entries {
			element := reflect.New(v.Type().Elem()).Elem()
			d.decode(e.value, element, child(place, e.key.text))
			v.SetMapIndex(reflect.ValueOf(e.key.text), element)
		}
	case kind == reflect.Slice && d.collection(n, yaml.SequenceNode):
		for i, written := range n.items {
			element := reflect.New(v.Type().Elem()).Elem()
			d.decode(written, element, item(place, i))
			v.Set(reflect.Append(v, element))
		}
	}
}

// fields fills the struct that target points to from a map.
func (d *decoder) fields(n *node, target any, place string) {
	if n.isNull() || !d.expect(n, yaml.MappingNode) {
		return
	}
	v := reflect.ValueOf(target).Elem()
	known := fieldsByKey(v.Type())
	for _, e := range n.entries {
		if d.isKey(e.key, known) {
			d.decode(e.value, v.FieldByIndex(known[e.key.text]), child(place, e.key.text))
		}
	}
}

// isKey reports whether a struct has the key, and a fault if it has not.
func (f *faults) isKey(key *node, known map[string][]int) bool {
	_, ok := known[key.text]
	if !ok && !f.full() {
		f.add(key.file, key.line, "unknown key %q%s", key.text, suggest(key.text, keys(known)))
	}
	return ok
}

var fieldCache sync.Map

// fieldsByKey maps YAML keys to the indexes of a struct's fields. An outer field hides an embedded one.
func fieldsByKey(typ reflect.Type) map[string][]int {
	if known, ok := fieldCache.Load(typ); ok {
		return known.(map[string][]int)
	}
	known := map[string][]int{}
	for _, field := range reflect.VisibleFields(typ) {
		if key := yamlKey(field); key != "" {
			known[key] = field.Index
		}
	}
	fieldCache.Store(typ, known)
	return known
}

// yamlKey is empty for a field that no key fills.
func yamlKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return strings.TrimPrefix(key, "-")
}

func (d *decoder) scalar(n *node, v reflect.Value) {
	if !d.expect(n, yaml.ScalarNode) {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *string:
		// The text as written, so that version 1.10 does not become 1.1.
		*target = n.text
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(n.text); err != nil || *target <= 0 {
			d.reject(n, "expected a positive duration with a unit, such as 300s or 5m, found %q", n.text)
		}
	case *bool:
		if n.toYAML().Decode(target) != nil {
			d.reject(n, "expected true or false, without quotes, found %q", n.text)
		}
	case *int:
		if n.tag != "!!int" || n.toYAML().Decode(target) != nil || *target < 0 {
			d.reject(n, "expected a whole number, zero or more, found %q", n.text)
		}
	case *float32:
		if n.toYAML().Decode(target) != nil || !(*target >= 0) {
			d.reject(n, "expected a number, zero or more, found %q", n.text)
		}
	}
}

func defaultCluster() Cluster { return Cluster{Driver: "secret"} }

func (c *Cluster) decode(d *decoder, n *node, place string) {
	*c = defaultCluster()
	d.fields(n, c, place)
}

func defaultPolicy() Policy { return Policy{Apply: "comment", Permission: "write", Approvals: 1} }

func (p *Policy) decode(d *decoder, n *node, place string) {
	*p = defaultPolicy()
	if n.kind == yaml.ScalarNode && !n.isNull() {
		d.reject(n, `policy is keyed by cluster; put settings for all clusters under "*"`)
		return
	}
	d.fields(n, p, place)
}

// shortForm fills the struct that target points to, or only its main field from a single value.
func (d *decoder) shortForm(n *node, target customDecoder, main *string, place string) {
	if n.kind == yaml.ScalarNode {
		d.decode(n, reflect.ValueOf(main).Elem(), place)
		return
	}
	d.fields(n, target, place)
}

func (w *WriteOnly) decode(d *decoder, n *node, place string) {
	w.Inherited = n.inDefaults()
	d.shortForm(n, w, &w.Secret, place)
}

func (i *Ignore) decode(d *decoder, n *node, place string) { d.shortForm(n, i, &i.Path, place) }

func (r *Repository) decode(d *decoder, n *node, place string) { d.shortForm(n, r, &r.URL, place) }

func (f *ValuesFile) decode(d *decoder, n *node, place string) { d.shortForm(n, f, &f.Path, place) }

func (f *SecretFile) decode(d *decoder, n *node, place string) { d.shortForm(n, f, &f.Path, place) }

func (p *Patch) decode(d *decoder, n *node, place string) {
	var written struct {
		Patch  *node  `yaml:"patch"`
		Target Target `yaml:"target"`
	}
	d.fields(n, &written, place)
	p.Target = written.Target
	switch patch := written.Patch; {
	case patch == nil:
	case len(patch.entries)+len(patch.items) > 0:
		p.Patch = string(d.marshal(patch))
	default:
		p.Patch = patch.text
	}
}

// writtenRelease adds the keys that are written in another form than Release has them.
type writtenRelease struct {
	*Release
	CreateNamespace *node `yaml:"createNamespace"`
	Clusters        *node `yaml:"clusters"`
}

// decodeRelease fills a release from its merged layers.
func decodeRelease(f *faults, n *node) *Release {
	r := &Release{File: n.file, Line: n.line}
	r.Options = Options{Wait: true, Timeout: 5 * time.Minute, MaxHistory: 10, CRDs: CRDsUpgrade, State: StatePresent}
	written := writtenRelease{Release: r}
	r.settings = decodeMap(f, n, &written)

	d := &decoder{f, r.settings}
	if r.CreateNamespace = written.CreateNamespace.isMap(); r.CreateNamespace {
		d.fields(written.CreateNamespace, &r.NamespaceMetadata, "createNamespace")
	} else if written.CreateNamespace != nil {
		d.scalar(written.CreateNamespace, reflect.ValueOf(&r.CreateNamespace).Elem())
	}
	r.Timeouts = Timeouts{
		Install:   cmp.Or(r.Timeouts.Install, r.Timeout),
		Upgrade:   cmp.Or(r.Timeouts.Upgrade, r.Timeout),
		Uninstall: cmp.Or(r.Timeouts.Uninstall, r.Timeout),
		// A short timeout is meant for waiting, and must not cut a plan off.
		Read: cmp.Or(r.Timeouts.Read, 5*time.Minute),
	}
	return r
}
