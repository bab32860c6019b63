package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// packagedChart's ConfigMap, named after the release and the chart, holds "VERSION NOTE".
func packagedChart(name, version, note string) chartserver.Chart {
	return chartserver.NewChart(name, version, map[string]string{
		"templates/all.yaml": configMap(`"{{ .Release.Name }}-{{ .Chart.Name }}"`, `is: "{{ .Chart.Version }} `+note+`"`),
	})
}

// writeBytes is write for what must not be changed, or must be executable.
func (r *repo) writeBytes(path string, data []byte) {
	path = filepath.Join(r.dir, path)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r.t, os.WriteFile(path, data, 0o755))
}

// A chartSource is a server that demands a password and a client certificate, known to the config as "source".
type chartSource struct {
	*repo
	*chartserver.Server
	url     string
	publish func(chartserver.Chart)
}

func (s chartSource) configure(releases ...string) {
	s.config(releases...)
	text, err := os.ReadFile(filepath.Join(s.dir, "helmbot.yaml"))
	require.NoError(s.t, err)
	s.write("helmbot.yaml", fmt.Sprintf("%srepositories: {source: {url: %q, username: ci, passwordSecret: CHARTS, "+
		"caFile: cert.pem, certFile: cert.pem, keySecret: CHARTS_KEY}}", text, s.url))
}

func newChartSource(t *testing.T, registry bool) chartSource {
	s, id := chartSource{repo: newRepo(t)}, chartserver.NewIdentity()
	options := chartserver.Options{TLS: id, RequireClientCert: true, Username: "ci", Password: "charts-password"}
	s.write("cert.pem", id.CertPEM)
	s.secret("CHARTS", options.Password)
	s.secret("CHARTS_KEY", id.KeyPEM)
	if registry {
		server := chartserver.NewRegistry(options)
		s.Server, s.url, s.publish = &server.Server, server.Charts, func(c chartserver.Chart) { server.Push(c) }
	} else {
		server := chartserver.NewRepository(options)
		s.Server, s.url, s.publish = &server.Server, server.URL, func(c chartserver.Chart) { server.Publish(c) }
	}
	t.Cleanup(s.Close)
	return s
}

func eachChartSource(t *testing.T, test func(t *testing.T, s chartSource)) {
	t.Parallel()
	for name, registry := range map[string]bool{"repository": false, "registry": true} {
		t.Run(name, func(t *testing.T) { test(t, newChartSource(t, registry)) })
	}
}

func TestEverySourceDeploys(t *testing.T) {
	s, app := newChartSource(t, false), packagedChart("app", "1.0.0+build", "one")
	s.publish(app)
	s.writeBytes("app.tgz", app.Archive)
	s.env["HELM_PLUGINS"] = filepath.Join(s.dir, "plugins")
	s.write("plugins/bucket/plugin.yaml", "name: bucket\nversion: 1.0.0\ndownloaders: [{command: get.sh, protocols: [s3]}]")
	s.writeBytes("plugins/bucket/get.sh", []byte("#!/bin/sh\ncat app.tgz"))
	names := []string{"archive", "named", "url", "address", "plugin"}
	s.configure("archive, chart: ./app.tgz", "named, chart: source/app", "url, chart: app, version: 1.0.0, repository: '"+s.url+"'",
		"address, chart: '"+s.url+"/"+app.FileName()+"'", "plugin, chart: 's3://bucket/app.tgz'")

	planned := s.json(0, "plan", "--save", "plan.json")
	s.json(0, "apply", "--plan", "plan.json")
	for i, name := range names {
		assert.Equal(t, planned.Releases[0].Chart, planned.Releases[i].Chart, "the same content has the same digest")
		assert.Equal(t, "1.0.0+build one", s.field("ConfigMap/"+name+"-app", "data.is"))
	}

	requests := len(s.Requests())
	assert.False(t, s.json(0, "plan").Changed())
	assert.Len(t, s.Requests(), requests, "an unchanged release downloads nothing")
}

func TestManyReleasesShareOneRegistry(t *testing.T) {
	r, server := newRepo(t), chartserver.NewRegistry(chartserver.Options{Username: "ci", Password: "charts-password"})
	t.Cleanup(server.Close)
	r.secret("CHARTS", "charts-password")
	text := "repositories: {r: {url: 'oci://" + server.Host + "', plainHTTP: true, username: ci, passwordSecret: CHARTS}}\n" +
		"defaults: {namespace: $NS}\nreleases:\n"
	for i := range 9 {
		name := fmt.Sprint("app", i)
		reference := []string{"", ":1.0.0", "@" + server.Push(packagedChart(name, "1.0.0", "one"))}[i%3]
		text += fmt.Sprintf("  - {name: %s, chart: '%s/%s%s'}\n", name, server.Charts, name, reference)
	}
	r.write("helmbot.yaml", text)
	r.apply()
	for i := range 9 {
		assert.Equal(t, "1.0.0 one", r.field(fmt.Sprintf("ConfigMap/app%d-app%d", i, i), "data.is"))
	}
}

