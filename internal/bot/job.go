package bot

import (
	"context"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// job is a job's settings and clients. No handler changes it.
type job struct {
	opts   Options
	run    github.Job
	event  github.Event
	api    *github.Client
	git    *checkout.Checkout
	layout publish.Layout
	// publisher is for signs of progress. Results go in the outcome.
	publisher *publish.Publisher
}

func (j *job) defaultRef() string { return "refs/heads/" + j.event.DefaultBranch }

// covers reports whether a cluster is this job's business.
func (j *job) covers(cluster string) bool { return j.opts.Cluster == "" || j.opts.Cluster == cluster }

// releases returns those of a config's releases that the job covers.
func (j *job) releases(cfg *config.Config) ([]*config.Release, error) {
	return cfg.Select(nil, nil, j.opts.Cluster)
}

// planning returns the planner's options for a config. It fills in the repository of origin.
func (j *job) planning(cfg *config.Config, origin plan.Origin) plan.Options {
	origin.Repository = git.Identity(j.run.RepositoryURL())
	origin.RepositoryID = j.run.RepositoryID
	opts := j.opts.Planning
	opts.Config = cfg
	opts.Origin = origin
	return opts
}

// reader returns a planner that is not used to apply, or nil for a nil config.
func (j *job) reader(cfg *config.Config) *plan.Planner {
	if cfg == nil {
		return nil
	}
	return plan.New(j.planning(cfg, plan.Origin{}))
}

// propose merges a pull request into its base.
func (j *job) propose(ctx context.Context, pull github.Pull) (*checkout.Proposal, error) {
	return j.git.Propose(ctx, "refs/heads/"+pull.Base, pull.Head)
}

// planComment reads a pull request's thread, and returns it with this job's plan comment, which may be nil.
func (j *job) planComment(ctx context.Context, number int) (*publish.Thread, *publish.Posted, error) {
	thread, err := publish.ReadThread(ctx, j.api, number)
	if err != nil {
		return nil, nil, err
	}
	return thread, thread.Find(j.layout.Marker(publish.KindPlan)), nil
}

// holders returns the open pull requests, other than self, that hold a release that would change.
func (j *job) holders(ctx context.Context, releases []*result.Release, self int) (access.Holders, error) {
	var numbers []int
	for _, r := range releases {
		holder := access.HeldBy(r)
		if holder != 0 && holder != self && access.Outstanding(r) {
			numbers = append(numbers, holder)
		}
	}
	open, err := j.api.StillOpen(ctx, numbers)
	holders := access.Holders{}
	for _, pull := range open {
		holders[pull.Number] = true
	}
	return holders, err
}
