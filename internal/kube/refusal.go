package kube

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errMalformed = errors.New("the object is malformed")

// Codes of refusals.
const (
	CodeImmutable    = "immutable"
	CodeInvalid      = "invalid"
	CodeUnknownField = "unknown-field"
	CodeAdmission    = "admission"
	CodeForbidden    = "forbidden"
	CodeNotFound     = "not-found"
	CodeExists       = "exists"
	CodeCluster      = "cluster"
	CodeWarning      = "api-warning"
	CodeDeprecated   = "deprecated"
)

// Refusal is one reason that a request failed or drew a warning.
type Refusal struct {
	Code  string
	Field string
	// Reason is made of fixed words and the names of policies and permissions. It is safe to publish.
	Reason string
	// Detail is the server's own text, which can quote the request and the live object.
	Detail string
}

var (
	permissionText = regexp.MustCompile(`cannot \w+ resource "[\w./-]+" in API group "[\w.-]*"(?: in the namespace "[\w.-]+"| at the cluster scope)`)
	admissionText  = regexp.MustCompile(`admission webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'|exceeded quota: [\w.-]+|failed quota: [\w.-]+|violates PodSecurity "[\w.:]+"`)
	webhookText    = regexp.MustCompile(`failed calling webhook "[\w.-]+"`)
	immutableText  = regexp.MustCompile(`is immutable|may not change once set|updates to statefulset spec|pod updates may not change|cannot change roleRef`)
	wrongTypeText  = regexp.MustCompile(`cannot unmarshal (\w+)(?: \S+)? into Go struct field \w*\.(\S+) of type (\S+)$`)
	unknownText    = regexp.MustCompile(`^unknown field "(.*)"$`)
	quotedValue    = regexp.MustCompile(`(?s)^(Invalid value): (?:".{120,}?[^\\]"|[\w.&]*[{\[].{120,}?[}\]]): `)
)

// Explain turns a failed request's error into refusals.
func Explain(err error) []Refusal {
	var api apierrors.APIStatus
	if !errors.As(err, &api) {
		return []Refusal{explainLocal(err)}
	}
	status := api.Status()
	r := Refusal{Code: CodeInvalid, Reason: "the API server refused it", Detail: status.Message}
	switch text := status.Message; {
	case admissionText.MatchString(text):
		r.Code, r.Reason = CodeAdmission, "denied: "+admissionText.FindString(text)
	case status.Code == http.StatusForbidden && permissionText.MatchString(text):
		return []Refusal{{Code: CodeForbidden, Reason: "missing permission: these credentials " + permissionText.FindString(text)}}
	case status.Code == http.StatusUnauthorized:
		return []Refusal{{Code: CodeCluster, Reason: "the cluster rejected the credentials; they may have expired"}}
	case status.Reason == metav1.StatusReasonInvalid && status.Details != nil && len(status.Details.Causes) > 0:
		return explainCauses(status.Details.Causes)
	case status.Code == http.StatusBadRequest:
		r = explainDecoding(r)
	case status.Code == http.StatusForbidden:
		r.Code, r.Reason = CodeAdmission, "the API server forbids it"
	case status.Code == http.StatusNotFound:
		r.Code, r.Reason = CodeNotFound, "something that it needs was not found"
	case status.Reason == metav1.StatusReasonAlreadyExists:
		return []Refusal{{Code: CodeExists, Reason: "it already exists"}}
	case webhookText.MatchString(text):
		r.Code, r.Reason = CodeCluster, webhookText.FindString(text)
	case Transient(err):
		r.Code, r.Reason = CodeCluster, "the API server answered "+http.StatusText(int(status.Code))
	}
	return []Refusal{r}
}

func explainLocal(err error) Refusal {
	switch {
	case errors.Is(err, errMalformed):
		return Refusal{Code: CodeInvalid, Reason: "a field has the wrong type, or a list item lacks its key", Detail: err.Error()}
	case errors.Is(err, ErrLeaseLost):
		return Refusal{Code: CodeCluster, Reason: ErrLeaseLost.Error()}
	case errors.Is(err, context.Canceled):
		return Refusal{Code: CodeCluster, Reason: "the run was interrupted"}
	case errors.Is(err, context.DeadlineExceeded):
		return Refusal{Code: CodeCluster, Reason: "the cluster did not answer in time"}
	}
	return Refusal{Code: CodeCluster, Reason: "the cluster could not be reached", Detail: "the cluster could not be reached: " + err.Error()}
}

func explainCauses(causes []metav1.StatusCause) []Refusal {
	var refusals []Refusal
	for _, cause := range causes {
		r := Refusal{Code: CodeInvalid, Field: cause.Field, Reason: causeReason(cause.Type), Detail: quotedValue.ReplaceAllString(cause.Message, "$1: ")}
		switch {
		case cause.Field == "patch": // the value quoted is the whole object
			r.Field = ""
			r = explainDecoding(r)
			r.Detail = ""
		case immutableText.MatchString(cause.Message):
			r.Code, r.Reason, r.Detail = CodeImmutable, "field is immutable: undo the change, or delete the object so that it is created anew", ""
		}
		refusals = append(refusals, r)
	}
	slices.SortStableFunc(refusals, func(a, b Refusal) int { return strings.Compare(a.Field, b.Field) })
	return slices.Compact(refusals)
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
	if m := wrongTypeText.FindStringSubmatch(r.Detail); m != nil {
		r.Field, r.Reason, r.Detail = m[2], "wrong type: got "+m[1]+", want "+m[3], ""
	} else if strings.Contains(r.Detail, "illegal base64 data") {
		r.Reason, r.Detail = "a value is not valid base64", ""
	} else if strings.Contains(r.Detail, "quantities must match") {
		r.Reason, r.Detail = "a value is not a valid quantity", ""
	}
	return r
}

// ExplainWarning turns a warning header into a refusal.
func ExplainWarning(text string) Refusal {
	if m := unknownText.FindStringSubmatch(text); m != nil {
		return Refusal{Code: CodeUnknownField, Field: m[1], Reason: "unknown field: it is misspelled or at the wrong level"}
	}
	if strings.Contains(text, "deprecated") {
		return Refusal{Code: CodeDeprecated, Reason: "it uses something deprecated", Detail: text}
	}
	return Refusal{Code: CodeWarning, Reason: "the API server gave a warning", Detail: text}
}

// Text returns the server's text where there is one.
func (r Refusal) Text() string {
	if r.Detail != "" {
		return r.Detail
	}
	return r.Reason
}

// Describe explains an error from a request that carried no secret.
func Describe(err error) string { return Explain(err)[0].Text() }
