package apply

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// planned plans releases of one chart in a namespace. Each release is "NAME" or "NAME, more: keys".
func planned(t *testing.T, kubeconfig, namespace, template string, releases ...string) (*plan.Planner, *result.Plan) {
	t.Helper()
	dir, text := t.TempDir(), "releases:\n"
	for _, release := range releases {
		text += "- {chart: ./app, namespace: " + namespace + ", name: " + release + "}\n"
	}
	testkit.WriteFiles(t, dir, map[string]string{"helmbot.yaml": text, "app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/templates/a.yaml": template})
	cfg, err := config.Load(dir, "helmbot.yaml")
	require.NoError(t, err)
	p := plan.New(plan.Options{Config: cfg, Kubeconfig: kubeconfig, CacheDir: filepath.Join(dir, "cache")})
	return p, p.Plan(t.Context(), cfg.Releases)
}

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}\n---\n"

func hook(event, image string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + event + ", annotations: {helm.sh/hook: " + event + ", helm.sh/hook-output-log-policy: hook-failed}}, " +
		"spec: {restartPolicy: Never, containers: [{name: c, image: " + image + "}]}}\n---\n"
}

func labels(objects []result.Object) (all []string) {
	for _, o := range objects {
		all = append(all, o.Label())
	}
	return all
}

func TestPanicAndRefusalStopOnlyTheirRelease(t *testing.T) {
	t.Parallel()
	cluster := testkit.Shared(t)
	p, proposed := planned(t, cluster.Kubeconfig, cluster.Namespace(t), configMap, "panics", "refused", "after, needs: [panics]", "fine")
	done := Run(t.Context(), p, proposed, Options{Gate: func(_ context.Context, r *result.Release) error {
		switch r.Name {
		case "panics":
			panic("hunter2")
		case "refused":
			return errors.New("not today")
		}
		return nil
	}})
	var results []result.Result
	for _, r := range done.Releases {
		results = append(results, r.Result)
		assert.Equal(t, r.Result == result.Applied, len(r.Objects) == 1, r.Name)
		assert.Equal(t, r.Result != result.Applied, len(r.NotApplied) == 1, r.Name)
	}
	assert.Equal(t, []result.Result{result.Failed, result.Refused, result.Skipped, result.Applied}, results)
	assert.Equal(t, "helmbot failed unexpectedly; please report this", done.Releases[0].Errors[0].Message)
	assert.Equal(t, result.Finding{Code: result.CodeRefused, Message: "not today"}, done.Releases[1].Errors[0])
}

func TestFailedHookShowsItsLogAndWhatWasDone(t *testing.T) {
	t.Parallel()
	cluster := testkit.Shared(t)
	// The node runs no containers, so it has no logs to give.
	proxy, err := cluster.NewProxy(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/log") {
			_, _ = w.Write([]byte("no such table"))
		} else {
			next.ServeHTTP(w, req)
		}
	})
	require.NoError(t, err)
	defer proxy.Close()
	p, proposed := planned(t, proxy.Kubeconfig, cluster.Namespace(t), configMap+hook("pre-install", "crash")+hook("post-install", "fine"), "app")
	var logs bytes.Buffer
	failed := Run(t.Context(), p, proposed, Options{HookLogs: &logs}).Releases[0]
	assert.Equal(t, "Log of pod pre-install, container c:\nno such table\n", logs.String())
	assert.NotContains(t, failed.Errors[0].Message, "no such table")
	assert.Equal(t, []string{"Pod/pre-install"}, labels(failed.Objects))
	assert.Equal(t, []string{"ConfigMap/app", "Pod/post-install"}, labels(failed.NotApplied))
	require.Len(t, failed.Consequences, 1)
	assert.Equal(t, "runs hook Pod/pre-install (pre-install)", failed.Consequences[0].Message)
}

func TestUninstallsGoInTheOppositeOrder(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"helmbot.yaml": `defaults: {namespace: ns, chart: ./app}
releases: [{name: db}, {name: api, needs: [db]}, {name: cache, state: absent}, {name: worker, state: absent, needs: [cache, db]}]`})
	cfg, err := config.Load(dir, "helmbot.yaml")
	require.NoError(t, err)
	key := func(name string) config.Key {
		return config.Key{Cluster: config.DefaultCluster, Namespace: "ns", Name: name}
	}
	assert.Equal(t, map[config.Key][]config.Key{key("api"): {key("db")}, key("cache"): {key("worker")}}, order(cfg, cfg.Releases))
}
