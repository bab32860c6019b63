package charts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/ignore"

	"github.com/OWNER/helmbot/internal/config"
)

// readLocal reads the chart directory or archive at name, a path from the repository's root.
func (l *Loader) readLocal(name string) (*unit, error) {
	return l.local.Get(context.Background(), name, func() (*unit, error) {
		target, err := l.cfg.Resolve(name)
		if err != nil {
			return nil, err
		}
		u, err := l.readTarget(name, target)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return u, nil
	})
}

func (l *Loader) readTarget(name, target string) (*unit, error) {
	w := &walker{cfg: l.cfg, top: name}
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		archive, err := l.cfg.ReadFile(name, maxChartSize)
		if err != nil {
			return nil, err
		}
		return w.unpack(archive, 0)
	}
	rules, err := l.cfg.ReadFile(path.Join(name, ignore.HelmIgnore), config.MaxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if w.rules, err = ignore.Parse(bytes.NewReader(rules)); err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	w.rules.AddDefaults()
	if err := w.walk("", []string{target}); err != nil {
		return nil, err
	}
	for _, f := range w.found {
		if err := config.CheckNotLFS(f.Name, f.Data); err != nil {
			return nil, fmt.Errorf("%w, or list it in %s", err, ignore.HelmIgnore)
		}
	}
	return w.newUnit(name, w.found, 0)
}

// A walker collects the files that Helm's directory loader would. Unlike that, it follows symlinks
// only inside the repository, and never enters .git.
type walker struct {
	budget
	cfg   *config.Config
	top   string
	rules *ignore.Rules
	found []*file
}

// walk reads dir, a path from the chart's top. The trail holds the real paths of dir and its parents.
func (w *walker) walk(dir string, trail []string) error {
	entries, err := os.ReadDir(trail[len(trail)-1])
	if err != nil {
		return err
	}
	if len(entries) <= 1 {
		if err := w.cfg.CheckNotSubmodule(path.Join(w.top, dir)); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), ".git") {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := w.visit(path.Join(dir, entry.Name()), info, trail); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visit(name string, info fs.FileInfo, trail []string) (err error) {
	target := filepath.Join(trail[len(trail)-1], info.Name())
	if info.Mode()&fs.ModeSymlink != 0 {
		if w.rules.Ignore(name, info) {
			return nil
		}
		if target, err = w.cfg.Resolve(path.Join(w.top, name)); err != nil {
			return err
		}
		if info, err = os.Stat(target); err != nil {
			return err
		}
	}
	switch {
	case w.rules.Ignore(name, info):
		return nil
	case slices.Contains(trail, target):
		return fmt.Errorf("symlink %s leads to a directory that contains it", name)
	case info.IsDir():
		if err := w.spend(0); err != nil {
			return err
		}
		return w.walk(name, append(trail, target))
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", name)
	case info.Size() > config.MaxFileSize:
		return fmt.Errorf("%s is larger than Helm's limit of %d MiB for a file; list it in .helmignore", name, config.MaxFileSize>>20)
	}
	data, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	w.found = append(w.found, &file{Name: name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))})
	return w.spend(info.Size())
}

// localTree returns a local chart with its local dependencies.
func (l *Loader) localTree(r *config.Release) (*tree, error) {
	u, err := l.readLocal(l.cfg.FromRoot(r.Chart))
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(r.Chart, "."):
		return nil, fmt.Errorf("chart %w; a chart from a repository needs repository set", err)
	case err != nil:
		return nil, fmt.Errorf("chart %w", err)
	}
	return l.link(r, u)
}

// checkLocal holds a local chart to the release's version and keyring.
func (l *Loader) checkLocal(r *config.Release, u *unit) error {
	if r.Version != "" && !allows(r.Version, true, u.meta.Version) {
		return fmt.Errorf("chart %s has version %s, but the release asks for %s; a local chart needs no version", r.Chart, u.meta.Version, r.Version)
	}
	if !r.Verify {
		return nil
	}
	if u.dir != "" {
		return fmt.Errorf("chart %s is a directory, and only archives are signed; set verify: false for it", r.Chart)
	}
	name := l.cfg.FromRoot(r.Chart)
	archive, err := l.cfg.ReadFile(name, maxChartSize)
	if err != nil {
		return err
	}
	provenance := func() ([]byte, error) { return l.cfg.ReadFile(name+".prov", config.MaxFileSize) }
	return l.verify(&download{name: path.Base(name), archive: archive, provenance: provenance}, r.Keyring)
}
