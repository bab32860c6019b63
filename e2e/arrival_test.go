package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about a secret that would not arrive, and about changes that its mask would hide.

func TestMixedFieldIsPlannedWhateverMadeTheRevision(t *testing.T) {
	byHelm := func(r *repo) { r.helm("HELM3", "upgrade", "--install", "app", "./app", "--set", "host=old,pw="+hunter) }
	for name, c := range map[string]struct {
		history func(r *repo)
		certain bool
	}{
		"helmbot":  {func(r *repo) { r.apply() }, true},
		"adoption": {byHelm, false},
		"a hotfix": {func(r *repo) { r.apply(); byHelm(r) }, true},
		"a failed revision": {func(r *repo) {
			r.apply()
			r.write("app/templates/hook.yaml", job("migrate", "helm.sh/hook: post-upgrade", "m:crash"))
			r.applyFails()
			r.remove("app/templates/hook.yaml")
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := secretRepo(t, secretOf("app", "url: '{{ .Values.pw }}@{{ .Values.host }}'"),
				deployment("app", "", "args: ['{{ print .Values.pw .Values.host | sha1sum }}']"))
			r.config("app, writeOnly: {pw: PW}, values: {host: old}")
			c.history(r)
			r.config("app, writeOnly: {pw: PW}, values: {host: new}")
			r.hides(hunter)
			planned := r.plan()
			assert.Subset(t, objectsOf(planned), []string{"update Secret/app", "update Deployment/app"})
			assert.Contains(t, messages(planned.Consequences), "restart")
			assert.Equal(t, c.certain, !strings.Contains(messages(planned.Consequences), "may restart"))
			assert.NotContains(t, r.objectIn(planned, "Secret/app").Diff, "rotated")
		})
	}
}

func TestRotationIsToldFromAPublicChange(t *testing.T) {
	r := secretRepo(t, secretOf("app", "pw: {{ .Values.pw }}, host: '{{ .Values.host }}'"))
	r.apply()
	r.secret("PW", "second")
	assert.Contains(t, r.apply().Objects[0].Diff, "rotated")
	r.config("app, writeOnly: {pw: PW}, values: {host: new}")
	assert.Contains(t, r.plan().Objects[0].Diff, "the chart or its values change it")
}

func TestBranchOnASecretIsRefusedUntilAnExampleTakesIt(t *testing.T) {
	const condition = `hasPrefix "hunter" .Values.pw`
	for name, c := range map[string]struct{ document, named string }{
		"an object": {"{{ if " + condition + " }}\n" + configMap("app", "mode: real") + "\n{{ end }}", "ConfigMap"},
		"a field":   {configMap("app", " {{ if "+condition+" }}mode: real{{ end }}"), "ConfigMap/app"},
		"a value":   {configMap("app", `mode: {{ `+condition+` | ternary "real" "other" }}`), "data.mode"},
	} {
		t.Run(name, func(t *testing.T) {
			r := secretRepo(t, secretOf("app", "pw: {{ .Values.pw }}"), c.document)
			refusal := messages(r.applyFails().Errors)
			for _, want := range []string{"other-branch: ", c.named, "example"} {
				assert.Contains(t, refusal, want)
			}
			assert.Empty(t, r.history("app"))
			r.config("app, writeOnly: {pw: {secret: PW, example: hunter-like}}")
			r.apply()
			assert.Equal(t, "real", r.field("ConfigMap/app", "data.mode"))
		})
	}
}

func TestEmptinessOfAnAllowEmptySecretIsPublic(t *testing.T) {
	r := secretRepo(t, "{{ if .Values.pw }}\n"+secretOf("app", "pw: {{ .Values.pw }}")+"\n{{ end }}", configMap("app", `auth: {{ empty .Values.pw | ternary "none" "basic" }}`))
	r.config("app, writeOnly: {pw: {secret: PW, allowEmpty: true}}")
	r.apply()
	r.secret("PW", "")
	applied := r.apply()
	assert.Contains(t, objectsOf(applied), "delete Secret/app")
	assert.Contains(t, r.objectIn(applied, "ConfigMap/app").Diff, "none")
	r.settled()
}

