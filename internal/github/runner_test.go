package github

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOutputCannotSetAnother(t *testing.T) {
	file := filepath.Join(t.TempDir(), "output")
	runner := NewRunner(&strings.Builder{}, func(string) string { return file })
	const value = "x\n_GitHubActionsFileCommandDelimeter_\nchanged=true"
	require.NoError(t, runner.SetOutput("name", value))
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	first, rest, _ := strings.Cut(string(data), "\n")
	delimiter := strings.TrimPrefix(first, "name<<")
	assert.NotContains(t, value, delimiter)
	assert.Equal(t, value+"\n"+delimiter+"\n", rest)
}

func TestTheRunnersFilesMayBeMissing(t *testing.T) {
	require.NoError(t, NewRunner(&strings.Builder{}, func(string) string { return "" }).AddSummary("x"))
	require.Error(t, NewRunner(&strings.Builder{}, func(string) string { return t.TempDir() }).AddSummary("x"))
	_, err := NewRunner(&strings.Builder{}, func(string) string { return "" }).Job()
	require.ErrorContains(t, err, "this command is for GitHub Actions")
}

func TestWorkflowCommands(t *testing.T) {
	var log strings.Builder
	runner := NewRunner(&log, func(string) string { return "" })
	runner.Mask("{\r\n  \"key\": \"100%\"\n}\n")
	runner.Mask("pw")
	runner.Annotate(Annotation{Message: "a\n::b", File: "x,y::z", Line: 3})
	assert.Equal(t, "::add-mask::\"key\": \"100%25\"\n::add-mask::pw\n::error file=x%2Cy%3A%3Az,line=3::a%0A::b\n", log.String())

	log.Reset()
	runner.LogQuoted("100%s\n")
	token := strings.TrimPrefix(strings.Split(log.String(), "\n")[0], "::stop-commands::")
	assert.Equal(t, "::stop-commands::"+token+"\n100%s\n::"+token+"::\n", log.String())
}

func TestParseEventRejectsAnIncompletePayload(t *testing.T) {
	for _, name := range []string{EventPull, EventComment, EventMergeGroup} {
		_, err := ParseEvent(name, []byte(`{"action": "created"}`))
		require.ErrorContains(t, err, "its payload has no")
	}
}
