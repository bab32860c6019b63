package report

import (
	"html"
	"regexp"
	"strings"
)

var (
	backticks = regexp.MustCompile("`+")
	// token is a `quoted phrase` with the punctuation around it, or a word.
	token = regexp.MustCompile("\\(?`[^`]+`[.,;:!?)]*(?: |$)|[^ ]+")
	// plainWord has no meaning to Markdown, nor to GitHub's mentions, references, links and emoji.
	plainWord = regexp.MustCompile(`^(?:[\pL\pN]+(?:['-][\pL\pN]+)*|[→…])?$`)
)

// longestRun is far below the lengths at which GitHub's parser stops counting backticks.
const longestRun = 16

// delimit returns s with overlong runs of backticks split, and a run longer than any that is left.
func delimit(s string, least int) (text, delimiter string) {
	long := strings.Repeat("`", longestRun)
	s = strings.ReplaceAll(s, long, long+" ")
	for _, run := range backticks.FindAllString(s, -1) {
		least = max(least, len(run)+1)
	}
	return s, strings.Repeat("`", least)
}

// Code returns untrusted text as a Markdown code span, in which GitHub links and notifies nothing.
func Code(s string) string {
	s, delimiter := delimit(strings.TrimSpace(Line(s)), 1)
	switch {
	case s == "":
		return ""
	case strings.Contains(s, "`"):
		s = " " + s + " "
	}
	return delimiter + s + delimiter
}

// Prose returns an untrusted sentence as Markdown for the middle of a line. Ordinary words stay as
// they are; everything else, and each `quoted phrase`, becomes a code span.
func Prose(s string) string {
	words := token.FindAllString(strings.Join(strings.Fields(Line(s)), " "), -1)
	for i, word := range words {
		word = strings.TrimSuffix(word, " ")
		rest := strings.TrimLeft(word, `("'`)
		core := strings.TrimRight(rest, `.,;:!?)"'`)
		if strings.Count(core, "(") > strings.Count(core, ")") && strings.HasPrefix(rest[len(core):], ")") {
			core += ")"
		}
		before, after := word[:len(word)-len(rest)], rest[len(core):]
		if !plainWord.MatchString(core) || strings.Contains(strings.ToLower(core), "gh-") {
			core = Code(unquote(core))
		}
		words[i] = before + core + after
	}
	return strings.Join(words, " ")
}

func unquote(s string) string {
	if len(s) > 2 && s[0] == '`' && s[len(s)-1] == '`' {
		return s[1 : len(s)-1]
	}
	return s
}

// Fence returns untrusted text as a fenced block that the text cannot end.
func Fence(language, s string) string {
	s, delimiter := delimit(clean(strings.TrimRight(s, "\n")), 3)
	return delimiter + language + "\n" + s + "\n" + delimiter + "\n"
}

// htmlCode is Code for use inside an HTML tag, where Markdown is not read.
func htmlCode(s string) string { return "<code>" + html.EscapeString(Line(s)) + "</code>" }

// row returns a table row. A pipe ends a cell even inside a code span, so a look-alike replaces it.
func row(cells ...string) string {
	var b strings.Builder
	for _, cell := range cells {
		b.WriteString("| " + strings.ReplaceAll(cell, "|", "¦") + " ")
	}
	return b.String() + "|\n"
}

func tableHead(columns ...string) string {
	return row(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
}
