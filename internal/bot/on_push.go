package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// onPush applies the default branch and reports on the merged pull requests.
func onPush(ctx context.Context, j *job) (publish.Outcome, error) {
	if err := awaitMerges(ctx, j); err != nil {
		return publish.Outcome{}, err
	}
	var merged *mergedPulls
	c := converge(ctx, j, func(commit string, cfg *config.Config) (g goal, err error) {
		if merged, err = findMerged(ctx, j, commit); err != nil {
			return g, err
		}
		g = goal{pull: merged.as(commit), reviewed: merged.reviewed, promotes: true}
		g.changed = func(planner *plan.Planner) map[config.Key]bool {
			return checkout.Touched(j.reader(beforePush(ctx, j)), planner)
		}
		g.releases, err = j.releases(cfg)
		return g, err
	})
	if c.result == nil && errors.Is(c.err, errOvertaken) {
		return c.nothing(), nil
	}
	if errors.Is(c.err, checkout.ErrNoConfig) && addsWorkflow(ctx, j) {
		return publish.Nothing("this push adds the workflow; now open a pull request that adds " + j.opts.Config), nil
	}
	ctx = context.WithoutCancel(ctx)
	o := c.outcome(j)
	if merged == nil {
		var err error
		merged, err = findMerged(ctx, j, j.event.After)
		o.Warnings = append(o.Warnings, err)
	}
	if c.result != nil {
		o.Page.Notes = append(o.Page.Notes, merged.departures(c.result)...)
	}
	if j.opts.Mode == ModePlan {
		return o, nil
	}
	o.Statuses = append(o.Statuses, publish.Verdict(j.event.After, j.layout.Context(publish.StatusApply), *o.Page))
	for _, pull := range merged.pulls {
		comments, err := mergeReport(ctx, j, pull, c, *o.Page)
		o.Comments = append(o.Comments, comments...)
		o.Warnings = append(o.Warnings, err, endHolds(ctx, c, pull.Number))
	}
	return o, nil
}

// addsWorkflow reports whether the push is the one that makes the default branch run helmbot. That has to
// come before the config, if the config's pull request is to be planned.
func addsWorkflow(ctx context.Context, j *job) bool {
	runsHelmbot := func(commit string) bool {
		root, err := j.git.Files(ctx, commit)
		return err == nil && adopt.ScanWorkflows(&config.Config{Root: root, Path: j.opts.Config}).RunHelmbot
	}
	return runsHelmbot(j.event.After) && (j.event.Before == "" || !runsHelmbot(j.event.Before))
}

// awaitMerges waits until the API shows as merged the pull requests that the pushed commits name. It can
// lag behind the push by tens of seconds, and until then their plans, pins and holds would be misread.
// A commit message proves nothing, so after a minute the job goes on.
func awaitMerges(ctx context.Context, j *job) error {
	for pause := time.Second; pause < time.Minute; pause *= 2 {
		open, err := j.api.StillOpen(ctx, j.event.Merges)
		open = slices.DeleteFunc(open, func(p github.Pull) bool { return p.Base != j.event.DefaultBranch })
		if err != nil || len(open) == 0 {
			return nil //nolint:nilerr // The search for the merged pull requests meets the same fault, and reports it.
		}
		j.publisher.Log("Waiting for GitHub to show #%d as merged.", open[0].Number)
		if err := kube.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// mergedPulls are the pull requests that a push merged.
type mergedPulls struct {
	pulls []github.Pull
	// reviewed has the releases of all their plans; a later pull request's win.
	reviewed publish.Marker
}

// findMerged finds the pull requests of the push and of the tip, which may be later. It never returns nil.
func findMerged(ctx context.Context, j *job, tip string) (*mergedPulls, error) {
	e := j.event
	pulls, err := j.api.MergedAs(ctx, e.DefaultBranch, e.After, slices.Concat(e.Commits, []string{e.After, tip}))
	m := &mergedPulls{pulls: pulls, reviewed: publish.Marker{Releases: map[string]publish.Entry{}}}
	if err != nil {
		return m, err
	}
	for _, pull := range pulls {
		_, shown, err := j.planComment(ctx, pull.Number)
		if err != nil {
			return m, err
		}
		if shown != nil {
			maps.Copy(m.reviewed.Releases, shown.Marker.Releases)
		}
	}
	return m, nil
}

// as returns the number of the pull request that was merged as a commit, or zero.
func (m *mergedPulls) as(commit string) int {
	for _, pull := range m.pulls {
		if pull.MergeCommit == commit {
			return pull.Number
		}
	}
	return 0
}

// departures says where what was applied is not what the pull requests' plans showed.
func (m *mergedPulls) departures(applied *result.Plan) []string {
	var notes []string
	for _, r := range applied.Releases {
		if err := m.reviewed.Check(r); err != nil && len(m.pulls) > 0 && r.Result == result.Applied {
			notes = append(notes, fmt.Sprintf("%s differs from what was reviewed: %v. The job summary has its diff.", access.Name(r.Key()), err))
		}
	}
	return notes
}

// beforePush returns the config that the push replaced, or nil if that cannot be had.
func beforePush(ctx context.Context, j *job) *config.Config {
	if j.event.Before == "" {
		return nil
	}
	cfg, _ := j.git.At(ctx, j.event.Before, "the commit before the push") // Without it, every release counts as changed.
	return cfg
}

// mergeReport fills in the real values in a merged pull request's plan, and says how the deploy went.
func mergeReport(ctx context.Context, j *job, pull github.Pull, c converged, page report.Page) (comments []publish.Comment, _ error) {
	thread, shown, err := j.planComment(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	var reviewed publish.Marker
	if shown != nil {
		reviewed = shown.Marker
	}
	planned := func(r *result.Release) bool { return reviewed.Lists(r.Key()) }
	acted := func(r *result.Release) bool { return r.Result != result.Unchanged }
	news := page.Failed()
	if c.result != nil {
		page.Plan = c.result.Only(func(r *result.Release) bool { return planned(r) || acted(r) })
		news = news || slices.ContainsFunc(c.result.Releases, acted)
		if reviewed.Pending() {
			filled := j.layout.Page("Helm plan", c.result.Only(planned))
			filled.Context = fmt.Sprintf("Merged into %s; shown as applied at %s.", j.layout.Branch(), publish.Short(c.commit))
			reviewed.Record(c.planner.Config, filled.Plan.Releases)
			comments = append(comments, publish.Comment{Thread: thread, Marker: reviewed, Body: filled.Render})
		}
	}
	m := j.layout.Marker(publish.KindMerged)
	switch old := thread.Find(m); {
	case news:
	case old == nil && len(page.Plan.Releases) == 0:
		return comments, nil
	case old != nil && !old.Marker.Failed:
		return comments, nil // A re-run that finds nothing to do leaves the first report as it is.
	}
	m.Failed = page.Failed()
	page.Brief = true
	if m.Failed {
		page.Footer = j.layout.Footer("**Next:** remove the cause and run the job again, or merge a fix.")
	}
	return append(comments, publish.Comment{Thread: thread, Marker: m, Body: page.Render}), nil
}

// endHolds drops the holds of a merged pull request, so that later runs need not ask GitHub about it.
func endHolds(ctx context.Context, c converged, number int) error {
	if c.result == nil {
		return nil
	}
	var errs []error
	for _, r := range c.result.Releases {
		if access.HeldBy(r) == number && r.Result == result.Unchanged {
			errs = append(errs, apply.Unhold(ctx, c.planner, r.Key()))
		}
	}
	return errors.Join(errs...)
}
