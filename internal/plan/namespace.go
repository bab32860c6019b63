package plan

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// namespaceMetadata returns what a release's createNamespace sets, by section of the metadata. It is nil for nothing.
func namespaceMetadata(r *config.Release) map[string]map[string]string {
	sections := map[string]map[string]string{"labels": r.NamespaceMetadata.Labels, "annotations": r.NamespaceMetadata.Annotations}
	maps.DeleteFunc(sections, func(_ string, keys map[string]string) bool { return len(keys) == 0 })
	if len(sections) == 0 {
		return nil
	}
	return sections
}

// predictNamespaceMetadata adds to a namespace's forecast the labels and annotations that createNamespace
// changes, and returns the patch that does it.
func (d *designer) predictNamespaceMetadata(ctx context.Context, f Forecast) (Forecast, kube.MetadataPatch) {
	r := d.desired.Release
	wanted, recorded := namespaceMetadata(r), d.recordedNamespaceMetadata()
	if r.State == config.StateAbsent || len(wanted)+len(recorded) == 0 {
		return f, nil
	}
	cluster, id := d.revisions.Cluster, kube.NamespaceID(r.Namespace)
	live, err := cluster.Get(ctx, kube.Namespaces, "", id.Name)
	if err != nil {
		return f.and(Forecast{Errors: result.FindingsOf(kube.Failure("read "+id.String(), err))}), nil
	}
	patch, changes := metadataChanges(live, wanted, recorded, d.setByOthers)
	if len(patch) == 0 {
		return f, nil
	}

	object := result.Object{Kind: id.Kind, Name: id.Name, Action: result.Update, Note: "set by createNamespace, outside the release"}
	if live.Exists() {
		err = cluster.PatchNamespace(ctx, id.Name, patch)
	} else {
		metadata := map[string]any{"name": id.Name}
		for section, keys := range patch {
			metadata[section] = keys
		}
		content := map[string]any{"apiVersion": "v1", "kind": id.Kind, "metadata": metadata}
		_, err = cluster.Send(ctx, kube.Write{Wanted: kube.Object{Resource: kube.Namespaces, Content: content}})
	}
	// Credentials that only plan may lack the verb. The apply sends this first, and so stops before any other write.
	if object.ServerChecked = err == nil; err != nil && !apierrors.IsForbidden(err) && !apierrors.IsAlreadyExists(err) {
		f.Errors = append(f.Errors, result.FindingsOf(kube.Failure("set the metadata of "+id.String(), err))...)
	}
	if len(f.Objects) > 0 { // It is being created.
		object.Action, object.Note = f.Objects[0].Action, f.Objects[0].Note
	}
	f.Objects = []result.Object{withChanges(object, changes...)}
	f.Effects = append(f.Effects, Effect{ID: id, Label: id.String(), Action: result.Update})
	return f, patch
}

func (d *designer) recordedNamespaceMetadata() map[string]map[string]string {
	if d.observed.Own == nil {
		return nil
	}
	return d.observed.Own.Namespace
}

// setByOthers reports whether another release of the config sets a key on this one's namespace.
func (d *designer) setByOthers(section, key string) bool {
	r := d.desired.Release
	return slices.ContainsFunc(d.planner.Config.Releases, func(other *config.Release) bool {
		_, sets := namespaceMetadata(other)[section][key]
		return sets && other.Cluster == r.Cluster && other.Namespace == r.Namespace && other.State != config.StateAbsent
	})
}

// metadataChanges sets the wanted keys, and removes those that were recorded and that nobody wants any
// more. A live value is shown only if it is the recorded one.
func metadataChanges(live kube.Live, wanted, recorded map[string]map[string]string, stays func(section, key string) bool) (kube.MetadataPatch, []diff.Change) {
	patch := kube.MetadataPatch{}
	var changes []diff.Change
	for _, section := range []string{"annotations", "labels"} {
		keys := slices.Concat(slices.Collect(maps.Keys(wanted[section])), slices.Collect(maps.Keys(recorded[section])))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			value, isWanted := wanted[section][key]
			present, equal := live.HasMetadata(section, key, value)
			if (isWanted && equal) || (!isWanted && (!present || stays(section, key))) {
				continue
			}
			change := diff.Change{Path: config.Path{{Key: "metadata"}, {Key: section}, {Key: key}}.String()}
			if _, known := live.HasMetadata(section, key, recorded[section][key]); known {
				change.Before = recorded[section][key]
			} else if present {
				change.Before = diff.Hidden
			}
			if isWanted {
				change.After = value
			}
			patch.Set(section, key, change.After)
			change.Lines = slices.Concat(linesOf(diff.Deleted, key, change.Before), linesOf(diff.Created, key, change.After))
			changes = append(changes, change)
		}
	}
	return patch, changes
}

func linesOf(show func(diff.Manifest) diff.Change, key string, value any) []string {
	if value == nil {
		return nil
	}
	return show(diff.Manifest{Object: diff.Object{key: value}}).Lines
}