func TestRotationFailsWhileAReleaseIsPaused(t *testing.T) {
	for name, pause := range map[string]func(r *repo){
		"a rollback":      func(r *repo) { r.json(0, "rollback", "app") },
		"Helm's rollback": func(r *repo) { r.helm("HELM3", "rollback", "app") },
		"a hotfix":        func(r *repo) { r.helm("HELM3", "upgrade", "app", "./app", "--reuse-values", "--set", "size=3") },
	} {
		t.Run(name, func(t *testing.T) {
			r := secretRepo(t, secretOf("app", "pw: {{ .Values.pw }}, size: '{{ .Values.size }}'"))
			r.apply()
			r.config("app, writeOnly: {pw: PW}, values: {size: 2}")
			r.apply()
			pause(r)
			assert.Equal(t, result.Unchanged, r.apply().Result)
			r.secret("PW", "second")
			assert.Regexp(t, "not-rotated: .*PW", messages(r.applyFails().Errors))
			assert.Equal(t, hunter, r.secretData("app", "pw"))

			r.config("app, writeOnly: {pw: PW}")
			r.apply()
			assert.Equal(t, "second", r.secretData("app", "pw"), "a revert ends the pause")
			r.settled()
		})
	}
}

func TestWriteOnlyPathThatAffectsNothing(t *testing.T) {
	r := secretRepo(t, secretOf("app", `pw: {{ .Values.password | default "changeme" }}`))
	assert.Regexp(t, "unused-secret: .* pw ", messages(r.applyFails().Errors))
	assert.Empty(t, r.history("app"))

	r.write("helmbot.yaml", "{defaults: {writeOnly: {pw: PW}}, releases: [{name: app, namespace: $NS, chart: ./app}]}")
	assert.Contains(t, messages(r.apply().Warnings), "unused-secret: ", "not every chart uses what defaults give")
	r.config("app, writeOnly: {pw: PW}, values: {password: plain}")
	assert.Contains(t, messages(r.apply().Warnings), "unused-secret: ", "the path is deployed already")
}

func TestChecksumOfAllValuesIsNoUseOfASecret(t *testing.T) {
	r := secretRepo(t, configMap("app, annotations: {sum: a{{ toYaml .Values | sha1sum }} }", ""))
	assert.Contains(t, messages(r.planFails().Errors), "unused-secret: ")
	r.chart("app", configMap("app, annotations: {sum: a{{ sha1sum .Values.pw }} }", ""))
	assert.Empty(t, r.plan().Warnings, "the chart reads this very value")
}

func TestRotationThatTheChartPassesOverFails(t *testing.T) {
	r := secretRepo(t, lookupOf("v1", "Secret", "app")+secretOf("app", `pw: {{ dig "data" "pw" (b64enc .Values.pw) $found | b64dec }}`))
	r.apply()
	r.secret("PW", "second")
	assert.Regexp(t, "not-rotated: .*PW.*Secret.*app", messages(r.applyFails().Errors))
	r.edit("Secret/app", "stringData: {pw: second}")
	assert.Equal(t, result.Applied, r.apply().Result, "the advice works")
	r.settled()
}

