package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// MaxFileSize limits the config and every other file read from the repository, archives aside.
// It equals Helm's limit on a chart's file.
const MaxFileSize = 5 << 20

// ErrOutside marks a path that leaves the repository or enters its .git directory.
var ErrOutside = errors.New("leads outside the repository")

// FindRoot returns the nearest directory above file that holds .git, or else the file's directory.
func FindRoot(file string) (string, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	for dir := filepath.Dir(abs); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return filepath.Dir(abs), nil
		}
	}
}

// FromRoot turns a path written in the config into a path from the repository's root.
func (c *Config) FromRoot(name string) string {
	if path.IsAbs(name) || filepath.IsAbs(name) {
		return name
	}
	return path.Join(path.Dir(c.Path), name)
}

// Resolve follows the symlinks in name, a path from the repository's root, and returns the absolute
// path of what it names. The error wraps fs.ErrNotExist, ErrOutside or ErrSubmodule where they apply.
func (c *Config) Resolve(name string) (string, error) {
	if !inside(name) {
		return "", fmt.Errorf("%s %w", name, ErrOutside)
	}
	target, err := filepath.EvalSymlinks(filepath.Join(c.Root, filepath.FromSlash(name)))
	if err != nil {
		return "", cmp.Or(c.submoduleAbove(name), fileError(name, err))
	}
	if rel, err := filepath.Rel(c.Root, target); err != nil || !inside(rel) {
		return "", fmt.Errorf("%s %w through a symlink", name, ErrOutside)
	}
	return target, nil
}

// inside reports whether a path from the root stays in the work tree. The .git directory is no part
// of that: a CI checkout keeps its token there.
func inside(name string) bool {
	isGit := func(part string) bool { return strings.EqualFold(part, ".git") }
	return filepath.IsLocal(name) && !slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), isGit)
}

// ReadFile reads the regular file at name, a path from the repository's root, if it has at most limit bytes.
func (c *Config) ReadFile(name string, limit int64) ([]byte, error) {
	target, err := c.Resolve(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return nil, fileError(name, err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	data, err := os.ReadFile(target)
	if err != nil {
		return nil, fileError(name, err)
	}
	if err := CheckNotLFS(name, data); err != nil {
		return nil, err
	}
	return data, nil
}

// fileError names the file by its place in the repository, so that messages are the same in every checkout.
func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
