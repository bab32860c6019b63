package secret

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Prefix starts the name of every environment variable that a config can use.
const Prefix = "HELMBOT_SECRET_"

// Set is the job's secrets, by name without the prefix. The zero value has none.
type Set struct {
	values Sealed[map[string]string]
	// sops holds the variables that only the sops program is given.
	sops Sealed[[]string]
}

// NewSet returns the given secrets.
func NewSet(values map[string]string) Set { return Set{values: Seal(maps.Clone(values))} }

// TakeFromEnvironment moves the secrets, and the keys for SOPS, out of the environment, so that no child process inherits them.
func TakeFromEnvironment() Set {
	values := map[string]string{}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		if name, ok := strings.CutPrefix(key, Prefix); ok {
			values[name] = value
			_ = os.Unsetenv(key) // It fails only for a name that the environment cannot hold.
		}
	}
	return Set{Seal(values), Seal(takeSOPSVariables())}
}

// Get returns a secret. It is empty if its variable is not set.
func (s Set) Get(name string) Sealed[string] { return Seal(s.values.Reveal()[name]) }

// Passed reports whether a secret's variable is set at all.
func (s Set) Passed(name string) bool {
	_, set := s.values.Reveal()[name]
	return set
}

// Empty reports whether a secret's variable is unset or empty.
func (s Set) Empty(name string) bool { return s.values.Reveal()[name] == "" }

// Mask gives each secret that is not empty, in sorted order, to a function that hides it in a log.
func (s Set) Mask(mask func(value string)) {
	for _, value := range slices.Sorted(maps.Values(s.values.Reveal())) {
		if value != "" {
			mask(value)
		}
	}
}
