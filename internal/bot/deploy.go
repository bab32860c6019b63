package bot

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// aftermath is what an apply leaves to publish, beside its result.
type aftermath struct {
	statuses []publish.Status
	warnings []error
}

// deploy applies a plan. opts must have a Gate; deploy fills in the holder and the progress.
func deploy(ctx context.Context, j *job, planner *plan.Planner, planned *result.Plan, opts apply.Options) (*result.Plan, aftermath) {
	records := publish.NewDeploymentRecords(j.publisher, planner.Origin.Commit)
	gate := opts.Gate
	opts.Holder = fmt.Sprintf("%s (job %s)", j.run.RunURL, j.run.Name)
	opts.Progress = func(key config.Key, message string) { j.publisher.Log("%s: %s", key, message) }
	opts.Gate = func(ctx context.Context, r *result.Release) error {
		err := gate(ctx, r)
		if err == nil && j.opts.RecordDeployments {
			records.Start(ctx, r.Cluster)
		}
		return err
	}
	applied := apply.Run(ctx, planner, planned, opts)
	ctx = context.WithoutCancel(ctx)
	warnings := records.Finish(ctx, applied)
	statuses, err := displaced(ctx, j, applied, planner.Origin.PR)
	return applied, aftermath{statuses, append(warnings, err)}
}

// displaced withdraws helmbot/apply from the open pull requests, other than self, whose releases an apply has replaced.
func displaced(ctx context.Context, j *job, applied *result.Plan, self int) ([]publish.Status, error) {
	var numbers []int
	for _, r := range applied.Releases {
		if r.Result == result.Applied && r.Deployed != nil && r.Deployed.PR != 0 && r.Deployed.PR != self {
			numbers = append(numbers, r.Deployed.PR)
		}
	}
	open, err := j.api.StillOpen(ctx, numbers)
	var statuses []publish.Status
	for _, pull := range open {
		statuses = append(statuses, publish.Status{
			Commit: pull.Head, Context: j.layout.Context(publish.StatusApply), State: github.Pending,
			Description: "replaced by a later apply", Withdraw: true,
		})
	}
	return statuses, err
}

// latest reads something that must be current once a lock is held. Releases that get their locks
// together share one read, but none is given a read that began before it asked.
type latest[T any] struct {
	read func(context.Context) (T, error)

	begun atomic.Int64
	mu    sync.Mutex
	value T
	err   error
}

func (l *latest[T]) get(ctx context.Context) (T, error) {
	asked := l.begun.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.begun.CompareAndSwap(asked, asked+1) {
		l.value, l.err = l.read(ctx)
	}
	return l.value, l.err
}
