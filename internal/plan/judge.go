package plan

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

// judge sorts what the server said to a dry run into errors, warnings, and reasons why the object can
// only be checked by the apply.
func (c *objectCheck) judge(ctx context.Context, write kube.Write, answer kube.Answer, err error) {
	refusals := refusalsOf(answer, err)
	var asCreate []kube.Refusal
	// The server can quote the live object, with its secrets. It cannot if it says the same of a create.
	private := c.step.Sensitive && write.Live != nil
	if private && slices.ContainsFunc(refusals, func(r kube.Refusal) bool { return r.Detail != "" }) {
		create, _ := c.step.Write(c.rules, nil) // only a live object can be another's
		asCreate = refusalsOf(c.w.site.Cluster.Send(kube.DryRun(ctx), create))
	}
	for _, r := range refusals {
		if note := c.excuse(ctx, write, r); note != "" {
			if !isWarning(r, false) {
				c.note = note
			}
			continue
		}
		if private && !slices.Contains(asCreate, r) || write.Live != nil && !private && c.w.leaks(r.Detail) {
			r.Detail = ""
		}
		switch missing := missingNamespace.FindStringSubmatch(r.Detail); {
		case missing != nil && missing[1] == c.rules.Namespace && c.w.createsNamespace:
			c.note = "its namespace does not exist yet"
		case missing != nil:
			c.errors = append(c.errors, Finding{Code: "namespace", Message: "namespace " + missing[1] +
				" does not exist; create it in the chart, or list the release that creates it under needs"})
		case r.Code == kube.CodeExists && c.slot.hook:
		case isWarning(r, c.rules.DisableValidation):
			c.warnings = append(c.warnings, c.step.explain(r))
		default:
			c.errors = append(c.errors, c.step.explain(r))
		}
	}
}

func refusalsOf(answer kube.Answer, err error) []kube.Refusal {
	var refusals []kube.Refusal
	if err != nil {
		refusals = kube.Explain(err)
	}
	for _, warning := range answer.Warnings {
		refusals = append(refusals, kube.ExplainWarning(warning))
	}
	return refusals
}

func isWarning(r kube.Refusal, unknownFieldsToo bool) bool {
	return r.Code == kube.CodeWarning || r.Code == kube.CodeDeprecated || r.Code == kube.CodeUnknownField && unknownFieldsToo
}

var (
	missingNamespace = regexp.MustCompile(`^namespaces "([\w-]+)" not found`)
	missingObject    = regexp.MustCompile(`"([^"]+)" not found|no \w+ with name (\S+) was found`)
	quotedText       = regexp.MustCompile(`value: "(.*?)": `)
	brackets         = regexp.MustCompile(`\[[^\]]*\]`)
)

// excuse returns why a refusal says nothing about the real apply, or "" if it does.
func (c *objectCheck) excuse(ctx context.Context, write kube.Write, r kube.Refusal) string {
	if id, waits := c.w.awaited(r); waits {
		return "it needs " + id.String() + ", which this plan creates"
	}
	if c.blamesStandIn(ctx, write, r) {
		return "the server refuses a stand-in; the apply checks the real value"
	}
	return ""
}

// awaited returns the object of this plan that a refusal says is missing.
func (w *work) awaited(r kube.Refusal) (kube.ID, bool) {
	m := missingObject.FindStringSubmatch(r.Detail)
	if m == nil {
		return kube.ID{}, false
	}
	named := func(id kube.ID) bool {
		return id.Name == m[1]+m[2] && strings.Contains(strings.ToLower(r.Detail), strings.ToLower(id.Kind))
	}
	if i := slices.IndexFunc(w.siblings, named); i >= 0 {
		return w.siblings[i], true
	}
	for id := range w.supplies.created {
		if named(id) {
			return id, true
		}
	}
	return kube.ID{}, false
}

func (c *objectCheck) blamesStandIn(ctx context.Context, write kube.Write, r kube.Refusal) bool {
	masks := c.step.public.Masks
	if len(masks) == 0 && (c.past == nil || len(c.past.layers) == 0) {
		return false
	}
	masked := slices.ContainsFunc(masks.Fields(func(diff.Mask) bool { return true }), func(path string) bool { return overlap(path, r.Field) })
	switch r.Code {
	case kube.CodeImmutable:
		return !slices.ContainsFunc(diff.Compare(c.comparison), func(change diff.Change) bool { return overlap(change.Path, r.Field) })
	case kube.CodeInvalid:
		quoted := quotedText.FindStringSubmatch(r.Detail)
		otherValue := quoted != nil && !masks.Covers(quoted[1]) && !strings.Contains(quoted[1], "redacted")
		otherType := strings.HasPrefix(r.Reason, "wrong type") && !strings.Contains(r.Reason, "got string")
		return masked && !otherValue && !otherType && !strings.HasPrefix(r.Detail, "Required")
	case kube.CodeAdmission, kube.CodeWarning:
		// What the server also says without the stand-ins is not about them.
		write.Wanted.Content = masks.Without(write.Wanted.Content)
		return !slices.Contains(refusalsOf(c.w.site.Cluster.Send(kube.DryRun(ctx), write)), r)
	}
	return false
}

// overlap reports whether one of two fields contains the other. List items are not told apart.
func overlap(a, b string) bool {
	a, b = brackets.ReplaceAllString(a, "")+".", brackets.ReplaceAllString(b, "")+"."
	return b == "." || strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
