package diff

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// printer writes one side of a change as YAML lines, with labels in place of masked values.
type printer struct {
	sign  string
	masks Masks
	// secret is set for a Secret, whose data is never shown.
	secret bool
	// voucher is nil for a side that is nothing but a public render.
	voucher *Voucher
	// strict hides numbers and booleans too, where they may have been computed from a secret.
	strict bool
	// conceal returns a label for a line that takes the place of a secret, and so may be that secret.
	conceal func(line string) string
	// blank gives every mask the same label.
	blank bool
}

// label returns what to print for a line of a value, if that is not the line itself.
func (p printer) label(at shape, line string) (string, bool) {
	if mask, ok := p.masks[at.ofLine(line)]; ok {
		if p.isSecretData(at) {
			mask.Prefix = ""
		}
		return p.labelOf(mask), true
	}
	if line == Opaque || p.isSecretData(at) {
		return Sensitive, true
	}
	if p.conceal != nil {
		if label := p.conceal(line); label != "" {
			return label, true
		}
	}
	return Hidden, p.voucher != nil && !p.voucher.line(at, line)
}

func (p printer) labelOf(mask Mask) string {
	if p.blank {
		return Sensitive
	}
	return mask.label()
}

// otherLabel is label for a number or a boolean.
func (p printer) otherLabel(at shape, v any) (string, bool) {
	if !p.strict || strings.HasSuffix(string(at), ".replicas") {
		p.voucher = nil
	}
	return p.label(at, fmt.Sprint(v))
}

func (p printer) isSecretData(at shape) bool {
	return p.secret && (strings.HasPrefix(string(at), ".data") || strings.HasPrefix(string(at), ".stringData"))
}

func (p printer) keyLabel(parent shape, key string) (string, bool) {
	if mask, ok := p.masks[parent.ofKey(key)]; ok {
		return p.labelOf(mask), true
	}
	return Hidden, p.voucher != nil && !p.voucher.key(parent, key)
}

func (p printer) key(parent shape, key string) string {
	if label, ok := p.keyLabel(parent, key); ok {
		return label
	}
	return quote(key)
}

// sortedKeys orders keys as they are printed, so that the order tells nothing of a hidden one.
func sortedKeys(keys []string, printed func(key string) (string, bool)) []string {
	shown := make(map[string]string, len(keys))
	for _, key := range keys {
		shown[key] = key
		if label, hidden := printed(key); hidden {
			shown[key] = label
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(strings.Compare(shown[a], shown[b]), strings.Compare(a, b)) })
	return slices.Compact(keys)
}

// data returns a value as data, with the labels that print would give it.
func (p printer) data(at shape, v any) any {
	switch v := v.(type) {
	case nil:
		return nil
	case Object:
		out := make(Object, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			shown := key
			if label, hidden := p.keyLabel(at, key); hidden {
				shown = label
			}
			out[shown] = p.data(at.key(key), v[key])
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = p.data(at.item(item), item)
		}
		return out
	case string:
		if p.isSecretData(at) {
			label, _ := p.label(at, v)
			return label
		}
		lines := strings.Split(v, "\n")
		for i, line := range lines {
			if label, ok := p.label(at, line); ok {
				lines[i] = label
			}
		}
		return strings.Join(slices.CompactFunc(lines, func(a, b string) bool { return a == b && isLabel(a) }), "\n")
	}
	if label, ok := p.otherLabel(at, v); ok {
		return label
	}
	return v
}

func isLabel(text string) bool {
	return text == Sensitive || text == Unknown || text == Hidden || text == MayChange
}

func (p printer) line(at shape, line string) string {
	if label, ok := p.label(at, line); ok {
		return label
	}
	if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		quoted := strconv.Quote(line)
		return quoted[1 : len(quoted)-1]
	}
	return line
}

// inline returns a value's one-line form, if it has one.
func (p printer) inline(at shape, v any) (string, bool) {
	switch v := v.(type) {
	case nil:
		return "null", true
	case Object:
		return "{}", len(v) == 0
	case []any:
		return "[]", len(v) == 0
	case string:
		if strings.Contains(v, "\n") && !p.isSecretData(at) {
			return "", false
		}
		if label, ok := p.label(at, v); ok {
			return label, true
		}
		return quote(v), true
	default:
		if label, ok := p.otherLabel(at, v); ok {
			return label, true
		}
		return fmt.Sprint(v), true
	}
}

// print appends v under head, which is "key:" or "-".
func (p printer) print(out []string, at shape, indent, head string, v any) []string {
	if text, ok := p.inline(at, v); ok {
		return append(out, p.sign+indent+head+" "+text)
	}
	if text, ok := v.(string); ok {
		out = append(out, p.sign+indent+head+" |")
		return p.printLines(out, at, indent+"  ", strings.Split(strings.TrimSuffix(text, "\n"), "\n"))
	}
	if head != "-" {
		return p.printChildren(append(out, p.sign+indent+head), at, indent+"  ", v)
	}
	first := len(out)
	out = p.printChildren(out, at, indent+"  ", v)
	out[first] = p.sign + indent + "- " + out[first][len(p.sign+indent)+2:]
	return out
}

func (p printer) printChildren(out []string, at shape, indent string, v any) []string {
	for _, item := range items(v) {
		out = p.print(out, at.item(item), indent, "-", item)
	}
	m, _ := v.(Object)
	for _, key := range sortedKeys(slices.Collect(maps.Keys(m)), func(key string) (string, bool) { return p.keyLabel(at, key) }) {
		out = p.print(out, at.key(key), indent, p.key(at, key)+":", m[key])
	}
	return out
}

// printLines prints a run of equal labels once, so that it does not give away a number of lines.
func (p printer) printLines(out []string, at shape, indent string, lines []string) []string {
	previous := ""
	for _, line := range lines {
		text := p.line(at, line)
		if !isLabel(text) || text != previous {
			out = append(out, p.sign+indent+text)
		}
		previous = text
	}
	return out
}

var notString = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|y|n|null|~|[-+]?[0-9_]*\.?[0-9_]+(e[-+]?[0-9]+)?)$`)

// quote quotes a string where YAML would read it as something else.
func quote(s string) string {
	if s == "" || s == "-" || strings.ContainsAny(s[:1], " !\"#%&'(*,>?@[]`{|}") ||
		strings.HasPrefix(s, "- ") || strings.HasSuffix(s, " ") || strings.HasSuffix(s, ":") ||
		strings.Contains(s, ": ") || strings.Contains(s, " #") ||
		strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) ||
		len(s) < 25 && notString.MatchString(s) {
		return strconv.Quote(s)
	}
	return s
}
