package bot

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/result"
)

// olderThan returns a test of whether a job's commit is in the history of another. It is safe for concurrent use.
func olderThan(repo *git.Repo, own string) func(context.Context, string) (bool, error) {
	var known memo.Map[string, bool]
	var fetching sync.Mutex
	return func(ctx context.Context, other string) (bool, error) {
		return known.Get(ctx, other, func() (bool, error) {
			fetching.Lock()
			defer fetching.Unlock()
			return repo.IsAncestor(ctx, own, other)
		})
	}
}

// promotedInputs returns, as lines of NAME=value, the inputs that the next cluster's job may take: the job's own,
// with the values that this cluster runs after an apply. An input is left out if a release that uses it has
// failed or is paused, or if two run different values.
func promotedInputs(given config.Inputs, applied *result.Plan) string {
	if applied == nil {
		return ""
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		running, settled := map[string]bool{}, true
		for _, r := range applied.Releases {
			if i := slices.IndexFunc(r.Inputs, func(input result.Input) bool { return input.Name == name }); i >= 0 {
				running[r.Inputs[i].Value] = true
				settled = settled && (r.Result == result.Applied || (r.Result == result.Unchanged && r.Deployed != nil && !r.Deployed.ChangedOutside))
			}
		}
		if len(running) == 0 { // Only later clusters use it.
			running[given[name]] = true
		}
		if settled && len(running) == 1 {
			lines = append(lines, name+"="+slices.Collect(maps.Keys(running))[0])
		}
	}
	return strings.Join(lines, "\n")
}
