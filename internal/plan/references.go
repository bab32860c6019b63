package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
)

// reference is the value of one fromReleases entry.
type reference struct {
	value any
	// other is set for a pending value, of which value is a guess. Rendering with both shows what it affects.
	other any
}

func (w *work) resolveReferences(ctx context.Context) error {
	w.references = map[string]reference{}
	for _, path := range slices.Sorted(maps.Keys(w.release.FromReleases)) {
		ref := w.release.FromReleases[path]
		source, err := w.source(ctx, ref.Source)
		if err != nil {
			return fmt.Errorf("fromReleases %s: %w", path, err)
		}
		w.references[path] = resolve(source, ref.Field, w.began)
	}
	return nil
}

// source returns the plan or result of a release that values come from, or else what is deployed.
func (w *work) source(ctx context.Context, key config.Key) (*Release, error) {
	var source *Release
	if i := slices.IndexFunc(w.upstream, func(r *Release) bool { return r.Key() == key }); i >= 0 {
		if source = w.upstream[i]; len(source.Errors) > 0 {
			return source, nil // what it lacks is pending
		}
	} else {
		other := w.planner.newWork(w.planner.Config.Release(key), nil)
		if err := other.readDeployed(ctx, freshHistory); err != nil {
			return nil, err
		}
		source = other.out
	}
	if source.Action == Uninstall || source.Metadata.Revision == nil && !source.Metadata.Pending {
		return nil, problemf("reference", "release %s is not installed, and this run does not install it", key.Name)
	}
	return source, nil
}

func resolve(source *Release, field string, now time.Time) reference {
	text := func(s string) reference {
		if source.Chart.Name == "" { // its chart could not be loaded
			return reference{"0.0.0", "1.1.1"}
		}
		return reference{value: s}
	}
	moment := func(t *time.Time) reference {
		if t == nil {
			later := now.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
			return reference{now.UTC().Format(time.RFC3339), later.UTC().Format(time.RFC3339)}
		}
		return reference{value: t.UTC().Format(time.RFC3339)}
	}
	switch field {
	case "name":
		return reference{value: source.Name}
	case "namespace":
		return reference{value: source.Namespace}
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
	if source.Metadata.Revision != nil {
		return reference{value: int64(*source.Metadata.Revision)}
	}
	next := int64(1)
	if source.Deployed != nil {
		next += int64(source.Deployed.Revision)
	}
	return reference{next, next + 1}
}

func (w *work) hasPending() bool {
	for _, ref := range w.references {
		if ref.other != nil {
			return true
		}
	}
	return false
}

// referenceReasons lists the references that are pending, or differ from those deployed.
func (w *work) referenceReasons() []string {
	var reasons []string
	for _, path := range slices.Sorted(maps.Keys(w.references)) {
		ref, entry := w.references[path], w.release.FromReleases[path]
		if was, deployed := w.own.References[path]; ref.other != nil {
			reasons = append(reasons, fmt.Sprintf("the %s of %s will change", entry.Field, entry.Source.Name))
		} else if deployed && was != fmt.Sprint(ref.value) {
			reasons = append(reasons, fmt.Sprintf("the %s of %s changed", entry.Field, entry.Source.Name))
		}
	}
	return reasons
}
