// Package git fetches, merges and unpacks commits through the git command.
//
// It works in a scratch repository with no work tree and no index, so a commit's files are only
// ever data: no hook, filter, merge driver or attribute in them has any effect.
package git

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Remote is a repository on a server.
type Remote struct {
	URL string
	// Token returns the credential for URL. It reaches git only through the environment.
	Token func(context.Context) (string, error)
}

// Repo is a scratch copy of parts of a remote. Only Tip may be called concurrently.
type Repo struct {
	remote Remote
	dir    string
	// exported maps a commit or tree to its directory, and files a mode and blob to a file that has them.
	exported map[string]string
	files    map[string]string
}

// Open creates a scratch repository in dir, which the caller removes. If checkout is a clone, its
// objects are borrowed instead of fetched; it is never changed.
func Open(ctx context.Context, dir string, remote Remote, checkout string) (*Repo, error) {
	r := &Repo{remote: remote, dir: dir, exported: map[string]string{}, files: map[string]string{}}
	if err := os.MkdirAll(r.gitDir(), 0o700); err != nil {
		return nil, err
	}
	if _, err := r.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return nil, err
	}
	if checkout == "" {
		return r, nil
	}
	if err := r.borrow(filepath.Join(checkout, ".git")); err != nil {
		return nil, fmt.Errorf("reuse the objects of %s: %w", checkout, err)
	}
	return r, nil
}

func (r *Repo) gitDir() string { return filepath.Join(r.dir, "git") }

func (r *Repo) borrow(gitDir string) error {
	objects, err := filepath.Abs(filepath.Join(gitDir, "objects"))
	if err != nil {
		return err
	}
	packs, err := os.ReadDir(filepath.Join(objects, "pack"))
	// A partial clone has commits whose files it lacks, and the server would not send those again.
	partial := slices.ContainsFunc(packs, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".promisor") })
	if usable := err == nil && !partial; !usable {
		return nil
	}
	if shallow, err := os.ReadFile(filepath.Join(gitDir, "shallow")); err == nil {
		if err := os.WriteFile(filepath.Join(r.gitDir(), "shallow"), shallow, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.gitDir(), "objects", "info", "alternates"), []byte(objects+"\n"), 0o600)
}

// command prepares git for the scratch repository. The machine's own settings, such as proxies and
// certificates, still apply; settings are pairs of key and value on top of them.
func (r *Repo) command(ctx context.Context, settings [][2]string, args ...string) *exec.Cmd {
	settings = append([][2]string{
		{"core.hooksPath", os.DevNull},
		{"core.attributesFile", os.DevNull},
		{"credential.helper", ""},
		{"gc.auto", "0"},
		{"maintenance.auto", "false"},
		{"http.lowSpeedLimit", "1000"},
		{"http.lowSpeedTime", "60"},
	}, settings...)
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = r.dir, time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), redirectsGit),
		"GIT_DIR="+r.gitDir(), "GIT_TERMINAL_PROMPT=0", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
	for i, s := range settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s[1]))
	}
	return cmd
}

// redirectsGit reports whether a variable could point git at another repository or make it log.
func redirectsGit(variable string) bool {
	kept := []string{"GIT_SSL_", "GIT_PROXY_", "GIT_EXEC_PATH=", "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM="}
	return strings.HasPrefix(variable, "GIT_") &&
		!slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

func (r *Repo) run(ctx context.Context, args ...string) (string, error) {
	return output(r.command(ctx, nil, args...))
}

// output returns what cmd printed, also when it fails.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %s (%w)", cmd.Args[1], strings.TrimSpace(stderr.String()), err)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// ErrNotFound means that the remote has no such branch or commit.
var ErrNotFound = errors.New("not found on the remote")

// call runs a command that talks to the remote, and tries again after what may be a passing fault.
func (r *Repo) call(ctx context.Context, args ...string) (string, error) {
	const attempts = 4
	token, err := r.remote.Token(ctx)
	if err != nil {
		return "", err
	}
	header := "http." + r.remote.URL + ".extraHeader"
	settings := [][2]string{
		{header, ""},
		{header, "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token))},
	}
	for attempt := 1; ; attempt++ {
		out, err := output(r.command(ctx, settings, args...))
		switch {
		case err == nil || attempt == attempts:
			return out, err
		case strings.Contains(err.Error(), "couldn't find remote ref"), strings.Contains(err.Error(), "not our ref"):
			return "", fmt.Errorf("%w: %w", ErrNotFound, err)
		case strings.Contains(err.Error(), "could not read Username"):
			return "", fmt.Errorf("%s refused the token, which needs the permission contents: read", r.remote.URL)
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(250 * time.Millisecond << attempt):
		}
	}
}
