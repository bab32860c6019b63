package charts

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// violations returns "path keyword: message" for each.
func (c *checkout) violations(release, text string) ([]string, error) {
	loaded := c.load(release)
	values, err := chartutil.ReadValues([]byte(text))
	require.NoError(c, err)
	processed := loaded.Clone()
	require.NoError(c, chartutil.ProcessDependenciesWithMerge(processed, values))
	coalesced, err := chartutil.CoalesceValues(processed, values)
	require.NoError(c, err)

	violations, err := loaded.Validate(c.Context(), processed, coalesced)
	var lines []string
	for _, v := range violations {
		lines = append(lines, fmt.Sprintf("%s %s: %s", v.Path, v.Keyword, v.Message))
	}
	return lines, err
}

func TestViolationsNeverQuoteValues(t *testing.T) {
	c := newCheckout(t, files{
		"a/Chart.yaml": chartYAML("a", "name: db, version: 1.0.0, alias: store, condition: store.enabled"),
		"a/values.schema.json": `{"$schema": "http://json-schema.org/draft-07/schema#", "required": ["image"], "properties": {
			"a": {"pattern": "^x", "minLength": 20, "format": "ipv4"}, "b": {"enum": ["x", 1]}, "c": {"maximum": 1.5},
			"d": {"items": {"properties": {"0": {"type": "integer"}}, "additionalProperties": false}},
			"e": {"anyOf": [{"const": "x"}, {"maxLength": 2}]}, "f": {"uniqueItems": true}, "g": {"minLength": 20, "pattern": "^x"}}}`,
		"a/charts/db/Chart.yaml":         chartYAML("db"),
		"a/charts/db/values.schema.json": `{"properties": {"port": {"minimum": 1024}}}`,
	})
	got, err := c.violations("chart: ./a",
		`{a: hunter2, b: hunter2, c: 7, d: [{"0": hunter2, x: 1}], e: hunter2, f: [hunter2, hunter2], g: hunter2, store: {port: 7}}`)
	require.NoError(t, err)
	assert.Equal(t, []string{
		" required: must have image",
		"a format: must have the format ipv4",
		`b enum: must be one of ["x",1]`,
		"c maximum: must be at most 1.5",
		"d[0] additionalProperties: must not have x",
		"d[0].0 type: must be of type integer, not string",
		`e const: must be "x", or take another form that the schema allows`,
		"e maxLength: must have at most 2 characters, or take another form that the schema allows",
		`f uniqueItems: breaks the schema's "uniqueItems" rule`,
		"g minLength: must have at least 20 characters",
		"g pattern: must match the pattern ^x",
		"store.port minimum: must be at least 1024",
	}, got)

	got, err = c.violations("chart: ./a", "{image: x, store: {enabled: false, port: 7}}")
	require.NoError(t, err)
	assert.Empty(t, got, "a disabled subchart's schema does not count")
}

func TestSchemaRefsAreConfined(t *testing.T) {
	const needsB = `{"required": ["b"]}`
	allowed, other := newRepository(t, chartserver.Options{}), newRepository(t, chartserver.Options{})
	allowed.Put("b.json", []byte(needsB))
	allowed.Handle("moved.json", http.RedirectHandler(other.URL+"/b.json", http.StatusFound))
	outside := filepath.Join(newCheckout(t, files{"b.json": needsB}).root, "b.json")

	c := newCheckout(t, files{"a/Chart.yaml": chartYAML("a"), "a/schemas/b.json": needsB, "b.json": needsB})
	c.symlink("link.json", outside)
	c.top = "schemaHosts: ['" + strings.TrimPrefix(allowed.URL, "http://") + "']"
	for ref, want := range map[string]string{
		"schemas/b.json": "", "../b.json": "", allowed.URL + "/b.json": "",
		"../../b.json": "outside the repository", "file://" + outside: "outside the repository", "../link.json": "outside the repository",
		other.URL + "/b.json": "not listed under schemaHosts", allowed.URL + "/moved.json": "not listed under schemaHosts",
	} {
		c.write(files{"a/values.schema.json": fmt.Sprintf(`{"$ref": %q}`, ref)})
		got, err := c.violations("chart: ./a", "a: 1")
		if want != "" {
			require.ErrorContains(t, err, want, ref)
		} else {
			require.NoError(t, err, ref)
			assert.Equal(t, []string{" required: must have b"}, got, ref)
		}
		_, _, err = c.load("chart: ./a").Lint(nil, "ns", "")
		require.NoError(t, err)
	}
	assert.Empty(t, other.Requests())

	c.write(files{"a.tgz": string(chartserver.NewChart("a", "1.0.0", files{"values.schema.json": `{"$ref": "b.json"}`}).Archive)})
	_, err := c.violations("chart: ./a.tgz", "a: 1")
	require.ErrorContains(t, err, "the chart has no such file")
}

func TestLint(t *testing.T) {
	loaded := newCheckout(t, files{
		"a/Chart.yaml":       chartYAML("a", "name: lib, version: 1.0.0, repository: 'file://../lib'"),
		"a/.helmignore":      "charts/",
		"a/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ include \"name\" . }}\n",
		"lib/Chart.yaml":     chartYAML("lib"), "lib/templates/_name.tpl": `{{ define "name" }}{{ .Values.name }}{{ end }}`,
	}).load("chart: ./a")
	for name, want := range map[string][2]int{"good": {0, 0}, "Not_A_Name": {0, 1}, "a: b: c": {1, 0}} {
		errs, warnings, err := loaded.Lint(map[string]any{"name": name}, "ns", "v1.34.0")
		require.NoError(t, err)
		assert.Equal(t, want, [2]int{len(errs), len(warnings)}, "%s: %v %v", name, errs, warnings)
	}
}
