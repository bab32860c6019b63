package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"
)

// figures are one tool's measurements in one scenario.
type figures struct {
	times    []time.Duration
	requests int64
	peak     int64
}

// median is in seconds, and 0 for a tool that did not run.
func (f figures) median() float64 {
	if len(f.times) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(f.times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2
}

// result is a scenario with its measurements.
type result struct {
	scenario
	ofHelmbot, ofHelm, ofDiffer figures
}

// measure runs the tools in turn, round after round. Round 0 is not timed: it goes through the proxy,
// to count requests, and warms the caches. A scenario with a delay has the proxy in every round instead.
func measure(ctx context.Context, s scenario, o options) (result, error) {
	r := result{scenario: s}
	f, err := s.fleet()
	if err != nil {
		return r, err
	}
	tools := []struct {
		name    string
		trial   trial
		runs    int
		figures *figures
	}{
		{"helmbot", s.helmbot, o.runs, &r.ofHelmbot},
		{"Helm", s.helm.trial, o.peerRuns, &r.ofHelm},
		{"helmfile or helm-diff", s.differ.trial, o.peerRuns, &r.ofDiffer},
	}
	for round := range 1 + max(o.runs, o.peerRuns) {
		for _, tool := range tools {
			if tool.trial == nil || tool.runs == 0 || round > tool.runs || round == 0 && s.delay > 0 {
				continue
			}
			elapsed, err := s.runOnce(ctx, f, tool.trial, round > 0, tool.figures)
			if err != nil {
				return r, fmt.Errorf("%s: %w", tool.name, err)
			}
			log.Printf("%s, round %d: %s took %.3f s", s.name, round, tool.name, elapsed.Seconds())
		}
	}
	return r, nil
}

// runOnce stages the fleet, runs a tool, checks its work and adds to its figures.
func (s scenario) runOnce(ctx context.Context, f *fleet, run trial, timed bool, into *figures) (time.Duration, error) {
	j := f.direct()
	j.changed = min(s.changed, len(f.releases))
	if err := f.stage(ctx, j.changed); err != nil {
		return 0, err
	}
	proxied := !timed || s.delay > 0
	if proxied {
		j.kubeconfig, j.watchMemory = f.rig.proxy.Kubeconfig, true
	}
	f.rig.delay.Store(int64(s.delay))
	f.rig.requests.Store(0)
	out, err := run(ctx, j)
	if err != nil {
		return 0, err
	}
	want := j.changed
	if s.prints {
		want = len(f.releases)
	}
	if out.releases != want {
		return 0, fmt.Errorf("its result covers %d releases, want %d", out.releases, want)
	}
	if proxied {
		into.requests, into.peak = f.rig.requests.Load(), max(into.peak, out.peak)
	}
	if timed {
		into.times = append(into.times, out.elapsed)
	}
	return out.elapsed, nil
}
