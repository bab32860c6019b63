package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

// The files in testdata/format1 were written by the first version of helmbot. They must never be
// regenerated: they stand for what users have stored.
func TestFormat1StillOpens(t *testing.T) {
	r := newRepo(t)
	r.ns = "format1"
	require.NoError(t, os.CopyFS(r.dir, os.DirFS("testdata/format1")))
	r.create("{apiVersion: v1, kind: Namespace, metadata: {name: format1}}")
	for _, name := range []string{"record.yaml", "object.yaml"} {
		data, err := os.ReadFile("testdata/format1/" + name)
		require.NoError(t, err)
		r.create(string(data))
	}
	r.secret("PW", hunter)
	r.settled()
	assert.Equal(t, "Password: (sensitive)\n", r.json(0, "status").Releases[0].Metadata.Notes)

	applied := r.json(0, "apply", "-f", "next.yaml", "--plan", "plan.json").Releases[0]
	assert.Equal(t, result.Applied, applied.Result)
	assert.Equal(t, "@@ data.color @@\n- color: red\n+ color: blue\n", applied.Objects[0].Diff)
}
