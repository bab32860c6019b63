package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// column gives an empty cell where nothing was measured.
type column struct {
	title string
	cell  func(result) string
}

func columns(results []result) []column {
	return []column{
		{"Scenario", func(r result) string { return r.title }},
		{"helmbot", func(r result) string { return r.ofHelmbot.seconds() }},
		{"Helm CLI", func(r result) string { return r.ofHelm.seconds() }},
		{"Ratio (goal)", func(r result) string { return ratio(r.ofHelm, r.ofHelmbot, r.helm.goal) }},
		{"helmfile or helm-diff", func(r result) string { return r.ofDiffer.seconds() }},
		{"Ratio (goal)", func(r result) string { return ratio(r.ofDiffer, r.ofHelmbot, r.differ.goal) }},
		{"Requests: helmbot", func(r result) string { return r.ofHelmbot.requestCount() }},
		{"Helm CLI", func(r result) string { return r.ofHelm.requestCount() }},
		{"helmfile or helm-diff", func(r result) string { return r.ofDiffer.requestCount() }},
		{"helmbot's peak memory", func(r result) string { return r.ofHelmbot.memory() }},
		{"Growth at 10x the size", func(r result) string { return growth(r, results) }},
	}
}

// writeTable prints the results as Markdown, without the columns that are empty.
func writeTable(w io.Writer, results []result) {
	shown := slices.DeleteFunc(columns(results), func(c column) bool {
		return !slices.ContainsFunc(results, func(r result) bool { return c.cell(r) != "" })
	})
	if len(shown) == 0 {
		return
	}
	row := func(cell func(column) string) {
		var cells []string
		for _, c := range shown {
			cells = append(cells, cell(c))
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
	row(func(c column) string { return c.title })
	row(func(column) string { return "---" })
	for _, r := range results {
		row(func(c column) string { return c.cell(r) })
	}
}

func (f figures) seconds() string {
	if len(f.times) == 0 {
		return ""
	}
	if f.median() < 1 {
		return fmt.Sprintf("%.3f s", f.median())
	}
	return fmt.Sprintf("%.2f s", f.median())
}

func (f figures) requestCount() string {
	if len(f.times) == 0 {
		return ""
	}
	return fmt.Sprint(f.requests)
}

func (f figures) memory() string {
	if f.peak == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f MB", float64(f.peak)/1e6)
}

func ratio(theirs, ours figures, goal float64) string {
	times := theirs.median() / ours.median()
	switch {
	case len(theirs.times) == 0:
		return ""
	case goal == 0:
		return fmt.Sprintf("%.1fx", times)
	case times < goal:
		return fmt.Sprintf("%.1fx (%gx, **missed**)", times, goal)
	}
	return fmt.Sprintf("%.1fx (%gx)", times, goal)
}

func growth(r result, results []result) string {
	i := slices.IndexFunc(results, func(other result) bool { return other.name == r.baseline })
	if i < 0 {
		return ""
	}
	small, large := results[i].ofHelmbot, r.ofHelmbot
	text := fmt.Sprintf("time %.1fx", large.median()/small.median())
	if small.peak > 0 {
		text += fmt.Sprintf(", memory %.1fx", float64(large.peak)/float64(small.peak))
	}
	return text
}
