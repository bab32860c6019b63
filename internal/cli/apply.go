package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func newApplyCommand(a *app) *cobra.Command {
	var yes bool
	var saved string
	cmd := &cobra.Command{
		Use:   "apply [RELEASE...]",
		Short: "Plan, ask, and apply",
		Example: `  HELMBOT_SECRET_DB_PASSWORD=... helmbot apply
  helmbot apply --yes -l team=shop
  helmbot apply --plan plan.json
  helmbot apply --drift api     # undo changes made by hand`,
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, names []string) error {
			if saved != "" {
				return a.applySaved(cmd.Context(), saved, names)
			}
			return a.apply(cmd.Context(), names, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&saved, "plan", "", "apply the plan in this file, or refuse if its inputs or a deployed revision have moved")
	return cmd
}

func (a *app) apply(ctx context.Context, names []string, yes bool) error {
	a.applies = true
	planner, releases, err := a.selectReleases(ctx, names)
	if err != nil {
		return err
	}
	planned, options := a.plan(ctx, planner, releases), a.applyOptions()
	if !yes && slices.ContainsFunc(planned.Releases, func(r *result.Release) bool { return r.Changed() && len(r.Errors) == 0 }) {
		if err := report.Text(a.stderr, planned, useColor(a.stderr)); err != nil {
			return err
		}
		if err := a.confirm(ctx); err != nil {
			return err
		}
		options.Reviewed = apply.ReviewAll(planned)
	}
	return a.print(apply.Run(ctx, planner, planned, options))
}

func (a *app) confirm(ctx context.Context) error {
	fmt.Fprint(a.stderr, "\nApply these changes? Type yes to go on: ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer == "yes" || answer == "y" {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(a.stderr)
	return errors.New("nothing was applied; answer yes, or pass --yes")
}

// applySaved plans the saved plan's releases again, with its charts, and applies those that come out the same.
func (a *app) applySaved(ctx context.Context, file string, names []string) error {
	saved, err := apply.Open(file)
	if err != nil {
		return err
	}
	options, err := a.plannerOptions(ctx)
	if err != nil {
		return err
	}
	options.Drift, options.UpdateCharts, options.Pins = saved.Drift, saved.UpdateCharts, plan.Pins(saved.Plan)
	options.Inputs.Saved = plan.SavedInputs(saved.Plan)
	for _, r := range saved.Releases {
		if r.Changed() && options.Config.Release(r.Key()) == nil {
			return fmt.Errorf("since the plan, release %s has left the config; plan again", nameOf(r.Key()))
		}
	}
	releases, err := options.Config.Select(names, a.flags.labels, a.flags.cluster)
	if err != nil {
		return err
	}
	run := a.applyOptions()
	run.Reviewed = apply.ReviewAll(saved.Plan)
	if len(names) == 0 { // one that is named and was not planned is refused instead
		releases = slices.DeleteFunc(slices.Clone(releases), func(r *config.Release) bool {
			_, planned := run.Reviewed[r.Key()]
			return !planned
		})
	}
	planner := plan.New(options)
	return a.print(apply.Run(ctx, planner, a.plan(ctx, planner, releases), run))
}
