package charts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/ignore"

	"github.com/OWNER/helmbot/internal/config"
)

// Plain manifests are deployed as a chart of this name, which has no templates and no values.
const (
	manifestsName  = "manifests"
	manifestsChart = "apiVersion: v2\nname: " + manifestsName + "\nversion: 0.0.0\n"
)

// manifestsChart returns a release's plain manifests as a chart.
func (l *Loader) manifestsChart(r *config.Release) (*Chart, error) {
	verbatim := map[string]string{}
	for i, name := range r.Manifests {
		name = l.cfg.FromRoot(name)
		files, err := l.manifests.Get(context.Background(), name, func() ([]*file, error) { return l.readManifests(name) })
		if err != nil && len(config.Errors(err)) == 0 {
			err = r.Fault(fmt.Sprintf("manifests[%d]", i), "manifests: %v", err)
		}
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			verbatim[path.Join(manifestsName, f.Name)] = string(f.Data)
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(verbatim)) {
		parts = append(parts, name, verbatim[name])
	}
	u, err := new(budget).newUnit("", []*file{{Name: "Chart.yaml", Data: []byte(manifestsChart)}}, 0)
	if err != nil {
		return nil, err
	}
	return &Chart{Name: u.meta.Name, Version: u.meta.Version, Digest: digest(parts...), Dir: ".", Verbatim: verbatim, root: &tree{unit: u}, loader: l}, nil
}

// readManifests reads a file, or the YAML and JSON files at any depth in a folder. Their names are paths
// from the repository's root.
func (l *Loader) readManifests(name string) ([]*file, error) {
	target, err := l.cfg.Resolve(name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		data, err := l.cfg.ReadFile(name, config.MaxFileSize)
		if err != nil {
			return nil, err
		}
		f := &file{Name: name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))}
		return []*file{f}, checkManifest(f)
	}

	w := &walker{cfg: l.cfg, top: name}
	if w.rules, err = ignore.Parse(strings.NewReader(".*")); err != nil {
		return nil, err
	}
	if err := w.walk("", []string{target}); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var files []*file
	for _, f := range w.found {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(f.Name))) {
			f.Name = path.Join(name, f.Name)
			files, err = append(files, f), errors.Join(err, checkManifest(f))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no YAML or JSON file", name)
	}
	return files, err
}

// checkManifest refuses a file that is the input of another tool.
func checkManifest(f *file) error {
	switch path.Base(f.Name) {
	case "kustomization.yaml", "kustomization.yml":
		return &config.Error{File: f.Name, Message: "a kustomization is not built; list its resources under manifests, and its patches under patches"}
	case "Chart.yaml":
		return &config.Error{File: f.Name, Message: "this is a chart; name its directory as the chart of a release"}
	}
	return cmp.Or(config.CheckNotLFS(f.Name, f.Data), config.CheckManifest(f.Name, f.Data))
}
