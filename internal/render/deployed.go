package render

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
)

// CloakedValues returns a revision's values with labels in place of its secrets. Of one that helmbot
// did not make, every value could be a secret, and so could a key that the chart does not name.
func CloakedValues(r *config.Release, revision *helm.Revision) map[string]any {
	if revision.Record == nil {
		words, cloaked := diff.NewVocabulary(revision.ChartText), map[string]any{}
		for _, path := range leaves(nil, revision.Values.Reveal()) {
			publicPath(path, words).Set(cloaked, diff.Hidden)
		}
		return cloaked
	}
	values := config.CloneValues(revision.Values.Reveal())
	for _, text := range writeOnlyPaths(r, revision) {
		if _, set := config.MustPath(text).Get(values); set {
			config.MustPath(text).Set(values, diff.Sensitive)
		}
	}
	return values
}

// publicPath cuts a path at the first key below the top that is not made of public words.
func publicPath(path config.Path, words *diff.Vocabulary) config.Path {
	for i, step := range path {
		if i > 0 && !words.Has(step.Key) {
			return append(slices.Clone(path[:i]), config.Step{Key: diff.Hidden})
		}
	}
	return path
}

// DroppedValues lists the values that revisions made by other tools have, and that the request neither
// sets nor lists under dropValues. They may be passwords that exist nowhere else.
func (r Request) DroppedValues(revisions []*helm.Revision) []string {
	values := r.StandInValues()
	var dropped []string
	for _, revision := range revisions {
		if revision.Record != nil {
			continue
		}
		for _, path := range leaves(nil, revision.Values.Reveal()) {
			allowed := slices.ContainsFunc(r.Release.DropValues, func(drop string) bool {
				prefix := config.MustPath(drop)
				return len(prefix) <= len(path) && slices.Equal(prefix, path[:len(prefix)])
			})
			if !allowed && !isSet(path, values) {
				dropped = append(dropped, publicPath(path, r.Cluster.Words).String())
			}
		}
	}
	slices.Sort(dropped)
	return slices.Compact(dropped)
}

// SupersededSecrets lists the write-only paths for which a rollback to target would bring back another value than the latest revision has.
func SupersededSecrets(r *config.Release, target, latest *helm.Revision) []string {
	return slices.DeleteFunc(writeOnlyPaths(r, target), func(text string) bool {
		old, had := config.MustPath(text).Get(target.Values.Reveal())
		now, _ := config.MustPath(text).Get(latest.Values.Reveal())
		return !had || diff.Equal(old, now)
	})
}

// writeOnlyPaths lists, sorted, the paths that are write-only now, or were in a revision.
func writeOnlyPaths(r *config.Release, revision *helm.Revision) []string {
	paths := slices.Collect(maps.Keys(r.WriteOnly))
	if revision.Record != nil {
		paths = slices.AppendSeq(paths, maps.Keys(revision.Record.WriteOnly))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(text string) bool {
		_, err := config.ParsePath(text)
		return err != nil
	})
}

// isSet reports whether values sets a path, or replaces a map above it with something else.
func isSet(path config.Path, values map[string]any) bool {
	for n := range path {
		value, set := path[:n+1].Get(values)
		if _, isMap := value.(map[string]any); !isMap {
			return set
		}
	}
	return true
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

// Images lists, sorted, the images of a revision's containers. Those that a secret may affect are cloaked.
// own is helmbot's last revision, or nil. Its errors are public.
func Images(r *config.Release, revision, own *helm.Revision) ([]string, error) {
	docs, err := revision.Documents(&helm.Parser{Only: "image"})
	if err != nil {
		return nil, err
	}
	var objects []map[string]any
	for _, doc := range docs.Reveal() {
		if doc.Hook == nil && (revision.Record == nil || slices.Contains(revision.Record.Plain, doc.Digest())) {
			objects = append(objects, doc.Content)
		}
	}
	if revision.Record != nil {
		for _, standIn := range revision.Record.StandIns {
			if !standIn.Hook {
				objects = append(objects, standIn.Masks.Cloak(standIn.Object))
			}
		}
	}
	var images []string
	for _, object := range objects {
		for path, value := range config.Leaves(object) {
			if image, ok := value.(string); ok && path[len(path)-1].Key == "image" && containerImage().MatchString(path.String()) {
				images = append(images, image)
			}
		}
	}
	if revision.Record == nil {
		cloakUnrecorded(images, r, revision, cmp.Or(own, revision))
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}

// cloakUnrecorded cloaks the images of a revision that has no record, if the release has secrets. A chart
// can reshape a secret, so an image stays only if it is made of the words of the chart and the other values.
func cloakUnrecorded(images []string, r *config.Release, revision, own *helm.Revision) {
	paths := writeOnlyPaths(r, own)
	if len(paths) == 0 && (own.Record == nil || len(own.Record.StandIns) == 0) {
		return
	}
	values := config.CloneValues(revision.Values.Reveal())
	var secrets []string
	for _, path := range paths {
		if value, set := config.MustPath(path).Get(values); set {
			config.MustPath(path).Set(values, nil)
			if text, _ := value.(string); text != "" {
				secrets = append(secrets, text)
			}
		}
	}
	words := diff.NewVocabulary(func() []string {
		others, _ := json.Marshal(values) // they were read from JSON
		return append(revision.ChartText(), string(others), revision.Chart.AppVersion, r.Name, r.Namespace)
	})
	for i, image := range images {
		if !words.Has(strings.ReplaceAll(image, "@", ":")) || slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(image, s) }) {
			images[i] = diff.Sensitive
		}
	}
}

var containerImage = config.Pattern(`\bspec\.(containers|initContainers)\[\d+\]\.image$`)
