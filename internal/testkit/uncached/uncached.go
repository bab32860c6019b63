// Package uncached keeps `go test` from reusing a package's result. The cache knows only the code that
// a test imports, so a test that runs a program would stay "ok" however that program changes.
package uncached

import (
	"flag"
	"testing"
)

// Results keeps this run's result out of the cache. Call it from TestMain, before the tests run.
// Outside a test it does nothing.
func Results() error {
	if !testing.Testing() {
		return nil
	}
	if !flag.Parsed() {
		flag.Parse()
	}
	// Without the log of what a test read, go test does not store its result.
	return flag.Set("test.testlogfile", "")
}
