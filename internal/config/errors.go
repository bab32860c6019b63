package config

import (
	"fmt"
	"regexp"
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

// suggest returns the end of a message about an unknown name: the candidate nearest to it.
func suggest(name string, candidates []string) string {
	const longest = 100 // The distance takes quadratic time.
	name = strings.ToLower(name[:min(len(name), longest)])
	best, least := "", 0
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if best == "" || distance < least {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
