// Package github reads workflow events, calls the API and talks to the Actions runner.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-github/v60/github"
)

// Client calls the REST API for one repository. It is safe for concurrent use.
type Client struct {
	owner, repo string
	apiURL      *url.URL
	api         *github.Client
	token       string
	app         *app

	loginMu sync.Mutex
	login   string
}

// Log is the job's log.
type Log interface {
	Log(text string)
	// Mask is given each token that an App is issued, before its first use.
	Mask(secret string)
}

// NewClient returns a client for repository, given as "owner/name". It makes no request.
func NewClient(apiURL, repository string, creds Credentials, log Log) (*Client, error) {
	owner, repo, _ := strings.Cut(repository, "/")
	if owner == "" || repo == "" {
		return nil, fmt.Errorf("repository %q is not of the form owner/name", repository)
	}
	base, err := url.Parse(strings.TrimSuffix(apiURL, "/") + "/")
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("GitHub's API address %q is not a URL", apiURL)
	}
	c := &Client{owner: owner, repo: repo, apiURL: base, token: creds.Token, login: creds.Login}
	network := buffering(http.DefaultTransport)
	c.api = restClient(base, retrying(c.authenticating(network), log))
	switch {
	case creds.AppID != 0:
		c.app, err = newApp(c, retrying(network, log), creds, log.Mask)
	case creds.Token == "":
		err = errors.New("no GitHub credentials: set the input token, or app-id and private-key")
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func restClient(base *url.URL, transport http.RoundTripper) *github.Client {
	api := github.NewClient(&http.Client{Transport: transport})
	api.BaseURL, api.UserAgent = base, "helmbot"
	return api
}

// statusCode returns the HTTP status behind err, or zero.
func statusCode(err error) int {
	if e, ok := errors.AsType[*github.ErrorResponse](err); ok {
		return e.Response.StatusCode
	}
	_, primary := errors.AsType[*github.RateLimitError](err)
	_, secondary := errors.AsType[*github.AbuseRateLimitError](err)
	if primary || secondary {
		return http.StatusTooManyRequests
	}
	return 0
}

// Forbidden reports whether err means that the token lacks a permission.
func Forbidden(err error) bool { return statusCode(err) == http.StatusForbidden }

// failure names the operation in err, and the permission where that is what was missing.
func failure(err error, operation, permission string) error {
	switch {
	case err == nil:
		return nil
	case Forbidden(err):
		return fmt.Errorf("%s: the token needs the permission %q: %w", operation, permission, err)
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// pageSize is the most that GitHub returns at once.
const pageSize = 100

// all collects every page of a list.
func all[T any](list func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var items []T
	for options := (github.ListOptions{PerPage: pageSize}); ; {
		page, resp, err := list(options)
		if err != nil {
			return nil, err
		}
		items = append(items, page...)
		if options.Page = resp.NextPage; options.Page == 0 {
			return items, nil
		}
	}
}

// list collects every page of a list that go-github has no call for, or cannot read in full. path is
// from the repository's address.
func list[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	return all(func(page github.ListOptions) (items []T, _ *github.Response, _ error) {
		resp, err := get(ctx, c, fmt.Sprintf("%s?per_page=%d&page=%d", path, page.PerPage, max(page.Page, 1)), &items)
		return items, resp, err
	})
}

func get[T any](ctx context.Context, c *Client, path string, answer *T) (*github.Response, error) {
	req, err := c.api.NewRequest(http.MethodGet, fmt.Sprintf("repos/%s/%s/%s", c.owner, c.repo, path), nil)
	if err != nil {
		return nil, err
	}
	return c.api.Do(ctx, req, answer)
}
