package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// helmbotRun times the job for a newly opened pull request, which starts with no clone and no cache.
func helmbotRun(ctx context.Context, j job) (outcome, error) {
	dir, err := os.MkdirTemp(j.rig.dir, "hub-")
	if err != nil {
		return outcome{}, err
	}
	github, err := hub.Start(dir, "acme/fleet")
	if err != nil {
		return outcome{}, err
	}
	defer github.Close()
	event, err := openPull(github, j)
	if err != nil {
		return outcome{}, err
	}
	start := time.Now()
	result, err := github.Run(ctx, hub.Job{
		Binary: j.rig.helmbot, Event: event, Inputs: map[string]string{"mode": "plan", "kubeconfig": j.kubeconfig},
	})
	out := outcome{elapsed: time.Since(start)}
	if err != nil {
		return out, err
	}
	if comments := len(github.State().Comments); result.Failed || comments != 1 {
		return out, fmt.Errorf("the job failed (%t) or left %d comments, not one:\n%s", result.Failed, comments, tail(result.Log))
	}
	out.releases, err = plannedUpgrades(result.Outputs)
	return out, err
}

// openPull commits the deployed state to the default branch, and proposes the job's changes.
func openPull(github *hub.Hub, j job) (hub.Event, error) {
	github.SetRole("author", "write")
	commit := func(branch string, changed int) error {
		files, err := j.files(changed)
		if err == nil {
			_, err = github.Commit(branch, "Set the charts", files)
		}
		return err
	}
	if err := errors.Join(commit(hub.DefaultBranch, 0), commit("change", j.changed)); err != nil {
		return hub.Event{}, err
	}
	return github.Open(hub.Pull{Author: "author", Branch: "change"})
}

func plannedUpgrades(outputs string) (int, error) {
	for line := range strings.Lines(outputs) {
		if value, ok := strings.CutPrefix(line, "releases="); ok {
			var releases map[string]releaseReport
			err := json.Unmarshal([]byte(value), &releases)
			return count(slices.Collect(maps.Values(releases)), releaseReport.upgrades), err
		}
	}
	return 0, errors.New(`the job has no output "releases"`)
}
