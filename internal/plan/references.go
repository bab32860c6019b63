package plan

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// observeReferences resolves a release's fromReleases, from the plans or results of its sources, or
// else from what is deployed. Its errors are public.
func (p *Planner) observeReferences(ctx context.Context, r *config.Release, upstream []*Proposal) (map[string]render.Reference, error) {
	references := map[string]render.Reference{}
	for _, path := range slices.Sorted(maps.Keys(r.FromReleases)) {
		ref := r.FromReleases[path]
		var source *result.Release
		if i := slices.IndexFunc(upstream, func(up *Proposal) bool { return up.Entry.Key() == ref.Source }); i >= 0 {
			source = upstream[i].Entry
		} else if observed, _, err := p.observe(ctx, ref.Source, freshHistory); err == nil {
			source = describe(ref.Source, observed)
		} else {
			return nil, result.Errorf(result.FindingsOf(err)[0].Code, "fromReleases %s: %v", path, result.FindingsOf(err))
		}
		// Of a source that has errors, what it lacks is pending.
		if absent := source.Metadata.Revision == nil && !source.Metadata.Pending; len(source.Errors) == 0 && (absent || source.Action == result.Uninstall) {
			return nil, result.Errorf(result.CodeReference, "fromReleases %s: release %s is not installed, and this run does not install it", path, source.Name)
		}
		references[path] = resolve(source, ref.Field, time.Now())
	}
	return references, nil
}

// resolve returns a field of a release's metadata, or a guess at it if that is pending.
func resolve(source *result.Release, field string, now time.Time) render.Reference {
	text := func(s string) render.Reference {
		if source.Chart.Name == "" { // its chart could not be loaded
			return render.Reference{Value: "0.0.0", Other: "1.1.1", Pending: true}
		}
		return render.Reference{Value: s}
	}
	moment := func(t *time.Time) render.Reference {
		at := now
		if t != nil {
			at = *t
		}
		later := at.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
		return render.Reference{Value: at.UTC().Format(time.RFC3339), Other: later.UTC().Format(time.RFC3339), Pending: t == nil}
	}
	switch field {
	case "name":
		return render.Reference{Value: source.Name}
	case "namespace":
		return render.Reference{Value: source.Namespace}
	case "chart":
		return text(source.Chart.Name)
	case "version":
		return text(source.Chart.Version)
	case "appVersion":
		return text(source.Chart.AppVersion)
	case "firstDeployed":
		return moment(source.Metadata.FirstDeployed)
	case "lastDeployed":
		return moment(source.Metadata.LastDeployed)
	}
	revision := int64(1)
	if source.Metadata.Revision != nil {
		revision = int64(*source.Metadata.Revision)
	} else if source.Deployed != nil {
		revision += int64(source.Deployed.Revision)
	}
	return render.Reference{Value: revision, Other: revision + 1, Pending: source.Metadata.Revision == nil}
}
