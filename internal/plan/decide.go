package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// Choices are the options that bear on a decision.
type Choices struct {
	TakeOwnership, Drift, UpdateCharts bool
}

// Decision is what to do about a release, and why.
type Decision struct {
	Action result.Action
	// Operation differs from Action for an install that runs again, which a plan calls an upgrade.
	Operation                      transition.Operation
	Reasons                        []string
	Errors, Warnings, Consequences result.Findings
	// OnlyRotated is set if the release changes for no reason but a rotated secret.
	OnlyRotated bool
	// CheckChart and CheckDrift ask for a look at the chart's source, and at the live objects. Either
	// can be a reason to upgrade a release that has none in its records.
	CheckChart, CheckDrift bool
}

// Decide chooses a release's action. It is pure.
func Decide(s State, choices Choices) Decision {
	d := Decision{Action: result.None}
	if err := s.refusal(choices.TakeOwnership); err != nil {
		d.Errors = result.FindingsOf(err)
		return d
	}
	if latest := s.Latest; latest.Status.Underway() && s.Holder != "" {
		d.warn(result.CodeInProgress, "%s is working on revision %d, unless it has died; an apply will wait for it, then plan again", s.Holder, latest.Revision)
	} else if latest.Status == helm.StatusUninstalling {
		d.warn(result.CodeRecovery, "revision %d was left uninstalling by a run that failed or died; the apply finishes the job", latest.Revision)
	} else if latest.Status.Underway() {
		d.warn(result.CodeRecovery, "revision %d was left %s by a run that died; the apply marks it failed and finishes the job", latest.Revision, latest.Status)
	}
	switch {
	case s.Unwanted && s.Condition == Absent:
	case s.Unwanted:
		d.Action, d.Operation, d.Reasons = result.Uninstall, transition.Uninstall, []string{"state is absent"}
	case s.Condition == Absent:
		d.Action, d.Operation, d.Reasons = result.Install, transition.Install, []string{"not installed"}
	case s.Condition == Unfinished:
		// Helm's upgrade would skip the install hooks, and trip the guards that charts keep for upgrades.
		d.upgrade(fmt.Sprintf("revision %d did not finish installing; the install runs again", s.Latest.Revision))
		d.Operation = transition.Install
	case s.Condition == Unmanaged:
		d.upgrade("adopts a release that helmbot did not deploy")
	default:
		d.decideDeployed(s, choices)
	}
	return d
}

// refusal returns why nothing at all may be done to a release, as a public error.
func (s State) refusal(takeOwnership bool) error {
	if s.OtherOwner != "" && !takeOwnership {
		return result.Errorf(result.CodeOwnedElsewhere, "the release is managed by %s; to move it here, remove it there and set takeOwnership: true", s.OtherOwner)
	}
	if s.Condition == Locked {
		return result.Errorf(result.CodePending, "revision %d is %s, and helmbot did not begin it; when the tool that did has stopped, run: helmbot unlock %s",
			s.Latest.Revision, s.Latest.Status, s.Latest.Name)
	}
	return nil
}

// decideDeployed decides for a release that helmbot has deployed before.
func (d *Decision) decideDeployed(s State, choices Choices) {
	d.upgrade(s.Edits...)
	if s.OtherOwner != "" {
		d.upgrade("takes the release over from " + s.OtherOwner)
	}
	if s.Condition == ChangedOutside {
		d.decideChangedOutside(s, choices)
		return
	}
	if s.Condition == Failed {
		d.upgrade(fmt.Sprintf("revision %d is %s", s.Latest.Revision, s.Latest.Status))
	}
	d.upgrade(s.Moves...)
	d.CheckChart = choices.UpdateCharts && d.Action == result.None
	d.OnlyRotated = d.Action == result.None && len(s.Rotated) > 0
	for _, name := range s.Rotated {
		d.upgrade("secret " + name + " was rotated")
	}
	d.CheckDrift = choices.Drift && d.Action == result.None
}

// decideChangedOutside leaves a hotfix alone, unless the release's own inputs have changed.
func (d *Decision) decideChangedOutside(s State, choices Choices) {
	made := fmt.Sprintf("revision %d was upgraded or rolled back by hand", s.Latest.Revision)
	if choices.Drift {
		d.upgrade(made)
	}
	const wayOut = "change the release in the repository, or apply with --drift to undo it"
	switch {
	case d.Action != result.None:
		d.Consequences = append(d.Consequences,
			result.Findingf(result.CodeUndone, "replaces revision %d, which was upgraded or rolled back by hand", s.Latest.Revision))
	case len(s.Undelivered) > 0:
		d.Errors = append(d.Errors, result.Findingf(result.CodeNotRotated,
			"secret %s was rotated, and cannot be deployed while the release is paused: %s. Bring the repository in line with that revision, or apply with --drift to undo it",
			strings.Join(s.Undelivered, " and "), made))
	case len(s.Rotated) > 0:
		d.warn(result.CodeChangedOutside, "%s, and is left alone, with another value for secret %s than this job has; %s", made, strings.Join(s.Rotated, " and "), wayOut)
	default:
		d.warn(result.CodeChangedOutside, "%s, and is left alone; %s", made, wayOut)
	}
}

// upgrade decides for an upgrade if there is a reason.
func (d *Decision) upgrade(reasons ...string) {
	if len(reasons) > 0 {
		d.Action, d.Operation, d.Reasons = result.Upgrade, transition.Upgrade, slices.Concat(d.Reasons, reasons)
	}
}

func (d *Decision) warn(code, format string, args ...any) {
	d.Warnings = append(d.Warnings, result.Findingf(code, format, args...))
}
