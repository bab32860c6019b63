package kube

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// maxInFlight bounds the requests that wait on one cluster, so that latency overlaps without
// overflowing the API server's priority-and-fairness queues.
const maxInFlight = 64

var errDryRunDelete = errors.New("a dry run must not delete")

// permit makes the writes of a context real. It returns an error once they must stop.
type permit func() error

type permitKey struct{}

func withPermit(ctx context.Context, p permit) context.Context {
	return context.WithValue(ctx, permitKey{}, p)
}

func always() error { return nil }

// DryRun returns a context whose writes are dry runs, even if those of ctx are real.
func DryRun(ctx context.Context) context.Context { return withPermit(ctx, nil) }

type transport struct {
	next  http.RoundTripper
	slots chan struct{}
}

func newTransport(next http.RoundTripper) http.RoundTripper {
	return &transport{next: next, slots: make(chan struct{}, maxInFlight)}
}

func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	// A lease must be renewed however busy the connection is.
	if req.Context().Value(urgentKey{}) == nil {
		select {
		case t.slots <- struct{}{}:
			defer func() { <-t.slots }()
		case <-req.Context().Done():
			return nil, context.Cause(req.Context())
		}
	}
	if req.Method == http.MethodGet {
		return t.next.RoundTrip(req)
	}
	if allowed, _ := req.Context().Value(permitKey{}).(permit); allowed != nil {
		if err := allowed(); err != nil {
			return nil, err
		}
		return t.next.RoundTrip(req)
	}
	// The API server ignores dryRun in the URL of a DELETE that has a body.
	if req.Method == http.MethodDelete {
		return nil, errDryRunDelete
	}
	req = req.Clone(req.Context())
	query := req.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	req.URL.RawQuery = query.Encode()
	return t.next.RoundTrip(req)
}

type urgentKey struct{}

// Retry calls try again, for about a second and a half, while it fails for a reason that may pass.
// A write that seemed to fail may have happened, so try must be safe to repeat.
func Retry(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		err := try()
		if err == nil || pause > time.Second || !Transient(err) || Sleep(ctx, pause) != nil {
			return err
		}
	}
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
	return errors.As(err, &network) && !network.Timeout() || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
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
