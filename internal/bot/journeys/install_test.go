package journeys

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

const (
	root          = "../../.."
	releaseCommit = "1111111111111111111111111111111111111111"
	releaseDir    = "OWNER/helmbot/releases/download/v1.2.3/"
)

func writeFiles(t *testing.T, dir string, files hub.Files) string {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// publishRelease has the stand-in serve release v1.2.3 of helmbot, at which the tag v1 points too.
func (s story) publishRelease(program string) {
	var tarball, zipped bytes.Buffer
	compressor := gzip.NewWriter(&tarball)
	tarWriter, zipWriter := tar.NewWriter(compressor), zip.NewWriter(&zipped)
	require.NoError(s.t, tarWriter.WriteHeader(&tar.Header{Name: "helmbot", Mode: 0o755, Size: int64(len(program))}))
	entry, err := zipWriter.Create("helmbot.exe")
	require.NoError(s.t, err)
	fmt.Fprint(tarWriter, program)
	fmt.Fprint(entry, program)
	require.NoError(s.t, tarWriter.Close())
	require.NoError(s.t, compressor.Close())
	require.NoError(s.t, zipWriter.Close())

	files := hub.Files{
		// git's plain HTTP protocol. v1.2.3 is an annotated tag.
		"OWNER/helmbot/HEAD": "ref: refs/heads/main\n",
		"OWNER/helmbot/info/refs": fmt.Sprintf("%s\trefs/tags/v1\n%s\trefs/tags/v1.2.3\n%[1]s\trefs/tags/v1.2.3^{}\n%[3]s\trefs/tags/v2.0.0\n",
			releaseCommit, strings.Repeat("2", 40), strings.Repeat("3", 40)),
	}
	for platform, archive := range map[string]string{
		"linux_amd64.tar.gz": tarball.String(), "linux_arm64.tar.gz": tarball.String(),
		"darwin_amd64.tar.gz": tarball.String(), "darwin_arm64.tar.gz": tarball.String(), "windows_amd64.zip": zipped.String(),
	} {
		files[releaseDir+"helmbot_1.2.3_"+platform] = archive
		files[releaseDir+"checksums.txt"] += fmt.Sprintf("%x  helmbot_1.2.3_%s\n", sha256.Sum256([]byte(archive)), platform)
	}
	writeFiles(s.t, s.PublicDir(), files)
}

// install runs the action's first step, for an action whose source is a tiny program.
func (s story) install(ref, system, arch string, env ...string) (log, installed string, err error) {
	script, err := filepath.Abs(root + "/action/install.sh")
	require.NoError(s.t, err)
	dir := writeFiles(s.t, s.t.TempDir(), hub.Files{
		"output": "", "go.mod": "module example\n",
		"cmd/bot/main.go": "package main\nvar version string\nfunc main() { println(\"built \" + version) }\n",
	})
	cmd := exec.CommandContext(s.t.Context(), "bash", "-c", `source "$0"; ! env | grep -e HELMBOT_SECRET_ -e DOWNLOAD_TOKEN`, script)
	cmd.Env = append(os.Environ(), "ACTION_PATH="+dir, "ACTION_REF="+ref, "ACTION_REPOSITORY=OWNER/helmbot", "HELMBOT_SECRET_A=b",
		"GITHUB_SERVER_URL="+s.URL, "GITHUB_OUTPUT="+dir+"/output", "RUNNER_TEMP="+dir, "RUNNER_OS="+system, "RUNNER_ARCH="+arch)
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	output, readErr := os.ReadFile(dir + "/output")
	require.NoError(s.t, readErr)
	return string(out), strings.TrimSpace(strings.TrimPrefix(string(output), "binary=")), err
}

func TestTheActionDownloadsItsRelease(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.publishRelease("released")
	for _, c := range []struct{ ref, system, arch, asset string }{
		{"v1.2.3", "Linux", "X64", "linux_amd64.tar.gz"},
		{"v1", "macOS", "ARM64", "darwin_arm64.tar.gz"},
		{releaseCommit, "Windows", "X64", "windows_amd64.zip"},
	} {
		log, installed, err := s.install(c.ref, c.system, c.arch)
		require.NoError(t, err, log)
		assert.Contains(t, log, "helmbot_1.2.3_"+c.asset)
		program, err := os.ReadFile(installed)
		require.NoError(t, err)
		assert.Equal(t, "released", string(program))
	}
}

func TestTheActionRefusesAnUncheckedDownload(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.publishRelease("released")
	refused := func(why string) {
		log, installed, err := s.install("v1.2.3", "Linux", "X64")
		require.Error(t, err)
		assert.Contains(t, log, why)
		assert.Empty(t, installed)
	}
	writeFiles(t, s.PublicDir(), hub.Files{releaseDir + "helmbot_1.2.3_linux_amd64.tar.gz": "replaced"})
	refused("does not match its checksum")
	writeFiles(t, s.PublicDir(), hub.Files{releaseDir + "checksums.txt": ""})
	refused("does not match its checksum")
	require.NoError(t, os.Remove(filepath.Join(s.PublicDir(), releaseDir, "checksums.txt")))
	refused("has no checksums.txt")
}

func TestTheActionBuildsWhereThereIsNoRelease(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.publishRelease("released")
	for ref, version := range map[string]string{"main": "main", "v2.0.0": "2.0.0"} {
		log, installed, err := s.install(ref, "Linux", "X64")
		require.NoError(t, err, log)
		out, err := exec.CommandContext(t.Context(), installed).CombinedOutput()
		require.NoError(t, err)
		assert.Equal(t, "built "+version+"\n", string(out))
	}
}

// A server in private mode sends a visitor to its login page, and serves a release's files only through the API.
func TestTheActionDownloadsAPrivateReleaseWithTheToken(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.publishRelease("released")
	assets := []string{"helmbot_1.2.3_darwin_arm64.tar.gz", "helmbot_1.2.3_linux_amd64.tar.gz", "checksums.txt"}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "the token is not for another host")
		http.ServeFile(w, r, filepath.Join(s.PublicDir(), releaseDir, assets[number(r.URL.Path[1:])]))
	}))
	defer storage.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		id, isAsset := strings.CutPrefix(r.URL.Path, "/api/v3/repos/OWNER/helmbot/releases/assets/")
		switch {
		case r.URL.Path == "/login":
			fmt.Fprint(w, "<html>Sign in</html>")
		case password == "reader":
			http.FileServer(http.Dir(s.PublicDir())).ServeHTTP(w, r)
		case r.Header.Get("Authorization") != "Bearer reader":
			http.Redirect(w, r, "/login", http.StatusFound)
		case isAsset && r.Header.Get("Accept") == "application/octet-stream":
			http.Redirect(w, r, strings.Replace(storage.URL, "127.0.0.1", "localhost", 1)+"/"+id, http.StatusFound)
		case r.URL.Path == "/api/v3/repos/OWNER/helmbot/releases/tags/v1.2.3":
			var listed []string
			for id, name := range assets {
				listed = append(listed, fmt.Sprintf(`{"url": "http://%s/api/v3/repos/OWNER/helmbot/releases/assets/%d", "name": %q, "uploader": {"url": "/users/a"}}`, r.Host, id, name))
			}
			fmt.Fprintf(w, `{"url": "/releases/9", "name": "v1.2.3", "assets": [%s]}`, strings.Join(listed, ","))
		}
	}))
	defer server.Close()
	for _, c := range []struct{ ref, token, want string }{
		{"v1", "reader", "Using helmbot_1.2.3_linux_amd64"}, {"v1.2.3", "stranger", "building from source"}, {"v1.2.3", "", "building from source"},
	} {
		log, installed, err := s.install(c.ref, "Linux", "X64", "GITHUB_SERVER_URL="+server.URL, "GITHUB_API_URL="+server.URL+"/api/v3", "DOWNLOAD_TOKEN="+c.token)
		require.NoError(t, err, log)
		assert.Contains(t, log, c.want)
		assert.FileExists(t, installed)
	}
}
