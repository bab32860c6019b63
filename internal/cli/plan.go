package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func newPlanCommand(a *app) *cobra.Command {
	var save string
	var detailedExitCode bool
	cmd := &cobra.Command{
		Use:   "plan [RELEASE...]",
		Short: "Show what an apply would change; writes nothing to the cluster",
		Example: `  helmbot plan
  helmbot plan api shop/db -o json
  helmbot plan --drift --detailed-exitcode
  helmbot plan --save plan.json`,
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, names []string) error {
			planner, releases, err := a.selectReleases(cmd.Context(), names)
			if err != nil {
				return err
			}
			planned := a.plan(cmd.Context(), planner, releases)
			if save != "" {
				// Also with errors, so that an earlier plan in the file cannot be applied by mistake.
				if err := (apply.Saved{Plan: planned, Drift: a.flags.drift, UpdateCharts: a.flags.updateCharts}).Save(save); err != nil {
					return err
				}
			}
			if err := a.print(planned); err != nil || !detailedExitCode || !planned.Changed() {
				return err
			}
			return errChanges
		},
	}
	cmd.Flags().StringVar(&save, "save", "", "keep the plan in this file, for apply --plan")
	cmd.Flags().BoolVar(&detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	return cmd
}

func (a *app) plan(ctx context.Context, planner *plan.Planner, releases []*config.Release) *result.Plan {
	defer a.meanwhile("Planning " + report.Plural(len(releases), "release") + "…")()
	return planner.Plan(ctx, releases)
}
