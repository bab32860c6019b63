package helm

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
)

// Helm 3 has no way to replace a template function, but it lets the caller answer `lookup`, and the
// answer can hold values with methods. So a call such as `now` is rewritten to `(lookup …).clock.Now`.
// A chart's templates are rewritten before they are parsed, and any other text at the moment when tpl is
// given it, so values and files are never touched. No line is added or removed, so errors keep their line numbers.
const funcsAPIVersion = "helmbot.internal/v1"

// A textKind tells the two kinds of rewritten text apart. It is the name by which that text looks its functions up.
type textKind string

const (
	inTemplates textKind = "f"
	inTpl       textKind = "t"
)

// lookup has raw strings, which stay the same when an error quotes them.
func (s textKind) lookup() string {
	return "(lookup `" + funcsAPIVersion + "` `` `` `" + string(s) + "`)"
}

// checkpoint ends a render that is past its limits. It goes at the start of each loop's and named template's body.
func (s textKind) checkpoint() string { return "}}{{if " + s.lookup() + "}}{{end" }

// beforeText and afterText go round the text that is given to tpl.
func (s textKind) beforeText() string { return "(" + s.lookup() + ".tpl.Rewrite " }

const afterText = ").Rewritten"

// A replacement is the method that takes the place of a template function.
type replacement struct {
	// receiver is the key under which the lookup's answer has the method's value.
	receiver, method string
	nondeterministic bool
}

var replacements = sync.OnceValue(func() map[string]replacement {
	all := map[string]replacement{}
	add := func(receiver string, methods reflect.Type, names []string) {
		for _, name := range names {
			for method := range methods.Methods() {
				if strings.EqualFold(method.Name, strings.ReplaceAll(name, "_", "")) {
					all[name] = replacement{receiver, method.Name, receiver != "steady"}
				}
			}
		}
	}
	add("steady", reflect.TypeFor[steady](), steadyNames)
	add("random", reflect.TypeFor[*generator](), randomNames)
	add("clock", reflect.TypeFor[clock](), clockNames)
	return all
})

func (r replacement) in(s textKind) string { return s.lookup() + "." + r.receiver + "." + r.method }

// templateFuncs returns what the lookup of each kind of text answers in one render.
func templateFuncs(mode Nondeterminism, now time.Time, parser *Parser) (map[textKind]map[string]any, *standIns) {
	shared := &standIns{mode: mode, start: now, plaintexts: map[ciphertext]string{}}
	answer := func(g *generator) map[string]any {
		return map[string]any{"steady": steady{parser}, "random": g, "clock": clock{g}, "tpl": tplRewriter{mode}}
	}
	// Calls under tpl are counted apart: stored records have the stand-ins of a count that leaves them out.
	return map[textKind]map[string]any{
		inTemplates: answer(&generator{standIns: shared}),
		inTpl:       answer(&generator{standIns: shared, calls: 1 << 30}),
	}, shared
}

// tplRewriter instruments the text that tpl is about to execute.
type tplRewriter struct{ mode Nondeterminism }

// rewritten gives the call of Rewrite an end by which it can be taken out of an error.
type rewritten struct{ Rewritten string }

func (r tplRewriter) Rewrite(text string) rewritten {
	return rewritten{instrument(text, inTpl, r.mode)}
}

// instrumentChart rewrites a chart's templates, and those of its subcharts, until restore is called.
func instrumentChart(c *chart.Chart, mode Nondeterminism) (restore func()) {
	original := c.Templates
	c.Templates = slices.Clone(original)
	for i, f := range original {
		if f != nil {
			c.Templates[i] = &chart.File{Name: f.Name, Data: []byte(instrument(string(f.Data), inTemplates, mode))}
		}
	}
	var subcharts []func()
	for _, sub := range c.Dependencies() {
		subcharts = append(subcharts, instrumentChart(sub, mode))
	}
	return func() {
		c.Templates = original
		for _, restore := range subcharts {
			restore()
		}
	}
}

// instrument rewrites the text of a template.
func instrument(source string, s textKind, mode Nondeterminism) string {
	r := &rewriter{source: source, kind: s, mode: mode}
	for {
		start := strings.Index(source[r.at:], "{{")
		if start < 0 {
			break
		}
		r.at += start + len("{{")
		r.action()
	}
	if r.copied == 0 {
		return source
	}
	return r.out.String() + source[r.copied:]
}

