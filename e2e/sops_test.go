package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
)

func (r *repo) secretData(name, key string) string {
	r.t.Helper()
	live, err := cluster.Client.CoreV1().Secrets(r.ns).Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return string(live.Data[key])
}

// withoutSOPS runs helmbot with neither the program nor a key, and returns all that it prints in every format.
func (r *repo) withoutSOPS(args ...string) (printed string) {
	r.t.Helper()
	key := r.env["SOPS_AGE_KEY"]
	r.env["PATH"], r.env["SOPS_AGE_KEY"] = "/nonexistent", ""
	for _, format := range []string{"text", "markdown", "json"} {
		out := r.run(append(args, "-o", format)...)
		require.Zero(r.t, out.code, "%s", out)
		printed += out.String()
	}
	delete(r.env, "PATH")
	r.env["SOPS_AGE_KEY"] = key
	return printed
}

func statesOf(release *result.Release) map[string]result.SecretState {
	states := map[string]result.SecretState{}
	for _, s := range release.Secrets {
		states[s.Path] = s.State
	}
	return states
}

func TestSOPSFilesArePlannedWithoutAKeyAndAppliedWithTheirTypes(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.chart("app",
		secretOf("app", `password: {{ .Values.db.password | quote }}, first: {{ first .Values.hosts | quote }}`),
		configMap("app", `pin: "{{ add .Values.db.pin 1 }} {{ kindOf .Values.db.pin }}", tls: "{{ ternary "on" "off" .Values.db.tls }}", `+
			`hash: {{ sha256sum .Values.db.password | quote }}, host: {{ .Values.db.host_unencrypted }} `))
	file := key.Encrypt(t, "db: {password: private-1, pin: 73519, tls: false, host_unencrypted: primary}\nhosts:\n  # private-comment\n  - private-host\n")
	r.write("secrets.yaml", file)
	r.config("app, values: {db: {password: overridden}}, secretFiles: [secrets.yaml]")
	r.env["TMPDIR"] = t.TempDir()

	printed := r.withoutSOPS("plan")
	assert.Contains(t, printed, "primary")
	assert.Contains(t, messages(r.applyFails().Errors), "secrets.yaml: sops has no key that opens it")
	r.env["SOPS_AGE_KEY"] = key.Identity
	printed += r.run("apply", "--yes", "-o", "json").String()
	assert.Equal(t, []string{"private-1", "private-host"}, []string{r.secretData("app", "password"), r.secretData("app", "first")})
	data := r.dataOf("$NS", "app")
	assert.Equal(t, []string{"73520 float64", "off"}, []string{data["pin"], data["tls"]})
	printed += r.withoutSOPS("plan", "--drift", "--detailed-exitcode") + r.withoutSOPS("status") + r.withoutSOPS("validate")

	r.write("moved.yaml", file)
	r.config("app, values: {db: {password: overridden}}, secretFiles: [moved.yaml]")
	r.settled()

	r.write("moved.yaml", key.Set(t, file, `["db"]["password"]`, `"private-2"`))
	printed += r.withoutSOPS("plan")
	planned := r.plan()
	assert.Equal(t, result.SecretRotated, statesOf(planned)["db.password"])
	assert.Equal(t, result.SecretUnchanged, statesOf(planned)["db.pin"])
	assert.ElementsMatch(t, []string{"update Secret/app", "update ConfigMap/app"}, objectsOf(planned))
	printed += r.run("apply", "--yes").String()
	assert.Equal(t, "private-2", r.secretData("app", "password"))
	assert.Contains(t, r.run("rollback", "app").String(), "--restore-secrets")

	for _, hidden := range []string{"private-", "7351", "7352", data["hash"], key.Identity} {
		assert.NotContains(t, printed, hidden)
	}
	for _, dir := range []string{r.dir, r.env["HOME"], r.env["TMPDIR"]} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			assert.NotContains(t, string(content), "private-", path)
			return err
		}))
	}
}

