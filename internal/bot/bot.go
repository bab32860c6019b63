// Package bot handles GitHub events and chat commands.
//
// Each event has a file on_EVENT.go and each command a file command_VERB.go, with one handler. A handler
// gathers facts, asks package access what is allowed, plans or applies, and returns a publish.Outcome.
// Run publishes that once. The other files hold what several handlers need.
package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/OWNER/helmbot/internal/bot/checkout"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
)

// Mode is the share of the work that a job takes, so that only some jobs need deploy secrets.
type Mode string

// The modes.
const (
	ModeAll    Mode = "all"
	ModePlan   Mode = "plan"   // never writes to a cluster
	ModeApply  Mode = "apply"  // handles only what does
	ModeDetect Mode = "detect" // reaches no cluster; lists those that need a job
	ModeQueue  Mode = "queue"  // reaches no cluster; gives a merge queue its statuses
)

// Options are a job's settings.
type Options struct {
	// Config is the config's path from the repository's root.
	Config string
	// Cluster limits the job to one cluster.
	Cluster string
	// Name tells the job's statuses and comments from those of other jobs. It defaults to Cluster.
	Name string
	Mode Mode
	// Releases limits a workflow_dispatch.
	Releases []string
	// Commit, if set, is the only commit of the default branch that may be applied.
	Commit string
	// RecordDeployments records each apply as a GitHub deployment.
	RecordDeployments bool
	// Planning is passed to the planner, with the config, the origin and the pins filled in.
	Planning plan.Options
	// TempDir is for the bot alone. The caller removes it.
	TempDir string
}

// ErrFailed means that the job has failed, and has said why.
var ErrFailed = errors.New("failed")

// Run handles the job's event. It reports every failure itself, and then returns ErrFailed.
func Run(ctx context.Context, run github.Job, runner *github.Runner, api *github.Client, opts Options) error {
	layout := publish.Layout{Job: run, Config: opts.Config, Cluster: opts.Cluster, Name: cmp.Or(opts.Name, opts.Cluster)}
	j := &job{opts: opts, run: run, event: run.Event, api: api, layout: layout}
	j.publisher = &publish.Publisher{Layout: layout, Runner: runner, API: api}
	outcome, err := handle(ctx, j)
	if err != nil {
		outcome = publish.Outcome{Page: new(layout.Failure("", err))}
	}
	if !j.publisher.Publish(ctx, outcome) {
		return ErrFailed
	}
	return nil
}

// A handler does the work for one event. It returns an error only if it has nothing else to tell.
type handler func(context.Context, *job) (publish.Outcome, error)

func handle(ctx context.Context, j *job) (publish.Outcome, error) {
	h, why := route(j)
	if h == nil {
		return publish.Nothing(why), nil
	}
	if j.event.DefaultBranch == "" {
		return publish.Outcome{}, fmt.Errorf("the %s event does not name the default branch", j.event.Name)
	}
	remote := git.Remote{URL: j.run.RepositoryURL(), Token: j.api.Token}
	repo, err := git.Open(ctx, filepath.Join(j.opts.TempDir, "repo"), remote, j.run.Workspace)
	if err != nil {
		return publish.Outcome{}, err
	}
	j.git = &checkout.Checkout{Repo: repo, Config: j.opts.Config, DefaultRef: j.defaultRef()}
	j.opts.Planning.Inputs.Commit, j.opts.Planning.Inputs.OlderThan = j.run.Commit, olderThan(repo, j.run.Commit)
	if j.opts.Mode == ModeDetect {
		h = detect
	}
	return h(ctx, j)
}

// route returns the event's handler, or why there is none.
func route(j *job) (h handler, why string) {
	e := j.event
	if j.opts.Mode == ModeQueue && e.Name != github.EventMergeGroup {
		return nil, "the mode queue is only for merge_group"
	}
	switch e.Name {
	case github.EventComment:
		return routeComment(e, j.opts.Mode)
	case github.EventPush:
		if j.run.Ref != j.defaultRef() || e.After == "" {
			return nil, "the push is not to the default branch"
		}
		return onPush, ""
	case github.EventDispatch:
		return onDispatch, ""
	case github.EventPull, github.EventPullTarget:
		h = routePull(e)
	case github.EventMergeGroup:
		if e.Action == "checks_requested" {
			h = onMergeGroup
		}
	case github.EventSchedule:
		h = onSchedule
	}
	switch {
	case h == nil:
		return nil, "helmbot does not act on " + strings.TrimSpace(e.Name+" "+e.Action)
	case j.opts.Mode == ModeApply:
		return nil, e.Name + " is for the job that plans"
	}
	return h, ""
}

func routePull(e github.Event) handler {
	switch {
	case e.Action == "opened", e.Action == "synchronize", e.Action == "reopened", e.Action == "ready_for_review",
		e.Action == "edited" && e.Retargeted:
		return onPull
	case e.Action == "closed" && !e.Pull.Merged:
		return onClosed
	}
	return nil
}