// rewriter copies a template, with edits. What does not parse before does not parse afterwards.
type rewriter struct {
	source string
	kind   textKind
	mode   Nondeterminism
	out    strings.Builder
	// at is how far source has been read, and copied how far it has been written to out.
	at, copied int
	// hasBody is set if the current action starts a loop or a named template.
	hasBody bool
}

func (r *rewriter) replace(from, to int, text string) {
	r.out.WriteString(r.source[r.copied:from])
	r.out.WriteString(text)
	r.copied = to
}

// atActionEnd reports whether the action ends here, with or without a trim marker.
func (r *rewriter) atActionEnd() bool {
	rest := r.source[r.at:]
	return rest == "" || strings.HasPrefix(rest, "}}") || (isSpace(rest[0]) && strings.HasPrefix(rest[1:], "-}}"))
}

func (r *rewriter) action() {
	r.hasBody = false
	for !r.atActionEnd() {
		r.token()
	}
	if r.hasBody && r.at < len(r.source) {
		r.replace(r.at, r.at, r.kind.checkpoint())
	}
}

// token reads one comment, string, word or other character.
func (r *rewriter) token() {
	source, from := r.source, r.at
	r.at++
	switch c := source[from]; {
	case strings.HasPrefix(source[from:], "/*"):
		_, after, _ := strings.Cut(source[from+len("/*"):], "*/")
		r.at = len(source) - len(after)
	case c == '"' || c == '\'' || c == '`':
		for ; r.at < len(source) && source[r.at] != c; r.at++ {
			if source[r.at] == '\\' && c != '`' {
				r.at++
			}
		}
		r.at = min(r.at+1, len(source))
	case c == '.' || c == '$' || isWord(c):
		for r.at < len(source) && isWord(source[r.at]) {
			r.at++
		}
		if isWord(c) {
			r.identifier(from)
		}
	}
}

// smallNumber is how nearly every indent is called, and needs no limit.
var smallNumber = regexp.MustCompile(`^ +\d{1,3}\b`)

func (r *rewriter) identifier(from int) {
	name := r.source[from:r.at]
	switch with, replaced := replacements()[name]; {
	case name == "range" || name == "define" || name == "block":
		r.hasBody = true
	case name == "tpl":
		r.tplText()
	case !replaced, with.nondeterministic && r.mode == RealRandomness:
	case strings.HasSuffix(name, "indent") && smallNumber.MatchString(r.source[r.at:]):
	default:
		r.replace(from, r.at, with.in(r.kind))
	}
}

// tplText wraps tpl's first operand. A pipeline can supply only the last, so the first is always written out.
func (r *rewriter) tplText() {
	afterName := r.at
	for !r.atActionEnd() && isSpace(r.source[r.at]) {
		r.at++
	}
	ended := func() bool { return r.atActionEnd() || strings.IndexByte(" \t\r\n|)", r.source[r.at]) >= 0 }
	if r.at == afterName || ended() {
		return
	}
	r.replace(r.at, r.at, r.kind.beforeText())
	for depth := 0; !r.atActionEnd() && (depth > 0 || !ended()); r.token() {
		switch r.source[r.at] {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	r.replace(r.at, r.at, afterText)
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || ('0' <= c && c <= '9') || ('a' <= c|0x20 && c|0x20 <= 'z')
}

// uninstrument takes the rewriting out of an error's text.
var uninstrument = sync.OnceValue(func() *strings.Replacer {
	pairs := []string{afterText, ""}
	// The longest name goes first, since one may begin with another.
	names := slices.Concat(steadyNames, randomNames, clockNames)
	slices.SortStableFunc(names, func(a, b string) int { return len(replacements()[b].method) - len(replacements()[a].method) })
	for _, s := range []textKind{inTemplates, inTpl} {
		pairs = append(pairs, s.beforeText(), "", s.checkpoint(), "", "at <`"+string(s)+"`>: ", "")
		for _, name := range names {
			with := replacements()[name]
			pairs = append(pairs, with.in(s), name, "error calling "+with.method+":", "error calling "+name+":", "args for "+with.method+":", "args for "+name+":")
		}
	}
	return strings.NewReplacer(pairs...)
})
