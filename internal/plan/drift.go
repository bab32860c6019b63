package plan

import (
	"context"
	"slices"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// lookFurther makes the checks that a decision asks for, and returns it with what they found.
func (d *designer) lookFurther(ctx context.Context, decision Decision) (Decision, error) {
	if decision.CheckChart {
		chart, _, err := d.loadChart(ctx)
		if err != nil {
			return decision, err
		}
		if chart.Digest != d.basis.Chart.Digest {
			decision.upgrade("a newer chart matches")
			decision.OnlyRotated = false
		}
	}
	if !decision.CheckDrift || decision.Action != result.None {
		return decision, nil
	}
	drifted, err := d.hasDrift(ctx)
	if drifted {
		decision.upgrade("live objects have drifted")
	}
	return decision, err
}

// hasDrift dry-runs the deployed manifest over the live objects. It needs no chart.
func (d *designer) hasDrift(ctx context.Context) (bool, error) {
	if f, patch := d.predictNamespaceMetadata(ctx, Forecast{}); len(patch) > 0 || len(f.Errors) > 0 {
		return len(patch) > 0, f.Errors.Err()
	}
	deployed, err := d.readDeployed(ctx, nil)
	if err != nil {
		return false, err
	}
	scope, err := d.scope(deployed, helm.Renderer{})
	if err != nil {
		return false, err
	}
	sequence := transition.Between(scope.From, transition.Change{Operation: transition.Upgrade, Release: scope.Release, Wanted: scope.From.Steady()})
	writes := slices.DeleteFunc(sequence.Steps, func(s transition.Step) bool { return s.Action != transition.Write })
	forecast := predict(ctx, scope, writes, nil)
	if len(forecast.Objects) > 0 || len(scope.From.Unserved) > 0 || scope.Client().LacksCRD(ctx) {
		return true, nil // the whole plan finds the errors again
	}
	return false, forecast.Errors.Err()
}
