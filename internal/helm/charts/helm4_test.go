package charts

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// These tests are about what Helm 4 accepts and Helm 3's SDK does not.

func TestDocumentsOfAChartsValuesAreMerged(t *testing.T) {
	const values = "# comment\n---\nmode: open\nmap: {a: 1}\n---\nmode: strict\nmap: {b: yes}\n"
	want := map[string]any{"mode": "strict", "map": map[string]any{"a": 1.0, "b": true}}
	c := newCheckout(t, files{
		"a/Chart.yaml": chartYAML("a"), "a/values.yaml": values,
		"a/charts/b.tgz": string(chartserver.NewChart("b", "1.0.0", files{"values.yaml": strings.ReplaceAll(values, "\n", "\r\n")}).Archive),
	})
	loaded := c.load("chart: ./a").Clone()
	assert.Equal(t, want, loaded.Values)
	assert.Equal(t, want, loaded.Dependencies()[0].Values)

	c.write(files{"a/values.yaml": "a: 1\n---\n- b\n"})
	c.refuses("chart: ./a", "a/values.yaml:3: a values file holds a map")
}

func TestPluginsOfBothHelms(t *testing.T) {
	getter := func(name, runtime, config string) string {
		return "{apiVersion: v1, type: getter/v1, name: " + name + ", version: 1.0.0, runtime: " + runtime + ", config: {protocols: [" + name + "]}, runtimeConfig: {" + config + "}}"
	}
	const script = "#!/bin/sh\n" + `[ "$1" = fetch ] && cat "$HELM_PLUGIN_DIR/../store/${5##*/}"`
	plugins := newCheckout(t, files{
		"store/index.yaml": "entries: {app: [{version: 1.0.0, urls: [app-1.0.0.tgz]}]}", "store/app-1.0.0.tgz": string(packaged("app", "1.0.0", "got").Archive),
		"a-broken/plugin.yaml": "name: [",
		"a-other/plugin.yaml":  "{apiVersion: v1, type: postrenderer/v1, name: other, runtime: subprocess, runtimeConfig: {platformCommand: [{command: cat}]}}",
		"three/plugin.yaml":    "{name: three, downloaders: [{command: get fetch, protocols: [three]}]}", "three/get": script,
		"four/plugin.yaml": getter("four", "subprocess", "protocolCommands: [{protocols: [four], platformCommand: [{command: wrong}, {os: plan9, command: wrong}, "+
			"{os: "+runtime.GOOS+", command: get, args: [fetch]}]}]"), "four/get": script,
		"plain/plugin.yaml": getter("plain", "subprocess", `platformCommand: [{command: "${HELM_PLUGIN_DIR}/get fetch"}]`), "plain/get": script,
		"wasm/plugin.yaml": getter("wasm", "extism/v1", ""),
	})
	t.Setenv("HELM_PLUGINS", plugins.root)
	c := newCheckout(t, nil)
	for _, scheme := range []string{"three", "four", "plain"} {
		assert.Equal(t, "app@1.0.0:got", shape(c.load("chart: app, repository: '"+scheme+"://charts'").Clone()))
	}
	c.refuses("chart: app, repository: 'wasm://charts'", "plugin wasm cannot be used: its runtime is extism/v1")
}

func TestServerThatNegotiates(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch wantsArchive := strings.Contains(r.Header.Get("Accept"), "application/octet-stream"); {
		case r.URL.Path == "/index.yaml" && !wantsArchive:
			_, _ = w.Write([]byte("entries: {app: [{version: 1.0.0, urls: [assets/17]}]}"))
		case wantsArchive:
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packaged("app", "1.0.0", "").Archive)
		default:
			_, _ = w.Write([]byte(`{"id": 17}`))
		}
	}))
	defer server.Close()
	for _, release := range []string{"chart: app, repository: '" + server.URL + "'", "chart: '" + server.URL + "/app.tgz'"} {
		assert.Equal(t, "1.0.0", newCheckout(t, nil).load(release).Version)
	}
}

func TestChartUnderAnIndex(t *testing.T) {
	r := newRegistry(t, chartserver.Options{})
	one, two := r.PushAs("one", packaged("app", "1.0.0", "one")), r.PushAs("two", packaged("app", "1.0.0", "two"))
	empty := r.PushIndex("app", "empty")
	r.PushIndex("app", "1.0.0", empty, r.PushIndex("app", "inner", one), one)
	r.PushIndex("app", "both", one, two)
	c := newCheckout(t, nil)
	c.top = "repositories: {r: {url: '" + r.Charts + "', plainHTTP: true}}"
	assert.Equal(t, "app@1.0.0:one", shape(c.load("chart: r/app, version: ^1").Clone()))
	c.refuses("chart: '"+r.Charts+"/app:both'", "the index lists several charts")
	c.refuses("chart: '"+r.Charts+"/app@"+empty+"'", "the artifact holds no Helm chart")
}

func TestCopyUnderChartsIsNeverReplacedInSilence(t *testing.T) {
	remote := "name: db, version: 1.0.0, repository: '" + newRepository(t, chartserver.Options{}, packaged("db", "1.0.0", "downloaded")).URL + "'"
	const local = "name: db, version: 1.0.0, repository: 'file://../db'"
	unpacked := func(version string) files {
		return files{"a/charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: " + version + "}", "a/charts/db/note": "edited"}
	}
	archive := files{"a/charts/db.tgz": string(packaged("db", "0.9.0", "edited").Archive)}
	for name, c := range map[string]struct {
		dependency, options string
		copy                files
		installed, warning  string
	}{
		"fits":             {remote, "", unpacked("1.0.0"), "db@1.0.0:edited", ""},
		"other version":    {remote, "", unpacked("1.0.0-ours"), "db@1.0.0-ours:edited", "a/charts/db has version 1.0.0-ours, where the dependency asks for 1.0.0"},
		"archive":          {remote, "", archive, "db@1.0.0:downloaded", "the copy of db 0.9.0 under a/charts is not used"},
		"update":           {remote, ", dependencyUpdate: true", unpacked("1.0.0"), "db@1.0.0:downloaded", "the copy of db 1.0.0 under a/charts is not used"},
		"beside a folder":  {local, "", unpacked("1.0.0"), "db@1.0.0:source", "is met by file://../db"},
		"built from there": {local, "", archive, "db@1.0.0:source", ""},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := newCheckout(t, files{"a/Chart.yaml": chartYAML("a", c.dependency), "db/Chart.yaml": chartYAML("db"), "db/note": "source"})
			checkout.write(c.copy)
			loaded := checkout.load("chart: ./a" + c.options)
			assert.Equal(t, "a@1.0.0("+c.installed+")", shape(loaded.Clone()))
			if c.warning == "" {
				assert.Empty(t, loaded.Warnings)
				return
			}
			require.Len(t, loaded.Warnings, 1)
			assert.Contains(t, loaded.Warnings[0], c.warning)
		})
	}
}
