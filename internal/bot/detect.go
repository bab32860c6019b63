package bot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// detect lists the clusters that need a job for this event, without reaching any of them.
func detect(ctx context.Context, j *job) (publish.Outcome, error) {
	e := j.event
	if e.Name != github.EventMergeGroup && e.Pull.Number == 0 {
		// Only a cluster knows whether it is behind the default branch.
		return detectAll(ctx, j)
	}
	pull := github.Pull{Head: e.After, Base: e.DefaultBranch}
	base := e.Before
	if e.Pull.Number != 0 {
		var err error
		if pull, err = j.api.Pull(ctx, e.Pull.Number); err != nil {
			return publish.Outcome{}, err
		}
		base = "refs/heads/" + pull.Base
	}
	p, err := j.git.Propose(ctx, base, pull.Head)
	if err != nil {
		// Each cluster's job will report the error, if the default branch says which there are.
		if o, allErr := detectAll(ctx, j); allErr == nil {
			return o, nil
		}
		return publish.Outcome{}, err
	}
	clusters := slices.Sorted(maps.Keys(p.Config.Clusters))
	if e.Name == github.EventComment || pull.Untrusted() || e.Action == "closed" {
		return needJobs(clusters), nil
	}
	needed, err := neededClusters(ctx, j, pull, p)
	if err != nil {
		return publish.Outcome{}, err
	}
	suffix, err := statusSuffix(ctx, j, pull)
	o := needJobs(slices.Sorted(maps.Keys(needed)))
	// The other clusters get no job, and their statuses may be required.
	for _, cluster := range clusters {
		if !needed[cluster] {
			idle := namedPullPlan(pull, j.layout.ForCluster(cluster), suffix)
			o.Statuses = append(o.Statuses, idle.statuses(report.Page{Plan: &result.Plan{}}, publish.Stamp{})...)
		}
	}
	return o, err
}

// neededClusters returns the clusters that a proposal touches, and those with a plan to keep current.
func neededClusters(ctx context.Context, j *job, pull github.Pull, p *checkout.Proposal) (map[string]bool, error) {
	needed := map[string]bool{}
	for key, touched := range checkout.Touched(j.reader(p.Before), j.reader(p.Config)) {
		if touched {
			needed[key.Cluster] = true
		}
	}
	if pull.Number == 0 {
		return needed, nil
	}
	thread, err := publish.ReadThread(ctx, j.api, pull.Number)
	if err != nil {
		return nil, err
	}
	for cluster := range p.Config.Clusters {
		if thread.Find(j.layout.ForCluster(cluster).Marker(publish.KindPlan)) != nil {
			needed[cluster] = true
		}
	}
	return needed, nil
}

func detectAll(ctx context.Context, j *job) (publish.Outcome, error) {
	_, cfg, err := j.git.Tip(ctx)
	if err != nil {
		return publish.Outcome{}, err
	}
	return needJobs(slices.Sorted(maps.Keys(cfg.Clusters))), nil
}

func needJobs(clusters []string) publish.Outcome {
	return publish.Outcome{
		Log:     fmt.Sprintf("Clusters that need a job: [%s]", strings.Join(clusters, ", ")),
		Outputs: publish.Outputs{Clusters: clusters},
	}
}
