package plan

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
	"github.com/OWNER/helmbot/internal/transition"
)

// TemplateOptions say how to render without a cluster.
type TemplateOptions struct {
	// KubeVersion and APIVersions are what the templates see of the cluster.
	KubeVersion string
	APIVersions []string
	IncludeCRDs bool
	// WarnOfStandIns is for a caller that hands the manifests on.
	WarnOfStandIns bool
	// Upgrade renders as for an upgrade instead.
	Upgrade bool
	// ShowOnly has patterns for the templates to keep, from the chart's root.
	ShowOnly []string
}

// templated is a release rendered without a cluster.
type templated struct {
	entry     *result.Release
	documents []helm.Document
}

// Template renders releases as installs, from stand-ins, without a cluster. The plan has their errors
// and warnings; manifests has an entry for each of its releases.
func (p *Planner) Template(ctx context.Context, releases []*config.Release, options TemplateOptions) (checked *result.Plan, manifests []string) {
	var entries []*result.Release
	matched := map[string]bool{}
	for _, t := range inNeedsOrder(p, releases, func(r *config.Release, upstream []templated) templated {
		t := templated{entry: result.NewRelease(r.Key())}
		if r.State != config.StateAbsent {
			t.entry.Errors = append(t.entry.Errors, result.FindingsOf(p.template(ctx, r, upstream, options, &t))...)
		}
		return t
	}) {
		var objects, hooks []helm.Document
		for _, doc := range t.documents {
			switch {
			case !shown(doc, options.ShowOnly, matched):
			case doc.Hook != nil:
				hooks = append(hooks, doc)
			default:
				objects = append(objects, doc)
			}
		}
		entries, manifests = append(entries, t.entry), append(manifests, helm.Join(objects)+helm.Join(hooks))
	}
	checked = result.New(entries)
	for _, pattern := range options.ShowOnly {
		if len(entries) > 0 && !checked.Failed() && !matched[pattern] {
			entries[0].Errors = append(entries[0].Errors, result.Findingf(result.CodeError, "no template that renders an object matches %s", pattern))
		}
	}
	return checked, manifests
}

// shown reports whether a document's template matches one of the patterns, if there are any, and notes those that match.
func shown(doc helm.Document, patterns []string, matched map[string]bool) bool {
	_, file, _ := strings.Cut(doc.Source, "/")
	show := len(patterns) == 0
	for _, pattern := range patterns {
		if matches, _ := path.Match(pattern, file); matches { // a bad pattern matches nothing, which is reported
			show, matched[pattern] = true, true
		}
	}
	return show
}

func (p *Planner) template(ctx context.Context, r *config.Release, upstream []templated, options TemplateOptions, out *templated) (err error) {
	d := &designer{planner: p, request: request{release: r, pin: p.Pins[r.Key()]}, parser: &helm.Parser{}}
	if d.desired, err = p.read(r); err != nil {
		return err
	}
	if d.observed.Inputs, err = p.Inputs.resolve(ctx, r.Key(), d.desired.Inputs, nil, nil); err == nil {
		d.desired, err = bind(p, d.desired, d.observed.Inputs)
	}
	out.entry.Inputs, out.entry.Warnings = d.observed.Inputs, append(out.entry.Warnings, d.desired.Warnings...)
	if err != nil {
		return err
	}
	if d.lacksVersion() {
		out.entry.Warnings = append(out.entry.Warnings, result.Findingf(result.CodeMissingInput, "it was not rendered, because its chart's version is an input without a value"))
		return nil
	}
	r, c := d.desired.Release, &change{}
	var ofChart result.Findings
	if c.chart, ofChart, err = d.loadChart(ctx); err != nil {
		return err
	}
	out.entry.Warnings = append(out.entry.Warnings, ofChart...)
	out.entry.Chart = c.describeChart()
	d.observed.References = map[string]render.Reference{}
	for valuePath, ref := range r.FromReleases {
		source := result.NewRelease(ref.Source)
		if i := slices.IndexFunc(upstream, func(up templated) bool { return up.entry.Key() == ref.Source }); i >= 0 {
			source = upstream[i].entry
		}
		d.observed.References[valuePath] = resolve(source, ref.Field, time.Now())
	}
	d.observed.Secrets, _ = render.CompareSecrets(r, secret.Set{}, nil, false, render.Deployed{}) // it reads nothing
	for _, s := range d.observed.Secrets {
		s.State = result.SecretUnchecked
		out.entry.Secrets = append(out.entry.Secrets, s.Secret)
	}
	request := d.renderRequest(d.renderer(c.chart, transition.Install), deployedState{})
	request.Renderer.Install = !options.Upgrade
	request.Renderer.KubeVersion, request.Renderer.APIVersions = options.KubeVersion, options.APIVersions
	if options.IncludeCRDs {
		if out.documents, err = request.Renderer.CRDs(request.StandInValues()); err != nil {
			return result.Public(result.CodeTemplate, err)
		}
	}
	docs, standIns, err := render.Plain(ctx, request)
	if err != nil {
		return err
	}
	if standIns && options.WarnOfStandIns {
		out.entry.Warnings = append(out.entry.Warnings, result.Findingf(result.CodeStandIns,
			"its passwords, random values and missing inputs are stand-ins that anyone can work out; do not apply this output"))
	}
	out.documents = append(out.documents, docs...)
	linted := lint(request, options.KubeVersion)
	out.entry.Warnings = append(out.entry.Warnings, linted.Warnings...)
	return linted.Errors.Err()
}
