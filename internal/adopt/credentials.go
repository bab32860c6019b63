package adopt

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/OWNER/helmbot/internal/config"
)

// A leaf is a string or a number in a release's values.
type leaf struct {
	path config.Path
	// label is the leaf's key or, for the value of a {name, value} pair, the name.
	label string
	value any
}

func (l leaf) text() string {
	if number, ok := l.value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(l.value)
}

func leaves(values map[string]any) []leaf { return collect(nil, "", values) }

func collect(at config.Path, label string, value any) (found []leaf) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			label := key
			if name, ok := value["name"].(string); ok && key == "value" {
				label = name
			}
			found = append(found, collect(append(slices.Clip(at), config.Step{Key: key}), label, value[key])...)
		}
	case []any:
		for i, element := range value {
			found = append(found, collect(append(slices.Clip(at), config.Step{Index: i, IsIndex: true}), label, element)...)
		}
	case string, float64, int, int64:
		found = []leaf{{at, label, value}}
	}
	return found
}

// withhold takes a leaf out of values. A list keeps a null in its place, so that the others stay put.
func withhold(values map[string]any, at config.Path) {
	last := at[len(at)-1]
	if parent, _ := at[:len(at)-1].Get(values); !last.IsIndex {
		delete(parent.(map[string]any), last.Key)
		return
	}
	at.Set(values, nil)
}

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	capitalized = pattern(`[A-Z][a-z]`)
	wordPattern = pattern(`[A-Z]?[a-z0-9]+|[A-Z][A-Z0-9]*`)
	// credentialLabel and referenceLabel match a label's words, in lower case with spaces between them.
	credentialLabel = pattern(`(passwords?|passwd|passphrase|secret|tokens?|credentials?|(^| )(pass|pwd|pw|pin|dsn|salt|pat|creds|cookie)|` +
		`(api|access|secret|private|license|encryption|signing|master|auth|app|account|client|shared|ssh|tls|hmac|jwt|integration|routing) ?key|` +
		`secret key base|connection string|authorization|dockerconfigjson)( (hash|b64|base64|value|[0-9]+))?$`)
	referenceLabel  = pattern(`^(existing|use|create|generate|enable)( |$)|(existing|pull|tls|from|cert|certificate) secret$`)
	credentialValue = pattern(`-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]*:[^/\s@]+@|hooks\.slack\.com/services/|discord(app)?\.com/api/webhooks/|^ref\+\w+://|` +
		`\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{16}|(AKIA|ASIA)[A-Z0-9]{16}|xox[abprs]-[\w-]{10}|[sr]k[_-](live[_-])?[\w-]{24}|AIza[\w-]{30}|eyJ[\w-]{8,}\.[\w-]{8,}\.)|` +
		`\$2[aby]\$\d\d\$|\$apr1\$|(?i:(password|passwd|secret|token|api[_-]?key|account_?key)["']?\s*(=|: )[ \t]*["']?[^\s"'${<])`)
)

// splitWords splits at punctuation and where the case changes: APIKey gives API and Key.
func splitWords(text string) []string {
	return wordPattern().FindAllString(capitalized().ReplaceAllString(text, " $0"), -1)
}

func namesCredential(label string) bool {
	words := strings.ToLower(strings.Join(splitWords(label), " "))
	return credentialLabel().MatchString(words) && !referenceLabel().MatchString(words)
}

// looksLikeCredential errs on the side of yes: a public value among the secrets costs a little
// convenience, a password in git much more.
func (l leaf) looksLikeCredential() bool {
	switch text := l.text(); text {
	case "", "true", "false":
		return false
	default:
		return namesCredential(l.label) || credentialValue().MatchString(text)
	}
}
