package helm

import (
	"cmp"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/OWNER/helmbot/internal/kube"
)

// Policy is a moment at which a hook's annotations can ask for its deletion, or for its logs.
type Policy string

// The moments in a hook's life.
const (
	BeforeCreation = Policy(release.HookBeforeHookCreation)
	OnSuccess      = Policy(release.HookSucceeded)
	OnFailure      = Policy(release.HookFailed)
)

// Hook is what a hook's annotations say, as Helm reads them. The items of a List share the List's.
type Hook struct {
	// Rejected is the annotation's text if Helm does not accept it. Helm leaves such a hook out of the
	// release, so it has no events.
	Rejected string

	stored *release.Hook
}

// isHook reports whether a document is a hook. Helm looks at a List's own annotations, never at its items'.
func (d Document) isHook() bool {
	_, annotated := kube.Map(d.top, "metadata", "annotations")[release.HookAnnotation]
	return annotated
}

// ReadHook returns what a document's annotations say, or nil if it is no hook.
func ReadHook(doc Document) (*Hook, error) {
	if !doc.isHook() {
		return nil, nil
	}
	hooks, _, err := releaseutil.SortManifests(map[string]string{doc.Source: doc.Text}, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, &TemplateError{Template: doc.Source, Problem: "it does not render a valid hook", Detail: err.Error()}
	}
	if len(hooks) == 0 {
		return &Hook{Rejected: kube.Text(doc.top, "metadata", "annotations", release.HookAnnotation), stored: &release.Hook{}}, nil
	}
	return &Hook{stored: hooks[0]}, nil
}

// Events returns the events on which the hook runs, such as "pre-install".
func (h *Hook) Events() []string {
	var events []string
	for _, event := range h.stored.Events {
		events = append(events, event.String())
	}
	return events
}

// RunsOn reports whether the hook runs on an event.
func (h *Hook) RunsOn(event string) bool {
	return slices.Contains(h.stored.Events, release.HookEvent(event))
}

// Compare orders the hooks of one event as Helm runs them: by weight, then by name.
func (h *Hook) Compare(other *Hook) int {
	return cmp.Or(cmp.Compare(h.stored.Weight, other.stored.Weight), cmp.Compare(h.stored.Name, other.stored.Name))
}

// Deletes reports whether the hook's object is to be deleted at a moment.
func (h *Hook) Deletes(when Policy) bool {
	policies := h.stored.DeletePolicies
	return slices.Contains(policies, release.HookDeletePolicy(when)) || (len(policies) == 0 && when == BeforeCreation)
}

// Logs reports whether the hook asks for its pods' logs to be shown at a moment.
func (h *Hook) Logs(when Policy) bool {
	return slices.Contains(h.stored.OutputLogPolicies, release.HookOutputLogPolicy(when))
}

// Succeeded reports whether the revision's record says that the hook has run to its end.
func (h *Hook) Succeeded() bool { return h.stored.LastRun.Phase == release.HookPhaseSucceeded }

// Started notes, for the next write of the record, that the hook runs.
func (h *Hook) Started() {
	h.stored.LastRun = release.HookExecution{StartedAt: helmtime.Now(), Phase: release.HookPhaseRunning}
}

// Ended notes, for the next write of the record, how the hook's run ended.
func (h *Hook) Ended(succeeded bool) {
	h.stored.LastRun.CompletedAt = helmtime.Now()
	h.stored.LastRun.Phase = release.HookPhaseFailed
	if succeeded {
		h.stored.LastRun.Phase = release.HookPhaseSucceeded
	}
}
