package git

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

type fixture struct {
	*testing.T
	hub   *hub.Hub
	token string
}

func newFixture(t *testing.T) fixture {
	h, err := hub.Start(t.TempDir(), "acme/shop")
	require.NoError(t, err)
	t.Cleanup(h.Close)
	return fixture{t, h, h.Token(hub.ActionsLogin, hub.AllPermissions())}
}

func (f fixture) commit(branch string, files hub.Files) string {
	_, err := f.hub.Commit(branch, "change", files)
	require.NoError(f, err)
	return f.hub.Tip(branch)
}

func (f fixture) open(checkout string) *Repo {
	remote := Remote{URL: f.hub.URL + "/acme/shop", Token: func(context.Context) (string, error) { return f.token, nil }}
	r, err := Open(f.Context(), f.TempDir(), remote, checkout)
	require.NoError(f, err)
	return r
}

func (f fixture) git(stdin string, args ...string) string {
	cmd := exec.CommandContext(f.Context(), "git", args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(f, err, string(out))
	return strings.TrimSpace(string(out))
}

// merged fetches main and topic, and returns the files of their merge.
func (f fixture) merged(r *Repo) (hub.Files, error) {
	commits, err := r.Fetch(f.Context(), true, "refs/heads/main", f.hub.Tip("topic"))
	require.NoError(f, err)
	tree, err := r.Merge(f.Context(), commits[0], commits[1])
	if err != nil {
		return nil, err
	}
	dir, err := r.Export(f.Context(), tree)
	require.NoError(f, err)
	return hub.ReadFiles(dir)
}

func TestMergeFetchesAsMuchHistoryAsItNeeds(t *testing.T) {
	f := newFixture(t)
	f.commit("main", hub.Files{"a": "1", "b": "1"})
	f.commit("topic", hub.Files{"b": "2"})
	for i := range shallowDepth + 3 {
		f.commit("main", hub.Files{"a": fmt.Sprint(i)})
	}
	files, err := f.merged(f.open(""))
	require.NoError(t, err)
	assert.Equal(t, hub.Files{"a": fmt.Sprint(shallowDepth + 2), "b": "2"}, files)
}

func TestAttributesAndMachineSettingsChangeNothing(t *testing.T) {
	f := newFixture(t)
	ran := filepath.Join(t.TempDir(), "ran")
	settings := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil,
		"[core]\nautocrlf = true\n[filter \"x\"]\nsmudge = touch %s\n[merge \"x\"]\ndriver = touch %[1]s\n", ran), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", settings)
	want := hub.Files{
		".gitattributes": "* text eol=crlf ident filter=x merge=x export-subst\nhidden export-ignore\n",
		"text":           "$Id$ $Format:%H$\nunix\ndos\r\n", "hidden": "\x00\xff", "dir/with space/é": "x",
	}
	f.commit("main", want)
	f.commit("topic", hub.Files{"new": "x"})
	want["new"] = "x"
	files, err := f.merged(f.open(""))
	require.NoError(t, err)
	assert.Equal(t, want, files)

	f.commit("topic", hub.Files{"text": "theirs\n"})
	f.commit("main", hub.Files{"text": "ours\n"})
	_, err = f.merged(f.open(""))
	assert.Equal(t, &ConflictError{Files: []string{"text"}}, err)
	assert.NoFileExists(t, ran)
}

func TestExportOfCraftedTrees(t *testing.T) {
	f := newFixture(t)
	r, outside := f.open(""), t.TempDir()
	object := func(stdin string, args ...string) string {
		return f.git(stdin, append([]string{"--git-dir", r.gitDir()}, args...)...)
	}
	blob, link := object("x", "hash-object", "-w", "--stdin"), object(outside, "hash-object", "-w", "--stdin")
	inner := object("100644 blob "+blob+"\tfile\n", "mktree")

	dir, err := r.Export(t.Context(), object("100755 blob "+blob+"\trun\n120000 blob "+link+"\tlink\n160000 commit "+blob[1:]+"0\tsub\n", "mktree"))
	require.NoError(t, err)
	info, err := os.Stat(filepath.Join(dir, "run"))
	require.NoError(t, err)
	assert.NotZero(t, info.Mode()&0o100)
	target, err := os.Readlink(filepath.Join(dir, "link"))
	require.NoError(t, err)
	assert.Equal(t, outside, target)

	for name, tree := range map[string]string{
		"a parent":                       "040000 tree " + inner + "\t..\n",
		"a repository":                   "040000 tree " + inner + "\t.GIT\n",
		"a directory behind its symlink": "120000 blob " + link + "\td\n040000 tree " + inner + "\td\n",
	} {
		_, err := r.Export(t.Context(), object(tree, "mktree"))
		require.Error(t, err, name)
	}
	assert.NoFileExists(t, filepath.Join(outside, "file"))
}

