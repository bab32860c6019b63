package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/bot"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
)

func newRunCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Handle the GitHub Actions event in the environment",
		Long: "Handle the GitHub Actions event in the environment. This is what the action runs.\n\n" +
			"It reads the action's inputs from variables such as INPUT_TOKEN and INPUT_APP_ID. An input wins over its flag.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runner := github.NewRunner(a.stdout, os.Getenv)
			job, err := runner.Job()
			if err != nil {
				return err
			}
			if err = runJob(cmd.Context(), a, runner, job); err == nil {
				return nil
			}
			if !errors.Is(err, bot.ErrFailed) {
				runner.Annotate(github.Annotation{Title: "helmbot", Message: report.Line(err.Error())})
			}
			return errReported
		},
	}
}

func runJob(ctx context.Context, a *app, runner *github.Runner, job github.Job) error {
	a.secrets.Mask(runner.Mask)
	in := &inputs{runner: runner}
	credentials, opts := in.credentials(job), in.options(a)
	if err := errors.Join(in.errs...); err != nil {
		return err
	}
	api, err := github.NewClient(job.APIURL, job.Repository, credentials, runner)
	if err != nil {
		return err
	}
	if opts.TempDir, err = os.MkdirTemp(job.TempDir, "helmbot-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(opts.TempDir) }()
	if opts.Planning.Kubeconfig, err = kubeconfigPath(opts.Planning.Kubeconfig, opts.TempDir); err != nil {
		return err
	}
	return bot.Run(ctx, job, runner, api, opts)
}

// kubeconfigPath turns the input kubeconfig, which is a path or a file's content, into a path.
func kubeconfigPath(input, dir string) (string, error) {
	if strings.Contains(input, "\n") || strings.HasPrefix(input, "{") {
		path := filepath.Join(dir, "kubeconfig")
		return path, os.WriteFile(path, []byte(input), 0o600)
	}
	if _, err := os.Stat(input); input != "" && input != kube.EmptyKubeconfig && err != nil {
		// Not quoted: it may be an encoded kubeconfig.
		return "", errors.New("the input kubeconfig is neither the path of a file nor a kubeconfig's plain text")
	}
	return input, nil
}

// inputs reads the action's inputs and collects what is wrong with them.
type inputs struct {
	runner *github.Runner
	errs   []error
}

// take also removes the input from the environment, which child processes inherit.
func (in *inputs) take(name string) string {
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	value := in.runner.Input(name)
	in.errs = append(in.errs, os.Unsetenv("INPUT_"+name))
	return value
}

// notGiven is action.yml's default for the input kubeconfig. It tells a workflow that leaves the input out
// from one that passes a secret which does not exist, and which GitHub turns into an empty string.
const notGiven = "(the runner's)"

func (in *inputs) kubeconfig(flag string) string {
	_, given := os.LookupEnv("INPUT_KUBECONFIG")
	switch value := in.take("kubeconfig"); {
	case !given || value == notGiven:
		return flag
	case value == "":
		return cmp.Or(flag, kube.EmptyKubeconfig)
	default:
		return value
	}
}

func (in *inputs) boolean(name string, fallback bool) bool {
	text := cmp.Or(in.take(name), strconv.FormatBool(fallback))
	value, err := strconv.ParseBool(text)
	if err != nil {
		in.errs = append(in.errs, fmt.Errorf("the input %s is %q; it must be true or false", name, text))
	}
	return value
}

func (in *inputs) number(name string, fallback int) int {
	text := cmp.Or(in.take(name), strconv.Itoa(fallback))
	value, err := strconv.Atoi(text)
	if err != nil || value < 0 {
		in.errs = append(in.errs, fmt.Errorf("the input %s is %q; it must be a whole number", name, text))
	}
	return value
}

func (in *inputs) credentials(job github.Job) github.Credentials {
	c := github.Credentials{
		Token: in.take("token"), Login: in.take("bot-login"),
		AppID: int64(in.number("app-id", 0)), PrivateKey: in.take("private-key"),
	}
	switch {
	case c.PrivateKey == "" && job.Event.Pull.Untrusted():
		c.AppID = 0 // GitHub withholds the key. The workflow's token is enough to say "not planned".
	case (c.AppID == 0) != (c.PrivateKey == ""):
		in.errs = append(in.errs, errors.New("the inputs app-id and private-key go together, and one is empty"))
	}
	return c
}

func (in *inputs) options(a *app) bot.Options {
	opts := bot.Options{
		Config:            path.Clean(filepath.ToSlash(cmp.Or(in.take("config"), a.flags.file))),
		Cluster:           cmp.Or(in.take("cluster"), a.flags.cluster),
		Name:              in.take("name"),
		Mode:              bot.Mode(cmp.Or(in.take("mode"), string(bot.ModeAll))),
		Releases:          strings.Fields(strings.ReplaceAll(in.take("releases"), ",", " ")),
		Commit:            in.take("commit"),
		RecordDeployments: in.boolean("deployments", true),
		Planning: plan.Options{
			Secrets:      a.secrets,
			Kubeconfig:   in.kubeconfig(a.flags.kubeconfig),
			CacheDir:     cmp.Or(in.take("cache-dir"), a.flags.cacheDir),
			Drift:        in.boolean("drift", a.flags.drift),
			UpdateCharts: in.boolean("update-charts", a.flags.updateCharts),
			Concurrency:  in.number("concurrency", a.flags.concurrency),
		},
	}
	given, err := a.jobInputs(strings.Split(in.take("inputs"), "\n")...)
	opts.Planning.Inputs.Values, in.errs = given, append(in.errs, err)
	if !slices.Contains([]bot.Mode{bot.ModeAll, bot.ModePlan, bot.ModeApply, bot.ModeDetect, bot.ModeQueue}, opts.Mode) {
		in.errs = append(in.errs, fmt.Errorf("the input mode is %q; it must be all, plan, apply, detect or queue", opts.Mode))
	}
	if !filepath.IsLocal(opts.Config) {
		in.errs = append(in.errs, fmt.Errorf("the config %q must be a path from the repository's root", opts.Config))
	}
	if len(a.flags.labels) > 0 {
		in.errs = append(in.errs, errors.New("run takes no label selector; use one job per cluster or per config"))
	}
	return opts
}
