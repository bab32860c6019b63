package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/report"
)

func newImportCommand(a *app) *cobra.Command {
	var running adopt.Running
	var helmfile string
	var everywhere bool
	cmd := &cobra.Command{
		Use:   "import [RELEASE...]",
		Short: "Add running releases, or those of a helmfile, to helmbot.yaml; writes nothing to the cluster",
		Example: `  helmbot import --namespace shop
  helmbot import --all-namespaces --source redis=https://charts.example.com
  helmbot import --helmfile helmfile.yaml
  helmfile build --embed-values | helmbot import --helmfile -`,
		RunE: func(cmd *cobra.Command, names []string) error {
			draft, err := adopt.Open(a.flags.file)
			switch {
			case err != nil:
			case helmfile == "" && running.Namespace == "" && !everywhere:
				err = errors.New("say what to import: --namespace, --all-namespaces or --helmfile")
			case helmfile == "":
				running.Names, running.Ask, running.Secrets = names, a.asker(cmd.Context()), a.secrets
				running.Cluster, running.Kubeconfig, running.CacheDir = a.flags.cluster, a.flags.kubeconfig, a.flags.cacheDir
				err = draft.ImportRunning(cmd.Context(), running)
			case len(names) > 0:
				err = errors.New("--helmfile takes no release names; narrow it with helmfile's --selector and build")
			default:
				err = a.importHelmfile(draft, helmfile)
			}
			if err != nil {
				return err
			}
			return a.saveImport(draft)
		},
	}
	f := cmd.Flags()
	f.StringVarP(&running.Namespace, "namespace", "n", "", "import the releases running in this namespace")
	f.BoolVarP(&everywhere, "all-namespaces", "A", false, "import the releases running in any namespace")
	f.StringToStringVar(&running.Sources, "source", nil, "where a chart comes from, as CHART=URL or CHART=./path, instead of being asked")
	f.StringVar(&helmfile, "helmfile", "", "convert this helmfile, or output of helmfile build; - is standard input")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces", "helmfile")
	return cmd
}

func (a *app) importHelmfile(draft *adopt.Draft, file string) error {
	read := func() ([]byte, error) { return os.ReadFile(file) }
	if file == "-" {
		read = func() ([]byte, error) { return io.ReadAll(a.stdin) }
	}
	data, err := read()
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return err
	}
	return draft.ImportHelmfile(data, dir)
}

func (a *app) saveImport(draft *adopt.Draft) error {
	outcome, err := draft.Save()
	if err != nil {
		return err
	}
	if err := a.printOutcome(outcome); err != nil {
		return err
	}
	if len(draft.Config.Releases) == 0 {
		return errors.New("no release could be imported")
	}
	return nil
}

// asker returns a function that asks questions. The answer is empty at the end of the input, or after an interrupt.
func (a *app) asker(ctx context.Context) func(question string) string {
	input := bufio.NewReader(a.stdin)
	return func(question string) string {
		if ctx.Err() != nil {
			return ""
		}
		fmt.Fprint(a.stderr, report.Line(question)+": ")
		answered := make(chan string, 1)
		go func() {
			line, _ := input.ReadString('\n') // What was read is the answer.
			answered <- line
		}()
		var line string
		select {
		case line = <-answered:
		case <-ctx.Done():
		}
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprintln(a.stderr)
		}
		return strings.TrimSpace(line)
	}
}
