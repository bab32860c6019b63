package hub

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"
)

// Limits that GitHub enforces, in characters.
const (
	bodyLimit        = 65536
	descriptionLimit = 140
)

type route struct {
	// pattern is the method and the path, as GitHub's OpenAPI description spells it.
	pattern string
	// scope is the permission needed, to read for a GET and to write otherwise.
	scope string
	serve func(call) answer
}

func (h *Hub) routes() []route {
	const repo = " /repos/{owner}/{repo}"
	return []route{
		{"GET /user", "", h.getUser},
		{"GET" + repo + "/installation", scopeApp, h.getInstallation},
		{"POST /app/installations/{installation_id}/access_tokens", scopeApp, h.createToken},
		{"GET" + repo + "/collaborators/{username}/permission", "", h.getPermission},
		{"GET" + repo + "/pulls", "pull-requests", h.listPulls},
		{"GET" + repo + "/pulls/{pull_number}", "pull-requests", h.getPull},
		{"GET" + repo + "/pulls/{pull_number}/reviews", "pull-requests", h.listReviews},
		{"GET" + repo + "/commits/{commit_sha}/pulls", "pull-requests", h.listCommitPulls},
		{"GET" + repo + "/issues/{issue_number}/comments", "pull-requests", h.listComments},
		{"POST" + repo + "/issues/{issue_number}/comments", "pull-requests", h.createComment},
		{"PATCH" + repo + "/issues/comments/{comment_id}", "pull-requests", h.updateComment},
		{"POST" + repo + "/issues/comments/{comment_id}/reactions", "pull-requests", h.createReaction},
		{"GET" + repo + "/issues", "issues", h.listIssues},
		{"POST" + repo + "/issues", "issues", h.createIssue},
		{"PATCH" + repo + "/issues/{issue_number}", "issues", h.updateIssue},
		{"POST" + repo + "/statuses/{sha}", "statuses", h.createStatus},
		{"GET" + repo + "/deployments", "deployments", h.listDeployments},
		{"POST" + repo + "/deployments", "deployments", h.createDeployment},
		{"POST" + repo + "/deployments/{deployment_id}/statuses", "deployments", h.createDeploymentStatus},
	}
}

