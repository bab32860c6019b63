package bot

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The chat commands.
const (
	verbPlan   = "/plan"
	verbApply  = "/apply"
	verbRevert = "/revert"
	verbUnlock = "/unlock"
	verbHelp   = "/help"
)

// command is a chat command, in lower case.
type command struct {
	verb string
	// names are releases or clusters.
	names []string
	// commit is all or the start of the commit id that the writer expects the head to have.
	commit string
}

var commitWord = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

// parseCommand reads a comment's first line of text. A command anywhere else, quoted or in a code
// block is only being talked about.
func parseCommand(body string) (command, bool) {
	var first string
	for line := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == '\n' || r == '\r' }) {
		first = line
		if strings.TrimSpace(line) != "" {
			break
		}
	}
	if strings.HasPrefix(first, "    ") || strings.HasPrefix(strings.TrimLeft(first, " "), "\t") {
		return command{}, false
	}
	words := strings.FieldsFunc(strings.ToLower(first), func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
	if len(words) == 0 || !strings.HasPrefix(strings.TrimSpace(first), "/") {
		return command{}, false
	}
	c := command{verb: strings.TrimRight(words[0], ".!")}
	if !slices.Contains([]string{verbPlan, verbApply, verbRevert, verbUnlock, verbHelp}, c.verb) {
		return command{}, false
	}
	for _, word := range words[1:] {
		// A word that is all punctuation stays, to be refused: dropping it would widen the command.
		if trimmed := strings.Trim(word, "`.!"); trimmed != "" {
			word = trimmed
		}
		if c.commit == "" && commitWord.MatchString(word) && strings.ContainsAny(word, "0123456789") {
			c.commit = word
		} else {
			c.names = append(c.names, word)
		}
	}
	return c, true
}

// writes reports whether the command can change a cluster.
func (c command) writes() bool { return c.verb != verbPlan && c.verb != verbHelp }
