package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Status describes what is deployed, with its values and notes.
func (p *Planner) Status(ctx context.Context, releases []*config.Release) *result.Plan {
	snapshot := &snapshot{}
	return result.New(parallel.Each(releases, func(r *config.Release) *result.Release {
		ctx, cancel := context.WithTimeout(ctx, r.Timeouts.Read)
		defer cancel()
		observed, revisions, err := p.observe(ctx, r.Key(), snapshot.history)
		entry := describe(r.Key(), observed)
		if err == nil && observed.History.Installed() {
			var revision *helm.Revision
			if revision, err = revisions.load(ctx, observed.History.Latest()); err == nil {
				entry.Metadata = MetadataOf(r, revision)
				entry.Metadata.Images, err = p.images(ctx, r, revision, revisions)
			}
		}
		deployed := observed.deployedInputs()
		entry.Inputs, _ = JobInputs{}.resolve(ctx, r.Key(), slices.Sorted(maps.Keys(deployed)), deployed, nil) // it asks nothing
		entry.Errors = append(entry.Errors, result.FindingsOf(err)...)
		return entry
	}))
}

// images lists a revision's images. If it has no record, the config and helmbot's last revision say what is secret.
func (p *Planner) images(ctx context.Context, r *config.Release, revision *helm.Revision, revisions *revisions) ([]string, error) {
	if revision.Record != nil {
		return render.Images(r, revision, nil)
	}
	r, _, err := p.Config.WithSecretFiles(r)
	if err != nil {
		return nil, result.Public(result.CodeInput, err)
	}
	own, err := revisions.own(ctx)
	if err != nil {
		return nil, err
	}
	return render.Images(r, revision, own)
}

// MetadataOf describes a revision, with its secrets cloaked.
func MetadataOf(r *config.Release, revision *helm.Revision) result.Metadata {
	m := result.Metadata{
		Revision: new(revision.Revision), Status: new(string(revision.Status)),
		FirstDeployed: new(revision.FirstDeployed), LastDeployed: new(revision.LastDeployed),
		Values: render.CloakedValues(r, revision),
	}
	if record := revision.Record; record != nil {
		m.Commit, m.PR, m.Notes = record.Commit, record.PR, record.Notes
	}
	return m
}
