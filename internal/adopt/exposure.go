package adopt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
)

// Warnings lists what is unsafe or unworkable in the steps that run helmbot on a config. Each points at its step.
func Warnings(cfg *config.Config) (warnings []config.Error) {
	for _, s := range findSteps(cfg) {
		for _, message := range []string{s.exposure(), s.sharedSecret(cfg)} {
			if message != "" {
				warnings = append(warnings, config.Error{File: s.file, Line: s.line, Message: message})
			}
		}
	}
	return warnings
}

// exposure says what a step gives to everyone who can push a branch; empty if nothing.
func (s step) exposure() string {
	const safer = "plan on pull_request_target, and keep the credentials in an environment that is limited to the default branch"
	credentials := "its credentials for the cluster"
	if len(s.variables) > 0 {
		credentials += " and " + strings.Join(slices.Compact(slices.Sorted(slices.Values(s.variables))), ", ")
	}
	switch mode := s.With.Mode; {
	case mode == "detect" || mode == "queue":
		return ""
	// A job that applies may be kept from pull requests by its environment. One that plans them cannot be.
	case slices.Contains(s.events, "pull_request") && (!s.inEnvironment || (mode != "apply" && s.Run == "")):
		return fmt.Sprintf("this workflow runs on pull_request, so anyone who can push a branch can edit it and use %s, whatever policy says; %s",
			credentials, safer)
	case !s.inEnvironment && (strings.Contains(s.With.Kubeconfig, "secrets.") || len(s.variables) > 0):
		return "this job has no environment, so a workflow on any branch can read the secrets that it is given, whatever policy says; " +
			"keep them in an environment that is limited to the default branch"
	}
	return ""
}

// sharedSecret tells of a step whose every apply would be refused, since it sends one secret to several clusters.
func (s step) sharedSecret(cfg *config.Config) string {
	conflicts := config.SharedSecretConflicts(cfg.Releases)
	if len(conflicts) == 0 || s.Run != "" || !s.applies() || s.With.Cluster != "" {
		return ""
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(conflicts)), func(a, b config.Key) int { return strings.Compare(a.String(), b.String()) })
	return fmt.Sprintf("this step applies every cluster, so give each cluster a job with the input cluster; as it is, %v", conflicts[first])
}
