package bot

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/result"
)

func TestOnlyWhatAClusterRunsIsPromoted(t *testing.T) {
	release := func(outcome result.Result, value string, paused bool) *result.Release {
		return &result.Release{Result: outcome, Deployed: &result.Deployed{ChangedOutside: paused}, Inputs: []result.Input{{Name: "TAG", Value: value}, {Name: "KEPT", Value: "k"}}}
	}
	for name, tt := range map[string]struct {
		releases []*result.Release
		want     string
	}{
		"applied":          {[]*result.Release{release(result.Applied, "v2", true), release(result.Unchanged, "v2", false)}, "TAG=v2"},
		"a newer one runs": {[]*result.Release{release(result.Unchanged, "v3", false)}, "TAG=v3"},
		"used only later":  {nil, "TAG=v2"},
		"failed":           {[]*result.Release{release(result.Applied, "v2", false), release(result.Failed, "v2", false)}, ""},
		"rolled back":      {[]*result.Release{release(result.Unchanged, "v2", true)}, ""},
		"two values":       {[]*result.Release{release(result.Applied, "v2", false), release(result.Unchanged, "v3", false)}, ""},
		"only planned":     {[]*result.Release{release("", "v2", false)}, ""},
	} {
		assert.Equal(t, tt.want, promotedInputs(config.Inputs{"TAG": "v2"}, &result.Plan{Releases: tt.releases}), name)
	}
}
