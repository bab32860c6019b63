package access

import (
	"fmt"
	"time"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// Verdict is a person's latest review, with that person's role today.
type Verdict struct {
	github.Review
	Role github.Role
}

// Reviews are the facts from which to tell whether a pull request is approved as it now stands.
type Reviews struct {
	Verdicts []Verdict
	// Retargeted is when the base last changed, and ChartsChanged when a plan of the head first showed the
	// present content of its remote charts. Either changes what a commit deploys, so an earlier approval
	// does not count. Each is zero if it never happened.
	Retargeted, ChartsChanged time.Time
	// Branch is what the base asks for before a merge.
	Branch github.ReviewRules
}

// outdated says why an approval is not for the present plan; empty if it is.
func (r Reviews) outdated(v Verdict, head string) string {
	switch {
	case v.Commit != head:
		return "Approvals of earlier commits do not count."
	case !r.Retargeted.IsZero() && !v.At.After(r.Retargeted):
		return "Approvals from before the base was changed do not count."
	case !r.ChartsChanged.IsZero() && !v.At.After(r.ChartsChanged):
		return "Approvals from before the plan showed the present content of its remote charts do not count."
	}
	return ""
}

// check refuses unless the present plan has the approvals that a policy asks for, and all that the merge needs.
func (r Reviews) check(pull github.Pull, needed int) error {
	var approvals int
	var lapsed, why string
	for _, v := range r.Verdicts {
		switch reason := r.outdated(v, pull.Head); {
		case !v.Role.AtLeast(github.Write), v.Author == pull.Author:
		case !v.Approved:
			return Refuse("%s has asked for changes. Get their approval, or dismiss that review, then comment again.", report.Code(v.Author))
		case reason == "":
			approvals++
		default:
			lapsed = v.Author
			why = " " + reason
		}
	}
	if needed = max(needed, r.Branch.Approvals); approvals < needed {
		return Refuse("Commit %.7s needs %s from someone with write permission, and has %d.%s Get it approved, then comment again.",
			pull.Head, report.Plural(needed, "approval"), approvals, why)
	}
	rules := "The rules of " + report.Code(pull.Base)
	switch {
	case !pull.Mergeable && r.Branch.Decision != "" && r.Branch.Decision != github.Approved:
		return Refusal(rules + " still require a review, such as a code owner's. Get it approved, then comment again.")
	case !pull.Mergeable && r.Branch.Undecided():
		return Refusal(rules + " require particular reviewers, and GitHub does not show the pull request as ready to merge. " +
			"Get their approval, then comment again. If only a check is missing, merge to apply, or have the ruleset " +
			"require at least one approval and name the reviewers as code owners: GitHub then reports on the reviews alone.")
	case lapsed != "" && (r.Branch.Owners || r.Branch.Teams):
		// GitHub may count that approval, and does not say whose met the rule.
		return Refusal(fmt.Sprintf("%s require particular reviewers, and the approval of %s is not for this plan.%s "+
			"Ask them to approve again, or dismiss that review, then comment again.", rules, report.Code(lapsed), why))
	}
	return nil
}
