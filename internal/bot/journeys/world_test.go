package journeys

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// world is one test's repository and namespace, which share a name.
type world struct {
	*hub.Hub
	name string
	// env is given to every job that GitHub would give secrets.
	env []string
}

func startWorld(dir, name string) (*world, error) {
	h, err := hub.Start(dir, "acme/"+name)
	if err != nil {
		return nil, err
	}
	for login, role := range map[string]string{"author": "write", "reviewer": "write", "maintainer": "maintain", "triager": "triage"} {
		h.SetRole(login, role)
	}
	return &world{Hub: h, name: name, env: []string{"KUBECONFIG=" + cluster.Kubeconfig}}, nil
}

// finish stops the stand-in, and checks all that it was asked and answered against GitHub's description.
func (w *world) finish() error {
	w.Close()
	var errs []error
	for _, x := range w.Exchanges() {
		if !hub.IsAPI(x.Request) {
			continue
		}
		if err := api.validate(x); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", x.Request.Method, x.Request.URL, err))
		}
	}
	return errors.Join(errs...)
}

// shop returns the files of the usual repository: the releases db and api, of one chart.
func (w *world) shop() (hub.Files, error) {
	files, err := hub.ReadFiles(testkit.Testdata("shop"))
	files["helmbot.yaml"] = strings.ReplaceAll(files["helmbot.yaml"], "NAMESPACE", w.name)
	return files, err
}

// job runs the binary. Unless its mode is plan or detect, it has the usual repository's secret.
func (w *world) job(ctx context.Context, job hub.Job) (hub.Outcome, error) {
	env := w.env
	if mode := job.Inputs["mode"]; mode != "plan" && mode != "detect" {
		env = append([]string{"HELMBOT_SECRET_API_PASSWORD=first-password"}, env...)
	}
	job.Binary, job.Env = binary, append(env[:len(env):len(env)], job.Env...)
	return w.Run(ctx, job)
}

// live returns a release's number of revisions and its ConfigMap's message, or "none".
func live(ctx context.Context, namespace, release string) (string, error) {
	core := cluster.Client.CoreV1()
	records, err := core.Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name=" + release})
	if err != nil || len(records.Items) == 0 {
		return "none", err
	}
	configMap, err := core.ConfigMaps(namespace).Get(ctx, release, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return fmt.Sprint(len(records.Items), " ", configMap.Data["message"]), nil
}

// written returns the bots' comments on a pull request whose marker line matches.
func (w *world) written(number int, marker string) []hub.Comment {
	var found []hub.Comment
	for _, c := range w.State().Comments {
		line, _, _ := strings.Cut(c.Body, "\n")
		if c.Number == number && c.Author == hub.ActionsLogin && regexp.MustCompile(marker).MatchString(line) {
			found = append(found, c)
		}
	}
	return found
}

var (
	times     = regexp.MustCompile(`\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?( UTC|Z|[+-]\d\d:\d\d)`)
	stopToken = regexp.MustCompile(`(?m)^::(stop-commands::)?[A-Z2-7]{26}(::)?$`)
)

// steady replaces what differs from run to run.
func (w *world) steady(text string) string {
	text = strings.ReplaceAll(text, w.URL, "https://github.example")
	return stopToken.ReplaceAllString(times.ReplaceAllString(text, "TIME"), "::${1}TOKEN${2}")
}

// story is a world for a test written in Go, in which anything unexpected ends the test.
type story struct {
	*world
	t *testing.T
}

var stories atomic.Int32

func newStory(t *testing.T) story { return namedStory(t, fmt.Sprint("story-", stories.Add(1))) }

func namedStory(t *testing.T, name string) story {
	w, err := startWorld(t.TempDir(), name)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.finish()) })
	return story{w, t}
}

func (s story) event(e hub.Event, err error) hub.Event {
	s.t.Helper()
	require.NoError(s.t, err)
	return e
}

// seed commits the usual repository, with changes.
func (s story) seed(changes hub.Files) hub.Event {
	files, err := s.shop()
	require.NoError(s.t, err)
	for path, content := range changes {
		files[path] = content
	}
	return s.event(s.Commit("main", "Start", files))
}

// propose opens a pull request with one commit.
func (s story) propose(branch string, files hub.Files) hub.Event {
	s.event(s.Commit(branch, "Change", files))
	return s.event(s.Open(hub.Pull{Author: "author", Branch: branch}))
}

func (s story) pass(job hub.Job) hub.Outcome {
	s.t.Helper()
	out, err := s.job(s.t.Context(), job)
	require.NoError(s.t, err)
	require.False(s.t, out.Failed, out.Log)
	return out
}

func (s story) fail(job hub.Job) hub.Outcome {
	s.t.Helper()
	out, err := s.job(s.t.Context(), job)
	require.NoError(s.t, err)
	require.True(s.t, out.Failed, out.Log)
	return out
}

func (s story) assertLive(release, want string) {
	s.t.Helper()
	got, err := live(s.t.Context(), s.name, release)
	require.NoError(s.t, err)
	assert.Equal(s.t, want, got, release)
}
