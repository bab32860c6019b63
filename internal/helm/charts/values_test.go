package charts

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/strvals"
	"pgregory.net/rapid"

	"github.com/OWNER/helmbot/internal/config"
)

// The config package may not import Helm, so its reading of set is compared with Helm's here.
func TestSetAgreesWithHelm(t *testing.T) {
	flags := map[string]func(string) (map[string]any, error){"auto": strvals.Parse, "string": strvals.ParseString, "literal": strvals.ParseLiteral}
	const word = `(True|false|NULL|0|[-+]?[0-9]{1,20}|([a1 .=]|\\[,{}\\a]){1,5})`
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]string{"auto", "string", "literal"}).Draw(t, "type")
		name := rapid.StringMatching(`[ab](\[[0-2]\]){0,2}(\.[ab](\[[0-2]\])?){0,2}`).Draw(t, "name")
		value := rapid.StringMatching(word+`|\{`+word+`(,`+word+`)*\}`).Draw(t, "value")
		want, err := flags[kind](name + "=" + value)
		require.NoError(t, err)

		cfg, err := config.Parse(".", "helmbot.yaml",
			fmt.Appendf(nil, "releases: [{name: a, namespace: a, chart: ./a, set: [{name: %q, value: %q, type: %s}]}]", name, value, kind))
		require.NoError(t, err)
		got, err := cfg.Values(cfg.Releases[0])
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
