// Package cli is helmbot's command line: commands, flags, wiring and exit codes.
package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/secret"
)

// Main runs the process's command line, and returns its exit code.
func Main(version string) int {
	// First of all, so that no child process inherits them.
	secrets := secret.TakeFromEnvironment()
	helm.Silence()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // rendering makes much short-lived garbage
	}
	// A second signal is ignored too: GitHub sends SIGTERM while the run is recording its state.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, secrets: secrets}
	return a.execute(ctx, os.Args[1:])
}
