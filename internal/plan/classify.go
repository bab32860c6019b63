package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Condition is how what is deployed stands to what the repository wants.
type Condition int

// The conditions of a release.
const (
	// Absent: it is not installed.
	Absent Condition = iota
	// Locked: another tool has begun a revision, and has not finished it.
	Locked
	// Unfinished: no revision has succeeded since it was first installed.
	Unfinished
	// Unmanaged: helmbot has never deployed it.
	Unmanaged
	// ChangedOutside: a person has upgraded it, or rolled it back, since helmbot deployed it.
	ChangedOutside
	// Failed: its latest revision did not succeed.
	Failed
	// OutOfSync: it was deployed from other inputs, references or secrets.
	OutOfSync
	// InSync: it is as the repository wants it, unless its objects have drifted.
	InSync
)

// State is a release's condition, with the facts that a decision names.
type State struct {
	Condition Condition
	// Unwanted is set if the config wants the release gone.
	Unwanted bool
	Latest   helm.Head
	// Basis is the summary of the inputs that are deployed, or nil if helmbot did not deploy them.
	Basis *helm.Summary
	// OtherOwner names the config that manages the release, if that is not this one.
	OtherOwner string
	// Holder is the run that may still be working on the latest revision.
	Holder string
	// Edits say how the repository's inputs differ from the deployed ones; Moves, how the references do.
	Edits, Moves []string
	// Rotated names the secrets that differ from the deployed ones. Undelivered names those of them
	// that have changed since helmbot last deployed the release.
	Rotated, Undelivered []string
}

// Classify tells the state of a release. It is pure.
func Classify(desired Desired, observed Observed) State {
	latest := observed.History.Latest()
	s := State{
		Unwanted: desired.Release.State == config.StateAbsent, Latest: latest, Basis: observed.Own,
		OtherOwner: observed.otherOwner(desired.Owner), Holder: observed.Holder,
	}
	s.Rotated = secretNames(observed.Secrets, func(s render.Secret) bool { return s.State == result.SecretRotated })
	s.Undelivered = secretNames(observed.Secrets, func(s render.Secret) bool { return s.Undelivered })
	restored := restoresWanted(desired, observed)
	if restored {
		s.Basis = &observed.Latest
	}
	if s.Basis != nil {
		s.Edits, s.Moves = editsSince(s.Basis.Digests, desired), movesSince(s.Basis.References, desired.Release, observed.References)
		for _, name := range changedInputs(observed.Inputs, s.Basis.Inputs) {
			s.Edits = append(s.Edits, "input "+name+" changed")
		}
	}
	switch {
	case !observed.History.Installed():
		s.Condition = Absent
	case latest.Status.Underway() && !latest.Touched:
		s.Condition = Locked
	case observed.History.NeverSucceeded():
		s.Condition = Unfinished
	case s.Basis == nil:
		s.Condition = Unmanaged
	case latest.ByPerson() && !restored:
		s.Condition = ChangedOutside
	case latest.Status != helm.StatusDeployed:
		s.Condition = Failed
	case len(s.Edits)+len(s.Moves)+len(s.Rotated) > 0 || s.OtherOwner != "":
		s.Condition = OutOfSync
	default:
		s.Condition = InSync
	}
	return s
}

// restoresWanted reports whether the latest revision is a rollback to the very inputs that are wanted,
// so that there is no hotfix to protect. A rollback that took back nothing but a rotation is one still.
func restoresWanted(desired Desired, observed Observed) bool {
	latest := observed.History.Latest()
	if latest.Own || latest.Status != helm.StatusDeployed || observed.Latest.Digests.Input != desired.Digests.Input {
		return false
	}
	if len(changedInputs(observed.Inputs, observed.Latest.Inputs)) > 0 {
		return false
	}
	undoesRotation := slices.ContainsFunc(observed.Secrets, func(s render.Secret) bool { return s.State == result.SecretRotated && !s.Undelivered })
	return !undoesRotation || observed.Own == nil || observed.Own.Digests.Input != desired.Digests.Input
}

func secretNames(secrets []render.Secret, test func(render.Secret) bool) []string {
	var names []string
	for _, s := range secrets {
		if test(s) && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// editsSince says in words how a release's inputs differ from those with some digests.
func editsSince(was helm.Digests, desired Desired) []string {
	now := desired.Digests
	if was.Input == now.Input {
		return nil
	}
	chart := "chart files changed"
	if charts.IsRemote(desired.Release) {
		chart = "chart or version changed"
	}
	var edits []string
	for _, part := range []struct{ was, now, edit string }{
		{was.Chart, now.Chart, chart},
		{was.Values, now.Values, "values changed"},
		{was.Secrets, now.Secrets, "write-only entries changed"},
		{was.Options, now.Options, "options changed"},
	} {
		if part.was != part.now {
			edits = append(edits, part.edit)
		}
	}
	return edits
}

// movesSince lists the references that are pending, or differ from the deployed ones.
func movesSince(deployed map[string]string, r *config.Release, references map[string]render.Reference) []string {
	var moves []string
	for _, path := range slices.Sorted(maps.Keys(references)) {
		ref, entry := references[path], r.FromReleases[path]
		if was, recorded := deployed[path]; ref.Pending {
			moves = append(moves, fmt.Sprintf("the %s of %s will change", entry.Field, entry.Source.Name))
		} else if recorded && was != fmt.Sprint(ref.Value) {
			moves = append(moves, fmt.Sprintf("the %s of %s changed", entry.Field, entry.Source.Name))
		}
	}
	return slices.Compact(moves)
}
