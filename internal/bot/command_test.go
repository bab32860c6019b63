package bot

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/bot/publish"
)

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	for body, want := range map[string]command{
		"/apply":                          {verb: verbApply},
		"\r\n  /APPLY  \r\nThanks! /plan": {verb: verbApply},
		"/Apply.":                         {verb: verbApply},
		"/apply\u00a0db,\t`shop/API`":     {verb: verbApply, names: []string{"db", "shop/api"}},
		"/apply !":                        {verb: verbApply, names: []string{"!"}},
		"/plan 0A1B2C3 web":               {verb: verbPlan, commit: "0a1b2c3", names: []string{"web"}},
		"/unlock deadbeef":                {verb: verbUnlock, names: []string{"deadbeef"}},
	} {
		got, ok := parseCommand(body)
		assert.True(t, ok, body)
		assert.Equal(t, want, got, body)
	}
}

func TestTalkAboutCommands(t *testing.T) {
	for _, body := range []string{
		"", "\n", "> /apply", "```\n/apply\n```", "`/apply`", "    /apply", " \t/apply", "Please /apply", "LGTM\n/apply",
		"/applying", "/apply?", "/deploy", ",/apply", "<!--\n/apply\n-->",
	} {
		_, ok := parseCommand(body)
		assert.False(t, ok, body)
	}
}

func FuzzParseCommand(f *testing.F) {
	for _, seed := range []string{"/apply", " /Plan 0123abc a,b\r\nx", "> /apply", "/revert `x`."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, prefix := range []string{"> ", "```\n", "Text\n", publish.Marker{Kind: publish.KindReply}.String() + "\n"} {
			_, ok := parseCommand(prefix + body)
			require.False(t, ok)
		}
		c, ok := parseCommand(body)
		if !ok {
			return
		}
		require.True(t, strings.HasPrefix(strings.ToLower(strings.TrimSpace(body)), c.verb))
		withMore, _ := parseCommand(body + "\n/apply other")
		require.Equal(t, c, withMore)
		retyped, _ := parseCommand(c.verb + " " + c.commit + " " + strings.Join(c.names, " "))
		require.Equal(t, c, retyped)
	})
}
