package plan

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

func TestRefusalIsLiftedOnlyByWhatCanLiftIt(t *testing.T) {
	const admission = "admissionregistration.k8s.io"
	effect := func(group, kind, namespace, name string, webhooks ...string) Effect {
		return Effect{ID: kube.ID{Group: group, Kind: kind, Namespace: namespace, Name: name}, Label: kind + "/" + name, Action: result.Update, Webhooks: webhooks}
	}
	for text, c := range map[string]struct{ lifts, not Effect }{
		`exceeded quota: q, requested: pods=1`:                      {effect("", "ResourceQuota", "shop", "q"), effect("", "ResourceQuota", "other", "q")},
		`maximum cpu usage per Container is 1, but limit is 2`:      {effect("", "LimitRange", "shop", "l"), effect("", "ConfigMap", "shop", "l")},
		`violates PodSecurity "restricted:latest": privileged`:      {effect("", "Namespace", "", "shop"), effect("", "Namespace", "", "other")},
		`no PriorityClass with name high was found`:                 {effect("scheduling.k8s.io", "PriorityClass", "", "high"), effect("", "ConfigMap", "shop", "high")},
		`roles.rbac.authorization.k8s.io "reader" not found`:        {effect("rbac.authorization.k8s.io", "Role", "shop", "reader"), effect("", "Secret", "shop", "reader")},
		`only dynamically provisioned pvc can be resized`:           {effect("storage.k8s.io", "StorageClass", "", "fast"), effect("", "Secret", "shop", "s")},
		`ValidatingAdmissionPolicy 'p' with binding 'b' denied`:     {effect(admission, "ValidatingAdmissionPolicyBinding", "", "b"), effect(admission, "ValidatingAdmissionPolicy", "", "x")},
		`failed calling webhook "check.example.com": refused`:       {effect("apps", "Deployment", "shop", "d", "check.example.com"), effect("apps", "Deployment", "shop", "d")},
		`admission webhook "engine.example.com" denied: no-latest:`: {effect("example.com", "Rule", "", "no-latest"), effect("example.com", "Rule", "", "other")},
	} {
		refusal := kube.Explain(&apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusInternalServerError, Message: text}})[0]
		pod := transition.Object{ID: kube.ID{Kind: "Pod", Namespace: "shop", Name: "p"}}
		assert.Contains(t, liftedBy(refusal, pod, []Effect{c.not, c.lifts}), c.lifts.Label, text)
		assert.Empty(t, liftedBy(refusal, pod, []Effect{c.not}), text)
	}
}
