package main

import (
	"context"
	"strings"
	"time"
)

// diffMark is what helm-diff writes after the name of a changed object.
const diffMark = ") has changed:"

// helmEach runs the Helm CLI for every release, four at a time, and counts the outputs that have mark.
func (j job) helmEach(ctx context.Context, mark string, args func(release) []string) (outcome, error) {
	j.watchMemory = false
	outputs, start := make([]string, len(j.releases)), time.Now()
	err := fourAtATime(len(j.releases), func(i int) error {
		out, err := j.exec(ctx, j.rig.helm, args(j.releases[i])...)
		outputs[i] = out.stdout
		return err
	})
	return outcome{elapsed: time.Since(start), releases: containing(outputs, mark)}, err
}

func containing(texts []string, mark string) int {
	return count(texts, func(text string) bool { return strings.Contains(text, mark) })
}

// helmPlan renders every release, as Helm cannot tell which have changed.
func helmPlan(ctx context.Context, j job) (outcome, error) {
	return j.helmEach(ctx, version(j.generation+1), func(r release) []string {
		return append([]string{"upgrade", "--no-hooks", "--dry-run=server"}, r.helmArgs()...)
	})
}

func helmApply(ctx context.Context, j job) (outcome, error) {
	return j.deploy(ctx, func() (outcome, error) {
		out, err := j.helmEach(ctx, "", func(r release) []string { return append([]string{"upgrade", "--no-hooks"}, r.helmArgs()...) })
		return outcome{elapsed: out.elapsed}, err
	})
}

func helmStatus(ctx context.Context, j job) (outcome, error) {
	return j.helmEach(ctx, "STATUS: deployed", func(r release) []string { return []string{"status", r.name, "--namespace", r.namespace} })
}

func helmTemplate(ctx context.Context, j job) (outcome, error) {
	return j.helmEach(ctx, "# Source: ", func(r release) []string {
		return append([]string{"template", "--no-hooks", "--kube-version", j.rig.kubeVersion}, r.helmArgs()...)
	})
}

func helmDiff(ctx context.Context, j job) (outcome, error) {
	return j.helmEach(ctx, diffMark, func(r release) []string {
		return append([]string{"diff", "upgrade", "--no-hooks", "--three-way-merge", "--dry-run=server"}, r.helmArgs()...)
	})
}

// helmfile runs at its default concurrency, which has no limit.
func (j job) helmfile(ctx context.Context, args ...string) (outcome, error) {
	j.watchMemory = false
	return j.exec(ctx, j.rig.helmfile, append(args, "--helm-binary", j.rig.helm, "--skip-deps", "--no-hooks")...)
}

func helmfilePlan(ctx context.Context, j job) (outcome, error) {
	out, err := j.helmfile(ctx, "diff")
	out.releases = containing(strings.Split(out.stdout, "Comparing release="), diffMark)
	return out, err
}

func helmfileApply(ctx context.Context, j job) (outcome, error) {
	// helmfile's own --no-hooks does not reach `helm upgrade`.
	return j.deploy(ctx, func() (outcome, error) { return j.helmfile(ctx, "apply", "--sync-args=--no-hooks") })
}
