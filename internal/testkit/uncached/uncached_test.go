package uncached

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResultIsNeverReused(t *testing.T) {
	t.Setenv("CGO_ENABLED", "0") // as in the main build, whose compiled packages then serve
	for range 2 {
		out, err := exec.Command("go", "test", "-vet=off", "./testdata/sample").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Regexp(t, `^ok\s+\S+/sample\s+[\d.]+s`, string(out), "a time, where a reused result has (cached)")
	}
}
