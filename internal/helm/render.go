package helm

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"

	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// Renderer renders one release's chart, any number of times.
type Renderer struct {
	Chart           *charts.Chart
	Parser          *Parser
	PostRender      charts.PostRenderer
	Name, Namespace string
	// Revision is ignored for an install, which Helm renders as revision 1.
	Revision      int
	Install       bool
	SubchartNotes bool
	// Catalog is the cluster as the templates see it. Without one they see Helm's defaults, with
	// KubeVersion and APIVersions.
	Catalog     *kube.Catalog
	KubeVersion string
	APIVersions []string
	// Now is what the clock reads in renders from stand-ins.
	Now time.Time
}

// Input is what differs between the renders of a release.
type Input struct {
	Values map[string]any
	// Lookup is nil where there is no cluster.
	Lookup         Lookup
	Nondeterminism Nondeterminism
	// Accept, if set, is given the schema's violations before the templates run; its error ends the render.
	Accept func([]charts.Violation) error
}

// Rendering is a rendered chart.
type Rendering struct {
	// Documents has the manifest's objects in the order of installation, then the hooks.
	Documents []Document
	Manifest  string
	Notes     string
	// Nondeterministic is set if a template called a random function or read the clock.
	Nondeterministic bool

	chart  *chart.Chart
	values map[string]any
	hooks  []*release.Hook
}

// CRDs returns the objects in the crds directories of the chart and of the subcharts that values enable.
func (r *Renderer) CRDs(values map[string]any) ([]Document, error) {
	c := r.Chart.Clone()
	if len(c.CRDObjects()) == 0 {
		return nil, nil
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, values); err != nil {
		return nil, &TemplateError{Problem: "the values do not fit the chart's dependencies", Detail: err.Error()}
	}
	var docs []Document
	for _, crd := range c.CRDObjects() {
		found, err := r.Parser.Manifest(crd.Filename, string(crd.File.Data))
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// Render renders the chart as Helm's install and upgrade do. Errors that can quote a value are TemplateErrors.
func (r *Renderer) Render(ctx context.Context, in Input) (*Rendering, error) {
	out := &Rendering{chart: r.Chart.Clone(), values: in.Values}
	top, err := r.scope(ctx, out.chart, in)
	if err != nil {
		return nil, err
	}
	if r.Chart.Verbatim != nil {
		return out, r.assemble(ctx, out, r.Chart.Verbatim)
	}
	files, err := r.execute(ctx, out, top, in)
	if err != nil {
		return nil, err
	}
	return out, r.assemble(ctx, out, files)
}

// scope returns what templates see as their root.
func (r *Renderer) scope(ctx context.Context, c *chart.Chart, in Input) (chartutil.Values, error) {
	caps, err := r.capabilities()
	if err != nil {
		return nil, err
	}
	if need := c.Metadata.KubeVersion; need != "" && !chartutil.IsCompatibleRange(need, caps.KubeVersion.String()) {
		return nil, &TemplateError{Problem: fmt.Sprintf("the chart needs Kubernetes %s, and this is %s", need, caps.KubeVersion.String())}
	}
	options := chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: r.Revision, IsInstall: r.Install, IsUpgrade: !r.Install}
	if r.Install {
		options.Revision = 1
	}
	var top chartutil.Values
	if err = chartutil.ProcessDependenciesWithMerge(c, in.Values); err == nil {
		top, err = chartutil.ToRenderValuesWithSchemaValidation(c, in.Values, options, caps, true)
	}
	if err != nil {
		return nil, &TemplateError{Problem: "the values do not merge with the chart's", Detail: err.Error()}
	}
	if in.Accept == nil {
		return top, nil
	}
	violations, err := r.Chart.Validate(ctx, c, top["Values"].(chartutil.Values))
	if err != nil {
		return nil, err
	}
	return top, in.Accept(violations)
}

// offlineKubeVersion is the Kubernetes version of the client libraries.
const offlineKubeVersion = "v1.37.0"

func (r *Renderer) capabilities() (*chartutil.Capabilities, error) {
	caps := chartutil.DefaultCapabilities.Copy()
	if r.Catalog != nil {
		v := r.Catalog.Version
		caps.KubeVersion = chartutil.KubeVersion{Version: v.GitVersion, Major: v.Major, Minor: v.Minor}
		caps.APIVersions = r.Catalog.APIVersions
		return caps, nil
	}
	version := r.KubeVersion
	if version == "" {
		version = offlineKubeVersion
	}
	parsed, err := chartutil.ParseKubeVersion(version)
	if err != nil {
		return nil, fmt.Errorf("invalid Kubernetes version %q: %w", version, err)
	}
	caps.KubeVersion = *parsed
	caps.APIVersions = slices.Concat(caps.APIVersions, r.APIVersions)
	return caps, nil
}

// assemble sorts rendered files into notes, hooks and the manifest.
func (r *Renderer) assemble(ctx context.Context, out *Rendering, files map[string]string) error {
	var notes []string
	var docs []Document
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			if r.SubchartNotes || name == path.Join(out.chart.Name(), "templates", "NOTES.txt") {
				notes = append(notes, files[name])
			}
			continue
		}
		found, err := r.Parser.Manifest(name, files[name])
		if err != nil {
			return err
		}
		for _, doc := range found {
			doc.Source = name
			docs = append(docs, doc)
		}
	}
	out.Notes = strings.Join(notes, "\n")
	objects, hooks := splitHooks(docs)
	if r.PostRender != nil {
		manifest, err := r.PostRender(ctx, Join(objects), Join(hooks))
		if err != nil {
			return &TemplateError{Problem: "post-rendering fails", Detail: err.Error()}
		}
		if docs, err = r.Parser.Manifest("the post-renderer's output", manifest); err != nil {
			return err
		}
		objects, hooks = splitHooks(docs)
	}
	out.Manifest, out.Documents = Join(objects), objects
	return out.addHooks(hooks)
}

func splitHooks(docs []Document) (objects, hooks []Document) {
	for _, doc := range docs {
		if doc.isHook() {
			hooks = append(hooks, doc)
		} else {
			objects = append(objects, doc)
		}
	}
	return objects, hooks
}

// Join sorts documents into the order of installation and returns them as one manifest.
func Join(docs []Document) string {
	sortByKind(docs)
	var manifest strings.Builder
	written := map[[2]string]bool{}
	for _, doc := range docs {
		if key := [2]string{doc.Source, doc.Text}; !written[key] {
			written[key] = true
			manifest.WriteString("---\n" + sourcePrefix + doc.Source + "\n")
			manifest.WriteString(doc.Text)
			manifest.WriteByte('\n')
		}
	}
	return manifest.String()
}

func sortByKind(docs []Document) {
	slices.SortStableFunc(docs, func(a, b Document) int {
		return CompareKinds(kube.Text(a.Content, "kind"), kube.Text(b.Content, "kind"))
	})
}

func (out *Rendering) addHooks(docs []Document) error {
	sortByKind(docs)
	parsed := map[[2]string]*Hook{}
	for _, doc := range docs {
		key := [2]string{doc.Source, doc.Text}
		if inList := doc.top["items"] != nil; !inList || parsed[key] == nil {
			hook, err := ReadHook(doc)
			if err != nil {
				return err
			}
			if parsed[key] = hook; len(hook.Events()) > 0 {
				out.hooks = append(out.hooks, hook.stored)
			}
		}
		doc.Hook = parsed[key]
		out.Documents = append(out.Documents, doc)
	}
	return nil
}
