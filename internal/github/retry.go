package github

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	retries        = 4
	firstBackoff   = 500 * time.Millisecond
	attemptTimeout = 30 * time.Second
	// longestWait is the longest a rate limit is waited out. Beyond it, failing is cheaper than a runner.
	longestWait = 15 * time.Minute
)

// unrepeatable marks the context of a request that creates something. A fault leaves it unknown
// whether GitHub acted, so the transport must not send it again; see createOnce.
type unrepeatable struct{}

// retrying repeats requests after rate limits, server errors and lost connections.
func retrying(next http.RoundTripper, log Log) http.RoundTripper {
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: next},
		RetryMax:   retries,
		CheckRetry: shouldRetry,
		Backoff: func(_, _ time.Duration, attempt int, resp *http.Response) time.Duration {
			if wait, limited := rateLimitWait(resp, attempt); limited {
				log.Log(fmt.Sprintf("Waiting %s for GitHub's rate limit.", wait))
				return wait
			}
			return firstBackoff << attempt
		},
		ErrorHandler: func(resp *http.Response, err error, _ int) (*http.Response, error) {
			if err != nil {
				return nil, err
			}
			return resp, nil
		},
	}}
}

// ErrRateLimited means that GitHub asked for a longer wait than a job should make.
var ErrRateLimited = errors.New("GitHub's rate limit is used up")

func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if wait, limited := rateLimitWait(resp, 0); limited {
		if wait > longestWait {
			return false, fmt.Errorf("%w for another %s; run the job again then", ErrRateLimited, wait.Round(time.Minute))
		}
		return true, nil
	}
	if ctx.Value(unrepeatable{}) != nil {
		return false, nil
	}
	if err != nil {
		_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
		return !badCertificate && !errors.Is(err, errCredentials), nil
	}
	return resp.StatusCode >= 500 && resp.StatusCode != http.StatusNotImplemented, nil
}

// rateLimitWait returns how long GitHub wants to be left alone, if resp reports either rate limit.
func rateLimitWait(resp *http.Response, attempt int) (wait time.Duration, limited bool) {
	if resp == nil || resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		// The reset is a time on GitHub's clock, not the runner's.
		now, err := http.ParseTime(resp.Header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return max(time.Unix(reset, 0).Sub(now), 0) + time.Second, true
	}
	body, _ := resp.Body.(*bufferedBody)
	secondary := body != nil && bytes.Contains(bytes.ToLower(body.content), []byte("secondary rate limit"))
	return time.Minute << attempt, secondary || resp.StatusCode == http.StatusTooManyRequests
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

type bufferedBody struct {
	io.Reader
	content []byte
}

func (*bufferedBody) Close() error { return nil }

// buffering reads each answer whole, so that one that breaks off is retried like any lost connection.
func buffering(next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithTimeout(req.Context(), attemptTimeout)
		defer cancel()
		resp, err := next.RoundTrip(req.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			return nil, err
		}
		resp.Body = &bufferedBody{bytes.NewReader(content), content}
		if resp.StatusCode < http.StatusBadRequest {
			// Told that the quota is spent, go-github would fail the next call itself, unsent.
			resp.Header.Del("X-Ratelimit-Remaining")
			resp.Header.Del("X-Ratelimit-Reset")
		}
		return resp, nil
	})
}

// createOnce creates something despite faults, and never twice: after a fault that leaves the
// outcome open, it looks for the thing before trying again. find returns nil for "not there".
func createOnce[T any](ctx context.Context, create, find func(context.Context) (*T, error)) (*T, error) {
	for attempt := 0; ; attempt++ {
		created, err := create(context.WithValue(ctx, unrepeatable{}, true))
		code := statusCode(err)
		if err == nil || code >= 400 && code < 500 || errors.Is(err, ErrRateLimited) || errors.Is(err, errCredentials) {
			return created, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(firstBackoff << attempt):
		}
		found, findErr := find(ctx)
		if found != nil {
			return found, nil
		}
		if findErr != nil || attempt == retries {
			return nil, err
		}
	}
}
