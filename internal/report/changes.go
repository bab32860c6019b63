package report

import (
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/result"
)

// foldAt is how many objects must repeat a change for it to be shown once.
const foldAt = 3

// repeated is a one-line change that many objects share.
type repeated struct {
	summary string
	objects []string
}

// group is one kind of change to a release's objects.
type group struct {
	// title is empty for the plan's own changes.
	title    string
	repeated []repeated
	// objects have the repeated changes taken out of Diff.
	objects []result.Object
}

// groups sorts a release's objects into its own changes, drift and hooks. Empty groups are left out.
func groups(r *result.Release) []group {
	var own, drift, hooks []result.Object
	for _, o := range r.Objects {
		switch {
		case o.Hook:
			hooks = append(hooks, o)
		case o.Drift:
			drift = append(drift, o)
		default:
			own = append(own, o)
		}
	}
	// New objects are long and seldom surprising, so they must not bury the rest.
	order := []result.ObjectAction{result.Delete, result.Keep, result.Update, result.Create}
	slices.SortStableFunc(own, func(a, b result.Object) int { return slices.Index(order, a.Action) - slices.Index(order, b.Action) })
	all := []group{
		fold(r, "", own),
		fold(r, "Drift: changes made in the cluster that an apply undoes", drift),
		{title: "Hooks", objects: hooks},
		fold(r, "Not applied", r.NotApplied),
	}
	return slices.DeleteFunc(all, func(g group) bool { return len(g.objects)+len(g.repeated) == 0 })
}

func fold(r *result.Release, title string, objects []result.Object) group {
	g := group{title: title, repeated: repeats(r, objects)}
	folded := map[string]bool{}
	for _, change := range g.repeated {
		folded[change.summary] = true
	}
	for _, o := range objects {
		var rest []string
		for _, h := range o.Hunks {
			if !folded[h.Summary] {
				rest = append(rest, strings.TrimRight(h.Text, "\n"))
			}
		}
		if len(rest) < len(o.Hunks) && o.Action == result.Update {
			if len(rest) == 0 && o.Note == "" {
				continue
			}
			o.Diff = strings.Join(rest, "\n")
		}
		g.objects = append(g.objects, o)
	}
	return g
}

// repeats returns the changes that at least foldAt updated objects share, in order of appearance.
func repeats(r *result.Release, objects []result.Object) []repeated {
	var all []repeated
	index := map[string]int{}
	for _, o := range objects {
		seen := map[string]bool{"": true}
		for _, h := range o.Hunks {
			if seen[h.Summary] || o.Action != result.Update {
				continue
			}
			seen[h.Summary] = true
			if _, ok := index[h.Summary]; !ok {
				index[h.Summary] = len(all)
				all = append(all, repeated{summary: h.Summary})
			}
			change := &all[index[h.Summary]]
			change.objects = append(change.objects, objectName(r, o))
		}
	}
	return slices.DeleteFunc(all, func(change repeated) bool { return len(change.objects) < foldAt })
}

// where names the objects that share the change: a few by name, many by kind.
func (c repeated) where(quote func(string) string) string {
	const named = 5
	var parts []string
	if len(c.objects) <= named {
		for _, name := range c.objects {
			parts = append(parts, quote(name))
		}
		return strings.Join(parts, ", ")
	}
	counts := map[string]int{}
	for _, name := range c.objects {
		kind, _, _ := strings.Cut(name, "/")
		if counts[quote(kind)]++; counts[quote(kind)] == 1 {
			parts = append(parts, quote(kind))
		}
	}
	return Plural(len(c.objects), "object") + " (" + tally(counts, parts...) + ")"
}

func objectName(r *result.Release, o result.Object) string {
	name := o.Kind + "/" + o.Name
	if o.Namespace != "" && o.Namespace != r.Namespace {
		name += " in " + o.Namespace
	}
	return name
}

// unchecked reports whether the apply will send an object that the server has not seen.
func unchecked(o result.Object) bool {
	return !o.ServerChecked && (o.Action == result.Create || o.Action == result.Update) && (!o.Hook || o.Runs)
}

// remarks are what there is to say about an object beside its action, as plain text.
func remarks(o result.Object) string {
	var parts []string
	if o.Hook {
		runs := "does not run this time"
		if o.Runs {
			runs = "runs"
		}
		parts = append(parts, strings.Join(o.HookEvents, ", ")+" hook, "+runs)
	}
	switch {
	case o.Action == result.Keep && o.Note == "":
		parts = append(parts, "left in the cluster, no longer managed")
	case unchecked(o):
		parts = append(parts, "not checked by the server")
	}
	if o.Note != "" {
		parts = append(parts, o.Note)
	}
	return strings.Join(parts, "; ")
}
