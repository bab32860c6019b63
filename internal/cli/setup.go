package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/git"
	"github.com/OWNER/helmbot/internal/plan"
)

func (a *app) loadConfig() (*config.Config, error) {
	file, err := filepath.Abs(a.flags.file)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; write one with `helmbot init`, or name another with -f", a.flags.file)
	}
	root, err := config.FindRoot(file)
	if err != nil {
		return nil, err
	}
	return config.Load(root, file)
}

// plannerOptions reads the config, and finds out which repository and commit it is from.
func (a *app) plannerOptions(ctx context.Context) (plan.Options, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return plan.Options{}, err
	}
	flagged := config.Inputs{}
	if err := cmp.Or(flagged.Add(a.flags.inputs...), cfg.CheckInputs(flagged)); err != nil {
		return plan.Options{}, err
	}
	inputs, err := a.jobInputs()
	if err != nil {
		return plan.Options{}, err
	}
	repository, commit := git.Describe(ctx, cfg.Root)
	olderThan := func(ctx context.Context, other string) (bool, error) {
		return git.KnowsAncestor(ctx, cfg.Root, commit, other), nil
	}
	return plan.Options{
		Inputs: plan.JobInputs{Values: inputs, Commit: commit, OlderThan: olderThan},
		Config: cfg, Secrets: a.secrets, Applies: a.applies, Kubeconfig: a.flags.kubeconfig, CacheDir: a.flags.cacheDir,
		Origin: plan.Origin{Repository: repository, Commit: commit},
		Drift:  a.flags.drift, UpdateCharts: a.flags.updateCharts, Concurrency: a.flags.concurrency,
	}, nil
}

// jobInputs reads the inputs from the environment, then from the flags, then from more assignments. The last wins.
func (a *app) jobInputs(more ...string) (config.Inputs, error) {
	inputs, err := config.InputsFromEnvironment(os.Environ())
	return inputs, cmp.Or(err, inputs.Add(slices.Concat(a.flags.inputs, more)...))
}

// selectReleases returns a planner, and the releases that the arguments and flags name.
func (a *app) selectReleases(ctx context.Context, names []string) (*plan.Planner, []*config.Release, error) {
	options, err := a.plannerOptions(ctx)
	if err != nil {
		return nil, nil, err
	}
	releases, err := options.Config.Select(names, a.flags.labels, a.flags.cluster)
	return plan.New(options), releases, err
}

func (a *app) selectOne(ctx context.Context, name string) (*plan.Planner, *config.Release, error) {
	planner, releases, err := a.selectReleases(ctx, []string{name})
	if err != nil {
		return nil, nil, err
	}
	if len(releases) != 1 {
		return nil, nil, fmt.Errorf("%s names %d releases; write it as CLUSTER/NAMESPACE/NAME", name, len(releases))
	}
	return planner, releases[0], nil
}

func (a *app) applyOptions() apply.Options {
	holder := "helmbot"
	if u, err := user.Current(); err == nil {
		holder = u.Username
	}
	host, _ := os.Hostname() // it only helps a person find the run
	options := apply.Options{Holder: fmt.Sprintf("%s@%s (pid %d)", holder, host, os.Getpid()), Progress: a.progress()}
	if isTerminal(a.stderr) {
		options.HookLogs = plainLines{a.stderr}
	}
	return options
}

func (a *app) completeReleases(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if cfg, err := a.loadConfig(); err == nil {
		for _, r := range cfg.Releases {
			if !slices.Contains(args, r.Name) && !slices.Contains(names, r.Name) {
				names = append(names, r.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
