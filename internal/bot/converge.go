package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// goal is one attempt to make releases match a commit of the default branch.
type goal struct {
	releases []*config.Release
	origin   plan.Origin
	// reviewed is what the merged pull requests' plans showed.
	reviewed marker
	// named selects the releases that a person asked for by name.
	named func(config.Key) bool
	// required selects the releases that the event changed, given the planner of the commit.
	required func(*plan.Planner) map[config.Key]bool
	// reverting is the pull request whose holds do not count.
	reverting int
}

// errOvertaken means that a job which is tied to one commit must leave the work to a later run.
var errOvertaken = errors.New("left to the newer run")

// converged is how converge ended.
type converged struct {
	commit  string
	config  *config.Config
	planner *plan.Planner
	result  *result.Plan
	// notes tell of held releases that were left alone.
	notes []string
	// overtaken is true when the branch moved before every release was applied.
	overtaken bool
}

// converge applies the default branch's tip, and starts over when the tip moves, so that no late
// job deploys an old commit. aim is called with each tip. In ModePlan it only plans.
func (b *Bot) converge(ctx context.Context, aim func(commit string, cfg *config.Config) (goal, error)) (*converged, error) {
	const rounds = 5
	var last *converged
	for range rounds {
		c, err := b.attempt(ctx, aim)
		if err != nil {
			return last, err
		}
		if last != nil {
			keepApplied(c.result, last.result)
		}
		if last = c; !c.overtaken {
			break
		}
		b.log("The default branch has moved; going on with its new tip.")
	}
	return last, nil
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

func (b *Bot) attempt(ctx context.Context, aim func(string, *config.Config) (goal, error)) (*converged, error) {
	commit, cfg, err := b.loadTip(ctx)
	if err != nil {
		return nil, err
	}
	if b.opts.Commit != "" && b.opts.Commit != commit {
		return nil, fmt.Errorf("%w: the default branch has moved from %s to %s", errOvertaken, short(b.opts.Commit), short(commit))
	}
	b.outputs.commit = commit
	g, err := aim(commit, cfg)
	if err != nil {
		return nil, err
	}
	g.origin.Commit = commit
	c, err := b.planGoal(ctx, cfg, g)
	if err != nil || b.opts.Mode == ModePlan {
		return c, err
	}
	var overtaken atomic.Bool
	tip := latest[string]{read: func(ctx context.Context) (string, error) { return b.repo.Tip(ctx, b.defaultRef()) }}
	gate := func(ctx context.Context, r *result.Release) error {
		if now, err := tip.get(ctx); err != nil {
			return err
		} else if now != commit {
			overtaken.Store(true)
			return errors.New("the default branch keeps moving; the job of its newest commit will apply this")
		}
		return b.admit(ctx, g, r)
	}
	c.result = b.deploy(ctx, c.planner, c.result, commit, apply.Options{Gate: gate})
	c.overtaken = overtaken.Load()
	return c, nil
}

// planGoal plans a goal with the reviewed versions of its remote charts.
func (b *Bot) planGoal(ctx context.Context, cfg *config.Config, g goal) (c *converged, err error) {
	opts := b.planning(cfg, g.origin)
	opts.Pins = b.pins(ctx, cfg, g.reviewed)
	c = &converged{commit: g.origin.Commit, config: cfg, planner: plan.New(opts)}
	if c.result, c.notes, err = b.planAroundHolds(ctx, c.planner, g); err != nil {
		return nil, err
	}
	more, err := b.earlierPins(ctx, c.planner, c.result)
	if err != nil || len(more) == 0 {
		return c, err
	}
	maps.Copy(more, opts.Pins)
	opts.Pins = more
	c.planner = plan.New(opts)
	c.result, c.notes, err = b.planAroundHolds(ctx, c.planner, g)
	return c, err
}

// planAroundHolds plans a goal without the releases that differ only because an open pull request
// has applied them. A held release that the goal must change stays in, to be refused.
func (b *Bot) planAroundHolds(ctx context.Context, planner *plan.Planner, g goal) (*result.Plan, []string, error) {
	planned := planner.Plan(ctx, g.releases)
	holders, err := b.holders(ctx, planned.Releases, g.reverting)
	held := planned.Only(func(r *result.Release) bool { return holders[heldBy(r)] && outstanding(r) })
	if err != nil || len(held.Releases) == 0 {
		return planned, nil, err
	}
	var required map[config.Key]bool
	if g.required != nil {
		required = g.required(planner)
	}
	spared := held.Only(func(r *result.Release) bool {
		rotated := slices.ContainsFunc(r.Secrets, func(s result.Secret) bool { return s.State == result.SecretRotated })
		return !required[r.Key()] && !g.named(r.Key()) && !rotated
	})
	if len(spared.Releases) == 0 {
		return planned, nil, nil
	}
	// Planned again, so that their dependants take values from what is deployed.
	rest := slices.DeleteFunc(slices.Clone(g.releases), func(r *config.Release) bool {
		return slices.ContainsFunc(spared.Releases, func(s *result.Release) bool { return s.Key() == r.Key() })
	})
	return planner.Plan(ctx, rest), holdNotes(spared, holders), nil
}

// admit decides, under a release's lock, whether a goal may change it.
func (b *Bot) admit(ctx context.Context, g goal, r *result.Release) error {
	holders, err := b.holders(ctx, []*result.Release{r}, g.reverting)
	switch {
	case err != nil:
		return err
	case holders[heldBy(r)]:
		return fmt.Errorf("it is held by pull request #%d, which applied it before merging; "+
			"merge or close that, or comment `/unlock` there, then run this job again", heldBy(r))
	case g.reverting != 0 && r.Action == result.Uninstall:
		return errors.New("the default branch has it as absent, and `/revert` uninstalls nothing")
	case !g.named(r.Key()) && b.undoesUnseenChange(g, r):
		return fmt.Errorf("a person changed it (revision %d) and no reviewed plan showed that being undone; "+
			"to deploy it anyway, run the workflow by hand with `releases: %s`", r.Deployed.Revision, r.Key())
	}
	return nil
}

// undoesUnseenChange reports whether applying r would overwrite a person's change that nobody has agreed to lose.
func (b *Bot) undoesUnseenChange(g goal, r *result.Release) bool {
	if r.Deployed == nil {
		return false
	}
	was, reviewed := g.reviewed.Releases[r.Key().String()]
	switch {
	case reviewed && was.ID != "" && was.Revision == r.Deployed.Revision:
		return false
	case r.Deployed.InputDigest == "": // An adoption.
		return reviewed
	case b.opts.Planning.Drift && r.InputDigest == r.Deployed.InputDigest:
		return false
	}
	return r.Deployed.ChangedOutside
}
