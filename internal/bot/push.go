package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// landing is the pull requests that a push merged, and their plans.
type landing struct {
	pulls []github.Pull
	// reviewed has the releases of all their plans; a later pull request's win.
	reviewed marker
}

// onPush applies the default branch and reports on the merged pull requests.
func (b *Bot) onPush(ctx context.Context) error {
	var landed *landing
	c, err := b.converge(ctx, func(commit string, cfg *config.Config) (g goal, err error) {
		if landed, err = b.landing(ctx, commit); err != nil {
			return g, err
		}
		g = goal{reviewed: landed.reviewed, named: selection{}.named}
		if i := slices.IndexFunc(landed.pulls, func(p github.Pull) bool { return p.MergeCommit == commit }); i >= 0 {
			g.origin.PR = landed.pulls[i].Number
		}
		g.required = func(planner *plan.Planner) map[config.Key]bool { return b.touched(b.beforePush(ctx), cfg, planner) }
		g.releases, err = cfg.Select(nil, nil, b.opts.Cluster)
		return g, err
	})
	if c == nil && errors.Is(err, errOvertaken) {
		b.log("Nothing to do: %v.", err)
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	page := b.convergedPage(c, err)
	if landed == nil {
		landed, err = b.landing(ctx, b.job.Event.After)
		b.warn(err)
	}
	if c != nil {
		page.Notes = append(page.Notes, landed.departures(c.result)...)
	}
	b.show(page)
	if b.opts.Mode == ModePlan {
		return outcome(page)
	}
	b.warn(b.setStatus(ctx, b.job.Event.After, statusOf(statusApply, page, "")))
	for _, pull := range landed.pulls {
		b.warn(b.reportMerge(ctx, pull, c, page))
		b.warn(endHolds(ctx, c, pull.Number))
	}
	return outcome(page)
}

// landing finds the pull requests of the push and of the tip, which may be later. It is never nil.
func (b *Bot) landing(ctx context.Context, tip string) (*landing, error) {
	e, l := b.job.Event, &landing{reviewed: marker{Releases: map[string]reviewed{}}}
	pulls, err := b.api.MergedAs(ctx, e.DefaultBranch, e.After, slices.Concat(e.Commits, []string{e.After, tip}))
	if l.pulls = pulls; err != nil {
		return l, err
	}
	for _, pull := range pulls {
		shown, err := b.shownPlan(ctx, pull.Number)
		if err != nil {
			return l, err
		}
		maps.Copy(l.reviewed.Releases, shown.Releases)
	}
	return l, nil
}

// beforePush returns the config that the push replaced, or nil if that cannot be had.
func (b *Bot) beforePush(ctx context.Context) *config.Config {
	before := b.job.Event.Before
	if before == "" {
		return nil
	}
	if _, err := b.repo.Fetch(ctx, false, before); err != nil {
		return nil
	}
	cfg, _ := b.load(ctx, before, "the commit before the push")
	return cfg
}

// departures says where what was applied is not what the pull requests' plans showed.
func (l *landing) departures(applied *result.Plan) []string {
	var notes []string
	for _, r := range applied.Releases {
		if why := l.reviewed.difference(r); len(l.pulls) > 0 && why != "" && r.Result == result.Applied {
			notes = append(notes, fmt.Sprintf("%s differs from what was reviewed: %s. The job summary has its diff.", name(r.Key()), why))
		}
	}
	return notes
}

// convergedPage lays out what converge returned, and makes it the job's outputs.
func (b *Bot) convergedPage(c *converged, err error) report.Page {
	page := b.page("Helm apply", nil)
	if b.opts.Mode == ModePlan {
		page = b.page("Helm plan", nil)
	}
	if page.Problems = problems(err); c != nil {
		page.Plan, page.Notes, b.outputs.plan = c.result, c.notes, c.result
		page.Context = fmt.Sprintf("Branch %s at %s.", b.branch(), short(c.commit))
	}
	return page
}

// reportMerge fills in the real values in a merged pull request's plan, and says how the deploy went.
func (b *Bot) reportMerge(ctx context.Context, pull github.Pull, c *converged, page report.Page) error {
	t, err := b.readThread(ctx, pull.Number)
	if err != nil {
		return err
	}
	shown := t.find(b.marker(kindPlan))
	planned := func(r *result.Release) bool {
		return shown != nil && shown.marker.Releases[r.Key().String()] != reviewed{}
	}
	acted := func(r *result.Release) bool { return r.Result != result.Unchanged }
	news := page.Failed()
	if c != nil {
		page.Plan = c.result.Only(func(r *result.Release) bool { return planned(r) || acted(r) })
		news = news || slices.ContainsFunc(c.result.Releases, acted)
		if shown != nil && slices.ContainsFunc(slices.Collect(maps.Values(shown.marker.Releases)), func(r reviewed) bool { return r.ID != "" }) {
			filled, m := b.page("Helm plan", c.result.Only(planned)), shown.marker
			filled.Context = fmt.Sprintf("Merged into %s; shown as applied at %s.", b.branch(), short(c.commit))
			m.record(c.config, filled.Plan.Releases)
			_, err = t.put(ctx, m, filled.Render)
		}
	}
	m := b.marker(kindMerged)
	// A re-run that finds nothing to do leaves the first report standing.
	if old := t.find(m); !news && (old == nil && len(page.Plan.Releases) == 0 || old != nil && !old.marker.Failed) {
		return err
	}
	if m.Failed, page.Brief = page.Failed(), true; m.Failed {
		page.Footer = b.footer("**Next:** remove the cause and run the job again, or merge a fix.")
	}
	_, putErr := t.put(ctx, m, page.Render)
	return errors.Join(err, putErr)
}

// endHolds drops the holds of a merged pull request, so that later runs need not ask GitHub about it.
func endHolds(ctx context.Context, c *converged, number int) error {
	if c == nil {
		return nil
	}
	var errs []error
	for _, r := range c.result.Releases {
		if heldBy(r) == number && r.Result == result.Unchanged {
			errs = append(errs, apply.Unhold(ctx, c.planner, r.Key()))
		}
	}
	return errors.Join(errs...)
}

// onDispatch applies the default branch at a person's request.
func (b *Bot) onDispatch(ctx context.Context) error {
	if b.job.Ref != b.defaultRef() {
		return fmt.Errorf("the workflow was started on %s, and only %s is deployed; start it there", b.job.Ref, b.job.Event.DefaultBranch)
	}
	c, err := b.converge(ctx, func(_ string, cfg *config.Config) (goal, error) {
		asked, err := b.pick(b.opts.Releases, cfg, nil)
		if err != nil {
			return goal{}, err
		}
		releases, err := cfg.Select(nil, nil, b.opts.Cluster)
		releases = slices.DeleteFunc(releases, func(r *config.Release) bool { return !asked.includes(r.Key()) })
		return goal{releases: releases, named: asked.named}, err
	})
	if errors.Is(err, errElsewhere) {
		b.log("Nothing to do: %v.", err)
		return nil
	}
	page := b.convergedPage(c, err)
	b.show(page)
	if c != nil && b.opts.Mode != ModePlan && len(b.opts.Releases) == 0 {
		b.warn(b.setStatus(context.WithoutCancel(ctx), c.commit, statusOf(statusApply, page, "")))
	}
	return outcome(page)
}
