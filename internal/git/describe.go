package git

import (
	"context"
	"net/url"
	"os/exec"
	"strings"
)

// Describe returns the identity of the repository that holds dir, and its current commit. Either
// is empty where it is not known.
func Describe(ctx context.Context, dir string) (repository, commit string) {
	remotes := make(chan string, 1)
	go func() { remotes <- query(ctx, dir, "config", "--local", "--get-regexp", `^remote\..*\.url$`) }()
	commit = query(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD")
	for line := range strings.Lines(<-remotes) {
		key, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		if repository == "" || key == "remote.origin.url" {
			repository = Identity(address)
		}
	}
	return repository, commit
}

// KnowsAncestor reports whether the checkout that holds dir has both commits, with older in the history of newer.
func KnowsAncestor(ctx context.Context, dir, older, newer string) bool {
	return IsCommit(older) && IsCommit(newer) && query(ctx, dir, "merge-base", older, newer) == older
}

// query asks about a user's own checkout. A failure reads as an empty answer.
func query(ctx context.Context, dir string, args ...string) string {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// Identity reduces a remote's address to "host/owner/name" in lower case, the same for its HTTPS
// and SSH forms. It is empty for a local path.
func Identity(address string) string {
	if !strings.Contains(address, "://") {
		host, path, found := strings.Cut(address, ":")
		if isDrive := len(host) == 1; !found || isDrive || strings.ContainsAny(host, `/\`) {
			return ""
		}
		address = "ssh://" + host + "/" + path
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	host := strings.ToLower(u.Hostname())
	if host == "ssh.github.com" {
		host = "github.com"
	}
	return host + "/" + strings.TrimSuffix(strings.Trim(strings.ToLower(u.Path), "/"), ".git")
}
