package bot

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// pins returns the reviewed chart versions that still hold: the release has the reviewed inputs,
// they are not deployed yet, and the config allows the version. So neither a re-run job nor an
// edited comment can choose a chart.
func pins(ctx context.Context, j *job, cfg *config.Config, m publish.Marker) map[config.Key]charts.Pin {
	reader := j.reader(cfg)
	var pinned []*config.Release
	for _, r := range cfg.Releases {
		was := m.Releases[r.Key().String()]
		if was.Version == "" || !j.covers(r.Cluster) || !charts.Allows(r, was.Version) {
			continue
		}
		if digest, err := reader.InputDigest(r); err == nil && was.HasInputs(digest) {
			pinned = append(pinned, r)
		}
	}
	pins := map[config.Key]charts.Pin{}
	for _, r := range reader.Status(ctx, pinned).Releases {
		was := m.Releases[r.Key().String()]
		deployedSince := r.Reviewed().Revision != was.Revision && was.HasInputs(runningInputs(r))
		if !deployedSince {
			pins[r.Key()] = charts.Pin{Version: was.Version, Digest: was.Digest}
		}
	}
	return pins
}

// runningInputs returns the digest of the inputs from which a release was last deployed, if that succeeded.
func runningInputs(r *result.Release) string {
	if r.Deployed == nil || r.Deployed.Status != "deployed" {
		return ""
	}
	return r.Deployed.InputDigest
}

// earlierPins looks in recent pull requests for the reviewed versions of remote charts that a plan would
// deploy unpinned. The job of the merge that asked for them may be late, or have failed.
//
// Open pull requests come last. One that proposes the very inputs that the default branch now has is
// merged, in all likelihood, and the API does not show it yet.
func earlierPins(ctx context.Context, j *job, planner *plan.Planner, planned *result.Plan) (map[config.Key]charts.Pin, error) {
	const lookBack = 20
	wanted := map[string]string{}
	for _, r := range planned.Releases {
		_, pinned := planner.Pins[r.Key()]
		loads := r.Action == result.Install || r.Action == result.Upgrade
		if loads && !pinned && runningInputs(r) != r.InputDigest && !planner.Config.Release(r.Key()).LocalChart() {
			wanted[r.Key().String()] = r.InputDigest
		}
	}
	if len(wanted) == 0 || planner.UpdateCharts {
		return nil, nil
	}
	recent, err := j.api.RecentPulls(ctx, j.event.DefaultBranch)
	if err != nil {
		return nil, err
	}
	merged := slices.DeleteFunc(slices.Clone(recent), func(p github.Pull) bool { return !p.Merged })
	open := slices.DeleteFunc(recent, func(p github.Pull) bool { return !p.Open })
	found := publish.Marker{Releases: map[string]publish.Entry{}}
	for _, pull := range slices.Concat(merged[:min(len(merged), lookBack)], open[:min(len(open), lookBack)]) {
		_, shown, err := j.planComment(ctx, pull.Number)
		if err != nil {
			return nil, err
		}
		for key, inputs := range wanted {
			if shown != nil && shown.Marker.Releases[key].HasInputs(inputs) {
				found.Releases[key] = shown.Marker.Releases[key]
				delete(wanted, key)
			}
		}
		if len(wanted) == 0 {
			break
		}
	}
	return pins(ctx, j, planner.Config, found), nil
}
