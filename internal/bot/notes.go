package bot

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// name is a release's name in Markdown, in a form that commands accept.
func name(key config.Key) string { return report.Code(key.Namespace + "/" + key.Name) }

func codeList(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = report.Code(word)
	}
	return strings.Join(quoted, ", ")
}

func (b *Bot) trustNotes(p *proposal) []string {
	switch {
	case p.broken:
		return []string{fmt.Sprintf("The config on %s is invalid, so only a merge can apply this.", b.branch())}
	case len(p.edited) == 0:
		return nil
	}
	return []string{fmt.Sprintf("This pull request edits %s. That takes effect with the merge: until then the settings on %s hold.",
		codeList(p.edited), b.branch())}
}

// removalNotes covers releases that leave the config without the plan having met them as orphans.
func (b *Bot) removalNotes(r *review) []string {
	if r.before == nil {
		return nil
	}
	var notes []string
	for _, old := range r.before.Releases {
		planned := slices.ContainsFunc(r.all.Releases, func(p *result.Release) bool { return p.Key() == old.Key() })
		if b.covers(old.Cluster) && !planned && old.State != config.StateAbsent {
			notes = append(notes, name(old.Key())+" leaves the config. If it is installed it keeps running; `state: absent` would uninstall it.")
		}
	}
	return notes
}

// secretNotes tells how to pass the secrets that the default branch does not use yet.
func (b *Bot) secretNotes(r *review) []string {
	known := workflowSecrets(r.trustedRoot)
	if r.trusted != nil {
		for _, secretName := range r.trusted.SecretNames(b.opts.Cluster) {
			known[secretName] = true
		}
	}
	added := workflowSecrets(r.config.Root)
	var lines, waiting []string
	for _, secretName := range r.config.SecretNames(b.opts.Cluster) {
		passed := b.opts.Planning.Secrets.Passed(secretName)
		switch {
		case known[secretName]:
		case added[secretName]:
			waiting = append(waiting, secretName)
		case !passed:
			lines = append(lines, fmt.Sprintf("%s%s: ${{ secrets.%[2]s }}", secret.Prefix, secretName))
		}
	}
	reason := fmt.Sprintf("`/apply` runs the workflow on %s, so only the merge can apply what needs", b.branch())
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

var secretVariable = regexp.MustCompile(secret.Prefix + `(\w+)`)

// workflowSecrets returns the secrets that a checkout's workflows name. Unreadable files name none.
func workflowSecrets(dir string) map[string]bool {
	names := map[string]bool{}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return names
	}
	defer func() { _ = root.Close() }()
	files, _ := fs.Glob(root.FS(), ".github/workflows/*")
	for _, file := range files {
		data, _ := root.ReadFile(file)
		for _, match := range secretVariable.FindAllSubmatch(data, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

// advice says how to go on from a plan.
func (b *Bot) advice(r *review, shown *result.Plan) string {
	ways := map[string][]string{}
	for _, release := range shown.Releases {
		if way := b.way(r, release.Cluster); outstanding(release) && !slices.Contains(ways[way], release.Cluster) {
			ways[way] = append(ways[way], release.Cluster)
		}
	}
	switch {
	case slices.ContainsFunc(shown.Releases, func(p *result.Release) bool { return p.Result != "" && len(p.Errors) > 0 }):
		return fmt.Sprintf("**Next:** remove the cause and comment `/apply` again, or `/revert` to go back to %s.", b.branch())
	case shown.Failed():
		return "**Next:** push a fix, or comment `/plan` to try again."
	case len(holdNotes(shown, r.holders)) > 0:
		return "**Next:** wait for the hold to end, then comment `/plan`. Until then neither `/apply` nor a merge can deploy a held release."
	case len(ways) == 0 && slices.ContainsFunc(shown.Releases, func(p *result.Release) bool { return holds(p, r.pull.Number) }):
		return fmt.Sprintf("**Next:** merge. Until then this pull request holds what it applied; `/revert` goes back to %s.", b.branch())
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

// way says how a change reaches a cluster under its policy.
func (b *Bot) way(r *review, cluster string) string {
	policy := r.config.PolicyFor(cluster)
	switch {
	case r.pull.Base != b.job.Event.DefaultBranch:
		return "get this merged into " + b.branch() + "."
	case policy.Apply == applyOnMerge || r.broken:
		return "merge."
	case policy.Approvals == 0:
		return "merge, or comment `/apply`."
	}
	return fmt.Sprintf("merge, or comment `/apply` once this commit has %s.", report.Plural(policy.Approvals, "approval"))
}
