package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// Reviewed is what a release's plan was made from.
type Reviewed = result.Reviewed

// Review returns what a release's plan was made from.
func Review(r *plan.Release) Reviewed { return r.Reviewed() }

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
	case r.Reviewed == nil, now.ID == "" && (!reviewed || len(current.Errors) > 0):
		return nil
	case !reviewed:
		return finding(plan.CodeStale, "the reviewed plan does not have this change; plan again")
	}
	switch err := was.Check(now); {
	case err == nil:
		return nil
	case !errors.Is(err, result.ErrUnplanned):
		return finding(plan.CodeStale, "%v; plan again", err)
	case r.planner.OnlyRotated(current):
		// A plan job need not have the secrets, and a rotation changes nothing that was reviewed.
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
