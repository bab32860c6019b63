package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
)

// JobInputs are the inputs that a job gives to the config's expressions.
type JobInputs struct {
	Values config.Inputs
	// Saved has a saved plan's inputs for each release. They count where Values has none.
	Saved map[config.Key]config.Inputs
	// Commit is the one that the job runs for, which can be older than the config's.
	Commit string
	// OlderThan reports whether Commit is in the history of another commit. Its errors must be public.
	// If it is nil, that is never known.
	OlderThan func(ctx context.Context, commit string) (bool, error)
}

// SavedInputs returns the inputs that a plan's job gave to each release.
func SavedInputs(p *result.Plan) map[config.Key]config.Inputs {
	saved := map[config.Key]config.Inputs{}
	for _, r := range p.Releases {
		saved[r.Key()] = config.Inputs{}
		for _, input := range r.Inputs {
			if input.State == result.InputGiven {
				saved[r.Key()][input.Name] = input.Value
			}
		}
	}
	return saved
}

// resolve decides the value of each input that a release uses: the job's, or else the deployed one.
// failed has the inputs of a later revision that did not succeed, which a late job must not replace either.
func (job JobInputs) resolve(ctx context.Context, key config.Key, names []string, deployed, failed map[string]helm.RecordedInput) ([]result.Input, error) {
	var inputs []result.Input
	for _, name := range names {
		given, isGiven := job.Values[name]
		if !isGiven {
			given, isGiven = job.Saved[key][name]
		}
		was, isDeployed := deployed[name]
		if tried, ok := failed[name]; ok && isGiven {
			was, isDeployed = tried, true
		}
		input := result.Input{Name: name, Value: given, State: result.InputGiven, Commit: job.Commit}
		switch {
		case !isGiven && !isDeployed:
			input = result.Input{Name: name, State: result.InputPending}
		case !isGiven:
			input = result.Input{Name: name, Value: was.Value, State: result.InputKept, Commit: was.Commit}
		case isDeployed && was.Commit != "" && was.Commit != job.Commit && job.OlderThan != nil:
			late, err := job.OlderThan(ctx, was.Commit)
			if err != nil {
				return nil, result.Errorf(result.CodeInput, "find out whether input %s is from a newer commit: %v", name, err)
			}
			if late && was.Value != given {
				input = result.Input{Name: name, Value: was.Value, State: result.InputNewer, Commit: was.Commit}
			} else if late {
				input.Commit = was.Commit
			}
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// deployedInputs returns the inputs of the objects that run: those that a rollback has restored, or else
// those of helmbot's last success.
func (o Observed) deployedInputs() map[string]helm.RecordedInput {
	switch {
	case !o.History.Installed():
		return nil
	case o.History.Latest().Status == helm.StatusDeployed && len(o.Latest.Inputs) > 0:
		return o.Latest.Inputs
	case o.Own != nil:
		return o.Own.Inputs
	}
	return nil
}

func (o Observed) failedInputs() map[string]helm.RecordedInput {
	if latest := o.History.Latest(); o.History.Installed() && latest.Own && !latest.Status.Succeeded() {
		return o.Latest.Inputs
	}
	return nil
}

// changedInputs names the inputs for which the job gives another value than a revision has.
func changedInputs(inputs []result.Input, recorded map[string]helm.RecordedInput) (names []string) {
	for _, input := range inputs {
		if input.State == result.InputGiven && recorded[input.Name].Value != input.Value {
			names = append(names, input.Name)
		}
	}
	return names
}

func inputsIn(inputs []result.Input, state result.InputState) (names []string) {
	for _, input := range inputs {
		if input.State == state {
			names = append(names, input.Name)
		}
	}
	return names
}

// inputWarnings tell of the inputs that are not what the job gave.
func inputWarnings(inputs []result.Input) (warnings result.Findings) {
	for _, input := range inputs {
		switch input.State {
		case result.InputNewer:
			warnings = append(warnings, result.Findingf(result.CodeLateInput,
				"input %s keeps the value that the job of a newer commit, %.7s, gave it", input.Name, input.Commit))
		case result.InputPending:
			warnings = append(warnings, missingInput(input.Name))
		}
	}
	return warnings
}

func missingInput(name string) result.Finding {
	return result.Findingf(result.CodeMissingInput,
		"input %s has no value, and none is deployed; the job that applies must give one, as %s%[1]s, with --input or under the action's inputs",
		name, config.InputPrefix)
}

// MissingInputs returns a public error if the release changes, and uses an input that has no value.
func (p *Proposal) MissingInputs() error {
	var missing result.Findings
	for _, name := range inputsIn(p.Observed.Inputs, result.InputPending) {
		if p.Entry.Changed() {
			missing = append(missing, missingInput(name))
		}
	}
	return missing.Err()
}

// inputStandIns are what an input without a value is rendered as: one for the render that is shown, and
// one that reveals what it affects. The first pair passes as a name and as a version, the second as JSON.
var inputStandIns = [][2]string{{"v0", "v11.1.1"}, {"0", "111"}}

// bind returns what the repository wants of a release, with its inputs in place. Its errors are public.
func bind(p *Planner, desired Desired, inputs []result.Input) (bound Desired, err error) {
	if len(inputs) == 0 {
		return desired, nil
	}
	with := func(standIn string) (Desired, error) {
		values := config.Inputs{}
		for _, input := range inputs {
			if values[input.Name] = input.Value; input.State == result.InputPending {
				values[input.Name] = standIn
			}
		}
		return withInputs(p, desired, values)
	}
	for _, standIns := range inputStandIns {
		if bound, err = with(standIns[0]); len(inputsIn(inputs, result.InputPending)) == 0 {
			break
		}
		if other, otherErr := with(standIns[1]); err == nil && otherErr == nil {
			bound.otherInputs = &render.Alternative{Values: other.Values, PostRender: other.PostRender}
			break
		}
	}
	if err != nil {
		return desired, result.Public(result.CodeInput, err)
	}
	return bound, nil
}

// withInputs keeps the digests, which are those of the repository alone.
func withInputs(p *Planner, d Desired, inputs config.Inputs) (_ Desired, err error) {
	if d.Release, err = d.Release.Bind(inputs); err != nil {
		return d, err
	}
	_, err = readValues(p, &d)
	return d, err
}

func recordedInputs(inputs []result.Input) map[string]helm.RecordedInput {
	recorded := map[string]helm.RecordedInput{}
	for _, input := range inputs {
		recorded[input.Name] = helm.RecordedInput{Value: input.Value, Commit: input.Commit}
	}
	return recorded
}

// lacksVersion reports whether the chart cannot be loaded yet, because its version is an input without a value.
func (d *designer) lacksVersion() bool {
	return d.desired.Release.VersionIsInput(inputsIn(d.observed.Inputs, result.InputPending)...)
}

// warnOfUnusedInputs tells, on a plan's first release, of an input whose name may be misspelled.
func warnOfUnusedInputs(p *Planner, entries []*result.Release) {
	for _, name := range slices.Sorted(maps.Keys(p.Inputs.Values)) {
		if err := p.Config.CheckInputs(config.Inputs{name: ""}); err != nil && len(entries) > 0 {
			entries[0].Warnings = append(entries[0].Warnings, result.Findingf(result.CodeUnusedInput, "%v", err))
		}
	}
}
