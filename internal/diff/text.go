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
		if w.HideOld && e.End > e.Start && w.onlyStandIns(f.shape, added) {
			continue
		}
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
		out = w.linePrinter(f.shape, removed, added).printLines(out, f.shape, "  ", before[e.Start:e.End])
		out = w.added.printLines(out, f.shape, "  ", added)
		shown = e.ReplEnd
	}
	if out != nil {
		context(shown, min(shown+contextLines, len(after)))
	}
	return out
}

// onlyStandIns reports whether lines differ from the live ones for no reason but their stand-ins.
func (w *walker) onlyStandIns(at shape, lines []string) bool {
	return len(lines) > 0 && !slices.ContainsFunc(lines, func(line string) bool {
		return !w.masked(at, line) || w.moves(at, line)
	})
}

// linePrinter hides the plain lines that secret ones replace: they may hold the same secret.
func (w *walker) linePrinter(at shape, removed printer, added []string) printer {
	if slices.ContainsFunc(added, func(line string) bool { return w.masked(at, line) }) && !w.HideOld {
		others := removed.conceal
		removed.conceal = func(line string) string {
			for _, other := range added {
				if mask, ok := w.New.Masks[at.ofLine(other)]; ok && !mask.Unknown && strings.HasPrefix(line, mask.Prefix) {
					return mask.label()
				}
			}
			if others != nil {
				return others(line)
			}
			return ""
		}
	}
	return removed
}
