package charts

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/cli"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/secret"
)

const userAgent = "Helm/3 helmbot" // Some repositories serve their index only to what calls itself Helm.

// A fetcher downloads with the right credentials, sharing connections, tokens and indexes across a run.
type fetcher struct {
	cfg     *config.Config
	secrets secret.Set
	cache   cache
	helm    func() *cli.EnvSettings
	logins  func() ([]login, error)

	transports memo.Map[login, *transport]
	registries memo.Map[login, *auth.Client]
	indexes    memo.Map[string, *index]
	tags       memo.Map[string, []string]
}

func newFetcher(cfg *config.Config, secrets secret.Set, cache cache) *fetcher {
	f := &fetcher{cfg: cfg, secrets: secrets, cache: cache, helm: sync.OnceValue(cli.New)}
	f.logins = sync.OnceValues(f.readLogins)
	return f
}

// A transport presents one login's credentials to that login's host, and to no other.
type transport struct {
	credentials
	// origin is the scheme, host and port that the credentials belong to.
	origin string
	// basic sends the password with each request; a registry's client asks for it instead.
	basic, passCredentials bool
	own, other             http.RoundTripper
}

func (f *fetcher) transport(ctx context.Context, l login) (*transport, error) {
	return f.transports.Get(ctx, l, func() (*transport, error) {
		creds, err := f.credentials(l)
		if err != nil {
			return nil, err
		}
		home, err := url.Parse(l.URL)
		if err != nil {
			return nil, withoutURL(err)
		}
		t := &transport{credentials: creds, basic: home.Scheme != "oci", passCredentials: l.PassCredentials}
		if l.PlainHTTP {
			home.Scheme = "http"
		} else if !t.basic {
			home.Scheme = "https"
		}
		t.origin = origin(home)
		t.other = newRoundTripper(&tls.Config{RootCAs: creds.roots})
		t.own = newRoundTripper(&tls.Config{
			RootCAs: creds.roots, Certificates: creds.certificates,
			InsecureSkipVerify: l.InsecureSkipTLSVerify, //nolint:gosec // The default branch's config asks for it.
		})
		return t, nil
	})
}

func newRoundTripper(tlsConfig *tls.Config) http.RoundTripper {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = tlsConfig
	base.MaxIdleConnsPerHost = maxDownloads
	base.ResponseHeaderTimeout = time.Minute
	return retry.NewTransport(base)
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", userAgent)
	redirected := req.Response != nil
	if redirected && req.Response.Request.URL.Scheme == "https" && req.URL.Scheme != "https" {
		return nil, errors.New("the server redirects from HTTPS to plain HTTP")
	}
	if redirected && origin(req.URL) != origin(req.Response.Request.URL) {
		req.Header.Del("Authorization") // net/http would keep it for another port or a subdomain.
	}
	if origin(req.URL) != t.origin && (redirected || !t.passCredentials) {
		return t.other.RoundTrip(req)
	}
	if t.basic && t.password != "" {
		req.SetBasicAuth(t.username, t.password)
	}
	return t.own.RoundTrip(req)
}

// A fileKind is what a download is expected to be.
type fileKind struct {
	limit int64
	// accept is the Accept header, by which some servers choose between a file and a description of it.
	accept string
}

const acceptArchive = "application/gzip,application/octet-stream"

var (
	indexFile      = fileKind{limit: maxIndexSize}
	archiveFile    = fileKind{maxChartSize, acceptArchive}
	provenanceFile = fileKind{config.MaxFileSize, acceptArchive}
)

// get fetches an address that a repository's index names, or the index itself.
func (f *fetcher) get(ctx context.Context, repository, address string, kind fileKind) ([]byte, error) {
	data, _, err := f.getIfChanged(ctx, repository, address, "", kind)
	return data, err
}

// revalidate is get for a file that can change. It uses the cached copy if the server vouches for it.
func (f *fetcher) revalidate(ctx context.Context, repository, address string, kind fileKind) ([]byte, error) {
	etag, cached := f.cache.tagged(address)
	data, etag, err := f.getIfChanged(ctx, repository, address, etag, kind)
	if errors.Is(err, errNotModified) && cached != nil {
		return cached, nil
	}
	if err == nil && etag != "" {
		f.cache.keepTagged(address, etag, data)
	}
	return data, err
}

var errNotModified = errors.New("304 Not Modified")

func (f *fetcher) getIfChanged(ctx context.Context, repository, address, etag string, kind fileKind) (data []byte, newTag string, err error) {
	l, err := f.loginFor(address)
	if err == nil && l.URL == "" {
		l, err = f.loginFor(repository)
	}
	if err != nil {
		return nil, "", err
	}
	if scheme, _, _ := strings.Cut(address, "://"); scheme != "http" && scheme != "https" {
		data, err = f.runDownloader(ctx, l, repository, address, kind.limit)
	} else {
		data, newTag, err = f.getHTTP(ctx, l, address, etag, kind)
	}
	if err != nil {
		return nil, "", fmt.Errorf("get %s: %w", public(address), err)
	}
	return data, newTag, nil
}

func (f *fetcher) getHTTP(ctx context.Context, l login, address, etag string, kind fileKind) ([]byte, string, error) {
	t, err := f.transport(ctx, l)
	if err != nil {
		return nil, "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, "", withoutURL(err)
	}
	if kind.accept != "" {
		req.Header.Set("Accept", kind.accept)
	}
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	if kind == archiveFile {
		// Some servers label an archive as gzip-encoded, and net/http would then unpack it.
		req.Header.Set("Accept-Encoding", "identity")
	}
	resp, err := (&http.Client{Transport: t}).Do(req)
	if err != nil {
		return nil, "", withoutURL(err)
	}
	defer resp.Body.Close()
	if err := statusError(resp.StatusCode); err != nil {
		return nil, "", err
	}
	body := &limitedBuffer{limit: kind.limit}
	body.buffer.Grow(int(min(max(resp.ContentLength, 0), kind.limit)))
	if _, err := io.Copy(body, resp.Body); err != nil {
		return nil, "", err
	}
	return body.buffer.Bytes(), resp.Header.Get("ETag"), nil
}

func statusError(code int) error {
	switch code {
	case http.StatusOK:
		return nil
	case http.StatusNotModified:
		return errNotModified
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%d %s; check this address's credentials under repositories", code, http.StatusText(code))
	}
	return fmt.Errorf("%d %s", code, http.StatusText(code))
}

// withoutURL drops the URL that net/http puts in its errors: after a redirect it is often a signed one.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
