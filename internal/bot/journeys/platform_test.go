package journeys

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// The platform example, with its own workflow, from a pull request to production.
func TestThePlatformExampleUnderAct(t *testing.T) {
	t.Parallel()
	s, key := newStory(t), testkit.NewAgeKey(t)
	files, err := hub.ReadFiles(root + "/examples/platform")
	require.NoError(t, err)
	clusters := []string{"dev", "staging", "production"}
	for _, name := range clusters {
		files["teams/shop/secrets/"+name+".sops.yaml"] = key.Encrypt(t, "secrets: {DB_PASSWORD: private-"+name+"}")
	}
	a := newActor(s, files)
	a.secrets = []string{"SOPS_AGE_KEY=" + key.Identity}
	// The workflow's own steps run, with programs that build and install nothing.
	a.path = t.TempDir()
	for _, program := range []string{"docker", "go"} {
		require.NoError(t, os.WriteFile(filepath.Join(a.path, program), []byte("#!/bin/sh\n"), 0o755))
	}
	s.event(s.Commit("main", "Add the workflow", hub.Files{workflowPath: files[workflowPath]}))

	// A new service is one line, in a team's file.
	files["teams/shop/helmbot.yaml"] += "  - name: cart\n"
	opened := s.propose("topic", files).AsTarget()
	for _, name := range clusters { // act would run the matrix's three jobs as one.
		s.pass(hub.Job{Event: opened, Inputs: map[string]string{"mode": "plan", "cluster": name, "kubeconfig": a.kubeconfig()}})
	}
	plans := s.written(1, "plan")
	require.Len(t, plans, len(clusters))
	for _, plan := range plans {
		assert.Contains(t, plan.Body, "4 to install")
		assert.Contains(t, plan.Body, "(known after apply)")
	}

	merged := s.event(s.Merge(1, "squash"))
	published := a.run(merged, "build", "dev", "staging", "production")
	for _, comment := range s.State().Comments {
		published += comment.Body
	}
	assert.NotContains(t, published, "private-")
	for _, name := range clusters {
		namespace, err := cluster.Client.CoreV1().Namespaces().Get(t.Context(), "shop-"+name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "baseline", namespace.Labels["pod-security.kubernetes.io/enforce"])
		_, err = cluster.Client.CoreV1().LimitRanges(namespace.Name).Get(t.Context(), "defaults", metav1.GetOptions{})
		require.NoError(t, err)
		secret, err := cluster.Client.CoreV1().Secrets(namespace.Name).Get(t.Context(), "api", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "private-"+name, string(secret.Data["DB_PASSWORD"]))
		for _, service := range []string{"api", "web", "cart"} {
			live, err := cluster.Client.AppsV1().Deployments(namespace.Name).Get(t.Context(), service, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, "registry.example.com/"+service+":"+merged.SHA, live.Spec.Template.Spec.Containers[0].Image)
		}
	}
}

func TestAPullRequestsSOPSFileCallsNoNewKeyService(t *testing.T) {
	t.Parallel()
	s, key := newStory(t), testkit.NewAgeKey(t)
	var calls atomic.Int32
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(vault.Close)
	s.env = append(s.env, "SOPS_AGE_KEY="+key.Identity)
	files, err := s.shop()
	require.NoError(t, err)
	file := key.Encrypt(t, "message: private-1")
	s.pass(hub.Job{Event: s.seed(hub.Files{"db.sops.yaml": file, "helmbot.yaml": "policy: {default: {approvals: 0}}\n" +
		strings.Replace(files["helmbot.yaml"], "[values/db.yaml]", "[values/db.yaml]\n    secretFiles: [db.sops.yaml]", 1)})})
	s.assertLive("db", "1 private-1")

	edited := key.Set(t, file, `["message"]`, `"private-2"`)
	s.pass(hub.Job{Event: s.propose("topic", hub.Files{"db.sops.yaml": edited})})
	s.pass(hub.Job{Event: s.event(s.Comment(1, "author", "/apply"))})
	s.assertLive("db", "2 private-2")

	service := "sops:\n    hc_vault: [{vault_address: '" + vault.URL + "', engine_path: a, key_name: a, enc: a, created_at: '2020-01-01T00:00:00Z'}]\n"
	s.event(s.Commit("topic", "Change", hub.Files{"db.sops.yaml": strings.Replace(key.Set(t, edited, `["message"]`, `"private-3"`), "sops:\n", service, 1)}))
	s.pass(hub.Job{Event: s.event(s.Comment(1, "author", "/plan"))})
	assert.Contains(t, s.written(1, "plan")[0].Body, "key service")
	s.fail(hub.Job{Event: s.event(s.Comment(1, "author", "/apply"))})
	s.assertLive("db", "2 private-2")
	assert.Zero(t, calls.Load())
	for _, comment := range s.State().Comments {
		assert.NotContains(t, comment.Body, "private-")
	}
}

func TestAMergeDeploysTheReviewedCommitOfAGitChart(t *testing.T) {
	t.Parallel()
	s, upstream := newStory(t), chartserver.NewGit(t)
	publish := func(message string) {
		upstream.Commit(map[string]string{
			"Chart.yaml":       "apiVersion: v2\nname: app\nversion: 1.0.0\n",
			"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {message: " + message + "}",
		})
	}
	publish("reviewed")
	address, ca := upstream.ServeHTTPS(nil)
	repositories := "repositories: {team: {url: '" + address + "', caFile: ca.pem}}\n"
	s.event(s.Commit("main", "Start", hub.Files{"ca.pem": ca, "helmbot.yaml": repositories}))
	release := "releases: [{name: app, namespace: " + s.name + ", createNamespace: true, repository: team, chart: ., version: main}]"
	s.pass(hub.Job{Event: s.propose("topic", hub.Files{"helmbot.yaml": repositories + release})})
	publish("unreviewed")
	s.pass(hub.Job{Event: s.event(s.Merge(1, "squash"))})
	s.assertLive("app", "1 reviewed")
}
