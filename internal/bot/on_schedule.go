package bot

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/plan"
)

// onSchedule compares the clusters with the default branch, and keeps one issue about the difference.
// It opens that only for drift, and closes it only when all is known to be well.
func onSchedule(ctx context.Context, j *job) (publish.Outcome, error) {
	commit, cfg, err := j.git.Tip(ctx)
	if err != nil {
		return publish.Outcome{}, err
	}
	releases, err := j.releases(cfg)
	if err != nil {
		return publish.Outcome{}, err
	}
	opts := j.planning(cfg, plan.Origin{Commit: commit})
	opts.Drift = true
	planned, notes, err := planAroundHolds(ctx, j, plan.New(opts), goal{releases: releases})
	if err != nil {
		return publish.Outcome{}, err
	}
	page := j.layout.Page("Helm drift", planned.Only(access.Outstanding))
	page.Context = fmt.Sprintf("Compared with %s at %s.", j.layout.Branch(), publish.Short(commit))
	page.Notes = notes
	page.Footer = fmt.Sprintf("<sub>helmbot · [job](%s)</sub>", j.run.RunURL)
	allWell := len(page.Plan.Releases) == 0
	if !allWell {
		page.Footer = "**To repair:** run the workflow by hand with `drift` on. **To keep a change:** put it in the repository. " +
			"This issue closes when the drift is gone.\n\n" + page.Footer
	}
	issue := publish.Issue{
		Marker: j.layout.Marker(publish.KindDrift), Title: "Helm releases have drifted", Body: page.Render,
		Open: page.Plan.Changed(), Close: allWell,
	}
	if j.layout.Name != "" {
		issue.Title += " on " + j.layout.Name
	}
	return publish.Outcome{Page: &page, Issue: &issue, Outputs: publish.Outputs{Plan: page.Plan}}, nil
}
