package journeys

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

const workflowPath = ".github/workflows/helmbot.yml"

func TestTheExamplesPassTheLinters(t *testing.T) {
	t.Parallel()
	workflows := []string{"examples/basic/" + workflowPath, "examples/environments/" + workflowPath, "examples/platform/" + workflowPath}
	cmd := exec.CommandContext(t.Context(), "actionlint", workflows...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	for _, example := range []string{"basic", "environments", "platform"} {
		_, err := config.Load(filepath.Join(root, "examples", example), "helmbot.yaml")
		require.NoError(t, err)
	}
}

// actor runs a repository's workflow, and the action, under act.
type actor struct {
	story
	dir, action string
	// secrets, as NAME=value, and a directory of programs are given to the workflow beside the usual ones.
	secrets  []string
	path     string
	workflow struct {
		Jobs map[string]struct{ Permissions hub.Permissions }
	}
}

func newActor(s story, files hub.Files) *actor {
	a := &actor{story: s, dir: writeFiles(s.t, s.t.TempDir(), hub.Files{workflowPath: files[workflowPath]}), action: s.t.TempDir()}
	require.NoError(s.t, yaml.Unmarshal([]byte(files[workflowPath]), &a.workflow))
	for _, name := range []string{"action.yml", "action/install.sh"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(s.t, err)
		writeFiles(s.t, a.action, hub.Files{name: string(data)})
	}
	s.publishRelease("#!/bin/sh\nexec '" + binary + "' \"$@\"\n")
	return a
}

// kubeconfig has a context for each of the examples' clusters. All lead to the one API server.
func (a *actor) kubeconfig() string {
	contexts, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	require.NoError(a.t, err)
	for _, name := range []string{"dev", "staging", "production"} {
		contexts.Contexts[name] = contexts.Contexts[contexts.CurrentContext]
	}
	kubeconfig, err := clientcmd.Write(*contexts)
	require.NoError(a.t, err)
	return string(kubeconfig)
}

// run runs the workflow, and checks that just these jobs act. They share a token with their permissions.
func (a *actor) run(e hub.Event, jobs ...string) string {
	permissions := hub.Permissions{}
	for _, job := range jobs {
		maps.Copy(permissions, a.workflow.Jobs[job].Permissions)
	}
	home := writeFiles(a.t, a.t.TempDir(), hub.Files{"event.json": e.Payload})
	args := []string{
		e.Name, "--eventpath", filepath.Join(home, "event.json"), "--platform", "ubuntu-latest=-self-hosted",
		"--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-", "--local-repository", "OWNER/helmbot@v1=" + a.action,
		"--env", "GITHUB_SERVER_URL=" + a.URL, "--env", "GITHUB_API_URL=" + a.APIURL(),
		"--env", "GITHUB_REPOSITORY=" + a.Repository, "--env", "GITHUB_REF=" + e.Ref, "--env", "SHA_REF=" + e.SHA,
		"--secret", "GITHUB_TOKEN=" + a.Token(hub.ActionsLogin, permissions), "--secret", "DB_PASSWORD=hunter2!",
	}
	for _, secret := range append([]string{"PLAN_KUBECONFIG=" + a.kubeconfig(), "APPLY_KUBECONFIG=" + a.kubeconfig()}, a.secrets...) {
		args = append(args, "--secret", secret)
	}
	if len(jobs) > 1 { // Unlike GitHub, act fails on the matrix of a job that is skipped.
		args = append(args, "--job", jobs[len(jobs)-1])
	}
	cmd := exec.CommandContext(a.t.Context(), "act", args...)
	cmd.Dir, cmd.Env = a.dir, []string{"PATH=" + cmp.Or(a.path, home) + ":" + os.Getenv("PATH"), "HOME=" + home, "ACT_DISABLE_VERSION_CHECK=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(a.t, err, string(out))
	require.Equal(a.t, len(jobs), strings.Count(string(out), "Job succeeded"), string(out))
	for _, job := range jobs {
		assert.Regexp(a.t, `helmbot/`+job+`\b.*Job succeeded`, string(out))
	}
	assert.NotContains(a.t, string(out), "::warning")
	return string(out)
}

// example returns an example's files, with the basic one's chart, for the story's namespace in a
// cluster that has no nodes to wait for.
func (s story) example(name string) hub.Files {
	files := hub.Files{}
	for _, dir := range []string{"basic", name} {
		more, err := hub.ReadFiles(root + "/examples/" + dir)
		require.NoError(s.t, err)
		maps.Copy(files, more)
	}
	files["helmbot.yaml"] = strings.ReplaceAll(files["helmbot.yaml"], "namespace: shop", "wait: false\n    namespace: "+s.name)
	return files
}

func TestTheExampleWorkflowUnderAct(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.example("basic")
	a := newActor(s, files)
	s.event(s.Commit("main", "Start", files))
	greet := func(greeting string) hub.Files {
		return hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], "Hello", greeting, 1)}
	}

	log := a.run(s.propose("topic", greet("Howdy")).AsTarget(), "plan")
	assert.Contains(t, log, "Using helmbot_1.2.3_")
	assert.Contains(t, log, "changed=true")
	assert.Contains(t, s.written(1, "plan")[0].Body, "1 to install")

	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	a.run(s.event(s.Comment(1, "author", "/apply")), "apply")
	assert.Contains(t, s.written(1, "reply")[0].Body, "1 installed")

	s.event(s.Commit("topic", "Change", greet("Ahoy")))
	a.run(s.event(s.Enqueue(1)), "queue")
	assert.Equal(t, s.Tip("queue"), s.State().Statuses[len(s.State().Statuses)-1].Commit)
	a.run(s.event(s.Merge(1, "squash")), "apply")
	assert.Contains(t, s.written(1, "merged")[0].Body, "1 upgraded")

	a.run(s.event(s.Trigger("schedule", "main")), "drift")
	assert.Empty(t, s.State().Issues)
}

