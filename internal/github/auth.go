package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
)

// actionsLogin is the author of everything written with a workflow's own token.
const actionsLogin = "github-actions[bot]"

// errCredentials marks a failure to get a token, which has had its retries already.
var errCredentials = errors.New("authenticate as the GitHub App")

// Credentials are a token, or a GitHub App's id and key. The App wins.
type Credentials struct {
	Token      string
	AppID      int64
	PrivateKey string
	// Login is whom Token writes as. It is needed only for a token that some App issued.
	Login string
}

// app issues installation tokens. It contacts GitHub when the first one is needed.
type app struct {
	client *Client
	apps   *ghinstallation.AppsTransport
	mask   func(string)

	mu           sync.Mutex
	installation *ghinstallation.Transport
	slug, masked string
}

func newApp(c *Client, next http.RoundTripper, creds Credentials, mask func(string)) (*app, error) {
	// A key pasted into a one-line field has its line breaks escaped.
	key := strings.ReplaceAll(creds.PrivateKey, `\n`, "\n")
	apps, err := ghinstallation.NewAppsTransport(next, creds.AppID, []byte(key))
	if err != nil {
		return nil, errors.New("the App's private key is not an RSA key in PEM form; pass the whole .pem file")
	}
	apps.BaseURL = c.apiURL.String()
	return &app{client: c, apps: apps, mask: mask}, nil
}

func (a *app) token(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.connect(ctx); err != nil {
		return "", fmt.Errorf("%w: %w", errCredentials, err)
	}
	token, err := a.installation.Token(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errCredentials, err)
	}
	if token != a.masked {
		a.mask(token)
		a.masked = token
	}
	return token, nil
}

func (a *app) connect(ctx context.Context) error {
	if a.installation != nil {
		return nil
	}
	c := a.client
	found, _, err := restClient(c.apiURL, a.apps).Apps.FindRepositoryInstallation(ctx, c.owner, c.repo)
	if statusCode(err) == http.StatusNotFound {
		return fmt.Errorf("it is not installed on %s/%s", c.owner, c.repo)
	} else if err != nil {
		return err
	}
	installation := ghinstallation.NewFromAppsTransport(a.apps, found.GetID())
	// The token is for this repository only. The field's type is from another major version of go-github.
	options := fmt.Appendf(nil, `{"repositories": [%q]}`, c.repo)
	if err := json.Unmarshal(options, &installation.InstallationTokenOptions); err != nil {
		return err
	}
	a.installation, a.slug = installation, found.GetAppSlug()
	return nil
}

// Token returns the credential in use, for git.
func (c *Client) Token(ctx context.Context) (string, error) {
	if c.app != nil {
		return c.app.token(ctx)
	}
	return c.token, nil
}

// authenticating adds the token to each attempt, unless a redirect has led to another host.
func (c *Client) authenticating(next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != c.apiURL.Scheme || req.URL.Host != c.apiURL.Host {
			return next.RoundTrip(req)
		}
		token, err := c.Token(req.Context())
		if err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
		return next.RoundTrip(req)
	})
}

// self returns the login under which the client writes.
func (c *Client) self(ctx context.Context) (string, error) {
	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	switch {
	case c.app != nil:
		if _, err := c.app.token(ctx); err != nil {
			return "", err
		}
		c.login = c.app.slug + "[bot]"
	case c.login != "":
	case strings.HasPrefix(c.token, "ghs_"):
		c.login = actionsLogin
	default:
		user, _, err := c.api.Users.Get(ctx, "")
		if statusCode(err) == http.StatusForbidden { // Installation tokens have no user.
			c.login = actionsLogin
		} else if err != nil {
			return "", fmt.Errorf("find out whose token this is: %w", err)
		} else {
			c.login = user.GetLogin()
		}
	}
	return c.login, nil
}

// checkAuthor fails if what was just written would not be recognised as the client's own later.
func (c *Client) checkAuthor(ctx context.Context, author string) error {
	self, err := c.self(ctx)
	if err == nil && !strings.EqualFold(self, author) {
		return fmt.Errorf("the token writes as %s, not as %s: set the action's input bot-login to %[1]s", author, self)
	}
	return err
}
