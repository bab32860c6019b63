package charts

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// An upstream is a git repository of charts.
type upstream struct{ chartserver.Git }

func newUpstream(t *testing.T) upstream { return upstream{chartserver.NewGit(t)} }

func (u upstream) commit(note string) string {
	return u.Commit(files{
		"charts/api/Chart.yaml": chartYAML("api", "name: lib, version: 1.0.0, repository: 'file://../lib'"), "charts/api/note": note,
		"charts/lib/Chart.yaml": chartYAML("lib"), ".gitattributes": "note export-ignore eol=crlf",
	})
}

// overHTTPS serves the repository, and returns a checkout that has the credentials of the user ci.
func (u upstream) overHTTPS(t *testing.T, wrap func(http.Handler) http.Handler) *checkout {
	address, ca := u.ServeHTTPS(wrap)
	c := newCheckout(t, files{"ca.pem": ca})
	c.top = "repositories: {team: {url: '" + address + "', username: ci, passwordSecret: TOKEN, caFile: ca.pem}}"
	c.secrets = map[string]string{"TOKEN": "hunter2"}
	return c
}

func onlyForCI(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "ci:hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestGitChartsArePinnedByCommit(t *testing.T) {
	u := newUpstream(t)
	first := u.commit("first")
	u.Run("tag", "--annotate", "--message", "v1", "v1")
	u.Run("checkout", "--quiet", "-b", "unmerged")
	unmerged := u.commit("unmerged")
	u.Run("checkout", "--quiet", "main")
	second := u.commit("second")
	c := u.overHTTPS(t, onlyForCI)
	const api = "repository: team, chart: charts/api, version: "

	for version, want := range map[string]string{"v1": first, first: first, "main": second, "''": second} {
		assert.Equal(t, "1.0.0+git."+want, c.load(api+version).Version, version)
	}
	planned := c.load(api + "main")
	assert.Equal(t, "api@1.0.0:second(lib@1.0.0)", shape(planned.Clone()), "templates see the chart's own version")
	assert.Empty(t, planned.Dir)

	u.commit("third")
	kept, err := c.try(api+"main", Pin{planned.Version, planned.Digest})
	require.NoError(t, err)
	assert.Equal(t, planned.Version, kept.Version, "the branch has moved on, and still holds the commit")

	foreign := c.load(api + "unmerged")
	_, err = c.try(api+"main", Pin{foreign.Version, foreign.Digest})
	require.ErrorIs(t, err, ErrMoved)
	unpinned, err := c.try(api+"main", Pin{Version: foreign.Version})
	require.NoError(t, err)
	assert.NotContains(t, unpinned.Version, unmerged)

	tagged := c.load(api + "v1")
	u.Run("tag", "--force", "v1")
	_, err = c.try(api+"v1", Pin{tagged.Version, tagged.Digest})
	require.ErrorIs(t, err, ErrMoved)
}

func TestGitChartFaults(t *testing.T) {
	u := newUpstream(t)
	u.Commit(files{"charts/leak/Chart.yaml": chartYAML("leak")})
	require.NoError(t, os.Symlink(newCheckout(t, files{"note": "private"}).root+"/note", u.Dir+"/charts/leak/note"))
	commit := u.commit("first")
	c := u.overHTTPS(t, onlyForCI)
	c.refuses("chart: team/charts/api, version: v9", "no tag, branch or commit v9")
	c.refuses("chart: team/charts/api, version: '"+commit[:8]+"'", "a commit needs all 40 digits")
	c.refuses("chart: team/charts/gone", "charts/gone: no such file")
	c.refuses("chart: team/charts/leak", "leads outside the repository")
	c.secrets["TOKEN"] = "wrong"
	c.refuses("chart: team/charts/api", "check this address's entry under repositories")
	c.secrets = nil
	c.refuses("chart: team/charts/api", "HELMBOT_SECRET_TOKEN is unset")
}

func TestGitCredentialsFollowNoRedirect(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	t.Cleanup(other.Close)
	c := newUpstream(t).overHTTPS(t, func(http.Handler) http.Handler {
		return http.RedirectHandler(other.URL+"/info/refs?service=git-upload-pack", http.StatusFound)
	})
	c.refuses("chart: team/charts/api", "302")
	assert.False(t, reached.Load())
}

func newSSHKey(t *testing.T) (signer ssh.Signer, private string) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err = ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	return signer, strings.TrimSpace(string(pem.EncodeToMemory(block)))
}

// serveSSH answers one connection's command with the repository's upload-pack.
func (u upstream) serveSSH(conn net.Conn, server *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, server)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			if _ = request.Reply(request.Type == "exec", nil); request.Type == "exec" {
				cmd := exec.Command("git", "upload-pack", u.Dir)
				cmd.Stdin, cmd.Stdout = channel, channel
				_ = cmd.Run()
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				_ = channel.Close()
			}
		}
	}
}

func TestGitChartsOverSSH(t *testing.T) {
	u := newUpstream(t)
	commit := u.commit("first")
	host, _ := newSSHKey(t)
	user, private := newSSHKey(t)
	server := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, ssh.ErrNoAuth
		}
		return nil, nil
	}}
	server.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go u.serveSSH(conn, server)
		}
	}()

	address := []string{listener.Addr().String()}
	c := newCheckout(t, files{"hosts": knownhosts.Line(address, host.PublicKey())})
	c.top = "repositories: {team: {url: 'git+ssh://git@" + address[0] + "/charts', keySecret: KEY, knownHostsFile: hosts}}"
	c.secrets = map[string]string{"KEY": private}
	assert.Equal(t, "1.0.0+git."+commit, c.load("chart: team/charts/api").Version)

	c.write(files{"hosts": knownhosts.Line(address, user.PublicKey())})
	c.refuses("chart: team/charts/api", "Host key verification failed")
}
