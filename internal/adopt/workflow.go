package adopt

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/secret"
)

const workflowDir = ".github/workflows"

type workflow struct {
	On   yaml.Node `yaml:"on"`
	Env  yaml.Node `yaml:"env"`
	Jobs map[string]struct {
		Env         yaml.Node   `yaml:"env"`
		Environment yaml.Node   `yaml:"environment"`
		Steps       []yaml.Node `yaml:"steps"`
	} `yaml:"jobs"`

	document yaml.Node
}

// A step is a workflow's step that runs helmbot.
type step struct {
	Uses string `yaml:"uses"`
	Run  string `yaml:"run"`
	With struct {
		Mode       string `yaml:"mode"`
		Config     string `yaml:"config"`
		Cluster    string `yaml:"cluster"`
		Kubeconfig string `yaml:"kubeconfig"`
	} `yaml:"with"`
	Env yaml.Node `yaml:"env"`

	file string
	line int
	// events are those that start the step's workflow.
	events        []string
	inEnvironment bool
	// variables are the secrets' variables that reach the step.
	variables []string
	// supplied says that the job may give the step others, which cannot be seen in the workflow.
	supplied bool
}

var (
	helmbotCommand = pattern(`\bhelmbot\s+(run|apply)\b`)
	secretVariable = pattern(secret.Prefix + `\w+`)
)

// readWorkflows yields a checkout's workflows by path. Those that cannot be read are GitHub's to report.
func readWorkflows(cfg *config.Config) iter.Seq2[string, workflow] {
	return func(yield func(string, workflow) bool) {
		names, _ := fs.Glob(os.DirFS(cfg.Root), workflowDir+"/*.y*ml") // The pattern is valid.
		for _, name := range names {
			var w workflow
			data, err := cfg.ReadFile(name, config.MaxFileSize)
			if err != nil || config.CheckAliases(name, data) != nil || yaml.Unmarshal(data, &w.document) != nil || w.document.Decode(&w) != nil {
				continue
			}
			if !yield(name, w) {
				return
			}
		}
	}
}

// events returns the names of the events that start the workflow, in any of the three forms of "on".
func (w workflow) events() []string {
	var one string
	var list []string
	var table map[string]yaml.Node
	switch {
	case w.On.Decode(&one) == nil:
		return []string{one}
	case w.On.Decode(&list) == nil:
		return list
	}
	_ = w.On.Decode(&table) // Anything else is GitHub's to report.
	return slices.Sorted(maps.Keys(table))
}

// Workflows is what a checkout's workflows do for a config.
type Workflows struct {
	// Secrets are those that any workflow names, without their prefix.
	Secrets map[string]bool
	// RunHelmbot is true if a step runs helmbot on the config, and HearComments if a comment can start one.
	RunHelmbot, HearComments bool
}

// ScanWorkflows reads the workflows in cfg.Root. It needs nothing of cfg but Root and Path.
func ScanWorkflows(cfg *config.Config) Workflows {
	found := Workflows{Secrets: map[string]bool{}}
	for _, w := range readWorkflows(cfg) {
		for _, variable := range variablesIn(&w.document) {
			found.Secrets[strings.TrimPrefix(variable, secret.Prefix)] = true
		}
	}
	for _, s := range findSteps(cfg) {
		found.RunHelmbot = true
		// A reusable workflow runs on its caller's events.
		found.HearComments = found.HearComments || slices.Contains(s.events, "issue_comment") || slices.Contains(s.events, "workflow_call")
	}
	return found
}

