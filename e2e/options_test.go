package e2e

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

func TestMaxHistoryAndDescription(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""))
	for _, n := range []string{"1", "2", "3", "4"} {
		r.config("app, maxHistory: 2, description: shipped by us, values: {number: " + n + "}")
		r.apply()
	}
	assert.Equal(t, []string{"3 superseded", "4 deployed"}, r.history("app"))
	assert.Contains(t, r.helm("HELM3", "history", "app"), "shipped by us")
}

func TestForceReplacesObjects(t *testing.T) {
	r := newRepo(t)
	r.chart("app", tick)
	r.config("app")
	r.apply()
	r.edit("ConfigMap/tick", "data: {theirs: x}")
	assert.Contains(t, r.bump(", force: true").Objects[0].Diff, "@@ data.(hidden) @@\n- (hidden): (hidden)\n")
	r.apply()
	assert.Equal(t, "map[tick:bumped]", r.field("ConfigMap/tick", "data"))
}

func TestDisableValidation(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "")+"\nextra: x")
	r.config("app")
	r.planFails()
	r.config("app, disableValidation: true")
	assert.Contains(t, messages(r.apply().Warnings), "unknown-field: ConfigMap/app: extra")
	r.settled()
}

func TestRenderSubchartNotes(t *testing.T) {
	r := newRepo(t)
	r.chart("app")
	r.write("app/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}")
	r.write("app/charts/sub/templates/NOTES.txt", "from the subchart")
	r.config("app")
	assert.Empty(t, r.apply().Metadata.Notes)
	r.config("app, renderSubchartNotes: true")
	assert.Equal(t, "from the subchart", r.apply().Metadata.Notes)
}

func TestCRDsCreateAndSkipOnInstall(t *testing.T) {
	r := newRepo(t)
	const crd = "CustomResourceDefinition/widgets.$NS.example.com"
	r.chart("app")
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.config("app, crds: skip")
	assert.Contains(t, messages(r.apply().Warnings), "is not created")
	assert.Nil(t, r.live(crd))
	r.config("app, crds: create")
	r.apply()
	assert.NotNil(t, r.live(crd))
}

func TestTimeoutsOfUninstallAndRead(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app, finalizers: [example.com/hold]", ""))
	r.config("app")
	r.apply()
	r.config("app, timeouts: {read: 100ms}")
	silent, _ := r.through(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })
	assert.Contains(t, messages(silent.planFails("app").Errors), "longer than timeouts.read, 100ms")

	r.config("app, state: absent, wait: true, timeouts: {uninstall: 100ms}")
	assert.Contains(t, messages(r.applyFails().Errors), "ConfigMap/app: it did not go away within 100ms")
	assert.Equal(t, result.Uninstall, r.plan().Action, "it is not forgotten")
	r.edit("ConfigMap/app", "metadata: {finalizers: null}")
	r.apply()
	assert.Empty(t, r.history("app"))
}

func TestDefaultsLabelsAndSelectors(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap(`"{{ .Release.Name }}"`, ""))
	r.write("helmbot.yaml", `
		defaults: {description: from defaults}
		releases:
		  - {name: a, namespace: $NS, chart: ./app, labels: {team: shop}}
		  - {name: b, namespace: $NS, chart: ./app}`)
	assert.Equal(t, map[string]result.Action{"a": result.Install}, actions(r.json(0, "apply", "--yes", "-l", "team=shop")))
	assert.Contains(t, r.helm("HELM3", "history", "a"), "from defaults")
	assert.Nil(t, r.live("ConfigMap/b"))
}

func TestTemplateNeedsNoCluster(t *testing.T) {
	r := newRepo(t)
	r.kubeconfig = filepath.Join(r.dir, "none")
	r.chart("app", configMap("app", `pw: "{{ .Values.pw }}", kube: "{{ .Capabilities.KubeVersion.Minor }}", has: "{{ .Capabilities.APIVersions.Has "x/v1" }}"`))
	r.write("app/templates/other.yaml", configMap("other", ""))
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.config("app, writeOnly: {pw: PW}")
	r.secret("PW", hunter)

	all := r.run("template", "--include-crds").stdout
	assert.Equal(t, 3, strings.Count(all, "# Source: "))
	assert.NotContains(t, all, hunter)
	one := r.run("template", "--show-only", "templates/all.yaml", "--kube-version", "1.29", "--api-versions", "x/v1").stdout
	assert.Regexp(t, `^---\n# Source: app/templates/all.yaml\n[^#]*kube: "29", has: "true"}\n$`, one)
	assert.Contains(t, r.run("template", "-s", "templates/none.yaml").stderr, "matches templates/none.yaml")
	assert.Zero(t, r.run("validate").code)
}

