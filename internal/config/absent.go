package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A commit can stand for content that it does not hold: a file in Git LFS, or a submodule. Read as it is,
// the first would be deployed in the file's place, and the second would lose its objects. Both are errors.

// ErrSubmodule marks a path in a submodule whose files are not there.
var ErrSubmodule = errors.New("is a git submodule whose files are not there")

// CheckNotLFS refuses the content of a file, at name, that is only a pointer into Git LFS.
func CheckNotLFS(name string, data []byte) error {
	const longestPointer = 1024
	if len(data) < longestPointer && bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) && bytes.Contains(data, []byte("\noid ")) {
		return fmt.Errorf("%s is a Git LFS pointer, not the file's content; the action does not fetch from LFS, so commit the file itself", name)
	}
	return nil
}

// CheckNotSubmodule refuses a directory, a path from the repository's root, that stands for a submodule
// and has none of its files. It accepts any other path, even one that does not exist.
func (c *Config) CheckNotSubmodule(dir string) error {
	entries, err := os.ReadDir(filepath.Join(c.Root, filepath.FromSlash(dir)))
	// The action's export leaves a lone .git in a submodule's place, and git itself an empty directory.
	exported := len(entries) == 1 && entries[0].Name() == ".git" && !entries[0].IsDir()
	if exported || (err == nil && len(entries) == 0 && c.listsSubmodule(dir)) {
		return fmt.Errorf("%s %w; the action does not fetch submodules, so commit the files, or take the chart from its repository with git+https://", dir, ErrSubmodule)
	}
	return nil
}

func (c *Config) listsSubmodule(dir string) bool {
	data, _ := c.ReadFile(".gitmodules", MaxFileSize) // Most repositories have none.
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) == "path" && path.Clean(strings.Trim(value, " \t\r\n\"")) == path.Clean(dir) {
			return true
		}
	}
	return false
}

// submoduleAbove returns the error of the submodule, if there is one, that explains why a path does not exist.
func (c *Config) submoduleAbove(name string) error {
	for dir := path.Dir(path.Clean(name)); dir != "."; dir = path.Dir(dir) {
		if err := c.CheckNotSubmodule(dir); err != nil {
			return err
		}
	}
	return nil
}
