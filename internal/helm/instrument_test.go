package helm

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/engine"
)

// everyWay returns a source as it is, and as text for tpl: a literal, at the end of a pipeline, and nested.
func everyWay(source string) []string {
	literal := strconv.Quote(source)
	return []string{source, "{{ tpl " + literal + " . }}", "{{ . | tpl\n(print " + literal + ") -}}", "{{ tpl " + strconv.Quote("{{ tpl "+literal+" $ }}") + " . }}"}
}

// byHelm renders the notes with Helm's engine alone.
func byHelm(t *testing.T, r *Renderer) (string, error) {
	c := r.Chart.Clone()
	top, err := r.scope(t.Context(), c, Input{})
	require.NoError(t, err)
	files, err := engine.Render(c, top)
	return files["app/templates/NOTES.txt"], err
}

func TestEveryReplacedFunctionHasItsMethod(t *testing.T) {
	assert.Len(t, replacements(), len(slices.Concat(steadyNames, randomNames, clockNames)))
}

func TestTemplatesRenderAsWithHelm(t *testing.T) {
	for _, source := range []string{
		`now {{ .Values.now }} {{ $now := "a" }}{{ $now }} {{ "now }} \" now" }} {{ ` + "`now`" + ` }} {{/* now }} " */}} {{ '"' }}`,
		"a\n{{- range $i, $k := .Values.keys -}}\n  {{ $k }} \n{{- else -}} none {{- end }} b {{range 2}}x{{end}} {{ range list }}{{ else }}empty{{ end }}",
		"{{ define \"a\" -}}\n a {{- end }}{{ define \"b\" }}{{ end }}{{ include \"a\" . }}{{ block \"c\" 1 }} {{ . }}{{ end }}{{ template \"b\" }}",
		`{{ until 3 }} {{ until -2 }} {{ until 0 }} {{ until 2.0 }} {{ untilStep 0 9 4 }} {{ seq 3 }} {{ seq 5 -2 1 }} {{ "ab" | repeat 2 }}`,
		`{{ "a\nb" | nindent 2 }} {{ "a\nb" | indent (len "abc") }} {{ $n := 1 }}{{ nindent $n "a" }}`,
		`{{ keys (dict "a" 1) }} {{ dict "b" 2 "a" 1 | keys | sortAlpha }} {{ values (dict "a" 1) }} {{ keys dict }}`,
		`{{ randAlphaNum 5 | len }} {{ 7 | randNumeric | len }} {{ len uuidv4 }} {{ gt now.Year 2000 }} {{ date "06" now | len }}`,
		`{{ encryptAES "key" "text" | decryptAES "key" }} {{ tpl "{{ decryptAES \"k\" .c }}" (dict "c" (encryptAES "k" "across")) }}`,
		`{{ decryptAES "secretkey" "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ=" }}`,
		`{{ dateInZone "2006" 86400 "UTC" }} {{ date_in_zone "06" (toDate "2006" "1999") "UTC" | len }} {{ htmlDateInZone 0 "UTC" }} {{ durationRound "2h10m" }}`,
		`{{ .Values.rule }} {{ toYaml .Values }} {{ .Files.Get "file" }} {{ (.Files.Glob "*").AsConfig }} {{ tpl "{{ .Values.rule }}" . }}`,
		`{{ tpl (tpl "{{ \"{{ 1 }}\" }}" .) . }} {{ tpl (dict "a" ") {{ 2 }}").a . }} {{ (tpl "3" .) }} {{ $tpl := "4" }}{{ tpl $tpl .|upper }}`,
	} {
		for _, source := range everyWay(source) {
			r := notesOf(t, source)
			want, err := byHelm(t, r)
			require.NoError(t, err, source)
			for _, mode := range []Nondeterminism{FixedStandIns, VariedStandIns, RealRandomness} {
				assert.Equal(t, want, mustRender(t, r, mode).Notes, source)
			}
		}
	}
}

func TestErrorsReadAsHelmsDo(t *testing.T) {
	for _, source := range []string{
		"\n{{ tpl .Values.bad . }}", `{{ tpl .Values.float . }}`, `{{ tpl .Values.none . }}`, `{{ tpl "{{ now" . }}`, `{{ tpl }}`, `{{ tpl "a" }}`,
		`{{ until (int64 1) }}`, `{{ randAlphaNum "a" }}`, `{{ tpl "{{ fail \"why\" }}" . }}`,
	} {
		r := notesOf(t, source)
		_, want := byHelm(t, r)
		require.Error(t, want, source)
		_, got := r.Render(t.Context(), Input{})
		require.Error(t, got, source)
		withoutColumns := func(err error) string { return columns.ReplaceAllString(err.Error(), "$1") }
		assert.Equal(t, withoutColumns(templateError(want)), withoutColumns(got))
	}
	for source, want := range map[string]string{
		`{{ randAlphaNum }}`:  "app/templates/NOTES.txt:1: wrong number of args for randAlphaNum: want 1 got 0",
		`{{ repeat -1 "a" }}`: "app/templates/NOTES.txt:1: at <repeat>: error calling repeat: strings: negative Repeat count",
	} {
		_, err := notesOf(t, source).Render(t.Context(), Input{})
		require.EqualError(t, err, want)
	}
}

var columns = regexp.MustCompile(`(gotpl:\d+):\d+`)

