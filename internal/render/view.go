package render

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// viewer makes what a template is given of one live object.
type viewer struct {
	*lookups
	variation
	found
	// key is the lookup's; id and name are the object's. Stand-ins and records are keyed by name.
	key, id kube.ID
	name    string
	// real has the live object's strings by path, where the record has put stand-ins in their place.
	real map[string]string
}

// view returns a live object with no secret in it.
func (l *lookups) view(key kube.ID, f found, v variation) map[string]any {
	object := f.live.Reveal()
	w := &viewer{lookups: l, variation: v, found: f, key: key, id: kube.IDOf(object)}
	if l.Cluster.Declared(w.id, f.origin.Renders) {
		return object
	}
	if w.name = w.id.Namespace + "/" + w.id.Name; !w.id.Is("Secret") {
		w.name = w.id.Kind + "/" + w.name
	}
	if f.origin.Own {
		w.real, object = diff.Fields(object), f.origin.Substituted.Reveal()
	}
	// The keys of the managed fields would only tell which keys the object has.
	object = kube.With(object, []any{map[string]any{"manager": "unknown to plans"}}, "metadata", "managedFields")
	asked := diff.Manifest{Object: diff.Object{"name": key.Name, "namespace": key.Namespace}}
	voucher := &diff.Voucher{
		Kind: w.id.Kind, BuiltIn: w.id.BuiltIn(), Words: l.Cluster.Words,
		Renders: slices.Concat(f.origin.Renders, l.unlooked, []diff.Manifest{asked, {Object: w.exampleKeys()}}),
	}
	return voucher.Replace(object, w.text, func(path string, nth int) string { return w.hide(path+"#"+strconv.Itoa(nth), "") })
}

func (w *viewer) number(f diff.Field) any {
	if f.Public && !f.Masked {
		return f.Number
	}
	own := f.Masked && w.origin.Own
	example, err := strconv.ParseInt(w.example(f.Path), 10, 64)
	if recorded, isInteger := f.Number.(int64); own && isInteger {
		w.withheld[w.key] = true
		return numberStandIn(recorded, w.recorded)
	} else if err != nil {
		example = 1
	}
	return numberStandIn(example, w.withhold())
}

func (w *viewer) text(f diff.Field) any {
	if f.Number != nil {
		return w.number(f)
	}
	real, substituted := w.real[f.Path]
	if !substituted {
		real = f.Text
	}
	if !w.id.Is("Secret") || !strings.HasPrefix(f.Path, ".data.") {
		return w.choose(f, real)
	}
	// Text that a render has elsewhere says nothing of a Secret's data: a pull request could list its guesses.
	f.Public = (f.Masked && f.Text != diff.Opaque) || w.rendersInPlace(f)
	if f.Text != diff.Opaque {
		f.Text = decode(f.Text)
	}
	return encode(w.choose(f, decode(real)))
}

// decode returns the text of a Secret's data.
func decode(text string) string {
	decoded, _ := base64.StdEncoding.DecodeString(text) // the server checks it
	return string(decoded)
}

// rendersInPlace reports whether a public render of this same Secret has a value under this same key.
func (w *viewer) rendersInPlace(f diff.Field) bool {
	return slices.ContainsFunc(slices.Concat(w.origin.Renders, w.unlooked), func(m diff.Manifest) bool {
		id := kube.IDOf(m.Object)
		return id.Is("Secret") && id.Name == w.id.Name && kube.Text(m.Object, "data", strings.TrimPrefix(f.Path, ".data.")) == f.Text
	})
}

// choose returns a string's public form. real is its live value.
func (w *viewer) choose(f diff.Field, real string) string {
	if f.Public && !f.Masked {
		return f.Text
	}
	w.withheld[w.key] = true
	if standIn, ok := w.asWriteOnly(f, real); ok {
		return standIn
	}
	if f.Public && w.origin.Own {
		w.meanings[f.Text] = secret.Seal(real)
		if w.recorded {
			return vary(f.Text, w.gentle)
		}
		return f.Text
	}
	path := f.Path
	if f.Text == diff.Opaque { // it was edited by hand, and each edit must show as a change
		path += "@" + w.live.Version()
	}
	example := w.example(f.Path)
	w.meanings[shaped(w.standInID(path), example, false, false)] = secret.Seal(real)
	return w.hide(path, example)
}

func (w *viewer) standInID(path string) string { return w.id.Namespace + "/" + w.id.Name + path }

func (w *viewer) hide(path, example string) string {
	return shaped(w.standInID(path), example, w.withhold(), w.gentle)
}

// withhold notes that the object has hidden text, and reports whether this render varies its stand-ins.
func (w *viewer) withhold() bool {
	w.withheld[w.key] = true
	w.versions[w.name] = w.live.Version()
	return w.hidden != nil && w.hidden(w.name)
}

// asWriteOnly gives a value that equals a write-only one the stand-in of that, so that a chart which
// compares the two finds them equal in the plan as in the apply.
func (w *viewer) asWriteOnly(f diff.Field, real string) (string, bool) {
	// Two secrets can have one value. The record tells which of them a field is from.
	recorded := slices.DeleteFunc(slices.Clone(w.Secrets), func(s Secret) bool { return s.standIn(false, false) != f.Text })
	for _, s := range slices.Concat(recorded, w.Secrets) {
		current := s.known && s.value.Reveal() == real
		if real == "" || (!current && !slices.ContainsFunc(s.deployed, func(old secret.Sealed[string]) bool { return old.Reveal() == real })) {
			continue
		}
		return s.standIn(w.varies(s) && (w.deployedToo || (current && s.Moves)), w.gentle), true
	}
	return "", false
}

func (w *viewer) examples() map[string]string {
	i := slices.IndexFunc(w.Release.Lookups, func(l config.Lookup) bool {
		return l.Kind == w.id.Kind && l.Name == w.id.Name && (l.Namespace == w.id.Namespace || w.id.Namespace == "")
	})
	if i < 0 {
		return nil
	}
	return w.Release.Lookups[i].Example
}

// example returns the text that the release's lookups option gives for a key of the data, or for a path.
func (w *viewer) example(path string) string {
	if example, ok := w.examples()[strings.TrimPrefix(path, ".data.")]; ok {
		return example
	}
	return w.examples()[strings.TrimPrefix(path, ".")]
}

// exampleKeys returns the keys that the config names, which makes them public.
func (w *viewer) exampleKeys() diff.Object {
	keys := diff.Object{}
	for path := range w.examples() {
		keys[path] = ""
		for key := range strings.SplitSeq(path, ".") {
			keys[key] = ""
		}
	}
	return keys
}
