package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Source is another repository, read over https or ssh. Every field but URL can be empty.
type Source struct {
	URL                string
	Username, Password string
	// CA, Certificate and Key are PEM. Over ssh, Key is the private key.
	CA, Certificate, Key, KnownHosts []byte
	InsecureSkipTLSVerify            bool
}

// IsCommit reports whether ref is a commit's full name.
func IsCommit(ref string) bool { return regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString(ref) }

// Checkout writes the files of a tag, a branch or a commit under dir, which the caller removes. An empty
// ref is the default branch. If ref is a branch that holds the commit preferred, that commit is taken
// instead of its tip. It returns the commit and the directory of its files.
func (s Source) Checkout(ctx context.Context, dir, ref, preferred string) (commit, files string, err error) {
	r, err := Open(ctx, dir, Remote{}, "")
	if err != nil {
		return "", "", err
	}
	settings, env, err := s.login(dir)
	if err != nil {
		return "", "", err
	}
	fetch := func(depth string) error {
		cmd := r.command(ctx, settings, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", depth, "--", s.URL, cmp.Or(ref, "HEAD"))
		cmd.Env = append(cmd.Env, env...)
		_, err := output(cmd)
		return explain(ctx, err, ref)
	}
	if err := fetch("--depth=1"); err != nil {
		return "", "", err
	}
	fetched, err := os.ReadFile(filepath.Join(r.gitDir(), "FETCH_HEAD"))
	if err != nil {
		return "", "", err
	}
	if commit, err = r.run(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return "", "", err
	}
	isBranch := ref == "" || strings.Contains(string(fetched), "\tbranch '")
	if isBranch && preferred != commit && IsCommit(preferred) {
		if err := fetch(fmt.Sprint("--depth=", fullDepth)); err != nil {
			return "", "", err
		}
		if _, err := r.run(ctx, "merge-base", "--is-ancestor", preferred, "FETCH_HEAD"); err == nil {
			commit = preferred
		}
	}
	files, err = r.Export(ctx, commit)
	return commit, files, cmp.Or(context.Cause(ctx), err)
}

func explain(ctx context.Context, err error, ref string) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(err.Error(), "couldn't find remote ref"), strings.Contains(err.Error(), "not our ref"):
		return fmt.Errorf("it has no tag, branch or commit %s; a commit needs all 40 digits", ref)
	case strings.Contains(err.Error(), "could not read Username"):
		return errors.New("the server asks for credentials, or refuses them; check this address's entry under repositories")
	}
	return err
}

// login returns git's settings and variables for the source. What git reads only from files is put in dir.
func (s Source) login(dir string) (settings [][2]string, env []string, err error) {
	file := func(name string, content []byte) string {
		name = filepath.Join(dir, name)
		// ssh refuses a key whose last newline was lost in a secret.
		err = errors.Join(err, os.WriteFile(name, fmt.Appendf(nil, "%s\n", content), 0o600))
		return name
	}
	ssh := "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes"
	if len(s.KnownHosts) > 0 {
		env = append(env, "HELMBOT_KNOWN_HOSTS="+file("known_hosts", s.KnownHosts))
		ssh += ` -o "UserKnownHostsFile=\"$HELMBOT_KNOWN_HOSTS\""`
	}
	if len(s.Key) > 0 && strings.HasPrefix(s.URL, "ssh://") {
		env = append(env, "HELMBOT_KEY="+file("key", s.Key))
		ssh += ` -o IdentitiesOnly=yes -i "$HELMBOT_KEY"`
	}
	env = append(env, "GIT_ALLOW_PROTOCOL=https:ssh", "GIT_SSH_COMMAND="+ssh)
	if len(s.CA) > 0 {
		env = append(env, "GIT_SSL_CAINFO="+file("ca", s.CA))
	}
	if len(s.Certificate) > 0 {
		env = append(env, "GIT_SSL_CERT="+file("certificate", s.Certificate), "GIT_SSL_KEY="+file("key", s.Key))
	}
	if s.InsecureSkipTLSVerify {
		env = append(env, "GIT_SSL_NO_VERIFY=1")
	}
	if s.Password != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(s.Username + ":" + s.Password))
		settings = append(settings, [2]string{"http.extraHeader", "Authorization: Basic " + basic})
	}
	if s.Password != "" || len(s.Certificate) > 0 {
		// Git would send the credentials on to wherever it is redirected.
		settings = append(settings, [2]string{"http.followRedirects", "false"})
	}
	return settings, env, err
}
