package kube

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Cause is what in the cluster, other than the object itself, stands in a request's way.
type Cause int

// The causes that another write can remove.
const (
	TheObject     Cause = iota
	Missing             // an object that this one needs
	Quota               // a ResourceQuota
	Limit               // a LimitRange
	PodSecurity         // the labels of the namespace
	Policy              // a ValidatingAdmissionPolicy
	WebhookDenies       // an admission webhook that answered
	WebhookDown         // one that did not
	PortTaken           // a Service that has the node port
	NoExpansion         // a StorageClass that does not let claims grow
)

// Refusal is one reason that a request failed or drew a warning.
type Refusal struct {
	Code  string
	Field string
	Cause Cause
	// Reason is made of fixed words and the names of policies and permissions. It is public.
	Reason string
	// Detail is the server's own text, which can quote the request and the live object.
	Detail secret.Sealed[string]
}

// Same reports whether the server gave the same refusal twice.
func (r Refusal) Same(other Refusal) bool {
	return r.Code == other.Code && r.Field == other.Field && r.Reason == other.Reason && r.Detail.Reveal() == other.Detail.Reveal()
}

// Mentions reports whether the server's text has a name as a word of its own, in any case.
func (r Refusal) Mentions(name string) bool {
	return name != "" && slices.ContainsFunc(wordText.FindAllString(r.Detail.Reveal(), -1), func(word string) bool {
		return strings.EqualFold(strings.TrimRight(word, ".:"), name)
	})
}

// MentionsResourceOf reports whether the server's text has the name of a kind's resource, such as
// "namespaces" or "roles.rbac.authorization.k8s.io".
func (r Refusal) MentionsResourceOf(kind string) bool {
	plural, singular := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return slices.ContainsFunc(wordText.FindAllString(r.Detail.Reveal(), -1), func(word string) bool {
		resource, _, _ := strings.Cut(word, ".")
		return resource == plural.Resource || resource == singular.Resource
	})
}

// Warning reports whether the request succeeded all the same, and did all that it asked.
func (r Refusal) Warning() bool {
	return r.Code == result.CodeAPIWarning || r.Code == result.CodeDeprecated
}

var (
	wordText       = regexp.MustCompile(`[\w.:-]+`)
	permissionText = regexp.MustCompile(`cannot \w+ resource "[\w./-]+" in API group "[\w.-]*"(?: in the namespace "[\w.-]+"| at the cluster scope)`)
	webhookText    = regexp.MustCompile(`failed calling webhook "[\w.-]+"`)
	missingText    = regexp.MustCompile(`"[^"]+" not found|no \w+ with name \S+ was found`)
	immutableText  = regexp.MustCompile(`is immutable|may not change once set|updates to statefulset spec|pod updates may not change|cannot change roleRef`)
	wrongTypeText  = regexp.MustCompile(`cannot unmarshal (\w+)(?: \S+)? into Go struct field \w*\.(\S+) of type (\S+)$`)
	unknownText    = regexp.MustCompile(`^unknown field "(.*)"$`)
	quotedValue    = regexp.MustCompile(`(?s)^(Invalid value): (?:".{120,}?[^\\]"|[\w.&]*[{\[].{120,}?[}\]]): `)
)

// denials are how admission controllers name themselves. The matches are public.
var denials = []struct {
	cause Cause
	text  *regexp.Regexp
}{
	{WebhookDenies, regexp.MustCompile(`admission webhook "[\w.-]+"`)},
	{Policy, regexp.MustCompile(`ValidatingAdmissionPolicy '[\w.-]+'`)},
	{Quota, regexp.MustCompile(`(?:exceeded|failed|status unknown for) quota: [\w.-]+`)},
	{PodSecurity, regexp.MustCompile(`violates PodSecurity "[\w.:]+"`)},
	{Limit, regexp.MustCompile(`(?:maximum|minimum) [\w./-]+ usage per \w+|max limit to request ratio per \w+`)},
	{NoExpansion, regexp.MustCompile(`only dynamically provisioned pvc can be resized`)},
}

func denialIn(text string) (Cause, string) {
	for _, denial := range denials {
		if name := denial.text.FindString(text); name != "" {
			return denial.cause, "denied: " + name
		}
	}
	return TheObject, ""
}

