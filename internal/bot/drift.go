package bot

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
)

// onSchedule compares the clusters with the default branch, and keeps one issue about the difference.
func (b *Bot) onSchedule(ctx context.Context) error {
	commit, cfg, err := b.loadTip(ctx)
	if err != nil {
		return err
	}
	releases, err := cfg.Select(nil, nil, b.opts.Cluster)
	if err != nil {
		return err
	}
	opts := b.planning(cfg, plan.Origin{Commit: commit})
	opts.Drift = true
	planned, notes, err := b.planAroundHolds(ctx, plan.New(opts), goal{releases: releases, named: selection{}.named})
	if err != nil {
		return err
	}
	page := b.page("Helm drift", planned.Only(outstanding))
	page.Context, page.Notes = fmt.Sprintf("Compared with %s at %s.", b.branch(), short(commit)), notes
	page.Footer = fmt.Sprintf("<sub>helmbot · [job](%s)</sub>", b.job.RunURL)
	if len(page.Plan.Releases) > 0 {
		page.Footer = "**To repair:** run the workflow by hand with `drift` on. **To keep a change:** put it in the repository. " +
			"This issue closes when the drift is gone.\n\n" + page.Footer
	}
	b.show(page)
	b.outputs.plan = page.Plan
	if err := b.keepDriftIssue(ctx, page); err != nil {
		return err
	}
	return outcome(page)
}

// keepDriftIssue opens an issue only for drift, and closes it only when all is known to be well.
func (b *Bot) keepDriftIssue(ctx context.Context, page report.Page) error {
	m := b.marker(kindDrift)
	issue, err := b.api.OwnIssue(ctx, func(body string) bool {
		theirs, ok := parseMarker(body)
		return ok && theirs.same(m)
	})
	if err != nil {
		return err
	}
	title := "Helm releases have drifted"
	if b.opts.Name != "" {
		title += " on " + b.opts.Name
	}
	switch {
	case issue != nil:
		err = b.api.EditIssue(ctx, github.Issue{Number: issue.Number, Title: title, Body: body(m, page.Render)}, len(page.Plan.Releases) == 0)
	case page.Plan.Changed():
		_, err = b.api.OpenIssue(ctx, title, body(m, page.Render))
	}
	return err
}