func TestSecretThatIsNotUTF8IsRotatedOnce(t *testing.T) {
	r := secretRepo(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\ndata: {pw: {{ b64enc .Values.pw }} }")
	for _, value := range []string{"key\xff\xfe", "key\xfe\xff"} {
		r.secret("PW", value)
		assert.Equal(t, result.Applied, r.apply().Result)
		assert.Equal(t, value, r.secretData("app", "pw"))
		r.settled()
	}
}

func TestRotationFailsWhereverTheOldValueStays(t *testing.T) {
	kept := func(fresh string) string {
		return lookupOf("v1", "Secret", "app") + secretOf("app", `pw: {{ dig "data" "pw" (`+fresh+` | b64enc) $found | b64dec | quote }}`)
	}
	plain := secretOf("app", "pw: {{ .Values.pw }}")
	for name, c := range map[string]struct{ document, byHand string }{
		"in a URL":           {kept(`printf "pg://u:%s@db" .Values.pw`), "pg://u:second@db"},
		"beside a checksum":  {kept(".Values.pw") + "\n---\n" + configMap("sum", "sum: a{{ sha1sum .Values.pw }}"), "second"},
		"in an install hook": {withAnnotations(plain, "helm.sh/hook: pre-install"), "second"},
		"unless it exists":   {lookupOf("v1", "Secret", "app") + "{{ if not $found }}\n" + withAnnotations(plain, "helm.sh/resource-policy: keep") + "\n{{ end }}", "second"},
	} {
		t.Run(name, func(t *testing.T) {
			r := secretRepo(t, c.document)
			r.apply()
			r.secret("PW", "second")
			assert.Regexp(t, "not-rotated: .*PW.*Secret/app", messages(r.applyFails().Errors))
			r.edit("Secret/app", "stringData: {pw: a-slip}")
			r.applyFails()
			r.edit("Secret/app", "stringData: {pw: '"+c.byHand+"'}")
			assert.NotContains(t, messages(r.apply().Warnings), "secret")
		})
	}
}

func TestTwoSecretsWithOneValueRotateApart(t *testing.T) {
	r := secretRepo(t, lookupOf("v1", "Secret", "app")+secretOf("app", `pw: {{ .Values.pw }}, root: {{ dig "data" "root" (b64enc .Values.root) $found | b64dec }}`))
	r.config("app, writeOnly: {pw: PW, root: ROOT}")
	r.secret("ROOT", hunter)
	r.apply()
	r.secret("ROOT", "second")
	assert.Regexp(t, "not-rotated: secret ROOT", messages(r.applyFails().Errors))
	r.secret("ROOT", hunter)
	r.secret("PW", "second")
	r.apply()
	assert.Equal(t, []string{"second", hunter}, []string{r.secretData("app", "pw"), r.secretData("app", "root")})
}

func TestSecretThatYAMLWouldCutIsRefused(t *testing.T) {
	r := secretRepo(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData:\n  bare: {{ .Values.pw }}\n  quoted: \"{{ .Values.pw }}\"")
	for _, value := range []string{"#canary", "&canary", "null", "canary #tail", `canary\tx`} {
		r.secret("PW", value)
		refusal := messages(r.applyFails().Errors)
		assert.Contains(t, refusal, "secret PW would not arrive whole in Secret/app", value)
		assert.NotContains(t, refusal, "canary")
	}
	r.secret("PW", "can#ary")
	r.apply()
}

func TestSecretThatSwitchesOnAnother(t *testing.T) {
	r := secretRepo(t, `{{ if not (has .Values.mode (list "smtp" "relay")) }}{{ fail "no such mode" }}{{ end }}`+"\n"+configMap("mode", "mode: {{ .Values.mode }}"),
		`{{ if ne .Values.mode "none" }}`+"\n"+configMap("app", "url: 'pg://{{ .Values.pw }}@db'")+"\n{{ end }}")
	r.config("app, writeOnly: {pw: PW, mode: {secret: MODE, example: smtp}}")
	r.secret("MODE", "smtp")
	assert.Contains(t, r.objectIn(r.apply(), "ConfigMap/app").Diff, "url: (sensitive)")
	r.secret("MODE", "relay")
	assert.Equal(t, []string{"update ConfigMap/mode"}, objectsOf(r.plan()))
}

func TestSecretKeysAndNamesShowTheirRotationAndDrift(t *testing.T) {
	r := secretRepo(t, configMap("app", " {{ .Values.pw }}: user"), deployment("app", "", "env: [{name: 'V{{ sha1sum .Values.pw }}', value: chart}]"))
	r.apply()
	r.secret("PW", "second")
	assert.ElementsMatch(t, []string{"update ConfigMap/app", "update Deployment/app"}, objectsOf(r.apply()))
	r.settled()
	name := r.field("Deployment/app", "spec.template.spec.containers[0].env[0].name")
	r.edit("ConfigMap/app", "data: {second: by-hand}")
	r.edit("Deployment/app", "spec: {template: {spec: {containers: [{name: app, image: 'app:1', env: [{name: "+name+", value: by-hand}]}]}}}")
	r.hides("second", name)
	assert.Len(t, r.apply("--drift").Objects, 2)
	assert.Equal(t, "user", r.field("ConfigMap/app", "data.second"))
	r.settled()
}

func TestRandomValueWithFewOutcomesIsMasked(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `shard: '{{ mod (randInt 0 1000) 3 }}', day: {{ now | date "Mon" }}`))
	r.config("app")
	assert.Equal(t, 2, strings.Count(r.apply().Objects[0].Diff, "(known after apply)"))
}
