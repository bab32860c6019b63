package config

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTakeSecrets(t *testing.T) {
	const value = " {a=b,\\c\n"
	t.Setenv("HELMBOT_SECRET_A", value)
	t.Setenv("HELMBOT_SECRET_EMPTY", "")
	t.Setenv("OTHER", "x")
	secrets := TakeSecrets()

	got, _ := secrets.Get("A")
	assert.Equal(t, value, got)
	_, set := secrets.Get("EMPTY")
	assert.True(t, set)
	_, set = secrets.Get("OTHER")
	assert.False(t, set)
	assert.Equal(t, []string{value}, secrets.Values())
	assert.Empty(t, os.Getenv("HELMBOT_SECRET_A"))
	assert.Empty(t, Secrets{}.Values())
}

func TestSecretsDoNotPrint(t *testing.T) {
	secrets := NewSecrets(map[string]string{"A": "hunter2"})
	holder := struct{ Open, closed Secrets }{secrets, secrets}
	data, err := json.Marshal(holder)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", holder, holder, &holder, data), "hunter2")
}

func TestSharedSecretConflicts(t *testing.T) {
	const own, shared = " writeOnly: {a: A}", " writeOnly: {a: {secret: A, shared: true}}"
	for _, tt := range []struct {
		name, text string
		conflicts  int
	}{
		{"one cluster", fleet("eu/a/x"+own, "eu/a/y"+own, "us/a/z"), 0},
		{"two clusters", fleet("eu/a/x"+own, "us/a/x"+own, "us/a/z"), 2},
		{"one entry shared", fleet("eu/a/x"+shared, "us/a/x"+own), 2},
		{"all shared", fleet("eu/a/x"+shared, "us/a/x"+shared), 0},
		{"one absent", fleet("eu/a/x"+own, "us/a/x"+own+", state: absent"), 0},
	} {
		conflicts := SharedSecretConflicts(mustParse(t, tt.text).Releases)
		assert.Len(t, conflicts, tt.conflicts, tt.name)
		for _, err := range conflicts {
			assert.ErrorContains(t, err, "secret A would go to clusters eu and us")
		}
	}
}