func TestTheEnvironmentsWorkflowUnderAct(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.example("environments")
	// Both contexts lead to one API server.
	files["helmbot.yaml"] = strings.Replace(files["helmbot.yaml"], s.name, s.name+"-staging", 1)
	a := newActor(s, files)
	s.event(s.Commit("main", "Start", files))

	a.run(s.propose("topic", hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], "replicas: 3", "replicas: 4", 1)}).AsTarget(), "detect", "plan")
	require.Len(t, s.written(1, "plan"), 1)
	assert.Contains(t, s.written(1, "plan")[0].Body, "for `production`")

	a.run(s.event(s.Merge(1, "merge")), "staging", "production")
	reports := s.written(1, "merged")
	require.Len(t, reports, 2)
	assert.Contains(t, reports[0].Body, "for `staging`: 1 installed")
	assert.Contains(t, reports[1].Body, "for `production`: 1 installed")
	assert.Empty(t, s.State().Deployments, "GitHub records one for each job's environment")
}

func TestTheActionTellsAnEmptyKubeconfigFromNone(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	files := s.example("basic")
	const step = "      - {uses: OWNER/helmbot@v1, continue-on-error: true, env: {KUBECONFIG: %q}, with: {mode: plan, %s}}\n"
	files[workflowPath] = "name: helmbot\non: push\njobs:\n  plan:\n    runs-on: ubuntu-latest\n" +
		"    permissions: {contents: read, pull-requests: read}\n    steps:\n" +
		fmt.Sprintf(step, cluster.Kubeconfig, "") + fmt.Sprintf(step, cluster.Kubeconfig, `kubeconfig: "${{ secrets.MISSPELLED }}"`)
	log := newActor(s, files).run(s.event(s.Commit("main", "Start", files)), "plan")
	assert.Regexp(t, `(?s)changed=true.*the action's input kubeconfig is empty`, log)
}

func TestTheREADMEsWorkflowIsSafeAndValid(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(root + "/README.md")
	require.NoError(t, err)
	_, workflow, _ := strings.Cut(string(page), "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	dir := writeFiles(t, t.TempDir(), hub.Files{workflowPath: workflow, "helmbot.yaml": "releases: []"})
	out, err := exec.CommandContext(t.Context(), "actionlint", filepath.Join(dir, workflowPath)).CombinedOutput()
	require.NoError(t, err, string(out))
	cfg, err := config.Load(dir, "helmbot.yaml")
	require.NoError(t, err)
	assert.True(t, adopt.ScanWorkflows(cfg).HearComments)
	assert.Empty(t, adopt.Warnings(cfg))
}
