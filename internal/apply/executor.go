package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// executor carries out the steps of Helm's actions on one release. Helm flattens errors into text, so
// the executor keeps its own findings.
type executor struct {
	op      *helm.Operation
	release *config.Release
	cluster *kube.Cluster
	ctx     context.Context //nolint:containedctx // Helm's calls carry none
	options Options
	// from and to name the objects that Helm asks about, and say which hold secrets.
	from, to *plan.Baseline
	shared   []kube.ID

	mu sync.Mutex
	// created and adopted are the objects that are new to the release in this operation.
	created, adopted map[kube.ID]bool
	// deleted is what AwaitDeleted waits for.
	deleted []plan.Step
	// generated has the names that the server gave to hooks with generateName.
	generated        map[kube.ID]string
	errors, warnings plan.Findings
}

var _ helm.Objects = (*executor)(nil)

func newExecutor(op *helm.Operation, lease *kube.Lease, site *plan.Site, options Options) *executor {
	e := &executor{
		op: op, release: op.Release, cluster: site.Cluster, ctx: lease.Work, options: options,
		created: map[kube.ID]bool{}, adopted: map[kube.ID]bool{}, generated: map[kube.ID]string{},
	}
	op.Lease, op.Objects = lease, e
	return e
}

func (e *executor) progress(format string, args ...any) {
	e.options.progress(e.release.Key(), format, args...)
}

// fail keeps findings for the result, and returns them as the error of a step.
func (e *executor) fail(findings ...plan.Findings) error {
	all := slices.Concat(findings...)
	if len(all) > 0 && e.ctx.Err() != nil { // every request in flight failed for the one reason
		all = plan.Findings{{Code: "interrupted", Message: kube.Describe(context.Cause(e.ctx)) + "; the next apply finishes the job"}}
	}
	for _, f := range all {
		if !slices.Contains(e.errors, f) {
			e.errors = append(e.errors, f)
		}
	}
	return all.Err()
}

func (e *executor) deploy(d *plan.Deployment) error {
	e.from, e.to, e.shared = d.From, d.To, d.Shared
	if len(d.CRDs) > 0 {
		if err := e.write(d.CRDs); err != nil {
			return err
		}
		catalog, err := e.catalog()
		if err != nil {
			return err
		}
		if err := d.Check(e.ctx, catalog); err != nil {
			return err
		}
	}
	if d.Rendering == nil {
		e.to = d.From
		return e.op.Uninstall()
	}
	if err := e.op.Abandon("Left unfinished by a run that died"); err != nil {
		return err
	}
	return e.op.Deploy(d.Rendering, d.Record, d.Install)
}

// result returns a release's plan with how the operation ended, and the metadata that it left.
func (e *executor) result(entry *plan.Release, err error) *plan.Release {
	out := new(*entry)
	out.Result = plan.Applied
	out.Warnings = slices.Concat(out.Warnings, e.warnings)
	latest := e.op.History.Latest()
	if err != nil {
		out.Result = plan.Failed
		if _, unrecorded := errors.AsType[*helm.StoreError](err); unrecorded || len(e.errors) == 0 {
			_ = e.fail(plan.FindingsOf(err))
		}
		out.Errors = slices.Concat(out.Errors, e.errors)
		if e.release.Atomic && latest.Status == helm.StatusDeployed && latest.Revision > Review(entry).Revision {
			out.Warnings = append(out.Warnings, plan.Finding{Code: "rolled-back", Message: fmt.Sprintf("atomic is set, so revision %d rolled it back", latest.Revision)})
		} else if e.release.Atomic && entry.Action != plan.Uninstall && len(e.op.History) == 0 && len(e.created) > 0 {
			out.Warnings = append(out.Warnings, plan.Finding{Code: "rolled-back", Message: "atomic is set, so it was uninstalled again"})
		}
	}
	out.Metadata = plan.Metadata{}
	if e.op.History.Installed() {
		if revision, err := e.op.Load(latest); err == nil { // it is at hand unless a write failed
			out.Metadata = plan.MetadataOf(e.release, revision)
		}
	}
	return out
}

func (e *executor) catalog() (*kube.Catalog, error) {
	catalog, err := e.cluster.Catalog(e.ctx)
	if err != nil {
		return nil, e.fail(plan.FindingsOf(requestError("discover the cluster's APIs", err)))
	}
	return catalog, nil
}

// Place implements helm.Objects.
func (e *executor) Place(docs []helm.Document) ([]kube.Object, error) {
	catalog, err := e.catalog()
	if err != nil {
		return nil, err
	}
	var objects []kube.Object
	for _, doc := range docs {
		if o := catalog.Place(doc.Content, e.release.Namespace); o.Served() {
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// baselines reads what the revisions in from have left, and what to wants. A nil to wants nothing.
func (e *executor) baselines(from []*helm.Revision, to *helm.Revision) (err error) {
	catalog, err := e.catalog()
	if err != nil {
		return err
	}
	var target []*helm.Revision
	if to != nil {
		docs, err := to.Documents(e.op.Parser)
		if err != nil {
			return err
		}
		var crds []kube.Object
		for _, doc := range docs {
			if kube.Text(doc.Content, "kind") == "CustomResourceDefinition" {
				crds = append(crds, catalog.Place(doc.Content, ""))
			}
		}
		target, catalog = append(target, to), catalog.With(crds)
	}
	if e.from, err = plan.NewBaseline(catalog, e.op.Parser, from...); err != nil {
		return err
	}
	if e.to, err = plan.NewBaseline(catalog, e.op.Parser, target...); err != nil {
		return err
	}
	return e.to.Deployable()
}
