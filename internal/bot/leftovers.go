package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// leftovers are the releases that a pull request applied and nothing has replaced since.
type leftovers struct {
	releases []*result.Release
	// planner has the default branch's config. Without one there, it has the pull request's, and first is true.
	planner *plan.Planner
	first   bool
}

// findLeftovers returns the leftovers on the job's clusters, narrowed to names if there are any.
func findLeftovers(ctx context.Context, j *job, pull github.Pull, names []string) (*leftovers, error) {
	_, cfg, err := j.git.Tip(ctx)
	first := errors.Is(err, checkout.ErrNoConfig)
	if first {
		if cfg, err = j.git.At(ctx, pull.Head, "the pull request"); err == nil {
			cfg.Trust(nil)
		}
	}
	if err != nil {
		return nil, err
	}
	l := &leftovers{planner: j.reader(cfg), first: first}
	var keys []config.Key
	for _, cluster := range slices.Sorted(maps.Keys(cfg.Clusters)) {
		if !j.covers(cluster) {
			continue
		}
		deployed, err := l.planner.Managed(ctx, cluster)
		if err != nil {
			return nil, err
		}
		for _, r := range deployed {
			if access.AppliedBy(r, pull.Number) {
				l.releases = append(l.releases, r)
				keys = append(keys, r.Key())
			}
		}
	}
	asked, err := pick(names, cfg, keys, j.covers)
	l.releases = slices.DeleteFunc(l.releases, func(r *result.Release) bool { return !asked.includes(r.Key()) })
	return l, err
}

// restorable reports whether the default branch has something to deploy in a release's place.
func (l *leftovers) restorable(r *result.Release) bool {
	wanted := l.planner.Config.Release(r.Key())
	return !l.first && wanted != nil && wanted.State != config.StateAbsent
}

// unrestorable says what becomes of a leftover that is not restorable.
func unrestorable(j *job) string {
	return fmt.Sprintf("There is no such release on %s, so it keeps running until it is uninstalled.", j.layout.Branch())
}
