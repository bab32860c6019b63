package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/result"
)

// What is left of a message and of an object's diff, in bytes, on a page that is being cut.
const (
	shortMessage = 400
	shortDiff    = 800
)

// markdown builds the sections of a Page.
type markdown struct {
	releases []*result.Release
	label    func(*result.Release) string
}

func (m markdown) name(r *result.Release) string { return "**" + Code(m.label(r)) + "**" }

// finding is a list item. Further lines go in a block, except a single one: a block does not wrap.
func finding(subject string, f result.Finding) item {
	if at := location(f); at != "" && !strings.Contains(f.Message, at) {
		subject = strings.TrimSpace(subject + " " + Code(at))
	}
	if subject != "" {
		subject += ": "
	}
	render := func(message string) string {
		first, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
		text := "- " + subject + Prose(first) + "\n"
		if strings.Contains(rest, "\n") {
			text += indent(Fence("text", rest), "  ")
		} else if rest != "" {
			text += "  ↳ " + Prose(rest) + "\n"
		}
		return text
	}
	return item{render(f.Message), render(Clip(f.Message, shortMessage))}
}

func indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix) + "\n"
}

// findings lists what of returns for each release. Releases with the very same finding, as those
// of one chart often have, share a line.
func (m markdown) findings(of func(*result.Release) []result.Finding) []item {
	const named = 10
	var order []result.Finding
	names := map[result.Finding][]string{}
	for _, r := range m.releases {
		for _, f := range of(r) {
			if names[f] == nil {
				order = append(order, f)
			}
			names[f] = append(names[f], m.name(r))
		}
	}
	items := make([]item, len(order))
	for i, f := range order {
		items[i] = finding(strings.Join(names[f], ", "), f)
		if rest := len(names[f]) - named; rest > 0 {
			items[i].short = finding(strings.Join(names[f][:named], ", ")+" and "+Plural(rest, "more release"), f).short
		}
	}
	return items
}

func (m markdown) errors(problems []result.Finding) section {
	s := section{rank: rankEssential, head: "#### Errors\n\n", noun: "error"}
	for _, f := range problems {
		s.items = append(s.items, finding("", f))
	}
	s.items = append(s.items, m.findings(func(r *result.Release) []result.Finding { return r.Errors })...)
	return s
}

func isDeletion(f result.Finding) bool { return f.Code == result.CodeDelete }

// deletionsOf has a finding for every deleted object: the plan's own where it has one.
func deletionsOf(r *result.Release) []result.Finding {
	var all []result.Finding
	told := map[string]bool{}
	for _, f := range r.Consequences {
		if isDeletion(f) {
			all, told[f.Object] = append(all, f), true
		}
	}
	for _, o := range r.Objects {
		if o.Action == result.Delete && !o.Hook && !told[o.Kind+"/"+o.Name] {
			all = append(all, result.Finding{Message: "deletes " + objectName(r, o)})
		}
	}
	return all
}

func (m markdown) deletions() section {
	return section{rank: rankEssential, head: "#### ⚠️ Deletions\n\n", noun: "deletion", items: m.findings(deletionsOf)}
}

func (m markdown) consequences() section {
	items := m.findings(func(r *result.Release) []result.Finding {
		return slices.DeleteFunc(slices.Clone(r.Consequences), isDeletion)
	})
	return section{rank: rankFinding, head: "#### Consequences\n\n", noun: "consequence", items: items}
}

func (m markdown) warnings() section {
	items := m.findings(func(r *result.Release) []result.Finding { return r.Warnings })
	return section{rank: rankFinding, head: "#### Warnings\n\n", noun: "warning", items: items}
}

