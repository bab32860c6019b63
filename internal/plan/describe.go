package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// withChanges returns an object's entry with its changes, as text and as data.
func withChanges(entry result.Object, changes ...diff.Change) result.Object {
	var text strings.Builder
	for _, change := range changes {
		hunk := result.Hunk{Text: change.Text()}
		if change.From != change.To && change.Key != "-" && len(change.Lines) == 2 {
			hunk.Summary = change.Key + ": " + change.From + " → " + change.To
		}
		entry.Hunks = append(entry.Hunks, hunk)
		entry.Changes = append(entry.Changes, result.Change{Path: change.Path, Before: change.Before, After: change.After, Uncertain: change.Uncertain})
		text.WriteString(hunk.Text)
	}
	entry.Diff = text.String()
	return entry
}

// consequence returns a finding whose format has a verb for the object's label, then for args.
func consequence(o transition.Object, code, format string, args ...any) result.Finding {
	f := result.Findingf(code, format, append([]any{o.Label}, args...)...)
	f.Object = o.Label
	return f
}

// describeWrite turns the dry run of a write into the plan's objects and findings.
func describeWrite(scope transition.Scope, s transition.Step, t settled) Forecast {
	f := Forecast{Errors: t.errors, Warnings: t.warnings}
	entry := s.Entry(result.Update)
	entry.ServerChecked, entry.Note = t.Checked, t.Note
	switch {
	case t.Unread:
		return f
	case t.Left != "":
		return describeLeft(s, t)
	case t.Creates:
		entry.Action, entry.Drift = result.Create, !s.New() && scope.From.Settled() && s.Served()
		f.Objects = []result.Object{withChanges(entry, diff.Created(s.Public))}
		if entry.Drift {
			f.Consequences = result.Findings{consequence(s.Object, result.CodeUndone, "creates %s again, which is missing from the cluster")}
		}
		return f
	}
	own := slices.DeleteFunc(slices.Clone(t.Changes), func(c diff.Change) bool { return c.Drift })
	drift := slices.DeleteFunc(slices.Clone(t.Changes), func(c diff.Change) bool { return !c.Drift })
	if t.TakenFrom != "" {
		f.Warnings = append(f.Warnings, s.Finding(result.CodeAdopted, "it is taken over from %s", t.TakenFrom))
	}
	if len(own) > 0 || t.TakenFrom != "" {
		f.Objects = []result.Object{withChanges(entry, own...)}
	}
	if len(drift) > 0 {
		entry.Drift = true
		f.Objects = append(f.Objects, withChanges(entry, drift...))
	}
	f.Consequences = consequencesOf(s, t.Trial)
	return f.and(regenerated(s))
}

// describeLeft shows how a shared CRD differs from the chart's, although it is not written.
func describeLeft(s transition.Step, t settled) Forecast {
	entry, what := withChanges(s.Entry(result.Keep), t.Changes...), "it differs from the chart's, and is left as it is"
	if t.Creates {
		entry, what = withChanges(s.Entry(result.Keep), diff.Created(s.Public)), "it is not in the cluster, and is not created"
	} else if len(t.Changes) == 0 {
		return Forecast{}
	}
	reason, _, _ := strings.Cut(t.Left, ". ")
	entry.Note = "this change is not applied, because " + reason
	return Forecast{Objects: []result.Object{entry}, Warnings: result.Findings{s.Finding(result.CodeCRDNotApplied, "%s, because %s", what, t.Left)}}
}

func consequencesOf(s transition.Step, t transition.Trial) result.Findings {
	var all result.Findings
	var undone []string
	for _, change := range t.Changes {
		if image := consequence(s.Object, result.CodeImage, "changes an image of %s: %s → %s", change.From, change.To); change.Key == "image" && change.From != change.To &&
			!change.Uncertain && !slices.ContainsFunc(all, func(f result.Finding) bool { return f.Message == image.Message }) {
			image.Field = change.Path
			all = append(all, image)
		}
		if editors := t.Editors[change.Path]; len(editors) > 0 {
			undone = append(undone, change.Path+" (set by "+strings.Join(editors, ", ")+")")
		} else if change.Drift {
			undone = append(undone, change.Path)
		}
	}
	rolls := s.IsApp("Deployment", "StatefulSet", "DaemonSet") && kube.Text(s.Public.Object, "spec", "updateStrategy", "type") != "OnDelete"
	if may, certain := transition.PodsChange(t.Changes); rolls && certain {
		all = append(all, consequence(s.Object, result.CodeRestart, "restarts the pods of %s"))
	} else if rolls && may {
		all = append(all, consequence(s.Object, result.CodeRestart, "may restart the pods of %s: no record tells whether what comes from a secret changes"))
	}
	if len(undone) > 0 {
		all = append(all, consequence(s.Object, result.CodeUndone, "undoes manual changes to %s: %s", result.Some(undone)))
	}
	return all
}

