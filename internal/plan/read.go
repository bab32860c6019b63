package plan

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// Desired is what the repository says about a release. Reading it needs no cluster and no network.
type Desired struct {
	// Release has a write-only entry for each encrypted value of its secretFiles.
	Release *config.Release
	// Owner is the config that wants the release.
	Owner   helm.Owner
	Digests helm.Digests
	// Values has no write-only values and no references yet. It is shared, and must not be changed.
	Values     map[string]any
	PostRender charts.PostRenderer
	// Inputs names the job's inputs that the release uses. The digests have their expressions, and not their values.
	Inputs   []string
	Warnings result.Findings

	// unencrypted has the other values of the secretFiles.
	unencrypted map[string]any
	otherInputs *render.Alternative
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
			d.Release, d.unencrypted, err = p.Config.WithSecretFiles(r)
		}
		var postRender string
		if err == nil {
			postRender, err = readValues(p, &d)
		}
		if err == nil {
			d.Inputs, err = p.Config.InputNames(r)
		}
		if err != nil {
			return Desired{Release: r, Owner: d.Owner}, result.Public(result.CodeInput, err)
		}
		d.Digests, d.Warnings = digestsOf(d.Release, source, postRender, d.Values), configWarnings(p, d.Release)
		return d, nil
	})
}

// readValues fills in the values and the post-renderer, and returns the digest of that.
func readValues(p *Planner, d *Desired) (postRender string, err error) {
	if d.Values, err = p.Config.Values(d.Release); err != nil {
		return "", err
	}
	config.MergeValues(d.Values, d.unencrypted)
	d.PostRender, postRender, err = p.loader.PostRenderer(d.Release)
	return postRender, err
}

func configWarnings(p *Planner, r *config.Release) (warnings result.Findings) {
	for _, warning := range p.Config.Warnings(r) {
		warnings = append(warnings, result.FindingsOf(result.Public(result.CodeOptionalFile, warning))...)
	}
	for _, file := range render.SOPSFiles(r) {
		warnings = append(warnings, result.FindingsOf(result.Public(result.CodeKeyService, p.Config.CheckKeyServices(file)))...)
	}
	return warnings
}

// digestsOf digests a release's inputs. The digests are stored with releases: a change to what goes in,
// or to its Go types, redeploys them all.
func digestsOf(r *config.Release, source, postRender string, values map[string]any) helm.Digests {
	references, secrets := map[string]any{}, map[string]any{}
	for path, ref := range r.FromReleases {
		references[path] = []string{ref.Source.String(), ref.Field}
	}
	for path, entry := range r.WriteOnly {
		secrets[path] = entry.Source()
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
	if m := r.NamespaceMetadata; len(m.Labels)+len(m.Annotations) > 0 {
		d.Options = digest.Of(d.Options, fmt.Sprintf("%q %q", m.Labels, m.Annotations))
	}
	d.Input = digest.Of(d.Chart, d.Values, d.Secrets, d.Options)
	return d
}
