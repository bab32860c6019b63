// Command bot is helmbot: it plans Helm releases on pull requests, and applies them.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
)

// version is set by the release build.
var version = "dev"

func main() {
	// First of all, so that no child process inherits them.
	secrets := config.TakeSecrets()
	helm.Silence()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // rendering makes much short-lived garbage
	}
	// A second signal is ignored too: GitHub sends SIGTERM while the run is recording its state.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := (&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, secrets: secrets}).execute(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}
