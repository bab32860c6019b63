package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// releaseReport is the part of helmbot's JSON about a release that the checks read.
type releaseReport struct {
	Name, Action string
	Metadata     struct{ Status string }
	Errors       []json.RawMessage
}

func (r releaseReport) upgrades() bool { return r.Action == "upgrade" }

func parseReport(stdout string) ([]releaseReport, error) {
	var report struct{ Releases []releaseReport }
	if err := json.Unmarshal([]byte(stdout), &report); err != nil {
		return nil, fmt.Errorf("read helmbot's output: %w", err)
	}
	return report.Releases, nil
}

// explain returns the part of a failed program's output that is most likely to say why.
func explain(stdout string) string {
	releases, err := parseReport(stdout)
	if err != nil {
		return tail(stdout)
	}
	var text strings.Builder
	for _, r := range releases {
		for _, failure := range r.Errors {
			fmt.Fprintf(&text, "%s: %s\n", r.Name, failure)
		}
	}
	return tail(text.String())
}

// helmbotReport runs a command that prints JSON, and counts the releases that match.
func helmbotReport(match func(releaseReport) bool, args ...string) trial {
	args = append(args, "--output=json")
	return func(ctx context.Context, j job) (outcome, error) {
		out, err := j.exec(ctx, j.rig.helmbot, args...)
		if err != nil {
			return out, err
		}
		releases, err := parseReport(out.stdout)
		out.releases = count(releases, match)
		return out, err
	}
}

var (
	helmbotPlan   = helmbotReport(releaseReport.upgrades, "plan")
	helmbotDrift  = helmbotReport(releaseReport.upgrades, "plan", "--drift")
	helmbotStatus = helmbotReport(func(r releaseReport) bool { return r.Metadata.Status == "deployed" }, "status")
)

// helmbotApply needs every release changed, and leaves the fleet settled.
func helmbotApply(ctx context.Context, j job) (outcome, error) {
	out, err := j.deploy(ctx, func() (outcome, error) { return j.exec(ctx, j.rig.helmbot, "apply", "--yes", "--output=json") })
	if err == nil && out.releases != len(j.releases) {
		err = fmt.Errorf("helmbot applied %d of %d changed releases", out.releases, len(j.releases))
	}
	if err == nil {
		j.generation++
		j.settled = true
	}
	return out, err
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: ([^/\n]+)/`)

func helmbotTemplate(ctx context.Context, j job) (outcome, error) {
	out, err := j.exec(ctx, j.rig.helmbot, "template", "--kube-version", j.rig.kubeVersion)
	charts := map[string]bool{}
	for _, match := range sourceComment.FindAllStringSubmatch(out.stdout, -1) {
		charts[match[1]] = true
	}
	out.releases = len(charts)
	return out, err
}
