package plan

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/digest"
	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

// Deployed releases hold digests, and objects rendered from stand-ins. If these change, every release
// shows a false change after an upgrade of helmbot.
func TestStoredValuesNeverChange(t *testing.T) {
	assert.Equal(t, "2bf49f449b70d4dd3f4efabcbc041d85", digest.Of(map[string]any{"a": []any{1.0, int64(1), "1", nil, true}}, []string{"x"}))
	assert.Equal(t, "aGlnYm5ia2ttcmFkdG93b3dweHhpbXd4", standIn("db.password", false))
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
		require.Equal(t, diff.Equal(a, b), digest.Of(a) == digest.Of(b))
	})
}

func TestStandInsFitCommonShapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.String().Draw(t, "id")
		for _, other := range []bool{false, true} {
			require.Regexp(t, `^[A-Za-z][A-Za-z0-9]{31,}$`, standIn(id, other))
			decoded, err := base64.StdEncoding.DecodeString(standIn(id, other))
			require.NoError(t, err)
			require.Regexp(t, `^[A-Za-z]+$`, string(decoded))
		}
		require.NotEqual(t, standIn(id, false)[0], standIn(id, true)[0])
		require.NotEqual(t, id, vary(id, rapid.Bool().Draw(t, "gentle")))
	})
}

func TestVaryKeepsAnExamplesShape(t *testing.T) {
	var varied map[string]any
	require.NoError(t, json.Unmarshal([]byte(vary(`{"type": "a\nb", "port": 90, "inner": {"key": "z"}}`, false)), &varied))
	assert.Equal(t, map[string]any{"type": "b\nc", "port": 11.0, "inner": map[string]any{"key": "g"}}, varied)
	assert.Equal(t, "USER=b\nPASS=c", vary("USER=a\nPASS=b", false))
	assert.Equal(t, "postgres://db/apq", vary("postgres://db/app", true))
}

func TestKnownPartCutsAtASecretKey(t *testing.T) {
	public := map[string]any{"data": map[string]any{"tls.crt": "x"}, "list": []any{map[string]any{"name": "x"}}}
	for field, want := range map[string]string{
		"data[tls.crt]": "data[tls.crt]", "data[hunter2]": "data", "data.hunter2.x": "data", "list[0].name": "list[0].name", "data[123456]": "data", "": "",
	} {
		assert.Equal(t, want, knownPart(field, public))
	}
}
