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
	"golang.org/x/term"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/report"
)

func newImportCommand(a *app) *cobra.Command {
	var running adopt.Running
	var helmfiles []string
	var everywhere bool
	cmd := &cobra.Command{
		Use:   "import [RELEASE...]",
		Short: "Add running releases, or those of a helmfile, to helmbot.yaml; writes nothing to the cluster",
		Example: `  helmbot import --namespace shop
  helmbot import --all-namespaces --cluster staging,production --source redis=https://charts.example.com
  helmbot import --helmfile helmfile.yaml
  helmbot import --helmfile staging=staging.yaml --helmfile production=production.yaml`,
		RunE: func(cmd *cobra.Command, names []string) error {
			running.Names, running.Ask = names, a.asker(cmd.Context())
			running.Secrets, running.Kubeconfig, running.CacheDir = a.secrets, a.flags.kubeconfig, a.flags.cacheDir
			if input, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(input.Fd())) { //nolint:gosec // a descriptor fits an int
				running.Confirm = running.Ask
			}
			draft, err := adopt.Open(a.flags.file)
			switch {
			case err != nil:
			case len(helmfiles) == 0 && running.Namespace == "" && !everywhere:
				err = errors.New("say what to import: --namespace, --all-namespaces or --helmfile")
			case len(helmfiles) == 0:
				err = draft.ImportRunning(cmd.Context(), running)
			case len(names) > 0:
				err = errors.New("--helmfile takes no release names; narrow it with helmfile's --selector and build")
			default:
				var files []adopt.Helmfile
				if files, err = a.readHelmfiles(helmfiles, running.Clusters); err == nil {
					err = draft.ImportHelmfiles(cmd.Context(), files, running.Screening)
				}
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
	f.StringSliceVar(&running.Clusters, "cluster", nil, "the clusters to read from, or that a helmfile's releases go to; what they share is written once")
	f.StringToStringVar(&running.Sources, "source", nil, "where a chart comes from, as CHART=URL or CHART=./path, instead of being asked")
	f.StringArrayVar(&helmfiles, "helmfile", nil, "convert this helmfile, or output of helmfile build, as FILE or CLUSTER=FILE; - is standard input")
	f.StringArrayVar(&running.Plain, "plain", nil, "a value path under which nothing is a secret")
	f.StringArrayVar(&running.Secret, "secret", nil, "a value path under which everything is a secret")
	f.BoolVar(&running.Offline, "offline", false, "download no chart, and tell its secrets by their names and forms")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces", "helmfile")
	return cmd
}

// readHelmfiles reads each FILE or CLUSTER=FILE. One that names no cluster is for each of the given ones.
func (a *app) readHelmfiles(arguments, clusters []string) (files []adopt.Helmfile, err error) {
	if len(clusters) == 0 {
		clusters = []string{""}
	}
	for _, name := range arguments {
		own := clusters
		if cluster, file, ok := strings.Cut(name, "="); ok && !strings.Contains(cluster, "/") {
			own, name = []string{cluster}, file
		}
		var file adopt.Helmfile
		if name == "-" {
			file.Data, err = io.ReadAll(a.stdin)
		} else {
			file.Data, err = os.ReadFile(name)
		}
		if err != nil {
			return nil, err
		}
		if file.Dir, err = filepath.Abs(filepath.Dir(name)); err != nil {
			return nil, err
		}
		for _, file.Cluster = range own {
			files = append(files, file)
		}
	}
	return files, nil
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
