// Package report presents plans and results as terminal text, Markdown and JSON.
//
// Text in a plan is public but not trusted: a chart or a pull request wrote much of it. Nothing
// that this package prints lets such text control a terminal, a workflow or the page around it.
package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes untrusted text safe for one line of a terminal or of an Actions log.
func Line(s string) string {
	return clean(strings.NewReplacer("\r\n", " ", "\n", " ").Replace(s))
}

// clean spells out the characters that act instead of showing, and disarms workflow commands.
// Line feeds and tabs stay.
func clean(s string) string {
	lines := strings.Split(visible(s), "\n")
	for i, line := range lines {
		// The runner obeys "::" after leading space, and "##[" anywhere.
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = strings.Replace(line, "::", `\::`, 1)
		}
		lines[i] = strings.ReplaceAll(line, "##[", `##\[`)
	}
	return strings.Join(lines, "\n")
}

func visible(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1, r < utf8.RuneSelf && acts(r):
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case acts(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// acts reports whether r can move the cursor, reorder text or hide in it.
func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Clip shortens s to at most limit bytes, at the end of a line where it can, and marks the cut.
func Clip(s string, limit int) string {
	const mark = 32 // room for the longest note about the cut
	switch {
	case len(s) <= limit:
		return s
	case limit < mark:
		return ""
	}
	head := s[:limit-mark]
	if end := strings.LastIndexByte(head, '\n'); end > limit/2 {
		return head[:end] + "\n… " + Plural(strings.Count(strings.TrimRight(s[end:], "\n"), "\n"), "more line")
	}
	return strings.ToValidUTF8(head, "") + "…"
}

// Plural counts a noun whose plural ends in "s".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
