package kube

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errDryRunDelete = errors.New("a dry run must not delete")

// permit makes the writes of a context real. It returns an error while they must not be sent.
type permit func() error

type permitKey struct{}

func withPermit(ctx context.Context, p permit) context.Context {
	return context.WithValue(ctx, permitKey{}, p)
}

func always() error { return nil }

// DryRun returns a context whose writes are dry runs, even if those of ctx are real.
func DryRun(ctx context.Context) context.Context { return withPermit(ctx, nil) }

// IsDryRun reports whether the writes of a context are dry runs.
func IsDryRun(ctx context.Context) bool {
	allowed, _ := ctx.Value(permitKey{}).(permit)
	return allowed == nil
}

// urgentKey marks a request that must not queue: a lease is renewed however busy the connection is.
type urgentKey struct{}

// transport is what every request to a cluster passes. It turns each write into a dry run unless the
// request's context has a permit.
type transport struct {
	next  http.RoundTripper
	slots *slots
}

func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (answer *http.Response, err error) {
	if req.Context().Value(urgentKey{}) == nil {
		if err := t.slots.take(req.Context()); err != nil {
			return nil, err
		}
		defer func() { t.slots.give(answer != nil && answer.StatusCode == http.StatusTooManyRequests) }()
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

const (
	// maxInFlight bounds the requests that wait on one cluster, so that latency overlaps without
	// overflowing the API server's priority-and-fairness queues.
	maxInFlight = 64
	minInFlight = 2
	// slowDownFor is how long a rejected request's slot stays unused.
	slowDownFor = 15 * time.Second
)

// slots limits the requests in flight. Each one that the server rejects as too many lowers the limit for a while.
type slots struct {
	taken      chan struct{}
	withheld   atomic.Int32
	rejections atomic.Int32
}

func newSlots() *slots { return &slots{taken: make(chan struct{}, maxInFlight)} }

func (s *slots) take(ctx context.Context) error {
	select {
	case s.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *slots) give(rejected bool) {
	if !rejected {
		<-s.taken
		return
	}
	s.rejections.Add(1)
	pause := slowDownFor
	if s.withheld.Add(1) > maxInFlight-minInFlight {
		pause = 0
	}
	time.AfterFunc(pause, func() {
		s.withheld.Add(-1)
		<-s.taken
	})
}
