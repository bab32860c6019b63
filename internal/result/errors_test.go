package result

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/config"
)

func TestErrorsArePrivateUnlessMarked(t *testing.T) {
	assert.NotContains(t, FindingsOf(errors.New("hunter2")).Error(), "hunter2")
	assert.Equal(t, Findings{{Code: CodeStale, Message: "moved"}}, FindingsOf(fmt.Errorf("hunter2: %w", Errorf(CodeStale, "moved"))))
	assert.Equal(t, Findings{{Code: CodeInput, Message: "a.yaml:3: bad", File: "a.yaml", Line: 3}},
		FindingsOf(Public(CodeInput, &config.Error{File: "a.yaml", Line: 3, Message: "bad"})))
	assert.NoError(t, Public(CodeInput, nil))
	assert.Empty(t, FindingsOf(nil))
}

func TestCatchWithholdsWhatAPanicSays(t *testing.T) {
	assert.NoError(t, Catch(func() {}))
	assert.EqualError(t, Catch(func() { panic("hunter2") }), "helmbot failed unexpectedly; please report this")
	assert.ErrorContains(t, Catch(func() { _ = []int{}[len(t.Name())] }), "index out of range")
}
