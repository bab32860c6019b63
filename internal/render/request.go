// Package render renders a release's chart twice over: in public, from stand-ins, and for real.
//
// No template runs on a secret in a plan. Public gives the templates a stand-in for each write-only
// value, each random value, and all text of a live object that is not known to be public. It renders
// again with other stand-ins, and masks what moved. Only an apply calls Real, which refuses a result
// that differs from the public one outside those masks.
package render

import (
	"context"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
)

// Request is a release to render.
type Request struct {
	Release  *config.Release
	Renderer helm.Renderer
	// Values are the repository's, without references and write-only values. They are not changed.
	Values     map[string]any
	References map[string]Reference
	Secrets    []Secret
	// OtherInputs is set if Values has stand-ins for inputs that have no value yet. It has other ones.
	OtherInputs *Alternative
	// SecretPostRenderer is set if what the post-renderer changes is secret.
	SecretPostRenderer bool
	// Cluster is what `lookup` sees. It is nil for a render without a cluster.
	Cluster *Cluster
	// Slots bounds the memory that renders take together: each holds a place in it while it runs.
	Slots chan struct{}
}

// Alternative is what a release's inputs shape.
type Alternative struct {
	Values     map[string]any
	PostRender charts.PostRenderer
}

// Reference is the value of one fromReleases entry.
type Reference struct {
	Value any
	// Other is set for a value that changes with each deploy of its source. Rendering with both shows what it affects.
	Other any
	// Pending is set if Value is a guess, because the source has yet to be applied.
	Pending bool
}

// variation says which stand-ins of a render differ from those of the main one.
type variation struct {
	// secret reports whether a write-only path's stand-in differs.
	secret func(Secret) bool
	// typed varies a number or a boolean too.
	typed bool
	// deployedToo varies it also where a lookup finds the value that is deployed.
	deployedToo bool
	// hidden reports whether the stand-ins for a looked-up object's hidden text differ; recorded says
	// whether those do that the release's own record gives.
	hidden   func(object string) bool
	recorded bool
	// postRendered varies the stand-ins for what a secret post-renderer adds.
	postRendered bool
	// nondeterministic varies the random functions and the clock.
	nondeterministic bool
	// reference reports whether a reference takes its other value.
	reference func(Reference) bool
	// gentle keeps more of an example's shape, for a chart that cannot render with less.
	gentle bool
}

func (v variation) varies(s Secret) bool { return v.secret != nil && v.secret(s) }

// only varies one secret, of whatever type.
func only(s Secret) variation {
	return variation{secret: func(other Secret) bool { return other.Path == s.Path }, typed: true}
}

// StandInValues returns the release's values with stand-ins for its secrets.
func (r Request) StandInValues() map[string]any { return r.values(variation{}) }

func (r Request) values(v variation) map[string]any {
	return r.valuesWith(v, func(s Secret) any {
		if s.blank {
			return ""
		}
		if s.typed() != nil {
			return s.typedStandIn(v.typed && v.varies(s), v.gentle)
		}
		return s.standIn(v.varies(s), v.gentle)
	})
}

func (r Request) valuesWith(v variation, secret func(Secret) any) map[string]any {
	values := config.CloneValues(r.Values)
	for _, path := range slices.Sorted(maps.Keys(r.References)) {
		ref := r.References[path]
		if ref.Other != nil && v.reference != nil && v.reference(ref) {
			ref.Value = ref.Other
		}
		config.MustPath(path).Set(values, ref.Value)
	}
	for _, s := range r.Secrets {
		config.MustPath(s.Path).Set(values, secret(s))
	}
	return values
}

func (r Request) run(ctx context.Context, renderer helm.Renderer, in helm.Input) (*helm.Rendering, error) {
	select {
	case r.Slots <- struct{}{}:
		defer func() { <-r.Slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return renderer.Render(ctx, in)
}

// afresh renders the chart for an install in which lookups find nothing.
func (r Request) afresh(ctx context.Context, v variation) (*helm.Rendering, error) {
	renderer := r.Renderer
	renderer.PostRender, renderer.Install = nil, true // charts insist on finding their old objects only in an upgrade
	return r.run(ctx, renderer, helm.Input{Values: r.values(v)})
}

// session is the renders of one request. They run one after another.
type session struct {
	Request
	lookups  *lookups
	meanings meanings
}

func newSession(r Request) *session {
	s := &session{Request: r, meanings: meanings{}}
	for _, secret := range r.Secrets {
		if len(secret.deployed) > 0 {
			s.meanings[secret.standIn(false, false)] = secret.deployed[0]
		}
	}
	if r.Cluster != nil {
		s.lookups = newLookups(s)
	}
	return s
}

// vary renders the chart from one set of stand-ins.
func (s *session) vary(ctx context.Context, v variation, accept func([]charts.Violation) error) (*helm.Rendering, error) {
	in := helm.Input{Values: s.values(v), Accept: accept}
	if v.nondeterministic {
		in.Nondeterminism = helm.VariedStandIns
	}
	if s.lookups != nil {
		in.Lookup = s.lookups.public(ctx, v)
	}
	if s.SecretPostRenderer {
		return s.hidePostRendered(ctx, in, v)
	}
	return s.run(ctx, s.Renderer, in)
}
