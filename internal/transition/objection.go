package transition

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// Objection is a refusal or a warning of the API server's, with the finding that may be published of it.
type Objection struct {
	kube.Refusal
	Finding result.Finding
	// Fatal is set unless the object was stored, or would be, as the release allows.
	Fatal bool
}

// Fatal returns the findings of the objections that fail the write.
func (a Attempt) Fatal() result.Findings {
	findings := slices.Clone(a.Errors)
	for _, o := range a.Objections {
		if o.Fatal {
			findings = append(findings, o.Finding)
		}
	}
	return slices.Compact(findings)
}

func refusalsOf(err error, warnings []kube.Refusal) []kube.Refusal {
	if err == nil {
		return warnings
	}
	return append(kube.Explain(err), warnings...)
}

// object fills in an attempt's objections. The server's own text is passed on only where the request
// held nothing but public text: a patch holds the live object too, which the server can quote.
func (c *Client) object(ctx context.Context, s Step, a *Attempt, err error, warnings []kube.Refusal) {
	if findings, own := errors.AsType[result.Findings](err); own {
		a.Errors = findings
		return
	}
	voucher := c.voucher(s)
	liveIsPublic := sync.OnceValue(func() bool { return !a.Before.Exists() || voucher.All(s.Resource.Settable(a.Before.Reveal())) })
	ofCreate := sync.OnceValue(func() []kube.Refusal {
		create := s.sent()
		create.Content = c.owned(s, create.Content)
		answer, err := c.Cluster.Send(kube.DryRun(ctx), kube.Write{Wanted: create})
		return refusalsOf(err, answer.Warnings)
	})
	for _, r := range refusalsOf(err, warnings) {
		text, field := r.Reason, publicPart(r.Field, voucher, s.HoldsSecret())
		// Kubernetes' own validation quotes the values that it is about, and nothing else.
		validation := s.BuiltIn() && r.Code == result.CodeInvalid && r.Field != "" && !strings.ContainsAny(r.Detail.Reveal(), "{\n")
		if detail := r.Detail.Reveal(); detail != "" && !s.HoldsSecret() &&
			(liveIsPublic() || (validation && quotesOnly(detail, voucher)) || slices.ContainsFunc(ofCreate(), r.Same)) {
			text = detail
		}
		if field != "" {
			text = field + ": " + text
		}
		o := Objection{Refusal: r, Finding: s.Finding(r.Code, "%s%s", text, advice(s, r))}
		o.Finding.Field = field
		o.Fatal = !r.Warning() && (r.Code != result.CodeUnknownField || !c.Release.DisableValidation)
		a.Objections = append(a.Objections, o)
	}
}

// advice names a way forward. It never tells to delete what holds data.
func advice(s Step, r kube.Refusal) string {
	switch {
	case r.Code == result.CodeExists && s.Action == RunHook:
		return ", and the hook's helm.sh/hook-delete-policy lacks before-hook-creation; add that policy, or give the hook another name"
	case r.Cause == kube.WebhookDown:
		return "; bring the webhook's server back, or remove its configuration, and try again"
	case r.Code != result.CodeImmutable:
		return ""
	case s.HoldsData():
		return ": undo the change, or add an object of another name and move the data to it"
	case s.IsApp("StatefulSet"):
		return ": undo the change, or run kubectl delete statefulset --cascade=orphan on it, which keeps its pods and claims"
	}
	return ": undo the change, or delete the object so that it is created anew"
}

var (
	quoted    = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"`)
	fieldPart = regexp.MustCompile(`\[[^\]]*\]?|\.?[^.\[]+`)
	listIndex = regexp.MustCompile(`^\[\d{1,3}\]$`)
	brackets  = regexp.MustCompile(`\[[^\]]*\]`)
)

func quotesOnly(text string, voucher *diff.Voucher) bool {
	return !slices.ContainsFunc(quoted.FindAllStringSubmatch(text, -1), func(m []string) bool { return !voucher.Text(m[1]) })
}

// publicPart cuts a field's path before the first key that may be a secret. A key in brackets can be
// the live object's. Any key can, if the request held a secret.
func publicPart(field string, voucher *diff.Voucher, heldSecret bool) string {
	for _, at := range fieldPart.FindAllStringIndex(field, -1) {
		part := field[at[0]:at[1]]
		key := strings.Trim(strings.TrimPrefix(part, "."), "[]")
		if (heldSecret || part[0] == '[') && !listIndex.MatchString(part) && !voucher.Text(key) {
			return field[:at[0]]
		}
	}
	return field
}

// aboutStandIn reports whether an objection to a dry run may be to a stand-in alone, and so says
// nothing of the real object. changes are those that the plan shows.
func (c *Client) aboutStandIn(ctx context.Context, s Step, a Attempt, o Objection, changes []diff.Change) bool {
	masks := s.Public.Masks
	if s.real.Reveal() != nil || len(masks) == 0 {
		return false
	}
	fields := masks.Fields(func(diff.Mask) bool { return true })
	// What the server also says without the stand-ins is not about them.
	goesWithThem := func() bool {
		request := a.request
		request.Wanted.Content = masks.Without(request.Wanted.Content)
		answer, err := c.Cluster.Send(kube.DryRun(ctx), request)
		return !slices.ContainsFunc(refusalsOf(err, answer.Warnings), o.Same)
	}
	detail := o.Detail.Reveal()
	switch o.Code {
	case result.CodeImmutable:
		return !slices.ContainsFunc(changes, func(change diff.Change) bool { return !change.Uncertain && overlap(change.Path, o.Field) })
	case result.CodeUnknownField:
		return masks.CoversKey(lastKey(o.Field))
	case result.CodeInvalid:
		_, rest, _ := strings.Cut(detail, "value: ")
		value := quoted.FindStringSubmatch(rest)
		otherValue := strings.HasPrefix(rest, `"`) && value != nil && !masks.Covers(value[1]) && !masks.CoversKey(value[1]) && !strings.Contains(value[1], "redacted")
		otherType := strings.HasPrefix(o.Reason, "wrong type") && !strings.Contains(o.Reason, "got string")
		if otherValue || otherType || strings.HasPrefix(detail, "Required") {
			return false
		}
		// The server can name a field by its path in an internal type, which shares only its end with the manifest's.
		return slices.ContainsFunc(fields, func(path string) bool { return overlap(path, o.Field) }) ||
			(slices.ContainsFunc(fields, func(path string) bool { return lastKey(path) == lastKey(o.Field) }) && goesWithThem())
	case result.CodeAdmission, result.CodeAPIWarning:
		return goesWithThem()
	}
	return false
}

func lastKey(field string) string { return field[strings.LastIndex(field, ".")+1:] }

// overlap reports whether one of two fields contains the other. List items are not told apart.
func overlap(a, b string) bool {
	a, b = brackets.ReplaceAllString(a, "")+".", brackets.ReplaceAllString(b, "")+"."
	return b == "." || strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
