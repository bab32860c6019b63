package transition

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

// yielded returns the fields of a step's object that stay as they are in the cluster, whatever the
// chart says: those that the release ignores, and those that the chart leaves for a controller to fill.
// Indexes are those of object, a form that it is about to take.
func (s Step) yielded(r *config.Release, object, live map[string]any) []config.Path {
	paths := ignored(r, s.sent().ID)
	wanted := s.sent().Content
	key := func(keys ...string) (path config.Path) {
		for _, k := range keys {
			path = append(path, config.Step{Key: k})
		}
		return path
	}
	for _, k := range s.keptKeys {
		if kube.Text(live, "data", k) != "" {
			paths = append(paths, key("data", k))
		}
	}
	switch {
	case s.Kind == "ClusterRole" && wanted["aggregationRule"] != nil:
		paths = append(paths, key("rules"))
	case s.Is("Secret") && wanted["type"] == "kubernetes.io/service-account-token":
		paths = append(paths, key("data", "token"), key("data", "ca.crt"), key("data", "namespace"))
	case s.Is("PersistentVolumeClaim") && kube.Text(wanted, "spec", "volumeName") == "":
		paths = append(paths, key("spec", "volumeName"))
	}
	return append(paths, s.injectedCAs(object, live)...)
}

func ignored(r *config.Release, id kube.ID) []config.Path {
	var paths []config.Path
	for _, ignore := range r.Ignore {
		if (ignore.Kind == "" || ignore.Kind == id.Kind) && (ignore.Name == "" || ignore.Name == id.Name) {
			paths = append(paths, config.MustPath(ignore.Path))
		}
	}
	return paths
}

// injectedCAs returns the CA bundles for which the chart has a placeholder or nothing, and the cluster a certificate.
func (s Step) injectedCAs(object, live map[string]any) []config.Path {
	var places []string
	switch {
	case s.IsCRD():
		places = []string{"spec.conversion.webhook.clientConfig.caBundle"}
	case s.Kind == "APIService":
		places = []string{"spec.caBundle"}
	case s.Group == "admissionregistration.k8s.io":
		for i := range kube.Maps(object, "webhooks") {
			places = append(places, fmt.Sprintf("webhooks[%d].clientConfig.caBundle", i))
		}
	}
	var paths []config.Path
	for _, text := range places {
		path := config.MustPath(text)
		if injected, _ := counterpart(path, object, live); isCertificate(injected) && s.leavesCA(path, object) {
			paths = append(paths, path)
		}
	}
	return paths
}

// leavesCA reports whether the chart leaves a CA bundle of object for a controller to fill.
func (s Step) leavesCA(path config.Path, object map[string]any) bool {
	if wanted, _ := counterpart(path, object, s.Public.Object); wanted != nil {
		standIn, _ := wanted.(string)
		return !isCertificate(wanted) && !s.Public.Masks.Covers(standIn)
	}
	endpoint, _ := counterpart(path[:len(path)-1], object, s.Public.Object)
	fields, _ := endpoint.(map[string]any)
	if _, blank := fields["caBundle"]; blank {
		return true
	}
	if fields["service"] == nil || fields["insecureSkipTLSVerify"] == true {
		return false
	}
	// A certificate that the chart itself set is the chart's to drop.
	return s.past == nil || !slices.ContainsFunc(s.past.reals(), func(old map[string]any) bool {
		deployed, _ := counterpart(path, object, old)
		return isCertificate(deployed)
	})
}

func isCertificate(value any) bool {
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text) // what is not base64 is no certificate
	return bytes.Contains(decoded, []byte("-----BEGIN"))
}

// counterpart returns what another form of an object has for one of its fields. List items with a name
// are paired by that; paired is false if the other form lacks such an item.
func counterpart(path config.Path, object, other map[string]any) (value any, paired bool) {
	there := slices.Clone(path)
	for i, step := range path {
		item, _ := path[:i+1].Get(object)
		if atIndex, _ := there[:i+1].Get(other); !step.IsIndex || !sameName(item, item) || sameName(item, atIndex) {
			continue
		}
		list, _ := there[:i].Get(other)
		items, _ := list.([]any)
		if there[i].Index = slices.IndexFunc(items, func(candidate any) bool { return sameName(item, candidate) }); there[i].Index < 0 {
			return nil, false
		}
	}
	value, _ = there.Get(other)
	return value, true
}

// takeFrom returns object with some fields as they are in from. A list item that from lacks stays as it is.
func takeFrom(object, from map[string]any, paths []config.Path) map[string]any {
	return replaceFields(object, paths, func(path config.Path) any {
		value, paired := counterpart(path, object, from)
		if !paired {
			value, _ = path.Get(object)
		}
		return value
	})
}

// replaceFields gives each field another value, or removes it for nil.
func replaceFields(object map[string]any, paths []config.Path, with func(config.Path) any) map[string]any {
	for _, path := range paths {
		value, last := with(path), len(path)-1
		if current, _ := path.Get(object); diff.Equal(current, value) {
			continue
		}
		object = runtime.DeepCopyJSON(object)
		if value == nil {
			parent, _ := path[:last].Get(object)
			fields, _ := parent.(map[string]any)
			delete(fields, path[last].Key)
		} else if hasRoom(object, path) {
			path.Set(object, value)
		}
	}
	return object
}

// hasRoom reports whether a field can be set without adding a list item, or a block that means nothing in part.
func hasRoom(object map[string]any, path config.Path) bool {
	for i, step := range path {
		if _, set := path[:i+1].Get(object); set {
			continue
		}
		parent, _ := path[:i].Get(object)
		_, isMap := parent.(map[string]any)
		if step.IsIndex || (parent != nil && !isMap) || (i < len(path)-1 && indivisible.MatchString(step.Key)) {
			return false
		}
	}
	return true
}
