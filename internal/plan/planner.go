// Package plan compares the releases that a config wants with those that are deployed.
//
// A release goes through stages that hand over values: read, observe, Classify, Decide, render,
// transition.Between, predict and summarise. propose, in proposal.go, is the whole path. The package
// writes nothing to a cluster, and never unseals a secret or a live object.
package plan

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// defaultConcurrency is high because a release spends most of its time waiting for the API server.
const defaultConcurrency = 32

// Origin is where a config comes from.
type Origin struct {
	// Repository is "host/owner/name" in lower case, or empty if it is not known.
	Repository string
	// RepositoryID is GitHub's id of the repository, which outlives a rename; zero if it is not known.
	RepositoryID int64
	Commit       string
	PR           int
	// Hold is set when PR is applied before its merge, and so holds the releases that it changes.
	Hold bool
}

// Options configure a Planner.
type Options struct {
	Config  *config.Config
	Secrets secret.Set
	Inputs  JobInputs
	// Applies is set if the job will apply its plan. It then has all the secrets that it will ever have.
	Applies bool
	// Kubeconfig is a list of paths; empty means client-go's defaults.
	Kubeconfig string
	CacheDir   string
	Origin     Origin
	// Drift also compares unchanged releases with the live objects.
	Drift bool
	// UpdateCharts takes the newest match of each version range.
	UpdateCharts bool
	Pins         map[config.Key]charts.Pin
	// Concurrency is how many releases are worked on at once; zero means the default.
	Concurrency int
}

// Planner plans the releases of one config. It shares charts, connections and discovery between them,
// and is safe for concurrent use.
type Planner struct {
	Options

	loader      *charts.Loader
	connections memo.Map[string, *Connection]
	desired     memo.Map[config.Key, Desired]
	renders     chan struct{}
	// proposals has, for each entry of a plan that this planner made, what an apply needs of it.
	proposals sync.Map // *result.Release → *Proposal
}

// New returns a planner. It reads nothing yet.
func New(options Options) *Planner {
	options.Concurrency = cmp.Or(max(options.Concurrency, 0), defaultConcurrency)
	return &Planner{
		Options: options,
		loader:  charts.NewLoader(options.Config, options.Secrets, options.CacheDir),
		renders: make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
	}
}

func (p *Planner) owner() helm.Owner {
	return helm.Owner{Repository: p.Origin.Repository, RepositoryID: p.Origin.RepositoryID, Config: p.Config.Path}
}

// Plan plans releases without writing to a cluster. A release's errors are in its part of the plan,
// and hide no other's. Given all of a cluster's releases, it adds those that the config has dropped.
func (p *Planner) Plan(ctx context.Context, releases []*config.Release) *result.Plan {
	p.discoverEarly(ctx, releases)
	snapshot := &snapshot{}
	var orphans []*result.Release
	var proposals []*Proposal
	parallel.All(func() { orphans = p.orphans(ctx, snapshot, releases) }, func() {
		proposals = inNeedsOrder(p, releases, func(r *config.Release, upstream []*Proposal) *Proposal {
			return p.propose(ctx, request{release: r, upstream: upstream, history: snapshot.history, pin: p.Pins[r.Key()]})
		})
	})
	checkConflicts(proposals)
	var entries []*result.Release
	for _, proposal := range proposals {
		p.proposals.Store(proposal.Entry, proposal)
		entries = append(entries, proposal.Entry)
	}
	warnOfUnusedInputs(p, entries)
	return result.New(append(entries, orphans...))
}

// inNeedsOrder calls do for each release, some at once, with the results of the releases that it needs.
func inNeedsOrder[R any](p *Planner, releases []*config.Release, do func(r *config.Release, upstream []R) R) []R {
	keys, needs := make([]config.Key, len(releases)), map[config.Key][]config.Key{}
	for i, r := range releases {
		keys[i], needs[r.Key()] = r.Key(), r.DependsOn
	}
	return parallel.InOrder(keys, p.Concurrency, func(key config.Key) []config.Key { return needs[key] },
		func(i int, upstream []R) R { return do(releases[i], upstream) })
}

// Proposal returns what an apply needs to carry out an entry of one of this planner's plans. It is nil
// for a release that the config has dropped.
func (p *Planner) Proposal(entry *result.Release) *Proposal {
	found, _ := p.proposals.Load(entry)
	proposal, _ := found.(*Proposal)
	return proposal
}

// Pins returns the exact charts that a plan's changes were made from.
func Pins(p *result.Plan) map[config.Key]charts.Pin {
	pins := map[config.Key]charts.Pin{}
	for _, r := range p.Releases {
		if r.Changed() && r.Chart.Digest != "" {
			pins[r.Key()] = charts.Pin{Version: r.Chart.Version, Digest: r.Chart.Digest}
		}
	}
	return pins
}
