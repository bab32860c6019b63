package helm

import (
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func execute(t *testing.T, source string, mode Nondeterminism) string {
	t.Helper()
	funcs := (&generator{mode: mode, start: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}).allFuncs()
	parsed, err := template.New("").Funcs(sprigFuncs()).Funcs(template.FuncMap{
		"lookup": func(_, _, _, _ string) map[string]any { return funcs },
	}).Parse(source)
	require.NoError(t, err, source)
	var out strings.Builder
	require.NoError(t, parsed.Execute(&out, map[string]any{"now": "field", "keys": []int{1, 2}}), source)
	return out.String()
}

func TestInstrumentedTemplatesRenderTheSame(t *testing.T) {
	for _, source := range []string{
		`now {{ .now }} {{ $now := "a" }}{{ $now }} {{ "now }} \" now" }} {{ ` + "`now`" + ` }} {{/* now }} " */}} {{ '"' }}`,
		"a\n{{- range $i, $k := .keys -}}\n  {{ $k }} \n{{- else -}} none {{- end }} b {{range 2}}x{{end}} {{ range list }}{{ else }}empty{{ end }}",
		`{{ until 3 }} {{ until -2 }} {{ until 0 }} {{ untilStep 0 9 4 }} {{ seq 3 }} {{ seq 5 -2 1 }} {{ "ab" | repeat 2 }} {{ repeat (int64 2 | int) "c" }}`,
		`{{ "a\nb" | nindent 2 }} {{ "a\nb" | indent (len "abc") }} {{ $n := 1 }}{{ nindent $n "a" }}`,
		`{{ keys (dict "a" 1) }} {{ dict "b" 2 "a" 1 | keys | sortAlpha }} {{ values (dict "a" 1) }} {{ keys dict }} {{ keys .missing }}`,
		`{{ randAlphaNum 5 | len }} {{ 7 | randNumeric | len }} {{ len uuidv4 }} {{ gt now.Year 2000 }} {{ date "06" now | len }}`,
	} {
		instrumented := instrument(source, isRedirected, true)
		assert.Equal(t, strings.Count(source, "\n"), strings.Count(instrumented, "\n"))
		for _, mode := range []Nondeterminism{FixedStandIns, RealRandomness} {
			assert.Equal(t, execute(t, source, mode), execute(t, instrumented, mode), instrumented)
		}
	}
}

func TestStandInsDifferInEveryNondeterministicFunction(t *testing.T) {
	const ca = `(genCA "ca" 1)`
	for _, call := range []string{
		"randAlphaNum 1", "randAlpha 1", "randAscii 1", "randNumeric 1", "randBytes 1", "randInt 0 2", "uuidv4", `shuffle "ab"`,
		`bcrypt "x"`, `htpasswd "u" "p"`, `encryptAES "k" "x"`, `genPrivateKey "rsa"`, ca + ".Key", `(genCAWithKey "ca" 1 "key").Cert`,
		`(genSelfSignedCert "cn" nil nil 1).Cert`, `(genSignedCert "cn" (list "1.1.1.1") nil 1 ` + ca + `).Cert`,
		`now | date "2006"`, `now | date "01"`, `now | date "Mon"`, `now | date "PM"`, `now | date "05"`, `ago now`,
	} {
		source := instrument("{{ "+call+" }}", isRedirected, true)
		assert.Equal(t, execute(t, source, FixedStandIns), execute(t, source, FixedStandIns), call)
		assert.NotEqual(t, execute(t, source, FixedStandIns), execute(t, source, VariedStandIns), call)
	}
}

func FuzzInstrumentKeepsTemplatesParsable(f *testing.F) {
	f.Add(`{{- range $k := keys . -}} {{ now | date "x" }}{{ end }}{{/* c */}}{{ 'x' }}`)
	f.Fuzz(func(t *testing.T, source string) {
		parse := func(text string) error {
			_, err := template.New("").Funcs(sprigFuncs()).Funcs(template.FuncMap{"lookup": func() any { return nil }}).Parse(text)
			return err
		}
		if instrumented := instrument(source, isRedirected, true); parse(source) == nil {
			require.NoError(t, parse(instrumented), "%q", instrumented)
		}
	})
}
