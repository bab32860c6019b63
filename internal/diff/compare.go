package diff

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Manifest is an object as a chart renders it from stand-ins.
type Manifest struct {
	Object Object
	Masks  Masks
}

// Comparison is one object before and after an operation. Only the fields that change are ever shown,
// and of a block that appears or goes, only the part that the chart sets.
type Comparison struct {
	// Before is the live object, after Substitute. After is the API server's answer to the dry run.
	Before, After Object
	// Old and New are the deployed and the wanted manifest. Old says which fields are the chart's; it
	// need not be public.
	Old, New Manifest
	// Voucher says which text of Before and After is public.
	Voucher *Voucher
	// Unchecked says that After is what would be sent, without the server's defaults and spellings.
	Unchecked bool
	// Unrecorded says that no record tells which of the old values came from secrets.
	Unrecorded bool
	// Settled says that Old was deployed in full, so a live value that differs from it is drift.
	Settled bool
}

// Change is one changed field.
type Change struct {
	// Path is the field's path; empty for a whole object.
	Path string
	// Lines start with "+", "-" or a space.
	Lines []string
	// Key is the last part of Path. From and To are set where a one-line value replaces another.
	Key, From, To string
	// Drift is set where the manifest is unchanged and the live object had left it.
	Drift bool
	// Uncertain is set where a masked value may well be the same as before.
	Uncertain bool
	// Before and After are the values, with labels in place of what may not be shown.
	Before, After any
}

// Text returns the change as a hunk.
func (c Change) Text() string {
	text := strings.Join(c.Lines, "\n") + "\n"
	if c.Path == "" {
		return text
	}
	return "@@ " + c.Path + " @@\n" + text
}

// Created returns a whole object as an addition.
func Created(m Manifest) Change {
	p, object := printerFor("+ ", m), project(m.Object, m.Object)
	return Change{Lines: p.printChildren(nil, "", "", object), After: p.data("", object)}
}

// Deleted returns a whole object as a removal.
func Deleted(m Manifest) Change {
	p, object := printerFor("- ", m), project(m.Object, m.Object)
	return Change{Lines: p.printChildren(nil, "", "", object), Before: p.data("", object)}
}

func printerFor(sign string, m Manifest) printer {
	return printer{sign: sign, masks: m.Masks, secret: m.Object["kind"] == "Secret"}
}

// Compare returns the changes in the order of their fields.
func Compare(c Comparison) []Change {
	w := walker{Comparison: c, added: printerFor("+ ", c.New), removed: printerFor("- ", c.Old)}
	w.added.voucher, w.removed.voucher = c.Voucher, c.Voucher
	w.removed.secret, w.removed.strict = w.added.secret, c.Unrecorded
	w.anyMoves = c.New.Masks.Any(Mask.Unsteady)
	w.fields(field{before: c.Before, after: c.After, old: c.Old.Object, new: c.New.Object})
	return w.changes
}

type walker struct {
	Comparison
	added, removed printer
	anyMoves       bool
	changes        []Change
}

// field is one place in the four objects of a comparison. A nil value is an absent one.
type field struct {
	shape shape
	path  string
	// head is how the field starts in YAML: "key:" or "-".
	head                    string
	before, after, old, new any
	// within is the list of an item that has no identity apart from its content.
	within *field
}

func (f field) foreign() bool { return f.old == nil && f.new == nil }

func (w *walker) walk(f field) {
	if !w.anyMoves && Equal(f.before, f.after) {
		return
	}
	_, wasMap := f.before.(Object)
	_, isMap := f.after.(Object)
	_, wasList := f.before.([]any)
	_, isList := f.after.([]any)
	switch {
	case wasMap && (isMap || f.after == nil && f.head != "-" && f.new != nil):
		w.fields(f)
	case wasList && isList:
		w.list(f)
	default:
		w.value(f)
	}
}

