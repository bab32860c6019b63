package render

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/secret"
)

// shaped returns the stand-in for an id: its example, if it has one.
func shaped(id, example string, other, gentle bool) string {
	switch {
	case example == "":
		return standIn(id, other)
	case other:
		return vary(example, gentle)
	}
	return example
}

// standIn returns letters and digits that are also the base64 of plain letters. The other one differs
// in length and case too. Records hold objects rendered from these: a change here shows as a change
// in every field that a secret affects.
func standIn(id string, other bool) string {
	first, length := byte('a'), 24
	if other {
		first, length = 'A', 30
	}
	seed := sha256.Sum256([]byte(id))
	letters := seed[len(seed)-length:]
	for i, b := range letters {
		letters[i] = first + b%26
	}
	return base64.StdEncoding.EncodeToString(letters)
}

// numberStandIn returns the example, or if other is set a number that differs from a small one in every digit.
func numberStandIn[N int64 | float64](example N, other bool) N {
	if other {
		return example + 12345
	}
	return example
}

var (
	// settingValue matches the value in a line of JSON, YAML or an env file.
	settingValue = regexp.MustCompile(`(?m)"\s*:\s*"(?:[^"\\]|\\.)*"|"\s*:\s*\d+|^\s*[\w.-]+(?:: |=).+$`)
	lastWord     = regexp.MustCompile(`[0-9A-Za-z]([^0-9A-Za-z]*)$`)
)

// vary returns a different text of the same shape: other values under the same keys, or else other
// letters and digits in the same places. If gentle, only the last of them changes.
func vary(text string, gentle bool) string {
	var varied string
	switch {
	case gentle:
		varied = lastWord.ReplaceAllStringFunc(text, rotate)
	case settingValue.MatchString(text) && !strings.HasSuffix(text, "=="):
		varied = settingValue.ReplaceAllStringFunc(text, func(setting string) string {
			at := strings.IndexAny(setting, ":=")
			return setting[:at] + rotate(setting[at:])
		})
	default:
		varied = rotate(text)
	}
	if varied == text {
		return text + "x"
	}
	return varied
}

// rotate replaces each letter and digit with the next of its sort, so that hex stays hex.
func rotate(text string) string {
	out := []byte(text)
	for i := 0; i < len(out); i++ {
		if out[i] == '\\' { // an escape
			i++
			continue
		}
		for _, sort := range []string{"123456789", "01", "abcdef", "ABCDEF", "ghijklmnopqrstuvwxyz", "GHIJKLMNOPQRSTUVWXYZ"} {
			if at := strings.IndexByte(sort, out[i]); at >= 0 {
				out[i] = sort[(at+1)%len(sort)]
				break
			}
		}
	}
	return string(out)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// meanings has the real values that stand-ins are known to stand for.
type meanings map[string]secret.Sealed[string]

// resolver returns the function that puts those values back in a line, plain or in base64.
func (m meanings) resolver() diff.Resolver {
	whole := map[string]string{}
	var pairs []string
	for _, standIn := range slices.Sorted(maps.Keys(m)) {
		real := m[standIn].Reveal()
		whole[standIn], whole[encode(standIn)] = real, encode(real)
		pairs = append(pairs, encode(standIn), encode(real), standIn, real)
	}
	replacer := strings.NewReplacer(pairs...)
	return func(line string) (string, bool) {
		if real, ok := whole[line]; ok {
			return real, true
		}
		if decoded, err := base64.StdEncoding.DecodeString(line); err == nil {
			if real := replacer.Replace(string(decoded)); real != string(decoded) {
				return encode(real), false
			}
		}
		return replacer.Replace(line), false
	}
}
