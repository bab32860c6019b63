package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// goal says which releases to bring to a commit of the default branch, and on what terms.
type goal struct {
	releases []*config.Release
	// pull is the pull request that was merged as the commit, or zero.
	pull int
	// reviewed is what the merged pull requests' plans showed.
	reviewed publish.Marker
	// asked is what a person asked for by name.
	asked selection
	// changed, if set, selects the releases that the event changed, given the planner of the commit.
	changed func(*plan.Planner) map[config.Key]bool
	// promotes is true if the job's success tells the next cluster's job that this one runs the commit.
	promotes bool
	// reverting is the pull request whose holds do not count.
	reverting int
}

// errOvertaken means that a job which is tied to one commit must leave the work to a later run.
var errOvertaken = errors.New("left to the newer run")

// converged is how converge ended. It can have both a result, from an earlier round, and an error.
type converged struct {
	err    error
	commit string
	// planner and result are nil if nothing was planned.
	planner *plan.Planner
	result  *result.Plan
	// notes tell of held releases that were left alone.
	notes []string
	// overtaken is true when the branch moved before every release was applied.
	overtaken bool
	aftermath
}

// converge applies the default branch's tip, and starts over when the tip moves, so that no late
// job deploys an old commit. aim is called with each tip. In ModePlan it only plans.
func converge(ctx context.Context, j *job, aim func(commit string, cfg *config.Config) (goal, error)) converged {
	const rounds = 5
	c := attempt(ctx, j, aim)
	for round := 1; c.overtaken && round < rounds; round++ {
		j.publisher.Log("The default branch has moved; going on with its new tip.")
		next := attempt(ctx, j, aim)
		if next.err != nil {
			c.err = next.err
			break
		}
		keepApplied(next.result, c.result)
		next.statuses = append(next.statuses, c.statuses...)
		next.warnings = append(next.warnings, c.warnings...)
		c = next
	}
	return c
}

// outcome lays out what converge did.
func (c converged) outcome(j *job) publish.Outcome {
	page := j.layout.Page("Helm apply", c.result)
	if j.opts.Mode == ModePlan {
		page.Title = j.layout.Title("Helm plan")
	}
	page.Problems = publish.Problems(c.err)
	page.Notes = c.notes
	if c.result != nil {
		page.Context = fmt.Sprintf("Branch %s at %s.", j.layout.Branch(), publish.Short(c.commit))
	}
	return publish.Outcome{
		Page: &page, Statuses: c.statuses, Warnings: c.warnings, Delivery: publish.BestEffort,
		Outputs: publish.Outputs{Plan: c.result, Commit: c.commit, Inputs: promotedInputs(j.opts.Planning.Inputs.Values, c.result)},
	}
}

// nothing is the outcome where the error only means that the work is another job's. It still passes the
// commit on: an empty one would let the next cluster's job apply whatever the tip is by then.
func (c converged) nothing() publish.Outcome {
	o := publish.Nothing(c.err.Error())
	o.Outputs.Commit = c.commit
	return o
}

// keepApplied keeps the report of what an earlier round applied and a later one found unchanged.
func keepApplied(later, earlier *result.Plan) {
	for _, old := range earlier.Releases {
		i := slices.IndexFunc(later.Releases, func(r *result.Release) bool { return r.Key() == old.Key() })
		switch {
		case old.Result != result.Applied:
		case i < 0:
			later.Releases = append(later.Releases, old)
		case later.Releases[i].Result == result.Unchanged:
			later.Releases[i] = old
		}
	}
}

func attempt(ctx context.Context, j *job, aim func(string, *config.Config) (goal, error)) converged {
	commit, cfg, err := j.git.Tip(ctx)
	if err != nil {
		return converged{err: err}
	}
	if tied := j.opts.Commit; tied != "" && tied != commit {
		err = fmt.Errorf("%w: the default branch has moved from %s to %s", errOvertaken, publish.Short(tied), publish.Short(commit))
		return converged{commit: tied, err: err}
	}
	g, err := aim(commit, cfg)
	if err != nil {
		return converged{commit: commit, err: err}
	}
	opts := j.planning(cfg, plan.Origin{Commit: commit, PR: g.pull})
	opts.Applies = j.opts.Mode != ModePlan
	c, err := planGoal(ctx, j, opts, g)
	if err != nil {
		return converged{commit: commit, err: err}
	}
	if j.opts.Mode == ModePlan {
		return c
	}
	var overtaken atomic.Bool
	tip := latest[string]{read: func(ctx context.Context) (string, error) { return j.git.Repo.Tip(ctx, j.defaultRef()) }}
	gate := func(ctx context.Context, r *result.Release) error {
		if now, err := tip.get(ctx); err != nil {
			return err
		} else if now != commit {
			overtaken.Store(true)
			return errors.New("the default branch keeps moving; the job of its newest commit will apply this")
		}
		return admit(ctx, j, g, r)
	}
	c.result, c.aftermath = deploy(ctx, j, c.planner, c.result, apply.Options{Gate: gate})
	c.overtaken = overtaken.Load()
	return c
}

