package apply

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/OWNER/helmbot/internal/result"
)

// Saved is a plan in a file. It holds public text only, and can only narrow what an apply does.
type Saved struct {
	*result.Plan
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
	case saved.FormatVersion > result.FormatVersion:
		return saved, fmt.Errorf("%s was saved by a newer helmbot (format %d); upgrade this one", path, saved.FormatVersion)
	}
	for _, r := range saved.Releases {
		if r == nil || len(r.Errors) > 0 {
			return saved, fmt.Errorf("the plan in %s has errors; fix them and plan again", path)
		}
	}
	return saved, nil
}
