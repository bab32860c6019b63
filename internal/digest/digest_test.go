package digest

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

// Deployed releases hold digests. If these change, every release shows a false change after an upgrade of helmbot.
func TestStoredDigestsNeverChange(t *testing.T) {
	assert.Equal(t, "2bf49f449b70d4dd3f4efabcbc041d85", Of(map[string]any{"a": []any{1.0, int64(1), "1", nil, true}}, []string{"x"}))
}

func values(depth int) *rapid.Generator[any] {
	leaf := rapid.SampledFrom([]any{"", "1", "[", `"1:a`, 1.0, int64(1), true, nil})
	if depth == 0 {
		return leaf
	}
	return rapid.OneOf(leaf, rapid.SliceOfN(values(depth-1), 0, 2).AsAny(),
		rapid.MapOfN(rapid.SampledFrom([]string{"", "a", "1"}), values(depth-1), 0, 2).AsAny())
}

func TestDigestsDifferJustWhenValuesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := values(2).Draw(t, "a"), values(2).Draw(t, "b")
		require.Equal(t, reflect.DeepEqual(a, b), Of(a) == Of(b))
	})
}
