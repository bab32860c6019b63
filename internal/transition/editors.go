package transition

import (
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
)

// wellKnownManager matches the field managers of Kubernetes' own programs, and of common tools.
var wellKnownManager = config.Pattern(`^(?:kubectl(?:-(?:annotate|client-side-apply|create|edit|expose|label|last-applied|patch|replace|rollout|run|set))?|` +
	`kube-(?:apiserver|controller-manager|scheduler)|kubelet|helm|k9s|Terraform|argocd-controller|(?:helm|kustomize)-controller|keda|Reloader)$`)

// publicEditors keeps the field managers that may be named. Whoever writes an object chooses that text.
func publicEditors(managers []string, words *diff.Vocabulary) []string {
	return slices.DeleteFunc(managers, func(name string) bool { return !wellKnownManager().MatchString(name) && !words.Has(name) })
}
