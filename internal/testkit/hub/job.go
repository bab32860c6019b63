package hub

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Job is one run of `helmbot run`, set up as the Actions runner and action.yml would.
type Job struct {
	Binary string
	Event  Event
	// Inputs are the action's. Without a token among them, the job gets the workflow's own.
	Inputs map[string]string
	// Env has further variables, such as secrets, each as NAME=value.
	Env []string
	// Retries is how often the job has been re-run, and RerunBy who did so last.
	Retries int
	RerunBy string
}

// Outcome is what a job left with the runner.
type Outcome struct {
	Failed       bool
	Log, Summary string
	// Outputs is the runner's file, with a line name=value for each.
	Outputs string
}

// Run runs a job against the stand-in. A job that fails is no error.
func (h *Hub) Run(ctx context.Context, job Job) (Outcome, error) {
	dir, err := os.MkdirTemp(h.dir, "job-")
	if err != nil {
		return Outcome{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, content := range map[string]string{"event": job.Event.Payload, "summary": "", "outputs": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return Outcome{}, err
		}
	}
	cmd := exec.CommandContext(ctx, job.Binary, "run")
	cmd.Dir, cmd.Env = dir, jobEnv(h, job, dir)
	log, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		return Outcome{}, errors.Join(err, errors.New(string(log)))
	}
	summary, summaryErr := os.ReadFile(filepath.Join(dir, "summary"))
	outputs, outputsErr := os.ReadFile(filepath.Join(dir, "outputs"))
	return Outcome{Failed: err != nil, Log: string(log), Summary: string(summary), Outputs: string(outputs)}, errors.Join(summaryErr, outputsErr)
}

func jobEnv(h *Hub, job Job, dir string) []string {
	permissions := AllPermissions()
	if job.Event.ReadOnly {
		permissions = permissions.readOnly()
	}
	env := append(gitEnv(),
		"HOME="+dir, "RUNNER_TEMP="+dir, "GITHUB_WORKSPACE="+dir, "GITHUB_ACTIONS=true",
		"GITHUB_SERVER_URL="+h.URL, "GITHUB_API_URL="+h.APIURL(), "GITHUB_REPOSITORY="+h.Repository,
		"GITHUB_REPOSITORY_ID="+strconv.Itoa(h.ID), "GITHUB_TRIGGERING_ACTOR="+job.RerunBy,
		"GITHUB_JOB=helmbot", "GITHUB_RUN_ID=1", "GITHUB_RUN_ATTEMPT="+strconv.Itoa(job.Retries+1),
		"GITHUB_EVENT_NAME="+job.Event.Name, "GITHUB_REF="+job.Event.Ref, "GITHUB_SHA="+job.Event.SHA,
		"GITHUB_EVENT_PATH="+filepath.Join(dir, "event"),
		"GITHUB_STEP_SUMMARY="+filepath.Join(dir, "summary"), "GITHUB_OUTPUT="+filepath.Join(dir, "outputs"),
		"INPUT_TOKEN="+h.Token(ActionsLogin, permissions))
	if coverage := os.Getenv("GOCOVERDIR"); coverage != "" {
		env = append(env, "GOCOVERDIR="+coverage)
	}
	for name, value := range job.Inputs {
		env = append(env, "INPUT_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
	}
	if job.Event.ReadOnly {
		return env
	}
	return append(env, job.Env...)
}
