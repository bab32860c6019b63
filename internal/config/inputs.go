package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// InputPrefix starts the name of every environment variable that gives an input.
const InputPrefix = "HELMBOT_INPUT_"

// maxInputSize limits one input, which is recorded with every revision.
const maxInputSize = 1024

// Inputs are public strings from the job, by name. None is empty.
type Inputs map[string]string

var inputName = Pattern(`^\w+$`)

// InputsFromEnvironment reads the variables that start with InputPrefix.
func InputsFromEnvironment(environ []string) (Inputs, error) {
	var assignments []string
	for _, variable := range environ {
		if assignment, ok := strings.CutPrefix(variable, InputPrefix); ok {
			assignments = append(assignments, assignment)
		}
	}
	inputs := Inputs{}
	return inputs, inputs.Add(assignments...)
}

// Add takes assignments of the form NAME=value, and passes over blank ones. An empty value, as a
// workflow gives for the output of a job that was skipped, sets nothing.
func (in Inputs) Add(assignments ...string) error {
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !ok && name == "":
		case !ok || !inputName().MatchString(name):
			return fmt.Errorf("an input is written as NAME=value, with a name of letters, digits and underscores; found %q", name)
		case len(value) > maxInputSize:
			return fmt.Errorf("input %s is longer than the limit of %d bytes", name, maxInputSize)
		case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("input %s must be one line of text", name)
		case strings.Contains(value, "{{"):
			return fmt.Errorf("input %s holds {{, which a chart could run as a template", name)
		case value != "":
			in[name] = value
		}
	}
	return nil
}

// InputNames lists, sorted, the inputs that a release uses, in its entry or in an expanded values file.
func (c *Config) InputNames(r *Release) ([]string, error) {
	names := slices.Clone(r.inputs)
	for i, file := range r.ValuesFiles {
		if !file.Expand {
			continue
		}
		_, used, err := readValuesFile(c, r, i)
		if err != nil {
			return nil, err
		}
		names = append(names, used...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// UsedInputs lists, sorted, the inputs that any release uses, as far as its files can be read.
func (c *Config) UsedInputs() []string {
	var used []string
	for _, r := range c.Releases {
		names, _ := c.InputNames(r) // The release's plan reports a file that cannot be read.
		used = slices.Concat(used, r.inputs, names)
	}
	slices.Sort(used)
	return slices.Compact(used)
}

// CheckInputs returns an error if no release uses one of the inputs, whose name may then be misspelled.
func (c *Config) CheckInputs(inputs Inputs) error {
	if len(inputs) == 0 {
		return nil
	}
	used := c.UsedInputs()
	for _, name := range keys(inputs) {
		if !slices.Contains(used, name) {
			return fmt.Errorf("the job gives the input %s, which no release uses%s", name, suggest(name, used))
		}
	}
	return nil
}

// VersionIsInput reports whether the chart's version comes from one of the named inputs.
func (r *Release) VersionIsInput(names ...string) bool {
	version := r.settings["version"]
	return version != nil && slices.ContainsFunc(version.inputs, func(name string) bool { return slices.Contains(names, name) })
}

// Bind returns a copy of the release with the given inputs in place of their expressions.
func (r *Release) Bind(inputs Inputs) (*Release, error) {
	if len(inputs) == 0 {
		return r, nil
	}
	declared, f := *r.declared, &faults{}
	declared.scope.inputs = inputs
	resolved := declared.resolve(f, &budget{})

	bound := *r
	bound.declared, bound.settings = resolved.declared, resolved.settings
	bound.Values, bound.Set, bound.Patches = resolved.Values, resolved.Set, resolved.Patches
	bound.Version, bound.Description = resolved.Version, resolved.Description
	check := checker{f, bound.settings}
	check.version(&bound)
	check.valuePaths(&bound, new(int))
	return &bound, f.err()
}
