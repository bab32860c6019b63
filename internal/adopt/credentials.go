package adopt

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/OWNER/helmbot/internal/config"
)

// A leaf is a string or a number in a release's values.
type leaf struct {
	path config.Path
	// label is the leaf's key. For the value of a {name, value} pair it is the name, and for an argument the flag before it.
	label string
	value any
	// siblings is the map that holds the leaf, or nil in a list.
	siblings map[string]any
}

func (l leaf) text() string {
	if number, ok := l.value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(l.value)
}

func leaves(values map[string]any) (found []leaf) {
	for path, value := range config.Leaves(values) {
		if _, isBool := value.(bool); isBool || value == nil {
			continue
		}
		last := path[len(path)-1]
		parent, _ := path[:len(path)-1].Get(values)
		l := leaf{path: path, value: value}
		l.siblings, _ = parent.(map[string]any)
		l.label = keysOf(path)[len(keysOf(path))-1]
		if name, ok := l.siblings["name"].(string); ok && last.Key == "value" {
			l.label = name
		} else if last.Index > 0 {
			if before, _ := parent.([]any)[last.Index-1].(string); bareFlag().MatchString(before) && !strings.HasPrefix(l.text(), "--") {
				l.label = before
			}
		}
		found = append(found, l)
	}
	return found
}

func keysOf(path config.Path) (keys []string) {
	for _, step := range path {
		if !step.IsIndex {
			keys = append(keys, step.Key)
		}
	}
	return keys
}

// withhold takes a value out of values. A list keeps a null in its place, so that the others stay put.
func withhold(values map[string]any, at config.Path) {
	last := at[len(at)-1]
	parent, _ := at[:len(at)-1].Get(values)
	if holder, isMap := parent.(map[string]any); isMap {
		delete(holder, last.Key)
	} else if _, found := at.Get(values); found {
		at.Set(values, nil)
	}
}

var pattern = config.Pattern

// The patterns of labels match their words, in lower case with spaces between them.
var (
	credentialLabel = pattern(`(passwords?|passwd|passphrases?|secret|tokens?|credentials?|(^| )(pass|pwd|pw|pin|dsn|salt|pat|creds|cookie|bearer)|` +
		`(api|access|secret|private|license|encryption|signing|master|auth|app|account|client|shared|ssh|tls|hmac|jwt|integration|routing) ?keys?|` +
		`secret key base|connection string|authorization|dockerconfigjson)( (hash|b64|base64|value|[0-9]+))?$`)
	// switchLabel is that of a setting about a credential.
	switchLabel = pattern(`^(use|create|generate|enable)( |$)`)
	// secretSection is that of a map or a list that holds secrets.
	secretSection = pattern(`(^| )(secrets|secret (env|data|vars|values|files|config)( vars)?|string data|secure (json )?data|sensitive( \w+)?|htpasswd)$`)
	// referenceLabel is that of a Secret's name or of a key in it, and referenceSection that of a map or a list of such.
	referenceLabel = pattern(`^existing .*secrets?( |$)|^existing secrets?( |$)|(existing|pull|tls|from|env from|cert|certificate|ca|password|credentials|config) secret$|` +
		`(pull|from) secrets$|secrets? (key )?(name|ref)s?$|^object name$|(password|token|user|username) (secret )?key$`)
	referenceSection = pattern(`(secret|key|remote|store) ref$|(value|env) from$|^existing secrets?$|(pull|from) secrets?$|secret mounts$|volumes$|secret objects$`)
	// storeSection is that of a map from variables to their names in a store of secrets.
	storeSection = pattern(`secret provider class|^external secrets?$`)
	// mayName is that of a credential which some charts use for a Secret's name instead.
	mayName = pattern(`(secrets?|credentials?|creds|secret key)( name)?$`)
	// operatorName is that of a subchart that only has secrets in its name.
	operatorName = pattern(`^(external|sealed) secrets$`)
	settingLabel = pattern(`(^| )(names?|namespaces?|hosts?|hostname|smarthost|ports?|urls?|uri|endpoints?|address|servers?|domains?|region|zone|bucket|` +
		`level|format|type|kind|mode|driver|provider|backend|store|class|policy|strategy|method|scheme|protocol|version|image|tag|repository|registry|` +
		`path|file|dir|directory|timeout|interval|duration|period|ttl|retention|wait|size|limit|count|enabled|receiver|channel|by|matchers|severity|` +
		`title|prefix|suffix|database|schema|scopes?|email|from|to|timezone|tz|locale|environment|cpu|memory|user|username|role|groups?)$`)
	// identifierLabel is that of a value that looks random and is public.
	identifierLabel = pattern(`(^| )(ids?|uuid|digest|sha\w*|checksum|hash|commit|revision|ref|fingerprint|thumbprint|arn|ca|bundle|cert|certificate|crt|public key)$`)
)

