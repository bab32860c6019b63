package plan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// problem gives an error a finding's code.
type problem struct {
	code string
	error
}

func (p problem) Unwrap() error { return p.error }

func problemf(code, format string, args ...any) error {
	return problem{code, fmt.Errorf(format, args...)}
}

// Findings is an error made of findings, which are public text.
type Findings []Finding

func (f Findings) Error() string {
	messages := make([]string, len(f))
	for i, finding := range f {
		messages[i] = finding.Message
	}
	return strings.Join(messages, "; ")
}

// Err returns f as an error, or nil if it is empty.
func (f Findings) Err() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// FindingsOf turns an error whose text is public into findings.
func FindingsOf(err error) Findings {
	if findings, ok := errors.AsType[Findings](err); ok {
		return findings
	}
	code := "error"
	if coded, ok := errors.AsType[problem](err); ok {
		code = coded.code
	} else if _, ok := errors.AsType[*helm.StoreError](err); ok {
		code = kube.Explain(err)[0].Code
	}
	if e, ok := errors.AsType[*config.Error](err); ok {
		return Findings{{Code: code, Message: err.Error(), File: e.File, Line: e.Line}}
	}
	return Findings{{Code: code, Message: err.Error()}}
}