// findSteps returns the steps that run helmbot on this config.
func findSteps(cfg *config.Config) (found []step) {
	for name, w := range readWorkflows(cfg) {
		for _, job := range slices.Sorted(maps.Keys(w.Jobs)) {
			variables := slices.Concat(variablesIn(&w.Env), variablesIn(new(w.Jobs[job].Env)))
			for _, node := range w.Jobs[job].Steps {
				s := step{file: name, line: node.Line, events: w.events(), inEnvironment: w.Jobs[job].Environment.Kind != 0}
				if node.Decode(&s) == nil && s.runsHelmbot(cfg.Path) {
					s.variables = slices.Concat(variables, variablesIn(&node))
					s.supplied = slices.ContainsFunc(w.Jobs[job].Steps, func(other yaml.Node) bool {
						return (other.Line < node.Line || (other.Line == node.Line && other.Column <= node.Column)) && maySupplySecrets(&other)
					})
					found = append(found, s)
				} else if s.Uses != "" || strings.Contains(s.Run, "GITHUB_ENV") {
					// It may export to later steps what it names, as the actions of secret stores do.
					variables = append(variables, slices.DeleteFunc(variablesIn(&node), func(v string) bool { return slices.Contains(variablesIn(&s.Env), v) })...)
				}
			}
		}
	}
	return found
}

func variablesIn(n *yaml.Node) []string {
	if n.Kind == yaml.AliasNode {
		return variablesIn(n.Alias)
	}
	found := secretVariable().FindAllString(n.Value, -1)
	for _, child := range n.Content {
		found = append(found, variablesIn(child)...)
	}
	return found
}

func isExpression(value string) bool { return strings.Contains(value, "${{") }

func (s step) runsHelmbot(configPath string) bool {
	if helmbotCommand().MatchString(s.Run) {
		return configPath == "helmbot.yaml" || strings.Contains(s.Run, configPath)
	}
	action, _, _ := strings.Cut(strings.ToLower(s.Uses), "@")
	return strings.Contains(path.Base(action), "helmbot") &&
		(isExpression(s.With.Config) || path.Clean(cmp.Or(s.With.Config, "helmbot.yaml")) == configPath)
}

func (s step) applies() bool {
	return !slices.Contains([]string{"plan", "detect", "queue"}, s.With.Mode)
}

func envLine(secretName string) string {
	return fmt.Sprintf("%s%s: ${{ secrets.%s }}", secret.Prefix, secretName, secretName)
}

func repositorySecrets(cfg *config.Config) []string {
	return (&config.Config{Repositories: cfg.Repositories}).SecretNames("")
}

func releaseSecrets(releases ...*config.Release) []string {
	return (&config.Config{Releases: releases}).SecretNames("")
}

// Unpassed is a secret that a workflow fails to pass. The Fault points at the step.
type Unpassed struct {
	Fault config.Error
	// Release is the first that needs the secret. A chart repository's counts as needed by all.
	Release config.Key
}

// CheckWorkflows finds the secrets that the repository's workflows fail to pass: a release's to a step
// that applies its cluster, a chart repository's also to one that plans. Where no workflow runs
// helmbot, there is nothing to check.
func CheckWorkflows(cfg *config.Config, releases []*config.Release) (faults []Unpassed) {
	all := findSteps(cfg)
	require := func(r *config.Release, secrets []string, relevant func(step) bool) {
		steps := slices.DeleteFunc(slices.Clone(all), func(s step) bool { return !relevant(s) })
		for _, secretName := range secrets {
			passes := func(s step) bool { return s.supplied || slices.Contains(s.variables, secret.Prefix+secretName) }
			if len(steps) == 0 || slices.ContainsFunc(steps, passes) {
				continue
			}
			fault := config.Error{File: steps[0].file, Line: steps[0].line,
				Message: fmt.Sprintf("this step does not pass the secret %s; add under its env: %s", secretName, envLine(secretName))}
			if !slices.ContainsFunc(faults, func(seen Unpassed) bool { return seen.Fault == fault }) {
				faults = append(faults, Unpassed{fault, r.Key()})
			}
		}
	}
	plans := func(s step) bool { return s.With.Mode == "plan" }
	for _, r := range releases {
		require(r, repositorySecrets(cfg), plans)
		require(r, repositorySecrets(cfg), step.applies)
		require(r, releaseSecrets(r), func(s step) bool {
			return s.applies() && (s.With.Cluster == "" || s.With.Cluster == r.Cluster || isExpression(s.With.Cluster))
		})
	}
	return faults
}
