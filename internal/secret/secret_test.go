package secret

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestTakeFromEnvironment(t *testing.T) {
	t.Setenv(Prefix+"A", "a=b\nc")
	t.Setenv(Prefix+"EMPTY", "")
	secrets := TakeFromEnvironment()

	assert.Equal(t, "a=b\nc", secrets.Get("A").Reveal())
	assert.True(t, secrets.Passed("EMPTY"))
	assert.True(t, secrets.Empty("EMPTY"))
	assert.False(t, secrets.Passed("OTHER"))
	var masked []string
	secrets.Mask(func(value string) { masked = append(masked, value) })
	assert.Equal(t, []string{"a=b\nc"}, masked)
	_, left := os.LookupEnv(Prefix + "A")
	assert.False(t, left, "a child process would inherit it")
}

func TestSealedValuesNeverPrint(t *testing.T) {
	sealed := Seal(map[string]any{"password": "hunter2"})
	holder := struct {
		Exported Sealed[map[string]any]
		hidden   Sealed[map[string]any]
		set      Set
	}{sealed, sealed, NewSet(map[string]string{"A": "hunter2"})}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		assert.Equal(t, Label, fmt.Sprintf(verb, sealed))
		assert.NotContains(t, fmt.Sprintf(verb, holder), "hunter2")
	}
	asJSON, err := json.Marshal(holder)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Exported": "(sensitive)"}`, string(asJSON))
	asYAML, err := yaml.Marshal(holder)
	require.NoError(t, err)
	assert.Equal(t, "exported: (sensitive)\n", string(asYAML))
	assert.Nil(t, Sealed[map[string]any]{}.Reveal())
}
