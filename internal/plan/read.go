package plan

import (
	"context"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/result"
)

// Desired is what the repository says about a release. Reading it needs no cluster and no network.
type Desired struct {
	Release *config.Release
	// Owner is the config that wants the release.
	Owner   helm.Owner
	Digests helm.Digests
	// Values has no write-only values and no references yet. It is shared, and must not be changed.
	Values     map[string]any
	PostRender charts.PostRenderer
}

// InputDigest digests all in the repository that shapes a release: chart, values, the names of its
// secrets, and options. It holds no timestamp, absolute path, rendered output or secret value.
func (p *Planner) InputDigest(r *config.Release) (string, error) {
	desired, err := p.read(r)
	return desired.Digests.Input, err
}

// read returns what the repository wants of a release. Its errors are public.
func (p *Planner) read(r *config.Release) (Desired, error) {
	return p.desired.Get(context.Background(), r.Key(), func() (Desired, error) {
		d := Desired{Release: r, Owner: p.owner()}
		if r.State == config.StateAbsent { // its chart may be gone from the repository
			d.Digests.Input = digest.Of(config.StateAbsent)
			return d, nil
		}
		source, err := p.loader.SourceDigest(r)
		if err == nil {
			d.Values, err = p.Config.Values(r)
		}
		var postRender string
		if err == nil {
			d.PostRender, postRender, err = p.loader.PostRenderer(r)
		}
		if err == nil {
			d.Digests = digestsOf(r, source, postRender, d.Values)
		}
		return d, result.Public(result.CodeInput, err)
	})
}

// digestsOf digests a release's inputs. The digests are stored with releases: a change to what goes in,
// or to its Go types, redeploys them all.
func digestsOf(r *config.Release, source, postRender string, values map[string]any) helm.Digests {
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
	d := helm.Digests{
		Chart:   digest.Of(source),
		Values:  digest.Of(values, references),
		Secrets: digest.Of(secrets),
		Options: digest.Of(postRender, r.CRDs, r.RenderSubchartNotes, ignored),
	}
	d.Input = digest.Of(d.Chart, d.Values, d.Secrets, d.Options)
	return d
}
