// Package access decides who may deploy what. It makes no request: callers gather the facts, and
// every function here is a pure function of them.
//
// A pull request chooses none of its own rules. Every config that this package reads for a policy is
// the default branch's.
package access

import (
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// Refusal is a "no" that is not a malfunction. It says why, and what to do next, in Markdown.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse formats a Refusal.
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Person is someone on whose authority a command runs.
type Person struct {
	Login string
	Role  github.Role
	// Rerun is true for the person who ran the command's job again, and false for its writer.
	Rerun bool
}

func (p Person) String() string {
	if p.Rerun {
		return report.Code(p.Login) + ", who ran the job again,"
	}
	return report.Code(p.Login)
}

// Request is a chat command's circumstances.
type Request struct {
	// People each need the role that the command asks for, so that a re-run borrows nobody's.
	People []Person
	Pull   github.Pull
}

// MayCommand refuses people who cannot write to the repository. Every command but /help passes it.
func MayCommand(people []Person) error {
	for _, p := range people {
		if !p.Role.AtLeast(github.Write) {
			return Refuse("It needs write permission on this repository, which %s does not have. Ask a maintainer to write it.", p)
		}
	}
	return nil
}

// MayApply decides whether /apply may deploy a release that is under the given rules, all of which
// must hold. It reads reviews only if NeedReviews(rules).
func MayApply(req Request, rules []Rule, reviews Reviews) error {
	// What no approval can lift comes first, so that nobody is sent to get one in vain.
	for _, rule := range rules {
		if rule.MergeOnly() {
			return rule.explain(Refuse("The policy of cluster %s lets only a merge deploy. Merge to apply.", report.Code(rule.Cluster)))
		}
	}
	for _, rule := range rules {
		if req.Pull.Draft && !rule.AllowDrafts {
			return rule.explain(Refusal("This pull request is a draft. Mark it ready for review, then comment again."))
		}
		if err := MayRevert(req, rule); err != nil {
			return err
		}
	}
	if !NeedReviews(rules) {
		return nil
	}
	strictest := slices.MaxFunc(rules, func(a, b Rule) int { return a.Approvals - b.Approvals })
	return strictest.explain(reviews.check(req.Pull, strictest.Approvals))
}

// NeedReviews reports whether MayApply will look at the reviews, which cost requests to gather.
func NeedReviews(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Approvals > 0 }) && !slices.ContainsFunc(rules, Rule.MergeOnly)
}

// MayRevert decides whether /revert may deploy the default branch under a rule. That content has been
// merged, so it asks only for the role.
func MayRevert(req Request, rule Rule) error {
	for _, p := range req.People {
		if !p.Role.AtLeast(github.Role(rule.Permission)) {
			return rule.explain(Refuse("The policy of cluster %s needs the %s role, and %s has %s. Ask someone with that role to write it.",
				report.Code(rule.Cluster), rule.Permission, p, p.Role))
		}
	}
	return nil
}

// Name is a release's name in Markdown, in a form that commands accept.
func Name(key config.Key) string { return report.Code(key.Namespace + "/" + key.Name) }
