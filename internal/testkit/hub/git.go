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

func gitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
}

func (h *Hub) git(stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"--git-dir", h.GitDir()}, args...)...)
	date := fmt.Sprintf("%d +0000", epoch().Unix()+int64(h.commits))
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
func (h *Hub) gitID(args ...string) (string, error) {
	out, err := h.git("", args...)
	return strings.TrimSpace(out), err
}

func (h *Hub) initGit() error {
	if err := os.MkdirAll(h.GitDir(), 0o700); err != nil {
		return err
	}
	if _, err := h.git("", "init", "--bare", "--template=", "--initial-branch="+DefaultBranch); err != nil {
		return err
	}
	_, err := h.git("", "config", "uploadpack.allowAnySHA1InWant", "true")
	return err
}

// tip returns a branch's commit; empty if there is no such branch.
func (h *Hub) tip(branch string) string {
	commit, _ := h.gitID("rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
	return commit
}

// Tip returns a branch's commit; empty if there is no such branch.
func (h *Hub) Tip(branch string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tip(branch)
}

// File returns a file of a branch. A branch that does not exist yet has the default branch's files.
func (h *Hub) File(branch, path string) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tip(branch) == "" {
		branch = DefaultBranch
	}
	return h.git("", "cat-file", "blob", branch+":"+path)
}

func (h *Hub) writeCommit(branch, parent, message string, files Files) error {
	h.commits++
	var s strings.Builder
	fmt.Fprintf(&s, "commit refs/heads/%s\ncommitter author <author@example.com> %d +0000\ndata %d\n%s\n",
		branch, epoch().Unix()+int64(h.commits), len(message), message)
	if parent != "" {
		fmt.Fprintf(&s, "from %s\n", parent)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if content := files[path]; content == "" {
			fmt.Fprintf(&s, "D %s\n", path)
		} else {
			fmt.Fprintf(&s, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
	}
	_, err := h.git(s.String(), "fast-import", "--quiet")
	return err
}

// combine commits the merge of two commits, with the given parents, and moves no branch.
func (h *Hub) combine(base, head, message string, parents ...string) (string, error) {
	tree, err := h.gitID("merge-tree", "--write-tree", base, head)
	if err != nil {
		return "", err
	}
	h.commits++
	args := []string{"commit-tree", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return h.gitID(args...)
}

// rebase replays a head's commits on a base, and returns the new commits.
func (h *Hub) rebase(base, head string) ([]string, error) {
	out, err := h.git("", "rev-list", "--reverse", base+".."+head)
	var commits []string
	tip := base
	for _, commit := range strings.Fields(out) {
		if tip, err = h.combine(base, commit, "Rebased "+commit, tip); err != nil {
			return nil, err
		}
		commits = append(commits, tip)
	}
	return commits, err
}

func (h *Hub) setRef(ref, commit string) error {
	_, err := h.git("", "update-ref", ref, commit)
	return err
}

// serveGit answers git's smart HTTP protocol, as for a private repository.
func (h *Hub) serveGit(w http.ResponseWriter, r *http.Request) {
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
