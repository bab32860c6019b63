package charts

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	yaml3 "go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestOutlineAgreesWithTheParser(t *testing.T) {
	prose := rapid.SampledFrom([]string{
		"", "plain", "version: 9.9.9", "a\nversion: 9.9.9\n- version: 8.8.8\n\n# b\nentries:\n", strings.Repeat("long version: 7.0.0 - ", 12),
	})
	versions := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"1.0.0", "1.1.0", "1.2", "v2.0.0", "2.1.0+a", "3.0.0-rc.1"}), 1, 6, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		file := repo.NewIndexFile()
		for _, name := range []string{"a", "a-b", "c"} {
			for _, version := range versions.Draw(t, "versions") {
				file.Entries[name] = append(file.Entries[name], &repo.ChartVersion{URLs: []string{name + version}, Metadata: &chart.Metadata{
					Name: name, Version: version, Description: prose.Draw(t, "description"),
					Annotations:  map[string]string{"version": "6.0.0", "changes": prose.Draw(t, "changes")},
					Dependencies: []*chart.Dependency{{Name: "dependency", Version: "5.0.0"}},
				}})
			}
		}
		data, err := yaml.Marshal(file)
		require.NoError(t, err)
		if rapid.Bool().Draw(t, "indented lists") {
			var document yaml3.Node
			require.NoError(t, yaml3.Unmarshal(data, &document))
			data, err = yaml3.Marshal(&document)
			require.NoError(t, err)
		}
		req := request{
			chart: rapid.SampledFrom([]string{"a", "a-b", "c", "d"}).Draw(t, "chart"), devel: rapid.Bool().Draw(t, "devel"),
			version: rapid.SampledFrom([]string{"", "^1", "2.0.0", "9.9.9"}).Draw(t, "want"),
		}
		x := newIndex(data)
		want, err := (&index{parsed: x.parsed}).find(req)
		got, found := x.findInOutline(req)
		require.Equal(t, err == nil, found)
		require.Equal(t, want, got)
	})
}

func TestIndexesInOtherLayouts(t *testing.T) {
	want := listing{Version: "2.0.0", URLs: []string{"new.tgz"}}
	asJSON, err := json.MarshalIndent(map[string]any{"entries": map[string][]listing{"app": {want}}}, "", "\t")
	require.NoError(t, err)
	const old = "apiVersion: v1\nentries:\n  app:\n  - version: 1.0.0\n    urls: &urls [new.tgz]\n"
	for name, text := range map[string]string{
		"JSON":         string(asJSON),
		"CRLF":         strings.ReplaceAll(old+"  - version: 2.0.0\n    urls: [new.tgz]\n", "\n", "\r\n"),
		"flow":         old + "  - {version: 2.0.0, urls: [new.tgz]}\n",
		"alias":        old + "  - version: 2.0.0\n    urls: *urls\n",
		"comment":      old + "  - version: 2.0.0 # new\n    urls: [new.tgz]\n",
		"lone dash":    old + "  -\n    version: 2.0.0\n    urls: [new.tgz]\n",
		"wide dash":    old + "  -   urls: [new.tgz]\n      version: 2.0.0\n",
		"without URLs": old + "  - version: 2.0.0\n    urls: [new.tgz]\n  - version: 3.0.0\n",
	} {
		got, err := newIndex([]byte(text)).find(request{chart: "app"})
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func BenchmarkIndexOf20MB(b *testing.B) {
	var text strings.Builder
	text.WriteString("apiVersion: v1\nentries:\n")
	for name := range 100 {
		fmt.Fprintf(&text, "  chart%d:\n", name)
		for version := range 200 {
			fmt.Fprintf(&text, "  - apiVersion: v2\n    keywords:\n%s    urls:\n    - a.tgz\n    version: 1.%d.0\n",
				strings.Repeat("    - one keyword of several\n", 33), version)
		}
	}
	data := []byte(text.String())
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		x := newIndex(data)
		x.parsed = func() (map[string][]listing, error) { return nil, errors.New("the whole index was parsed") }
		for name := range 50 {
			_, err := x.find(request{chart: fmt.Sprint("chart", name), version: "^1"})
			require.NoError(b, err)
		}
	}
}
