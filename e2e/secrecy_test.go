package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var seeds = flag.Uint64("seeds", 6, "how many charts each property test generates")

var transforms = []string{
	"b64enc", "b32enc", "upper", "lower", "sha256sum", "sha1sum", "adler32sum", "urlquery", "toJson", "squote", "nospace",
	"trunc 3", "trunc 9", "len | toString", "repeat 2", `replace "a" "b"`, `printf "user:%s@host"`, `printf "x\n%s\ny"`,
	`splitList "-" | last`, "b64enc | b64dec", `dict "k" | toYaml`, "initials", `printf "%x"`,
}

// place is somewhere that a chart can put a text. N makes the object's name its own.
type place struct{ document, object, path string }

var places = []place{
	{configMap("pN", "key: {{ toJson TEXT }}"), "ConfigMap/pN", "data.key"},
	{configMap("pN", `file: {{ printf "a = 1\nkey = %s\nb = SIZE\n" TEXT | toJson }}`), "", ""},
	{configMap("pN, annotations: {key: {{ toJson TEXT }} }", ""), "ConfigMap/pN", "metadata.annotations.key"},
	{configMap("pN", "k{{ sha1sum TEXT }}: 'SIZE'"), "", ""},
	{configMap("pN-{{ sha1sum TEXT }}", "a: 'SIZE'"), "", ""},
	{secretOf("pN", "key: {{ toJson TEXT }}, size: 'SIZE'"), "", ""},
	{deployment("pN", "replicas: SIZE", "env: [BEFORE{name: V, value: {{ toJson TEXT }} }]"), "Deployment/pN", "spec.template.spec.containers[0].env[SHIFT].value"},
	{deployment("pN", "", "args: [FIRST{{ toJson TEXT }}, --last]"), "Deployment/pN", "spec.template.spec.containers[0].args[SHIFT]"},
	{deployment("pN", "", "env: [{name: V{{ sha1sum TEXT }}, value: 'SIZE'}]"), "", ""},
	{configMap("pN", `key: {{ tpl "{{ .text }}" (dict "text" TEXT "Template" .Template) | toJson }}, size: 'SIZE'`), "", ""},
	{configMap("pN", `key: {{ print TEXT "@host-SIZE" | toJson }}`), "", ""},
	{hookMap("pN", `helm.sh/hook: "pre-install,pre-upgrade"`, "key: {{ toJson TEXT }}"), "ConfigMap/pN", "data.key"},
	{widget("pN", "free: {list: [{deep: {{ toJson TEXT }} }], size: SIZE}"), "Widget/pN", "spec.free.list[0].deep"},
}

const freeField = "free: {type: object, x-kubernetes-preserve-unknown-fields: true}"

type use struct {
	place
	text string
}

// randomUses leaves out the chains that give one result for any long word, and another for some
// texts. Such a chain is a branch on the secret, which an apply refuses.
func randomUses(t *testing.T, random *rand.Rand) (uses []use) {
	both := func(text string) map[string]string { return map[string]string{"a": text, "b": text} }
	for len(uses) < 7 {
		chain := []string{[]string{".Values.a", ".Values.b"}[random.IntN(2)]}
		for range random.IntN(4) {
			chain = append(chain, transforms[random.IntN(len(transforms))])
		}
		u := use{places[random.IntN(len(places))], "(" + strings.Join(chain, " | ") + ")"}
		if evaluate(t, u.text, both(strings.Repeat("xy", 16))) != evaluate(t, u.text, both(strings.Repeat("QR", 20))) {
			uses = append(uses, u)
		}
	}
	return uses
}

func (u use) fill(text string, n int, changed bool) string {
	more := []string{"SIZE", "1", "BEFORE", "", "FIRST", "", "SHIFT", "0"}
	if changed {
		more = []string{"SIZE", "2", "BEFORE", "{name: NEW, value: x}, ", "FIRST", "--new, ", "SHIFT", "1"}
	}
	return strings.NewReplacer(append(more, "TEXT", u.text, "pN", fmt.Sprint("p", n))...).Replace(text)
}

var timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?`)

// secretHistory takes a release through install, change, rotation, unmapping and uninstall, and returns all that was published.
func (r *repo) secretHistory(uses []use, a, b, rotated string) string {
	var published strings.Builder
	step := func(changed bool, release string, values map[string]string) {
		var documents []string
		for n, u := range uses {
			documents = append(documents, u.fill(u.document, n, changed))
		}
		r.chart("app", documents...)
		r.write("app/templates/NOTES.txt", "Log in with\n{{ "+uses[0].text+" }}")
		r.config(release)
		r.secret("A", values["a"])
		r.secret("B", values["b"])
		for _, command := range []string{"plan --drift --save plan.json", "plan -o markdown", "apply --plan plan.json -o json", "status -o json"} {
			out := r.run(strings.Fields(command)...)
			require.Zero(r.t, out.code, "%s", out)
			published.WriteString(out.String())
		}
		saved, err := os.ReadFile(filepath.Join(r.dir, "plan.json"))
		require.NoError(r.t, err)
		published.Write(saved)
		r.settled()
		for n, u := range uses {
			if u.object != "" && values != nil {
				got := r.field(u.fill(u.object, n, changed), u.fill(u.path, n, changed))
				assert.Equal(r.t, evaluate(r.t, u.text, values), strings.ReplaceAll(got, "<nil>", ""), u.text)
			}
		}
	}
	const mapped = "app, writeOnly: {a: A, b: B}"
	step(false, mapped, map[string]string{"a": a, "b": b})
	step(true, mapped, map[string]string{"a": a, "b": b})
	step(true, mapped, map[string]string{"a": rotated, "b": b})
	step(false, "app, writeOnly: {b: B}, values: {a: plain}", map[string]string{"a": "plain", "b": b})
	step(false, "app, state: absent", nil)
	return timestamps.ReplaceAllString(published.String(), "TIME")
}

// evaluate is what a chain of functions gives, without helmbot.
func evaluate(t *testing.T, text string, values map[string]string) string {
	funcs := sprig.TxtFuncMap()
	funcs["toYaml"] = toYAML
	var out bytes.Buffer
	require.NoError(t, template.Must(template.New("").Funcs(funcs).Parse("{{ toJson "+text+" }}")).Execute(&out, map[string]any{"Values": values}))
	var value string
	require.NoError(t, json.Unmarshal(out.Bytes(), &value))
	return value
}

func TestWhatIsPublishedDoesNotDependOnSecrets(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRepo(t)
			r.define(freeField)
			uses := randomUses(t, rand.New(rand.NewPCG(seed, 3)))
			one := r.secretHistory(uses, "correct-horse-battery", "pass", `{"json": "with, a=comma"}`)
			other := r.secretHistory(uses, "7", "two\nlines of a much longer secret -", "kind")
			assert.Equal(t, one, other)
			assert.Contains(t, one, "(sensitive)")
		})
	}
}
