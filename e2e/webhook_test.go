package e2e

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// webhook serves an admission webhook for the namespace's ConfigMaps, and returns its configuration
// and its CA. answer gives a JSON patch, or nil to be down.
func (r *repo) webhook(answer func(*corev1.ConfigMap) []map[string]string) (configuration, ca string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		var object corev1.ConfigMap
		assert.NoError(r.t, json.NewDecoder(req.Body).Decode(&review))
		assert.NoError(r.t, json.Unmarshal(review.Request.Object.Raw, &object))
		patch := answer(&object)
		if patch == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		data, _ := json.Marshal(patch)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: data, PatchType: new(admissionv1.PatchTypeJSONPatch)}
		assert.NoError(r.t, json.NewEncoder(w).Encode(review))
	}))
	r.t.Cleanup(server.Close)
	ca = b64(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
		 name: $NS.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "` + server.URL + `", caBundle: ` + ca + `},
		 namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
		 rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}]}`, ca
}

// probe sends a ConfigMap through admission, as a dry run.
func (r *repo) probe(data map[string]string) (*corev1.ConfigMap, error) {
	return cluster.Client.CoreV1().ConfigMaps(r.ns).Create(r.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Data: data},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}
