package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/OWNER/helmbot/internal/testkit/uncached"
)

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HELMBOT_BIN"); path != "" {
		return filepath.Abs(path)
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "helmbot")
	build := exec.Command("go", "build", "-o", path, "./cmd/bot")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build helmbot: %w\n%s", err, out)
	}
	return path, nil
})

// Binary returns the path of the helmbot to test: HELMBOT_BIN, or else bin/helmbot, which it builds.
// A package's TestMain calls it, and `go test` then never reuses that package's result.
func Binary() (string, error) {
	if err := uncached.Results(); err != nil {
		return "", err
	}
	return binary()
}
