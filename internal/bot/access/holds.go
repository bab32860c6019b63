package access

import (
	"errors"
	"fmt"

	"github.com/OWNER/helmbot/internal/result"
)

// HeldBy is the pull request whose hold a release records, or zero. The hold counts only while that
// pull request is open, which only GitHub knows: a close event can be lost.
func HeldBy(r *result.Release) int {
	if r.Deployed == nil {
		return 0
	}
	return r.Deployed.HeldBy
}

// AppliedBy reports whether what is deployed of a release came from a pull request.
func AppliedBy(r *result.Release, number int) bool {
	return number != 0 && r.Deployed != nil && (r.Deployed.PR == number || r.Deployed.HeldBy == number)
}

// Outstanding reports whether a release needs an apply, or attention.
func Outstanding(r *result.Release) bool {
	return len(r.Errors) > 0 || (r.Changed() && r.Result == "")
}

// Holders is a set of open pull requests whose holds keep a job out.
type Holders map[int]bool

// Block reports whether one of them holds a release that would change.
func (h Holders) Block(r *result.Release) bool { return h[HeldBy(r)] && Outstanding(r) }

// BranchRun describes a job that deploys the default branch, as it bears on one release.
type BranchRun struct {
	Holders Holders
	// Named is true if a person asked for the release by name.
	Named bool
	// Reverting is true for /revert, and Drift for a run that is asked to undo changes made by hand.
	Reverting, Drift bool
	// Reviewed is what a merged pull request's plan showed of the release, or nil.
	Reviewed *result.Reviewed
}

// MayConverge decides whether a job on the default branch may change a release. The branch's protection
// has governed what is on it, so this only keeps the job from overwriting other people's work.
func MayConverge(run BranchRun, r *result.Release) error {
	switch {
	case run.Holders[HeldBy(r)]:
		return fmt.Errorf("it is held by pull request #%d, which applied it before merging; "+
			"merge or close that, or comment `/unlock` there, then run this job again", HeldBy(r))
	case run.Reverting && r.Action == result.Uninstall:
		return errors.New("the default branch has it as absent, and `/revert` uninstalls nothing")
	case !run.Named && run.undoesUnseenChange(r):
		return fmt.Errorf("a person changed it (revision %d) and no reviewed plan showed that being undone; "+
			"to deploy it anyway, run the workflow by hand with `releases: %s`", r.Deployed.Revision, r.Key())
	}
	return nil
}

// undoesUnseenChange reports whether applying r would overwrite a person's change that nobody has agreed to lose.
func (run BranchRun) undoesUnseenChange(r *result.Release) bool {
	switch {
	case r.Deployed == nil:
		return false
	case run.Reviewed != nil && run.Reviewed.ID != "" && run.Reviewed.Revision == r.Deployed.Revision:
		return false
	case r.Deployed.InputDigest == "":
		// helmbot has never deployed it. If a plan showed its adoption, a person has changed it since.
		return run.Reviewed != nil
	case run.Drift && r.InputDigest == r.Deployed.InputDigest:
		return false
	}
	return r.Deployed.ChangedOutside
}
