package helm

import (
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// Helm 3 has no way to replace a template function, but it lets the caller answer `lookup`, and the
// answer can hold functions. So calls to the functions in funcs.go are rewritten to go through a
// lookup of funcsKind. No line is added or removed, so errors keep their line numbers.
const (
	funcsAPIVersion = "helmbot.internal/v1"
	funcsLookup     = `(lookup "` + funcsAPIVersion + `" "Funcs" "" "f")`
	callPrefix      = "call " + funcsLookup + "."
	// checkpoint ends a render that is past its limits. It goes at the start of each loop's body.
	checkpoint = "}}{{if " + funcsLookup + "}}{{end"
)

// smallNumber is how nearly every indent is called, and needs no limit.
var smallNumber = regexp.MustCompile(`^ +\d{1,3}\b`)

// instrument rewrites a template's calls of the functions that redirect accepts.
func instrument(source string, redirect func(name string) bool, checkpoints bool) string {
	var out strings.Builder
	copied := 0
	insert := func(at int, text string) {
		out.WriteString(source[copied:at])
		out.WriteString(text)
		copied = at
	}
	for at := 0; ; {
		start := strings.Index(source[at:], "{{")
		if start < 0 {
			break
		}
		loop := false
		at = scanAction(source, at+start+2, func(from, to int) {
			switch name := source[from:to]; {
			case name == "range":
				loop = checkpoints
			case !redirect(name), strings.HasSuffix(name, "indent") && smallNumber.MatchString(source[to:]):
			case name == "now" || name == "uuidv4": // these can be arguments, too
				insert(from, "("+callPrefix)
				insert(to, ")")
			default:
				insert(from, callPrefix)
			}
		})
		if loop && at < len(source) {
			end := at
			if source[at-1] == '-' {
				end -= 2 // before the trim marker and its space
			}
			insert(max(end, copied), checkpoint)
		}
	}
	if copied == 0 {
		return source
	}
	return out.String() + source[copied:]
}

// scanAction reports the bare identifiers of the action that starts at i, and returns where its "}}" is.
func scanAction(source string, i int, identifier func(from, to int)) int {
	for i < len(source) && !strings.HasPrefix(source[i:], "}}") {
		switch c := source[i]; {
		case strings.HasPrefix(source[i:], "/*"):
			end := strings.Index(source[i+2:], "*/")
			if end < 0 {
				return len(source)
			}
			i += end + 4
		case c == '"' || c == '\'' || c == '`':
			for i++; i < len(source) && source[i] != c; i++ {
				if source[i] == '\\' && c != '`' {
					i++
				}
			}
			i++
		case c == '.' || c == '$' || isWord(c):
			from := i
			for i++; i < len(source) && isWord(source[i]); {
				i++
			}
			if isWord(c) {
				identifier(from, i)
			}
		default:
			i++
		}
	}
	return min(i, len(source))
}

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// uninstrument takes the rewriting out of an error's text.
var uninstrument = strings.NewReplacer(callPrefix, "", "error calling call: ", "")

// instrumentChart rewrites a chart's templates until restore is called. Values and files can be
// templates too, through tpl, but may just as well be output, so they are only rewritten for
// VariedStandIns; inText reports that one of them calls a nondeterministic function.
func instrumentChart(c *chart.Chart, values map[string]any, mode Nondeterminism) (restore func(), inText bool) {
	tame := func(text string) string {
		rewritten := instrument(text, isNondeterministic, false)
		if inText = inText || rewritten != text; mode == VariedStandIns {
			return rewritten
		}
		return text
	}
	rewriteStrings(values, tame)
	var undo []func()
	var visit func(c *chart.Chart)
	visit = func(c *chart.Chart) {
		templates, files := c.Templates, c.Files
		undo = append(undo, func() { c.Templates, c.Files = templates, files })
		c.Templates = rewriteFiles(templates, func(text string) string { return instrument(text, isRedirected, true) })
		c.Files = rewriteFiles(files, tame)
		for _, sub := range c.Dependencies() {
			visit(sub)
		}
	}
	visit(c)
	return func() {
		for _, f := range slices.Backward(undo) {
			f()
		}
	}, inText
}

func rewriteFiles(files []*chart.File, rewrite func(string) string) []*chart.File {
	out := slices.Clone(files)
	for i, f := range files {
		if f == nil || strings.HasPrefix(f.Name, "crds/") || strings.HasSuffix(f.Name, ".md") || strings.HasPrefix(f.Name, "ci/") {
			continue
		}
		text := string(f.Data)
		if rewritten := rewrite(text); rewritten != text {
			out[i] = &chart.File{Name: f.Name, Data: []byte(rewritten)}
		}
	}
	return out
}

func rewriteStrings(v any, rewrite func(string) string) any {
	switch v := v.(type) {
	case string:
		return rewrite(v)
	case map[string]any:
		for key, value := range v {
			v[key] = rewriteStrings(value, rewrite)
		}
	case []any:
		for i, item := range v {
			v[i] = rewriteStrings(item, rewrite)
		}
	}
	return v
}
