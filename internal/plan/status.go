package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
)

// Status describes what is deployed, with its values and notes.
func (p *Planner) Status(ctx context.Context, releases []*config.Release) *Plan {
	snapshot := &snapshot{}
	unordered := func(*config.Release) []config.Key { return nil }
	return newPlan(InOrder(releases, p.Concurrency, unordered, func(r *config.Release, _ []*Release) *Release {
		w := p.newWork(r, nil)
		ctx, cancel := context.WithTimeout(ctx, r.Timeouts.Read)
		defer cancel()
		if err := w.readStatus(ctx, snapshot.history); err != nil {
			w.fail(err)
		}
		return w.out
	}))
}

func (w *work) readStatus(ctx context.Context, history historyFunc) error {
	if err := w.readDeployed(ctx, history); err != nil || !w.history.Installed() {
		return err
	}
	revision, err := w.load(ctx, w.history.Latest())
	if err == nil {
		w.out.Metadata = MetadataOf(w.release, revision)
	}
	return err
}

// MetadataOf describes a revision, with its secrets cloaked. Of one that helmbot did not make,
// every value could be a secret.
func MetadataOf(r *config.Release, revision *helm.Revision) Metadata {
	m := Metadata{
		Revision: new(revision.Revision), Status: new(string(revision.Status)),
		FirstDeployed: new(revision.FirstDeployed), LastDeployed: new(revision.LastDeployed),
		Values: config.CloneValues(revision.Values),
	}
	record := revision.Record
	if record == nil {
		for _, path := range leaves(nil, revision.Values) {
			path.Set(m.Values, diff.Hidden)
		}
		return m
	}
	m.Commit, m.PR, m.Notes = record.Commit, record.PR, record.Notes
	for _, text := range slices.AppendSeq(slices.Collect(maps.Keys(record.WriteOnly)), maps.Keys(r.WriteOnly)) {
		if path, err := config.ParsePath(text); err == nil {
			if _, set := path.Get(m.Values); set {
				path.Set(m.Values, diff.Sensitive)
			}
		}
	}
	return m
}

// leaves returns the sorted paths of the values that are no maps.
func leaves(at config.Path, values map[string]any) []config.Path {
	var paths []config.Path
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := append(slices.Clip(at), config.Step{Key: key})
		if inner, ok := values[key].(map[string]any); ok {
			paths = append(paths, leaves(path, inner)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}
