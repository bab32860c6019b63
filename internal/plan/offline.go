package plan

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
)

// TemplateOptions say how to render without a cluster.
type TemplateOptions struct {
	// KubeVersion and APIVersions are what the templates see of the cluster.
	KubeVersion string
	APIVersions []string
	IncludeCRDs bool
	// ShowOnly has patterns for the templates to keep, from the chart's root.
	ShowOnly []string
}

// Template renders releases as installs, from stand-ins, without a cluster. The plan has their errors
// and warnings; manifests has an entry for each of its releases.
func (p *Planner) Template(ctx context.Context, releases []*config.Release, options TemplateOptions) (result *Plan, manifests []string) {
	rendered := InOrder(releases, p.Concurrency, func(r *config.Release) []config.Key { return r.DependsOn },
		func(r *config.Release, upstream []*Release) *Release {
			w := p.newWork(r, upstream)
			if r.State != config.StateAbsent {
				if err := w.template(ctx, options); err != nil {
					w.fail(err)
				}
			}
			return w.out
		})
	var shown []string
	for _, r := range rendered {
		var docs [2][]helm.Document // hooks come last
		for _, doc := range p.workOf(r).offline {
			_, file, _ := strings.Cut(doc.Source, "/")
			matching := slices.DeleteFunc(slices.Clone(options.ShowOnly), func(pattern string) bool {
				matches, _ := path.Match(pattern, file) // a bad pattern matches nothing, which is reported
				return !matches
			})
			if shown = append(shown, matching...); len(matching) == 0 && len(options.ShowOnly) > 0 {
				continue
			}
			if doc.Hook {
				docs[1] = append(docs[1], doc)
			} else {
				docs[0] = append(docs[0], doc)
			}
		}
		manifests = append(manifests, helm.Join(docs[0])+helm.Join(docs[1]))
	}
	result = newPlan(rendered)
	for _, pattern := range options.ShowOnly {
		if len(rendered) > 0 && !result.Failed() && !slices.Contains(shown, pattern) {
			p.workOf(rendered[0]).fail(fmt.Errorf("no template that renders an object matches %s", pattern))
		}
	}
	return result, manifests
}

func (w *work) template(ctx context.Context, options TemplateOptions) (err error) {
	w.fresh, w.references = true, map[string]reference{}
	if w.inputs, err = w.planner.inputsOf(w.release); err != nil {
		return problem{"input", err}
	}
	if err := w.loadChart(ctx); err != nil {
		return err
	}
	for valuePath, ref := range w.release.FromReleases {
		source := newRelease(ref.Source)
		if i := slices.IndexFunc(w.upstream, func(r *Release) bool { return r.Key() == ref.Source }); i >= 0 {
			source = w.upstream[i]
		}
		w.references[valuePath] = resolve(source, ref.Field, w.began)
	}
	for _, valuePath := range slices.Sorted(maps.Keys(w.release.WriteOnly)) {
		w.out.Secrets = append(w.out.Secrets, Secret{Path: valuePath, Name: w.release.WriteOnly[valuePath].Secret, State: SecretUnchecked})
	}
	w.renderer = w.newRenderer()
	w.renderer.KubeVersion, w.renderer.APIVersions = options.KubeVersion, options.APIVersions
	if options.IncludeCRDs {
		if w.offline, err = w.renderer.CRDs(w.values(variation{})); err != nil {
			return err
		}
	}
	main, err := w.renderMain(ctx)
	if err != nil {
		return err
	}
	w.offline = append(w.offline, main.Documents...)
	return w.lint(options.KubeVersion)
}
