package result

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Reviewed is what a release's plan was made from. A saved plan and a comment's marker each keep one,
// so that an apply can tell whether it would still do what a person read.
//
// A digest may be cut short, as markers do to save room. An empty ChartDigest or RenderDigest was not
// recorded, and equals any other.
type Reviewed struct {
	// ID is empty if the plan had no changes.
	ID           string
	InputDigest  string
	ChartDigest  string
	RenderDigest string
	// JobInputs digests the values of the inputs that the release takes from a job.
	JobInputs string
	// Revision is the deployed revision that the plan started from, or zero.
	Revision int
	// Kept and Deleted list the objects that leave the release, as "Kind/name" with a comma after each.
	Kept, Deleted string
}

// Reviewed returns what the release's plan was made from.
func (r *Release) Reviewed() Reviewed {
	reviewed := Reviewed{ID: r.ID, InputDigest: r.InputDigest, ChartDigest: r.Chart.Digest, RenderDigest: r.RenderDigest, JobInputs: r.JobInputsDigest()}
	if r.Deployed != nil {
		reviewed.Revision = r.Deployed.Revision
	}
	for _, o := range r.Objects {
		if o.Action == Keep {
			reviewed.Kept += o.Label() + ","
		} else if o.Action == Delete && !o.Hook {
			reviewed.Deleted += o.Label() + ","
		}
	}
	return reviewed
}

// ErrUnplanned means that a release would change although nothing that its reviewed plan was made
// from has moved. A rotated secret does this, and so does drift.
var ErrUnplanned = errors.New("the reviewed plan showed no change to it")

// Check returns nil if a fresh plan does what the reviewed one showed. Otherwise the error says what
// has moved, as a clause about the release, or is ErrUnplanned. Its text is public.
func (was Reviewed) Check(now Reviewed) error {
	if was.InputsDiffer(now) {
		return errors.New("the job gives other inputs than the plan showed")
	}
	bothChange := was.ID != "" && now.ID != ""
	if was.ID == now.ID {
		if bothChange && differ(was.RenderDigest, now.RenderDigest) {
			return errors.New("since the plan, it renders differently (a lookup or one of the cluster's capabilities has moved)")
		}
		return was.checkKept(now)
	}
	var moved []string
	switch {
	case differ(was.InputDigest, now.InputDigest), (was.InputDigest == "") != (now.InputDigest == ""):
		moved = append(moved, "its inputs have changed (chart, values or options)")
	case bothChange && (differ(was.ChartDigest, now.ChartDigest) || was.Revision == now.Revision):
		// An id covers the inputs, the chart and the revision, so only the chart is left.
		moved = append(moved, "its chart's content has changed")
	}
	if was.Revision != now.Revision {
		moved = append(moved, fmt.Sprintf("the deployed revision moved from %d to %d", was.Revision, now.Revision))
	}
	switch {
	case len(moved) > 0:
		return errors.New("since the plan, " + strings.Join(moved, ", and "))
	case now.ID == "":
		return nil
	}
	return ErrUnplanned
}

// checkKept refuses to delete what the plan showed as kept. Objects of two namespaces can share a label, so they are counted.
func (was Reviewed) checkKept(now Reviewed) error {
	count := func(list, label string) int {
		return len(slices.DeleteFunc(strings.Split(list, ","), func(other string) bool { return other != label }))
	}
	for label := range strings.SplitSeq(now.Deleted, ",") {
		if label != "" && count(now.Kept, label) < count(was.Kept, label) {
			return fmt.Errorf("it would now delete %s, which the plan showed as kept", label)
		}
	}
	return nil
}

// InputsDiffer reports whether a fresh plan of the same repository has other values for the job's inputs,
// and one of the two changes the release.
func (was Reviewed) InputsDiffer(now Reviewed) bool {
	return was.ID+now.ID != "" && was.Revision == now.Revision && !differ(was.InputDigest, now.InputDigest) && differ(was.JobInputs, now.JobInputs)
}

// differ reports whether a recorded digest, which may be cut short, is known not to be the current one.
func differ(recorded, current string) bool {
	return current != "" && !strings.HasPrefix(strings.TrimPrefix(current, "sha256:"), strings.TrimPrefix(recorded, "sha256:"))
}
