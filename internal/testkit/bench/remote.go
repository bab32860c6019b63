package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

const indexSize = 20_000_000

// remote is a chart repository with a large index.
type remote struct{ *chartserver.Repository }

// newRemote publishes the charts' first generations, among enough other entries to fill the index.
func newRemote(charts []chart) *remote {
	r := &remote{chartserver.NewRepository(chartserver.Options{})}
	index := bytes.NewBufferString("apiVersion: v1\nentries:\n")
	for _, c := range charts {
		fmt.Fprintf(index, "  %s:\n", c.name)
		for generation := 3; generation > 0; generation-- {
			packaged := chartserver.NewChart(c.name, version(generation), c.at(generation))
			r.Put(packaged.FileName(), packaged.Archive)
			writeEntry(index, packaged)
		}
	}
	for i := 0; index.Len() < indexSize; i++ {
		name := fmt.Sprintf("other%04d", i)
		fmt.Fprintf(index, "  %s:\n", name)
		for minor := 100; minor > 0; minor-- {
			writeEntry(index, chartserver.Chart{Name: name, Version: fmt.Sprintf("1.%d.0", minor), Archive: fmt.Append(nil, i, minor)})
		}
	}
	index.WriteString("generated: \"2026-01-01T00:00:00Z\"\n")
	r.Put("index.yaml", index.Bytes())
	return r
}

func writeEntry(index *bytes.Buffer, c chartserver.Chart) {
	fmt.Fprintf(index, `  - annotations:
      category: Infrastructure
      images: |
        - name: %[1]s
          image: example.com/%[1]s:%[2]s
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: 1.0.0
    created: "2026-01-01T00:00:00Z"
    description: A chart that deploys %[1]s with its configuration, its service and
      the permissions that it needs.
    digest: %[3]x
    home: https://example.com/%[1]s
    keywords:
    - %[1]s
    - infrastructure
    maintainers:
    - email: charts@example.com
      name: Chart maintainers
    name: %[1]s
    sources:
    - https://example.com/charts/%[1]s
    urls:
    - %[4]s
    version: %[2]s
`, c.Name, c.Version, sha256.Sum256(c.Archive), c.FileName())
}

func (r *remote) downloads() int {
	return count(r.Requests(), func(request chartserver.Request) bool { return strings.HasSuffix(request.Path, ".tgz") })
}

func helmbotPlanCold(ctx context.Context, j job) (outcome, error) {
	if err := os.RemoveAll(j.cacheDir()); err != nil {
		return outcome{}, err
	}
	return j.planDownloading(ctx, j.changed)
}

func helmbotPlanWarm(ctx context.Context, j job) (outcome, error) {
	if _, err := os.Stat(j.cacheDir()); err != nil {
		if _, err := j.direct().planDownloading(ctx, j.changed); err != nil {
			return outcome{}, err
		}
	}
	return j.planDownloading(ctx, 0)
}

func (f *fleet) cacheDir() string { return f.dir + "-cache" }

// planDownloading plans, and checks the number of charts that were downloaded.
func (j job) planDownloading(ctx context.Context, want int) (outcome, error) {
	before := j.remote.downloads()
	out, err := helmbotReport(releaseReport.upgrades, "plan", "--cache-dir", j.cacheDir())(ctx, j)
	if got := j.remote.downloads() - before; err == nil && got != want {
		err = fmt.Errorf("downloaded %d charts, want %d", got, want)
	}
	return out, err
}
