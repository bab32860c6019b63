package bot

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// deploy applies a plan. opts has a Gate, and deploy fills in the holder and the progress.
func (b *Bot) deploy(ctx context.Context, planner *plan.Planner, planned *result.Plan, commit string, opts apply.Options) *result.Plan {
	gate := opts.Gate
	opts.Holder = fmt.Sprintf("%s (job %s)", b.job.RunURL, b.job.Name)
	opts.Progress = func(key config.Key, message string) { b.log("%s: %s", key, message) }
	opts.Gate = func(ctx context.Context, r *result.Release) error {
		if err := gate(ctx, r); err != nil {
			return err
		}
		b.startDeployment(ctx, commit, r.Cluster)
		return nil
	}
	applied := apply.Run(ctx, planner, planned, opts)
	for _, d := range b.deployments.started {
		if d.commit == commit {
			d.result = applied.Only(func(r *result.Release) bool { return r.Cluster == d.cluster })
		}
	}
	return applied
}

// deployments are GitHub's records of this job's applies, one for each commit and cluster.
type deployments struct {
	mu      sync.Mutex
	started []*deployment
}

type deployment struct {
	commit, cluster string
	id              int64
	err             error
	result          *result.Plan
}

// startDeployment records a deploy just before its first write, so that a refused one leaves no record.
func (b *Bot) startDeployment(ctx context.Context, commit, cluster string) {
	if !b.opts.Deployments {
		return
	}
	b.deployments.mu.Lock()
	defer b.deployments.mu.Unlock()
	for _, d := range b.deployments.started {
		if d.commit == commit && d.cluster == cluster {
			return
		}
	}
	d := &deployment{commit: commit, cluster: cluster}
	b.deployments.started = append(b.deployments.started, d)
	if d.id, d.err = b.api.StartDeployment(ctx, commit, cluster, "Helm releases of "+b.opts.Config); d.err == nil {
		d.err = b.api.SetDeploymentStatus(ctx, d.id, github.Status{State: github.InProgress, Description: "applying", URL: b.job.RunURL})
	}
}

func (b *Bot) finishDeployments(ctx context.Context) {
	for _, d := range b.deployments.started {
		if b.warn(d.err); d.id != 0 {
			b.warn(b.api.SetDeploymentStatus(ctx, d.id, statusOf("", report.Page{Plan: d.result}, b.job.RunURL)))
		}
	}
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
