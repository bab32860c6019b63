package diff

import (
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
	// conceal returns a label for a line that no mask covers but that must not be shown.
	conceal func(line string) string
}

// label returns what to print for a line of a value, if that is not the line itself.
func (p printer) label(at shape, line string) (string, bool) {
	if mask, ok := p.masks[at.ofLine(line)]; ok {
		if p.isSecretData(at) {
			mask.Prefix = ""
		}
		return mask.label(), true
	}
	if line == Opaque || p.isSecretData(at) {
		return Sensitive, true
	}
	if p.conceal != nil {
		label := p.conceal(line)
		return label, label != ""
	}
	return "", false
}

func (p printer) isSecretData(at shape) bool {
	return p.secret && (strings.HasPrefix(string(at), ".data") || strings.HasPrefix(string(at), ".stringData"))
}

func (p printer) key(parent shape, key string) string {
	if mask, ok := p.masks[parent.ofKey(key)]; ok {
		return mask.label()
	}
	return quote(key)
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
		return p.line(at, fmt.Sprint(v)), true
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
	for _, key := range slices.Sorted(maps.Keys(m)) {
		out = p.print(out, at.key(key), indent, p.key(at, key)+":", m[key])
	}
	return out
}

// printLines prints a run of equal labels once, so that it does not give away a number of lines.
func (p printer) printLines(out []string, at shape, indent string, lines []string) []string {
	previous := ""
	for _, line := range lines {
		text := p.line(at, line)
		if bare := text == Sensitive || text == Unknown || text == Hidden; !bare || text != previous {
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
