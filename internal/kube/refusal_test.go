package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReasonsQuoteNothingOfTheRequest(t *testing.T) {
	status := func(code int32, message string, causes ...metav1.StatusCause) error {
		s := metav1.Status{Code: code, Message: message}
		if len(causes) > 0 {
			s.Reason, s.Details = metav1.StatusReasonInvalid, &metav1.StatusDetails{Causes: causes}
		}
		return &apierrors.StatusError{ErrStatus: s}
	}
	invalid := func(kind metav1.CauseType, field, message string) error {
		return status(http.StatusUnprocessableEntity, "hunter2", metav1.StatusCause{Type: kind, Field: field, Message: message})
	}
	for want, err := range map[string]error{
		`admission: denied: admission webhook "w.example.com"`: status(400, `admission webhook "w.example.com" denied the request: hunter2`),
		`forbidden: missing permission: these credentials cannot get resource "secrets" in API group "" at the cluster scope`: status(403,
			`secrets "hunter2" is forbidden: User "u" cannot get resource "secrets" in API group "" at the cluster scope`),
		"admission: the API server forbids it":                                 status(403, "hunter2"),
		"cluster: the cluster rejected the credentials; they may have expired": status(401, "hunter2"),
		"cluster: the API server answered Service Unavailable":                 status(503, "hunter2"),
		`cluster: failed calling webhook "w.example.com"`:                      status(500, `failed calling webhook "w.example.com": hunter2`),
		"not-found: something that it needs was not found":                     status(404, "hunter2"),
		"invalid: a value is not a valid quantity":                             status(400, "hunter2: quantities must match"),
		"immutable: field is immutable":                                        invalid("", "data", `Invalid value: "hunter2": field is immutable`),
		"invalid: duplicate value":                                             invalid(metav1.CauseTypeFieldValueDuplicate, "name", `"hunter2"`),
		"invalid: too long":                                                    invalid(metav1.CauseTypeTooLong, "name", `"hunter2"`),
		"invalid: wrong type: got number, want string": invalid("", "patch",
			`Invalid value: "hunter2": json: cannot unmarshal number into Go struct field ConfigMap.data of type string`),
		"cluster: the cluster could not be reached: refused":                &url.Error{URL: "https://127.0.0.1/secrets/hunter2", Err: errors.New("refused")},
		"cluster: the cluster did not answer in time":                       fmt.Errorf("hunter2: %w", context.DeadlineExceeded),
		"cluster: the request could not be made, or its answer not be read": errors.New("hunter2"),
	} {
		r := Explain(err)[0]
		assert.Equal(t, want, r.Code+": "+r.Reason)
		assert.NotContains(t, fmt.Sprintf("%v %+v %v", r, r, Failure("try", err)), "hunter2")
	}
}
