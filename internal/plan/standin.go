package plan

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
)

// variation says which stand-ins of a render differ from those of the main one.
type variation struct {
	// secret reports whether a secret's stand-in differs: a write-only path's, or a looked-up object's.
	secret func(id string) bool
	// gentle keeps more of an example's shape, for a chart that cannot render with less.
	gentle bool
	// unknown varies the random functions and the clock; pending, the pending references.
	unknown, pending bool
}

func (v variation) varies(id string) bool { return v.secret != nil && v.secret(id) }

func (v variation) nondeterminism() helm.Nondeterminism {
	if v.unknown {
		return helm.VariedStandIns
	}
	return helm.FixedStandIns
}

// values returns the release's values with stand-ins for its secrets.
func (w *work) values(v variation) map[string]any {
	return w.valuesWith(v.pending, func(path string, entry config.WriteOnly) string {
		switch {
		case entry.Example == "":
			return standIn(path, v.varies(path))
		case v.varies(path):
			return vary(entry.Example, v.gentle)
		}
		return entry.Example
	})
}

func (w *work) valuesWith(otherPending bool, secret func(path string, entry config.WriteOnly) string) map[string]any {
	values := config.CloneValues(w.inputs.values)
	for _, path := range slices.Sorted(maps.Keys(w.references)) {
		value := w.references[path].value
		if other := w.references[path].other; otherPending && other != nil {
			value = other
		}
		config.MustPath(path).Set(values, value)
	}
	for _, path := range slices.Sorted(maps.Keys(w.release.WriteOnly)) {
		config.MustPath(path).Set(values, secret(path, w.release.WriteOnly[path]))
	}
	return values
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
