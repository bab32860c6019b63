package plan

import (
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
)

// inputs is what the repository says about a release. Reading it needs no cluster and no network.
type inputs struct {
	digests helm.Digests
	// values has no write-only values and no references yet. It is shared, and must not be changed.
	values     map[string]any
	postRender charts.PostRenderer
}

// InputDigest digests all in the repository that shapes a release: chart, values, the names of its
// secrets, and options. It holds no timestamp, absolute path, rendered output or secret value.
func (p *Planner) InputDigest(r *config.Release) (string, error) {
	in, err := p.inputsOf(r)
	return in.digests.Input, err
}

func (p *Planner) inputsOf(r *config.Release) (inputs, error) {
	return p.inputs.get(r.Key(), func() (in inputs, err error) {
		if r.State == config.StateAbsent { // its chart may be gone from the repository
			in.digests.Input = digest.Of(config.StateAbsent)
			return in, nil
		}
		d := &in.digests
		var source, postRender string
		if source, err = p.loader.SourceDigest(r); err != nil {
			return inputs{}, err
		}
		if in.values, err = p.Config.Values(r); err != nil {
			return inputs{}, err
		}
		if in.postRender, postRender, err = p.loader.PostRenderer(r); err != nil {
			return inputs{}, err
		}
		references, secrets := map[string]any{}, map[string]any{}
		for path, ref := range r.FromReleases {
			references[path] = []string{ref.Source.String(), ref.Field}
		}
		for path, entry := range r.WriteOnly {
			secrets[path] = entry.Secret
		}
		var ignored []string
		for _, ignore := range r.Ignore {
			ignored = append(ignored, ignore.Kind, ignore.Name, ignore.Path)
		}
		d.Chart, d.Values, d.Secrets = digest.Of(source), digest.Of(in.values, references), digest.Of(secrets)
		d.Options = digest.Of(postRender, r.CRDs, r.RenderSubchartNotes, ignored)
		d.Input = digest.Of(d.Chart, d.Values, d.Secrets, d.Options)
		return in, nil
	})
}

// changedParts says in words how two sets of digests differ.
func changedParts(was, now helm.Digests, remote bool) []string {
	chart := "chart files changed"
	if remote {
		chart = "chart or version changed"
	}
	var reasons []string
	for _, part := range []struct{ was, now, reason string }{
		{was.Chart, now.Chart, chart},
		{was.Values, now.Values, "values changed"},
		{was.Secrets, now.Secrets, "write-only entries changed"},
		{was.Options, now.Options, "options changed"},
	} {
		if part.was != part.now {
			reasons = append(reasons, part.reason)
		}
	}
	return reasons
}
