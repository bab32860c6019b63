package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"
)

// Review is a person's latest verdict on a pull request.
type Review struct {
	Author string
	// Approved is false when the person asks for changes.
	Approved bool
	Commit   string
	At       time.Time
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
			verdicts = append(verdicts, Review{Author: author, Approved: state == "APPROVED", Commit: r.GetCommitID(), At: r.GetSubmittedAt().Time})
		}
	}
	slices.SortFunc(verdicts, func(a, b Review) int { return strings.Compare(a.Author, b.Author) })
	return verdicts, failure(err, "list reviews", "pull-requests: read")
}

// ReviewRules are the reviews that a pull request's base asks for before a merge, from its branch
// protection and its rulesets together. Checks play no part in them.
type ReviewRules struct {
	// Approvals is how many approvals the merge needs.
	Approvals int
	// Owners is true if code owners must approve, and Teams if a ruleset names required reviewers.
	Owners, Teams bool
	// LastPush is true if someone other than the last pusher must approve.
	LastPush bool
	// Decision is GitHub's verdict on the reviews so far. It gives none where no number of approvals is
	// required, even if Owners is set, and the verdict leaves Teams out.
	Decision Decision
}

// Undecided reports whether the rules ask for something on which Decision is silent. Only the pull request's
// being mergeable then shows that they are met.
func (r ReviewRules) Undecided() bool {
	return r.Teams || (r.Decision == "" && (r.Owners || r.LastPush))
}

// Decision is GitHub's verdict on a pull request's reviews, or empty.
type Decision string

// Approved is the only Decision that allows a merge.
const Approved Decision = "APPROVED"

// ReviewRules returns what a pull request's base asks for.
func (c *Client) ReviewRules(ctx context.Context, pull Pull) (ReviewRules, error) {
	rules, err := c.protection(ctx, pull.Number)
	if err != nil {
		return rules, failure(err, "read the review decision", "pull-requests: read")
	}
	active, err := list[struct {
		Type       string
		Parameters struct {
			Approvals int  `json:"required_approving_review_count"`
			Owners    bool `json:"require_code_owner_review"`
			LastPush  bool `json:"require_last_push_approval"`
			Teams     []struct {
				Approvals int `json:"minimum_approvals"`
			} `json:"required_reviewers"`
		}
	}](ctx, c, "rules/branches/"+url.PathEscape(pull.Base))
	// An old server has no rulesets, and neither has a private repository on the Free plan.
	if statusCode(err) == http.StatusNotFound || (Forbidden(err) && strings.Contains(err.Error(), "Upgrade to GitHub")) {
		return rules, nil
	}
	for _, rule := range active {
		if rule.Type != "pull_request" {
			continue
		}
		rules.Approvals = max(rules.Approvals, rule.Parameters.Approvals)
		rules.Owners = rules.Owners || rule.Parameters.Owners
		rules.LastPush = rules.LastPush || rule.Parameters.LastPush
		for _, team := range rule.Parameters.Teams {
			rules.Teams = rules.Teams || team.Approvals > 0
		}
	}
	return rules, failure(err, "read the rules of "+pull.Base, "metadata: read")
}

const protectionQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewDecision
    baseRef { refUpdateRule { requiredApprovingReviewCount requiresCodeOwnerReviews } }
  } }
}`

// protection returns the review decision and the base's branch protection. Only GraphQL tells them
// to a token that is not an administrator's.
func (c *Client) protection(ctx context.Context, number int) (ReviewRules, error) {
	type variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
	}
	// It is at /graphql on github.com, and beside /api/v3 on Enterprise Server.
	req, err := c.api.NewRequest(http.MethodPost, "../graphql", struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{protectionQuery, variables{c.owner, c.repo, number}})
	if err != nil {
		return ReviewRules{}, err
	}
	var answer struct {
		Data struct {
			Repository struct {
				PullRequest *struct {
					ReviewDecision Decision
					BaseRef        struct {
						RefUpdateRule struct {
							RequiredApprovingReviewCount int
							RequiresCodeOwnerReviews     bool
						}
					}
				}
			}
		}
		Errors []struct{ Message string }
	}
	_, err = c.api.Do(ctx, req, &answer)
	found := answer.Data.Repository.PullRequest
	switch {
	case err != nil:
		return ReviewRules{}, err
	case len(answer.Errors) > 0:
		return ReviewRules{}, errors.New(answer.Errors[0].Message)
	case found == nil:
		return ReviewRules{}, errors.New("the answer has no pull request")
	}
	rule := found.BaseRef.RefUpdateRule
	return ReviewRules{Approvals: rule.RequiredApprovingReviewCount, Owners: rule.RequiresCodeOwnerReviews, Decision: found.ReviewDecision}, nil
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