func (w *walker) fields(f field) {
	before, _ := f.before.(Object)
	after, _ := f.after.(Object)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	side := func(key string) printer {
		if _, stays := after[key]; stays {
			return w.added
		}
		return w.removed
	}
	if !w.anyMoves {
		keys = slices.DeleteFunc(keys, func(key string) bool {
			return isScalar(before[key]) && Equal(before[key], after[key]) && !nullComesOrGoes(before, after, key)
		})
	}
	if w.copiesMaskedPort(f) {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == "targetPort" })
	}
	for _, key := range sortedKeys(keys, func(key string) (string, bool) { return side(key).keyLabel(f.shape, key) }) {
		name := side(key).key(f.shape, key)
		next := field{
			shape: f.shape.key(key), path: join(f.path, name), head: name + ":",
			before: before[key], after: after[key], old: setIn(f.old, key, before[key]), new: setIn(f.new, key, after[key]),
		}
		switch mask := w.New.Masks[f.shape.ofKey(key)]; {
		case nullComesOrGoes(before, after, key):
			w.null(next, side(key))
		case mask.Unsteady() && next.before != nil && next.after != nil: // the key itself changes
			change := Change{Path: next.path, Key: name, Uncertain: mask.uncertain()}
			change.replace(next, w.removed, w.added, next.before, next.after)
			w.changes = append(w.changes, change)
		default:
			w.walk(next)
		}
	}
}

// copiesMaskedPort reports whether a field is a Service's port whose number is masked, and whose
// targetPort the server fills in with that number.
func (w *walker) copiesMaskedPort(f field) bool {
	masked := func(m Manifest, item any) bool {
		return slices.ContainsFunc(linesOf(child(item, "port")), func(line string) bool {
			_, found := m.Masks[f.shape.key("port").ofLine(line)]
			return found
		})
	}
	return w.New.Object["kind"] == "Service" && child(f.old, "targetPort") == nil && child(f.new, "targetPort") == nil &&
		(masked(w.New, f.new) || masked(w.Old, f.old))
}

// nullComesOrGoes reports whether a key is null on one side and absent on the other. Only a custom
// resource can store a null.
func nullComesOrGoes(before, after Object, key string) bool {
	_, had := before[key]
	_, has := after[key]
	return had != has && before[key] == nil && after[key] == nil
}

func (w *walker) null(f field, side printer) {
	if !w.Unchecked {
		w.changes = append(w.changes, Change{Path: f.path, Key: strings.TrimSuffix(f.head, ":"), Lines: side.print(nil, f.shape, "", f.head, nil)})
	}
}

