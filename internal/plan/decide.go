package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
)

// decide chooses the release's action. For a release that has not changed it renders nothing,
// downloads nothing, and reads the deployed revision only to compare secrets that the job has.
func (w *work) decide(ctx context.Context) error {
	if err := w.checkOwner(); err != nil {
		return err
	}
	if err := w.checkUnderway(ctx); err != nil {
		return err
	}
	if w.release.State == config.StateAbsent {
		if w.history.Installed() {
			w.change(Uninstall, "state is absent")
		}
		return nil
	}
	if err := w.resolveReferences(ctx); err != nil {
		return err
	}
	if err := w.compareSecrets(ctx); err != nil {
		return err
	}
	switch latest := w.history.Latest(); {
	case !w.history.Installed():
		w.fresh = true
		w.change(Install, "not installed")
	case w.neverSucceeded():
		// Helm's upgrade would skip the install hooks, and trip the guards that charts keep for upgrades.
		w.fresh = true
		w.change(Upgrade, fmt.Sprintf("revision %d did not finish installing; the install runs again", latest.Revision))
		return w.checkDroppedValues(ctx)
	case w.own == nil:
		w.change(Upgrade, "adopts a release that helmbot did not deploy")
		return w.checkDroppedValues(ctx)
	default:
		return w.decideDeployed(ctx)
	}
	return nil
}

// neverSucceeded reports whether every revision since the release was first installed has failed.
func (w *work) neverSucceeded() bool {
	present := w.history.Present()
	first, afterUninstall := present[0], len(present) < len(w.history)
	return !first.Status.Succeeded() && (first.Revision == 1 || afterUninstall) && w.history.Latest().Status != helm.StatusUninstalling
}

// decideDeployed decides for a release that helmbot has deployed before.
func (w *work) decideDeployed(ctx context.Context) error {
	latest := w.history.Latest()
	if w.own.Digests.Input != w.inputs.digests.Input {
		w.change(Upgrade, changedParts(w.own.Digests, w.inputs.digests, charts.IsRemote(w.release))...)
	}
	if w.ownedElsewhere() {
		w.change(Upgrade, "takes the release over from "+w.ownerName())
	}
	if byPerson(latest) {
		return w.decideChangedOutside(latest)
	}
	if latest.Status != helm.StatusDeployed {
		w.change(Upgrade, fmt.Sprintf("revision %d is %s", latest.Revision, latest.Status))
	}
	for _, reason := range w.referenceReasons() {
		w.change(Upgrade, reason)
	}
	if w.planner.UpdateCharts && !w.out.Changed() {
		if err := w.loadChart(ctx); err != nil {
			return err
		}
		if w.chart.Digest != w.own.Chart.Digest {
			w.change(Upgrade, "a newer chart matches")
		}
	}
	otherwise := w.out.Changed()
	for _, secret := range w.out.Secrets {
		if secret.State == SecretRotated {
			w.onlyRotated = !otherwise
			w.change(Upgrade, "secret "+secret.Name+" was rotated")
		}
	}
	w.out.Reasons = slices.Compact(w.out.Reasons)
	if w.planner.Drift && !w.out.Changed() {
		drifted, err := w.hasDrift(ctx)
		if drifted {
			w.change(Upgrade, "live objects have drifted")
		}
		return err
	}
	return nil
}

// decideChangedOutside leaves a hotfix alone, unless the release's own inputs have changed.
func (w *work) decideChangedOutside(latest helm.Head) error {
	if w.planner.Drift {
		w.change(Upgrade, fmt.Sprintf("revision %d was made outside helmbot", latest.Revision))
	}
	if !w.out.Changed() {
		w.warn(CodeChangedOutside, "revision %d was upgraded or rolled back by hand, and is left alone; "+
			"change the release in the repository, or apply with --drift to undo it", latest.Revision)
		return nil
	}
	w.out.Consequences = append(w.out.Consequences, Finding{
		Code: CodeUndone, Message: fmt.Sprintf("replaces revision %d, which was upgraded or rolled back by hand", latest.Revision),
	})
	return nil
}

// checkUnderway looks into a revision that was begun and not finished.
func (w *work) checkUnderway(ctx context.Context) error {
	latest := w.history.Latest()
	if !latest.Status.Underway() {
		return nil
	}
	if !latest.Touched {
		return problemf("pending", "revision %d is %s, and helmbot did not begin it; when the tool that did has stopped, run: helmbot unlock %s",
			latest.Revision, latest.Status, w.release.Name)
	}
	if !w.locked {
		holder, err := w.site.Cluster.LeaseHolder(ctx, latest.Namespace, latest.Name)
		if err != nil { // a plan's credentials need not reach leases
			holder = "another run, unless that has died,"
		}
		if holder != "" {
			w.warn("in-progress", "%s is working on revision %d; an apply will wait for it, then plan again", holder, latest.Revision)
			return nil
		}
	}
	w.warn("recovery", "revision %d was left %s by a run that died; the apply marks it failed and finishes the job", latest.Revision, latest.Status)
	return nil
}

// checkDroppedValues refuses to lose values that were set outside helmbot: they may be passwords.
func (w *work) checkDroppedValues(ctx context.Context) error {
	revisions, err := w.present(ctx)
	if err != nil {
		return err
	}
	values := w.values(variation{})
	var dropped []string
	for _, revision := range revisions {
		if revision.Record != nil {
			continue
		}
		for _, path := range leaves(nil, revision.Values) {
			if !isSet(path, values) && !slices.ContainsFunc(w.release.DropValues, func(drop string) bool {
				prefix := config.MustPath(drop)
				return len(prefix) <= len(path) && slices.Equal(prefix, path[:len(prefix)])
			}) {
				dropped = append(dropped, path.String())
			}
		}
	}
	if slices.Sort(dropped); len(dropped) > 0 {
		w.fail(problemf("dropped-values", "adopting the release would drop deployed values that the config does not set: %s. "+
			"Set them, under writeOnly if they are secret, or list them in dropValues", strings.Join(slices.Compact(dropped), ", ")))
	}
	return nil
}

// isSet reports whether values sets a path, or replaces a map above it with something else.
func isSet(path config.Path, values map[string]any) bool {
	for n := range path {
		value, set := path[:n+1].Get(values)
		if _, isMap := value.(map[string]any); !isMap {
			return set
		}
	}
	return true
}