// planGoal plans a goal with the reviewed versions of its remote charts.
func planGoal(ctx context.Context, j *job, opts plan.Options, g goal) (c converged, err error) {
	opts.Pins = pins(ctx, j, opts.Config, g.reviewed)
	c = converged{commit: opts.Origin.Commit, planner: plan.New(opts)}
	if c.result, c.notes, err = planAroundHolds(ctx, j, c.planner, g); err != nil {
		return c, err
	}
	more, err := earlierPins(ctx, j, c.planner, c.result)
	if err != nil || len(more) == 0 {
		return c, err
	}
	maps.Copy(more, opts.Pins)
	opts.Pins = more
	c.planner = plan.New(opts)
	c.result, c.notes, err = planAroundHolds(ctx, j, c.planner, g)
	return c, err
}

// planAroundHolds plans a goal without the releases that differ only because an open pull request
// has applied them, and returns notes on those. A held release that the goal must change stays in, to
// be refused.
func planAroundHolds(ctx context.Context, j *job, planner *plan.Planner, g goal) (*result.Plan, []string, error) {
	planned := planner.Plan(ctx, g.releases)
	holders, err := j.holders(ctx, planned.Releases, g.reverting)
	held := planned.Only(holders.Block)
	if err != nil || len(held.Releases) == 0 {
		return planned, nil, err
	}
	var changed map[config.Key]bool
	if g.changed != nil {
		changed = g.changed(planner)
	}
	behind := behindTip(ctx, j, planner.Origin.Commit)
	spared := held.Only(func(r *result.Release) bool {
		rotated := slices.ContainsFunc(r.Secrets, func(s result.Secret) bool { return s.State == result.SecretRotated })
		mustChange := changed[r.Key()] || g.asked.named(r.Key()) || rotated || (g.promotes && behind(r))
		return !mustChange
	})
	if len(spared.Releases) == 0 {
		return planned, nil, nil
	}
	// Planned again, so that their dependants take values from what is deployed.
	rest := slices.DeleteFunc(slices.Clone(g.releases), func(r *config.Release) bool {
		return slices.ContainsFunc(spared.Releases, func(s *result.Release) bool { return s.Key() == r.Key() })
	})
	return planner.Plan(ctx, rest), publish.HoldNotes(spared, holders), nil
}

// behindTip returns a test of whether a held release lacks a change that an earlier merge made to it. A job
// that passed over such a release would succeed, and so promote a change that this cluster has never run.
//
// The release is up to date if the holder's commit, merged into the tip, gives the inputs that are deployed.
func behindTip(ctx context.Context, j *job, tip string) func(*result.Release) bool {
	merges := map[string]*plan.Planner{}
	return func(r *result.Release) bool {
		reader, tried := merges[r.Deployed.Commit]
		if !tried {
			if p, err := j.git.Propose(ctx, tip, r.Deployed.Commit); err == nil {
				reader = j.reader(p.Config)
			}
			merges[r.Deployed.Commit] = reader
		}
		if reader == nil || reader.Config.Release(r.Key()) == nil {
			return true
		}
		wanted := reader.Config.Release(r.Key())
		digest, err := reader.InputDigest(wanted)
		return wanted.State != config.StateAbsent && (err != nil || digest != r.Deployed.InputDigest)
	}
}

// admit decides, under a release's lock, whether a goal may change it.
func admit(ctx context.Context, j *job, g goal, r *result.Release) error {
	holders, err := j.holders(ctx, []*result.Release{r}, g.reverting)
	if err != nil {
		return err
	}
	run := access.BranchRun{Holders: holders, Named: g.asked.named(r.Key()), Reverting: g.reverting != 0, Drift: j.opts.Planning.Drift}
	if g.reviewed.Lists(r.Key()) {
		run.Reviewed = new(g.reviewed.Releases[r.Key().String()].Reviewed())
	}
	return access.MayConverge(run, r)
}
