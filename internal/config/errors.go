package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a fault in a file of the repository.
type Error struct {
	// File is the path from the repository's root.
	File string
	// Line is zero where the fault has no one place.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// Errors returns every Error that err wraps or joins.
func Errors(err error) []*Error {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As does, continued past the first match.
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() error }:
		return Errors(err.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*Error
		for _, inner := range err.Unwrap() {
			all = append(all, Errors(inner)...)
		}
		return all
	}
	return nil
}

// syntaxError moves the line number out of a YAML parser's message.
func syntaxError(file string, err error) *Error {
	_, message, found := strings.Cut(err.Error(), "yaml: ")
	if !found {
		message = err.Error()
	}
	line := 0
	if m := regexp.MustCompile(`^line (\d+): `).FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = message[len(m[0]):]
	}
	if strings.Contains(message, "cannot start any token") {
		message += ", such as a tab in the indentation, or an unquoted @, % or `"
	}
	return &Error{file, line, "invalid YAML: " + message}
}

// suggest returns the end of a message about an unknown name: the candidate nearest to it, if one is near.
func suggest(name string, candidates []string) string {
	const longest = 100 // The distance takes quadratic time.
	name = strings.ToLower(name[:min(len(name), longest)])
	best, least := "", max(1, len(name)/3)+1
	for _, candidate := range candidates {
		if d := distance(name, strings.ToLower(candidate)); d < least && d < len(name) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the slips that turn meant into typed. Swapping two letters is one, and so is stopping early.
func distance(typed, meant string) int {
	const shortestPrefix = 4
	edits := levenshtein.ComputeDistance(typed, meant)
	sameLetters := edits == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(meant))))
	if sameLetters || (len(typed) >= shortestPrefix && strings.HasPrefix(meant, typed)) {
		return min(edits, 1)
	}
	return edits
}

// maxErrors is how many faults one load reports.
const maxErrors = 50

// faults collects what is wrong, so that one run reports it all. A fault in a setting that several
// releases inherit is kept once.
type faults struct{ list []*Error }

func (f *faults) add(file string, line int, format string, args ...any) {
	f.keep(&Error{file, line, fmt.Sprintf(format, args...)})
}

func (f *faults) keep(found ...*Error) {
	for _, fault := range found {
		if !f.full() && !slices.ContainsFunc(f.list, func(e *Error) bool { return *e == *fault }) {
			f.list = append(f.list, fault)
		}
	}
}

// full reports that no more faults will be kept, so that none is worth looking for.
func (f *faults) full() bool { return len(f.list) == maxErrors }

// err joins the faults by file and line. It is nil if there are none.
func (f *faults) err() error {
	slices.SortStableFunc(f.list, func(a, b *Error) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	errs := make([]error, len(f.list))
	for i, fault := range f.list {
		errs[i] = fault
	}
	return errors.Join(errs...)
}
