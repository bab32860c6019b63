package bot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/plan"
)

var errNoConfig = errors.New("no config")

// load reads the config of a fetched commit or tree, which is called where in errors.
func (b *Bot) load(ctx context.Context, revision, where string) (*config.Config, error) {
	root, err := b.repo.Export(ctx, revision)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(root, b.opts.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s has no %s; add it, or set the action's input `config`", errNoConfig, where, b.opts.Config)
	}
	return cfg, err
}

// loadTip fetches the default branch and reads its config. The commit is set even if that is bad.
func (b *Bot) loadTip(ctx context.Context) (commit string, cfg *config.Config, err error) {
	commits, err := b.repo.Fetch(ctx, false, b.defaultRef())
	if err != nil {
		return "", nil, err
	}
	cfg, err = b.load(ctx, commits[0], "the default branch")
	return commits[0], cfg, err
}

// proposal is a head merged into a base.
type proposal struct {
	base, head string
	// config is the merge's, with the default branch's powers. releases are those of this job.
	config   *config.Config
	releases []*config.Release
	// edited names the sections in which the merge's own text was overruled.
	edited []string
	// before is the base's config and trusted the default branch's; nil where missing or invalid.
	before, trusted *config.Config
	// broken is true when the default branch has a config that cannot be read.
	broken bool
	// trustedRoot holds the default branch's files.
	trustedRoot string
}

// propose merges a commit into a base, which is a full ref name or a commit.
func (b *Bot) propose(ctx context.Context, base, head string) (*proposal, error) {
	commits, err := b.repo.Fetch(ctx, true, base, head, b.defaultRef())
	if err != nil {
		return nil, err
	}
	p := &proposal{base: commits[0], head: commits[1]}
	tree, err := b.repo.Merge(ctx, p.base, p.head)
	if _, conflict := errors.AsType[*git.ConflictError](err); conflict {
		return nil, fmt.Errorf("%w; resolve it and push", err)
	} else if err != nil {
		return nil, err
	}
	if p.config, err = b.load(ctx, tree, "the merged branch"); err != nil {
		return nil, err
	}
	if p.trustedRoot, err = b.repo.Export(ctx, commits[2]); err != nil {
		return nil, err
	}
	// A config that is broken on the default branch or the base must not block its own repair.
	p.trusted, err = b.load(ctx, commits[2], "the default branch")
	p.broken = err != nil && !errors.Is(err, errNoConfig)
	if p.before, err = b.load(ctx, p.base, "the base"); err == nil {
		p.before.Trust(p.trusted)
	}
	p.edited = p.config.Trust(p.trusted)
	p.releases, err = p.config.Select(nil, nil, b.opts.Cluster)
	return p, err
}

// touched returns the releases whose inputs or options differ between two configs, and those that
// take values from them. before may be nil. planner is after's.
func (b *Bot) touched(before, after *config.Config, planner *plan.Planner) map[config.Key]bool {
	touched := map[config.Key]bool{}
	if before == nil {
		before = &config.Config{}
	}
	earlier := b.reader(before)
	for _, old := range before.Releases {
		touched[old.Key()] = true
	}
	for _, r := range after.Releases {
		old := before.Release(r.Key())
		touched[r.Key()] = old == nil || !reflect.DeepEqual(old.Options, r.Options) || inputs(earlier, old) != inputs(planner, r)
	}
	for grown := true; grown; {
		grown = false
		for _, r := range after.Releases {
			for _, from := range r.FromReleases {
				if touched[from.Source] && !touched[r.Key()] {
					touched[r.Key()], grown = true, true
				}
			}
		}
	}
	return touched
}

// inputs is a release's digest or, failing that, its error: one that was there before is not a change.
func inputs(planner *plan.Planner, r *config.Release) string {
	digest, err := planner.InputDigest(r)
	if err != nil {
		return err.Error()
	}
	return digest
}
