package helm

import (
	"encoding/json"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// ChartText returns the templates, file names and default values of the chart and its subcharts. It
// is public, like all of a chart.
func (r *Renderer) ChartText() []string {
	var texts []string
	var add func(c *chart.Chart)
	add = func(c *chart.Chart) {
		defaults, _ := json.Marshal(c.Values) // they were parsed from YAML
		texts = append(append(texts, string(defaults)), templateText(c)...)
		for _, sub := range c.Dependencies() {
			add(sub)
		}
	}
	add(r.Chart.Clone())
	return texts
}

// ChartText returns the templates and file names of the revision's chart. Its default values are left
// out: `helm upgrade --reuse-values` stores the user's values among them.
func (r *Revision) ChartText() []string {
	texts := templateText(r.release.Chart)
	for line := range strings.Lines(r.release.Manifest) { // all that is stored of the subcharts
		if strings.HasPrefix(line, sourcePrefix) {
			texts = append(texts, line)
		}
	}
	return texts
}

func templateText(c *chart.Chart) []string {
	texts := []string{c.Name()}
	for _, f := range slices.Concat(c.Templates, c.Files) {
		if f != nil {
			texts = append(texts, f.Name)
		}
	}
	for _, f := range c.Templates {
		if f != nil {
			texts = append(texts, string(f.Data))
		}
	}
	return texts
}

// CRDs returns what is stored of the revision's crds directories: the root chart's, and no subchart's.
func (r *Revision) CRDs(p *Parser) []Document {
	var docs []Document
	for _, crd := range r.release.Chart.CRDObjects() {
		found, _ := p.Manifest(crd.Filename, string(crd.File.Data)) // what cannot be read was not installed
		docs = append(docs, found...)
	}
	return docs
}
