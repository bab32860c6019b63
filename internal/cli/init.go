package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func newInitCommand(a *app) *cobra.Command {
	var setup adopt.Setup
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write helmbot.yaml for the repository's charts, and the GitHub workflow; overwrites nothing",
		Example: `  helmbot init --namespace shop
  helmbot init -f deploy/helmbot.yaml --branch trunk`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			draft, err := adopt.Open(a.flags.file)
			if err != nil {
				return err
			}
			outcome, err := draft.Init(cmd.Context(), setup)
			if err != nil {
				return err
			}
			return a.printOutcome(outcome)
		},
	}
	cmd.Flags().StringVarP(&setup.Namespace, "namespace", "n", "default", "the namespace of the releases")
	cmd.Flags().StringVar(&setup.Action, "action", "OWNER/helmbot@v1", "the action that the workflow uses")
	cmd.Flags().StringVar(&setup.Branch, "branch", "", "the repository's default branch (default: as git knows it)")
	return cmd
}

func newSchemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of helmbot.yaml, for editors",
		Example: "  helmbot schema > helmbot.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, config.Schema)
			return err
		},
	}
}

// reportUnpassedSecrets gives each release an error for each of its secrets that the workflow lacks.
func reportUnpassedSecrets(cfg *config.Config, releases []*config.Release, checked *result.Plan) {
	for _, unpassed := range adopt.CheckWorkflows(cfg, releases) {
		for _, r := range checked.Releases {
			if fault := unpassed.Fault; r.Key() == unpassed.Release {
				r.Errors = append(r.Errors, result.Finding{Code: result.CodeMissingSecret, Message: fault.Error(), File: fault.File, Line: fault.Line})
			}
		}
	}
}

// reportWorkflowWarnings gives the warnings about the workflows, which concern every release, to the first.
func reportWorkflowWarnings(cfg *config.Config, checked *result.Plan) {
	for _, r := range checked.Releases[:min(len(checked.Releases), 1)] {
		for _, w := range adopt.Warnings(cfg) {
			r.Warnings = append(r.Warnings, result.Finding{Code: result.CodeWorkflow, Message: w.Error(), File: w.File, Line: w.Line})
		}
	}
}

func (a *app) printOutcome(outcome *adopt.Outcome) error {
	if a.flags.output == "json" {
		return json.NewEncoder(a.stdout).Encode(outcome)
	}
	var secrets []string
	for _, secret := range outcome.Secrets {
		if secret.Command {
			secrets = append(secrets, fmt.Sprintf("%s | gh secret set %s --env %s", secret.Source, secret.Name, secret.Environment))
		} else {
			secrets = append(secrets, fmt.Sprintf("%s, in %s: %s", secret.Name, cmp.Or(secret.Environment, "every environment"), secret.Source))
		}
	}
	var text strings.Builder
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Added releases", outcome.Added},
		{"Wrote", outcome.Written},
		{"These values were not written down. Make each a GitHub secret", secrets},
		{"To do or to check", outcome.Notes},
	} {
		if len(section.lines) > 0 {
			text.WriteString("\n" + section.title + ":\n")
		}
		for _, line := range section.lines {
			text.WriteString("  " + report.Line(line) + "\n")
		}
	}
	_, err := io.WriteString(a.stdout, strings.TrimPrefix(text.String(), "\n"))
	return err
}
