package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"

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
	// Head is a commit and Base a branch.
	Head, Base string
	// MergeCommit is the merge, the squashed or the last rebased commit of a merged pull request.
	MergeCommit string
}

func newPull(p *github.PullRequest) Pull {
	pull := Pull{
		Number: p.GetNumber(), Author: p.GetUser().GetLogin(),
		Open: p.GetState() == "open", Draft: p.GetDraft(), Merged: !p.GetMergedAt().IsZero(),
		Fork: p.GetHead().GetRepo() == nil || p.GetHead().GetRepo().GetID() != p.GetBase().GetRepo().GetID(),
		Head: p.GetHead().GetSHA(), Base: p.GetBase().GetRef(),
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

// StillOpen returns those of the pull requests that are open.
func (c *Client) StillOpen(ctx context.Context, numbers []int) (map[int]bool, error) {
	open := map[int]bool{}
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	switch len(numbers) {
	case 0:
		return open, nil
	case 1:
		p, err := c.Pull(ctx, numbers[0])
		if statusCode(err) == http.StatusNotFound {
			return open, nil
		}
		open[numbers[0]] = p.Open
		return open, err
	}
	pulls, err := all(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		return c.api.PullRequests.List(ctx, c.owner, c.repo, &github.PullRequestListOptions{State: "open", ListOptions: page})
	})
	for _, p := range pulls {
		open[p.GetNumber()] = slices.Contains(numbers, p.GetNumber())
	}
	return open, failure(err, "list open pull requests", "pull-requests: read")
}

// RecentlyClosed returns the last hundred or so pull requests into a branch that were closed or
// merged, the most recently active first.
func (c *Client) RecentlyClosed(ctx context.Context, branch string) ([]Pull, error) {
	pulls, _, err := c.api.PullRequests.List(ctx, c.owner, c.repo, &github.PullRequestListOptions{
		State: "closed", Base: branch, Sort: "updated", Direction: "desc", ListOptions: github.ListOptions{PerPage: pageSize},
	})
	return newPulls(pulls), failure(err, "list merged pull requests", "pull-requests: read")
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
	candidates, err := c.RecentlyClosed(ctx, branch)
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
