package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
)

// repo is a directory of charts and config, with a namespace of its own. In every text given to its
// methods, $NS is that namespace, and leading tabs are dropped.
type repo struct {
	t          *testing.T
	dir, ns    string
	kubeconfig string
	// env is added to each command's environment.
	env map[string]string
	// waits gives the fault tests' release a hook that runs, and has it waited for.
	waits bool
}

var namespaces atomic.Int32

// newRepo starts a parallel test.
func newRepo(t *testing.T) *repo {
	t.Parallel()
	return extraRepo(t)
}

// extraRepo is newRepo for a test that has begun.
func extraRepo(t *testing.T) *repo {
	r := &repo{t: t, dir: t.TempDir(), ns: fmt.Sprintf("ns%04d", namespaces.Add(1)), kubeconfig: cluster.Kubeconfig, env: map[string]string{}}
	_, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.ns}}, metav1.CreateOptions{})
	require.NoError(t, err)
	r.env["HOME"] = t.TempDir()
	return r
}

func (r *repo) expand(text string) string {
	lines := strings.Split(strings.TrimPrefix(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, "\t")
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "$NS", r.ns)
}

func (r *repo) write(path, content string) {
	r.t.Helper()
	path = filepath.Join(r.dir, path)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r.t, os.WriteFile(path, []byte(r.expand(content)), 0o644))
}

func (r *repo) remove(path string) { require.NoError(r.t, os.RemoveAll(filepath.Join(r.dir, path))) }

// chart writes the chart ./NAME, whose one template has the documents.
func (r *repo) chart(name string, documents ...string) {
	r.write(name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0\nappVersion: \"2.0\"\n")
	for i, doc := range documents {
		documents[i] = r.expand(doc)
	}
	r.write(name+"/templates/all.yaml", strings.Join(documents, "\n---\n"))
}

// config writes helmbot.yaml. Each release is "NAME" or "NAME, more: keys", and uses the chart ./NAME.
// Nothing is waited for unless a release says so.
func (r *repo) config(releases ...string) {
	text := "defaults: {wait: false}\nreleases:\n"
	for _, release := range releases {
		name, _, _ := strings.Cut(release, ",")
		if !strings.Contains(release, " chart: ") {
			release += ", chart: ./" + name
		}
		if !strings.Contains(release, " namespace: ") {
			release += ", namespace: $NS"
		}
		text += "  - {name: " + release + "}\n"
	}
	r.write("helmbot.yaml", text)
}

func (r *repo) secret(name, value string) { r.env["HELMBOT_SECRET_"+name] = value }

type output struct {
	stdout, stderr string
	code           int
}

func (r output) String() string { return r.stdout + r.stderr }

func (r *repo) command(program string, args ...string) *exec.Cmd {
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, "$NS", r.ns)
	}
	cmd := exec.CommandContext(r.t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, &bytes.Buffer{}, &bytes.Buffer{}
	cmd.Env = []string{"KUBECONFIG=" + r.kubeconfig, "PATH=" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	for name, value := range r.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (r *repo) finish(cmd *exec.Cmd, err error) output {
	r.t.Helper()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(r.t, err)
	}
	out := output{fmt.Sprint(cmd.Stdout), fmt.Sprint(cmd.Stderr), cmd.ProcessState.ExitCode()}
	require.NotContains(r.t, out.stderr, "goroutine ")
	return out
}

// run runs helmbot.
func (r *repo) run(args ...string) output {
	r.t.Helper()
	cmd := r.command(binary, args...)
	return r.finish(cmd, cmd.Run())
}

// json runs helmbot with JSON output, and checks its exit code.
func (r *repo) json(code int, args ...string) *result.Plan {
	r.t.Helper()
	return r.parse(code, r.run(append(args, "-o", "json")...))
}

func (r *repo) parse(code int, out output) *result.Plan {
	r.t.Helper()
	var p result.Plan
	require.NoError(r.t, json.Unmarshal([]byte(out.stdout), &p), "%s", out)
	errs := ""
	for _, release := range p.Releases {
		errs += messages(release.Errors)
	}
	require.Equal(r.t, code, out.code, "the exit code, with errors:\n%s", errs)
	return &p
}

// plan and apply must succeed, and planFails and applyFails must not. Each returns the first release.
func (r *repo) plan(args ...string) *result.Release {
	r.t.Helper()
	return r.json(0, append([]string{"plan"}, args...)...).Releases[0]
}

func (r *repo) planFails(args ...string) *result.Release {
	r.t.Helper()
	return r.json(1, append([]string{"plan"}, args...)...).Releases[0]
}

func (r *repo) apply(args ...string) *result.Release {
	r.t.Helper()
	return r.json(0, append([]string{"apply", "--yes"}, args...)...).Releases[0]
}

func (r *repo) applyFails(args ...string) *result.Release {
	r.t.Helper()
	return r.json(1, append([]string{"apply", "--yes"}, args...)...).Releases[0]
}

// settled checks that a plan has no changes, with --drift too.
func (r *repo) settled() {
	r.t.Helper()
	out := r.run("plan", "--drift", "--detailed-exitcode")
	require.Zero(r.t, out.code, "%s", out)
}

// helm runs a stock Helm CLI, "HELM3" or "HELM4", in the namespace.
func (r *repo) helm(variable string, args ...string) string {
	r.t.Helper()
	require.NotEmpty(r.t, os.Getenv(variable), "%s is not set: run the tests through make", variable)
	cmd := r.command(os.Getenv(variable), append(args, "--namespace", r.ns)...)
	out := r.finish(cmd, cmd.Run())
	require.Zero(r.t, out.code, "%s", out)
	return out.stdout
}

// messages joins findings as "code: message" lines.
func messages(findings []result.Finding) string {
	var text strings.Builder
	for _, f := range findings {
		text.WriteString(f.Code + ": " + f.Message + "\n")
	}
	return text.String()
}

// objectsOf lists a release's objects as "action Kind/name", with " (drift)" or " (hook)".
func objectsOf(r *result.Release) []string {
	list := []string{}
	for _, o := range r.Objects {
		line := fmt.Sprintf("%s %s/%s", o.Action, o.Kind, o.Name)
		if o.Drift {
			line += " (drift)"
		} else if o.Hook {
			line += " (hook)"
		}
		list = append(list, line)
	}
	return list
}

// objectIn returns the first entry for "Kind/name".
func (r *repo) objectIn(release *result.Release, name string) result.Object {
	r.t.Helper()
	for _, o := range release.Objects {
		if o.Kind+"/"+o.Name == r.expand(name) {
			return o
		}
	}
	require.Failf(r.t, "no such object in the plan", "%s is not in %v", name, objectsOf(release))
	return result.Object{}
}
