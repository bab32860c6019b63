package apply

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
)

// Reviewed is what a release's plan was made from. ID is empty if it had no changes.
type Reviewed struct {
	ID, InputDigest, ChartDigest string
	Revision                     int
}

// Review returns what a release's plan was made from.
func Review(r *plan.Release) Reviewed {
	reviewed := Reviewed{ID: r.ID, InputDigest: r.InputDigest, ChartDigest: r.Chart.Digest}
	if r.Deployed != nil {
		reviewed.Revision = r.Deployed.Revision
	}
	return reviewed
}

// ReviewAll returns what each release of a plan was made from.
func ReviewAll(p *plan.Plan) map[config.Key]Reviewed {
	all := map[config.Key]Reviewed{}
	for _, r := range p.Releases {
		all[r.Key()] = Review(r)
	}
	return all
}

// verify refuses a release whose plan is not the one that was reviewed, and says what has moved.
func (r *run) verify(current *plan.Release) error {
	was, reviewed := r.Reviewed[current.Key()]
	now := Review(current)
	switch {
	case r.Reviewed == nil, was.ID == now.ID, len(current.Errors) > 0 && now.ID == "":
		return nil
	case !reviewed:
		return finding(plan.CodeStale, "the reviewed plan does not have this change; plan again")
	}
	var moved []string
	if was.InputDigest != now.InputDigest {
		moved = append(moved, "its inputs have changed (chart, values or options)")
	} else if was.ID != "" && now.ID != "" && was.ChartDigest != now.ChartDigest {
		moved = append(moved, "its chart's content has changed")
	}
	if was.Revision != now.Revision {
		moved = append(moved, fmt.Sprintf("the deployed revision moved from %d to %d", was.Revision, now.Revision))
	}
	if len(moved) > 0 {
		return finding(plan.CodeStale, "since the plan, %s; plan again", strings.Join(moved, ", and "))
	}
	// A plan job need not have the secrets, and a rotation changes nothing that was reviewed.
	if now.ID == "" || was.ID == "" && r.planner.OnlyRotated(current) {
		return nil
	}
	return finding(plan.CodeStale, "the reviewed plan does not have this change (%s); plan again", strings.Join(current.Reasons, ", "))
}

// hotfixedSince refuses to overwrite what a person deployed after the plan was made, reviewed or not.
func (r *run) hotfixedSince(planned, fresh *plan.Release) error {
	if was, now := Review(planned).Revision, Review(fresh).Revision; was != now && fresh.Changed() && r.planner.ByPerson(fresh) {
		return finding(plan.CodeStale, "since the plan, someone deployed revision %d by hand; plan again", now)
	}
	return nil
}

// Saved is a plan in a file. It holds public text only, and can only narrow what an apply does.
type Saved struct {
	*plan.Plan
	// Drift and UpdateCharts are the options that the plan was made with.
	Drift        bool `json:"drift,omitempty"`
	UpdateCharts bool `json:"updateCharts,omitempty"`
}

// Save writes the plan to a file.
func (s Saved) Save(path string) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644) //nolint:gosec // a plan is public
}

// Open reads a plan that Save wrote.
func Open(path string) (Saved, error) {
	var saved Saved
	data, err := os.ReadFile(path)
	if err != nil {
		return saved, fmt.Errorf("read the saved plan: %w", err)
	}
	if err := json.Unmarshal(data, &saved); err != nil {
		return saved, fmt.Errorf("%s is not a saved plan: %w", path, err)
	}
	switch {
	case saved.Plan == nil || saved.FormatVersion < 1 || saved.Releases == nil:
		return saved, fmt.Errorf("%s is not a saved plan; make one with: helmbot plan --save FILE", path)
	case saved.FormatVersion > plan.FormatVersion:
		return saved, fmt.Errorf("%s was saved by a newer helmbot (format %d); upgrade this one", path, saved.FormatVersion)
	}
	for _, r := range saved.Releases {
		if r == nil || len(r.Errors) > 0 {
			return saved, fmt.Errorf("the plan in %s has errors; fix them and plan again", path)
		}
	}
	return saved, nil
}
