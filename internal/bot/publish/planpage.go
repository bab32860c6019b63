package publish

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// PlanPage is what a pull request's plan comment is made from.
type PlanPage struct {
	Layout   Layout
	Pull     github.Pull
	Proposal *checkout.Proposal
	// Shown are the releases that the page is about, and Rest the job's others.
	Shown, Rest *result.Plan
	// Rules has the policies that each shown release with something to apply is under.
	Rules   map[config.Key][]access.Rule
	Holders access.Holders
	// Passed reports whether this job was given a secret's variable.
	Passed func(secretName string) bool
}

// Page lays the plan out, with the notes that a reviewer needs and advice on how to go on.
func (p PlanPage) Page() report.Page {
	merged := adopt.ScanWorkflows(p.Proposal.Config)
	trusted := adopt.ScanWorkflows(&config.Config{Root: p.Proposal.TrustedRoot, Path: p.Layout.Config})
	// A comment starts the default branch's workflow. One that neither side shows is in another repository.
	commentsWork := trusted.HearComments || (!trusted.RunHelmbot && !merged.RunHelmbot)

	page := p.Layout.Page("Helm plan", p.Shown)
	page.Context = fmt.Sprintf("Planned for commit %s on top of %s at %s.", Short(p.Proposal.Head), report.Code(p.Pull.Base), Short(p.Proposal.Base))
	page.Others = p.Rest.Only(access.Outstanding).Releases
	page.Notes = slices.Concat(HoldNotes(p.Shown, p.Holders), p.trustNotes(), p.newSecretNotes(), p.ruleNotes(),
		p.workflowNotes(trusted.Secrets, merged.Secrets), p.removalNotes())
	page.Footer = p.Layout.Footer(p.advice(commentsWork))
	return page
}

// HoldNotes tells of the releases that another pull request's hold keeps from changing.
func HoldNotes(p *result.Plan, holders access.Holders) []string {
	var notes []string
	for _, r := range p.Only(holders.Block).Releases {
		notes = append(notes, fmt.Sprintf("%s is held by #%d, which applied it before merging. "+
			"It is left alone until that pull request merges or closes, or someone comments `/unlock` or `/revert` there.",
			access.Name(r.Key()), access.HeldBy(r)))
	}
	return notes
}

func codeList(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = report.Code(word)
	}
	return strings.Join(quoted, ", ")
}

func (p PlanPage) trustNotes() []string {
	switch {
	case p.Proposal.TrustedInvalid:
		return []string{fmt.Sprintf("The config on %s is invalid, so only a merge can apply this.", p.Layout.Branch())}
	case len(p.Proposal.Overruled) == 0:
		return nil
	}
	return []string{fmt.Sprintf("This pull request edits %s. That takes effect with the merge: until then the settings on %s hold.",
		codeList(p.Proposal.Overruled), p.Layout.Branch())}
}

// newSecretNotes names each secret that a release would get for the first time.
func (p PlanPage) newSecretNotes() []string {
	var notes []string
	for _, r := range p.Shown.Releases {
		names := access.NewSecrets(r.Key(), p.Proposal.Config, p.Proposal.Trusted)
		if names = append(names, access.NewSecretFiles(r.Key(), p.Proposal.Config, p.Proposal.Trusted)...); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("%s gets %s that it does not get on %s: %s.",
				access.Name(r.Key()), report.Plural(len(names), "secret"), p.Layout.Branch(), codeList(names)))
		}
	}
	return notes
}

// ruleNotes says where the policy of another cluster than a release's own applies.
func (p PlanPage) ruleNotes() []string {
	var notes []string
	for _, r := range p.Shown.Releases {
		for _, rule := range p.Rules[r.Key()] {
			if rule.Because != "" {
				notes = append(notes, rule.Because)
			}
		}
	}
	return notes
}

// removalNotes covers releases that leave the config without the plan having met them as orphans.
func (p PlanPage) removalNotes() []string {
	if p.Proposal.Before == nil {
		return nil
	}
	all := slices.Concat(p.Shown.Releases, p.Rest.Releases)
	var notes []string
	for _, old := range p.Proposal.Before.Releases {
		planned := slices.ContainsFunc(all, func(r *result.Release) bool { return r.Key() == old.Key() })
		covered := p.Layout.Cluster == "" || p.Layout.Cluster == old.Cluster
		if covered && !planned && old.State != config.StateAbsent {
			notes = append(notes, access.Name(old.Key())+" leaves the config. If it is installed it keeps running; `state: absent` would uninstall it.")
		}
	}
	return notes
}