// Explain turns a failed request's error into refusals, of which there is at least one.
func Explain(err error) []Refusal {
	var api apierrors.APIStatus
	if !errors.As(err, &api) {
		return []Refusal{{Code: result.CodeCluster, Reason: explainLocal(err)}}
	}
	status := api.Status()
	text := status.Message
	r := Refusal{Code: result.CodeInvalid, Reason: "the API server refused it", Detail: secret.Seal(text)}
	if missingText.MatchString(text) {
		r.Cause = Missing
	}
	switch cause, denial := denialIn(text); {
	case denial != "":
		r.Code, r.Cause, r.Reason = result.CodeAdmission, cause, denial
	case status.Code == http.StatusForbidden && permissionText.MatchString(text):
		r = Refusal{Code: result.CodeForbidden, Reason: "missing permission: these credentials " + permissionText.FindString(text)}
	case status.Code == http.StatusUnauthorized:
		r = Refusal{Code: result.CodeCluster, Reason: "the cluster rejected the credentials; they may have expired"}
	case status.Reason == metav1.StatusReasonInvalid && status.Details != nil && len(status.Details.Causes) > 0:
		return explainCauses(status.Details.Causes)
	case status.Code == http.StatusBadRequest:
		r = explainDecoding(r)
	case status.Code == http.StatusForbidden:
		r.Code, r.Reason = result.CodeAdmission, "the API server forbids it"
	case status.Code == http.StatusNotFound:
		r.Code, r.Reason = result.CodeNotFound, "something that it needs was not found"
	case status.Reason == metav1.StatusReasonAlreadyExists:
		r = Refusal{Code: result.CodeExists, Reason: "it already exists"}
	case webhookText.MatchString(text):
		r.Code, r.Cause, r.Reason = result.CodeCluster, WebhookDown, webhookText.FindString(text)
	case Transient(err):
		r.Code, r.Reason = result.CodeCluster, "the API server answered "+http.StatusText(int(status.Code))
	}
	return []Refusal{r}
}

// explainLocal describes a request that the server never answered.
func explainLocal(err error) string {
	switch {
	case errors.Is(err, ErrLeaseLost):
		return ErrLeaseLost.Error()
	case errors.Is(err, errLeaseLapsed):
		return errLeaseLapsed.Error()
	case errors.Is(err, context.Canceled):
		return "the run was interrupted"
	case errors.Is(err, context.DeadlineExceeded):
		return "the cluster did not answer in time"
	}
	if network, ok := errors.AsType[*url.Error](err); ok { // its own text has the URL, and so an object's name
		return "the cluster could not be reached: " + network.Err.Error()
	}
	return "the request could not be made, or its answer not be read"
}

func explainCauses(causes []metav1.StatusCause) []Refusal {
	var refusals []Refusal
	for _, cause := range causes {
		r := Refusal{Code: result.CodeInvalid, Field: cause.Field, Reason: causeReason(cause.Type)}
		r.Detail = secret.Seal(quotedValue.ReplaceAllString(cause.Message, "$1: "))
		switch {
		case cause.Field == "patch": // the value quoted is the whole object
			r.Field = ""
			r = explainDecoding(r)
			r.Detail = secret.Seal("")
		case immutableText.MatchString(cause.Message):
			r = Refusal{Code: result.CodeImmutable, Field: cause.Field, Reason: "field is immutable"}
		case strings.Contains(cause.Message, "provided port is already allocated"):
			r.Cause, r.Reason = PortTaken, "the port is already allocated"
		}
		refusals = append(refusals, r)
	}
	slices.SortStableFunc(refusals, func(a, b Refusal) int { return strings.Compare(a.Field, b.Field) })
	return slices.CompactFunc(refusals, Refusal.Same)
}

func causeReason(t metav1.CauseType) string {
	switch t {
	case metav1.CauseTypeFieldValueRequired:
		return "a value is required"
	case metav1.CauseTypeFieldValueDuplicate:
		return "duplicate value"
	case metav1.CauseTypeFieldValueNotSupported:
		return "unsupported value"
	case metav1.CauseTypeFieldValueNotFound:
		return "refers to something that is not there"
	case metav1.CauseTypeTooLong:
		return "too long"
	case metav1.CauseTypeForbidden:
		return "not allowed here"
	default:
		return "invalid value"
	}
}

func explainDecoding(r Refusal) Refusal {
	text := r.Detail.Reveal()
	switch m := wrongTypeText.FindStringSubmatch(text); {
	case m != nil:
		return Refusal{Code: r.Code, Field: m[2], Reason: "wrong type: got " + m[1] + ", want " + m[3]}
	case strings.Contains(text, "illegal base64 data"):
		return Refusal{Code: r.Code, Reason: "a value is not valid base64"}
	case strings.Contains(text, "quantities must match"):
		return Refusal{Code: r.Code, Reason: "a value is not a valid quantity"}
	}
	return r
}

func explainWarning(text string) Refusal {
	if m := unknownText.FindStringSubmatch(text); m != nil {
		return Refusal{Code: result.CodeUnknownField, Field: m[1], Reason: "unknown field: it is misspelled or at the wrong level"}
	}
	if strings.Contains(text, "deprecated") {
		return Refusal{Code: result.CodeDeprecated, Reason: "it uses something deprecated", Detail: secret.Seal(text)}
	}
	return Refusal{Code: result.CodeAPIWarning, Reason: "the API server gave a warning", Detail: secret.Seal(text)}
}

// Failure returns a public error for a failed request, without the server's text. It is nil if err is.
func Failure(operation string, err error) error {
	if findings, public := errors.AsType[result.Findings](err); public || err == nil {
		return findings.Err()
	}
	r := Explain(err)[0]
	return result.Errorf(r.Code, "%s: %s", operation, r.Reason)
}