var (
	capitalized     = pattern(`[A-Z][a-z]`)
	wordPattern     = pattern(`[A-Z]?[a-z0-9]+|[A-Z][A-Z0-9]*`)
	bareFlag        = pattern(`^--?[A-Za-z][\w.-]*$`)
	credentialValue = pattern(`-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-1|://[^/\s:@]*:[^/\s@$][^/\s@]*@|hooks\.slack\.com/services/|discord(app)?\.com/api/webhooks/|ref\+\w+://|` +
		`\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{16}|(AKIA|ASIA)[A-Z0-9]{16}|xox[abprs]-[\w-]{10}|[sr]k[_-](live[_-])?[\w-]{24}|AIza[\w-]{30}|eyJ[\w-]{8,}\.[\w-]{8,}\.)|` +
		`\$2[aby]\$\d\d\$|\$apr1\$|\bBearer [\w.~+/-]{8}|(^|: ?)Basic [\w+/]{8,}=*$|` +
		`(?i:(password|passwd|secret|token|(api|account|access|private|secret)[_-]?key)["']?\s*(=|: |":)[ \t]*["']?[^\s"'${<])|` +
		`(?i:(^|\s)--?[\w.-]*(password|passwd|requirepass|token|api-?key)[ \t]+["']?[^\s"'${<-])`)
	// variableValue is the name of a variable, which is replaced inside the container.
	variableValue = pattern(`^\$(\{[A-Z_][A-Z0-9_]*\}|\([A-Z_][A-Z0-9_]*\)|__(env|file)\{[^{}]+\})$`)
	settingValue  = pattern(`^(?i:true|false|on|off|yes|no|none|debug|info|warn|warning|error|json|always|never)$|^([0-9.]{1,5}(ms|[smhdwy%]|[KMGT]i?B?))+$|^\d{1,5}$|` +
		`^(/[\w.-]+)+/?$|^https?://[\w.-]+(:\d+)?/?$|^[a-z0-9.-]+\.(svc|local|internal|com|org|net|io)(:\d+)?$`)
	variableName = pattern(`^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$`)
	nameValue    = pattern(`^[\w./-]{1,253}$`)
	tokenValue   = pattern(`^[\w+/=-]{24,}$`)
	letterDigit  = pattern(`[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z]{2}`)
)

// splitWords splits at punctuation and where the case changes: APIKey gives API and Key.
func splitWords(text string) []string {
	return wordPattern().FindAllString(capitalized().ReplaceAllString(text, " $0"), -1)
}

func wordsOf(label string) string { return strings.ToLower(strings.Join(splitWords(label), " ")) }

func namesCredential(label string) bool {
	words := wordsOf(label)
	return credentialLabel().MatchString(words) && !referenceLabel().MatchString(words) && !switchLabel().MatchString(words)
}

// isOpaque reports whether text has a part that no person would write as a name, as a generated key has.
func isOpaque(text string) bool {
	const shortest, changes = 8, 3
	for part := range strings.FieldsFuncSeq(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		if len(part) >= shortest && len(letterDigit().FindAllString(part, changes)) == changes {
			return true
		}
	}
	return false
}

// hasCredentialForm reports whether text, or what it encodes, is or holds something that is made like a credential.
func hasCredentialForm(text string) bool {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	return credentialValue().MatchString(text) || (err == nil && credentialValue().Match(decoded))
}

// sections returns the words of each key above the leaf's own.
func (l leaf) sections() (words []string) {
	for _, key := range keysOf(l.path[:max(0, len(l.path)-1)]) {
		words = append(words, wordsOf(key))
	}
	return words
}

