package bot

import (
	"context"

	"github.com/Masterminds/semver/v3"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/plan"
)

// planning returns the planner's options for a config. origin needs no Repository.
func (b *Bot) planning(cfg *config.Config, origin plan.Origin) plan.Options {
	opts := b.opts.Planning
	opts.Config, opts.Origin = cfg, origin
	opts.Origin.Repository = git.Identity(b.job.RepositoryURL())
	return opts
}

// reader returns a planner that is not used to apply.
func (b *Bot) reader(cfg *config.Config) *plan.Planner {
	return plan.New(b.planning(cfg, plan.Origin{}))
}

// pins returns the reviewed chart versions that still stand: the release has the reviewed inputs,
// they are not deployed yet, and the config allows the version. So neither a re-run job nor an
// edited comment can choose a chart.
func (b *Bot) pins(ctx context.Context, cfg *config.Config, m marker) map[config.Key]plan.Pin {
	reader := b.reader(cfg)
	var pinned []*config.Release
	for _, r := range cfg.Releases {
		was := m.Releases[r.Key().String()]
		if was.Version == "" || !b.covers(r.Cluster) || !allows(r, was.Version) {
			continue
		}
		if digest, err := reader.InputDigest(r); err == nil && abridge(digest) == was.Inputs {
			pinned = append(pinned, r)
		}
	}
	if len(pinned) == 0 {
		return nil
	}
	pins := map[config.Key]plan.Pin{}
	for _, r := range reader.Status(ctx, pinned).Releases {
		was := m.Releases[r.Key().String()]
		done := r.Deployed != nil && r.Deployed.Revision != was.Revision && abridge(r.Deployed.InputDigest) == was.Inputs
		if was.Version != "" && !done {
			pins[r.Key()] = plan.Pin{Version: was.Version, Digest: was.Digest}
		}
	}
	return pins
}

// allows reports whether a release's version, which may be a range or empty, admits an exact one.
func allows(r *config.Release, version string) bool {
	exact, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	if r.Version == "" {
		return exact.Prerelease() == "" || r.Devel
	}
	within, err := semver.NewConstraint(r.Version)
	if err != nil {
		return false
	}
	within.IncludePrerelease = r.Devel
	return within.Check(exact)
}
