package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/google/go-github/v60/github"
)

// Pull is a pull request.
type Pull struct {
	Number              int
	Author              string
	Open, Draft, Merged bool
	// Fork is true when the head is in another repository, or in one that is gone.
	Fork bool
	// Mergeable is true when GitHub would let it merge, and false also while GitHub does not know.
	Mergeable bool
	// Head is the latest commit of Branch, and Base the branch to merge into.
	Head, Branch, Base string
	// MergeCommit is the merge, the squashed or the last rebased commit of a merged pull request.
	MergeCommit string
}

func newPull(p *github.PullRequest) Pull {
	pull := Pull{
		Number: p.GetNumber(), Author: p.GetUser().GetLogin(),
		Open: p.GetState() == "open", Draft: p.GetDraft(), Merged: !p.GetMergedAt().IsZero(),
		Fork: p.GetHead().GetRepo() == nil || p.GetHead().GetRepo().GetID() != p.GetBase().GetRepo().GetID(),
		Head: p.GetHead().GetSHA(), Branch: p.GetHead().GetRef(), Base: p.GetBase().GetRef(),
		Mergeable: slices.Contains([]string{"clean", "unstable", "has_hooks"}, p.GetMergeableState()),
	}
	if pull.Merged {
		pull.MergeCommit = p.GetMergeCommitSHA()
	}
	return pull
}

// Dependabot reports whether Dependabot opened the pull request.
func (p Pull) Dependabot() bool { return p.Author == "dependabot[bot]" }

// Untrusted reports whether the pull request's content comes from someone without write permission.
// GitHub gives its jobs no secrets.
func (p Pull) Untrusted() bool { return p.Fork || p.Dependabot() }

// Pull returns a pull request as it is now.
func (c *Client) Pull(ctx context.Context, number int) (Pull, error) {
	p, _, err := c.api.PullRequests.Get(ctx, c.owner, c.repo, number)
	return newPull(p), failure(err, fmt.Sprintf("read pull request #%d", number), "pull-requests: read")
}

// StillOpen returns those of the pull requests that are open. It makes no request for none.
func (c *Client) StillOpen(ctx context.Context, numbers []int) ([]Pull, error) {
	var pulls []Pull
	var err error
	switch numbers = slices.Compact(slices.Sorted(slices.Values(numbers))); len(numbers) {
	case 0:
	case 1:
		pulls = make([]Pull, 1)
		if pulls[0], err = c.Pull(ctx, numbers[0]); statusCode(err) == http.StatusNotFound {
			return nil, nil
		}
	default:
		pulls, err = c.OpenPulls(ctx)
	}
	return slices.DeleteFunc(pulls, func(p Pull) bool { return !p.Open || !slices.Contains(numbers, p.Number) }), err
}

// OpenPulls returns every open pull request.
func (c *Client) OpenPulls(ctx context.Context) ([]Pull, error) {
	pulls, err := all(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		return c.api.PullRequests.List(ctx, c.owner, c.repo, &github.PullRequestListOptions{State: "open", ListOptions: page})
	})
	return newPulls(pulls), failure(err, "list open pull requests", "pull-requests: read")
}

// RecentPulls returns the last hundred or so pull requests into a branch, open or not, the most
// recently active first.
func (c *Client) RecentPulls(ctx context.Context, branch string) ([]Pull, error) {
	pulls, _, err := c.api.PullRequests.List(ctx, c.owner, c.repo, &github.PullRequestListOptions{
		State: "all", Base: branch, Sort: "updated", Direction: "desc", ListOptions: github.ListOptions{PerPage: pageSize},
	})
	return newPulls(pulls), failure(err, "list recent pull requests", "pull-requests: read")
}

// Retargeted returns when a pull request last got another base; zero if it never did.
func (c *Client) Retargeted(ctx context.Context, number int) (time.Time, error) {
	events, err := list[struct {
		Event   string    `json:"event"`
		Created time.Time `json:"created_at"`
	}](ctx, c, fmt.Sprintf("issues/%d/events", number))
	var last time.Time
	for _, e := range events {
		if (e.Event == "base_ref_changed" || e.Event == "automatic_base_change_succeeded") && e.Created.After(last) {
			last = e.Created
		}
	}
	return last, failure(err, fmt.Sprintf("list the events of #%d", number), "pull-requests: read")
}

// LastPush returns when a branch last moved, by GitHub's own record, which nobody can edit. It is zero
// where the server keeps no such record.
func (c *Client) LastPush(ctx context.Context, branch string) (time.Time, error) {
	var activity []struct{ Timestamp time.Time }
	_, err := get(ctx, c, "activity?per_page=1&ref="+url.QueryEscape("refs/heads/"+branch), &activity)
	switch {
	case err != nil && statusCode(err) != http.StatusNotFound:
		return time.Time{}, failure(err, "read the activity of "+branch, "contents: read")
	case len(activity) == 0:
		return time.Time{}, nil
	}
	return activity[0].Timestamp, nil
}

func newPulls(pulls []*github.PullRequest) []Pull {
	converted := make([]Pull, len(pulls))
	for i, p := range pulls {
		converted[i] = newPull(p)
	}
	return converted
}

// MergedAs returns the pull requests that landed on a branch as one of the commits, in the commits'
// order. Only pushed, which is among them, is also looked up among those merged long ago.
func (c *Client) MergedAs(ctx context.Context, branch, pushed string, commits []string) ([]Pull, error) {
	// GitHub's index from commit to pull request lags behind a merge; this list does not.
	candidates, err := c.RecentPulls(ctx, branch)
	if err != nil {
		return nil, err
	}
	landedAs := func(commit string) int {
		return slices.IndexFunc(candidates, func(p Pull) bool { return p.MergeCommit == commit && p.Base == branch })
	}
	if landedAs(pushed) < 0 && len(candidates) == pageSize {
		older, err := all(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
			return c.api.PullRequests.ListPullRequestsWithCommit(ctx, c.owner, c.repo, pushed, &page)
		})
		if err != nil {
			return nil, failure(err, "find the commit's pull request", "pull-requests: read")
		}
		candidates = append(candidates, newPulls(older)...)
	}
	var merged []Pull
	for _, commit := range commits {
		if i := landedAs(commit); i >= 0 && !slices.Contains(merged, candidates[i]) {
			merged = append(merged, candidates[i])
		}
	}
	return merged, nil
}
