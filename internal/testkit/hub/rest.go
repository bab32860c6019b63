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

func routes() []route {
	const repo = " /repos/{owner}/{repo}"
	return []route{
		{"GET /user", "", call.getUser},
		{"GET" + repo + "/installation", scopeApp, call.getInstallation},
		{"POST /app/installations/{installation_id}/access_tokens", scopeApp, call.createToken},
		{"GET" + repo + "/collaborators/{username}/permission", "", call.getPermission},
		{"GET" + repo + "/pulls", "pull-requests", call.listPulls},
		{"GET" + repo + "/pulls/{pull_number}", "pull-requests", call.getPull},
		{"GET" + repo + "/pulls/{pull_number}/reviews", "pull-requests", call.listReviews},
		{"GET" + repo + "/commits/{commit_sha}/pulls", "pull-requests", call.listCommitPulls},
		{"GET" + repo + "/issues/{issue_number}/comments", "pull-requests", call.listComments},
		{"GET" + repo + "/issues/comments/{comment_id}", "pull-requests", call.getComment},
		{"GET" + repo + "/issues/{issue_number}/events", "pull-requests", call.listEvents},
		{"GET" + repo + "/rules/branches/{branch}", "", call.listRules},
		{"GET" + repo + "/activity", "contents", call.listActivity},
		{"GET" + repo + "/commits/{ref}/statuses", "statuses", call.listStatuses},
		{"POST" + repo + "/issues/{issue_number}/comments", "pull-requests", call.createComment},
		{"PATCH" + repo + "/issues/comments/{comment_id}", "pull-requests", call.updateComment},
		{"POST" + repo + "/issues/comments/{comment_id}/reactions", "pull-requests", call.createReaction},
		{"GET" + repo + "/issues", "issues", call.listIssues},
		{"POST" + repo + "/issues", "issues", call.createIssue},
		{"PATCH" + repo + "/issues/{issue_number}", "issues", call.updateIssue},
		{"POST" + repo + "/statuses/{sha}", "statuses", call.createStatus},
		{"GET" + repo + "/deployments", "deployments", call.listDeployments},
		{"POST" + repo + "/deployments", "deployments", call.createDeployment},
		{"POST" + repo + "/deployments/{deployment_id}/statuses", "deployments", call.createDeploymentStatus},
	}
}

