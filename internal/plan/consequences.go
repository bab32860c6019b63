package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

// consequence returns a finding whose format has a verb for the object's label, then for args.
func (s Step) consequence(code, format string, args ...any) Finding {
	return Finding{Code: code, Object: s.Label, Message: fmt.Sprintf(format, append([]any{s.Label}, args...)...)}
}

func (c *objectCheck) noteConsequences(own, drift []diff.Change) {
	restarts := false
	for _, change := range slices.Concat(own, drift) {
		restarts = restarts || strings.HasPrefix(change.Path, "spec.template.")
		if change.Key == "image" && change.From != change.To {
			f := c.step.consequence(CodeImage, "changes an image of %s: %s → %s", change.From, change.To)
			f.Field = change.Path
			c.consequences = append(c.consequences, f)
		}
	}
	if restarts && c.rollsPods() {
		c.consequences = append(c.consequences, c.step.consequence(CodeRestart, "restarts the pods of %s"))
	}
	if len(drift) > 0 {
		paths := make([]string, len(drift))
		for i, change := range drift {
			paths[i] = change.Path
			if editors := kube.Editors(c.live, strings.Trim(change.Key, `"`)); len(editors) > 0 {
				paths[i] += " (set by " + strings.Join(editors, ", ") + ")"
			}
		}
		c.consequences = append(c.consequences, c.step.consequence(CodeUndone, "undoes manual changes to %s: %s", some(paths)))
	}
	c.noteRegenerated()
}

func (c *objectCheck) rollsPods() bool {
	return c.step.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, c.step.Kind) &&
		kube.Text(c.step.Content, "spec", "updateStrategy", "type") != "OnDelete"
}

func (c *objectCheck) noteRegenerated() {
	fields := c.step.public.Masks.Fields(func(m diff.Mask) bool { return m.Generated })
	if len(fields) == 0 {
		return
	}
	c.warnings = append(c.warnings, c.step.Finding(CodeRegenerated, "the chart generates %s anew on every deploy", some(fields)))
	if c.step.Is("Secret") {
		c.consequences = append(c.consequences, c.step.consequence(CodeRegenerated, "regenerates credentials in %s: %s", some(fields)))
	}
}

// some lists the first few of many.
func some(all []string) string {
	const few = 5
	if len(all) <= few {
		return strings.Join(all, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
}

func (w *work) rankConsequences() {
	gravity := []string{CodeDelete, CodeUndone, CodeRegenerated, CodeRestart, CodeImage, CodeHook}
	slices.SortStableFunc(w.out.Consequences, func(a, b Finding) int {
		return slices.Index(gravity, a.Code) - slices.Index(gravity, b.Code)
	})
}