func TestACheckoutsObjectsAreNotFetchedAgain(t *testing.T) {
	f := newFixture(t)
	var large strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&large, i*i)
	}
	f.commit("main", hub.Files{"large": large.String()})
	f.commit("main", hub.Files{"a": "1"})
	f.commit("topic", hub.Files{"b": "1"})
	f.git("", "--git-dir", f.hub.GitDir(), "config", "uploadpack.allowFilter", "true")
	received := func(cloneFlags ...string) (bytes int) {
		checkout, before := t.TempDir(), len(f.hub.Exchanges())
		f.git("", append([]string{"clone", "--quiet", "--no-checkout", "--single-branch", "file://" + f.hub.GitDir(), checkout}, cloneFlags...)...)
		files, err := f.merged(f.open(checkout))
		require.NoError(t, err)
		assert.Len(t, files, 3)
		for _, x := range f.hub.Exchanges()[before:] {
			bytes += x.Answer.Body.Len()
		}
		return bytes
	}
	assert.Less(t, received(), 10_000)
	assert.Less(t, received("--depth=1"), 10_000)
	assert.Greater(t, received("--filter=blob:none"), 100_000, "a partial clone cannot be borrowed from")
}

func TestTheTokenIsOnNoCommandLineAndInNoFile(t *testing.T) {
	f := newFixture(t)
	f.commit("main", hub.Files{"a": "1"})
	real, err := exec.LookPath("git")
	require.NoError(t, err)
	r := f.open("")
	spy := fmt.Sprintf("#!/bin/sh\necho \"$@\" >>%s/arguments\nexec %s \"$@\"\n", r.dir, real)
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "git"), []byte(spy), 0o700))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("GIT_TRACE_CURL", filepath.Join(r.dir, "trace"))
	t.Setenv("GIT_TRACE_REDACT", "0")

	_, err = r.Fetch(t.Context(), false, "refs/heads/main")
	require.NoError(t, err)
	files, err := hub.ReadFiles(r.dir)
	require.NoError(t, err)
	assert.Contains(t, files["arguments"], "fetch")
	for name, content := range files {
		assert.NotContains(t, content, f.token, name)
		assert.NotContains(t, content, "Authorization", name)
	}
}

func TestRemoteFailures(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("main", hub.Files{"a": "1"})
	f.hub.Intercept(func(*http.Request) hub.Fault { f.hub.Intercept(nil); return hub.BadGateway })
	tip, err := f.open("").Tip(t.Context(), "refs/heads/main")
	require.NoError(t, err)
	assert.Equal(t, commit, tip)

	_, err = f.open("").Fetch(t.Context(), false, "refs/heads/gone")
	require.ErrorIs(t, err, ErrNotFound)
	require.NotErrorIs(t, err, fs.ErrNotExist)

	f.token = "wrong"
	_, err = f.open("").Fetch(t.Context(), false, "refs/heads/main")
	require.ErrorContains(t, err, "contents: read")
}

func TestDescribe(t *testing.T) {
	f := newFixture(t)
	want, checkout := f.commit("main", hub.Files{"dir/a": "1"}), t.TempDir()
	repository, commit := Describe(t.Context(), checkout)
	assert.Empty(t, repository+commit)

	f.git("", "clone", "--quiet", "--origin", "mirror", f.hub.GitDir(), checkout)
	f.git("", "-C", checkout, "remote", "add", "origin", "git@github.com:Acme/Shop.git")
	repository, commit = Describe(t.Context(), filepath.Join(checkout, "dir"))
	assert.Equal(t, "github.com/acme/shop", repository)
	assert.Equal(t, want, commit)
}

func TestIdentity(t *testing.T) {
	for _, address := range []string{
		"https://github.com/Acme/Shop", "https://user:token@github.com/acme/shop.git/",
		"git@github.com:acme/shop.git", "ssh://git@ssh.github.com:443/acme/shop.git",
	} {
		assert.Equal(t, "github.com/acme/shop", Identity(address), address)
	}
	for _, local := range []string{"", "/srv/shop.git", "../a:b", `C:\shop`, "file:///srv/shop"} {
		assert.Empty(t, Identity(local), local)
	}
}
