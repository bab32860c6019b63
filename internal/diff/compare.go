package diff

import (
	"maps"
	"slices"
	"strings"
)

// Manifest is an object as a chart renders it from stand-ins.
type Manifest struct {
	Object Object
	Masks  Masks
}

// Comparison is one object before and after an operation. Only the fields that change are ever shown,
// and of those that appear, only the ones that the chart sets.
type Comparison struct {
	// Before is the live object, after Substitute. After is the API server's answer to the dry run.
	Before, After Object
	// Old and New are the deployed and the wanted manifest.
	Old, New Manifest
	// Unchecked says that After is only New, without the server's defaults and spellings.
	Unchecked bool
	// HideOld says that nothing is known about which old values are secret, so all are hidden.
	HideOld bool
	// Sensitive says that the object holds a secret, so text that the chart did not set is hidden.
	Sensitive bool
	// Settled says that Old was deployed in full, so a live value that differs from it is drift.
	Settled bool
	// Leaks, if set, reports whether a value edited by hand holds a known secret.
	Leaks func(string) bool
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
	return Change{Lines: printerFor("+ ", m).printChildren(nil, "", "", project(m.Object, m.Object))}
}

// Deleted returns a whole object as a removal.
func Deleted(m Manifest) Change {
	return Change{Lines: printerFor("- ", m).printChildren(nil, "", "", project(m.Object, m.Object))}
}

func printerFor(sign string, m Manifest) printer {
	return printer{sign: sign, masks: m.Masks, secret: m.Object["kind"] == "Secret"}
}

// Compare returns the changes in the order of their fields.
func Compare(c Comparison) []Change {
	w := walker{Comparison: c, added: printerFor("+ ", c.New), removed: printerFor("- ", c.Old)}
	w.removed.secret = w.added.secret
	w.anyMoves = c.New.Masks.Any(func(m Mask) bool { return m.Moves })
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
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		name := w.removed.key(f.shape, key)
		if _, stays := after[key]; stays {
			name = w.added.key(f.shape, key)
		}
		next := field{
			shape: f.shape.key(key), path: join(f.path, name), head: name + ":",
			before: before[key], after: after[key], old: child(f.old, key), new: child(f.new, key),
		}
		w.walk(next)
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

// value reports a field that is added, removed or replaced as a whole.
func (w *walker) value(f field) {
	moves := w.moves(f.shape, f.after)
	if !w.matters(f, moves) {
		return
	}
	change := Change{Path: f.path, Key: strings.TrimSuffix(f.head, ":"), Drift: !moves && w.drifted(f)}
	removed := w.removedPrinter(f)
	if isText(f.before, f.after) && f.before != Opaque && !w.added.isSecretData(f.shape) {
		change.Lines = w.text(f, removed)
	} else {
		w.replace(&change, f, removed)
	}
	if len(change.Lines) > 0 {
		w.changes = append(w.changes, change)
	}
}

func (w *walker) matters(f field, moves bool) bool {
	switch {
	case moves:
		return true
	case Equal(f.before, f.after), f.head != "-" && isZero(f.before) && isEmpty(f.after) && f.foreign():
		return false
	case f.before == nil && f.new == nil:
		return false // a default, or a field of an admission controller's
	case w.Unchecked && (f.foreign() || f.after != nil && Holds(f.before, f.after) && Equal(f.old, f.new)):
		return false
	case w.Sensitive && f.foreign() && f.after != nil:
		return false // may follow from a stand-in
	case w.HideOld && f.before != nil && !isText(f.before, f.after) && w.masked(f.shape, f.after):
		return false // a stand-in always differs from the live value; a rotation sets moves
	}
	return true
}

func (w *walker) replace(change *Change, f field, removed printer) {
	before, after := f.before, f.after
	if f.old != nil && f.new == nil && !isScalar(before) {
		before = project(before, f.old)
	}
	if !isScalar(after) {
		after = project(after, f.new)
	}
	if before != nil {
		change.Lines = removed.print(nil, f.shape, "", f.head, before)
	}
	if after != nil {
		change.Lines = w.added.print(change.Lines, f.shape, "", f.head, after)
	}
	from, fromInline := removed.inline(f.shape, before)
	to, toInline := w.added.inline(f.shape, after)
	if before != nil && after != nil && fromInline && toInline {
		change.From, change.To = from, to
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

// removedPrinter returns the printer for a field's old value, which hides all that it cannot vouch for.
func (w *walker) removedPrinter(f field) printer {
	p := w.removed
	byHand := !Holds(f.before, f.old) || f.old == nil
	_, isString := f.before.(string)
	switch {
	case w.HideOld, w.Sensitive && f.old == nil && (isString || !isScalar(f.before)):
		p.conceal = func(string) string { return Hidden }
	case !isText(f.before, f.after) && w.masked(f.shape, f.after) && !w.unknown(f.shape, f.after):
		p.conceal = func(string) string { return Sensitive } // a plain value is becoming a secret
	case byHand && w.Leaks != nil:
		p.conceal = func(line string) string {
			if w.Leaks(line) {
				return Sensitive
			}
			return ""
		}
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
	return w.anyMoves && w.anyLine(at, v, func(m Mask) bool { return m.Moves })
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
