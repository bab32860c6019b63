package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
	"github.com/OWNER/helmbot/internal/transition"
)

// Prepared is a planned sequence, bound to its real objects and checked. It is all that an apply needs.
type Prepared struct {
	Scope    transition.Scope
	Sequence *transition.Sequence
	Journal  *helm.Journal
	// Rendering and Record are what an install or an upgrade stores. A rollback has Target instead.
	Rendering secret.Sealed[*helm.Rendering]
	Record    *helm.Record
	Target    *helm.Revision
	// Namespace is what createNamespace changes, before the first step.
	Namespace kube.MetadataPatch

	effects []Effect
}

// Prepare renders a proposal with its real secrets, and checks with the API server all that the plan
// could not. It writes nothing. Its errors are public.
func (p *Planner) Prepare(ctx context.Context, proposal *Proposal) (*Prepared, error) {
	c := proposal.change
	present, err := proposal.revisions.present(ctx)
	if err != nil {
		return nil, err
	}
	if c.sequence == nil {
		return nil, result.Errorf(result.CodeProvisional, "the chart does not render before the releases that it needs are applied")
	}
	journal := &helm.Journal{Release: c.scope.Release, Store: proposal.revisions.Store, History: proposal.Observed.History}
	if journal.Remember(present...); p.Origin.Hold {
		journal.Hold = p.Origin.PR
	}
	prepared := &Prepared{Scope: c.scope, Sequence: c.sequence, Journal: journal, Namespace: c.namespace, effects: c.earlier()}
	if c.public != nil {
		real, err := c.public.Real(ctx)
		if err != nil {
			return nil, err
		}
		prepared.Sequence, prepared.Rendering = c.sequence.Bind(c.scope.Catalog, real.Documents), real.Rendering
		prepared.Record = p.record(proposal.Desired, proposal.Observed, c, &real)
		if err := real.CheckSize(prepared.Record); err != nil {
			return nil, err
		}
	}
	return prepared, prepared.verify(ctx)
}

// record returns what to store with a revision. Without the real render it serves only to estimate the size.
func (p *Planner) record(desired Desired, observed Observed, c *change, real *render.Real) *helm.Record {
	r := desired.Release
	record := &helm.Record{
		Summary: helm.Summary{
			Digests: desired.Digests, Owner: desired.Owner, Cluster: r.Cluster, Commit: p.Origin.Commit, PR: p.Origin.PR,
			Chart: helm.ChartInfo(c.describeChart()), References: map[string]string{}, WriteOnly: map[string]string{},
			Inputs: recordedInputs(observed.Inputs), Namespace: namespaceMetadata(r),
		},
		Notes: c.public.Notes, Lookups: c.public.Versions,
	}
	// A run that does not know its repository, or that repository's id, takes nothing over.
	if owner := observed.recordedOwner(); owner != nil && (p.Origin.Repository == "" || (p.Origin.RepositoryID == 0 && owner.Is(desired.Owner))) {
		record.Owner = *owner
	}
	for path, ref := range observed.References {
		record.References[path] = fmt.Sprint(ref.Value)
	}
	for path, entry := range r.WriteOnly {
		record.WriteOnly[path] = entry.Source()
	}
	docs := secret.Seal(c.public.Documents)
	if real != nil {
		docs, record.CRDs = real.Documents, c.sequence.CRDRecord()
	}
	c.sequence.Describe(record, c.public.Documents, c.public.Masks, docs)
	return record
}

// verify dry-runs each real object that the server has not yet accepted as it is, passes each deletion
// through the gate for loss again, and asks for the permissions that the steps will need.
func (p *Prepared) verify(ctx context.Context) error {
	client := p.Scope.Client()
	return p.eachStep(func(s transition.Step) (findings result.Findings) {
		switch {
		case s.Action == transition.Delete:
			s.IfRenamed = false
			t := tryRemoval(ctx, client, s)
			return append(t.Errors, t.denied...)
		case p.Sequence.Awaits(s) && s.Served():
			findings = client.Lacks(ctx, "watch", s.Object)
			for i := range findings {
				findings[i].Message += ", which helmbot needs to see how it ends; add the verb to the role"
			}
		}
		if s.Forecast.Deferred || (s.Forecast.Accepted && !s.HoldsSecret()) {
			return findings
		}
		return append(findings, p.retry(ctx, client, s)...)
	})
}

// VerifyAfterCRDs dry-runs the objects that waited for nothing but the crds directories, now that
// those are written and before the revision is begun.
func (p *Prepared) VerifyAfterCRDs(ctx context.Context, catalog *kube.Catalog) error {
	scope := p.Scope
	scope.Catalog = catalog
	client := scope.Client()
	var written []kube.ID
	for _, s := range p.Sequence.Steps {
		if s.Action == transition.WriteCRD {
			written = append(written, s.ID)
		}
	}
	pending := slices.DeleteFunc(slices.Clone(p.effects), func(e Effect) bool { return slices.Contains(written, e.ID) })
	return p.eachStep(func(s transition.Step) result.Findings {
		if !s.Forecast.Deferred || s.BuiltIn() || s.ChecksDeferred(scope.Release) {
			return nil
		}
		if s.Object = s.Relocate(catalog); !s.Served() || waitsOn(s.Object, pending) != "" {
			return nil
		}
		return p.retry(ctx, client, s)
	})
}

func (p *Prepared) eachStep(check func(transition.Step) result.Findings) error {
	steps := slices.DeleteFunc(slices.Clone(p.Sequence.Steps), func(s transition.Step) bool { return s.Kind == "" })
	return slices.Compact(slices.Concat(parallel.Each(steps, check)...)).Err()
}

// retry dry-runs a real step, and returns the refusals that no step of the plan can lift.
func (p *Prepared) retry(ctx context.Context, client *transition.Client, s transition.Step) result.Findings {
	t := tryWrite(ctx, client, s, "")
	t.Objections = slices.DeleteFunc(t.Objections, func(o transition.Objection) bool { return liftedBy(o.Refusal, s.Object, p.effects) != "" })
	return t.Fatal()
}
