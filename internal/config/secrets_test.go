package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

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
