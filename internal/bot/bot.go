// Package bot handles GitHub events and chat commands, and decides who may do what.
package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
)

// Mode is the share of the work that a job takes, so that only some jobs need deploy secrets.
type Mode string

// The modes.
const (
	ModeAll    Mode = "all"
	ModePlan   Mode = "plan"   // never writes to a cluster
	ModeApply  Mode = "apply"  // handles only what does
	ModeDetect Mode = "detect" // reaches no cluster; lists those that need a job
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
	// Deployments records each apply as a GitHub deployment.
	Deployments bool
	// Planning is passed to the planner, with the config, the origin and the pins filled in.
	Planning plan.Options
	// TempDir is for the bot alone. The caller removes it.
	TempDir string
}

// ErrFailed means that the job has failed, and has said why.
var ErrFailed = errors.New("failed")

// Bot handles one event.
type Bot struct {
	opts   Options
	job    github.Job
	runner *github.Runner
	api    *github.Client

	repo        *git.Repo
	deployments deployments
	outputs     outputs
	// summarised is the size of the step summary so far.
	summarised int
}

// Run handles the job's event. It reports every failure itself, and then returns ErrFailed.
func Run(ctx context.Context, job github.Job, runner *github.Runner, api *github.Client, opts Options) error {
	opts.Name = cmp.Or(opts.Name, opts.Cluster)
	b := &Bot{opts: opts, job: job, runner: runner, api: api}
	err := b.handle(ctx)
	if err != nil && !errors.Is(err, ErrFailed) {
		b.show(report.Page{Title: b.title("helmbot"), Problems: problems(err)})
	}
	if err := b.outputs.write(runner); err != nil {
		b.warn(err)
	}
	b.finishDeployments(context.WithoutCancel(ctx))
	if err != nil {
		return ErrFailed
	}
	return nil
}

func (b *Bot) handle(ctx context.Context) error {
	handler, why := b.route()
	if handler == nil {
		b.log("Nothing to do: %s.", why)
		return nil
	}
	if b.job.Event.DefaultBranch == "" {
		return fmt.Errorf("the %s event does not name the default branch", b.job.Event.Name)
	}
	var err error
	remote := git.Remote{URL: b.job.RepositoryURL(), Token: b.api.Token}
	if b.repo, err = git.Open(ctx, filepath.Join(b.opts.TempDir, "repo"), remote, b.job.Workspace); err != nil {
		return err
	}
	if b.opts.Mode == ModeDetect {
		return b.detect(ctx)
	}
	return handler(ctx)
}

type handler func(context.Context) error

// route returns the event's handler, or why there is none.
func (b *Bot) route() (h handler, why string) {
	e := b.job.Event
	switch e.Name {
	case github.EventComment:
		return b.routeComment()
	case github.EventPush:
		if b.job.Ref != b.defaultRef() || e.After == "" {
			return nil, "the push is not to the default branch"
		}
		return b.onPush, ""
	case github.EventDispatch:
		return b.onDispatch, ""
	case github.EventPull, github.EventPullTarget:
		h = b.routePull()
	case github.EventMergeGroup:
		if e.Action == "checks_requested" {
			h = b.onMergeGroup
		}
	case github.EventSchedule:
		h = b.onSchedule
	}
	switch {
	case h == nil:
		return nil, "helmbot does not act on " + strings.TrimSpace(e.Name+" "+e.Action)
	case b.opts.Mode == ModeApply:
		return nil, e.Name + " is for the job that plans"
	}
	return h, ""
}

func (b *Bot) routePull() handler {
	switch e := b.job.Event; {
	case e.Action == "opened", e.Action == "synchronize", e.Action == "reopened", e.Action == "ready_for_review",
		e.Action == "edited" && e.Retargeted:
		return b.onPull
	case e.Action == "closed" && !e.Pull.Merged:
		return b.onClosed
	}
	return nil
}

func (b *Bot) defaultRef() string { return "refs/heads/" + b.job.Event.DefaultBranch }

// branch is the default branch's name, as Markdown.
func (b *Bot) branch() string { return report.Code(b.job.Event.DefaultBranch) }

// title adds the job's name to a heading.
func (b *Bot) title(heading string) string {
	if b.opts.Name == "" {
		return heading
	}
	return heading + " for " + report.Code(b.opts.Name)
}

// covers reports whether a cluster is this job's business.
func (b *Bot) covers(cluster string) bool { return b.opts.Cluster == "" || b.opts.Cluster == cluster }

func short(commit string) string { return fmt.Sprintf("%.7s", commit) }
