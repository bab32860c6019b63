// Package hub is a stateful stand-in for GitHub: one repository, served over HTTP on loopback as
// GitHub Enterprise Server lays it out, and backed by a real git repository.
//
// Its methods are what people do. Each returns the event that GitHub would send, for a Job to run.
// Commit ids, comment ids and times depend only on the order of the calls.
package hub

import (
	"crypto/rsa"
	"fmt"
	"hash/crc32"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"text/template"
	"time"
)

// DefaultBranch is the repository's default branch.
const DefaultBranch = "main"

// Logins of the two bots that can write.
const (
	ActionsLogin = "github-actions[bot]"
	AppLogin     = appSlug + "[bot]"
	appSlug      = "helmbot-app"
)

// Hub is a running stand-in. It is safe for concurrent use.
type Hub struct {
	// URL is the server's address, and Repository the repository's "owner/name". To rename the
	// repository, set it while no job runs.
	URL, Repository string
	// ID is the id that jobs are given for the repository. Hubs with other names have other ids.
	ID int

	server    *httptest.Server
	dir       string
	templates *template.Template

	mu       sync.Mutex
	state    State
	repo     *repository
	ticks    int
	comments int
	pushes   []push
	tokens   map[string]identity
	roles    map[string]string
	rules    Rules
	// hiddenMerges is how many more answers about pull requests will show the latest merge as not made.
	hiddenMerges int
	appKey       *rsa.PublicKey
	intercept    Interceptor
	exchanges    []Exchange
}

// State is everything in the repository but its commits.
type State struct {
	Pulls       []Pull
	Issues      []Issue
	Comments    []Comment
	Reviews     []Review
	Reactions   []Reaction
	Statuses    []Status
	Deployments []Deployment
}

// Pull is a pull request.
type Pull struct {
	Number               int
	Author, Branch, Base string
	Fork, Draft, Closed  bool
	Head, MergeCommit    string
	Updated              time.Time
	// Retargeted has the times at which the base was changed.
	Retargeted []time.Time
	// MergeableState is worked out for each request.
	MergeableState string
}

// push is an entry in the repository's activity.
type push struct {
	Ref, Commit string
	At          time.Time
}

// Issue is an issue that is not a pull request.
type Issue struct {
	Number              int
	Author, Title, Body string
	Closed              bool
}

// Comment is a comment on a pull request or an issue.
type Comment struct {
	ID, Number       int
	Author, Body     string
	Created, Updated time.Time
}

// Review is a review of a pull request.
type Review struct {
	ID, Number            int
	Author, State, Commit string
	Submitted             time.Time
}

// Reaction is a reaction to a comment.
type Reaction struct {
	Comment         int
	Author, Content string
}

// Status is the status of a commit or of a deployment.
type Status struct {
	Commit      string    `json:"-"`
	Context     string    `json:"context"`
	State       string    `json:"state"`
	Description string    `json:"description"`
	URL         string    `json:"target_url"`
	Creator     string    `json:"-"`
	Created     time.Time `json:"-"`
}

// Deployment is a record of a deploy.
type Deployment struct {
	ID                           int
	Commit, Environment, Payload string
	Statuses                     []Status
}

// Start serves an empty repository, whose files it keeps in dir. The caller must call Close.
func Start(dir, name string) (*Hub, error) {
	h := &Hub{Repository: name, dir: dir, tokens: map[string]identity{}, roles: map[string]string{}}
	h.ID = int(crc32.ChecksumIEEE([]byte(name)) >> 1)
	h.repo = &repository{dir: h.GitDir()}
	var err error
	if h.templates, err = parseTemplates(h); err != nil {
		return nil, err
	}
	if err := h.repo.init(); err != nil {
		return nil, err
	}
	h.server = httptest.NewServer(handler(h))
	h.URL = h.server.URL
	return h, nil
}

// Close stops the server.
func (h *Hub) Close() { h.server.Close() }

// APIURL is the root of the REST API.
func (h *Hub) APIURL() string { return h.URL + apiPrefix }

// GitDir is the path of the bare repository.
func (h *Hub) GitDir() string { return filepath.Join(h.dir, "repository.git") }

// PublicDir is the path of a directory whose files, such as another repository's releases, anyone can download.
func (h *Hub) PublicDir() string { return filepath.Join(h.dir, "public") }

// State returns a copy of the repository's state.
func (h *Hub) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.state
	return State{
		slices.Clone(s.Pulls), slices.Clone(s.Issues), slices.Clone(s.Comments), slices.Clone(s.Reviews),
		slices.Clone(s.Reactions), slices.Clone(s.Statuses), slices.Clone(s.Deployments),
	}
}

// SetRole gives a person a role: read, triage, write, maintain or admin. Everyone else can read.
func (h *Hub) SetRole(login, role string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.roles[login] = role
}

// epoch is when the repository was made.
func epoch() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

// tick moves the clock on by a second, GitHub's resolution.
func (h *Hub) tick() time.Time {
	h.ticks++
	return now(h)
}

func now(h *Hub) time.Time { return epoch().Add(time.Duration(h.ticks) * time.Second) }

func nextNumber(h *Hub) int { return len(h.state.Pulls) + len(h.state.Issues) + 1 }

func (h *Hub) pull(number int) (*Pull, error) {
	for i := range h.state.Pulls {
		if h.state.Pulls[i].Number == number {
			return &h.state.Pulls[i], nil
		}
	}
	return nil, fmt.Errorf("there is no pull request #%d", number)
}

func addComment(h *Hub, number int, author, body string) Comment {
	at := h.tick()
	h.comments++
	c := Comment{ID: 1000 + h.comments, Number: number, Author: author, Body: body, Created: at, Updated: at}
	h.state.Comments = append(h.state.Comments, c)
	return c
}

// Tip returns a branch's commit; empty if there is no such branch.
func (h *Hub) Tip(branch string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.repo.tip(branch)
}

// File returns a file of a branch. A branch that does not exist yet has the default branch's files.
func (h *Hub) File(branch, path string) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.repo.tip(branch) == "" {
		branch = DefaultBranch
	}
	return h.repo.git("", "cat-file", "blob", branch+":"+path)
}

// SetRules replaces the default branch's protection.
func (h *Hub) SetRules(rules Rules) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rules = rules
}

// HideMerge has the next answers about pull requests show the latest merge as not made, as GitHub's can
// for a while after it.
func (h *Hub) HideMerge(answers int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hiddenMerges = answers
}
