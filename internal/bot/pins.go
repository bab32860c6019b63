package bot

import (
	"context"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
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
func (b *Bot) pins(ctx context.Context, cfg *config.Config, m marker) map[config.Key]charts.Pin {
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
	pins := map[config.Key]charts.Pin{}
	for _, r := range reader.Status(ctx, pinned).Releases {
		was := m.Releases[r.Key().String()]
		if deployedSince := revision(r) != was.Revision && runs(r, was.Inputs); !deployedSince {
			pins[r.Key()] = charts.Pin{Version: was.Version, Digest: was.Digest}
		}
	}
	return pins
}

// runs reports whether a release is deployed, successfully, from inputs with an abridged digest.
func runs(r *result.Release, inputs string) bool {
	return r.Deployed != nil && r.Deployed.Status == "deployed" && abridge(r.Deployed.InputDigest) == inputs
}

// earlierPins looks in recently merged pull requests for the reviewed versions of remote charts that
// a plan would deploy unpinned: the job of the merge that asked for them may be late, or have failed.
func (b *Bot) earlierPins(ctx context.Context, planner *plan.Planner, planned *result.Plan) (map[config.Key]charts.Pin, error) {
	const lookBack = 20
	wanted := map[string]string{}
	for _, r := range planned.Releases {
		_, pinned := planner.Pins[r.Key()]
		inputs, loads := abridge(r.InputDigest), r.Action == result.Install || r.Action == result.Upgrade
		if loads && !pinned && !runs(r, inputs) && !planner.Config.Release(r.Key()).LocalChart() {
			wanted[r.Key().String()] = inputs
		}
	}
	if len(wanted) == 0 || planner.UpdateCharts {
		return nil, nil
	}
	pulls, err := b.api.RecentlyClosed(ctx, b.job.Event.DefaultBranch)
	if err != nil {
		return nil, err
	}
	pulls = slices.DeleteFunc(pulls, func(p github.Pull) bool { return !p.Merged })
	found := marker{Releases: map[string]reviewed{}}
	for i := 0; i < min(len(pulls), lookBack) && len(wanted) > 0; i++ {
		shown, err := b.shownPlan(ctx, pulls[i].Number)
		if err != nil {
			return nil, err
		}
		for key, inputs := range wanted {
			if was := shown.Releases[key]; was.Inputs == inputs {
				found.Releases[key] = was
				delete(wanted, key)
			}
		}
	}
	return b.pins(ctx, planner.Config, found), nil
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
