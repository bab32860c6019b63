package github

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/sethvargo/go-githubactions"
)

// SummaryLimit is the most bytes of a step summary. The runner drops a longer one whole.
const SummaryLimit = 1 << 20

// Job describes the running job.
type Job struct {
	Event Event
	// Repository is "owner/name", and Ref the full name of the ref that the workflow came from.
	Repository, Ref   string
	ServerURL, APIURL string
	// Commit is the one that the workflow runs for. A re-run keeps it.
	Commit string
	// RunURL is the page of this attempt of the workflow run.
	RunURL  string
	Attempt int64
	// RepositoryID outlives a rename of the repository. It is zero where the runner does not give it.
	RepositoryID int64
	// RerunBy is who started this attempt, if it is not the first. The event still names the first one's author.
	RerunBy string
	// Name is the job's id in the workflow.
	Name               string
	Workspace, TempDir string
}

// RepositoryURL is the address for both browsers and git.
func (j Job) RepositoryURL() string { return j.ServerURL + "/" + j.Repository }

// Runner talks to the Actions runner. It is safe for concurrent use. Everything goes to one stream,
// as the runner keeps no order between two.
type Runner struct {
	mu     sync.Mutex
	action *githubactions.Action
}

// NewRunner returns a Runner that writes the log and workflow commands to log.
func NewRunner(log io.Writer, getenv func(string) string) *Runner {
	return &Runner{action: githubactions.New(githubactions.WithWriter(lossy{log}), githubactions.WithGetenv(getenv))}
}

// lossy hides write errors, on which go-githubactions panics. A closed log must not end a deploy.
type lossy struct{ w io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.w.Write(p)
	return len(p), nil
}

// Job reads the job's context and event from the environment.
func (r *Runner) Job() (Job, error) {
	c, err := r.action.Context()
	if err != nil {
		return Job{}, fmt.Errorf("read the job's context: %w", err)
	}
	if c.EventName == "" || c.EventPath == "" || c.Repository == "" {
		return Job{}, errors.New("GITHUB_EVENT_NAME, GITHUB_EVENT_PATH and GITHUB_REPOSITORY are not all set: " +
			"this command is for GitHub Actions; elsewhere use `helmbot plan` and `helmbot apply`")
	}
	data, err := os.ReadFile(c.EventPath)
	if err != nil {
		return Job{}, fmt.Errorf("read the event: %w", err)
	}
	job := Job{
		Commit:     c.SHA,
		Repository: c.Repository, Ref: c.Ref, ServerURL: strings.TrimSuffix(c.ServerURL, "/"), APIURL: c.APIURL,
		Name: c.Job, Attempt: c.RunAttempt, Workspace: c.Workspace, TempDir: r.action.Getenv("RUNNER_TEMP"),
	}
	job.RunURL = fmt.Sprintf("%s/actions/runs/%d", job.RepositoryURL(), c.RunID)
	if c.RunAttempt > 1 {
		job.RunURL += fmt.Sprintf("/attempts/%d", c.RunAttempt)
		job.RerunBy = r.action.Getenv("GITHUB_TRIGGERING_ACTOR")
	}
	job.RepositoryID, _ = strconv.ParseInt(r.action.Getenv("GITHUB_REPOSITORY_ID"), 10, 64) // Older runners lack it.
	job.Event, err = ParseEvent(c.EventName, data)
	if c.EventName == EventSchedule { // It runs on the default branch only, and may not name it.
		job.Event.DefaultBranch = cmp.Or(job.Event.DefaultBranch, strings.TrimPrefix(c.Ref, "refs/heads/"))
	}
	return job, err
}

// Input returns an input of the action, without the space around it.
func (r *Runner) Input(name string) string { return r.action.GetInput(name) }

// Mask has the runner hide a secret in the log and the summary. Older runners match single lines only.
func (r *Runner) Mask(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines {
		// A line such as "{" tells nothing, and masking it would garble the log.
		if line = strings.TrimSpace(line); len(line) > 3 || line != "" && len(lines) == 1 {
			r.action.AddMask(line)
		}
	}
}

// Log writes text, which the caller has made free of workflow commands.
func (r *Runner) Log(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.action.Infof("%s", strings.TrimRight(text, "\n"))
}

// LogQuoted writes text with workflow commands switched off.
func (r *Runner) LogQuoted(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	token := rand.Text()
	r.action.IssueCommand(&githubactions.Command{Name: "stop-commands", Message: token})
	r.action.Infof("%s", strings.TrimRight(text, "\n"))
	r.action.IssueCommand(&githubactions.Command{Name: token})
}

// Annotation is a message shown on the run's page and, with a File, beside the code.
type Annotation struct {
	Title, Message string
	File           string
	Line           int
	Warning        bool
}

// Annotate adds an annotation.
func (r *Runner) Annotate(a Annotation) {
	command := &githubactions.Command{Name: "error", Message: a.Message, Properties: map[string]string{}}
	if a.Warning {
		command.Name = "warning"
	}
	if a.Title != "" {
		command.Properties["title"] = a.Title
	}
	if a.File != "" {
		command.Properties["file"] = a.File
	}
	if a.Line != 0 {
		command.Properties["line"] = strconv.Itoa(a.Line)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.action.IssueCommand(command)
}

// SetOutput sets an output of the step. The library's SetOutput has a fixed delimiter, with which
// a value could set other outputs.
func (r *Runner) SetOutput(name, value string) error {
	if !strings.ContainsAny(value, "\r\n") {
		return r.appendTo("output", name+"="+value)
	}
	return r.appendTo("output", fmt.Sprintf("%s<<%s\n%s\n%[2]s", name, rand.Text(), value))
}

// AddSummary adds Markdown to the step's summary.
func (r *Runner) AddSummary(markdown string) error { return r.appendTo("step-summary", markdown) }

// appendTo writes to one of the runner's files, if it has provided that file.
func (r *Runner) appendTo(file, text string) (err error) {
	if r.action.Getenv("GITHUB_"+strings.ToUpper(strings.ReplaceAll(file, "-", "_"))) == "" {
		return nil
	}
	defer func() { // The library reports a failed write by panicking.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("write the %s: %v", file, cause)
		}
	}()
	r.action.IssueFileCommand(&githubactions.Command{Name: file, Message: text})
	return nil
}
