package adopt

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// exportsNothing matches the actions that usually come before helmbot, and are known to give it no secret.
	exportsNothing = pattern(`(?i)^(actions/(checkout|cache|setup-|download-artifact|create-github-app-token)|azure/(login|setup-|aks-set-context|use-kubelogin)|` +
		`aws-actions/(configure-aws-credentials|amazon-ecr-login)|google-github-actions/(auth|get-gke-credentials|setup-gcloud)|docker/|[^@]*helmbot)`)
	// exports matches a script that writes variables, or that runs another script, which may.
	exports = pattern(`GITHUB_ENV|(^|[\s;&|])(\./|make\b|source\s|\.\s|eval\b|export\s+["$]|\w+ (run|exec|exec-env)\s.*helmbot)|\.(sh|py)\b`)
)

// maySupplySecrets reports whether a step can set secrets' variables that the workflow does not name,
// for itself or for later steps. One that names some is taken to set only those.
func maySupplySecrets(node *yaml.Node) bool {
	var s step
	if node.Decode(&s) != nil || len(variablesIn(node)) > len(variablesIn(&s.Env)) {
		return false
	}
	if s.Uses != "" {
		return !exportsNothing().MatchString(s.Uses)
	}
	return exports().MatchString(strings.ReplaceAll(s.Run, "./helmbot", "helmbot"))
}
