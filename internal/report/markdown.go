package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/plan"
)

// What is left of a message and of an object's diff, in bytes, on a page that is being cut.
const (
	shortMessage = 400
	shortDiff    = 800
)

// markdown builds the sections of a Page.
type markdown struct {
	releases []*plan.Release
	label    func(*plan.Release) string
}

func (m markdown) name(r *plan.Release) string { return "**" + Code(m.label(r)) + "**" }

// finding is a list item: the message's first line as prose, and any others as a block under it.
func finding(subject string, f plan.Finding) item {
	if at := location(f); at != "" && !strings.Contains(f.Message, at) {
		subject = strings.TrimSpace(subject + " " + Code(at))
	}
	if subject == "" {
		subject = "**Error**"
	}
	render := func(message string) string {
		first, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
		text := "- " + subject + ": " + Prose(first) + "\n"
		if rest != "" {
			text += indent(Fence("text", rest), "  ")
		}
		return text
	}
	return item{render(f.Message), render(Clip(f.Message, shortMessage))}
}

func indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix) + "\n"
}

func (m markdown) errors(problems []plan.Finding) section {
	s := section{rank: rankEssential, head: "#### Errors\n\n", noun: "error"}
	for _, f := range problems {
		s.items = append(s.items, finding("", f))
	}
	for _, r := range m.releases {
		for _, f := range r.Errors {
			s.items = append(s.items, finding(m.name(r), f))
		}
	}
	return s
}

// deletions has a line for every deleted object: the plan's own words where it has some.
func (m markdown) deletions() section {
	s := section{rank: rankEssential, head: "#### ⚠️ Deletions\n\n", noun: "deletion"}
	for _, r := range m.releases {
		told := map[string]bool{}
		for _, f := range r.Consequences {
			if f.Code == plan.CodeDelete {
				s.items, told[f.Object] = append(s.items, finding(m.name(r), f)), true
			}
		}
		for _, o := range r.Objects {
			if o.Action == plan.Delete && !o.Hook && !told[o.Kind+"/"+o.Name] {
				s.items = append(s.items, whole(fmt.Sprintf("- %s: %s is deleted\n", m.name(r), Code(objectName(r, o)))))
			}
		}
	}
	return s
}

func (m markdown) consequences() section {
	s := section{rank: rankFinding, head: "#### Consequences\n\n", noun: "consequence"}
	for _, r := range m.releases {
		for _, f := range r.Consequences {
			if f.Code != plan.CodeDelete {
				s.items = append(s.items, finding(m.name(r), f))
			}
		}
	}
	return s
}

func (m markdown) warnings() section {
	s := section{rank: rankFinding, head: "#### Warnings\n\n", noun: "warning"}
	for _, r := range m.releases {
		for _, f := range r.Warnings {
			s.items = append(s.items, finding(m.name(r), f))
		}
	}
	return s
}

// tables lists the releases. Many unchanged ones get a folded table of their own.
func (m markdown) tables() []section {
	const inline = 5
	head := tableHead("Release", "Action", "Chart", "App", "Revision", "Status", "Deployed")
	active := section{rank: rankEssential, head: head, noun: "release"}
	var rest []item
	for _, r := range m.releases {
		f := factsOf(r)
		line := whole(row(Code(m.label(r)), actionCell(r), Code(f.chart), Code(f.app), f.revision, Prose(f.status), f.deployed))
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

func actionCell(r *plan.Release) string {
	switch s := state(r); {
	case s == "with errors":
		return "❌ error"
	case len(r.Errors) > 0:
		return "❌ " + s
	case s == "to uninstall":
		return "⚠️ **uninstall**"
	default:
		return strings.TrimPrefix(s, "to ")
	}
}

func folded(summary, noun string) section {
	return section{rank: rankDetail, head: "<details><summary>" + summary + "</summary>\n\n", tail: "\n</details>\n", noun: noun}
}

// details is a release's reasons and diffs, folded.
func (m markdown) details(r *plan.Release) section {
	counts := objectCounts(r)
	if len(r.Objects) == 0 && (!r.Changed() || len(r.Errors) > 0) {
		return section{}
	}
	if counts == "" {
		counts = "no object changes"
	}
	s := folded("Diff of "+htmlCode(m.label(r))+": "+counts, "change")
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

func objectItem(r *plan.Release, o plan.Object) item {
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

func (m markdown) others(releases []*plan.Release) section {
	s := folded("Out of date for other reasons: "+Plural(len(releases), "release"), "release")
	s.rank = rankFinding
	for _, r := range releases {
		why := slices.Clone(r.Reasons)
		if r.Deployed != nil && r.Deployed.HeldBy != 0 {
			why = []string{fmt.Sprintf("applied from pull request #%d", r.Deployed.HeldBy)}
		}
		for _, f := range slices.Concat(r.Errors, r.Warnings) {
			why = append(why, f.Message)
		}
		s.items = append(s.items, finding(m.name(r)+" ("+state(r)+")", plan.Finding{Message: strings.Join(why, "; ")}))
	}
	return s
}
