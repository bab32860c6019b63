package render

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

// Deployed releases hold objects rendered from stand-ins. If these change, every release
// shows a false change after an upgrade of helmbot.
func TestStoredValuesNeverChange(t *testing.T) {
	assert.Equal(t, "aGlnYm5ia2ttcmFkdG93b3dweHhpbXd4", standIn("db.password", false))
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
