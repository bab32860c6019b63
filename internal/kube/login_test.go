package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

func TestFindingAClustersCredentials(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, []byte(`
current-context: one
clusters:
  - {name: one, cluster: {server: "https://one.example.com"}}
  - {name: two, cluster: {server: "https://TWO.example.com:443/"}}
  - {name: three, cluster: {server: "https://two.example.com/three"}}
contexts:
  - {name: one, context: {cluster: one}}
  - {name: one-too, context: {cluster: one}}
  - {name: two, context: {cluster: two}}
  - {name: three, context: {cluster: three}}
  - {name: three-too, context: {cluster: three}}`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("audience") == "refused" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"value": "not a token"}`)
	}))
	defer tokens.Close()
	at := func(server, audience string) config.Cluster {
		return config.Cluster{Server: "https://" + server, OIDC: config.OIDC{Audience: audience}}
	}
	for name, c := range map[string]struct {
		kubeconfig, actions, issuer string
		cluster                     config.Cluster
		host, err                   string
	}{
		"the current context":         {host: "https://one.example.com"},
		"an empty input":              {kubeconfig: EmptyKubeconfig, err: "input kubeconfig is empty"},
		"a person's own context":      {cluster: at("two.example.com", "a"), host: "https://TWO.example.com:443/"},
		"the current one of several":  {cluster: at("one.example.com", "a"), host: "https://one.example.com"},
		"several others":              {cluster: at("two.example.com/three", "a"), err: "several contexts"},
		"none":                        {cluster: at("four.example.com", "a"), err: "has no context for"},
		"a job without id-token":      {actions: "true", cluster: at("one.example.com", "a"), err: "id-token: write"},
		"GitHub refuses":              {issuer: tokens.URL, cluster: at("one.example.com", "refused"), err: "403"},
		"GitHub sends something else": {issuer: tokens.URL, cluster: at("one.example.com", "a"), err: "not a token with a lifetime"},
		"a caFile that is not PEM":    {issuer: tokens.URL, cluster: config.Cluster{Server: "https://a", CAFile: "ca.pem", CA: "LS0t"}, err: "ca.pem"},
	} {
		t.Setenv("GITHUB_ACTIONS", c.actions)
		t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", c.issuer)
		cfg, err := loadConfig(c.kubeconfig, c.cluster)
		if c.err != "" {
			assert.ErrorContains(t, err, c.err, name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, c.host, cfg.Host, name)
		}
	}
	assert.Equal(t, Address("", at("two.example.com", "a")), Address("", config.Cluster{Context: "two"}))
	assert.NotEqual(t, Address("", at("two.example.com", "a")), Address("", config.Cluster{Context: "three"}))
	assert.Empty(t, Address("", config.Cluster{Context: "unknown"}))
}