// workflowNotes tells how to pass the secrets that the default branch does not use yet. trusted and
// merged are the secrets that the workflows name there and after the merge.
func (p PlanPage) workflowNotes(trusted, merged map[string]bool) []string {
	var used []string
	if p.Proposal.Trusted != nil {
		used = p.Proposal.Trusted.SecretNames(p.Layout.Cluster)
	}
	var lines, waiting []string
	for _, name := range p.Proposal.Config.SecretNames(p.Layout.Cluster) {
		switch {
		case trusted[name], slices.Contains(used, name):
		case merged[name]:
			waiting = append(waiting, name)
		case !p.Passed(name):
			lines = append(lines, fmt.Sprintf("%s%s: ${{ secrets.%[2]s }}", secret.Prefix, name))
		}
	}
	reason := fmt.Sprintf("`/apply` runs the workflow on %s, so only the merge can apply what needs", p.Layout.Branch())
	var notes []string
	if len(lines) > 0 {
		notes = append(notes, "A new secret must be stored in GitHub, and passed under `env:` in the workflow's apply job:\n"+
			report.Fence("yaml", strings.Join(lines, "\n"))+reason+" it, unless that line is merged first.")
	}
	if len(waiting) > 0 {
		notes = append(notes, fmt.Sprintf("This pull request adds %s to the workflow. %s that.", codeList(waiting), reason))
	}
	return notes
}

// advice says how to go on from the plan.
func (p PlanPage) advice(commentsWork bool) string {
	ways := map[string][]string{}
	for _, r := range p.Shown.Only(access.Outstanding).Releases {
		way := p.way(p.Rules[r.Key()], commentsWork)
		if !slices.Contains(ways[way], r.Cluster) {
			ways[way] = append(ways[way], r.Cluster)
		}
	}
	failedToApply := func(r *result.Release) bool { return r.Result != "" && len(r.Errors) > 0 }
	heldHere := func(r *result.Release) bool { return access.HeldBy(r) == p.Pull.Number || r.Result == result.Applied }
	switch {
	case slices.ContainsFunc(p.Shown.Releases, failedToApply):
		return fmt.Sprintf("**Next:** remove the cause and comment `/apply` again, or `/revert` to go back to %s.", p.Layout.Branch())
	case p.Shown.Failed() && !commentsWork:
		return "**Next:** push a fix, or run the job again."
	case p.Shown.Failed():
		return "**Next:** push a fix, or comment `/plan` to try again."
	case slices.ContainsFunc(p.Shown.Releases, p.Holders.Block):
		return "**Next:** wait for the hold to end, then comment `/plan`. Until then neither `/apply` nor a merge can deploy a held release."
	case len(ways) == 0 && slices.ContainsFunc(p.Shown.Releases, heldHere):
		return fmt.Sprintf("**Next:** merge. Until then this pull request holds what it applied; `/revert` goes back to %s.", p.Layout.Branch())
	}
	var lines []string
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		subject := ""
		if len(ways) > 1 {
			subject = " to " + codeList(ways[way])
		}
		lines = append(lines, "**To apply"+subject+":** "+way)
	}
	return strings.Join(lines, "\n\n")
}

// way says how a change reaches a cluster under some rules.
func (p PlanPage) way(rules []access.Rule, commentsWork bool) string {
	var approvals int
	for _, rule := range rules {
		approvals = max(approvals, rule.Approvals)
	}
	switch {
	case p.Pull.Base != p.Layout.Job.Event.DefaultBranch:
		return "get this merged into " + p.Layout.Branch() + "."
	case p.Proposal.TrustedInvalid || slices.ContainsFunc(rules, access.Rule.MergeOnly):
		return "merge."
	case !commentsWork:
		return fmt.Sprintf("merge. Commands work once %s has a workflow that runs helmbot on comments.", p.Layout.Branch())
	case approvals == 0:
		return "merge, or comment `/apply`."
	}
	return fmt.Sprintf("merge, or comment `/apply` once this commit has %s.", report.Plural(approvals, "approval"))
}
