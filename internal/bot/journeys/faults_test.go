package journeys

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

var eachCall = flag.Bool("each-call", false, "also inject each fault at one call at a time")

// deliver takes two changes through plan, /apply and merge. Each job's requests pass a new
// interceptor. It returns the most requests that a job made.
func deliver(t *testing.T, interceptor func() hub.Interceptor) (most int) {
	s := newStory(t)
	run := func(e hub.Event) {
		before := len(s.Exchanges())
		s.Intercept(interceptor())
		out := s.pass(hub.Job{Event: e})
		assert.NotContains(t, out.Log, "::warning")
		most = max(most, len(s.Exchanges())-before)
	}
	s.seed(nil)
	run(s.propose("topic", hub.Files{"values/db.yaml": "message: two", "values/api.yaml": "message: two"}))
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	run(s.event(s.Comment(1, "author", "/apply db")))
	run(s.event(s.Merge(1, "merge")))

	s.assertLive("db", "1 two")
	s.assertLive("api", "1 two")
	for _, kind := range []string{"plan", "reply", "merged"} {
		assert.Len(t, s.written(1, `"kind":"`+kind), 1, kind)
	}
	assert.Len(t, s.State().Reactions, 1)
	assert.Len(t, s.State().Deployments, 2)
	return most
}

// TestFaults fails the first attempt of every call, in one pass for each fault.
func TestFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range hub.Faults() {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			deliver(t, func() hub.Interceptor { return everyCall(fault) })
		})
	}
	if !*eachCall {
		return
	}
	for call := range deliver(t, func() hub.Interceptor { return nil }) {
		for _, fault := range hub.Faults() {
			t.Run(fmt.Sprint(fault, "-at-", call+1), func(t *testing.T) {
				t.Parallel()
				deliver(t, func() hub.Interceptor { return oneCall(fault, call+1) })
			})
		}
	}
}

func everyCall(fault hub.Fault) hub.Interceptor {
	var mu sync.Mutex
	failed := map[string]bool{}
	return func(r *http.Request) hub.Fault {
		// A git command is one call of several requests, and starts over when any of them fails.
		if !hub.IsAPI(r) && !strings.HasSuffix(r.URL.Path, "/info/refs") {
			return ""
		}
		mu.Lock()
		defer mu.Unlock()
		call := r.Method + r.URL.Path
		if failed[call] = !failed[call]; failed[call] {
			return fault
		}
		return ""
	}
}

func oneCall(fault hub.Fault, call int) hub.Interceptor {
	var seen atomic.Int64
	return func(*http.Request) hub.Fault {
		if seen.Add(1) == int64(call) {
			return fault
		}
		return ""
	}
}

func TestJobsThatRunAtOnceDeployTheTipOnce(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.pass(hub.Job{Event: s.seed(nil)})
	var pushes []hub.Event
	for _, message := range []string{"two", "three", "four"} {
		pushes = append(pushes, s.event(s.Commit("main", "Change", hub.Files{"values/db.yaml": "message: " + message})))
	}
	var jobs sync.WaitGroup
	for _, push := range pushes {
		jobs.Go(func() {
			out, err := s.job(t.Context(), hub.Job{Event: push})
			assert.NoError(t, err)
			assert.False(t, out.Failed, out.Log)
		})
	}
	jobs.Wait()
	s.assertLive("db", "2 four")
	assert.Len(t, s.State().Deployments, 2)
}
