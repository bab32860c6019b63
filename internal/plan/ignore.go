package plan

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

// keepIgnored returns object with each field that the release ignores as it is in from.
func keepIgnored(r *config.Release, id kube.ID, object, from map[string]any) map[string]any {
	return replaceIgnored(r, id, object, func(path config.Path) any {
		value, _ := path.Get(from)
		return value
	})
}

// hideIgnored returns an object for the record. An ignored field that once got a secret keeps it,
// whatever the chart renders there now, so it must stay hidden.
func hideIgnored(r *config.Release, past *pastObject, object map[string]any) map[string]any {
	return replaceIgnored(r, past.ID, object, func(path config.Path) any {
		deployed, _ := path.Get(past.Content)
		public, _ := path.Get(past.public.Object)
		if _, text := deployed.(string); !diff.Equal(deployed, public) || text && past.unknown {
			return diff.Opaque
		}
		value, _ := path.Get(object)
		return value
	})
}

// replaceIgnored gives each ignored field another value, or removes it for nil. It adds no field whose
// parent is missing, and no list item.
func replaceIgnored(r *config.Release, id kube.ID, object map[string]any, with func(config.Path) any) map[string]any {
	for _, ignore := range r.Ignore {
		if ignore.Kind != "" && ignore.Kind != id.Kind || ignore.Name != "" && ignore.Name != id.Name {
			continue
		}
		path := config.MustPath(ignore.Path)
		value, last := with(path), len(path)-1
		current, set := path.Get(object)
		if diff.Equal(current, value) {
			continue
		}
		object = runtime.DeepCopyJSON(object)
		parent, _ := path[:last].Get(object)
		switch fields, isMap := parent.(map[string]any); {
		case value == nil:
			delete(fields, path[last].Key)
		case set, isMap && !path[last].IsIndex:
			path.Set(object, value)
		}
	}
	return object
}
