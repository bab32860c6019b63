package plan

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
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

	works   sync.Map
	loader  *charts.Loader
	sites   memo[string, *Site]
	inputs  memo[config.Key, inputs]
	renders chan struct{} // bounds the memory that renders take together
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
	return helm.Owner{Repository: p.Origin.Repository, Config: p.Config.Path}
}

// Plan plans releases without writing to a cluster. A release's errors are in its part of the plan,
// and hide no other's. Given all of a cluster's releases, it adds those that the config has dropped.
func (p *Planner) Plan(ctx context.Context, releases []*config.Release) *Plan {
	p.discoverEarly(ctx, releases)
	snapshot := &snapshot{}
	var orphans []*Release
	var search sync.WaitGroup
	search.Go(func() { orphans = p.orphans(ctx, snapshot, releases) })

	planned := InOrder(releases, p.Concurrency, func(r *config.Release) []config.Key { return r.DependsOn },
		func(r *config.Release, upstream []*Release) *Release {
			w := p.newWork(r, upstream)
			w.plan(ctx, snapshot.history)
			return w.out
		})
	p.checkClaims(planned)
	search.Wait()
	return newPlan(append(planned, orphans...))
}

func (p *Planner) workOf(r *Release) *work {
	w, _ := p.works.Load(r)
	found, _ := w.(*work)
	return found
}

// Pins returns the exact charts that the plan's changes were made from.
func Pins(p *Plan) map[config.Key]charts.Pin {
	pins := map[config.Key]charts.Pin{}
	for _, r := range p.Releases {
		if r.Changed() && r.Chart.Digest != "" {
			pins[r.Key()] = charts.Pin{Version: r.Chart.Version, Digest: r.Chart.Digest}
		}
	}
	return pins
}
