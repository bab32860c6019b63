package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Event is what GitHub hands to a workflow.
type Event struct {
	Name, Ref, SHA string
	Payload        string
	// ReadOnly is true where GitHub withholds secrets and write permissions.
	ReadOnly bool
}

// AsTarget returns a pull request's event as a workflow on pull_request_target gets it.
func (e Event) AsTarget() Event {
	return Event{Name: "pull_request_target", Ref: "refs/heads/" + DefaultBranch, SHA: e.SHA, Payload: e.Payload}
}

// eventView is what the payload templates read.
type eventView struct {
	Action        string
	Pull          Pull
	Comment       Comment
	Ref           string
	Before, After string
	Commits       []pushedCommit
}

type pushedCommit struct{ ID, Message string }

func newEvent(h *Hub, name, ref, sha string, v eventView) (Event, error) {
	v.Ref = ref
	payload, err := render(h, "event-"+name, v)
	return Event{Name: name, Ref: ref, SHA: sha, Payload: payload}, err
}

func pullEvent(h *Hub, action string, p *Pull) (Event, error) {
	p.Updated = h.tick()
	if err := h.repo.setRef(fmt.Sprintf("refs/pull/%d/head", p.Number), p.Head); err != nil {
		return Event{}, err
	}
	e, err := newEvent(h, "pull_request", fmt.Sprintf("refs/pull/%d/merge", p.Number), p.Head, eventView{Action: action, Pull: *p})
	e.ReadOnly = p.Fork || p.Author == "dependabot[bot]"
	return e, err
}

func pushEvent(h *Hub, branch, before string, commits ...string) (Event, error) {
	after := commits[len(commits)-1]
	before = cmp.Or(before, strings.Repeat("0", len(after)))
	view := eventView{Before: before, After: after}
	for _, commit := range commits {
		message, err := h.repo.gitID("log", "-1", "--format=%s", commit)
		if err != nil {
			return Event{}, err
		}
		view.Commits = append(view.Commits, pushedCommit{commit, message})
	}
	return newEvent(h, "push", "refs/heads/"+branch, after, view)
}

// Commit pushes a commit to a branch, which starts from the default branch if it is new. The event
// is the open pull request's, if the branch has one.
func (h *Hub) Commit(branch, message string, files Files) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.repo.tip(branch)
	if err := h.repo.writeCommit(branch, cmp.Or(before, h.repo.tip(DefaultBranch)), message, files); err != nil {
		return Event{}, err
	}
	return pushed(h, branch, before)
}

// Rewind force-pushes a branch to its previous commit.
func (h *Hub) Rewind(branch string) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.repo.tip(branch)
	if err := h.repo.setRef("refs/heads/"+branch, before+"^"); err != nil {
		return Event{}, err
	}
	return pushed(h, branch, before)
}

func pushed(h *Hub, branch, before string) (Event, error) {
	h.pushes = append(h.pushes, push{"refs/heads/" + branch, h.repo.tip(branch), now(h)})
	for i, p := range h.state.Pulls {
		if p.Branch == branch && !p.Closed {
			h.state.Pulls[i].Head = h.repo.tip(branch)
			return pullEvent(h, "synchronize", &h.state.Pulls[i])
		}
	}
	return pushEvent(h, branch, before, h.repo.tip(branch))
}

// Open opens a pull request from the Author, Branch, Base, Fork and Draft of p. Numbers start at 1.
func (h *Hub) Open(p Pull) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.Number, p.Base, p.Head = nextNumber(h), cmp.Or(p.Base, DefaultBranch), h.repo.tip(p.Branch)
	if p.Head == "" {
		return Event{}, fmt.Errorf("there is no branch %s", p.Branch)
	}
	h.state.Pulls = append(h.state.Pulls, p)
	return pullEvent(h, "opened", &h.state.Pulls[len(h.state.Pulls)-1])
}

// withPull does something to a pull request.
func (h *Hub) withPull(number int, do func(*Pull) (Event, error)) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := h.pull(number)
	if err != nil {
		return Event{}, err
	}
	return do(p)
}

