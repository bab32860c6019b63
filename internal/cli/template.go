package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func newTemplateCommand(a *app) *cobra.Command {
	var options plan.TemplateOptions
	cmd := &cobra.Command{
		Use:   "template [RELEASE...]",
		Short: "Print manifests without a cluster, with stand-ins for secrets and random values",
		Example: `  helmbot template api
  helmbot template api --show-only templates/deployment.yaml --kube-version 1.34`,
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, names []string) error {
			planner, releases, err := a.selectReleases(cmd.Context(), names)
			if err != nil {
				return err
			}
			options.WarnOfStandIns = true
			rendered, manifests := planner.Template(cmd.Context(), releases, options)
			if err := errorsOf(rendered); err != nil {
				return err
			}
			a.printWarnings(rendered)
			_, err = io.WriteString(a.stdout, strings.Join(manifests, ""))
			return err
		},
	}
	addCapabilityFlags(cmd, &options)
	cmd.Flags().StringArrayVarP(&options.ShowOnly, "show-only", "s", nil, "print only the objects of the templates that match this pattern")
	cmd.Flags().BoolVar(&options.IncludeCRDs, "include-crds", false, "print the crds directories too")
	return cmd
}

func addCapabilityFlags(cmd *cobra.Command, options *plan.TemplateOptions) {
	cmd.Flags().StringVar(&options.KubeVersion, "kube-version", "", "the Kubernetes version that templates see")
	cmd.Flags().StringSliceVarP(&options.APIVersions, "api-versions", "a", nil, "more API versions for templates to see")
}

func errorsOf(p *result.Plan) error {
	var errs []error
	for _, r := range p.Releases {
		for _, f := range r.Errors {
			errs = append(errs, fmt.Errorf("%s: %s", nameOf(r.Key()), f.Message))
		}
	}
	return errors.Join(errs...)
}

func newValidateCommand(a *app) *cobra.Command {
	var options plan.TemplateOptions
	cmd := &cobra.Command{
		Use:               "validate [RELEASE...]",
		Short:             "Check the config, the charts, their schemas and the workflow's secrets, without a cluster",
		Example:           "  helmbot validate\n  helmbot validate -o json",
		ValidArgsFunction: a.completeReleases,
		RunE: func(cmd *cobra.Command, names []string) error {
			planner, releases, err := a.selectReleases(cmd.Context(), names)
			if err != nil {
				return err
			}
			checked, _ := planner.Template(cmd.Context(), releases, options)
			reportUnpassedSecrets(planner.Config, releases, checked)
			reportWorkflowWarnings(planner.Config, checked)
			return a.printAs(checked, a.printValidity, a.printValidity)
		},
	}
	addCapabilityFlags(cmd, &options)
	return cmd
}

func (a *app) printWarnings(p *result.Plan) {
	warn := a.progress()
	for _, r := range p.Releases {
		for _, f := range r.Warnings {
			warn(r.Key(), "warning: "+f.Message)
		}
	}
}

func (a *app) printValidity(w io.Writer, p *result.Plan) error {
	a.printWarnings(p)
	if err := errorsOf(p); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "Valid: %s.\n", report.Plural(len(p.Releases), "release"))
	return err
}
