package publish

import (
	"encoding/json"
	"errors"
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
	KindPlan   = "plan"
	KindReply  = "reply"
	KindMerged = "merged"
	KindClosed = "closed"
	KindDrift  = "drift"
)

// Marker says what a comment is. Anyone with write permission can edit it, so it only ever narrows
// what an apply does.
type Marker struct {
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
	// comment's latest edit. It can be edited, so /apply checks it against GitHub's own records.
	Since int64 `json:"since,omitempty"`
	// Releases are keyed by cluster/namespace/name.
	Releases map[string]Entry `json:"releases,omitempty"`
	// Cut is true when a release that has something to apply did not fit.
	Cut bool `json:"cut,omitempty"`
}

// Entry is what a plan showed of one release.
type Entry struct {
	// ID is the plan id; empty when there is nothing left to apply.
	ID       string `json:"id,omitempty"`
	Inputs   string `json:"inputs,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Render is the start of the public render's digest. Markers of earlier versions lack it.
	Render string `json:"render,omitempty"`
	// Given is the start of the digest of the job's inputs, for a release that uses any.
	Given string `json:"given,omitempty"`
	// Kept lists the objects that the plan showed as left in the cluster.
	Kept string `json:"kept,omitempty"`
	// Version and Digest pin a remote chart.
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// Reviewed returns the entry in the form in which plans are compared.
func (e Entry) Reviewed() result.Reviewed {
	return result.Reviewed{ID: e.ID, InputDigest: e.Inputs, ChartDigest: e.Digest, RenderDigest: e.Render, JobInputs: e.Given, Revision: e.Revision, Kept: e.Kept}
}

// HasInputs reports whether the entry was planned from the inputs with a digest.
func (e Entry) HasInputs(digest string) bool { return e.Inputs == abridge(digest) }

// String returns the marker's line. Releases that do not fit are left out, the settled ones first.
func (m Marker) String() string {
	sorted := slices.Sorted(maps.Keys(m.Releases))
	slices.SortStableFunc(sorted, func(a, b string) int { return len(m.Releases[b].ID) - len(m.Releases[a].ID) })
	for all, keys := m.Releases, sorted; ; keys = keys[:len(keys)*9/10] {
		m.Releases = map[string]Entry{}
		for _, key := range keys {
			m.Releases[key] = all[key]
		}
		m.Cut = m.Cut || (len(keys) < len(sorted) && all[sorted[len(keys)]].ID != "")
		// Marshal escapes "<", ">" and line breaks, so no value can end the HTML comment. It cannot
		// fail on strings and numbers.
		data, _ := json.Marshal(m)
		if len(data) <= markerLimit || len(keys) == 0 {
			return markerStart + string(data) + markerEnd
		}
	}
}

// ParseMarker reads the marker at the very start of a body, where no chart's text can be.
func ParseMarker(body string) (m Marker, ok bool) {
	line, _, _ := strings.Cut(body, "\n")
	line, starts := strings.CutPrefix(strings.TrimSuffix(line, "\r"), markerStart)
	line, ends := strings.CutSuffix(line, markerEnd)
	if !starts || !ends || json.Unmarshal([]byte(line), &m) != nil || m.Kind == "" {
		return Marker{}, false
	}
	return m, true
}

// Same reports whether two markers stand for one comment.
func (m Marker) Same(other Marker) bool {
	return m.Kind == other.Kind && m.Config == other.Config && m.Cluster == other.Cluster &&
		m.To == other.To && m.Attempt == other.Attempt
}

// Lists reports whether the marker has an entry for a release.
func (m Marker) Lists(key config.Key) bool {
	_, ok := m.Releases[key.String()]
	return ok
}

// Pending reports whether the marker's plan has anything left to apply.
func (m Marker) Pending() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Releases)), func(e Entry) bool { return e.ID != "" })
}

// within reports whether m offers nothing to apply that an earlier marker did not.
func (m Marker) within(earlier Marker) bool {
	for key, r := range m.Releases {
		if r.ID != "" && earlier.Releases[key].Reviewed().Check(r.Reviewed()) != nil {
			return false
		}
	}
	return m.Head == earlier.Head
}

// Record notes the releases of a plan or a result. One that has an error keeps what was noted before.
func (m *Marker) Record(cfg *config.Config, releases []*result.Release) {
	m.Releases = maps.Clone(m.Releases)
	if m.Releases == nil {
		m.Releases = map[string]Entry{}
	}
	for _, r := range releases {
		wanted := cfg.Release(r.Key())
		if wanted == nil || len(r.Errors) > 0 {
			continue
		}
		entry := Entry{Inputs: abridge(r.InputDigest), Revision: r.Reviewed().Revision}
		entry.Given = fmt.Sprintf("%.16s", r.JobInputsDigest())
		switch {
		case r.Result == result.Applied && r.Metadata.Revision != nil:
			entry.Revision = *r.Metadata.Revision
		case r.Result == "" && r.Changed():
			entry.ID, entry.Kept = r.ID, r.Reviewed().Kept
			entry.Render = fmt.Sprintf("%.16s", r.RenderDigest)
			if !wanted.LocalChart() {
				entry.Version, entry.Digest = r.Chart.Version, r.Chart.Digest
			}
		}
		m.Releases[r.Key().String()] = entry
	}
}

func abridge(digest string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(digest, "sha256:")) }

// Check returns nil if a release's fresh plan does what the marker's plan showed. Otherwise the error
// says, as a clause, how they differ.
func (m Marker) Check(r *result.Release) error {
	if !m.Lists(r.Key()) {
		return errors.New("it was not in the reviewed plan")
	}
	return m.Releases[r.Key().String()].Reviewed().Check(r.Reviewed())
}
