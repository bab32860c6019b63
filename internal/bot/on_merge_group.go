package bot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// onMergeGroup checks what a merge queue is about to merge. It never applies.
//
// The queue runs the workflow of the queued commit, which the pull request can edit. So by default that
// job has no credentials, and in ModeQueue only the repository is checked. Other modes plan.
func onMergeGroup(ctx context.Context, j *job) (publish.Outcome, error) {
	page := j.layout.Page("Helm plan", nil)
	page.Context = fmt.Sprintf("Merge queue commit %s.", publish.Short(j.event.After))
	layouts := []publish.Layout{j.layout}
	p, err := j.git.Propose(ctx, j.event.Before, j.event.After)
	switch {
	case j.opts.Mode == ModeQueue:
		layouts = append(layouts, clusterLayouts(ctx, j)...)
		if err == nil {
			page.Plan = unreadable(j, p)
		}
	case err == nil:
		var v *preview
		if v, err = newPreview(ctx, j, github.Pull{}, p, nil); err == nil {
			page.Plan = v.all.Only(v.owns)
		}
	}
	page.Problems = publish.Problems(err)
	o := publish.Outcome{Page: &page, Outputs: publish.Outputs{Plan: page.Plan}}
	for _, layout := range layouts {
		o.Statuses = append(o.Statuses, queueStatuses(j, layout, page)...)
	}
	if j.opts.Mode == ModeQueue && !page.Failed() {
		o.Page = nil
		o.Notice = j.layout.Notice("✅ "+j.layout.Title("Merge queue"), page.Context+" Its config and inputs are valid. This job reaches no cluster.")
	}
	return o, nil
}

// queueStatuses returns both statuses, as the queue waits for every required one.
func queueStatuses(j *job, layout publish.Layout, page report.Page) []publish.Status {
	planned := publish.Verdict(j.event.After, layout.Context(publish.StatusPlan), page)
	if j.opts.Mode == ModeQueue && !page.Failed() {
		planned.Description = "valid; the pull request has the plan"
	}
	return []publish.Status{planned, {
		Commit: j.event.After, Context: layout.Context(publish.StatusApply), State: github.Success, Description: "the merge applies what is left",
	}}
}

// clusterLayouts returns the layouts that jobs for single clusters would have. Which of the statuses
// a repository requires cannot be known here, so one job stands in for them all.
func clusterLayouts(ctx context.Context, j *job) []publish.Layout {
	_, cfg, err := j.git.Tip(ctx)
	if err != nil || j.opts.Cluster != "" || len(cfg.Clusters) < 2 {
		return nil // The queued commit may be what repairs the config, or adds it.
	}
	var layouts []publish.Layout
	for _, cluster := range slices.Sorted(maps.Keys(cfg.Clusters)) {
		layouts = append(layouts, j.layout.ForCluster(cluster))
	}
	return layouts
}

// unreadable returns the releases that a proposal changes and whose inputs cannot be read, each with its error.
func unreadable(j *job, p *checkout.Proposal) *result.Plan {
	reader := j.reader(p.Config)
	touched := checkout.Touched(j.reader(p.Before), reader)
	var failed []*result.Release
	for _, r := range p.Config.Releases {
		if _, err := reader.InputDigest(r); err != nil && touched[r.Key()] && j.covers(r.Cluster) {
			entry := result.NewRelease(r.Key())
			entry.Errors = []result.Finding{{Code: result.CodeInput, Message: err.Error()}}
			failed = append(failed, entry)
		}
	}
	return result.New(failed)
}