// ClosePull closes a pull request without merging it.
func (h *Hub) ClosePull(number int) (Event, error) {
	return h.withPull(number, func(p *Pull) (Event, error) {
		p.Closed = true
		return pullEvent(h, "closed", p)
	})
}

// Retarget gives a pull request another base.
func (h *Hub) Retarget(number int, base string) (Event, error) {
	return h.withPull(number, func(p *Pull) (Event, error) {
		p.Base = base
		p.Retargeted = append(p.Retargeted, h.tick())
		return pullEvent(h, "edited", p)
	})
}

// Merge merges a pull request by one of the methods "merge", "squash" and "rebase". The event is the push.
func (h *Hub) Merge(number int, method string) (Event, error) {
	return h.withPull(number, func(p *Pull) (e Event, err error) {
		base, message := h.repo.tip(p.Base), "Merge pull request #"+strconv.Itoa(number)
		commits := make([]string, 1)
		switch method {
		case "merge":
			commits[0], err = h.repo.combine(base, p.Head, message, base, p.Head)
		case "squash":
			commits[0], err = h.repo.combine(base, p.Head, message, base)
		case "rebase":
			commits, err = h.repo.rebase(base, p.Head)
		default:
			err = fmt.Errorf("unknown merge method %q", method)
		}
		if err != nil {
			return e, err
		}
		p.Closed, p.MergeCommit, p.Updated = true, commits[len(commits)-1], h.tick()
		if err := h.repo.setRef("refs/heads/"+p.Base, p.MergeCommit); err != nil {
			return e, err
		}
		return pushEvent(h, p.Base, base, commits...)
	})
}

// Enqueue puts a pull request in the merge queue, whose commit is on the branch "queue".
func (h *Hub) Enqueue(number int) (Event, error) {
	return h.withPull(number, func(p *Pull) (Event, error) {
		base := h.repo.tip(p.Base)
		commit, err := h.repo.combine(base, p.Head, "Merge queue", base, p.Head)
		if err == nil {
			err = h.repo.setRef("refs/heads/queue", commit)
		}
		if err != nil {
			return Event{}, err
		}
		return newEvent(h, "merge_group", "refs/heads/queue", commit, eventView{Before: base, After: commit})
	})
}

// Review reviews a pull request's head. state is APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED.
func (h *Hub) Review(number int, author, state string) error {
	_, err := h.withPull(number, func(p *Pull) (Event, error) {
		review := Review{ID: len(h.state.Reviews) + 1, Number: number, Author: author, State: state, Commit: p.Head, Submitted: h.tick()}
		h.state.Reviews = append(h.state.Reviews, review)
		return Event{}, nil
	})
	return err
}

// Comment writes a comment on a pull request.
func (h *Hub) Comment(number int, author, body string) (Event, error) {
	return h.withPull(number, func(p *Pull) (Event, error) {
		return commentEvent(h, "created", *p, addComment(h, number, author, body))
	})
}

// EditComment replaces a comment's body, as anyone with write permission can.
func (h *Hub) EditComment(id int, body string) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := editComment(h, id, body)
	if c == nil {
		return Event{}, fmt.Errorf("there is no comment %d", id)
	}
	p, err := h.pull(c.Number)
	if err != nil {
		return Event{}, err
	}
	return commentEvent(h, "edited", *p, *c)
}

// DeleteComment deletes a comment, if there is one with the id.
func (h *Hub) DeleteComment(id int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state.Comments = slices.DeleteFunc(h.state.Comments, func(c Comment) bool { return c.ID == id })
}

func editComment(h *Hub, id int, body string) *Comment {
	for i := range h.state.Comments {
		if c := &h.state.Comments[i]; c.ID == id {
			c.Body, c.Updated = body, h.tick()
			return c
		}
	}
	return nil
}

func commentEvent(h *Hub, action string, p Pull, c Comment) (Event, error) {
	return newEvent(h, "issue_comment", "refs/heads/"+DefaultBranch, h.repo.tip(DefaultBranch), eventView{Action: action, Pull: p, Comment: c})
}

// Trigger returns a "schedule" or a "workflow_dispatch" event on a branch.
func (h *Hub) Trigger(name, branch string) (Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return newEvent(h, name, "refs/heads/"+branch, h.repo.tip(branch), eventView{})
}