func TestStandInsDifferInEveryNondeterministicCall(t *testing.T) {
	const ca = `(genCA "ca" 1)`
	for _, call := range []string{
		"randAlphaNum 1", "randAlpha 1", "randAscii 1", "randNumeric 1", "randBytes 1", "randInt 0 2", "uuidv4", `shuffle "ab"`,
		`bcrypt "x"`, `htpasswd "u" "p"`, `encryptAES "k" "x"`, `genPrivateKey "rsa"`, ca + ".Key", `(genCAWithKey "ca" 1 "key").Cert`,
		`(genSelfSignedCert "cn" nil nil 1).Cert`, `(genSignedCert "cn" (list "1.1.1.1") nil 1 ` + ca + `).Cert`,
		`tpl "{{ (genSignedCert \"cn\" nil nil 1 .ca).Cert }}" (dict "ca" ` + ca + `)`, `tpl (.Files.Get "file") .`, `tpl .Values.rule .`,
		`now | date "2006"`, `now | date "01"`, `now | date "Mon"`, `now | date "PM"`, `now | date "05"`, `ago now`,
		`date "05.000000" .Values.unset`, `htmlDate .Values.float`, `dateInZone "2006" "text" "UTC"`, `toDate "2006" "2000" | durationRound`,
	} {
		for _, source := range everyWay("{{ " + call + " }}") {
			r := notesOf(t, source)
			fixed := mustRender(t, r, FixedStandIns)
			assert.True(t, fixed.Nondeterministic, source)
			assert.Equal(t, fixed.Notes, mustRender(t, r, FixedStandIns).Notes, source)
			assert.NotEqual(t, fixed.Notes, mustRender(t, r, VariedStandIns).Notes, source)
		}
	}
}

func TestTextThatIsOnlyPrintedIsDeterministic(t *testing.T) {
	r := notesOf(t, `{{ .Values.rule }} {{ .Files.Get "file" }} {{ date "2006" 0 }} {{ if false }}{{ now }}{{ end }}`)
	assert.False(t, mustRender(t, r, FixedStandIns).Nondeterministic)
}

// Release records hold these. The digest is that of what the first release of helmbot rendered.
func TestStandInsNeverChange(t *testing.T) {
	r := notesOf(t, `{{ $_ := tpl "{{ uuidv4 }}" . }}{{ $_ := date "06" nil }}{{ $_ := now }}`+
		`{{ randAlphaNum 9 }} {{ randAlpha 40 }} {{ randAscii 3 }} {{ randNumeric 5 }} {{ randBytes 4 }} {{ randInt 2 9 }} {{ uuidv4 }} {{ shuffle "abc" }} `+
		`{{ bcrypt "a" }} {{ htpasswd "u" "p" }} {{ encryptAES "k" "t" }} {{ ago 1 }} {{ genPrivateKey "rsa" }} {{ $ca := genCA "a" 1 }}{{ $ca }} `+
		`{{ genCAWithKey "a" 1 "k" }} {{ genSelfSignedCert "a" nil nil 1 }} {{ genSelfSignedCertWithKey "a" nil nil 1 "k" }} `+
		`{{ genSignedCert "a" nil nil 1 $ca }} {{ genSignedCertWithKey "a" nil nil 1 $ca "k" }} {{ buildCustomCert "YQ==" "Yg==" }} {{ randAlpha 5 }}`)
	assert.Equal(t, "63c0b8c803acf2ee86d285b755932f4a", digest(mustRender(t, r, FixedStandIns).Notes))
}

func TestFunctionsOfHelm4(t *testing.T) {
	for _, source := range everyWay(`{{ mustToYaml (dict "a" (list 1)) }}|{{ dict "a" 1 | mustToToml }}`) {
		r := notesOf(t, source)
		assert.Equal(t, "a:\n- 1|a = 1\n", mustRender(t, r, RealRandomness).Notes)
		errs, _, err := r.Chart.Lint(nil, "shop", "")
		require.NoError(t, err)
		assert.Empty(t, errs)
	}
	for _, source := range []string{`{{ mustToYaml (float64 "NaN") }}`, `{{ mustToToml (dict "a" (list nil)) }}`} {
		_, err := notesOf(t, source).Render(t.Context(), Input{})
		require.ErrorContains(t, err, "error calling mustTo")
	}
}

func FuzzInstrumentKeepsTemplatesParsable(f *testing.F) {
	f.Add(`{{- range $k := keys . -}} {{ now | date "x" }}{{ end }}{{/* c */}}{{ 'x' }}`)
	f.Add(`{{ define "a" -}}{{ tpl (tpl "a" .).b . | tpl $.c }}{{ (tpl) }}{{ tpl -}}{{ end }}`)
	f.Fuzz(func(t *testing.T, source string) {
		parse := func(text string) error {
			none := func() any { return nil }
			_, err := template.New("").Funcs(sprigFuncs()).Funcs(template.FuncMap{"lookup": none, "tpl": none}).Parse(text)
			return err
		}
		instrumented := instrument(source, inTemplates, FixedStandIns)
		require.Equal(t, strings.Count(source, "\n"), strings.Count(instrumented, "\n"))
		if parse(source) == nil {
			require.NoError(t, parse(instrumented), "%q", instrumented)
		}
	})
}
