package helm

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
)

// accounted reports whether the run that made a revision recorded its failure itself, and with it all its
// hooks' runs. helmbot and Helm both describe such a revision as "… failed: why".
func (r *Revision) accounted() bool {
	return r.Status == StatusFailed && strings.Contains(r.release.Info.Description, " failed: ")
}

// started tells a hook's run in this revision from one that a rollback has copied from its target.
func (r *Revision) started(hook *release.Hook) bool {
	return !hook.LastRun.StartedAt.Before(r.release.Info.LastDeployed)
}

// MayHaveLeft reports whether a revision that did not succeed may have created the object of one of its hooks.
func (r *Revision) MayHaveLeft(hook *Hook) bool {
	return !r.Status.Succeeded() && (!r.accounted() || r.started(hook.stored))
}

// WroteNothing reports whether a revision is known to have failed in a hook that comes before its objects.
// installed says that an earlier revision succeeded, so that this one ran no install hook.
func (r *Revision) WroteNothing(installed bool) bool {
	late := func(e release.HookEvent) bool {
		return e == release.HookPostUpgrade || e == release.HookPostRollback || e == release.HookTest || (e == release.HookPostInstall && !installed)
	}
	return r.accounted() && slices.ContainsFunc(r.release.Hooks, func(hook *release.Hook) bool {
		return r.started(hook) && hook.LastRun.Phase == release.HookPhaseFailed && !slices.ContainsFunc(hook.Events, late)
	})
}

// Undone notes, for the next write of the record, that what a hook has done is lost.
func (h *Hook) Undone() {
	if h.Succeeded() {
		h.stored.LastRun.Phase = release.HookPhaseUnknown
	}
}
