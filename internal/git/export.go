package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// File modes in a tree.
const (
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

type entry struct{ mode, blob, path string }

// Export writes the files of a fetched commit, or of a tree, into a directory and returns it. The
// bytes are exactly those committed. A submodule becomes a directory with only an empty .git
// file in it, by which readers can tell that something is missing. The caller must not change the files:
// exports share those they have in common.
func (r *Repo) Export(ctx context.Context, revision string) (string, error) {
	if dir, ok := r.exported[revision]; ok {
		return dir, nil
	}
	entries, err := r.list(ctx, revision)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(r.dir, "tree-")
	if err != nil {
		return "", err
	}
	if err := r.write(ctx, dir, entries); err != nil {
		return "", fmt.Errorf("unpack %.7s: %w", revision, err)
	}
	r.exported[revision] = dir
	return dir, nil
}

func (r *Repo) list(ctx context.Context, revision string) ([]entry, error) {
	out, err := r.run(ctx, "ls-tree", "-r", "-z", revision)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for record := range strings.SplitSeq(out, "\x00") {
		info, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(info)
		if len(fields) != 3 {
			continue
		}
		if !filepath.IsLocal(name) || path.Clean(name) != name || strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") {
			return nil, fmt.Errorf("unpack %.7s: unsafe path %q", revision, name)
		}
		if fields[0] == modeSubmodule {
			name += "/.git"
		}
		entries = append(entries, entry{mode: fields[0], blob: fields[2], path: name})
	}
	return entries, nil
}

// write makes every directory first and never replaces a name, so nothing is written through a symlink.
func (r *Repo) write(ctx context.Context, dir string, entries []entry) error {
	made := map[string]bool{".": true}
	for _, e := range entries {
		if parent := path.Dir(e.path); !made[parent] {
			made[parent] = true
			if err := os.MkdirAll(filepath.Join(dir, parent), 0o700); err != nil {
				return err
			}
		}
	}
	var missing []entry
	for _, e := range entries {
		if e.mode == modeSubmodule {
			if err := writeFile(filepath.Join(dir, e.path), false, strings.NewReader("")); err != nil {
				return err
			}
		} else if twin, ok := r.files[e.mode+e.blob]; !ok || os.Link(twin, filepath.Join(dir, e.path)) != nil {
			missing = append(missing, e)
		}
	}
	return r.readBlobs(ctx, missing, func(e entry, content io.Reader) error {
		name := filepath.Join(dir, e.path)
		if e.mode == modeSymlink {
			return writeSymlink(name, content)
		}
		r.files[e.mode+e.blob] = name
		return writeFile(name, e.mode == modeExecutable, content)
	})
}

// readBlobs calls use with the content of each entry, in order.
func (r *Repo) readBlobs(ctx context.Context, entries []entry, use func(entry, io.Reader) error) error {
	var ids strings.Builder
	for _, e := range entries {
		ids.WriteString(e.blob + "\n")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := r.command(ctx, nil, "cat-file", "--batch=%(objectsize)", "--buffer")
	cmd.Stdin = strings.NewReader(ids.String())
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	stream := bufio.NewReaderSize(pipe, 1<<16)
	for _, e := range entries {
		if err := readBlob(stream, func(content io.Reader) error { return use(e, content) }); err != nil {
			stop()
			_ = cmd.Wait() // It was just killed.
			return fmt.Errorf("%s: %w", e.path, err)
		}
	}
	return cmd.Wait()
}

func readBlob(stream *bufio.Reader, use func(io.Reader) error) error {
	header, err := stream.ReadString('\n')
	if err != nil {
		return err
	}
	size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
	if err != nil {
		return fmt.Errorf("git cat-file: %s", strings.TrimSpace(header))
	}
	if err := use(io.LimitReader(stream, size)); err != nil {
		return err
	}
	_, err = stream.Discard(1)
	return err
}

func writeSymlink(name string, content io.Reader) error {
	target, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return os.Symlink(string(target), name)
}

func writeFile(name string, executable bool, content io.Reader) error {
	mode := os.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