func join(path, key string) string {
	switch {
	case strings.Contains(key, "."):
		return path + "[" + key + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// allocated matches the fields that the server fills anew for each request, so that a dry run cannot tell them.
var allocated = regexp.MustCompile(`^\.spec\.(?:clusterIPs?|healthCheckNodePort|ports\.nodePort)$`)

// value reports a field that is added, removed or replaced as a whole.
func (w *walker) value(f field) {
	moves := w.moves(f.shape, f.after)
	if !w.matters(f, moves) {
		return
	}
	change := Change{Path: f.path, Key: strings.TrimSuffix(f.head, ":"), Drift: !moves && w.drifted(f), Uncertain: w.uncertain(f)}
	removed, added := w.removedPrinter(f), w.added
	if f.new == nil && w.New.Object["kind"] == "Service" && allocated.MatchString(f.shape.field()) {
		added.conceal = func(string) string { return Unknown }
	}
	before, after := f.before, f.after
	if f.old != nil && f.new == nil && !isScalar(before) {
		before = project(before, f.old)
	}
	if f.new != nil && !isScalar(after) {
		after = project(after, f.new)
	}
	if isText(before, after) && before != Opaque && !added.isSecretData(f.shape) {
		removed = w.linePrinter(f.shape, removed, linesOf(after))
		change.Lines = w.text(f, removed)
	} else {
		change.replace(f, removed, added, before, after)
	}
	if len(change.Lines) > 0 {
		change.Lines = append(change.Lines, w.cause(f, change)...)
		change.Before, change.After = removed.data(f.shape, before), added.data(f.shape, after)
		w.changes = append(w.changes, change)
	}
}

func (w *walker) matters(f field, moves bool) bool {
	switch {
	case moves:
		return true
	case Equal(f.before, f.after), f.head != "-" && IsZero(f.before) && isEmpty(f.after) && f.foreign():
		return false
	case w.Unchecked && f.foreign() && f.head != "-": // a default, which the server will put back
		return false
	case w.Unchecked && f.after != nil && Holds(f.before, f.after) && Equal(f.old, f.new):
		return false
	}
	return true
}

// uncertain reports whether a value differs from the live one in nothing but doubtful lines.
func (w *walker) uncertain(f field) bool {
	if f.before == nil || !w.anyLine(f.shape, f.after, Mask.uncertain) {
		return false
	}
	before := linesOf(f.before)
	return !slices.ContainsFunc(linesOf(f.after), func(line string) bool {
		mask := w.New.Masks[f.shape.ofLine(line)]
		return mask.Moves || (!mask.Doubtful && !slices.Contains(before, line))
	})
}

// cause says why a value changes whose two sides are both hidden.
func (w *walker) cause(f field, change Change) []string {
	hidden := w.added.isSecretData(f.shape) || w.anyLine(f.shape, f.after, func(m Mask) bool { return !m.Unknown })
	if !hidden || f.before == nil || f.after == nil || change.Drift || change.Uncertain {
		return nil
	}
	var lines []string
	if w.anyLine(f.shape, f.after, func(m Mask) bool { return m.Rotated }) {
		lines = append(lines, "  # a secret in it was rotated")
	}
	if !isText(f.before, f.after) && !w.Unrecorded && f.old != nil && !Equal(f.old, f.new) && !w.anyLine(f.shape, f.after, func(m Mask) bool { return m.Unknown }) {
		lines = append(lines, "  # the chart or its values change it")
	}
	return lines
}

func (c *Change) replace(f field, removed, added printer, before, after any) {
	if before != nil {
		c.Lines = removed.print(nil, f.shape, "", f.head, before)
	}
	if after != nil {
		c.Lines = added.print(c.Lines, f.shape, "", f.head, after)
	}
	from, fromInline := removed.inline(f.shape, before)
	to, toInline := added.inline(f.shape, after)
	if before != nil && after != nil && fromInline && toInline {
		c.From, c.To = from, to
	}
}

func (w *walker) drifted(f field) bool {
	if !w.Settled {
		return false
	}
	if f.within != nil {
		return w.drifted(*f.within)
	}
	if f.foreign() && f.head != "-" {
		// The server clears some fields of its own when others change.
		return Equal(w.Old.Object, w.New.Object)
	}
	return Equal(f.old, f.new)
}

// removedPrinter returns the printer for a field's old value.
func (w *walker) removedPrinter(f field) printer {
	p := w.removed
	if !isText(f.before, f.after) && w.masked(f.shape, f.after) && !w.unknown(f.shape, f.after) {
		p.conceal = func(string) string { return Sensitive } // a plain value is becoming a secret
	}
	return p
}

func (w *walker) masked(at shape, v any) bool {
	return w.anyLine(at, v, func(Mask) bool { return true })
}

func (w *walker) unknown(at shape, v any) bool {
	return w.anyLine(at, v, func(m Mask) bool { return m.Unknown && !m.Generated })
}

func (w *walker) moves(at shape, v any) bool {
	return w.anyMoves && w.anyLine(at, v, Mask.Unsteady)
}

func (w *walker) anyLine(at shape, v any, test func(Mask) bool) bool {
	if v == nil || !isScalar(v) || len(w.New.Masks) == 0 {
		return false
	}
	return slices.ContainsFunc(linesOf(v), func(line string) bool {
		mask, ok := w.New.Masks[at.ofLine(line)]
		return ok && test(mask)
	})
}
