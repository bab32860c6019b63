package chartserver

import (
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Git is a git repository of charts, on the branch main.
type Git struct {
	Dir string
	t   testing.TB
}

// NewGit returns an empty repository.
func NewGit(t testing.TB) Git {
	g := Git{Dir: t.TempDir(), t: t}
	g.Run("init", "--quiet", "--initial-branch=main")
	return g
}

// Run runs git in the repository, and returns what it printed.
func (g Git) Run(args ...string) string {
	g.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", g.Dir, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).CombinedOutput()
	require.NoError(g.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// Commit writes files, commits all that has changed, and returns the commit.
func (g Git) Commit(files map[string]string) string {
	g.t.Helper()
	for name, text := range files {
		name = filepath.Join(g.Dir, name)
		require.NoError(g.t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(g.t, os.WriteFile(name, []byte(text), 0o644))
	}
	g.Run("add", "--all")
	g.Run("commit", "--quiet", "--allow-empty", "--message", "Change")
	return g.Run("rev-parse", "HEAD")
}

// ServeHTTPS serves the repository until the test ends, through wrap if that is not nil. It returns the
// address as a config writes it, and the server's certificate as PEM.
func (g Git) ServeHTTPS(wrap func(http.Handler) http.Handler) (address, ca string) {
	program, err := exec.LookPath("git")
	require.NoError(g.t, err)
	var handler http.Handler = &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Root: "/charts", Env: []string{"GIT_PROJECT_ROOT=" + g.Dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	if wrap != nil {
		handler = wrap(handler)
	}
	server := httptest.NewTLSServer(handler)
	g.t.Cleanup(server.Close)
	return "git+" + server.URL + "/charts", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