func TestAnEncryptedSwitch(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", configMap("app", "a: b"), "{{ if .Values.mail.enabled }}\n"+secretOf("mail", `token: {{ .Values.mail.token }} `)+"\n{{ end }}")
	r.config("app, secretFiles: [s.yaml]")
	r.write("s.yaml", key.Encrypt(t, "mail: {enabled: true, token: private}"))
	r.apply()
	assert.Equal(t, "private", r.secretData("mail", "token"))

	r.write("s.yaml", key.Encrypt(t, "mail: {enabled: false, token: private}"))
	assert.Contains(t, messages(r.applyFails().Errors), "another branch than the plan showed")
	r.config("app, secretFiles: [{path: s.yaml, examples: {mail.enabled: false}}]")
	assert.Contains(t, objectsOf(r.apply()), "delete Secret/mail")
}

func TestEncryptingAnewRotatesNothingThatAChartKeeps(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", `{{ $old := (lookup "v1" "Secret" .Release.Namespace "app").data | default dict }}`+"\n"+
		"apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata: {password: {{ $old.password | default (b64enc .Values.password) }} }")
	r.config("app, secretFiles: [s.yaml]")
	for range 2 {
		r.write("s.yaml", key.Encrypt(t, "password: private-1"))
		assert.Equal(t, result.Applied, r.apply().Result)
	}
	r.write("s.yaml", key.Encrypt(t, "password: private-2"))
	assert.Contains(t, messages(r.applyFails().Errors), "the chart keeps the old value")
}

func TestSOPSKeysReachNoOtherProcess(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["HELMBOT_SOPS_SOPS_AGE_KEY"], r.env["SOPS_KMS_ARN"] = key.Identity, "unused"
	r.chart("app", secretOf("app", `password: {{ .Values.password }} `))
	file := key.Encrypt(t, "password: private\nnote_unencrypted: one")
	r.write("s.yaml", file)
	r.write("helmbot.yaml", "postRenderers: {spy: {command: sh, args: [-c, 'env >> seen; cat']}}\n"+
		"releases: [{name: app, namespace: $NS, chart: ./app, postRenderer: spy, secretFiles: [s.yaml]}]")
	r.apply()
	seen, err := os.ReadFile(filepath.Join(r.dir, "seen"))
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^(HELMBOT_)?SOPS_|AGE-SECRET`, string(seen))

	r.write("s.yaml", strings.Replace(file, "note_unencrypted: one", "note_unencrypted: two", 1))
	refusal := messages(r.applyFails().Errors)
	assert.Contains(t, refusal, "it was changed without sops")
	assert.NotRegexp(t, `[0-9A-F]{32}`, refusal, "sops prints a hash of the plain text")

	r.config("app, valuesFiles: [s.yaml]")
	assert.Contains(t, messages(r.planFails().Errors), "list it under secretFiles")
}

func TestAnEncryptedPortShowsInNoDefault(t *testing.T) {
	r, key := newRepo(t), testkit.NewAgeKey(t)
	r.env["SOPS_AGE_KEY"] = key.Identity
	r.chart("app", "apiVersion: v1\nkind: Service\nmetadata: {name: app, labels: {color: {{ .Values.color }} }}\nspec: {ports: [{port: {{ .Values.port }} }]}")
	r.config("app, secretFiles: [s.yaml], values: {color: red}")
	file := key.Encrypt(t, "port: 28443")
	r.write("s.yaml", file)
	r.apply()
	r.settled()

	r.config("app, secretFiles: [s.yaml], values: {color: blue}")
	assert.NotContains(t, r.plan().Objects[0].Diff, "ort")
	r.write("s.yaml", key.Set(t, file, `["port"]`, "29443"))
	planned := r.plan()
	assert.Equal(t, []string{"update Service/app"}, objectsOf(planned), "and no drift")
	assert.NotContains(t, planned.Objects[0].Diff, "28443")
	r.apply()
	live, err := cluster.Client.CoreV1().Services(r.ns).Get(t.Context(), "app", metav1.GetOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 29443, live.Spec.Ports[0].TargetPort.IntVal)
}
