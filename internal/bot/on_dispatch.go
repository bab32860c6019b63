package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
)

// onDispatch applies the default branch at a person's request.
func onDispatch(ctx context.Context, j *job) (publish.Outcome, error) {
	if j.run.Ref != j.defaultRef() {
		return publish.Outcome{}, fmt.Errorf("the workflow was started on %s, and only %s is deployed; start it there", j.run.Ref, j.event.DefaultBranch)
	}
	c := converge(ctx, j, func(_ string, cfg *config.Config) (goal, error) {
		asked, err := pick(j.opts.Releases, cfg, nil, j.covers)
		if err != nil {
			return goal{}, err
		}
		releases, err := j.releases(cfg)
		releases = slices.DeleteFunc(releases, func(r *config.Release) bool { return !asked.includes(r.Key()) })
		return goal{releases: releases, asked: asked, promotes: true}, err
	})
	if errors.Is(c.err, errElsewhere) {
		return c.nothing(), nil
	}
	o := c.outcome(j)
	if c.result != nil && j.opts.Mode != ModePlan && len(j.opts.Releases) == 0 {
		o.Statuses = append(o.Statuses, publish.Verdict(c.commit, j.layout.Context(publish.StatusApply), *o.Page))
	}
	return o, nil
}
