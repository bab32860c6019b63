package publish

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/result"
)

// Outputs are the step's outputs. They are written whatever the event, so that fromJSON never fails.
type Outputs struct {
	Plan *result.Plan
	// Clusters are listed beside those that the plan changes.
	Clusters []string
	// Commit is the commit of the default branch that the next cluster's job may apply.
	Commit string
	// Inputs are the lines of NAME=value that it may apply with it.
	Inputs string
}

type releaseOutput struct {
	Action   result.Action   `json:"action"`
	Result   result.Result   `json:"result,omitempty"`
	Chart    result.Chart    `json:"chart"`
	Metadata result.Metadata `json:"metadata"`
}

func (o Outputs) write(runner *github.Runner) error {
	if o.Plan == nil {
		o.Plan = &result.Plan{}
	}
	releases := map[string]releaseOutput{}
	clusters := append([]string{}, o.Clusters...)
	for _, r := range o.Plan.Releases {
		metadata := r.Metadata
		metadata.Values, metadata.Notes = nil, ""
		releases[r.Key().String()] = releaseOutput{Action: r.Action, Result: r.Result, Chart: r.Chart, Metadata: metadata}
		if r.Result == result.Applied || (r.Result == "" && r.Changed()) {
			clusters = append(clusters, r.Cluster)
		}
	}
	slices.Sort(clusters)
	releasesJSON, releasesErr := json.Marshal(releases)
	clustersJSON, clustersErr := json.Marshal(slices.Compact(clusters))
	return errors.Join(releasesErr, clustersErr,
		runner.SetOutput("changed", strconv.FormatBool(len(clusters) > 0)),
		runner.SetOutput("plan-id", o.Plan.ID),
		runner.SetOutput("commit", o.Commit),
		runner.SetOutput("inputs", o.Inputs),
		runner.SetOutput("clusters", string(clustersJSON)),
		runner.SetOutput("releases", string(releasesJSON)))
}
