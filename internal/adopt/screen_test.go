package adopt

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

// screened imports one release of a chart with the template, and returns it with all that was written or said.
func screened(t *testing.T, template, values string, how Screening) (r *config.Release, published string) {
	t.Helper()
	root := writeTree(t, files{"app/Chart.yaml": appChart, "app/templates/all.yaml": template})
	d := open(t, root)
	helmfile := "releases: [{name: app, namespace: shop, chart: ./app, values: [" + values + "]}]"
	require.NoError(t, d.ImportHelmfiles(t.Context(), []Helmfile{{Data: []byte(helmfile), Dir: root}}, how))
	outcome, err := d.Save()
	require.NoError(t, err)
	published = strings.Join(outcome.Notes, "\n")
	for _, name := range outcome.Written {
		published += read(t, root, name)
	}
	return d.Config.Releases[0], published
}

func secretWith(data string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData:\n  " + data + "\n"
}

const everythingInAConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  all: {{ toJson .Values | quote }}\n"

func TestCredentialsAreWithheldWhereverTheyAre(t *testing.T) {
	key := base64.StdEncoding.EncodeToString([]byte("-----BEGIN " + "PRIVATE KEY-----\nhidden\n"))
	for name, tt := range map[string]struct{ template, values, want string }{
		"after a flag":         {values: `{args: [--verbose, --db-password, hidden, --port, "80"]}`, want: "args[2]"},
		"in a command":         {values: `{command: "redis-server --requirepass hidden"}`, want: "command"},
		"under a parent":       {values: `{secrets: {db: hidden, deep: [{name: a, content: hidden}], create: true}}`, want: "secrets.db secrets.deep[0].content"},
		"in a list of keys":    {values: `{apiKeys: [hidden]}`, want: "apiKeys[0]"},
		"in a header":          {values: `{header: Bearer hidden-word}`, want: "header"},
		"named by its parent":  {values: `{tls: {key: hidden, crt: public}}`, want: "tls.key"},
		"as base64":            {values: `{material: ` + key + `}`, want: "material"},
		"in JSON":              {values: `{account: '{"private_key":"hidden"}'}`, want: "account"},
		"generated":            {values: `{license: hidden4f9a1c77b2e04d58a3b6, digest: 4f9a1c77b2e04d58a3b64f9a1c}`, want: "license"},
		"as a key":             {values: `{tokens: {hidden-7f3a91c2d5: alice}, users: {"bob:$2y$05$hidden": true}}`},
		"as a key in a Secret": {secretWith(`a: "{{ keys .Values.callers }}"`), `{callers: {hidden7f3a91c2d5: true}}`, ""},
		"parsed":               {secretWith(`a: {{ (fromJson .Values.account).login | sha256sum | quote }}`), `{account: '{"login": "hidden"}'}`, "account"},
		"split":                {secretWith(`a: {{ (splitList "|" .Values.pair | last) }}`), `{pair: "a|hidden"}`, "pair"},
		"encoded and parsed":   {secretWith(`a: {{ (b64dec .Values.blob | fromYaml).x | b64enc }}`), `{blob: eDogaGlkZGVuaGlkZGVu}`, "blob"},
	} {
		t.Run(name, func(t *testing.T) {
			if tt.template == "" {
				tt.template = everythingInAConfigMap
			}
			r, published := screened(t, tt.template, tt.values, Screening{})
			assert.Equal(t, tt.want, strings.Join(slices.Sorted(maps.Keys(r.WriteOnly)), " "))
			assert.NotContains(t, published, "hidden")
			assert.NotContains(t, published, key)
			if tt.want == "" {
				assert.Contains(t, published, "is itself a credential")
			}
			if name == "parsed" {
				assert.JSONEq(t, `{"login": "example"}`, r.WriteOnly["account"].Example)
			}
		})
	}
}

func TestSettingsAndNamesOfSecretsAreKept(t *testing.T) {
	const template = `apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers: [{name: a, envFrom: [{secretRef: {name: {{ .Values.tokenSecret }} }}]}]
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: app}
spec:
  parameters:
    objects: "- objectName: {{ .Values.apiSecrets.SALT }}"
---
`
	r, _ := screened(t, template+secretWith("config: {{ toYaml .Values.config | quote }}"), `{
  tokenSecret: bot-login, existingSecret: db-7f3a91c2d5, imagePullSecrets: [{name: registry}], passwordSecret: db,
  env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}, {name: TOKEN, value: "$(OTHER)"}],
  externalSecrets: [{secretKey: DB_PASSWORD, remoteRef: {key: prod/db, property: password}}],
  auth: {secretKeys: {adminPasswordKey: admin-password}, secret: {name: login, key: password}},
  apiSecrets: {SALT: prod/api-salt}, defaultTLS: {secret: nginx/default},
  external-secrets: {webhook: {certCheck: soon}},
  config: {global: {resolve_timeout: 5m, smtp_smarthost: "mail:25", smtp_auth_password: hidden}, route: {receiver: pager, group_by: [alertname]},
    log: debug, upstream: "https://example.com", seed: hidden, url: "https://example.com/ping/7f3a91c2d5"}}`, Screening{})
	assert.Equal(t, []string{"config.global.smtp_auth_password", "config.seed", "config.url"}, slices.Sorted(maps.Keys(r.WriteOnly)))
}

func TestDoubtsAreAskedByPath(t *testing.T) {
	var questions []string
	answers := map[string]string{"config.a.one": "config.a", "config.b": "n", "config.c": ""}
	r, _ := screened(t, secretWith("config: {{ toYaml .Values.config | quote }}"),
		`{config: {a: {one: hidden, two: hidden}, b: hidden, c: hidden, d: hidden, password: hidden}, motto: hidden}`,
		Screening{Plain: []string{"config.d"}, Secret: []string{"motto"}, Confirm: func(question string) string {
			assert.NotContains(t, question, "hidden")
			path := strings.Fields(question)[1]
			questions = append(questions, path)
			return answers[path]
		}})
	assert.Equal(t, []string{"config.a.one", "config.b", "config.c"}, questions)
	assert.Equal(t, []string{"config.c", "config.password", "motto"}, slices.Sorted(maps.Keys(r.WriteOnly)))
}

func TestArgoHooksAreNoted(t *testing.T) {
	const job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\n  annotations:\n    argocd.argoproj.io/hook: PreSync\n"
	_, published := screened(t, job, "{}", Screening{})
	assert.Contains(t, published, "a Job in app/templates/all.yaml has the annotation argocd.argoproj.io/hook")
	_, published = screened(t, job+"    helm.sh/hook: pre-upgrade\n", "{}", Screening{})
	assert.NotContains(t, published, "argocd")
}
