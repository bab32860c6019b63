// Package e2e runs the real binary's commands against a real control plane.
package e2e

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/OWNER/helmbot/internal/testkit"
)

var (
	cluster *testkit.Cluster
	binary  string
)

func TestMain(m *testing.M) {
	// Much of the time goes to waiting for controllers, so more tests than cores pay off.
	err := flag.Set("test.parallel", "8")
	if err != nil {
		log.Fatal(err)
	}
	if binary, err = testkit.Binary(); err != nil {
		log.Fatal(err)
	}
	if cluster, err = testkit.StartCluster(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}
