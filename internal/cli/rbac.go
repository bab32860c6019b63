package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/OWNER/helmbot/internal/adopt/rbac"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
)

type rbacFlags struct {
	group, user, name string
	readOnly          bool
}

func newRBACCommand(a *app) *cobra.Command {
	var f rbacFlags
	cmd := &cobra.Command{
		Use:   "rbac plan|apply",
		Short: "Print the least Kubernetes roles for planning or applying this config",
		Long: "Print the least Kubernetes roles for planning or applying this config on one cluster.\n\n" +
			"The plan's roles come with an admission policy that allows their holder dry runs and nothing else. " +
			"The command reads the cluster's version, kinds and namespaces, and writes nothing.",
		Example: `  helmbot rbac plan | kubectl apply -f -
  helmbot rbac apply --cluster production --user system:serviceaccount:ci:helmbot`,
		ValidArgs: []string{"plan", "apply"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			planner, releases, err := a.selectReleases(cmd.Context(), nil)
			if err != nil {
				return err
			}
			id, err := f.identity(args[0], planner.Config, releases)
			if err != nil {
				return err
			}
			needs, err := rbac.Survey(cmd.Context(), planner, releases)
			if err != nil {
				return err
			}
			for _, warning := range needs.Warnings {
				fmt.Fprintln(a.stderr, "warning:", report.Line(warning))
			}
			text, err := rbac.YAML(rbac.Objects(id, needs))
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&f.group, "group", "", "the group that gets the roles (default helmbot:plan or helmbot:apply)")
	cmd.Flags().StringVar(&f.user, "user", "", "a user that gets them instead, such as system:serviceaccount:NAMESPACE:NAME")
	cmd.Flags().StringVar(&f.name, "name", "", "the objects' name (default helmbot-plan or helmbot-apply, and the cluster's if there are several)")
	cmd.Flags().BoolVar(&f.readOnly, "read-only", false, "for plan: allow no dry runs, so that plans are not checked by the server")
	cmd.MarkFlagsMutuallyExclusive("group", "user")
	return cmd
}

func (f rbacFlags) identity(job string, cfg *config.Config, releases []*config.Release) (id rbac.Identity, _ error) {
	switch {
	case len(releases) == 0:
		return id, errors.New("there is no release to print roles for")
	case slices.ContainsFunc(releases, func(r *config.Release) bool { return r.Cluster != releases[0].Cluster }):
		return id, fmt.Errorf("roles are for one cluster; name one of %s with --cluster", strings.Join(cfg.ClusterNames(), ", "))
	case job == "apply" && f.readOnly:
		return id, errors.New("--read-only is for rbac plan")
	case job == "apply":
		id.Purpose = rbac.Apply
	case f.readOnly:
		id.Purpose = rbac.ReadOnly
	}
	id.Subject = rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: cmp.Or(f.group, "helmbot:"+job)}
	if f.user != "" {
		id.Subject.Kind = rbacv1.UserKind
		id.Subject.Name = f.user
	}
	id.Name = "helmbot-" + job
	if len(cfg.Clusters) > 1 { // Two of them can be one server.
		id.Name += "-" + strings.Trim(strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(releases[0].Cluster)), "-")
	}
	id.Name = cmp.Or(f.name, id.Name)
	return id, nil
}