// namesSecret reports whether the leaf's place says that it is a Secret's name, or a key in one.
func (l leaf) namesSecret() bool {
	if !nameValue().MatchString(l.text()) {
		return false
	}
	words, sections := l.qualifiedLabel(), l.sections()
	beside := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return l.siblings[key] != nil && l.siblings[key] != "" })
	}
	inReference := slices.ContainsFunc(sections, referenceSection().MatchString)
	switch {
	case strings.HasSuffix(words, " name"), strings.HasPrefix(words, "existing "):
		return referenceLabel().MatchString(words)
	case words != "name" && isOpaque(l.text()):
		return false
	case l.label == "key" && (inReference || beside("secretName", "secret")):
		return true
	case strings.HasSuffix(words, "secret key") && (beside("remoteRef", "secretName", "existingSecret") || (l.label == "key" && beside("name"))):
		return true
	case variableName().MatchString(l.text()) && slices.ContainsFunc(sections, storeSection().MatchString):
		return true
	}
	own := wordsOf(l.label)
	return referenceLabel().MatchString(own) || (l.label == "secret" && referenceLabel().MatchString(words)) ||
		(inReference && (!namesCredential(l.label) || mayName().MatchString(words)))
}

// qualifiedLabel returns the label's words, after its parent's where it says little alone, as in tls.key.
func (l leaf) qualifiedLabel() string {
	if sections := l.sections(); (l.label == "key" || l.label == "secret") && len(sections) > 0 {
		return sections[len(sections)-1] + " " + l.label
	}
	return wordsOf(l.label)
}

// looksLikeCredential errs on the side of yes: a public value among the secrets costs a little
// convenience, a password in git much more.
func (l leaf) looksLikeCredential() bool {
	text := l.text()
	switch {
	case text == "", text == "true", text == "false", variableValue().MatchString(text):
		return false
	case hasCredentialForm(text):
		return true
	}
	return (namesCredential(l.label) || namesCredential(l.qualifiedLabel())) && !l.namesSecret()
}

// looksLikeSetting reports whether the leaf is plainly no secret, even inside a Secret.
func (l leaf) looksLikeSetting() bool {
	const longest = 200
	text, words := l.text(), wordsOf(l.label)
	switch {
	case text == "", variableValue().MatchString(text), l.namesSecret():
		return true
	case isOpaque(text), len(text) > longest, strings.ContainsAny(text, "\n?"), strings.Contains(words, "webhook"):
		return false
	}
	return settingLabel().MatchString(words) || settingValue().MatchString(text)
}

// suspicion says why a leaf that is not named like a credential may be one, or is empty.
func (l leaf) suspicion() string {
	text, words, sections := l.text(), wordsOf(l.label), l.sections()
	for _, section := range slices.Backward(sections) {
		if section == "annotations" || section == "labels" || operatorName().MatchString(section) {
			break
		}
		if secretSection().MatchString(section) || namesCredential(section) {
			return "it is under a key that is named like secrets"
		}
	}
	if isOpaque(text) && strings.Contains(words, "webhook") {
		return "it is a webhook's address"
	}
	if tokenValue().MatchString(text) && isOpaque(text) && !identifierLabel().MatchString(words) && !settingLabel().MatchString(words) {
		return "it looks like a generated key"
	}
	return ""
}

// secretKeys returns the paths that end in a map key which is itself a credential, as in tokens: {TOKEN: user}.
// The texts are those of the release's Secrets.
func secretKeys(values map[string]any, texts []string) (found []config.Path) {
	const shortest = 12
	for path := range config.Leaves(values) {
		for i, step := range path {
			listsCredentials := i > 0 && namesCredential(path[i-1].Key) && !mayName().MatchString(wordsOf(path[i-1].Key))
			unlikeName := len(step.Key) >= shortest && strings.Contains(step.Key, "-") && !namesCredential(step.Key) && !strings.Contains(step.Key, ".")
			inSection := i > 0 && secretSection().MatchString(wordsOf(path[i-1].Key))
			opaque := isOpaque(step.Key) && (listsCredentials || inSection || appearsIn(texts, step.Key))
			if opaque || hasCredentialForm(step.Key) || (listsCredentials && unlikeName) {
				if !slices.ContainsFunc(found, func(seen config.Path) bool { return slices.Equal(seen, path[:i+1]) }) {
					found = append(found, path[:i+1])
				}
				break
			}
		}
	}
	return found
}
