package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/result"
)

const (
	pending  = "(pending)"
	orphaned = "left running"
)

// Verdict counts a plan's releases on one line, such as "1 with errors, 2 to upgrade".
func Verdict(p *result.Plan) string {
	counts := map[string]int{}
	for _, r := range p.Releases {
		counts[state(r)]++
	}
	verdict := tally(counts, "failed", "refused", "skipped", "with errors",
		"installed", "upgraded", "uninstalled", "to install", "to upgrade", "to uninstall", orphaned)
	switch {
	case verdict != "":
		return verdict
	case len(p.Releases) > 0 && p.Releases[0].Result != "":
		return "already up to date"
	}
	return "no changes"
}

func tally(counts map[string]int, order ...string) string {
	var parts []string
	for _, name := range order {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
		}
	}
	return strings.Join(parts, ", ")
}

// state says in a word or two where a release stands.
func state(r *result.Release) string {
	switch {
	case r.Result == result.Failed, r.Result == result.Refused, r.Result == result.Skipped:
		return string(r.Result)
	case len(r.Errors) > 0:
		return "with errors"
	case slices.ContainsFunc(r.Warnings, func(f result.Finding) bool { return f.Code == result.CodeOrphaned }):
		return orphaned
	case !r.Changed(), r.Result == result.Unchanged:
		return "unchanged"
	case r.Result == result.Applied:
		return strings.TrimSuffix(string(r.Action), "e") + "ed"
	}
	return "to " + string(r.Action)
}

// objectCounts counts the objects that releases change. Hooks are not counted, and an object with
// both drift and a change counts once.
func objectCounts(releases ...*result.Release) string {
	counts := map[string]int{}
	for _, r := range releases {
		seen := map[[3]string]bool{}
		objects := slices.Concat(r.Objects, r.NotApplied)
		for i, o := range objects {
			id := [3]string{o.Kind, o.Namespace, o.Name}
			if o.Hook || (seen[id] && (!labelled(o) || driftOf(objects[i-1], o))) {
				continue
			}
			seen[id] = true
			switch {
			case o.Action == result.Keep:
				counts["kept"]++
			case i >= len(r.Objects):
				counts["not applied"]++
			case r.Result != "":
				counts[string(o.Action)+"d"]++
			default:
				counts["to "+string(o.Action)]++
			}
		}
	}
	return tally(counts, "created", "updated", "deleted", "to create", "to update", "to delete", "kept", "not applied")
}

// labelled reports whether an object has a label such as "(sensitive)" for its name, which others can have too.
func labelled(o result.Object) bool { return strings.Contains(o.Namespace+o.Name, "(") }

// driftOf reports whether an entry is the drift of the one before it.
func driftOf(before, o result.Object) bool {
	return o.Drift && !before.Drift && o.Action == result.Update && before.Action == result.Update &&
		o.Kind == before.Kind && o.Namespace == before.Namespace && o.Name == before.Name
}

// labeler returns a function that names releases as commands accept them, with the cluster only
// where there are several.
func labeler(releases []*result.Release) func(*result.Release) string {
	if slices.ContainsFunc(releases, func(r *result.Release) bool { return r.Cluster != releases[0].Cluster }) {
		return func(r *result.Release) string { return r.Key().String() }
	}
	return func(r *result.Release) string { return r.Namespace + "/" + r.Name }
}

func quiet(r *result.Release) bool { return !r.Changed() && len(r.Errors) == 0 }

func transition(from, to string) string {
	switch {
	case from == "" || from == to:
		return to
	case to == "":
		return from
	}
	return from + " → " + to
}

// facts are a release's cells in a table, as plain text.
type facts struct{ chart, app, revision, status, deployed string }

func factsOf(r *result.Release) facts {
	var was result.Deployed
	var wasRevision string
	if r.Deployed != nil {
		was, wasRevision = *r.Deployed, strconv.Itoa(r.Deployed.Revision)
	}
	name := r.Chart.Name
	if name == "" {
		name = was.Chart.Name
	}
	f := facts{
		chart: strings.TrimSpace(name + " " + transition(was.Chart.Version, r.Chart.Version)),
		app:   transition(was.Chart.AppVersion, r.Chart.AppVersion),
	}
	if was.Chart.Name != "" && was.Chart.Name != name {
		f.chart = transition(was.Chart.Name+" "+was.Chart.Version, name+" "+r.Chart.Version)
	}
	switch {
	case r.Metadata.Pending && r.Result == "":
		f.revision, f.status, f.deployed = pending, pending, pending
	case r.Metadata.Pending && r.Deployed != nil: // The apply did not get to it.
		f.status, f.deployed = was.Status, timestamp(was.At)
	}
	if r.Metadata.Revision != nil {
		f.revision = strconv.Itoa(*r.Metadata.Revision)
	}
	if r.Metadata.Status != nil {
		f.status = *r.Metadata.Status
	}
	if r.Metadata.LastDeployed != nil {
		f.deployed = timestamp(*r.Metadata.LastDeployed)
	}
	f.revision = transition(wasRevision, f.revision)
	return f
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func location(f result.Finding) string {
	if f.File == "" || f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// secretStates says what is known about each write-only value, one line a state.
func secretStates(r *result.Release, quote func(string) string) []string {
	var lines []string
	for _, s := range []struct {
		state result.SecretState
		text  string
	}{
		{result.SecretRotated, "rotated"},
		{result.SecretNew, "new"},
		{result.SecretUnchanged, "unchanged"},
		{result.SecretUnchecked, "apply will check for a rotation"},
	} {
		var paths []string
		for _, secret := range r.Secrets {
			if secret.State == s.state {
				paths = append(paths, quote(secret.Path))
			}
		}
		if len(paths) > 0 {
			lines = append(lines, fmt.Sprintf("%s (%s)", strings.Join(paths, ", "), s.text))
		}
	}
	return lines
}
