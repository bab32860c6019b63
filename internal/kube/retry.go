package kube

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// briefly is how long a failing request is retried when the context asks for no more.
	briefly = 1500 * time.Millisecond
	// whileThrottled is the least time for a request that the server rejects as one of too many.
	whileThrottled = 5 * time.Minute
	// longestAnswer is a little more than the API server gives itself for a request.
	longestAnswer = 65 * time.Second
	// shortestPatience keeps a very short timeout, which is meant for waits, from failing sound requests.
	shortestPatience = 10 * time.Second
)

type patience struct {
	limit  time.Duration
	notify func(reason string)
}

type patienceKey struct{}

// Patiently returns a context whose requests ride out an outage of up to limit, and give up after
// that, answered or not. notify is told, in public words, when one has failed for a while.
func Patiently(ctx context.Context, limit time.Duration, notify func(reason string)) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience{max(limit, shortestPatience), notify})
}

// Retry calls try again while it fails for a reason that may pass: for about a second and a half, or
// as long as Patiently says. A write that seemed to fail may have happened, so try must be safe to repeat.
func Retry(ctx context.Context, try func(ctx context.Context) error) error {
	p, patient := ctx.Value(patienceKey{}).(patience)
	start, told := time.Now(), false
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		attempt, cancel := ctx, func() {}
		if patient {
			attempt, cancel = context.WithTimeout(ctx, min(p.limit, longestAnswer))
		}
		err := try(attempt)
		cancel()
		if err == nil || ctx.Err() != nil || !Transient(err) || time.Since(start) >= p.forError(err) {
			return err
		}
		if patient && !told && time.Since(start) > briefly {
			told = true
			p.notify(Explain(err)[0].Reason)
		}
		if Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func (p patience) forError(err error) time.Duration {
	switch {
	case apierrors.IsTooManyRequests(err):
		return max(p.limit, whileThrottled)
	case Explain(err)[0].Cause == WebhookDown: // the API server is fine; the caller knows whether to wait
		return briefly
	case apierrors.IsConflict(err):
		return max(p.limit, shortestPatience)
	}
	return max(p.limit, briefly)
}

// Transient reports whether a request that failed with err may succeed if it is sent again.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError || apierrors.IsConflict(err)
	}
	if errors.Is(err, ErrLeaseLost) || errors.Is(err, errDryRunDelete) {
		return false
	}
	var network *url.Error
	return errors.As(err, &network) || errors.Is(err, context.DeadlineExceeded) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// Sleep waits for d, or returns the reason that ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