// tables lists the releases under a heading, if any. Many unchanged ones get a folded table of their own.
func (m markdown) tables(heading string) []section {
	const inline = 5
	head := tableHead("Release", "Action", "Chart", "App", "Revision", "Status", "Deployed")
	active := section{rank: rankEssential, head: heading + head, noun: "release"}
	var rest []item
	for _, r := range m.releases {
		f := factsOf(r)
		line := whole(row(Code(m.label(r)), actionCell(r), Prose(f.chart), Prose(f.app), f.revision, Prose(f.status), f.deployed))
		if quiet(r) {
			rest = append(rest, line)
		} else {
			active.items = append(active.items, line)
		}
	}
	if len(rest) <= inline {
		active.items = append(active.items, rest...)
		return []section{active}
	}
	unchanged := folded(Plural(len(rest), "unchanged release"), "release")
	unchanged.head, unchanged.items = unchanged.head+head, rest
	return []section{active, unchanged}
}

func actionCell(r *result.Release) string {
	switch s := state(r); {
	case s == "with errors":
		return "❌ error"
	case len(r.Errors) > 0:
		return "❌ " + s
	case s == "to uninstall", s == orphaned:
		return "⚠️ **" + strings.TrimPrefix(s, "to ") + "**"
	default:
		return strings.TrimPrefix(s, "to ")
	}
}

func folded(summary, noun string) section {
	return section{rank: rankDetail, head: "<details><summary>" + summary + "</summary>\n\n", tail: "\n</details>\n", noun: noun}
}

// details is a release's reasons and diffs, folded.
func (m markdown) details(r *result.Release) section {
	if len(r.Objects)+len(r.NotApplied) == 0 && (!r.Changed() || len(r.Errors) > 0) {
		return section{}
	}
	s := folded("Diff of "+htmlCode(m.label(r))+": "+contents(r), "change")
	if len(r.Reasons) > 0 {
		s.items = append(s.items, whole("Why: "+Prose(strings.Join(r.Reasons, "; "))+".\n\n"))
	}
	if states := secretStates(r, Code); len(states) > 0 {
		s.items = append(s.items, whole("Write-only values: "+strings.Join(states, "; ")+".\n\n"))
	}
	for _, g := range groups(r) {
		if g.title != "" {
			s.items = append(s.items, whole("##### "+g.title+"\n\n"))
		}
		for _, change := range g.repeated {
			s.items = append(s.items, whole("**update** "+Code(change.summary)+" on "+change.where(Code)+"\n\n"))
		}
		for _, o := range g.objects {
			s.items = append(s.items, objectItem(r, o))
		}
	}
	return s
}

// contents tells a reader what unfolding a release's diff will show.
func contents(r *result.Release) string {
	text := objectCounts(r)
	if slices.ContainsFunc(r.Objects, func(o result.Object) bool { return o.Hook }) {
		text = strings.TrimPrefix(text+", hooks", ", ")
	}
	switch {
	case text == "":
		return "no object changes"
	case r.Result == "" && slices.ContainsFunc(r.Objects, unchecked):
		return text + " (not all checked by the server)"
	}
	return text
}

func objectItem(r *result.Release, o result.Object) item {
	head := "**" + string(o.Action) + "** " + Code(objectName(r, o))
	if text := remarks(o); text != "" {
		head += " (" + Prose(text) + ")"
	}
	head += "\n\n"
	if o.Diff == "" {
		return whole(head)
	}
	return item{head + Fence("diff", o.Diff) + "\n", head + Fence("diff", Clip(o.Diff, shortDiff)) + "\n"}
}

func (m markdown) others(releases []*result.Release) section {
	s := folded("Not changed here, but out of date: "+Plural(len(releases), "release"), "release")
	s.rank, s.head = rankFinding, s.head+"Any merge applies these too, unless another pull request holds them.\n\n"
	for _, r := range releases {
		why := slices.Clone(r.Reasons)
		if r.Deployed != nil && r.Deployed.HeldBy != 0 {
			why = []string{fmt.Sprintf("applied from pull request #%d", r.Deployed.HeldBy)}
		}
		for _, f := range slices.Concat(r.Errors, r.Warnings) {
			why = append(why, f.Message)
		}
		s.items = append(s.items, finding(m.name(r)+" ("+state(r)+")", result.Finding{Message: strings.Join(why, "; ")}))
	}
	return s
}
