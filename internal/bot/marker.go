package bot

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/result"
)

// A marker is the first line of everything the bot posts. It is a stored format, described in
// docs/commands.md: fields may be added, and any other change needs a new version.
const (
	markerStart = "<!-- helmbot:v1 "
	markerEnd   = " -->"
	// markerLimit leaves at least half of a comment for people.
	markerLimit = github.BodyLimit / 2
)

// Kinds of marker.
const (
	kindPlan   = "plan"
	kindReply  = "reply"
	kindMerged = "merged"
	kindClosed = "closed"
	kindDrift  = "drift"
)

// marker says what a comment is. Anyone with write permission can edit it, so it only ever narrows
// what an apply does.
type marker struct {
	Kind string `json:"kind"`
	// Config and Cluster say which job wrote it.
	Config  string `json:"config,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// To is the comment that a reply answers, and Attempt tells the answers of re-run jobs apart.
	To      int64 `json:"to,omitempty"`
	Attempt int64 `json:"attempt,omitempty"`
	// Failed is true for a merge's report that shows an error.
	Failed bool `json:"failed,omitempty"`

	// Head is the commit that was planned; empty if none was.
	Head string `json:"head,omitempty"`
	// Since is when this plan was first shown, in Unix seconds on GitHub's clock. Zero means at the
	// comment's latest edit.
	Since int64 `json:"since,omitempty"`
	// Releases are keyed by cluster/namespace/name.
	Releases map[string]reviewed `json:"releases,omitempty"`
	// Cut is true when a release that has something to apply did not fit.
	Cut bool `json:"cut,omitempty"`
}

// reviewed is what a plan showed of one release.
type reviewed struct {
	// ID is the plan id; empty when there is nothing left to apply.
	ID       string `json:"id,omitempty"`
	Inputs   string `json:"inputs,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Version and Digest pin a remote chart.
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

func (b *Bot) marker(kind string) marker {
	return marker{Kind: kind, Config: b.opts.Config, Cluster: b.opts.Cluster}
}

// String returns the marker's line. Releases that do not fit are left out, the settled ones first.
func (m marker) String() string {
	sorted := slices.Sorted(maps.Keys(m.Releases))
	slices.SortStableFunc(sorted, func(a, b string) int { return len(m.Releases[b].ID) - len(m.Releases[a].ID) })
	for all, keys := m.Releases, sorted; ; keys = keys[:len(keys)*9/10] {
		m.Releases = map[string]reviewed{}
		for _, key := range keys {
			m.Releases[key] = all[key]
		}
		m.Cut = m.Cut || len(keys) < len(sorted) && all[sorted[len(keys)]].ID != ""
		// Marshal escapes "<", ">" and line breaks, so no value can end the HTML comment. It cannot
		// fail on strings and numbers.
		data, _ := json.Marshal(m)
		if len(data) <= markerLimit || len(keys) == 0 {
			return markerStart + string(data) + markerEnd
		}
	}
}

// parseMarker reads the marker at the very start of a body, where no chart's text can be.
func parseMarker(body string) (m marker, ok bool) {
	line, _, _ := strings.Cut(body, "\n")
	line, starts := strings.CutPrefix(strings.TrimSuffix(line, "\r"), markerStart)
	line, ends := strings.CutSuffix(line, markerEnd)
	if !starts || !ends || json.Unmarshal([]byte(line), &m) != nil || m.Kind == "" {
		return marker{}, false
	}
	return m, true
}

// same reports whether two markers stand for one comment.
func (m marker) same(other marker) bool {
	return m.Kind == other.Kind && m.Config == other.Config && m.Cluster == other.Cluster &&
		m.To == other.To && m.Attempt == other.Attempt
}

// lists reports whether the marker has an entry for a release.
func (m marker) lists(key config.Key) bool {
	_, ok := m.Releases[key.String()]
	return ok
}

// within reports whether m offers nothing to apply that an earlier marker did not.
func (m marker) within(earlier marker) bool {
	for key, r := range m.Releases {
		if r.ID != "" && r.ID != earlier.Releases[key].ID {
			return false
		}
	}
	return m.Head == earlier.Head
}

// record notes the releases of a plan or a result. One that has an error keeps what was noted before.
func (m *marker) record(cfg *config.Config, releases []*result.Release) {
	m.Releases = maps.Clone(m.Releases)
	if m.Releases == nil {
		m.Releases = map[string]reviewed{}
	}
	for _, r := range releases {
		wanted := cfg.Release(r.Key())
		if wanted == nil || len(r.Errors) > 0 {
			continue
		}
		entry := reviewed{Inputs: abridge(r.InputDigest), Revision: revision(r)}
		switch {
		case r.Result == result.Applied && r.Metadata.Revision != nil:
			entry.Revision = *r.Metadata.Revision
		case r.Result == "" && r.Changed():
			if entry.ID = r.ID; !wanted.LocalChart() {
				entry.Version, entry.Digest = r.Chart.Version, r.Chart.Digest
			}
		}
		m.Releases[r.Key().String()] = entry
	}
}

func abridge(digest string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(digest, "sha256:")) }

// revision is the deployed revision that a plan starts from, or zero.
func revision(r *result.Release) int {
	if r.Deployed == nil {
		return 0
	}
	return r.Deployed.Revision
}

// difference says how a release's fresh plan departs from the reviewed one; empty if it does not.
func (m marker) difference(r *result.Release) string {
	was, ok := m.Releases[r.Key().String()]
	switch {
	case !ok:
		return "it was not in the reviewed plan"
	case was.ID == r.ID:
		return ""
	case was.Inputs != abridge(r.InputDigest):
		return "its chart or values have changed since the plan"
	case was.Revision != revision(r):
		return fmt.Sprintf("its deployed revision has moved from %d to %d since the plan", was.Revision, revision(r))
	case was.ID == "":
		return "the reviewed plan showed no change to it"
	}
	return "its chart's content has changed since the plan"
}
