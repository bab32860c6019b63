// Package e2e runs the real binary's commands against a real API server.
package e2e

import (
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
	var err error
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