func TestRenderLimits(t *testing.T) {
	for template, want := range map[string]string{
		`{{ range until 99999999999 }}{{ end }}`:                          "longer than the limit",
		`{{ indent 9999999999 "x" }}`:                                     "longer than the limit",
		`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`: "includes itself without end",
		`{{ repeat 99999999999 "x" }}`:                                    "longer than the limit",
		`{{ $s := repeat 1000000 "#" }}{{ range 70 }}{{ $s }}{{ end }}`:   "past the limit of 64 MiB",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end -}} `:  "past the limit of 512 MiB of memory",
	} {
		r := extraRepo(t)
		r.chart("app", template)
		r.config("app")
		assert.Contains(t, messages(r.planFails().Errors), want)
	}
}

func (r *repo) kubeconfigWith(name, context, clusterFields, userFields string) string {
	r.write(name, "{apiVersion: v1, kind: Config, contexts: [{name: "+context+", context: {cluster: "+context+", user: "+context+"}}], "+
		"clusters: [{name: "+context+", cluster: {"+clusterFields+"}}], users: [{name: "+context+", user: {"+userFields+"}}]}")
	return filepath.Join(r.dir, name)
}

// tunnel is an HTTP proxy that takes every CONNECT to one address.
func tunnel(t *testing.T, address string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", address)
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSeveralClustersThroughKubeconfigs(t *testing.T) {
	r := newRepo(t)
	var fromPlugin, fromToken atomic.Int32
	_, proxy := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		counter := map[string]*atomic.Int32{"Bearer from-plugin": &fromPlugin, "Bearer fixed": &fromToken}[req.Header.Get("Authorization")]
		if counter == nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		counter.Add(1)
		next.ServeHTTP(w, req)
	})
	ca := "certificate-authority-data: " + b64(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	r.write("plugin", `#!/bin/sh
		echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "from-plugin'$HELMBOT_SECRET_PW'"}}'`)
	require.NoError(t, os.Chmod(filepath.Join(r.dir, "plugin"), 0o755))
	r.kubeconfig = strings.Join([]string{
		r.kubeconfigWith("one", "one", "server: '"+proxy.URL+"', "+ca, "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, interactiveMode: Never}"),
		r.kubeconfigWith("two", "two", "server: 'https://127.0.0.2:1', tls-server-name: example.com, proxy-url: '"+tunnel(t, proxy.Listener.Addr().String())+"', "+ca, "token: fixed"),
		r.kubeconfigWith("old", "expired", "server: '"+proxy.URL+"', "+ca, "token: expired"),
		r.kubeconfigWith("down", "down", "server: 'https://127.0.0.1:1'", ""),
	}, string(os.PathListSeparator))
	r.chart("app", configMap(`"{{ .Release.Name }}"`, `pw: "{{ .Values.pw }}"`))
	r.secret("PW", hunter)
	config := func(shared string) {
		r.write("helmbot.yaml", `
			clusters: {one: {context: one, qps: 200, burst: 5}, two: {context: two, driver: configmap}, expired: {context: expired}, down: {context: down}, typo: {context: typo}}
			releases:
			  - {name: a, namespace: $NS, chart: ./app, cluster: one, writeOnly: {pw: {secret: PW, shared: `+shared+`}}}
			  - {name: b, namespace: $NS, chart: ./app, cluster: two, writeOnly: {pw: {secret: PW, shared: `+shared+`}}, needs: [one/$NS/a]}
			  - {name: c, namespace: $NS, chart: ./app, cluster: expired}
			  - {name: d, namespace: $NS, chart: ./app, cluster: down}
			  - {name: e, namespace: $NS, chart: ./app, cluster: typo}`)
	}
	config("false")
	assert.Equal(t, result.Refused, r.applyFails("a", "b").Result)

	config("true")
	releases := r.json(1, "apply", "--yes").Releases
	for i, want := range []string{"", "", "rejected the credentials; they may have expired", "could not be reached", `the kubeconfig has no context "typo"`} {
		assert.Contains(t, messages(releases[i].Errors), want)
		assert.Equal(t, want == "", releases[i].Result == result.Applied, "%s", messages(releases[i].Errors))
	}
	assert.Positive(t, fromPlugin.Load())
	assert.Positive(t, fromToken.Load())
	assert.Equal(t, []string{"1 deployed"}, r.history("a"))
	assert.Equal(t, "deployed", r.field("ConfigMap/sh.helm.release.v1.b.v1", "metadata.labels.status"))
	assert.Equal(t, map[string]result.Action{"b": result.None}, actions(r.json(0, "plan", "--cluster", "two")))
	r.kubeconfig, r.env["HELM_DRIVER"] = cluster.Kubeconfig, "configmap"
	assert.Contains(t, r.helm("HELM4", "get", "manifest", "b"), "kind: ConfigMap")
}

func TestQPSLimitsRequests(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""))
	r.write("helmbot.yaml", "{clusters: {slow: {qps: 0.001, burst: 2}}, releases: [{name: app, namespace: $NS, chart: ./app, cluster: slow, timeouts: {read: 2s}}]}")
	var requests atomic.Int32
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(w, req)
	})
	proxied.planFails()
	assert.EqualValues(t, 2, requests.Load())
}
