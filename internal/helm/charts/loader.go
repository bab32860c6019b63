// Package charts finds, downloads and assembles the charts that releases name. It builds dependencies
// in memory, never writes to the checkout, and reads nothing outside it but Helm's and Docker's logins.
package charts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/secret"
)

// ErrMoved means that a source no longer serves the pinned content.
var ErrMoved = errors.New("the chart is not the one that was planned")

// Loader reads the charts of one run, each once. It is safe for concurrent use.
type Loader struct {
	cfg     *config.Config
	fetcher *fetcher

	local     memo.Map[string, *unit]
	remote    memo.Map[request, *unit]
	git       memo.Map[gitRequest, gitChart]
	manifests memo.Map[string, []*file]
	schemas   memo.Map[*unit, *schema]
	// commands runs post-renderers one at a time: such scripts often keep their input in a file of fixed name.
	commands sync.Mutex
}

// NewLoader returns a loader that keeps downloads in cacheDir, or in the user's cache directory if
// that is empty. Call it after cfg.Trust.
func NewLoader(cfg *config.Config, secrets secret.Set, cacheDir string) *Loader {
	return &Loader{cfg: cfg, fetcher: newFetcher(cfg, secrets, newCache(cacheDir))}
}

// IsRemote reports whether a release's chart comes from outside the repository.
func IsRemote(r *config.Release) bool { return !r.LocalChart() }

// SourceDigest identifies what the repository says about a release's chart, without the network:
// the content of a local chart and the versions that it asks for, or the address of a remote one.
func (l *Loader) SourceDigest(r *config.Release) (string, error) {
	if IsRemote(r) {
		return digest(releaseRequest(r).id(), strconv.FormatBool(r.DependencyUpdate)), nil
	}
	if len(r.Manifests) > 0 {
		c, err := l.manifestsChart(r)
		if err != nil {
			return "", err
		}
		return c.Digest, nil
	}
	root, err := l.localTree(r)
	if err != nil {
		return "", err
	}
	return root.digest(), nil
}

// Pin narrows a remote chart to what an earlier run found. A Version alone is kept if the release
// still allows it. With a Digest, any other content is an error that wraps ErrMoved.
type Pin struct{ Version, Digest string }

// Load returns a release's chart with all its dependencies. A local chart ignores the pin.
func (l *Loader) Load(ctx context.Context, r *config.Release, pin Pin) (*Chart, error) {
	if len(r.Manifests) > 0 {
		return l.manifestsChart(r)
	}
	var root *tree
	var commit string
	var err error
	if config.IsGit(r.Repository) {
		root, commit, err = l.gitTree(ctx, r, pin)
	} else if IsRemote(r) {
		root, err = l.remoteTree(ctx, r, pin)
	} else if root, err = l.localTree(r); err == nil {
		err = l.checkLocal(r, root.unit)
	}
	if err != nil {
		return nil, err
	}
	if err := l.complete(ctx, root); err != nil {
		return nil, fmt.Errorf("chart %s: %w", r.Chart, err)
	}
	if root.meta.Type == "library" {
		return nil, fmt.Errorf("chart %s is a library chart, which cannot be installed", r.Chart)
	}
	c := &Chart{
		Name: root.meta.Name, Version: root.meta.Version, AppVersion: root.meta.AppVersion,
		Digest: root.digest(), Dir: root.dir, Warnings: root.allWarnings(), root: root, loader: l,
	}
	if commit != "" {
		c.Version = versionAt(c.Version, commit)
	}
	if IsRemote(r) && pin.Digest != "" && pin.Digest != c.Digest {
		return nil, fmt.Errorf("%w: the content of %s %s has changed at its source; plan again", ErrMoved, c.Name, c.Version)
	}
	return c, nil
}

// Chart is a loaded chart. It does not change.
type Chart struct {
	Name, Version, AppVersion string
	// Digest covers all content, that of dependencies too, however it was packed.
	Digest string
	// Dir is the chart's directory from the repository's root; it is empty for an archive.
	Dir string
	// Warnings say where a copy under charts/ and its entry in Chart.yaml disagree. They hold only public text.
	Warnings []string
	// Verbatim holds the files of plain manifests, which stand for what templates would render. It is nil for a chart.
	Verbatim map[string]string

	root   *tree
	loader *Loader
}

// Clone returns a copy that Helm may process and render. Copies share the bytes of their files.
func (c *Chart) Clone() *chart.Chart { return c.root.clone() }

func (t *tree) clone() *chart.Chart {
	parsed, _ := t.parse() // Load has seen it succeed.
	copied, meta := *parsed, *parsed.Metadata
	meta.Annotations = maps.Clone(meta.Annotations)
	meta.Dependencies = slices.Clone(meta.Dependencies)
	for i, dependency := range meta.Dependencies {
		meta.Dependencies[i] = new(*dependency)
	}
	copied.Metadata = &meta
	copied.Values = config.CloneValues(parsed.Values)
	copied.Templates, copied.Files = slices.Clone(parsed.Templates), slices.Clone(parsed.Files)
	for _, sub := range t.subcharts {
		copied.AddDependency(sub.clone())
	}
	return &copied
}
