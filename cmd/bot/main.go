// Command bot is helmbot: it plans Helm releases on pull requests, and applies them.
package main

import (
	"os"

	"github.com/OWNER/helmbot/internal/cli"
)

// version is set by the release build.
var version = "dev"

func main() { os.Exit(cli.Main(version)) }
