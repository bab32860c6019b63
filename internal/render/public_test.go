package render

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
	"github.com/OWNER/helmbot/internal/testkit"
)

// requestFor returns a release whose ConfigMap has some data, with the write-only entry pw and its real value.
func requestFor(t *testing.T, data, entry, value string) Request {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"helmbot.yaml":         "releases: [{name: app, namespace: ns, chart: ./app, writeOnly: {pw: " + entry + "}}]",
		"app/Chart.yaml":       "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  " + strings.ReplaceAll(data, "; ", "\n  "),
	})
	cfg, err := config.Load(dir, "helmbot.yaml")
	require.NoError(t, err)
	release := cfg.Releases[0]
	chart, err := charts.NewLoader(cfg, secret.Set{}, t.TempDir()).Load(t.Context(), release, charts.Pin{})
	require.NoError(t, err)
	secrets, err := CompareSecrets(release, secret.NewSet(map[string]string{"PW": value}), nil, true, Deployed{})
	require.NoError(t, err)
	return Request{
		Release: release, Secrets: secrets, Slots: make(chan struct{}, 1), Cluster: &Cluster{},
		Renderer: helm.Renderer{Chart: chart, Parser: &helm.Parser{}, Name: "app", Namespace: "ns", Install: true},
	}
}

func TestPublicShowsAndRealAgreesOrIsRefused(t *testing.T) {
	const optional = "{secret: PW, allowEmpty: true}"
	for name, c := range map[string]struct{ data, entry, value, shown, refusal string }{
		"encoded":        {data: "a: {{ b64enc .Values.pw }}; b: plain", value: "hunter2", shown: "map[a:(sensitive) b:plain]"},
		"random":         {data: "a: {{ randAlpha 5 }}; b: {{ .Values.pw }}", value: "hunter2", shown: "map[a:(known after apply) b:(sensitive)]"},
		"many lines":     {data: `f: {{ printf "a\n%s\nz" .Values.pw | quote }}`, value: "hunter2\nhunter3", shown: "map[f:a\n(sensitive)\nz]"},
		"another value":  {data: `a: {{ hasPrefix "hunter" .Values.pw | quote }}; b: {{ .Values.pw }}`, value: "hunter2", refusal: "ConfigMap/app differs in data.a"},
		"another key":    {data: `a: {{ .Values.pw }}; {{ if eq .Values.pw "hunter2" }}hunter2: x{{ end }}`, value: "hunter2", refusal: "ConfigMap/app differs in data."},
		"another line":   {data: `f: {{ printf "%s\n%t\nz" .Values.pw (eq .Values.pw "hunter2") | quote }}`, value: "hunter2", refusal: "differs in data.f"},
		"another object": {data: "a: {{ .Values.pw }}\n{{ if eq .Values.pw \"hunter2\" }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: hunter2}}\n{{ end }}", value: "hunter2", refusal: "renders one more object"},
		"an example takes the branch": {
			data: `a: {{ hasPrefix "hunter" .Values.pw | quote }}`, entry: "{secret: PW, example: hunter9}", value: "hunter2", shown: "map[a:(sensitive)]",
		},
		"empty, to no effect":  {data: "a: {{ quote .Values.pw }}", entry: optional, shown: "map[a:(sensitive)]"},
		"empty, and asked":     {data: `auth: {{ empty .Values.pw | ternary "none" "required" }}`, entry: optional, shown: "map[auth:none]"},
		"not empty, and asked": {data: `auth: {{ empty .Values.pw | ternary "none" "required" }}`, entry: optional, value: "hunter2", shown: "map[auth:required]"},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := Public(t.Context(), requestFor(t, c.data, cmp.Or(c.entry, "PW"), c.value))
			require.NoError(t, err)
			assert.Empty(t, out.Errors)
			_, err = out.Real(t.Context())
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				assert.Equal(t, result.CodeOtherBranch, result.FindingsOf(err)[0].Code)
				assert.Contains(t, err.Error(), "give the writeOnly entry an example")
				assert.NotContains(t, err.Error(), "hunter")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.shown, fmt.Sprint(out.Masks[0].Cloak(out.Documents[0].Content)["data"]))
		})
	}
}

func TestPathThatAffectsNothing(t *testing.T) {
	request := requestFor(t, "a: {{ .Values.password | default 1 | quote }}", "PW", "hunter2")
	out, err := Public(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, out.Errors, 1)
	assert.Equal(t, []any{result.CodeUnusedSecret, "pw", "helmbot.yaml", 1}, []any{out.Errors[0].Code, out.Errors[0].Field, out.Errors[0].File, out.Errors[0].Line})

	for _, excuse := range []func(*Secret){
		func(s *Secret) { s.State = result.SecretUnchanged },
		func(s *Secret) { s.State, s.entry.Inherited = result.SecretNew, true },
	} {
		excuse(&request.Secrets[0])
		out, err = Public(t.Context(), request)
		require.NoError(t, err)
		assert.Empty(t, out.Errors)
		assert.Len(t, out.Warnings, 1)
	}
}

func TestDigestCoversAllButWhatIsMasked(t *testing.T) {
	digestOf := func(data string, ref Reference) string {
		request := requestFor(t, data+"; pw: {{ .Values.pw }}; ref: {{ quote .Values.ref }}; at: {{ now | quote }}", "PW", "hunter2")
		request.References, request.Renderer.Now = map[string]Reference{"ref": ref}, time.Now()
		out, err := Public(t.Context(), request)
		require.NoError(t, err)
		return out.Digest
	}
	pending := digestOf("a: b", Reference{Value: 1, Other: 2, Pending: true})
	assert.Equal(t, pending, digestOf("a: b", Reference{Value: 5, Other: 6}))
	assert.NotEqual(t, pending, digestOf("a: c", Reference{Value: 5, Other: 6}))
}

func TestResolverPutsRealValuesBack(t *testing.T) {
	resolve := meanings{"STANDIN": secret.Seal("real")}.resolver()
	for line, want := range map[string]string{"STANDIN": "real true", "U1RBTkRJTg==": "cmVhbA== true", "a:STANDIN": "a:real false", "YTpTVEFORElO": "YTpyZWFs false", "other": "other false"} {
		real, whole := resolve(line)
		assert.Equal(t, want, fmt.Sprint(real, " ", whole))
	}
}
