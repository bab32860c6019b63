package result

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
)

// Findings is an error whose text is public. Any other error is private: it may quote a secret, and
// FindingsOf withholds its text.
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

// Findingf returns a finding. The caller vouches that its arguments are public.
func Findingf(code, format string, args ...any) Finding {
	return Finding{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Some lists the first few of many, for a finding's message.
func Some(all []string) string {
	const few = 5
	if len(all) <= few {
		return strings.Join(all, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
}

// Errorf returns a public error. The caller vouches that its arguments are public.
func Errorf(code, format string, args ...any) error { return Findings{Findingf(code, format, args...)} }

// Public marks as public an error of code that has seen no secret and no live object, such as the
// reading of the repository. An error that is public already keeps its own code.
func Public(code string, err error) error {
	if findings, ok := errors.AsType[Findings](err); ok || err == nil {
		return findings.Err()
	}
	f := Finding{Code: code, Message: err.Error()}
	if located, ok := errors.AsType[*config.Error](err); ok {
		f.File, f.Line = located.File, located.Line
	}
	return Findings{f}
}

// FindingsOf returns the findings of a public error. Of a private one it tells only the Go type.
func FindingsOf(err error) Findings {
	if findings, ok := errors.AsType[Findings](err); ok || err == nil {
		return findings
	}
	return Findings{Findingf(CodeError, "an unexpected error (%T) is withheld, because it may quote a secret; please report this", err)}
}

// Catch runs do, and turns its panic into a public error, so that one release cannot end the run.
func Catch(do func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error: // these quote types and indexes only
			err = Errorf(CodeError, "helmbot failed unexpectedly (%s); please report this", cause)
		default:
			err = Errorf(CodeError, "helmbot failed unexpectedly; please report this")
		}
	}()
	do()
	return nil
}
