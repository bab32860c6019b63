package cli

import (
	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/report"
)

func newStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status [RELEASE...]",
		Short: "Show what is deployed, with secrets cloaked",
		Example: `  helmbot status
  helmbot status api -o json`,
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, names []string) error {
			planner, releases, err := a.selectReleases(cmd.Context(), names)
			if err != nil {
				return err
			}
			return a.printAs(planner.Status(cmd.Context(), releases), report.StatusText, report.StatusMarkdown)
		},
	}
}
