package sample

import (
	"log"
	"testing"

	"github.com/OWNER/helmbot/internal/testkit/uncached"
)

func TestMain(m *testing.M) {
	if err := uncached.Results(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func TestPasses(t *testing.T) { t.Log("ran") }
