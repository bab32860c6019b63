package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
)

func newRollbackCommand(a *app) *cobra.Command {
	var options apply.RollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback RELEASE [REVISION]",
		Short: "Return a release to an earlier revision, and pause it there",
		Long: `Return a release to an earlier revision: by default, the last one that succeeded before the latest.
As after a hotfix, applies then leave it alone until its inputs change or one runs with --drift.`,
		Example:           "  helmbot rollback api\n  helmbot rollback api 7 --restore-secrets",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, args []string) error {
			planner, release, err := a.selectOne(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if len(args) == 2 {
				if options.Revision, err = strconv.Atoi(args[1]); err != nil || options.Revision < 1 {
					return fmt.Errorf("%q is not a revision number", args[1])
				}
			}
			options.Options = a.applyOptions()
			revision, err := apply.Rollback(cmd.Context(), planner, release, options)
			if err != nil {
				return fmt.Errorf("%s: %w", nameOf(release.Key()), err)
			}
			options.Progress(release.Key(), fmt.Sprintf("rolled back to revision %d, and paused until its inputs change", revision))
			return a.printAs(planner.Status(cmd.Context(), []*config.Release{release}), report.StatusText, report.StatusMarkdown)
		},
	}
	cmd.Flags().BoolVar(&options.RestoreSecrets, "restore-secrets", false, "also bring back secrets that have been rotated since that revision")
	return cmd
}

func newUnlockCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "unlock RELEASE",
		Short: "Free a release that another tool left pending, or that a pull request holds",
		Long: `Mark as failed a revision that another tool left pending, and take off a pull request's hold.
Make sure first that the other tool has stopped. What a helmbot run left needs no unlocking.`,
		Example:           "  helmbot unlock shop/api",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, args []string) error {
			planner, release, err := a.selectOne(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			done, err := apply.Unlock(cmd.Context(), planner, release, a.applyOptions())
			if err != nil {
				return fmt.Errorf("%s: %w", nameOf(release.Key()), err)
			}
			_, err = fmt.Fprintf(a.stdout, "%s: %s\n", nameOf(release.Key()), done)
			return err
		},
	}
}
