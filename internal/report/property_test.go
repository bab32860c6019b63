package report

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/OWNER/helmbot/internal/result"
	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

func hostileText() *rapid.Generator[string] {
	pieces := rapid.OneOf(rapid.SampledFrom([]string{
		"`", "``", "```", strings.Repeat("`", 300), "~~~", "\n", "\n\n", "\r", " ", "    ", "\t", "|", `\`, `\|`,
		"@admin", "#1", "GH-1", "*", "**", "_", "[a](http://example.com)", "![", "]", "(", ")", "!", ":", ".", `"`,
		"www.example.com", "https://example.com", "a@example.com", ":smile:", "$x$", "&amp;", "&#64;admin",
		"<img src=x>", "</details>", "</code>", "</summary>", "<!--", "-->", `<!-- helmbot:v1 {"kind":"plan"} -->`,
		"# ", "> ", "- ", "1. ", "---", "===", "::", "::error::", "##[error]", "\x1b[2J", "\u202e", "\u2028", "\xff", "word",
	}), rapid.StringN(0, 4, -1))
	return rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(s []string) string { return strings.Join(s, "") })
}

func hostilePlan(t *rapid.T) *result.Plan {
	s := func() string { return hostileText().Draw(t, "text") }
	findings := func() (all []result.Finding) {
		for range rapid.IntRange(0, 2).Draw(t, "findings") {
			all = append(all, result.Finding{Code: rapid.SampledFrom([]string{result.CodeDelete, ""}).Draw(t, "code"), Message: s(), File: s()})
		}
		return all
	}
	p := &result.Plan{}
	for range rapid.IntRange(1, 3).Draw(t, "releases") {
		r := &result.Release{
			Name: s(), Namespace: s(), Cluster: s(), Action: result.Upgrade, Reasons: []string{s()},
			Chart: result.Chart{Name: s(), Version: s(), AppVersion: s()}, Metadata: result.Metadata{Status: new(s()), Notes: s()},
			Deployed: &result.Deployed{Status: s(), Commit: s(), InputDigest: "a", Chart: result.Chart{Name: s(), Version: s()}},
			Secrets:  []result.Secret{{Path: s(), State: result.SecretRotated}},
			Errors:   findings(), Warnings: findings(), Consequences: findings(),
		}
		shared := result.Hunk{Text: s(), Summary: s()}
		for range rapid.IntRange(0, 7).Draw(t, "objects") {
			o := updated(s(), s(), shared, result.Hunk{Text: s()})
			o.Note, o.HookEvents, o.Hook = s(), []string{s()}, rapid.IntRange(0, 5).Draw(t, "hook") == 0
			o.Action = rapid.SampledFrom([]result.ObjectAction{result.Update, result.Update, result.Delete}).Draw(t, "action")
			r.Objects = append(r.Objects, o)
		}
		p.Releases = append(p.Releases, r)
	}
	return p
}

// assertInert checks that printing out can neither control a terminal nor run a workflow command.
func assertInert(t require.TestingT, out string) {
	require.True(t, utf8.ValidString(out))
	require.NotContains(t, out, "##[")
	for line := range strings.SplitSeq(out, "\n") {
		require.False(t, strings.HasPrefix(strings.TrimSpace(line), "::"), line)
		require.False(t, strings.ContainsFunc(line, func(r rune) bool {
			return r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
		}), "%q", line)
	}
}

var (
	ownHTML = regexp.MustCompile(`^(<details><summary>[^<>]*(<code>[^<>]*</code>)?[^<>@]*</summary>|</details>)\n?$`)
	// active is what GitHub turns into a mention, a reference, a link, an emoji or a formula.
	active = regexp.MustCompile(`@|#\d|(?i:gh-\d)|://|www\.|:\w+:|\$|&\S+;`)
)

// assertStructure parses a page as GitHub would, and checks that all its markup is the page's own.
func assertStructure(t *rapid.T, out string) (rows int, last string) {
	source, open := []byte(out), 0
	doc := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(doc, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			require.NotRegexp(t, active, string(n.Segment.Value(source)), out)
		case *ast.HTMLBlock:
			html := string(n.Lines().Value(source))
			require.Regexp(t, ownHTML, html)
			open += strings.Count(html, "<details>") - strings.Count(html, "</details>")
			require.Contains(t, []int{0, 1}, open)
		case *ast.Heading:
			require.Regexp(t, `Plan: |^(Errors|⚠️ Deletions|Consequences|Warnings|Releases|Hooks)$`, string(n.Lines().Value(source)))
		case *east.TableRow:
			rows++
		case *ast.Link, *ast.AutoLink, *ast.Image, *ast.RawHTML, *ast.CodeBlock, *ast.ThematicBreak, *east.Strikethrough:
			t.Fatalf("untrusted text became a %s:\n%s", node.Kind(), out)
		}
		return ast.WalkContinue, nil
	}))
	require.Zero(t, open)
	if paragraph, ok := doc.LastChild().(*ast.Paragraph); ok {
		last = string(paragraph.Lines().Value(source))
	}
	return rows, last
}

func TestUntrustedTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := hostilePlan(t)
		untrusted := hostileText().Draw(t, "note")
		page := Page{
			Title: "Plan", Plan: p, Others: p.Releases[:1], Problems: p.Releases[0].Errors, Footer: "The end.",
			Notes: []string{"See " + Prose(untrusted) + "\n" + Fence("text", untrusted), "And " + Code(untrusted)},
		}
		full := page.Render(math.MaxInt)
		rows, last := assertStructure(t, full)
		require.Equal(t, len(p.Releases), rows)
		require.Equal(t, "The end.", last)
		assertInert(t, full)

		limit := rapid.IntRange(1000, max(len(full), 1000)).Draw(t, "limit")
		cut := page.Render(limit)
		require.LessOrEqual(t, len(cut), limit)
		require.Contains(t, cut, page.Verdict())
		_, last = assertStructure(t, cut)
		require.Equal(t, "The end.", last)
	})
}

func TestUntrustedTextCannotControlALog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := hostilePlan(t)
		var out strings.Builder
		require.NoError(t, Text(&out, p, false))
		require.NoError(t, StatusText(&out, p))
		require.NoError(t, StatusMarkdown(&out, p))
		require.NoError(t, JSON(&out, p))
		assertInert(t, out.String())
	})
}
