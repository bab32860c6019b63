package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/OWNER/helmbot/internal/config"
)

// maxSubcharts limits the charts in one tree, each use of a shared one counted.
const maxSubcharts = 1000

// A tree is a chart with the subcharts chosen for it.
type tree struct {
	*unit
	subcharts []*tree
	// wanted are the dependencies still to download.
	wanted []request
	// warnings are about the copies under this chart's charts/.
	warnings []string
}

func (t *tree) digest() string {
	var parts []string
	for _, sub := range t.subcharts {
		parts = append(parts, sub.digest())
	}
	for _, req := range t.wanted {
		parts = append(parts, req.id())
	}
	slices.Sort(parts)
	return digest(append(parts, t.sum)...)
}

// A linker chooses the subcharts of one release's chart, without the network.
type linker struct {
	*Loader
	update bool
	count  int
}

func (l *Loader) link(r *config.Release, root *unit) (*tree, error) {
	t, err := (&linker{Loader: l, update: r.DependencyUpdate}).link(root, nil)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", r.Chart, err)
	}
	return t, nil
}

func (k *linker) link(u *unit, trail []*unit) (*tree, error) {
	if k.count++; k.count > maxSubcharts {
		return nil, fmt.Errorf("more than the limit of %d subcharts", maxSubcharts)
	}
	if slices.Contains(trail, u) {
		return nil, fmt.Errorf("file:// dependencies form a cycle that returns to %s", u.dir)
	}
	t := &tree{unit: u}
	var chosen []*unit
	for _, dep := range u.meta.Dependencies {
		sub, err := k.choose(t, dep, len(trail) == 0)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", dep.Name, err)
		}
		if sub != nil && !slices.Contains(chosen, sub) {
			chosen = append(chosen, sub)
		}
	}
	t.warnings = append(t.warnings, k.passedOver(u, chosen)...)
	for _, sub := range append(chosen, u.undeclared()...) {
		linked, err := k.link(sub, append(slices.Clip(trail), u))
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", sub.meta.Name, err)
		}
		t.subcharts = append(t.subcharts, linked)
	}
	return t, nil
}

// passedOver describes the copies under charts/ that Helm would install and helmbot does not. It leaves out
// archives that merely wait to be rebuilt: of a file:// dependency, or of any under dependencyUpdate.
func (k *linker) passedOver(u *unit, chosen []*unit) (warnings []string) {
	for _, sub := range u.vendored {
		i := slices.IndexFunc(u.meta.Dependencies, func(dep *chart.Dependency) bool { return dep.Name == sub.meta.Name })
		if i < 0 || u.dir == "" || slices.ContainsFunc(chosen, func(c *unit) bool { return c.sum == sub.sum }) {
			continue
		}
		source := u.meta.Dependencies[i].Repository
		if sub.dir == "" && (k.update || strings.HasPrefix(source, "file://")) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("the copy of %s %s under %s is not used, and neither is any edit in it, because the dependency is met by %s; delete the copy, or make the dependency name its version and no repository",
			sub.meta.Name, sub.meta.Version, path.Join(u.dir, "charts"), cmp.Or(public(source), "another copy")))
	}
	return warnings
}

