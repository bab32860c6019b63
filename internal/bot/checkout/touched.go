package checkout

import (
	"reflect"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
)

// Touched returns the releases that differ between two planners' configs: those added or removed, those
// with other inputs or options, and those that take values from any of these. before may be nil.
// It reaches no cluster.
func Touched(before, after *plan.Planner) map[config.Key]bool {
	touched := map[config.Key]bool{}
	earlier := &config.Config{}
	if before != nil {
		earlier = before.Config
	}
	for _, old := range earlier.Releases {
		touched[old.Key()] = true
	}
	for _, r := range after.Config.Releases {
		old := earlier.Release(r.Key())
		touched[r.Key()] = old == nil || !reflect.DeepEqual(old.Options, r.Options) || inputs(before, old) != inputs(after, r)
	}
	for grown := true; grown; {
		grown = false
		for _, r := range after.Config.Releases {
			for _, from := range r.FromReleases {
				if touched[from.Source] && !touched[r.Key()] {
					touched[r.Key()] = true
					grown = true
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
