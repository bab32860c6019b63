package charts

import (
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// TemplateText returns the text of all templates, those of subcharts included, for searching.
func (c *Chart) TemplateText() string {
	var text strings.Builder
	for pending := []*chart.Chart{c.Clone()}; len(pending) > 0; pending = append(pending[1:], pending[0].Dependencies()...) {
		for _, template := range pending[0].Templates {
			text.Write(template.Data)
			text.WriteByte('\n')
		}
	}
	return text.String()
}