// Routes lists what the stand-in serves, each as a method and a path of GitHub's OpenAPI description.
func Routes() []string {
	var patterns []string
	for _, r := range routes() {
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

func (c call) getUser() answer {
	if isBot(c.login) {
		return problem(http.StatusForbidden, "Resource not accessible by integration")
	}
	return one(c.hub, http.StatusOK, "public-user", c.login)
}

func (c call) getInstallation() answer { return one(c.hub, http.StatusOK, "installation", appSlug) }

func (c call) createToken() answer {
	return one(c.hub, http.StatusCreated, "token", struct {
		Token   string
		Expires time.Time
	}{issueToken(c.hub, c.login, AllPermissions()), time.Now().Add(time.Hour)})
}

func (c call) getPermission() answer {
	login := c.PathValue("username")
	role := cmp.Or(c.hub.roles[login], "read")
	legacy := cmp.Or(map[string]string{"triage": "read", "maintain": "write"}[role], role)
	return one(c.hub, http.StatusOK, "permission", struct{ Login, Role, Permission string }{login, role, legacy})
}

// visiblePulls returns the pull requests as the API shows them, which can lag behind a merge.
func (c call) visiblePulls() []Pull {
	pulls := slices.Clone(c.hub.state.Pulls)
	if c.hub.hiddenMerges == 0 {
		return pulls
	}
	c.hub.hiddenMerges--
	for i, p := range pulls {
		if p.MergeCommit == c.hub.repo.tip(p.Base) {
			pulls[i].Closed, pulls[i].MergeCommit = false, ""
		}
	}
	return pulls
}

func (c call) listPulls() answer {
	pulls := c.visiblePulls()
	if c.FormValue("sort") == "updated" {
		slices.SortFunc(pulls, func(a, b Pull) int { return a.Updated.Compare(b.Updated) })
	}
	if c.FormValue("direction") == "desc" || c.FormValue("direction")+c.FormValue("sort") == "" {
		slices.Reverse(pulls)
	}
	return page(c, "pull", pulls, func(p Pull) bool { return c.matchesState(p.Closed) && c.matches("base", p.Base) })
}

func (c call) getPull() answer {
	for _, p := range c.visiblePulls() {
		if p.Number == c.number("pull_number") {
			p.MergeableState = mergeableState(c.hub, p)
			return one(c.hub, http.StatusOK, "pull", p)
		}
	}
	return notFound()
}

func (c call) listReviews() answer {
	return page(c, "review", c.hub.state.Reviews, func(r Review) bool { return r.Number == c.number("pull_number") })
}

func (c call) listCommitPulls() answer {
	commit := c.PathValue("commit_sha")
	return page(c, "pull", c.hub.state.Pulls, func(p Pull) bool { return p.MergeCommit == commit || p.Head == commit })
}

func (c call) listComments() answer {
	return page(c, "comment", c.hub.state.Comments, func(comment Comment) bool { return comment.Number == c.number("issue_number") })
}

// written is the request to create or edit a comment or an issue.
type written struct{ Title, Body, State string }

func decodeWritten(c call) (written, bool) {
	w, ok := decode[written](c)
	return w, ok && w.Body != "" && utf8.RuneCountInString(w.Body) <= bodyLimit
}

func (c call) createComment() answer {
	w, ok := decodeWritten(c)
	if _, err := c.hub.pull(c.number("issue_number")); err != nil {
		return notFound()
	} else if !ok {
		return invalid()
	}
	return one(c.hub, http.StatusCreated, "comment", addComment(c.hub, c.number("issue_number"), c.login, w.Body))
}

func (c call) updateComment() answer {
	w, ok := decodeWritten(c)
	if !ok {
		return invalid()
	}
	if comment := editComment(c.hub, c.number("comment_id"), w.Body); comment != nil {
		return one(c.hub, http.StatusOK, "comment", comment)
	}
	return notFound()
}

func (c call) createReaction() answer {
	r, ok := decode[Reaction](c)
	r.Comment, r.Author = c.number("comment_id"), c.login
	switch {
	case !slices.ContainsFunc(c.hub.state.Comments, func(comment Comment) bool { return comment.ID == r.Comment }):
		return notFound()
	case !ok:
		return invalid()
	case slices.Contains(c.hub.state.Reactions, r):
		return one(c.hub, http.StatusOK, "reaction", r)
	}
	c.hub.state.Reactions = append(c.hub.state.Reactions, r)
	return one(c.hub, http.StatusCreated, "reaction", r)
}

func (c call) listIssues() answer {
	return page(c, "issue", c.hub.state.Issues, func(i Issue) bool { return c.matchesState(i.Closed) && c.matches("creator", i.Author) })
}

func (c call) createIssue() answer {
	w, ok := decodeWritten(c)
	if !ok {
		return invalid()
	}
	issue := Issue{Number: nextNumber(c.hub), Author: c.login, Title: w.Title, Body: w.Body}
	c.hub.state.Issues = append(c.hub.state.Issues, issue)
	return one(c.hub, http.StatusCreated, "issue", issue)
}

func (c call) updateIssue() answer {
	w, ok := decodeWritten(c)
	i := slices.IndexFunc(c.hub.state.Issues, func(issue Issue) bool { return issue.Number == c.number("issue_number") })
	if i < 0 {
		return notFound()
	} else if !ok {
		return invalid()
	}
	issue := &c.hub.state.Issues[i]
	issue.Title, issue.Body, issue.Closed = w.Title, w.Body, w.State == "closed" || issue.Closed && w.State == ""
	return one(c.hub, http.StatusOK, "issue", issue)
}

func decodeStatus(c call) (Status, bool) {
	s, ok := decode[Status](c)
	return s, ok && utf8.RuneCountInString(s.Description) <= descriptionLimit
}

func (c call) createStatus() answer {
	s, ok := decodeStatus(c)
	s.Commit = c.PathValue("sha")
	if _, err := c.hub.repo.git("", "cat-file", "-e", s.Commit+"^{commit}"); err != nil || !ok {
		return invalid()
	}
	s.Creator, s.Created = c.login, now(c.hub)
	c.hub.state.Statuses = append(c.hub.state.Statuses, s)
	return one(c.hub, http.StatusCreated, "status", s)
}

func (c call) listDeployments() answer {
	return page(c, "deployment", c.hub.state.Deployments, func(d Deployment) bool {
		return c.matches("sha", d.Commit) && c.matches("environment", d.Environment)
	})
}

func (c call) createDeployment() answer {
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
		ID: len(c.hub.state.Deployments) + 1, Commit: request.Ref, Environment: request.Environment,
		Payload: cmp.Or(string(request.Payload), "{}"),
	}
	c.hub.state.Deployments = append(c.hub.state.Deployments, d)
	return one(c.hub, http.StatusCreated, "deployment", d)
}

func (c call) createDeploymentStatus() answer {
	s, ok := decodeStatus(c)
	id := c.number("deployment_id")
	if id < 1 || id > len(c.hub.state.Deployments) {
		return notFound()
	} else if !ok {
		return invalid()
	}
	c.hub.state.Deployments[id-1].Statuses = append(c.hub.state.Deployments[id-1].Statuses, s)
	return one(c.hub, http.StatusCreated, "deployment-status", s)
}

func (c call) getComment() answer {
	for _, comment := range c.hub.state.Comments {
		if comment.ID == c.number("comment_id") {
			return one(c.hub, http.StatusOK, "comment", comment)
		}
	}
	return notFound()
}

func (c call) listEvents() answer {
	p, err := c.hub.pull(c.number("issue_number"))
	if err != nil {
		return notFound()
	}
	return page(c, "base-change", p.Retargeted, func(time.Time) bool { return true })
}

func (c call) listActivity() answer {
	pushes := slices.Clone(c.hub.pushes)
	slices.Reverse(pushes)
	return page(c, "activity", pushes, func(p push) bool { return c.matches("ref", p.Ref) })
}

func (c call) listStatuses() answer {
	statuses := slices.Clone(c.hub.state.Statuses)
	slices.Reverse(statuses)
	return page(c, "status", statuses, func(s Status) bool { return s.Commit == c.PathValue("ref") })
}
