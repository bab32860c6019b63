package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// readCharts reads the charts in a folder's subfolders.
func readCharts(dir string) ([]chart, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var charts []chart
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err != nil {
			continue
		}
		files, err := hub.ReadFiles(path)
		if err != nil {
			return nil, err
		}
		// The GitHub stand-in cannot commit an empty file, and its copy must equal the deployed one.
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		charts = append(charts, chart{name: entry.Name(), files: files})
	}
	return charts, nil
}

// verdict is what stock Helm makes of a chart.
type verdict string

const (
	usable      verdict = "usable"
	uninstalled verdict = "did not install with default values"
	// inert charts give the tools different work: helmfile skips a release whose manifest stays the same.
	inert verdict = "would not change with a new version"
)

// vet installs the fleet with stock Helm, and leaves out the charts that the benchmark cannot use.
func (f *fleet) vet(ctx context.Context) error {
	if err := f.write(0); err != nil {
		return err
	}
	verdicts := make([]verdict, len(f.releases))
	err := fourAtATime(len(f.releases), func(i int) (err error) {
		verdicts[i], err = f.try(ctx, f.releases[i])
		return err
	})
	if err != nil {
		return err
	}
	var kept []release
	leftOut := map[verdict][]string{}
	for i, r := range f.releases {
		if verdicts[i] == usable {
			kept = append(kept, r)
		} else {
			leftOut[verdicts[i]] = append(leftOut[verdicts[i]], r.name)
		}
	}
	for _, v := range slices.Sorted(maps.Keys(leftOut)) {
		f.rig.note("Left out %d of %d charts that %s: %s.", len(leftOut[v]), len(f.releases), v, strings.Join(leftOut[v], ", "))
	}
	if f.releases = kept; len(kept) == 0 {
		return fmt.Errorf("none of the folder's %d charts is usable", len(verdicts))
	}
	return nil
}

// try installs a release, and removes it again unless it is usable.
func (f *fleet) try(ctx context.Context, r release) (verdict, error) {
	j, result := f.direct(), uninstalled
	out, err := j.exec(ctx, f.rig.helm, append([]string{"install", "--no-hooks", "--output=json"}, r.helmArgs()...)...)
	if err != nil {
		log.Print(err)
	} else {
		var installed struct{ Manifest string }
		if err := json.Unmarshal([]byte(out.stdout), &installed); err != nil {
			return result, fmt.Errorf("read what helm install printed for %s: %w", r.name, err)
		}
		if strings.Contains(installed.Manifest, version(f.generation)) {
			return usable, nil
		}
		result = inert
	}
	_, err = j.exec(ctx, f.rig.helm, "uninstall", r.name, "--namespace", r.namespace, "--no-hooks", "--ignore-not-found")
	return result, err
}