func TestRangeKeepsTheDeployedVersion(t *testing.T) {
	eachChartSource(t, func(t *testing.T, s chartSource) {
		deployed := func() string { return s.field("ConfigMap/app-app", "data.is") }
		s.publish(packagedChart("app", "1.0.0", "one"))
		s.configure("app, chart: source/app, version: ^1")
		s.apply()

		s.publish(packagedChart("app", "1.1.0", "two"))
		assert.Equal(t, result.None, s.plan().Action)
		s.configure("app, chart: source/app, version: ^1, values: {unrelated: 1}")
		assert.Equal(t, result.Applied, s.apply().Result)
		assert.Equal(t, "1.0.0 one", deployed())

		assert.Equal(t, "1.1.0", s.apply("--update-charts").Chart.Version)
		assert.Equal(t, "1.1.0 two", deployed())
		assert.Equal(t, result.None, s.plan("--update-charts").Action)

		s.publish(packagedChart("app", "1.2.0", "three"))
		s.publish(packagedChart("app", "1.3.0-rc.1", "four"))
		s.configure("app, chart: source/app, version: ^1.1")
		assert.Equal(t, "1.2.0", s.plan().Chart.Version, "a new range is resolved anew")
		s.configure("app, chart: source/app, version: ^1.1, devel: true")
		s.apply()
		assert.Equal(t, "1.3.0-rc.1 four", deployed())
	})
}

func TestWhatIsPublishedAfterThePlanDoesNotDeploy(t *testing.T) {
	eachChartSource(t, func(t *testing.T, s chartSource) {
		s.publish(packagedChart("app", "1.0.0", "reviewed"))
		s.configure("app, chart: source/app, version: ^1")
		s.plan("--save", "plan.json")

		s.publish(packagedChart("app", "1.1.0", "newer"))
		s.publish(packagedChart("app", "1.0.0", "overwritten"))
		refused := s.json(1, "apply", "--plan", "plan.json").Releases[0]
		assert.Contains(t, messages(refused.Errors), result.CodeStale+": ")
		assert.Empty(t, s.history("app"))

		s.publish(packagedChart("app", "1.0.0", "reviewed"))
		s.json(0, "apply", "--plan", "plan.json")
		assert.Equal(t, "1.0.0 reviewed", s.field("ConfigMap/app-app", "data.is"))

		s.publish(packagedChart("app", "1.0.0", "overwritten"))
		s.delete("ConfigMap/app-app")
		assert.Contains(t, messages(s.applyFails("--drift").Errors), "--update-charts", "nor does a repair take the new content")
		assert.Nil(t, s.live("ConfigMap/app-app"))
	})
}

func TestDependenciesDeploy(t *testing.T) {
	eachChartSource(t, func(t *testing.T, s chartSource) {
		s.publish(packagedChart("db", "1.0.0", "one"))
		s.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}")
		s.write("lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0, dependencies: [{name: db, version: ^1, repository: '"+s.url+"'}]}")
		s.configure("app")
		s.plan("--save", "plan.json")
		s.publish(packagedChart("db", "1.1.0", "two"))
		assert.Equal(t, result.Refused, s.json(1, "apply", "--plan", "plan.json").Releases[0].Result, "without a lock, the range has moved")

		s.write("lib/Chart.lock", "dependencies: [{name: db, version: 1.0.0}]")
		s.apply()
		assert.Equal(t, "1.0.0 one", s.field("ConfigMap/app-db", "data.is"), "in the release's namespace")

		s.configure("app, dependencyUpdate: true")
		s.apply()
		assert.Equal(t, "1.1.0 two", s.field("ConfigMap/app-db", "data.is"))
		assert.NoDirExists(t, filepath.Join(s.dir, "lib/charts"))
	})
}

