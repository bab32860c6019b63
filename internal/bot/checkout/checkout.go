// Package checkout turns commits into configs. It fetches them, merges a pull request into its base,
// and gives the result the default branch's settings wherever a setting grants power.
//
// A commit's files are only ever read as data. Nothing in them is run.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
)

// ErrNoConfig means that a commit has no config file.
var ErrNoConfig = errors.New("no config")

// Checkout reads one config file at any commit of a repository. Only Repo.Tip may be called concurrently.
type Checkout struct {
	Repo *git.Repo
	// Config is the file's path from the repository's root.
	Config string
	// DefaultRef is the full name of the default branch, such as refs/heads/main.
	DefaultRef string
}

// load reads the config of a fetched commit or tree, which errors call where.
func (c *Checkout) load(ctx context.Context, revision, where string) (*config.Config, error) {
	root, err := c.Repo.Export(ctx, revision)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(root, c.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s has no %s; add it, or set the action's input `config`", ErrNoConfig, where, c.Config)
	}
	return cfg, err
}

// Tip fetches the default branch and reads its config. The commit is set even if the config is bad.
func (c *Checkout) Tip(ctx context.Context) (commit string, cfg *config.Config, err error) {
	commits, err := c.Repo.Fetch(ctx, false, c.DefaultRef)
	if err != nil {
		return "", nil, err
	}
	cfg, err = c.load(ctx, commits[0], "the default branch")
	return commits[0], cfg, err
}

// Files fetches a commit, and returns the directory that holds its files.
func (c *Checkout) Files(ctx context.Context, commit string) (string, error) {
	if _, err := c.Repo.Fetch(ctx, false, commit); err != nil {
		return "", err
	}
	return c.export(ctx, commit)
}

// export returns a path without symlinks, as a Config's Root must be. A runner's temporary directory can have some.
func (c *Checkout) export(ctx context.Context, revision string) (string, error) {
	root, err := c.Repo.Export(ctx, revision)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(root)
}

// At fetches a commit and reads its config as it is written. Errors call the commit where. Unless the
// commit is of the default branch, the caller must call Trust on the result.
func (c *Checkout) At(ctx context.Context, commit, where string) (*config.Config, error) {
	if _, err := c.Repo.Fetch(ctx, false, commit); err != nil {
		return nil, err
	}
	return c.load(ctx, commit, where)
}

// Proposal is a head merged into a base: what would be deployed if the merge happened now.
type Proposal struct {
	// Base and Head are commits.
	Base, Head string
	// Config is the merge's, with the default branch's powers.
	Config *config.Config
	// Overruled names the sections in which the merge's own text gave way to the default branch's.
	Overruled []string
	// Before is the base's config and Trusted the default branch's. Each is nil if missing or invalid.
	Before, Trusted *config.Config
	// TrustedInvalid is true when the default branch has a config that cannot be read.
	TrustedInvalid bool
	// TrustedRoot is the directory with the default branch's files.
	TrustedRoot string
}

// Propose merges a commit into a base, which is a full ref name or a commit.
func (c *Checkout) Propose(ctx context.Context, base, head string) (*Proposal, error) {
	commits, err := c.Repo.Fetch(ctx, true, base, head, c.DefaultRef)
	if err != nil {
		return nil, err
	}
	p, tip := &Proposal{Base: commits[0], Head: commits[1]}, commits[2]
	tree, err := c.Repo.Merge(ctx, p.Base, p.Head)
	if _, conflict := errors.AsType[*git.ConflictError](err); conflict {
		return nil, fmt.Errorf("%w; resolve it and push", err)
	} else if err != nil {
		return nil, err
	}
	if p.Config, err = c.load(ctx, tree, "the merged branch"); err != nil {
		return nil, err
	}
	if p.TrustedRoot, err = c.export(ctx, tip); err != nil {
		return nil, err
	}
	// A config that is broken on the default branch or the base must not block its own repair.
	p.Trusted, err = c.load(ctx, tip, "the default branch")
	p.TrustedInvalid = err != nil && !errors.Is(err, ErrNoConfig)
	if p.Before, err = c.load(ctx, p.Base, "the base"); err == nil {
		p.Before.Trust(p.Trusted)
	}
	p.Overruled = p.Config.Trust(p.Trusted)
	return p, nil
}
