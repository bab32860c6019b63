package report

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/OWNER/helmbot/internal/result"
)

func statusColumns() []string {
	return []string{"Release", "Status", "Revision", "Chart", "App", "Deployed", "Source", "Images"}
}

func statusCells(label string, r *result.Release) []string {
	switch {
	case r.Deployed == nil && len(r.Errors) > 0:
		return []string{label, "unknown", "", "", "", "", "", ""}
	case r.Deployed == nil:
		return []string{label, "not installed", "", "", "", "", "", ""}
	}
	d := r.Deployed
	return []string{
		label, d.Status, fmt.Sprint(d.Revision), d.Chart.Name + " " + d.Chart.Version, d.Chart.AppVersion,
		timestamp(d.At), source(d), strings.Join(r.Metadata.Images, ", "),
	}
}

// source says who deployed the revision, and from what.
func source(d *result.Deployed) string {
	switch {
	case d.InputDigest == "":
		return "not deployed by helmbot"
	case d.RolledBack:
		return "rolled back with helmbot rollback, and paused"
	case d.ChangedOutside:
		return "changed outside helmbot"
	}
	var parts []string
	if d.Commit != "" {
		parts = append(parts, fmt.Sprintf("%.7s", d.Commit))
	}
	if d.HeldBy != 0 {
		parts = append(parts, fmt.Sprintf("applied from #%d before its merge", d.HeldBy))
	} else if d.PR != 0 {
		parts = append(parts, fmt.Sprintf("#%d", d.PR))
	}
	return strings.Join(parts, " ")
}

// StatusText writes what is deployed as a table for a terminal. For a single release it adds the notes.
func StatusText(w io.Writer, p *result.Plan) error {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, strings.ToUpper(strings.Join(statusColumns(), "\t")))
	label := labeler(p.Releases)
	for _, r := range p.Releases {
		cells := statusCells(label(r), r)
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(Line(cell), "\t", " ")
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	t := &terminal{}
	t.print("", "", table.String())
	t.WriteString("\n")
	if len(p.Releases) == 1 && p.Releases[0].Metadata.Notes != "" {
		t.print("", "", "Notes:")
		t.print("", "  ", p.Releases[0].Metadata.Notes)
		t.WriteString("\n")
	}
	t.findings("Warnings", "", p, func(r *result.Release) []result.Finding { return r.Warnings })
	t.findings("Errors", "", p, func(r *result.Release) []result.Finding { return r.Errors })
	_, err := io.WriteString(w, strings.TrimSuffix(t.String(), "\n"))
	return err
}

// StatusMarkdown writes what is deployed as a Markdown table.
func StatusMarkdown(w io.Writer, p *result.Plan) error {
	m := markdown{releases: p.Releases, label: labeler(p.Releases)}
	table := section{head: tableHead(statusColumns()...)}
	for _, r := range p.Releases {
		cells := statusCells(m.label(r), r)
		for i, cell := range cells {
			cells[i] = Prose(cell)
		}
		table.items = append(table.items, whole(row(cells...)))
	}
	text := fit([]section{m.errors(nil), table, m.warnings()}, math.MaxInt)
	_, err := io.WriteString(w, strings.TrimSuffix(text, "\n"))
	return err
}
