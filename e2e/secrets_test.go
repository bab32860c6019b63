package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

const hunter = "hunter2-Real-Secret"

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// hides checks that no command shows a secret, plain or in base64, and returns the plan as text.
func (r *repo) hides(secrets ...string) string {
	r.t.Helper()
	text := r.run("plan", "--drift").String()
	all := text + r.run("plan", "--drift", "-o", "json").String() + r.run("status", "-o", "json").String()
	for _, secret := range secrets {
		assert.NotContains(r.t, all, secret)
		assert.NotContains(r.t, all, strings.TrimRight(b64(secret), "="))
	}
	return text
}

func secretRepo(t *testing.T, documents ...string) *repo {
	r := newRepo(t)
	r.chart("app", documents...)
	r.config("app, writeOnly: {pw: PW}")
	r.secret("PW", hunter)
	return r
}

func TestOnlySecretLinesOfAFileAreHidden(t *testing.T) {
	file := func(level string) string {
		return configMap("app", `app.ini: "[db]\nlevel = `+level+`\npassword = {{ .Values.pw | sha1sum }}\nport = 1\n", blob: {{ toJson .Values | b64enc }}`)
	}
	r := secretRepo(t, file("info"))
	assert.Contains(t, r.apply().Objects[0].Diff, "+     level = info\n+     password = (sensitive)\n+     port = 1\n+   blob: (sensitive)\n")
	r.chart("app", file("debug"))
	assert.Equal(t, "@@ data[app.ini] @@\n  app.ini: |\n    [db]\n-   level = info\n+   level = debug\n    password = (sensitive)\n    port = 1\n",
		r.plan().Objects[0].Diff)
}

func TestOldSecretStaysHidden(t *testing.T) {
	container := func(args, env string) string { return deployment("app", "", "args: ["+args+"], env: ["+env+"]") }
	const arg, variable = `"--pw={{ .Values.pw }}"`, `{name: PW, value: "{{ .Values.pw }}"}`
	r := secretRepo(t, container(arg+", --a", variable))
	r.apply()
	delete(r.env, "HELMBOT_SECRET_PW")

	r.chart("app", container("--new, --a, "+arg, "{name: NEW, value: x}, "+variable))
	assert.Contains(t, r.hides(hunter), "--new", "list items moved")

	r.chart("app", container("--plain, --a", "{name: PW, value: plain}"))
	r.config("app")
	assert.Contains(t, r.hides(hunter), "- value: (sensitive)", "the entry was removed")

	r.config("app, state: absent")
	assert.Contains(t, r.hides(hunter), "value: (sensitive)", "uninstall")

	r.chart("app", container(arg+", --a", variable))
	r.config("app, writeOnly: {pw: PW}")
	r.edit("Deployment/app", `spec: {template: {spec: {containers: [{name: app, image: "`+hunter+`", args: [--a, "--pw=`+hunter+`", x`+b64("changed")+`], `+
		`env: [{name: PW, value: edited-by-hand}, {name: COPY, value: `+hunter+`}]}]}}}`)
	assert.Contains(t, r.hides(hunter, "edited-by-hand"), "- image: (hidden)", "moved, copied and edited by hand")

	r.helm("HELM3", "upgrade", "app", "./app", "--set", "pw=hotfix-password")
	r.hides(hunter, "hotfix-password")
}

func TestSecretOfAFailedRevisionStaysHidden(t *testing.T) {
	r := secretRepo(t, configMap("app", `a: "{{ .Values.pw }}", b: plain`))
	r.apply()
	r.chart("app", configMap("app", `a: plain, b: "{{ .Values.pw }}", "key-{{ .Values.pw }}": x`), held("stuck"))
	r.config("app, writeOnly: {pw: PW}, wait: true, timeout: 1ms")
	r.applyFails()

	delete(r.env, "HELMBOT_SECRET_PW")
	r.chart("app", configMap("app", "a: other, b: other"))
	r.config("app")
	r.hides(hunter)
	r.apply()
	assert.Equal(t, "map[a:other b:other]", r.field("ConfigMap/app", "data"))
}

