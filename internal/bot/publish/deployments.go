package publish

import (
	"context"
	"sync"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// DeploymentRecords are GitHub's records of one apply: one for each cluster that it writes to. They show
// work in progress, so they are written while it runs and are no part of an Outcome.
type DeploymentRecords struct {
	publisher *Publisher
	commit    string

	mu      sync.Mutex
	started []deploymentRecord
}

type deploymentRecord struct {
	cluster string
	id      int64
	err     error
}

// NewDeploymentRecords returns the records for an apply of a commit. It writes none yet.
func NewDeploymentRecords(p *Publisher, commit string) *DeploymentRecords {
	return &DeploymentRecords{publisher: p, commit: commit}
}

// Start opens a cluster's record, unless it has one. Call it just before a write, so that a refused
// apply leaves no record. It is safe for concurrent use.
func (d *DeploymentRecords) Start(ctx context.Context, cluster string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, record := range d.started {
		if record.cluster == cluster {
			return
		}
	}
	p := d.publisher
	id, err := p.API.StartDeployment(ctx, d.commit, cluster, "Helm releases of "+p.Config)
	if err == nil {
		err = p.API.SetDeploymentStatus(ctx, id, github.Status{State: github.InProgress, Description: "applying", URL: p.Job.RunURL})
	}
	d.started = append(d.started, deploymentRecord{cluster, id, err})
}

// Finish closes each record with its cluster's result, and returns what could not be recorded.
func (d *DeploymentRecords) Finish(ctx context.Context, applied *result.Plan) (warnings []error) {
	p := d.publisher
	for _, record := range d.started {
		warnings = append(warnings, record.err)
		if record.id == 0 {
			continue
		}
		own := applied.Only(func(r *result.Release) bool { return r.Cluster == record.cluster })
		verdict := Verdict(d.commit, "", report.Page{Plan: own})
		status := github.Status{State: verdict.State, Description: verdict.Description, URL: p.Job.RunURL}
		warnings = append(warnings, p.API.SetDeploymentStatus(ctx, record.id, status))
	}
	return warnings
}
