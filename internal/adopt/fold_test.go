package adopt

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/OWNER/helmbot/internal/config"
	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

const sopsFile = "password: ENC[AES256_GCM,data:A,iv:A,tag:A,type:str]\nsops:\n  mac: ENC[AES256_GCM,data:MAC,iv:A,tag:A,type:str]\n"

// importEnvironments imports a helmfile for each cluster, with its name in place of ENV.
func importEnvironments(t *testing.T, root string, texts ...[2]string) (*config.Config, error) {
	d := open(t, root)
	var helmfiles []Helmfile
	for _, text := range texts {
		helmfiles = append(helmfiles, Helmfile{Data: []byte(strings.ReplaceAll(text[1], "ENV", text[0])), Dir: root, Cluster: text[0]})
	}
	if err := d.ImportHelmfiles(t.Context(), helmfiles, Screening{Offline: true}); err != nil {
		return nil, err
	}
	_, err := d.Save()
	return d.Config, err
}

func TestEnvironmentsAreFolded(t *testing.T) {
	root := writeTree(t, files{
		"app/Chart.yaml": appChart, "k8s/quota.yaml": "", "secrets/staging.yaml": sopsFile, "secrets/production.yaml": strings.Replace(sopsFile, "MAC", "OTHER", 1),
	})
	const shared = `helmDefaults: {kubeContext: ENV-eu}
releases:
  - {name: quotas, namespace: shop-ENV, chart: ./k8s}
  - {name: billing-ENV, namespace: shop, chart: "git::https://example.com/charts.git@charts/billing?ref=v1"}
  - name: api
    namespace: shop-ENV
    chart: ./app
    needs: [quotas]
`
	_, err := importEnvironments(t, root,
		[2]string{"staging", shared + "    secrets: [secrets/ENV.yaml]\n    values: [{image: {name: api, tag: '2'}, token: a, step: '${{ a }}'}]"},
		[2]string{"production", shared + "    secrets: [{sops: {mac: 'ENC[AES256_GCM,data:OTHER,iv:A,tag:A,type:str]'}}]\n" +
			"    atomic: true\n    values: [{image: {name: api, tag: '1'}, token: b}]"})
	require.NoError(t, err)
	assert.Equal(t, `clusters:
  staging: {context: staging-eu}
  production: {context: production-eu}
defaults:
  createNamespace: true
  clusters: [staging, production]
  namespace: shop-${{ cluster }}
releases:
  - name: quotas
    manifests: [k8s]
    wait: false
  - name: billing-${{ cluster }}
    namespace: shop
    chart: charts/billing
    repository: git+https://example.com/charts.git
    version: v1
    wait: false
  - name: api
    chart: ./app
    needs: ['shop-${{ cluster }}/quotas']
    secretFiles: ['secrets/${{ cluster }}.yaml']
    writeOnly:
      token: API_TOKEN
    valuesFiles: [values/api.yaml]
    clusters:
      staging:
        wait: false
        values:
          image: {tag: "2"}
          step: $${{ a }}
      production:
        atomic: true
        values:
          image: {tag: "1"}
`, read(t, root, "helmbot.yaml"))
	assert.Equal(t, "image:\n  name: api\n", read(t, root, "values/api.yaml"))
}

func TestFoldingKeepsEachClustersValues(t *testing.T) {
	var value *rapid.Generator[any]
	table := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "on"}), rapid.Deferred(func() *rapid.Generator[any] { return value }), 0, 2)
	value = rapid.OneOf(rapid.SampledFrom([]any{nil, "yes", true, "1", 1.0, 1e6, "${{ x }}", []any{}, []any{"ENV"}, "a-ENV", "east"}), table.AsAny())
	rapid.Check(t, func(rt *rapid.T) {
		root := writeTree(t, files{"east.yaml": "a: file", "west.yaml": "a: file", "north.yaml": "a: file", "other.yaml": "a: file"})
		var want []map[string]any
		var texts [][2]string
		for _, cluster := range []string{"east", "west", "north"} {
			values, file := table.Draw(rt, cluster), rapid.SampledFrom([]string{"", "ENV.yaml, ", "other.yaml, "}).Draw(rt, "file")
			text, err := json.Marshal(values)
			require.NoError(rt, err)
			texts = append(texts, [2]string{cluster, "releases: [{name: a, namespace: a, chart: 'oci://example.com/a', values: [" + file + string(text) + "]}]"})
			require.NoError(rt, json.Unmarshal([]byte(strings.ReplaceAll(string(text), "ENV", cluster)), &values))
			if _, set := values["a"]; file != "" && !set {
				values["a"] = "file"
			}
			want = append(want, values)
		}
		c, err := importEnvironments(t, root, texts...)
		require.NoError(rt, err)
		for i, r := range c.Releases {
			got, err := c.Values(r)
			require.NoError(rt, err)
			require.Equal(rt, want[i], got)
		}
	})
}

func TestImportGoesToTheClusterThatIsMeant(t *testing.T) {
	const app = "releases: [{name: app, namespace: shop, chart: ./app, needs: [shop/db]"
	const existing = "clusters: {east: {context: east}, west: {context: west}}\ndefaults: {wait: false, atomic: true}\n" +
		"releases: [{name: db, namespace: shop, chart: ./app, clusters: [east, west]}]"
	try := func(cluster, helmfile string) (*config.Config, error) {
		return importEnvironments(t, writeTree(t, files{"app/Chart.yaml": appChart, "helmbot.yaml": existing}), [2]string{cluster, helmfile})
	}
	c, err := try("west", app+", wait: true}]")
	require.NoError(t, err)
	added := c.Releases[2]
	assert.Equal(t, "west/shop/app", added.Key().String())
	assert.Equal(t, []config.Key{c.Releases[1].Key()}, added.DependsOn)
	assert.Equal(t, []bool{true, false}, []bool{added.Wait, added.Atomic}, "the helmfile's options come before the config's defaults")

	_, err = try("", app+"}]")
	require.ErrorContains(t, err, "give --cluster one of the clusters in helmbot.yaml: east, west")
	_, err = try("west", app+", kubeContext: east}]")
	require.ErrorContains(t, err, "its kubeContext is east, but that of cluster west is west")
	c, err = try("north", app+"}]")
	require.NoError(t, err)
	assert.Equal(t, "north", c.Clusters["north"].Context, "and not the current context")
}
