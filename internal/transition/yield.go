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
func (s Step) yielded(r *config.Release, live map[string]any) []config.Path {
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
	return append(paths, s.injectedCAs(live)...)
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

// injectedCAs returns the CA bundles for which the chart has a placeholder, and the cluster a certificate.
func (s Step) injectedCAs(live map[string]any) []config.Path {
	var places []string
	switch {
	case s.IsCRD():
		places = []string{"spec.conversion.webhook.clientConfig.caBundle"}
	case s.Kind == "APIService":
		places = []string{"spec.caBundle"}
	case s.Group == "admissionregistration.k8s.io":
		for i := range kube.Maps(live, "webhooks") {
			places = append(places, fmt.Sprintf("webhooks[%d].clientConfig.caBundle", i))
		}
	}
	isCertificate := func(value any) bool {
		text, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(text) // what is not base64 is no certificate
		return bytes.Contains(decoded, []byte("-----BEGIN"))
	}
	var paths []config.Path
	for _, text := range places {
		path := config.MustPath(text)
		wanted, set := path.Get(s.Public.Object)
		standIn, _ := wanted.(string)
		injected, _ := path.Get(live)
		if set && !isCertificate(wanted) && !s.Public.Masks.Covers(standIn) && isCertificate(injected) {
			paths = append(paths, path)
		}
	}
	return paths
}

// takeFrom returns object with some fields as they are in from.
func takeFrom(object, from map[string]any, paths []config.Path) map[string]any {
	return replaceFields(object, paths, func(path config.Path) any {
		value, _ := path.Get(from)
		return value
	})
}

// replaceFields gives each field another value, or removes it for nil. It adds no field whose parent is
// missing, and no list item.
func replaceFields(object map[string]any, paths []config.Path, with func(config.Path) any) map[string]any {
	for _, path := range paths {
		value, last := with(path), len(path)-1
		current, set := path.Get(object)
		if diff.Equal(current, value) {
			continue
		}
		object = runtime.DeepCopyJSON(object)
		parent, _ := slices.Clip(path[:last]).Get(object)
		switch fields, isMap := parent.(map[string]any); {
		case value == nil:
			delete(fields, path[last].Key)
		case set, isMap && !path[last].IsIndex:
			path.Set(object, value)
		}
	}
	return object
}
