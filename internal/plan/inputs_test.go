package plan

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/result"
)

func TestWhichValueAnInputTakes(t *testing.T) {
	// Commits are ordered by their names, and the job runs for commit 2.
	for name, tt := range map[string]struct {
		given, saved string
		deployed     helm.RecordedInput
		want         result.Input
	}{
		"none anywhere":            {want: result.Input{State: result.InputPending}},
		"the job's":                {"b", "", helm.RecordedInput{Value: "a", Commit: "1"}, result.Input{Value: "b", State: result.InputGiven, Commit: "2"}},
		"the deployed one":         {"", "", helm.RecordedInput{Value: "a", Commit: "1"}, result.Input{Value: "a", State: result.InputKept, Commit: "1"}},
		"a saved plan's":           {"", "s", helm.RecordedInput{}, result.Input{Value: "s", State: result.InputGiven, Commit: "2"}},
		"the job's over the saved": {"b", "s", helm.RecordedInput{}, result.Input{Value: "b", State: result.InputGiven, Commit: "2"}},
		"a re-run with another":    {"b", "", helm.RecordedInput{Value: "a", Commit: "2"}, result.Input{Value: "b", State: result.InputGiven, Commit: "2"}},
		"a late job":               {"b", "", helm.RecordedInput{Value: "c", Commit: "3"}, result.Input{Value: "c", State: result.InputNewer, Commit: "3"}},
		"a late job that agrees":   {"c", "", helm.RecordedInput{Value: "c", Commit: "3"}, result.Input{Value: "c", State: result.InputGiven, Commit: "3"}},
	} {
		job := JobInputs{
			Values: config.Inputs{}, Saved: map[config.Key]config.Inputs{{}: {}}, Commit: "2",
			OlderThan: func(_ context.Context, commit string) (bool, error) { return commit > "2", nil },
		}
		require.NoError(t, job.Values.Add("TAG="+tt.given))
		require.NoError(t, job.Saved[config.Key{}].Add("TAG="+tt.saved))
		deployed := map[string]helm.RecordedInput{}
		if tt.deployed.Value != "" {
			deployed["TAG"] = tt.deployed
		}
		got, err := job.resolve(t.Context(), config.Key{}, []string{"TAG"}, deployed, nil)
		require.NoError(t, err)
		tt.want.Name = "TAG"
		assert.Equal(t, []result.Input{tt.want}, got, name)
		if tt.want.State == result.InputNewer {
			got, err = job.resolve(t.Context(), config.Key{}, []string{"TAG"}, nil, deployed)
			require.NoError(t, err)
			assert.Equal(t, []result.Input{tt.want}, got, "%s, after a newer one that failed", name)
		}
	}
}
