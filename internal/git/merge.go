package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Depths of history to fetch: enough for most merges, for nearly all, and git's value for everything.
const (
	shallowDepth = 32
	deeperDepth  = 1024
	fullDepth    = 1<<31 - 1
)

// Tip returns the commit that a full ref name, such as refs/heads/main, has on the remote now.
func (r *Repo) Tip(ctx context.Context, ref string) (string, error) {
	out, err := r.call(ctx, "ls-remote", "--", r.remote.URL, ref)
	if err != nil {
		return "", err
	}
	for line := range strings.SplitSeq(out, "\n") {
		if commit, name, _ := strings.Cut(line, "\t"); name == ref {
			return commit, nil
		}
	}
	return "", fmt.Errorf("%s: %w", ref, ErrNotFound)
}

// Fetch gets full ref names or commit ids in one exchange, and returns their commits in order.
// With history, it gets enough of their past that a Merge seldom needs more.
func (r *Repo) Fetch(ctx context.Context, history bool, revisions ...string) ([]string, error) {
	if history {
		return r.fetch(ctx, shallowDepth, revisions...)
	}
	return r.fetch(ctx, 1, revisions...)
}

func (r *Repo) fetch(ctx context.Context, depth int, revisions ...string) ([]string, error) {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=" + strconv.Itoa(depth), "--", r.remote.URL}
	resolve := []string{"rev-parse"}
	for i, revision := range revisions {
		local := "refs/fetched/" + strconv.Itoa(i)
		args, resolve = append(args, "+"+revision+":"+local), append(resolve, local+"^{commit}")
	}
	if _, err := r.call(ctx, args...); err != nil {
		return nil, err
	}
	out, err := r.run(ctx, resolve...)
	return strings.Fields(out), err
}

// ConflictError lists the files in which two commits conflict.
type ConflictError struct{ Files []string }

func (e *ConflictError) Error() string { return "merge conflict in " + strings.Join(e.Files, ", ") }

// Merge merges two fetched commits and returns the resulting tree, or a *ConflictError.
func (r *Repo) Merge(ctx context.Context, base, head string) (string, error) {
	if err := r.deepenToForkPoint(ctx, base, head); err != nil {
		return "", err
	}
	out, err := r.run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head)
	fields := strings.Split(strings.TrimRight(out, "\x00"), "\x00")
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case failed && exit.ExitCode() == 1 && out != "":
		return "", &ConflictError{Files: fields[1:]}
	case failed && exit.ExitCode() == 129:
		return "", errors.New("merging needs git 2.38 or newer")
	}
	return fields[0], err
}

// IsAncestor reports whether the history of the commit newer holds the commit older. It fetches what it
// needs, and a commit that the remote has lost is in no history.
func (r *Repo) IsAncestor(ctx context.Context, older, newer string) (bool, error) {
	if !IsCommit(older) || !IsCommit(newer) {
		return false, nil
	}
	_, err := r.Fetch(ctx, true, older, newer)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err == nil {
		err = r.deepenToForkPoint(ctx, older, newer)
	}
	if err != nil {
		return false, err
	}
	only, err := r.run(ctx, "rev-list", "--max-count=1", newer+".."+older, "--")
	return err == nil && only == "", err
}

func (r *Repo) deepenToForkPoint(ctx context.Context, base, head string) error {
	for _, depth := range []int{deeperDepth, fullDepth} {
		if enough, err := r.reachesForkPoint(ctx, base, head); enough || err != nil {
			return err
		}
		if _, err := r.fetch(ctx, depth, base, head); err != nil {
			return err
		}
	}
	return nil
}

// reachesForkPoint reports whether every commit that only one side has is known with its parents.
// Finding some common ancestor is not enough: a nearer one may lie behind the cut.
func (r *Repo) reachesForkPoint(ctx context.Context, base, head string) (bool, error) {
	shallow, err := os.ReadFile(filepath.Join(r.gitDir(), "shallow"))
	if errors.Is(err, os.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	out, err := r.run(ctx, "rev-list", base+"..."+head, "--")
	cut := strings.Fields(string(shallow))
	return !slices.ContainsFunc(strings.Fields(out), func(commit string) bool { return slices.Contains(cut, commit) }), err
}
