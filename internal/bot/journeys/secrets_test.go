package journeys

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// leaky puts the secret, in several encodings, where it does not belong.
const leaky = `{{- $password := .Values.password | default "unset" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-leaky
  annotations: {checksum: {{ sha256sum $password | quote }}}
data:
  plain: {{ quote $password }}
  url: {{ printf "db://user:%s@host" (urlquery $password) | b64enc | quote }}
  length: {{ len $password | quote }}
  file: |
    message = {{ .Values.message }}
    password = {{ toJson $password }}
  {{- with (lookup "v1" "Secret" .Release.Namespace .Release.Name).data }}
  copied: {{ .password | quote }}
  {{- end }}
  {{- if eq .Values.message "invalid" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  labels: {password: {{ quote $password }}}
  {{- end }}
`

var (
	masks     = regexp.MustCompile(`(?m)^::add-mask::.*\n`)
	durations = regexp.MustCompile(`\b\d+(\.\d+)?m?s\b`)
	// A deployment has a random id, by which it is found again after a fault.
	nonces = regexp.MustCompile(`"helmbot":"[A-Z2-7]{26}"`)
)

// history runs install, change, rotation, a failed apply, drift, unmapping and uninstall, and
// returns all that was published: every request's body, and every job's log, summary and outputs.
func history(t *testing.T, first, second string) string {
	s := namedStory(t, "secrets")
	var published strings.Builder
	run := func(e hub.Event, secret string, wantFailure bool) {
		before := len(s.Exchanges())
		out, err := s.job(t.Context(), hub.Job{Event: e, Env: []string{"HELMBOT_SECRET_API_PASSWORD=" + secret}})
		require.NoError(t, err)
		require.Equal(t, wantFailure, out.Failed, out.Log)
		fmt.Fprintln(&published, masks.ReplaceAllString(out.Log, ""), out.Summary, out.Outputs)
		for _, x := range s.Exchanges()[before:] {
			if hub.IsAPI(x.Request) {
				body := nonces.ReplaceAllString(string(x.RequestBody), "")
				fmt.Fprintln(&published, x.Request.Method, x.Request.URL, strings.ReplaceAll(body, `\n`, "\n"))
			}
		}
	}
	assertDeployed := func(want string) {
		secret, err := cluster.Client.CoreV1().Secrets(s.name).Get(t.Context(), "api", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, want, string(secret.Data["password"]))
	}
	config := func(extra string) string {
		return "policy: {default: {approvals: 0}}\nreleases:\n" +
			"  - {name: api, namespace: secrets, chart: ./charts/app, valuesFiles: [values/api.yaml]" + extra + "}\n"
	}

	run(s.seed(hub.Files{
		"helmbot.yaml": config(", writeOnly: {password: API_PASSWORD}"), "charts/app/templates/leaky.yaml": leaky,
		"charts/app/templates/NOTES.txt": "Log in with {{ .Values.password }}",
	}), first, false)
	run(s.propose("change", hub.Files{"values/api.yaml": "message: two"}), first, false)
	run(s.event(s.Comment(1, "author", "/apply")), first, false)
	assertDeployed(first)
	run(s.event(s.Merge(1, "merge")), second, false)
	assertDeployed(second)
	run(s.event(s.Trigger("schedule", "main")), first, false)

	run(s.propose("invalid", hub.Files{"values/api.yaml": "message: invalid"}), second, false)
	run(s.event(s.Comment(3, "author", "/apply")), second, true)
	run(s.propose("unmap", hub.Files{"helmbot.yaml": config("")}), "", false)
	run(s.event(s.Merge(4, "squash")), "", false)
	run(s.propose("uninstall", hub.Files{"helmbot.yaml": config(", state: absent")}), "", false)
	run(s.event(s.Merge(5, "rebase")), "", false)
	s.assertLive("api", "none")
	return durations.ReplaceAllString(s.steady(published.String()), "DURATION")
}

func TestWhatIsPublishedDoesNotDependOnTheSecrets(t *testing.T) {
	t.Parallel()
	createNamespace(t, "secrets")
	// Neither second secret is a valid label, so the same apply fails in both histories.
	one := history(t, "correct-horse", "battery staple!")
	other := history(t, "{\n  \"key\": \"a,b=c\"\n}\n", "a much longer secret, with ünïcode & $igns, "+strings.Repeat("and more ", 20))
	assert.Empty(t, udiff.Unified("one", "other", one, other))
	assert.Contains(t, one, "message = two")
	assert.Contains(t, one, "(sensitive)")
	assert.Contains(t, one, "rotated")
	t.Logf("compared %d lines", strings.Count(one, "\n"))
}
