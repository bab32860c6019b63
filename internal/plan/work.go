package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// work is the planning of one release, and what an apply needs of it. Unlike out, it holds secrets.
type work struct {
	planner  *Planner
	release  *config.Release
	upstream []*Release
	out      *Release
	// locked is set when this run holds the release's lease.
	locked bool
	pin    charts.Pin
	began  time.Time

	site      *Site
	inputs    inputs
	history   helm.History
	revisions memo[int, *helm.Revision]
	parser    *helm.Parser
	// current is the metadata of what is deployed.
	current Metadata
	// own is the summary of helmbot's last successful revision, if it has one.
	own *helm.Summary
	// fresh is set if Helm is to install: there is no revision, or none ever succeeded.
	fresh            bool
	createsNamespace bool
	// onlyRotated is set if the release changes for no reason but a rotated secret.
	onlyRotated bool
	references  map[string]reference
	// rotated holds the write-only paths whose values differ from the deployed ones.
	rotated map[string]bool

	chart    *charts.Chart
	renderer *helm.Renderer
	catalog  *kube.Catalog
	base     *Baseline
	lookups  lookups
	wanted   *standInRender
	// offline has the documents of a render without a cluster.
	offline []helm.Document
	// crds are the objects of the crds directories that change; shared, all of them.
	crds   []Step
	shared []kube.ID
	// supplies is what this release and those that it needs will bring to the cluster.
	supplies supplies
	// checked holds what the API server has accepted, as it was sent; predicted, what it answered.
	checked, predicted map[slot]map[string]any
	// siblings are the objects that are new to the release; claims, all that it wants.
	siblings, claims, removals []kube.ID
	leaks                      func(string) bool
}

func (p *Planner) newWork(r *config.Release, upstream []*Release) *work {
	w := &work{planner: p, release: r, upstream: upstream, pin: p.Pins[r.Key()], began: time.Now(), parser: &helm.Parser{}}
	w.out = newRelease(r.Key())
	p.works.Store(w.out, w)
	w.inherit()
	return w
}

func (w *work) plan(ctx context.Context, history historyFunc) {
	tooLong := problemf("timeout", "planning took longer than timeouts.read, %s", w.release.Timeouts.Read)
	ctx, cancel := context.WithTimeoutCause(ctx, w.release.Timeouts.Read, tooLong)
	defer cancel()
	err := w.read(ctx, history)
	if err == nil {
		err = w.decide(ctx)
	}
	if err == nil && w.out.Changed() {
		err = w.detail(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) { // perhaps in a request that releases share
		w.fail(tooLong)
	} else if err != nil {
		w.fail(cmp.Or(interruption(ctx), err))
	}
	w.current = w.out.Metadata
	if out := w.out; out.Changed() {
		out.Metadata = Metadata{Pending: true, FirstDeployed: out.Metadata.FirstDeployed, Commit: w.planner.Origin.Commit, PR: w.planner.Origin.PR}
		if w.fresh {
			out.Metadata.FirstDeployed = nil
		}
		out.ID = digest.Of(out.Key().String(), out.InputDigest, out.Chart.Digest, w.history.Latest().Revision)
	}
}

func interruption(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return errors.New("the run was interrupted")
	}
	return context.Cause(ctx)
}

// read gathers the release's inputs and its history, at the same time.
func (w *work) read(ctx context.Context, history historyFunc) (err error) {
	inputErr := make(chan error, 1)
	go func() {
		var err error
		w.inputs, err = w.planner.inputsOf(w.release)
		inputErr <- err
	}()
	err = w.readDeployed(ctx, history)
	if failed := <-inputErr; failed != nil {
		return problem{"input", failed}
	}
	w.out.InputDigest = w.inputs.digests.Input
	return err
}

// load returns a whole revision.
func (w *work) load(ctx context.Context, head helm.Head) (*helm.Revision, error) {
	return w.revisions.get(head.Revision, func() (*helm.Revision, error) { return w.site.Store.Load(ctx, head) })
}

// present returns the revisions whose objects may be in the cluster, oldest first.
func (w *work) present(ctx context.Context) ([]*helm.Revision, error) {
	return w.history.Present().Load(func(head helm.Head) (*helm.Revision, error) { return w.load(ctx, head) })
}

func (w *work) fail(err error) {
	if e, ok := errors.AsType[*helm.TemplateError](err); ok {
		err = Findings{w.templateFinding(e, err.Error())}
	}
	w.out.Errors = append(w.out.Errors, FindingsOf(err)...)
}

func (w *work) templateFinding(e *helm.TemplateError, message string) Finding {
	f := Finding{Code: "template", Message: message}
	if _, file, ok := strings.Cut(e.Template, "/"); ok && w.chart.Dir != "" && !strings.HasPrefix(file, "charts/") {
		f.File, f.Line = path.Join(w.chart.Dir, file), e.Line
		f.Message = strings.Replace(message, e.Template, f.File, 1)
	}
	return f
}

func (w *work) warn(code, format string, args ...any) {
	w.out.Warnings = append(w.out.Warnings, Finding{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (w *work) change(action Action, reasons ...string) {
	w.out.Action = action
	w.out.Reasons = append(w.out.Reasons, reasons...)
}