func TestPlainValueThatBecomesASecretIsHidden(t *testing.T) {
	r := secretRepo(t, configMap("app", `pw: "{{ .Values.pw }}", file: "a = b\npw = {{ .Values.pw }}\n"`))
	r.config("app, values: {pw: " + hunter + "}")
	r.apply()
	r.config("app, writeOnly: {pw: PW}")
	r.hides(hunter)
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for name, c := range map[string]struct{ document, schema, want string }{
		"not base64": {document: "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata: {ok: {{ b64enc .Values.pw }}, bad: {{ .Values.pw }}}", want: "Secret/app: a value is not valid base64"},
		"label":      {document: configMap(`app, labels: {pw: "{{ .Values.pw | replace "-" " " }}"}`, ""), want: "ConfigMap/app: metadata.labels: invalid value"},
		"key":        {document: configMap("app", `"{{ .Values.pw | replace "-" " " }}": x`), want: "ConfigMap/app: data: invalid value"},
		"fail":       {document: `{{ if contains "-" .Values.pw }}{{ fail (b64enc .Values.pw) }}{{ end }}`, want: "app/templates/all.yaml:1: the template fails with the real secrets"},
		"tpl":        {document: `#{{ tpl (.Values.pw | replace "-" "{{") . }}`, want: "the template fails with the real secrets"},
		"yaml":       {document: configMap("app", `a: {{ .Values.pw | replace "-" "}" }}`), want: "does not render valid YAML with the real secrets"},
		"schema":     {schema: `{"properties": {"pw": {"pattern": "^[0-9]+$", "minLength": 99}}}`, want: "value pw does not fit the chart's schema"},
	} {
		t.Run(name, func(t *testing.T) {
			r := secretRepo(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata: {ok: {{ b64enc .Values.pw }} }")
			r.apply()
			r.chart("app", c.document)
			if c.schema != "" {
				r.write("app/values.schema.json", c.schema)
			}
			r.plan()
			out := r.run("apply", "--yes")
			assert.Equal(t, 1, out.code)
			assert.Contains(t, out.stdout, c.want)
			assert.NotRegexp(t, "hunter2|"+b64(hunter)[:9], out.String())
			assert.Equal(t, []string{"1 deployed"}, r.history("app"), "found before the first write")
		})
	}
}

func TestHelmsOwnLogIsSilent(t *testing.T) {
	r := secretRepo(t, configMap("app", `all: "{{ toJson .Values | sha1sum }}"`))
	r.write("app/values.yaml", "pw: {a: table}\nother: text")
	r.config("app, writeOnly: {pw: PW, other.inner: PW}")
	out := r.run("apply", "--yes")
	assert.Equal(t, r.expand("$NS/app: installing\n$NS/app: applied\n"), out.stderr)
}

func TestAdmissionMessagesQuoteNoSecret(t *testing.T) {
	document := func(size string) string { return configMap("app", `pw: "{{ .Values.pw }}", size: `+size) }
	r := secretRepo(t, document("small"))
	r.apply()
	r.deny("configmaps", "object.data.size != 'huge' && object.data.size != 'echo' && !(has(object.data.pw) && object.data.pw.contains('!'))",
		"object.data.size == 'huge' ? 'too big' : oldObject == null ? 'no' : string(oldObject.data.pw + object.data.pw)", configMap("probe", "size: huge"))

	r.chart("app", document("huge"))
	assert.Contains(t, messages(r.planFails().Errors), "too big", "a message that needs no secret is passed on")

	r.chart("app", document("echo"))
	r.hides(hunter)
	assert.NotContains(t, r.run("apply", "--yes").String(), hunter)

	r.chart("app", document("small"))
	r.secret("PW", "refused!")
	assert.Equal(t, "admission: ConfigMap/app: denied: ValidatingAdmissionPolicy '"+r.ns+"'\n", messages(r.applyFails().Errors))
}

func TestStandInsFailNoPlanAndReachNoCluster(t *testing.T) {
	const login = `{"auths": {"registry.example.com": {"auth": "dXNlcjpwYXNz"}}}`
	documents := func(label string) []string {
		return []string{
			secretOf("pull", ".dockerconfigjson: {{ quote .Values.login }}") + "\ntype: kubernetes.io/dockerconfigjson",
			secretOf("frozen, labels: {l: "+label+"}", "pw: {{ .Values.pw }}") + "\nimmutable: true",
			configMap("app", `pw: "{{ .Values.pw }}"`),
		}
	}
	r := secretRepo(t, documents("a")...)
	r.write("app/values.schema.json", `{"properties": {"pw": {"type": "string", "pattern": "^hunter"}}}`)
	r.config("app, writeOnly: {pw: PW, login: LOGIN}")
	r.secret("LOGIN", login)
	assert.False(t, r.objectIn(r.apply(), "Secret/pull").ServerChecked)
	r.settled()

	r.chart("app", documents("b")...)
	assert.Equal(t, []string{"update Secret/frozen"}, objectsOf(r.apply()))

	r.edit("ConfigMap/app", "data: {pw: edited}")
	r.edit("Secret/pull", "data: {.dockerconfigjson: "+b64("{}")+"}")
	assert.ElementsMatch(t, []string{"update ConfigMap/app (drift)", "update Secret/pull (drift)"}, objectsOf(r.apply("--drift")))
	assert.Equal(t, hunter, r.field("ConfigMap/app", "data.pw"))
	assert.Equal(t, b64(login), r.field("Secret/pull", `data.\.dockerconfigjson`))

	r.secret("PW", "hunter3")
	assert.Contains(t, messages(r.planFails().Errors), "immutable: Secret/frozen: data")
}

func TestExampleGivesAStandInItsShape(t *testing.T) {
	r := secretRepo(t, configMap("app", ` {{ $key := mustFromJson .Values.pw }}project: {{ $key.project }}, compact: {{ toJson $key | quote }}, word: "the pass word", short: "{{ .Values.short }}"`))
	assert.Contains(t, messages(r.planFails().Errors), "give the writeOnly entry an example")

	r.config(`app, writeOnly: {pw: {secret: PW, example: '{"project": "example"}'}, short: SHORT}`)
	r.secret("PW", "{\n  \"project\": \"real-project\"\n}\n")
	r.secret("SHORT", "pass")
	assert.Contains(t, r.apply().Objects[0].Diff, "+   compact: (sensitive)\n+   project: (sensitive)\n+   short: (sensitive)\n+   word: the pass word\n")
	assert.Equal(t, "real-project", r.field("ConfigMap/app", "data.project"))
	r.settled()
}

func TestLookupsAreSecret(t *testing.T) {
	r := secretRepo(t, configMap("app", `pw: "{{ .Values.pw }}"`), hookMap("hook", "helm.sh/hook: post-install", `pw: "{{ .Values.pw }}"`))
	// The last lookup lists every namespace, where other tests have the usual secret as a plain value.
	const own = "Secret-of-this-test"
	r.secret("PW", own)
	r.apply()
	r.create(secretOf("db, annotations: {kubectl.kubernetes.io/last-applied-configuration: theirs-too}", "password: their-password"))
	r.create(configMap("plain", "color: red"))
	r.create(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c, env: [{name: PW, value: ` + own + `}]}]}}`)
	r.chart("copy", configMap("copy", `
		 password: {{ (lookup "v1" "Secret" "$NS" "db").data.password | b64dec }},
		 color: {{ (lookup "v1" "ConfigMap" "$NS" "plain").data.color }},
		 other: {{ (lookup "v1" "ConfigMap" "$NS" "app").data.pw }},
		 hook: {{ (lookup "v1" "ConfigMap" "$NS" "hook").data.pw }}`))
	const config = "public: [{kind: ConfigMap, namespace: $NS, name: plain}]\nreleases: [{name: copy, namespace: $NS, chart: ./copy, values: {unused: %d}}]"
	r.write("helmbot.yaml", fmt.Sprintf(config, 0))
	delete(r.env, "HELMBOT_SECRET_PW")
	assert.Contains(t, r.apply().Objects[0].Diff, "+   color: red\n+   hook: (sensitive)\n+   other: (sensitive)\n+   password: (sensitive)\n")
	assert.Equal(t, "map[color:red hook:"+own+" other:"+own+" password:their-password]", r.field("ConfigMap/copy", "data"))

	r.write("helmbot.yaml", fmt.Sprintf(config, 1))
	assert.Empty(t, r.plan().Objects)
	r.edit("Secret/db", "stringData: {password: their-next}")
	assert.Equal(t, "@@ data.password @@\n- password: (sensitive)\n+ password: (sensitive)\n", r.plan().Objects[0].Diff)

	r.chart("copy", `{{ fail (toJson (list (lookup "v1" "Secret" "$NS" "") (lookup "v1" "ConfigMap" "" "") (lookup "v1" "Pod" "$NS" ""))) }}`)
	text := r.hides(own, "their-password", "their-next", "theirs-too", "H4sI")
	assert.Contains(t, text, `"color":"red"`)
}

func TestSecretsArriveByteForByte(t *testing.T) {
	r := secretRepo(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata: {pw: '{{ b64enc .Values.pw }}'}")
	for _, secret := range []string{"a,b=c", "{braces}", "two\nlines\n", `back\slash "quoted" $HOME`, " null ", "007", "héllo\r\n"} {
		r.secret("PW", secret)
		assert.Equal(t, result.Applied, r.apply().Result)
		assert.Equal(t, b64(secret), r.field("Secret/app", "data.pw"))
	}
	r.secret("PW", "")
	r.config("app, writeOnly: {pw: {secret: PW, allowEmpty: true}}")
	r.apply()
	assert.Empty(t, r.field("Secret/app", "data.pw"))
	r.settled()
}

func TestMissingSecretStopsDependantsOnly(t *testing.T) {
	r := secretRepo(t, configMap(`"{{ .Release.Name }}"`, `pw: "{{ .Values.pw }}"`))
	r.config("app, writeOnly: {pw: MISSPELLED}", "after, chart: ./app, needs: [app]", "apart, chart: ./app")
	var results []result.Result
	for _, release := range r.json(1, "apply", "--yes").Releases {
		results = append(results, release.Result)
	}
	assert.Equal(t, []result.Result{result.Failed, result.Skipped, result.Applied}, results)
	assert.Empty(t, r.history("app"))
	assert.Empty(t, r.history("after"))
}

func TestSecretsReachNoChildAndNoFile(t *testing.T) {
	r := secretRepo(t, configMap("app", `pw: "{{ .Values.pw }}"`))
	r.write("post.sh", "#!/bin/sh\n{ env; cat /proc/$PPID/cmdline; } >> "+filepath.Join(r.env["HOME"], "seen")+"\ncat")
	require.NoError(t, os.Chmod(filepath.Join(r.dir, "post.sh"), 0o755))
	r.write("helmbot.yaml", `
		postRenderers: {post: {command: ./post.sh}}
		releases: [{name: app, namespace: $NS, chart: ./app, writeOnly: {pw: PW}, postRenderer: post, lint: true}]`)
	r.env["TMPDIR"] = r.env["HOME"]
	r.plan("--save", "plan.json")
	r.json(0, "apply", "--plan", "plan.json")
	assert.FileExists(t, filepath.Join(r.env["HOME"], "seen"))
	for _, dir := range []string{r.dir, r.env["HOME"]} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			assert.NotContains(t, string(data), hunter, path)
			return err
		}))
	}
}

func TestStandInCertificateDrawsNoWarning(t *testing.T) {
	r := secretRepo(t, `{{ $ca := genCA "ca" 1 }}`+secretOf("tls", "tls.crt: {{ quote $ca.Cert }}, tls.key: {{ quote $ca.Key }}")+"\ntype: kubernetes.io/tls")
	r.config("app")
	planned := r.plan()
	assert.Empty(t, planned.Warnings)
	assert.True(t, planned.Objects[0].ServerChecked)
}

func TestSecretLeftInAnIgnoredFieldStaysHidden(t *testing.T) {
	r := secretRepo(t, configMap("app", `pw: "{{ .Values.pw }}"`))
	r.apply()
	delete(r.env, "HELMBOT_SECRET_PW")
	for _, value := range []string{"plain", "other"} {
		r.config("app, ignore: [data.pw], values: {pw: " + value + "}")
		assert.Empty(t, r.apply().Objects)
		r.settled()
	}
	r.config("app, values: {pw: other}")
	assert.Contains(t, r.hides(hunter), "+ pw: other")
}
