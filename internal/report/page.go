package report

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/result"
)

// Page is a plan or a result in Markdown, ordered for a reader with a minute.
//
// Title, Context, Notes and Footer are Markdown. The caller passes untrusted text in them through
// Code, Prose or Fence.
type Page struct {
	// Title comes before the verdict, as in "Plan: 1 to upgrade".
	Title string
	// Context says what was planned.
	Context string
	Plan    *result.Plan
	// Problems are errors that belong to no release.
	Problems []result.Finding
	Notes    []string
	// Others are out-of-date releases that are not this page's subject.
	Others []*result.Release
	Footer string
	// Brief leaves out everything but the verdict, errors, notes and the table.
	Brief bool
	// Rest says where to find what a cut leaves out.
	Rest string
}

// Markdown writes a whole plan or result.
func Markdown(w io.Writer, p *result.Plan) error {
	_, err := io.WriteString(w, Page{Title: title(p), Plan: p}.Render(math.MaxInt))
	return err
}

func title(p *result.Plan) string {
	if slices.ContainsFunc(p.Releases, func(r *result.Release) bool { return r.Result != "" }) {
		return "Result"
	}
	return "Plan"
}

// Failed reports whether the page shows an error.
func (p Page) Failed() bool { return len(p.Problems) > 0 || p.Plan != nil && p.Plan.Failed() }

// Verdict is the page's outcome in a few words.
func (p Page) Verdict() string {
	if len(p.Problems) > 0 && (p.Plan == nil || !p.Plan.Changed()) {
		return Plural(len(p.Problems), "error")
	}
	if p.Plan == nil {
		return "no changes"
	}
	return Verdict(p.Plan)
}

// Render returns the page in at most limit bytes. Diffs are cut first; errors, deletions and the
// table last.
func (p Page) Render(limit int) string {
	if p.Plan == nil {
		p.Plan = &result.Plan{}
	}
	sections := p.sections()
	if totalSize(sections) > limit {
		notice := strings.TrimSpace("> [!NOTE]\n> This is too long to show in full. " + p.Rest)
		sections = slices.Insert(sections, 1, paragraph(notice))
	}
	return strings.TrimSuffix(fit(sections, limit), "\n")
}

func (p Page) sections() []section {
	m := markdown{releases: p.Plan.Releases, label: labeler(slices.Concat(p.Plan.Releases, p.Others))}
	findings := []section{m.errors(p.Problems)}
	if !p.Brief {
		findings = append(findings, m.deletions(), m.consequences(), m.warnings())
	}
	// Without a heading of its own, the table would seem to belong to the one above.
	heading := ""
	if totalSize(findings) > 0 {
		heading = "#### Releases\n\n"
	}
	sections := slices.Concat([]section{paragraph(p.heading())}, findings, []section{notes(p.Notes)}, m.tables(heading))
	if !p.Brief {
		for _, r := range p.Plan.Releases {
			sections = append(sections, m.details(r))
		}
	}
	return append(sections, m.others(p.Others), paragraph(p.Footer))
}

func (p Page) heading() string {
	icon := "✅"
	switch {
	case p.Failed():
		icon = "❌"
	case slices.ContainsFunc(p.Plan.Releases, func(r *result.Release) bool { return r.Changed() && r.Result == "" }):
		icon = "📋"
	}
	line := p.Context
	if counts := objectCounts(p.Plan.Releases...); counts != "" && !p.Brief {
		line = "Objects: " + counts + ". " + line
	}
	return strings.TrimSpace("### " + icon + " " + p.Title + ": " + p.Verdict() + "\n\n" + line)
}

func paragraph(text string) section {
	if text == "" {
		return section{}
	}
	return section{rank: rankFrame, items: []item{whole(text + "\n")}}
}

func notes(texts []string) section {
	s := section{rank: rankEssential, head: "> [!IMPORTANT]\n", noun: "note"}
	for i, text := range texts {
		quoted := "> " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n> ") + "\n"
		if i > 0 {
			quoted = ">\n" + quoted
		}
		s.items = append(s.items, whole(quoted))
	}
	return s
}
