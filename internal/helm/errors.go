package helm

import (
	"errors"
	"io"
	"log"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// Silence turns off the global logs of Helm and client-go, which print values and whole objects.
func Silence() {
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
}

// TemplateError is a failure to render a chart.
type TemplateError struct {
	// Template is the file's path, starting with the chart's name; Line is zero if it is not known.
	Template string
	Line     int
	// Problem is fixed text. Detail can quote any value that the template was given.
	Problem, Detail string
}

func (e *TemplateError) Error() string {
	if e.Detail == "" {
		return e.Bare()
	}
	if e.Line > 0 {
		return e.Detail // Helm's, which has the place
	}
	return e.Bare() + ": " + e.Detail
}

// Bare describes the error without quoting any value.
func (e *TemplateError) Bare() string {
	switch {
	case e.Line > 0:
		return e.Template + ":" + strconv.Itoa(e.Line) + ": " + e.Problem
	case e.Template != "":
		return e.Template + ": " + e.Problem
	}
	return e.Problem
}

var (
	errorPlace = regexp.MustCompile(`^(?:template: |(?:execution|parse) error (?:at|in) \()([^\s:()]+):(\d+)`)
	errorFrame = regexp.MustCompile(`template: (\S+:\d+): executing "[^"]*" `)
	// Columns count the instrumented text, so they are dropped.
	errorColumn = regexp.MustCompile(`(/templates/[^\s:()]+:\d+):\d+`)
)

func templateError(err error) error {
	if errors.Is(err, ErrLimit) {
		return &TemplateError{Problem: err.Error()}
	}
	e := &TemplateError{Problem: "the template fails", Detail: errorColumn.ReplaceAllString(uninstrument().Replace(err.Error()), "$1")}
	if m := errorPlace.FindStringSubmatch(e.Detail); m != nil {
		e.Template = m[1]
		e.Line, _ = strconv.Atoi(m[2]) // digits only
		e.Detail = errorFrame.ReplaceAllString(e.Detail, "$1: ")
	}
	if strings.Contains(e.Detail, "has a nested reference name") { // Helm's text has each of a thousand levels
		e.Detail = e.Bare() + ": it includes itself without end"
	}
	return e
}
