package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	fleetSize = 50
	latency   = 50 * time.Millisecond
	// all stands for every release of a fleet.
	all = math.MaxInt
)

// trial runs one tool once.
type trial func(ctx context.Context, j job) (outcome, error)

// peer is a tool to compare with. It is left out if it has no trial.
type peer struct {
	trial trial
	// goal is how many times faster helmbot should be; 0 for no goal.
	goal float64
}

// scenario is one row of the table.
type scenario struct {
	name, title string
	fleet       func() (*fleet, error)
	changed     int
	// prints is true if the tools report on every release, changed or not.
	prints bool
	delay  time.Duration
	// optional scenarios run only when -only selects them.
	optional bool
	// baseline names the scenario that does the same at a smaller size.
	baseline string

	helmbot trial
	helm    peer
	// differ is helmfile or helm-diff.
	differ peer
}

// catalog makes scenarios. Their fleets are made on first use.
type catalog struct {
	*rig
	// main has the generated charts, or those of a folder.
	main func() (*fleet, error)
}

func newCatalog(ctx context.Context, r *rig, folder string) catalog {
	return catalog{r, sync.OnceValues(func() (*fleet, error) {
		if folder == "" {
			r.note("%d generated charts.", fleetSize)
			return r.newFleet(ctx, "main", generate(fleetSize)...)
		}
		charts, err := readCharts(folder)
		if err != nil {
			return nil, err
		}
		f, err := r.newFleet(ctx, "main", charts...)
		if err != nil {
			return nil, err
		}
		defer func() { r.note("%d charts from %s.", len(f.releases), folder) }()
		return f, f.vet(ctx)
	})}
}

func (c catalog) scenarios(ctx context.Context) []scenario {
	return slices.Concat(c.wholeFleet(), c.singleReleases(ctx), c.otherCommands(), c.remoteCharts(ctx), c.scaling(ctx))
}

func (c catalog) fleetOf(ctx context.Context, name string, history int, charts ...chart) func() (*fleet, error) {
	return sync.OnceValues(func() (*fleet, error) {
		f, err := c.newFleet(ctx, name, charts...)
		if err == nil {
			f.history = history
		}
		return f, err
	})
}

func (c catalog) wholeFleet() []scenario {
	diff, apply := helmfilePlan, helmfileApply
	if c.helmfile == "" {
		diff, apply = nil, nil
	}
	rows := []scenario{
		{name: "plan-all", title: "Plan, all changed", changed: all, helmbot: helmbotPlan, helm: peer{helmPlan, 6}, differ: peer{diff, 10}},
		{name: "plan-one", title: "Plan, one changed", changed: 1, helmbot: helmbotPlan, helm: peer{helmPlan, 30}, differ: peer{diff, 50}},
		{name: "apply-all", title: "Apply all", changed: all, helmbot: helmbotApply, helm: peer{helmApply, 3}, differ: peer{apply, 6}},
	}
	for _, s := range slices.Clone(rows) {
		s.name, s.title, s.delay = "slow-"+s.name, fmt.Sprintf("%s, %d ms a request", s.title, latency.Milliseconds()), latency
		rows = append(rows, s)
	}
	rows = slices.Insert(rows, 2,
		scenario{name: "plan-none", title: "Plan, nothing changed", helmbot: helmbotPlan, helm: peer{trial: helmPlan}, differ: peer{trial: diff}})
	for i := range rows {
		rows[i].fleet = c.main
	}
	return rows
}

func (c catalog) singleReleases(ctx context.Context) []scenario {
	diff := helmDiff
	if !c.hasHelmDiff {
		diff = nil
	}
	plan := func(name, title string, source chart, goal float64) scenario {
		return scenario{
			name: name, title: title, fleet: c.fleetOf(ctx, name, 1, source), changed: all,
			helmbot: helmbotPlan, helm: peer{trial: helmPlan}, differ: peer{diff, goal},
		}
	}
	return []scenario{
		plan("small", "Plan one small release", newChart("small", 15), 5),
		plan("certificates", "Plan one release that generates certificates", newChart("webhook", 15, "certificates"), 1),
		plan("configmap", "Plan a 50,000-line ConfigMap, 1% edited", linesChart(50_000), 10),
		{
			name: "readiness", title: "From a Deployment's readiness to the end of the apply (goal: 0.25 s)",
			fleet: sync.OnceValues(func() (*fleet, error) { return c.readinessFleet(ctx) }), changed: all, helmbot: helmbotReadiness,
		},
	}
}

func (c catalog) otherCommands() []scenario {
	return []scenario{
		{name: "status", title: "`status`", fleet: c.main, prints: true, helmbot: helmbotStatus, helm: peer{trial: helmStatus}},
		{name: "template", title: "`template`", fleet: c.main, prints: true, helmbot: helmbotTemplate, helm: peer{trial: helmTemplate}},
		{name: "drift", title: "`plan --drift`, nothing changed", fleet: c.main, helmbot: helmbotDrift},
		{name: "run-all", title: "`run`, event to comment, all changed", fleet: c.main, changed: all, helmbot: helmbotRun},
		{name: "run-one", title: "`run`, event to comment, one changed", fleet: c.main, changed: 1, helmbot: helmbotRun},
	}
}

func (c catalog) remoteCharts(ctx context.Context) []scenario {
	remoteFleet := sync.OnceValues(func() (*fleet, error) {
		charts := generate(fleetSize)
		f, err := c.newFleet(ctx, "remote", charts...)
		if err == nil {
			f.remote = newRemote(charts)
			c.closeAtStop(f.remote)
		}
		return f, err
	})
	title := fmt.Sprintf("Plan %d remote charts, %d MB index, ", fleetSize, indexSize/1_000_000)
	return []scenario{
		{name: "remote-cold", title: title + "cold cache", fleet: remoteFleet, changed: all, helmbot: helmbotPlanCold},
		{name: "remote-warm", title: title + "warm cache", fleet: remoteFleet, changed: all, helmbot: helmbotPlanWarm},
	}
}

// scaling plans and applies at two sizes, ten times apart, in each of three dimensions.
func (c catalog) scaling(ctx context.Context) []scenario {
	dimensions := []struct {
		name, title string
		small       int
		at          func(size int) (history int, charts []chart)
	}{
		{"history", "revisions of history, 3 releases", 5, func(size int) (int, []chart) { return size, generate(3) }},
		{"objects", "objects in one release", 500, func(size int) (int, []chart) { return 1, []chart{objectsChart(size)} }},
		{"releases", "releases", 50, func(size int) (int, []chart) { return 1, generate(size) }},
	}
	var plans, applies []scenario
	for _, d := range dimensions {
		var plan, apply scenario
		for _, size := range []int{d.small, 10 * d.small} {
			name, title := fmt.Sprintf("%s-%d", d.name, size), fmt.Sprintf("%d %s", size, d.title)
			history, charts := d.at(size)
			f := c.fleetOf(ctx, name, history, charts...)
			plan = scenario{name: "scale-" + name, title: "Plan, " + title, baseline: plan.name, fleet: f, changed: all, helmbot: helmbotPlan}
			apply = scenario{name: "grow-" + name, title: "Apply, " + title, baseline: apply.name, fleet: f, changed: all, helmbot: helmbotApply, optional: true}
			plans, applies = append(plans, plan), append(applies, apply)
		}
	}
	return append(plans, applies...)
}