// Routes lists what the stand-in serves, each as a method and a path of GitHub's OpenAPI description.
func Routes() []string {
	var patterns []string
	for _, r := range new(Hub).routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

func notFound() answer { return problem(http.StatusNotFound, "Not Found") }
func invalid() answer  { return problem(http.StatusUnprocessableEntity, "Validation Failed") }

func decode[T any](c call) (T, bool) {
	var v T
	err := json.NewDecoder(c.Body).Decode(&v)
	return v, err == nil
}

// matches reports whether a filter in the query, if given, has the value.
func (c call) matches(filter, value string) bool { return cmp.Or(c.FormValue(filter), value) == value }

func (c call) matchesState(closed bool) bool {
	return c.FormValue("state") == "all" || closed == (c.FormValue("state") == "closed")
}

func (h *Hub) getUser(c call) answer {
	if isBot(c.login) {
		return problem(http.StatusForbidden, "Resource not accessible by integration")
	}
	return one(h, http.StatusOK, "public-user", c.login)
}

func (h *Hub) getInstallation(call) answer { return one(h, http.StatusOK, "installation", appSlug) }

func (h *Hub) createToken(c call) answer {
	return one(h, http.StatusCreated, "token", struct {
		Token   string
		Expires time.Time
	}{h.issueToken(c.login, AllPermissions()), time.Now().Add(time.Hour)})
}

func (h *Hub) getPermission(c call) answer {
	login := c.PathValue("username")
	role := cmp.Or(h.roles[login], "read")
	legacy := cmp.Or(map[string]string{"triage": "read", "maintain": "write"}[role], role)
	return one(h, http.StatusOK, "permission", struct{ Login, Role, Permission string }{login, role, legacy})
}

func (h *Hub) listPulls(c call) answer {
	pulls := slices.Clone(h.state.Pulls)
	if c.FormValue("sort") == "updated" {
		slices.SortFunc(pulls, func(a, b Pull) int { return a.Updated.Compare(b.Updated) })
	}
	if c.FormValue("direction") == "desc" || c.FormValue("direction")+c.FormValue("sort") == "" {
		slices.Reverse(pulls)
	}
	return page(h, c, "pull", pulls, func(p Pull) bool { return c.matchesState(p.Closed) && c.matches("base", p.Base) })
}

func (h *Hub) getPull(c call) answer {
	p, err := h.pull(c.number("pull_number"))
	if err != nil {
		return notFound()
	}
	return one(h, http.StatusOK, "pull", p)
}

func (h *Hub) listReviews(c call) answer {
	return page(h, c, "review", h.state.Reviews, func(r Review) bool { return r.Number == c.number("pull_number") })
}

func (h *Hub) listCommitPulls(c call) answer {
	commit := c.PathValue("commit_sha")
	return page(h, c, "pull", h.state.Pulls, func(p Pull) bool { return p.MergeCommit == commit || p.Head == commit })
}

func (h *Hub) listComments(c call) answer {
	return page(h, c, "comment", h.state.Comments, func(comment Comment) bool { return comment.Number == c.number("issue_number") })
}

// written is the request to create or edit a comment or an issue.
type written struct{ Title, Body, State string }

func decodeWritten(c call) (written, bool) {
	w, ok := decode[written](c)
	return w, ok && w.Body != "" && utf8.RuneCountInString(w.Body) <= bodyLimit
}

func (h *Hub) createComment(c call) answer {
	w, ok := decodeWritten(c)
	if _, err := h.pull(c.number("issue_number")); err != nil {
		return notFound()
	} else if !ok {
		return invalid()
	}
	return one(h, http.StatusCreated, "comment", h.addComment(c.number("issue_number"), c.login, w.Body))
}

func (h *Hub) updateComment(c call) answer {
	w, ok := decodeWritten(c)
	if !ok {
		return invalid()
	}
	if comment := h.editComment(c.number("comment_id"), w.Body); comment != nil {
		return one(h, http.StatusOK, "comment", comment)
	}
	return notFound()
}

func (h *Hub) createReaction(c call) answer {
	r, ok := decode[Reaction](c)
	r.Comment, r.Author = c.number("comment_id"), c.login
	switch {
	case !ok:
		return invalid()
	case slices.Contains(h.state.Reactions, r):
		return one(h, http.StatusOK, "reaction", r)
	}
	h.state.Reactions = append(h.state.Reactions, r)
	return one(h, http.StatusCreated, "reaction", r)
}

func (h *Hub) listIssues(c call) answer {
	return page(h, c, "issue", h.state.Issues, func(i Issue) bool { return c.matchesState(i.Closed) && c.matches("creator", i.Author) })
}

func (h *Hub) createIssue(c call) answer {
	w, ok := decodeWritten(c)
	if !ok {
		return invalid()
	}
	issue := Issue{Number: h.nextNumber(), Author: c.login, Title: w.Title, Body: w.Body}
	h.state.Issues = append(h.state.Issues, issue)
	return one(h, http.StatusCreated, "issue", issue)
}

func (h *Hub) updateIssue(c call) answer {
	w, ok := decodeWritten(c)
	i := slices.IndexFunc(h.state.Issues, func(issue Issue) bool { return issue.Number == c.number("issue_number") })
	if i < 0 {
		return notFound()
	} else if !ok {
		return invalid()
	}
	issue := &h.state.Issues[i]
	issue.Title, issue.Body, issue.Closed = w.Title, w.Body, w.State == "closed" || issue.Closed && w.State == ""
	return one(h, http.StatusOK, "issue", issue)
}

func decodeStatus(c call) (Status, bool) {
	s, ok := decode[Status](c)
	return s, ok && utf8.RuneCountInString(s.Description) <= descriptionLimit
}

func (h *Hub) createStatus(c call) answer {
	s, ok := decodeStatus(c)
	s.Commit = c.PathValue("sha")
	if _, err := h.git("", "cat-file", "-e", s.Commit+"^{commit}"); err != nil || !ok {
		return invalid()
	}
	h.state.Statuses = append(h.state.Statuses, s)
	return one(h, http.StatusCreated, "status", s)
}

func (h *Hub) listDeployments(c call) answer {
	return page(h, c, "deployment", h.state.Deployments, func(d Deployment) bool {
		return c.matches("sha", d.Commit) && c.matches("environment", d.Environment)
	})
}

func (h *Hub) createDeployment(c call) answer {
	request, ok := decode[struct {
		Ref, Environment string
		Payload          json.RawMessage
		AutoMerge        *bool     `json:"auto_merge"`
		RequiredContexts *[]string `json:"required_contexts"`
	}](c)
	switch {
	case !ok:
		return invalid()
	case request.AutoMerge == nil || *request.AutoMerge:
		return problem(http.StatusAccepted, "Auto-merged main into the ref on deployment.")
	case request.RequiredContexts == nil:
		return problem(http.StatusConflict, "Conflict: Commit status checks failed.")
	}
	d := Deployment{
		ID: len(h.state.Deployments) + 1, Commit: request.Ref, Environment: request.Environment,
		Payload: cmp.Or(string(request.Payload), "{}"),
	}
	h.state.Deployments = append(h.state.Deployments, d)
	return one(h, http.StatusCreated, "deployment", d)
}

func (h *Hub) createDeploymentStatus(c call) answer {
	s, ok := decodeStatus(c)
	id := c.number("deployment_id")
	if id < 1 || id > len(h.state.Deployments) {
		return notFound()
	} else if !ok {
		return invalid()
	}
	h.state.Deployments[id-1].Statuses = append(h.state.Deployments[id-1].Statuses, s)
	return one(h, http.StatusCreated, "deployment-status", s)
}
