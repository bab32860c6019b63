package bot

import (
	"errors"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
)

// errElsewhere means that a command is for the job of another cluster, which will answer it.
var errElsewhere = errors.New("the names belong to another cluster's job")

// selection is what the words after a command stand for.
type selection struct{ releases, clusters []string }

// named reports whether a release was asked for by its own name.
func (s selection) named(key config.Key) bool { return slices.ContainsFunc(s.releases, key.Matches) }

// sweeps reports whether the command applies to a cluster as it would without any names.
func (s selection) sweeps(cluster string) bool {
	return len(s.releases)+len(s.clusters) == 0 || slices.Contains(s.clusters, cluster)
}

func (s selection) includes(key config.Key) bool { return s.named(key) || s.sweeps(key.Cluster) }

// pick resolves names among a config's releases and clusters, and some releases outside it. A
// release wins over a cluster of the same name. The error is errElsewhere if the job covers none of them.
func pick(names []string, cfg *config.Config, outside []config.Key, covers func(cluster string) bool) (selection, error) {
	known := slices.Clone(outside)
	for _, r := range cfg.Releases {
		known = append(known, r.Key())
	}
	var s selection
	here := len(names) == 0
	for _, word := range names {
		_, isCluster := cfg.Clusters[word]
		switch {
		case slices.ContainsFunc(known, func(key config.Key) bool { return key.Matches(word) }):
			s.releases = append(s.releases, word)
		case isCluster:
			s.clusters = append(s.clusters, word)
			here = here || covers(word)
		default:
			_, err := cfg.Select([]string{word}, nil, "")
			return s, access.Refuse("Unknown name: %s\n\nOnly names of releases and clusters may follow the command; put other text on the next line.",
				report.Prose(err.Error()))
		}
	}
	if !here && !slices.ContainsFunc(known, func(key config.Key) bool { return s.named(key) && covers(key.Cluster) }) {
		return s, errElsewhere
	}
	return s, nil
}
