package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/OWNER/helmbot/internal/result"
)

// ANSI styles.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// terminal collects lines of text.
type terminal struct {
	strings.Builder
	color bool
}

// print adds untrusted text, each line behind the indent.
func (t *terminal) print(style, indent, text string) {
	for line := range strings.SplitSeq(clean(strings.TrimRight(text, "\n")), "\n") {
		if t.color && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[0m"
		}
		t.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
}

// Text writes a plan, or the result of an apply, for a terminal. What matters most comes last,
// where the reader's eyes are when the output stops.
func Text(w io.Writer, p *result.Plan, color bool) error {
	t := &terminal{color: color}
	label := labeler(p.Releases)
	unchanged := 0
	for _, r := range p.Releases {
		if quiet(r) {
			unchanged++
		} else {
			t.release(label(r), r)
		}
	}
	t.findings("Warnings", yellow, p, func(r *result.Release) []result.Finding { return r.Warnings })
	t.findings("Consequences", yellow, p, func(r *result.Release) []result.Finding { return r.Consequences })
	t.findings("Errors", red, p, func(r *result.Release) []result.Finding { return r.Errors })
	verdict := title(p) + ": " + Verdict(p)
	if unchanged > 0 {
		verdict += fmt.Sprintf(" (%s up to date)", Plural(unchanged, "release"))
	}
	t.print(bold, "", verdict+".")
	_, err := io.WriteString(w, t.String())
	return err
}

func (t *terminal) release(label string, r *result.Release) {
	t.print(bold, "", label+": "+state(r))
	f := factsOf(r)
	for _, field := range [][2]string{
		{"why", strings.Join(r.Reasons, "; ")},
		{"chart", f.chart},
		{"app", f.app},
		{"revision", f.revision},
		{"status", f.status},
		{"deployed", f.deployed},
		{"secrets", strings.Join(secretStates(r, Line), "; ")},
		{"objects", objectCounts(r)},
	} {
		if field[1] != "" {
			t.print("", "  ", fmt.Sprintf("%-9s %s", field[0], Line(field[1])))
		}
	}
	t.WriteString("\n")
	// The diff of a result was shown as the plan.
	if r.Result == "" {
		for _, g := range groups(r) {
			t.group(r, g)
		}
	}
}

func (t *terminal) group(r *result.Release, g group) {
	if g.title != "" {
		t.print(bold, "  ", g.title)
	}
	for _, change := range g.repeated {
		t.print(yellow, "  ", "update "+Line(change.summary)+" on "+change.where(Line))
	}
	if len(g.repeated) > 0 {
		t.WriteString("\n")
	}
	for _, o := range g.objects {
		head := string(o.Action) + " " + objectName(r, o)
		if text := remarks(o); text != "" {
			head += " (" + text + ")"
		}
		t.print(bold, "  ", Line(head))
		for line := range strings.Lines(o.Diff) {
			t.print(diffStyle(line[0]), "    ", line)
		}
		t.WriteString("\n")
	}
}

func diffStyle(first byte) string {
	switch first {
	case '+':
		return green
	case '-':
		return red
	case '@':
		return cyan
	}
	return ""
}

func (t *terminal) findings(heading, style string, p *result.Plan, of func(*result.Release) []result.Finding) {
	label, started := labeler(p.Releases), false
	for _, r := range p.Releases {
		for _, f := range of(r) {
			if !started {
				t.print(bold+";"+style, "", heading+":")
				started = true
			}
			subject := label(r)
			if at := location(f); at != "" && !strings.Contains(f.Message, at) {
				subject += ": " + at
			}
			t.print("", "  ", subject+": "+strings.ReplaceAll(strings.TrimSpace(f.Message), "\n", "\n  "))
		}
	}
	if started {
		t.WriteString("\n")
	}
}
