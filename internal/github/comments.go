package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"
)

// BodyLimit is the most characters that a comment or an issue holds.
const BodyLimit = 65536

// Comment is a comment on a pull request. Its times are GitHub's, to the second.
type Comment struct {
	ID                int64
	Author, Body, URL string
	// Bot is true when the author is an App or a workflow.
	Bot              bool
	Created, Updated time.Time
}

func newComment(c *github.IssueComment) *Comment {
	return &Comment{
		ID: c.GetID(), Author: c.GetUser().GetLogin(), Body: c.GetBody(), URL: c.GetHTMLURL(),
		Bot: c.GetUser().GetType() == "Bot", Created: c.GetCreatedAt().Time, Updated: c.GetUpdatedAt().Time,
	}
}

// OwnComments returns the comments that the client's identity wrote on a pull request, oldest first.
func (c *Client) OwnComments(ctx context.Context, number int) ([]*Comment, error) {
	self, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	comments, err := all(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return c.api.Issues.ListComments(ctx, c.owner, c.repo, number, &github.IssueListCommentsOptions{ListOptions: page})
	})
	var own []*Comment
	for _, comment := range comments {
		if strings.EqualFold(comment.GetUser().GetLogin(), self) {
			own = append(own, newComment(comment))
		}
	}
	return own, failure(err, "list comments", "pull-requests: read")
}

// Comment returns a comment as it is now, or nil if it has been deleted.
func (c *Client) Comment(ctx context.Context, id int64) (*Comment, error) {
	comment, _, err := c.api.Issues.GetComment(ctx, c.owner, c.repo, id)
	if statusCode(err) == http.StatusNotFound {
		return nil, nil
	}
	return newComment(comment), failure(err, "read the comment", "pull-requests: read")
}

// AddComment writes a new comment, exactly once. The body's first line must tell it from the
// client's other comments on the pull request.
func (c *Client) AddComment(ctx context.Context, number int, body string) (*Comment, error) {
	comment, err := createOnce(ctx, func(ctx context.Context) (*Comment, error) {
		created, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.repo, number, &github.IssueComment{Body: &body})
		return newComment(created), err
	}, func(ctx context.Context) (*Comment, error) {
		own, err := c.OwnComments(ctx, number)
		if i := slices.IndexFunc(own, func(c *Comment) bool { return sameFirstLine(c.Body, body) }); i >= 0 {
			return own[i], nil
		}
		return nil, err
	})
	if err != nil {
		return nil, failure(err, fmt.Sprintf("comment on #%d", number), "pull-requests: write")
	}
	return comment, c.checkAuthor(ctx, comment.Author)
}

func sameFirstLine(a, b string) bool {
	a, _, _ = strings.Cut(a, "\n")
	b, _, _ = strings.Cut(b, "\n")
	return a == b
}

// EditComment replaces a comment's body.
func (c *Client) EditComment(ctx context.Context, id int64, body string) error {
	_, _, err := c.api.Issues.EditComment(ctx, c.owner, c.repo, id, &github.IssueComment{Body: &body})
	return failure(err, "edit a comment", "pull-requests: write")
}

// Acknowledge puts the "eyes" reaction on a comment.
func (c *Client) Acknowledge(ctx context.Context, commentID int64) error {
	_, _, err := c.api.Reactions.CreateIssueCommentReaction(ctx, c.owner, c.repo, commentID, "eyes")
	return failure(err, "react to the comment", "pull-requests: write")
}

// Issue is an issue that the client opened.
type Issue struct {
	Number           int
	Title, Body, URL string
}

func newIssue(i *github.Issue) *Issue {
	return &Issue{Number: i.GetNumber(), Title: i.GetTitle(), Body: i.GetBody(), URL: i.GetHTMLURL()}
}

// OwnIssue returns the oldest open issue of the client's identity whose body matches, or nil.
func (c *Client) OwnIssue(ctx context.Context, matches func(body string) bool) (*Issue, error) {
	self, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	issues, err := all(func(page github.ListOptions) ([]*github.Issue, *github.Response, error) {
		options := &github.IssueListByRepoOptions{State: "open", Creator: self, Direction: "asc", ListOptions: page}
		return c.api.Issues.ListByRepo(ctx, c.owner, c.repo, options)
	})
	for _, issue := range issues {
		if !issue.IsPullRequest() && matches(issue.GetBody()) {
			return newIssue(issue), nil
		}
	}
	return nil, failure(err, "list issues", "issues: write")
}

// OpenIssue opens an issue, exactly once. The body's first line must tell it from the client's other open issues.
func (c *Client) OpenIssue(ctx context.Context, title, body string) (*Issue, error) {
	issue, err := createOnce(ctx, func(ctx context.Context) (*Issue, error) {
		created, _, err := c.api.Issues.Create(ctx, c.owner, c.repo, &github.IssueRequest{Title: &title, Body: &body})
		return newIssue(created), err
	}, func(ctx context.Context) (*Issue, error) {
		return c.OwnIssue(ctx, func(other string) bool { return sameFirstLine(other, body) })
	})
	return issue, failure(err, "open an issue", "issues: write")
}

// EditIssue replaces an issue's title and body, and closes it if it is done.
func (c *Client) EditIssue(ctx context.Context, issue Issue, done bool) error {
	edit := &github.IssueRequest{Title: &issue.Title, Body: &issue.Body}
	if done {
		edit.State, edit.StateReason = new("closed"), new("completed")
	}
	_, _, err := c.api.Issues.Edit(ctx, c.owner, c.repo, issue.Number, edit)
	return failure(err, fmt.Sprintf("edit issue #%d", issue.Number), "issues: write")
}
