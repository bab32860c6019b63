package diff

import (
	"slices"
	"strings"
)

const contextLines = 3

// isText reports whether two values are strings that are best compared line by line.
func isText(before, after any) bool {
	a, okA := before.(string)
	b, okB := after.(string)
	return okA && okB && (strings.Contains(a, "\n") || strings.Contains(b, "\n"))
}

// text compares an embedded file. Context comes from the new side, which holds no secret.
func (w *walker) text(f field, removed printer) []string {
	before, after := linesOf(f.before), linesOf(f.after)
	compared := after
	if w.anyMoves {
		compared = slices.Clone(after)
		for i, line := range after {
			if w.moves(f.shape, line) {
				compared[i] = "\n" + line // equal to no old line
			}
		}
	}
	var out []string
	shown := 0
	context := func(from, to int) {
		if to == len(after) && to > from && after[to-1] == "" {
			to-- // the final newline
		}
		for _, line := range after[from:to] {
			out = append(out, "    "+w.added.line(f.shape, line))
		}
	}
	for _, e := range editLines(before, compared) {
		added := after[e.ReplStart:e.ReplEnd]
		if out == nil {
			out = append(out, "  "+f.head+" |")
		} else if end := shown + contextLines; end < e.ReplStart {
			context(shown, end)
			shown = end
		}
		if start := e.ReplStart - contextLines; start > shown {
			out, shown = append(out, "    …"), start
		}
		context(shown, e.ReplStart)
		out = removed.printLines(out, f.shape, "  ", before[e.Start:e.End])
		out = w.added.printLines(out, f.shape, "  ", added)
		shown = e.ReplEnd
	}
	if out != nil {
		context(shown, min(shown+contextLines, len(after)))
	}
	return out
}

// linePrinter hides the plain lines that secret ones replace: they may hold the same secret.
func (w *walker) linePrinter(at shape, removed printer, after []string) printer {
	var secret []Mask
	for _, line := range after {
		_, wasMasked := w.Old.Masks[at.ofLine(line)]
		if mask, ok := w.New.Masks[at.ofLine(line)]; ok && !mask.Unknown && !wasMasked {
			secret = append(secret, Mask{Prefix: mask.Prefix})
		}
	}
	removed.conceal = func(line string) string {
		for _, mask := range secret {
			if strings.HasPrefix(line, mask.Prefix) && !slices.Contains(after, line) {
				return mask.label()
			}
		}
		return ""
	}
	return removed
}
