package charts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
)

// A chart from git is reported as its own version with the commit as build metadata, such as
// 1.2.0+git.<commit>. So whatever keeps a chart's version, a record or a reviewed plan, pins the commit.
const commitMark = "git."

func versionAt(version, commit string) string {
	if strings.Contains(version, "+") {
		return version + "." + commitMark + commit
	}
	return version + "+" + commitMark + commit
}

// commitOf returns the commit in a version from versionAt, or "".
func commitOf(version string) string {
	if i := strings.LastIndex(version, commitMark); i >= 0 && git.IsCommit(version[i+len(commitMark):]) {
		return version[i+len(commitMark):]
	}
	return ""
}

type gitRequest struct {
	repository, dir, ref, pinned string
	dependencyUpdate             bool
}

type gitChart struct {
	root   *tree
	commit string
}

// gitTree returns a release's chart from its git repository, and its commit. The pinned commit is taken
// only if the release's branch holds it, so a pin can bring in nothing that the config does not name.
func (l *Loader) gitTree(ctx context.Context, r *config.Release, pin Pin) (*tree, string, error) {
	req := gitRequest{r.Repository, r.Chart, r.Version, commitOf(pin.Version), r.DependencyUpdate}
	found, err := l.git.Get(ctx, req, func() (gitChart, error) { return l.readGit(ctx, req) })
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("chart %s in %s: %w", r.Chart, public(r.Repository), err)
	case pin.Digest != "" && found.commit != req.pinned:
		return nil, "", fmt.Errorf("%w: %s no longer leads to the planned commit of %s; plan again", ErrMoved, public(r.Repository), r.Chart)
	}
	return found.root.copy(), found.commit, nil
}

func (l *Loader) readGit(ctx context.Context, req gitRequest) (gitChart, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, fmt.Errorf("not downloaded within %s", downloadTimeout))
	defer cancel()
	source, err := l.fetcher.gitSource(req.repository)
	if err != nil {
		return gitChart{}, err
	}
	scratch, err := os.MkdirTemp("", "helmbot-git-")
	if err != nil {
		return gitChart{}, err
	}
	defer os.RemoveAll(scratch)
	commit, files, err := source.Checkout(ctx, scratch, req.ref, req.pinned)
	if err != nil {
		return gitChart{}, err
	}
	if files, err = filepath.EvalSymlinks(files); err != nil {
		return gitChart{}, err
	}

	// The checkout is read as our own is, so symlinks and file:// dependencies stay inside it.
	checkout := &Loader{cfg: &config.Config{Root: files}}
	u, err := checkout.readLocal(req.dir)
	var root *tree
	if err == nil {
		root, err = (&linker{Loader: checkout, update: req.dependencyUpdate}).link(u, nil)
	}
	if err != nil {
		return gitChart{}, errors.New(err.Error()) // The file is not in our repository, as a config.Error would claim.
	}
	root.forgetDirs()
	return gitChart{root, commit}, nil
}

// forgetDirs makes the tree like an archive's, whose files are in no directory of the repository.
func (t *tree) forgetDirs() {
	t.dir = ""
	for _, sub := range t.subcharts {
		sub.forgetDirs()
	}
}

// copy returns a tree that can be completed by itself.
func (t *tree) copy() *tree {
	copied := &tree{unit: t.unit, wanted: slices.Clone(t.wanted)}
	for _, sub := range t.subcharts {
		copied.subcharts = append(copied.subcharts, sub.copy())
	}
	return copied
}

func (f *fetcher) gitSource(repository string) (git.Source, error) {
	l, err := f.loginFor(repository)
	read := func(file, secret, literal string) []byte {
		data, readErr := f.material(l, file, secret, literal)
		if readErr != nil {
			err = errors.Join(err, fmt.Errorf("repository %s: %w", l.name, readErr))
		}
		return data
	}
	source := git.Source{
		URL:      strings.TrimPrefix(repository, "git+"),
		Username: string(read("", l.UsernameSecret, l.Username)), Password: string(read("", l.PasswordSecret, l.password)),
		CA: read(l.CAFile, "", ""), Certificate: read(l.CertFile, l.CertSecret, ""), Key: read(l.KeyFile, l.KeySecret, ""),
		KnownHosts: read(l.KnownHostsFile, "", ""), InsecureSkipTLSVerify: l.InsecureSkipTLSVerify,
	}
	return source, err
}
