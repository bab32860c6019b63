package journeys

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// issuer stands in for GitHub's token service. The API server reads its keys over TLS, and jobs ask it for
// tokens over plain HTTP.
type issuer struct {
	keys, tokens *httptest.Server

	mu       sync.Mutex
	claims   jwt.MapClaims
	lifetime time.Duration
}

func startIssuer(t *testing.T) *issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	i := &issuer{}
	i.keys = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/keys" {
			fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
			return
		}
		fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys", "id_token_signing_alg_values_supported": ["RS256"]}`, r.Host)
	}))
	i.tokens = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer job" || r.FormValue("api-version") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		claims := jwt.MapClaims{"iss": i.keys.URL, "aud": r.FormValue("audience"), "iat": time.Now().Unix(), "exp": time.Now().Add(i.lifetime).Unix()}
		maps.Copy(claims, i.claims)
		maps.DeleteFunc(claims, func(_ string, value any) bool { return value == "" })
		token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
		assert.NoError(t, err)
		fmt.Fprintf(w, `{"value": %q}`, token)
	}))
	t.Cleanup(i.keys.Close)
	t.Cleanup(i.tokens.Close)
	return i
}

// issue sets the next tokens: those of the default branch's deploy job, but for the given claims.
func (i *issuer) issue(lifetime time.Duration, claims jwt.MapClaims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lifetime = lifetime
	i.claims = jwt.MapClaims{
		"repository": "acme/shop", "repository_id": "123456789", "ref": "refs/heads/main", "environment": "production",
		"workflow_ref": "acme/shop/.github/workflows/helmbot.yml@refs/heads/main",
	}
	maps.Copy(i.claims, claims)
}

// documented returns the YAML block of docs/login.md that starts with some text.
func documented(t *testing.T, start string) string {
	page, err := os.ReadFile(root + "/docs/login.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```yaml\n(" + start + ".*?)```").FindStringSubmatch(string(page))
	require.NotNil(t, block)
	return block[1]
}

func TestLoggingInWithTheJobsToken(t *testing.T) {
	t.Parallel()
	s, tokens := newStory(t), startIssuer(t)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tokens.keys.Certificate().Raw})
	settings := strings.Replace(documented(t, "apiVersion: apiserver"), "https://token.actions.githubusercontent.com",
		fmt.Sprintf("%s\n      certificateAuthority: %q", tokens.keys.URL, authority), 1)
	own, err := testkit.StartCluster("authentication-config=" + filepath.Join(writeFiles(t, t.TempDir(), hub.Files{"a.yaml": settings}), "a.yaml"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, own.Stop()) }()

	files := s.example("basic")
	files["helmbot.yaml"] += strings.Replace(documented(t, "clusters:"), "https://k8s.example.com", own.Config.Host, 1)
	files["ca/production.pem"] = string(own.Config.CAData)
	// The hook outlasts a token, and the ten seconds for which the API server remembers one.
	files["charts/web/templates/hook.yaml"] = `{apiVersion: v1, kind: Pod, metadata: {name: slow, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {restartPolicy: Never, containers: [{name: a, image: runs-18s}]}}`
	// As an administrator would, with a kubeconfig for the same server.
	grant(t, own, files, "plan")
	grant(t, own, files, "apply")

	job := func(e hub.Event, mode string) hub.Job {
		return hub.Job{Event: e, Inputs: map[string]string{"mode": mode}, Env: []string{
			"ACTIONS_ID_TOKEN_REQUEST_URL=" + tokens.tokens.URL + "/token?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=job",
			"HELMBOT_SECRET_DB_PASSWORD=hunter2!", "KUBECONFIG=" + own.Kubeconfig,
		}}
	}
	// Until the default branch names a server, no pull request can have a token sent to one.
	s.event(s.Commit("main", "Start", hub.Files{"README.md": "Text."}))
	tokens.issue(time.Hour, nil)
	assert.Contains(t, s.fail(job(s.propose("first", files).AsTarget(), "plan")).Log, "merge its entry first")
	start := s.event(s.Merge(1, "merge"))
	require.Eventually(t, func() bool { // The API server fetches the keys in the background.
		out, err := s.job(t.Context(), job(start, "plan"))
		return err == nil && !out.Failed
	}, time.Minute, time.Second)

	for name, claims := range map[string]jwt.MapClaims{
		"another branch":      {"ref": "refs/heads/topic", "workflow_ref": "acme/shop/.github/workflows/helmbot.yml@refs/heads/topic"},
		"a pull request":      {"ref": "refs/pull/1/merge"},
		"another workflow":    {"workflow_ref": "acme/shop/.github/workflows/other.yml@refs/heads/main"},
		"another repository":  {"repository_id": "987654321"},
		"another environment": {"environment": "staging"},
		"no environment":      {"environment": ""},
		"another audience":    {"aud": "staging"},
	} {
		tokens.issue(time.Hour, claims)
		assert.Regexp(t, `(?i)unauthorized|credentials`, s.fail(job(start, "apply")).Log, name)
	}
	tokens.issue(time.Hour, jwt.MapClaims{"environment": "plan"})
	s.fail(job(start, "apply"))
	assert.Contains(t, s.fail(hub.Job{Event: start, Env: []string{"KUBECONFIG=" + own.Kubeconfig}}).Log, "id-token: write")

	tokens.issue(time.Hour, nil)
	assert.Contains(t, s.pass(job(start, "apply")).Summary, "1 installed")
	tokens.issue(time.Hour, jwt.MapClaims{"environment": "plan"})
	opened := s.propose("topic", hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], "Hello", "Howdy", 1)})
	assert.NotContains(t, s.pass(job(opened.AsTarget(), "plan")).Summary, "not checked")

	tokens.issue(7*time.Second, nil)
	out := s.pass(job(s.event(s.Merge(2, "merge")), "apply"))
	assert.Contains(t, out.Summary, "1 upgraded")
	assert.NotContains(t, out.Log+out.Summary, "eyJ", "no token is printed")
}
