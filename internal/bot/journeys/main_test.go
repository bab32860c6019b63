package journeys

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/OWNER/helmbot/internal/testkit"
)

var (
	update = flag.Bool("update", false, "rewrite the expected comments in the scripts")

	// One control plane serves all tests. Each has its own namespaces and repository.
	cluster *testkit.Cluster
	binary  string
	api     *description
)

func TestMain(m *testing.M) {
	// Much of the time goes to waiting out retries, so more tests than cores pay off.
	err := flag.Set("test.parallel", "8")
	if err == nil {
		err = run(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if api, err = loadDescription(); err != nil {
		return err
	}
	if binary, err = testkit.Binary(); err != nil {
		return err
	}
	if cluster, err = testkit.StartCluster(); err != nil {
		return err
	}
	m.Run()
	return cluster.Stop()
}
