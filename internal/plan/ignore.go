package plan

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/kube"
)

// keepIgnored returns object with each field that the release ignores as it is in from.
func keepIgnored(r *config.Release, id kube.ID, object, from map[string]any) map[string]any {
	copied := false
	for _, ignore := range r.Ignore {
		if object == nil || ignore.Kind != "" && ignore.Kind != id.Kind || ignore.Name != "" && ignore.Name != id.Name {
			continue
		}
		path := config.MustPath(ignore.Path)
		if _, set := path.Get(object); !set {
			continue // so no patch touches it
		}
		if !copied {
			object, copied = runtime.DeepCopyJSON(object), true
		}
		last := len(path) - 1
		if value, live := path.Get(from); live {
			path.Set(object, value)
		} else if parent, _ := path[:last].Get(object); !path[last].IsIndex {
			fields, _ := parent.(map[string]any)
			delete(fields, path[last].Key)
		}
	}
	return object
}
