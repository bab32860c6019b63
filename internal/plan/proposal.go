package plan

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Proposal is the plan for one release, with what each stage made on the way. An apply carries it out.
type Proposal struct {
	// Entry is what is published; Current, the metadata that stands if the proposal is not applied.
	Entry   *result.Release
	Current result.Metadata

	Desired  Desired
	Observed Observed
	State    State
	Decision Decision

	request   request
	began     time.Time
	revisions *revisions
	// change is nil if the release does not change.
	change *change
}

// request says which release to plan, and on what footing.
type request struct {
	release *config.Release
	// upstream has the proposals of the releases that this one needs, with their results once they have any.
	upstream []*Proposal
	history  historyFunc
	pin      charts.Pin
	// locked is set when this run holds the release's lease, to apply it.
	locked bool
}

// propose takes one release through all stages. Its errors, and a panic, end up in the entry.
func (p *Planner) propose(ctx context.Context, r request) *Proposal {
	limit := r.release.Timeouts.Read
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	proposal := &Proposal{request: r, began: time.Now(), Decision: Decision{Action: result.None}}
	var err error
	if panicked := result.Catch(func() { err = p.runStages(ctx, proposal) }); panicked != nil {
		err = panicked
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = result.Errorf(result.CodeTimeout, "planning took longer than timeouts.read, %s", limit)
	} else if err != nil && ctx.Err() != nil {
		err = result.Errorf(result.CodeInterrupted, "the run was interrupted")
	}
	proposal.Entry, proposal.Current = summarise(proposal, p.Origin, err)
	return proposal
}

// runStages fills in a proposal, stage by stage, as far as it gets.
func (p *Planner) runStages(ctx context.Context, out *Proposal) (err error) {
	r := out.request
	var readErr error
	parallel.All(
		func() { out.Desired, readErr = p.read(r.release) },
		func() { out.Observed, out.revisions, err = p.observe(ctx, r.release.Key(), r.history) },
	)
	if err := cmp.Or(readErr, err); err != nil {
		return err
	}
	r.release = out.Desired.Release
	if out.Observed.Inputs, err = p.Inputs.resolve(ctx, r.release.Key(), out.Desired.Inputs, out.Observed.deployedInputs(), out.Observed.failedInputs()); err != nil {
		return err
	}
	if out.Desired, err = bind(p, out.Desired, out.Observed.Inputs); err != nil {
		return err
	}
	if out.Observed, err = p.observeInputs(ctx, r, out.Observed, out.revisions); err != nil {
		return err
	}
	out.State = Classify(out.Desired, out.Observed)
	out.Decision = Decide(out.State, Choices{TakeOwnership: r.release.TakeOwnership, Drift: p.Drift, UpdateCharts: p.UpdateCharts})
	d := &designer{planner: p, request: r, desired: out.Desired, observed: out.Observed, basis: out.State.Basis, revisions: out.revisions, parser: &helm.Parser{}}
	if out.Decision, err = d.lookFurther(ctx, out.Decision); err != nil || out.Decision.Action == result.None {
		return err // an unchanged release has cost no render and no download
	}
	if !r.locked {
		out.Decision.Warnings = append(out.Decision.Warnings, missingNeeds(ctx, p, r, r.upstream, false)...)
	}
	if d.lacksVersion() {
		return nil
	}
	if out.change, err = d.design(ctx, out.Decision.Operation); err == nil {
		out.change.forecast = deferPresumed(ctx, *d, out.Decision.Operation, out.change.forecast)
	}
	return err
}

// observeInputs adds to a release's history what else decides whether it must be deployed.
func (p *Planner) observeInputs(ctx context.Context, r request, o Observed, revisions *revisions) (_ Observed, err error) {
	if !r.locked {
		o.Holder = observeHolder(ctx, revisions)
	}
	if r.release.State == config.StateAbsent {
		return o, nil
	}
	if o.References, err = p.observeReferences(ctx, r.release, r.upstream); err != nil {
		return o, err
	}
	// Only an apply that holds the lease opens a SOPS file, so a plan is the same with a key and without.
	var decrypted render.Decrypted
	if r.locked {
		if decrypted, err = render.Decrypt(ctx, p.Config, r.release, p.Secrets); err != nil {
			return o, err
		}
	}
	o.Secrets, err = render.CompareSecrets(r.release, p.Secrets, decrypted, p.Applies || r.locked, deployedSecrets(ctx, o, revisions))
	return o, err
}

// CreatesNamespace reports whether createNamespace is set, and the namespace may be missing.
func (p *Proposal) CreatesNamespace() bool { return p.change != nil && p.change.createsNamespace }

// Ended returns the proposal with its result in place of its plan, for the releases that need it.
func (p *Proposal) Ended(entry *result.Release) *Proposal {
	ended := *p
	ended.Entry = entry
	return &ended
}
