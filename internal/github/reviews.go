package github

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v60/github"
)

// Review is a person's standing verdict on a pull request.
type Review struct {
	Author string
	// Approved is false when the person asks for changes.
	Approved bool
	Commit   string
}

// Reviews returns each person's latest verdict, by login. Mere comments do not replace a verdict; a
// dismissal removes it.
func (c *Client) Reviews(ctx context.Context, number int) ([]Review, error) {
	reviews, err := all(func(page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		return c.api.PullRequests.ListReviews(ctx, c.owner, c.repo, number, &page)
	})
	var verdicts []Review
	for _, r := range reviews {
		author, state := r.GetUser().GetLogin(), r.GetState()
		if state == "COMMENTED" || state == "PENDING" || author == "" {
			continue
		}
		verdicts = slices.DeleteFunc(verdicts, func(v Review) bool { return v.Author == author })
		if state != "DISMISSED" {
			verdicts = append(verdicts, Review{Author: author, Approved: state == "APPROVED", Commit: r.GetCommitID()})
		}
	}
	slices.SortFunc(verdicts, func(a, b Review) int { return strings.Compare(a.Author, b.Author) })
	return verdicts, failure(err, "list reviews", "pull-requests: read")
}

const decisionQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision } }
}`

// LacksReview reports whether the base branch's rules still wait for a review, such as a code owner's.
// Checks play no part in it, so a required status of helmbot's own cannot block the apply that sets it.
func (c *Client) LacksReview(ctx context.Context, pull Pull) (bool, error) {
	if pull.Mergeable {
		return false, nil
	}
	type variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
	}
	// Only GraphQL tells. It is at /graphql on github.com, and beside /api/v3 on Enterprise Server.
	req, err := c.api.NewRequest(http.MethodPost, "../graphql", struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{decisionQuery, variables{c.owner, c.repo, pull.Number}})
	if err != nil {
		return true, err
	}
	var answer struct {
		Data struct {
			Repository struct {
				PullRequest *struct{ ReviewDecision string }
			}
		}
		Errors []struct{ Message string }
	}
	_, err = c.api.Do(ctx, req, &answer)
	switch found := answer.Data.Repository.PullRequest; {
	case err != nil:
	case len(answer.Errors) > 0:
		err = errors.New(answer.Errors[0].Message)
	case found == nil:
		err = errors.New("the answer has no pull request")
	default:
		// There is no decision where no review is required.
		return found.ReviewDecision != "" && found.ReviewDecision != "APPROVED", nil
	}
	return true, failure(err, "read the review decision", "pull-requests: read")
}

// Role is what a person may do in the repository.
type Role string

// The roles, weakest first. Triage counts as Read.
const (
	None     Role = "none"
	Read     Role = "read"
	Write    Role = "write"
	Maintain Role = "maintain"
	Admin    Role = "admin"
)

// AtLeast reports whether r includes other. Nobody has an unknown role.
func (r Role) AtLeast(other Role) bool {
	order := []Role{None, Read, Write, Maintain, Admin}
	return slices.Contains(order, other) && slices.Index(order, r) >= slices.Index(order, other)
}

// Role asks the permission API. A comment's author_association is no substitute: it says nothing of rights.
func (c *Client) Role(ctx context.Context, login string) (Role, error) {
	level, _, err := c.api.Repositories.GetPermissionLevel(ctx, c.owner, c.repo, login)
	switch {
	case statusCode(err) == http.StatusNotFound:
		return None, nil
	case err != nil:
		return None, failure(err, "read the permission of "+login, "metadata: read")
	case level.GetPermission() == string(Write) &&
		(level.GetUser().GetRoleName() == string(Maintain) || level.GetUser().GetPermissions()[string(Maintain)]):
		return Maintain, nil
	}
	return Role(level.GetPermission()), nil
}
