package hub

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Files maps paths to contents. In a commit, an empty content deletes the file.
type Files map[string]string

// Submodule is the content that makes a path in a commit a submodule.
const Submodule = "\x00submodule"

// ReadFiles returns all the files under a directory.
func ReadFiles(dir string) (Files, error) {
	files, root := Files{}, os.DirFS(dir)
	return files, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		files[path] = string(data)
		return err
	})
}

// repository is the bare git repository behind the stand-in. The Hub's lock guards it.
type repository struct {
	dir string
	// commits counts the commits made so far, which dates them.
	commits int
}

func gitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
}

func (r *repository) git(stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"--git-dir", r.dir}, args...)...)
	date := fmt.Sprintf("%d +0000", epoch().Unix()+int64(r.commits))
	cmd.Env = gitEnv()
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		cmd.Env = append(cmd.Env, who+"_NAME=author", who+"_EMAIL=author@example.com", who+"_DATE="+date)
	}
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s%s", args[0], err, &stderr, out)
	}
	return string(out), nil
}

// gitID runs a command that prints an object's id.
func (r *repository) gitID(args ...string) (string, error) {
	out, err := r.git("", args...)
	return strings.TrimSpace(out), err
}

func (r *repository) init() error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	if _, err := r.git("", "init", "--bare", "--template=", "--initial-branch="+DefaultBranch); err != nil {
		return err
	}
	_, err := r.git("", "config", "uploadpack.allowAnySHA1InWant", "true")
	return err
}

// tip returns a branch's commit; empty if there is no such branch.
func (r *repository) tip(branch string) string {
	commit, _ := r.gitID("rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
	return commit
}

func (r *repository) writeCommit(branch, parent, message string, files Files) error {
	r.commits++
	var s strings.Builder
	fmt.Fprintf(&s, "commit refs/heads/%s\ncommitter author <author@example.com> %d +0000\ndata %d\n%s\n",
		branch, epoch().Unix()+int64(r.commits), len(message), message)
	if parent != "" {
		fmt.Fprintf(&s, "from %s\n", parent)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if content := files[path]; content == "" {
			fmt.Fprintf(&s, "D %s\n", path)
		} else if content == Submodule {
			fmt.Fprintf(&s, "M 160000 %s %s\n", strings.Repeat("1", 40), path)
		} else {
			fmt.Fprintf(&s, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
	}
	_, err := r.git(s.String(), "fast-import", "--quiet")
	return err
}

// combine commits the merge of two commits, with the given parents, and moves no branch.
func (r *repository) combine(base, head, message string, parents ...string) (string, error) {
	tree, err := r.gitID("merge-tree", "--write-tree", base, head)
	if err != nil {
		return "", err
	}
	r.commits++
	args := []string{"commit-tree", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.gitID(args...)
}

// rebase replays a head's commits on a base, and returns the new commits.
func (r *repository) rebase(base, head string) ([]string, error) {
	out, err := r.git("", "rev-list", "--reverse", base+".."+head)
	var commits []string
	tip := base
	for _, commit := range strings.Fields(out) {
		if tip, err = r.combine(base, commit, "Rebased "+commit, tip); err != nil {
			return nil, err
		}
		commits = append(commits, tip)
	}
	return commits, err
}

func (r *repository) setRef(ref, commit string) error {
	_, err := r.git("", "update-ref", ref, commit)
	return err
}

// serveGit answers git's smart HTTP protocol, as for a private repository.
func serveGit(h *Hub, w http.ResponseWriter, r *http.Request) {
	_, token, _ := r.BasicAuth()
	h.mu.Lock()
	caller, known := h.tokens[token]
	h.mu.Unlock()
	if !known || !caller.permissions.grant("contents", "read") {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Repository not found.", http.StatusUnauthorized)
		return
	}
	program, err := exec.LookPath("git")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	backend := cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Root: "/" + h.Repository, Dir: h.dir,
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+h.GitDir(), "GIT_HTTP_EXPORT_ALL=1"),
	}
	backend.ServeHTTP(w, r)
}