func TestVerifyRefusesWhatTheKeyringDidNotSign(t *testing.T) {
	eachChartSource(t, func(t *testing.T, s chartSource) {
		signer := chartserver.NewSigner()
		s.writeBytes("keys.gpg", signer.Keyring)
		s.publish(chartserver.NewSigner().Sign(packagedChart("app", "1.0.0", "one")))
		s.configure("app, chart: source/app, verify: true, keyring: keys.gpg")
		assert.Contains(t, messages(s.applyFails().Errors), "verify app-1.0.0.tgz")
		assert.Empty(t, s.history("app"))

		s.publish(signer.Sign(packagedChart("app", "1.0.0", "one")))
		s.apply()
		assert.Equal(t, "1.0.0 one", s.field("ConfigMap/app-app", "data.is"))
	})
}

func TestPostRendererAndPatchesShapePlanAndApply(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "color: red"), secretOf("app", "password: {{ .Values.password | quote }}"))
	r.secret("PASSWORD", "kept-from-the-plan")
	r.write("helmbot.yaml", `
		postRenderers: {paint: {command: ./paint.sh, args: [blue]}}
		releases:
		  - name: app
		    namespace: $NS
		    chart: ./app
		    writeOnly: {password: PASSWORD}
		    postRenderer: paint
		    patches:
		      - patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {merged: "yes"}}
		      - {target: {kind: ConfigMap}, patch: [{op: copy, from: /data/color, path: /data/copied}]}`)
	r.writeBytes("paint.sh", []byte("#!/bin/sh\nsed \"s/color: red/color: $1$HELMBOT_SECRET_PASSWORD/\""))

	assert.Contains(t, r.objectIn(r.plan(), "ConfigMap/app").Diff, "copied: blue")
	r.apply()
	assert.Equal(t, "map[color:blue copied:blue merged:yes]", r.field("ConfigMap/app", "data"))
	r.settled()

	r.writeBytes("paint.sh", []byte("#!/bin/sh\nsed 's/color: red/color: green/'"))
	assert.Equal(t, []string{"update ConfigMap/app"}, objectsOf(r.plan()), "an edit to the script is a change")

	r.writeBytes("paint.sh", []byte("#!/bin/sh\ninput=$(cat)\necho \"$input\"\ncase $input in *kept-from*) echo \"$input\" | rev >&2; exit 1; esac"))
	out := r.run("apply", "--yes")
	assert.Equal(t, 1, out.code)
	assert.NotContains(t, out.String(), "morf-tpek", "a command's complaint can hold the real secrets")
	assert.Equal(t, []string{"1 deployed"}, r.history("app"))
}

func TestValuesArriveAsWithTheHelmCLI(t *testing.T) {
	r := newRepo(t)
	r.chart("app", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata:\n"+
		`{{- range $key, $value := .Values }}`+"\n"+`  {{ $key }}: {{ printf "%T %v" $value $value | quote }}`+"\n{{- end }}")
	const inline = "{big: 1000000, flag: yes, mode: 0644, merged: {b: 2}, removed: null}"
	r.write("app/values.yaml", "removed: default")
	r.write("file.yaml", "merged: {a: 1}\nauto: overridden")
	r.write("inline.yaml", inline)
	r.config("app, valuesFiles: [file.yaml], values: " + inline + ", set: [" + strings.Join([]string{
		"{name: auto, value: 1000000}", "{name: zeros, value: 007}", "{name: list, value: [a, 1, true]}", `{name: 'deep[1].a\.b', value: x}`,
		"{name: text, value: true, type: string}", `{name: literal, value: '{a,b\c}', type: literal}`, `{name: json, value: '{"a": [1]}', type: json}`,
	}, ", ") + "]")
	r.apply()
	r.helm("HELM3", "install", "stock", "./app", "-f", "file.yaml", "-f", "inline.yaml", "--set", `auto=1000000,zeros=007,list={a,1,true},deep[1].a\.b=x`,
		"--set-string", "text=true", "--set-literal", `literal={a,b\c}`, "--set-json", `json={"a": [1]}`)

	assert.Equal(t, r.live("ConfigMap/stock")["data"], r.live("ConfigMap/app")["data"])
	assert.Equal(t, "float64 1e+06", r.field("ConfigMap/app", "data.big"))
	assert.Equal(t, "int64 1000000", r.field("ConfigMap/app", "data.auto"))
}

func TestLintStopsThePlan(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "a: b"))
	r.write("app/templates/stray.md", "")
	r.config("app")
	r.plan()

	r.config("app, lint: true")
	assert.Contains(t, messages(r.applyFails().Errors), "templates/stray.md")
	assert.Empty(t, r.history("app"))
	r.remove("app/templates/stray.md")
	r.apply()
}