// allWarnings returns the warnings of a tree's charts.
func (t *tree) allWarnings() []string {
	warnings := slices.Clone(t.warnings)
	for _, sub := range t.subcharts {
		warnings = append(warnings, sub.allWarnings()...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// undeclared returns the charts under charts/ that Chart.yaml does not list. Helm installs them too.
func (u *unit) undeclared() []*unit {
	return slices.DeleteFunc(slices.Clone(u.vendored), func(sub *unit) bool {
		return slices.ContainsFunc(u.meta.Dependencies, func(dep *chart.Dependency) bool { return dep.Name == sub.meta.Name })
	})
}

// choose returns the chart that meets a dependency, or nil after adding it to t.wanted.
func (k *linker) choose(t *tree, dep *chart.Dependency, top bool) (*unit, error) {
	source, isLocal := strings.CutPrefix(dep.Repository, "file://")
	isRemote := !isLocal && dep.Repository != ""
	vendored := cmp.Or(t.vendoredAs(dep.Name, dep.Version), t.vendoredAs(dep.Name, ""))
	switch {
	case t.dir != "" && isLocal:
		return k.fromSource(t.unit, dep, source, vendored)
	case t.dir != "" && isRemote:
		return k.fromRepository(t, dep)
	case vendored != nil || !top: // Like Helm, insist only on the top chart's dependencies.
		return vendored, nil
	case isRemote && k.update:
		return k.fromRepository(t, dep)
	}
	return nil, errors.New("it is listed in Chart.yaml, but missing in charts/")
}

func (u *unit) vendoredAs(name, version string) *unit {
	for _, sub := range u.vendored {
		if sub.meta.Name == name && allows(version, version == "", sub.meta.Version) {
			return sub
		}
	}
	return nil
}

// fromSource prefers the directory to any packaged copy, which may be stale. A chart that was
// unpacked from someone's archive has only the copy.
func (k *linker) fromSource(parent *unit, dep *chart.Dependency, source string, vendored *unit) (*unit, error) {
	if !path.IsAbs(source) {
		source = path.Join(parent.dir, source)
	}
	if _, err := k.cfg.Resolve(source); vendored != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, config.ErrOutside)) {
		return vendored, nil
	}
	sub, err := k.readLocal(source)
	switch {
	case err != nil:
		return nil, err
	case sub.meta.Name != dep.Name:
		return nil, fmt.Errorf("the chart in %s is named %s", source, sub.meta.Name)
	case !allows(dep.Version, dep.Version == "", sub.meta.Version):
		return nil, fmt.Errorf("the chart in %s has version %s, but Chart.yaml asks for %s", source, sub.meta.Version, dep.Version)
	}
	return sub, nil
}

// fromRepository takes the locked version, or any that the range allows, from charts/ if it is there.
func (k *linker) fromRepository(t *tree, dep *chart.Dependency) (*unit, error) {
	req := request{repository: dep.Repository, chart: dep.Name, version: dep.Version}
	if !k.update {
		locked := t.locked(dep)
		req.version = cmp.Or(locked, dep.Version)
		if sub := t.vendoredAs(dep.Name, req.version); sub != nil {
			return sub, nil
		}
		if sub := t.editedCopy(dep.Name); sub != nil {
			t.warnings = append(t.warnings, fmt.Sprintf("%s has version %s, where the dependency asks for %s; it is installed all the same, as by Helm; delete it to have the dependency downloaded",
				sub.dir, sub.meta.Version, req.version))
			return sub, nil
		}
		if locked == "" && len(t.lock.Dependencies) > 0 && !isExact(dep.Version) {
			return nil, fmt.Errorf("the lock file has no version that matches %q; run helm dependency update, or set dependencyUpdate", dep.Version)
		}
	}
	if !slices.Contains(t.wanted, req) {
		t.wanted = append(t.wanted, req)
	}
	return nil, nil
}

// editedCopy returns a chart that is unpacked under charts/ with a version that no dependency of its name
// asks for. Helm's dependency commands write only archives, so someone has put it there.
func (u *unit) editedCopy(name string) *unit {
	for _, sub := range u.vendored {
		wanted := func(dep *chart.Dependency) bool {
			version := cmp.Or(u.locked(dep), dep.Version)
			return dep.Name == name && allows(version, version == "", sub.meta.Version)
		}
		if sub.meta.Name == name && sub.dir != "" && !slices.ContainsFunc(u.meta.Dependencies, wanted) {
			return sub
		}
	}
	return nil
}

// locked returns the version that the lock file gives a dependency, if that still fits Chart.yaml.
func (u *unit) locked(dep *chart.Dependency) string {
	entries := u.lock.Dependencies
	// Helm writes the entries in Chart.yaml's order, which tells two aliases of one chart apart.
	if i := slices.Index(u.meta.Dependencies, dep); i < len(entries) {
		entries = append([]*chart.Dependency{entries[i]}, entries...)
	}
	for _, entry := range entries {
		if entry != nil && entry.Name == dep.Name && allows(dep.Version, false, entry.Version) {
			return entry.Version
		}
	}
	return ""
}

// complete downloads what the tree still wants, and parses every chart in it.
func (l *Loader) complete(ctx context.Context, t *tree) error {
	downloaded := make([]*tree, len(t.wanted))
	errs := make([]error, len(t.wanted))
	var group errgroup.Group
	group.SetLimit(maxDownloads)
	for i, req := range t.wanted {
		group.Go(func() error {
			u, err := l.readRemote(ctx, req)
			if err == nil {
				downloaded[i], err = (&linker{Loader: l}).link(u, []*unit{t.unit})
			}
			if err != nil {
				errs[i] = fmt.Errorf("dependency %s: %w", req.chart, err)
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return errors.Join(errs...)
	}
	t.subcharts, t.wanted = append(t.subcharts, downloaded...), nil
	// A fixed order, in which Helm's search for the first chart that a range allows finds the newest.
	slices.SortStableFunc(t.subcharts, func(a, b *tree) int {
		return cmp.Or(strings.Compare(a.meta.Name, b.meta.Name), compareVersions(b.meta.Version, a.meta.Version))
	})
	t.subcharts = slices.CompactFunc(t.subcharts, func(a, b *tree) bool { return a.sum == b.sum })
	for _, sub := range t.subcharts {
		if err := l.complete(ctx, sub); err != nil {
			return fmt.Errorf("dependency %s: %w", sub.meta.Name, err)
		}
	}
	_, err := t.parse()
	return err
}