// regenerated warns of the fields of an existing object that the chart generates anew.
func regenerated(s transition.Step) (f Forecast) {
	fields := s.Public.Masks.Fields(func(m diff.Mask) bool { return m.Generated })
	if len(fields) == 0 || s.InPlace {
		return f
	}
	f.Warnings = result.Findings{s.Finding(result.CodeRegenerated, "the chart generates %s anew on every deploy", result.Some(fields))}
	if s.Is("Secret") {
		f.Consequences = result.Findings{consequence(s.Object, result.CodeRegenerated, "regenerates credentials in %s: %s", result.Some(fields))}
	}
	return f
}

func describeRemoval(s transition.Step, t tried) Forecast {
	f := Forecast{Errors: t.Errors}
	if !t.removal.Live.Exists() {
		return f
	}
	entry := s.Entry(result.Keep)
	entry.Note, entry.ServerChecked = t.removal.Kept, true
	if t.removal.Kept == "" {
		if entry.Action = result.Delete; s.Public.Object != nil {
			entry = withChanges(entry, diff.Deleted(s.Public))
		}
		f.Consequences = result.Findings{consequence(s.Object, result.CodeDelete, "deletes %s")}
	}
	// A plan's credentials need not allow deleting, so this is an error only for the apply.
	if len(t.denied) > 0 {
		entry.ServerChecked, entry.Note, f.Warnings = false, "these credentials may not delete it", t.denied
	}
	f.Objects = []result.Object{entry}
	return f
}

// hookEntry compares a hook with the stored one.
func hookEntry(client *transition.Client, s transition.Step) result.Object {
	changes, stored := client.HookChanges(s)
	if stored || s.Public.Object == nil {
		return withChanges(s.Entry(result.Update), changes...)
	}
	return withChanges(s.Entry(result.Create), diff.Created(s.Public))
}

// describeHook describes a hook that runs. One that runs on two events is described at the first.
func (p *prediction) describeHook(i int, t settled) Forecast {
	s := p.steps[i]
	same := func(other transition.Step) bool {
		return other.Action == transition.RunHook && other.DocumentKey() == s.DocumentKey()
	}
	if again := slices.ContainsFunc(p.steps[:i], same); again && p.meetsItself(i) {
		return Forecast{Errors: t.errors}
	} else if again {
		return Forecast{}
	}
	if t.Left != "" {
		return describeLeft(s, t)
	}
	var events []string
	for _, other := range p.steps[i:] {
		if same(other) {
			events = append(events, other.Event)
		}
	}
	entry := hookEntry(p.client, s)
	if s.Event == "pre-delete" || s.Event == "post-delete" {
		entry = s.Entry(result.Create)
	}
	if s.InPlace && !t.Creates {
		entry = withChanges(s.Entry(result.Update), t.Changes...)
		t.Note = cmp.Or(t.Note, "it exists already, and is kept instead of being replaced")
	}
	entry.Runs, entry.ServerChecked, entry.Note = true, t.Checked, t.Note
	f := Forecast{
		Objects: []result.Object{entry}, Errors: t.errors, Warnings: t.warnings,
		Consequences: result.Findings{consequence(s.Object, result.CodeHook, "runs hook %s (%s)", strings.Join(events, ", "))},
	}
	if s.Is("Secret") && entry.Action == result.Update {
		f = f.and(regenerated(s))
	}
	return f
}

// describeIdleHooks describes the hooks that change without running, and those that the chart has dropped.
func describeIdleHooks(client *transition.Client, sequence *transition.Sequence) (f Forecast) {
	for _, s := range sequence.IdleHooks {
		if len(s.Hook.Events()) == 0 {
			f.Warnings = append(f.Warnings, s.Finding(result.CodeUnknownHook,
				"Helm does not accept the hook events %q, and leaves the object out; write known events, with commas between them", s.Hook.Rejected))
		} else if entry := hookEntry(client, s); entry.Diff != "" {
			f.Objects = append(f.Objects, entry)
		}
	}
	for _, o := range sequence.DroppedHooks {
		entry := o.Entry(result.Keep)
		entry.Note = "the chart no longer has this hook; Helm does not delete what it left"
		f.Objects = append(f.Objects, entry)
	}
	return f
}
