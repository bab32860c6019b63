package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/secret"
)

var (
	// errReported ends a command whose output has already said what went wrong.
	errReported = errors.New("failed")
	// errChanges ends a plan with changes under --detailed-exitcode.
	errChanges = errors.New("the plan has changes")
)

// app is what the commands share.
type app struct {
	version        string
	stdin          io.Reader
	stdout, stderr io.Writer
	secrets        secret.Set
	flags          flags
	// applies is set by a command that applies the plan that it makes.
	applies bool
}

type flags struct {
	file, output, cluster, kubeconfig, cacheDir string
	labels, inputs                              []string
	drift, updateCharts                         bool
	concurrency                                 int
}

var outputFormats = []string{"text", "markdown", "json"}

// execute runs a command line, and returns its exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := newRootCommand(a)
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errChanges):
		return 2
	case !errors.Is(err, errReported):
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(a.stderr, "helmbot:", report.Line(line))
		}
	}
	return 1
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "helmbot",
		Short:         "Plan Helm releases on pull requests, and apply them",
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
		Example: `  helmbot plan                  # what would change
  helmbot apply api             # plan one release, ask, and apply it
  helmbot status -l team=shop   # what is deployed`,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(outputFormats, a.flags.output) {
				return fmt.Errorf("unknown output format %q; use text, markdown or json", a.flags.output)
			}
			if a.flags.concurrency < 0 {
				return errors.New("--concurrency must not be negative")
			}
			return nil
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addSharedFlags(root)
	root.AddCommand(
		newRunCommand(a),
		newPlanCommand(a),
		newApplyCommand(a),
		newStatusCommand(a),
		newTemplateCommand(a),
		newValidateCommand(a),
		newRollbackCommand(a),
		newUnlockCommand(a),
		withOnly(root, newInitCommand(a), "file", "output"),
		withOnly(root, newImportCommand(a), "file", "output", "kubeconfig", "cache-dir"),
		newRBACCommand(a),
		newSchemaCommand(a),
		&cobra.Command{
			Use: "version", Short: "Print helmbot's version", Args: cobra.NoArgs,
			Run: func(*cobra.Command, []string) { fmt.Fprintln(a.stdout, "helmbot", a.version) },
		},
	)
	return root
}

// withOnly lets a command have some of the shared flags. The others leave its help, and are refused.
func withOnly(root, cmd *cobra.Command, used ...string) *cobra.Command {
	var unused []string
	root.PersistentFlags().VisitAll(func(shared *pflag.Flag) {
		if !slices.Contains(used, shared.Name) && cmd.Flags().Lookup(shared.Name) == nil {
			hidden := *shared
			hidden.Hidden = true
			cmd.Flags().AddFlag(&hidden)
			unused = append(unused, shared.Name)
		}
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if i := slices.IndexFunc(unused, cmd.Flags().Changed); i >= 0 {
			return fmt.Errorf("%s has no use for --%s", cmd.Name(), unused[i])
		}
		return nil
	}
	return cmd
}

func (a *app) addSharedFlags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVarP(&a.flags.file, "file", "f", "helmbot.yaml", "the config file")
	f.StringVarP(&a.flags.output, "output", "o", "text", "text, markdown or json")
	f.StringArrayVarP(&a.flags.labels, "selector", "l", nil, "only the releases with this label: key=value or key!=value")
	f.StringVar(&a.flags.cluster, "cluster", "", "only the releases on this cluster of the config")
	f.StringVar(&a.flags.kubeconfig, "kubeconfig", "", "the kubeconfig, or a list of them (default $KUBECONFIG, then ~/.kube/config)")
	f.StringVar(&a.flags.cacheDir, "cache-dir", "", "where downloaded charts are kept (default: helmbot in the user's cache directory)")
	f.StringArrayVar(&a.flags.inputs, "input", nil, "give the config an input, as NAME=VALUE; the variable HELMBOT_INPUT_NAME does the same")
	f.BoolVar(&a.flags.drift, "drift", false, "also compare unchanged releases with the cluster; with apply, undo changes made by hand")
	f.BoolVar(&a.flags.updateCharts, "update-charts", false, "take the newest chart that each version range matches")
	f.IntVar(&a.flags.concurrency, "concurrency", 0, "how many releases to work on at once (default 32)")
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(outputFormats, cobra.ShellCompDirectiveNoFileComp))
	_ = root.MarkPersistentFlagFilename("file", "yaml", "yml")
}
