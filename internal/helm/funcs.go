package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// Nondeterminism chooses what the random functions and the clock return.
type Nondeterminism int

const (
	// FixedStandIns returns stand-ins, the same in every render. It generates no keys, which would take
	// most of a plan's time.
	FixedStandIns Nondeterminism = iota
	// VariedStandIns returns stand-ins that differ from FixedStandIns's in every call.
	VariedStandIns
	// RealRandomness is Helm's own functions.
	RealRandomness
)

// maxSequence limits the items or bytes that one call of a function such as until or repeat makes.
const maxSequence = 10_000_000

var sprigFuncs = sync.OnceValue(sprig.GenericFuncMap)

var nondeterministicFuncs = sync.OnceValue(func() map[string]any { return new(generator).funcs() })

func isNondeterministic(name string) bool { return nondeterministicFuncs()[name] != nil }

func isRedirected(name string) bool { return isNondeterministic(name) || steadyFuncs()[name] != nil }

// steadyFuncs are the same in every render. Go leaves the order of keys and values to chance; sorted
// is one of the orders that Helm can give, and lets the plan show what the apply will send.
var steadyFuncs = sync.OnceValue(func() map[string]any {
	untilStep := func(start, stop, step int) ([]int, error) {
		if err := limitSequence(float64(stop)-float64(start), step); err != nil {
			return nil, err
		}
		return sprigFuncs()["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
	}
	indent := func(name string) func(int, string) (string, error) {
		return func(spaces int, text string) (string, error) {
			if err := limitSequence(float64(spaces)*float64(strings.Count(text, "\n")+1), 1); err != nil {
				return "", err
			}
			return sprigFuncs()[name].(func(int, string) string)(spaces, text), nil
		}
	}
	return map[string]any{
		"indent": indent("indent"), "nindent": indent("nindent"),
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
		"untilStep": untilStep,
		"until":     func(count int) ([]int, error) { return untilStep(0, count, min(max(count, -1), 1)) },
		"seq": func(bounds ...int) (string, error) {
			for _, bound := range bounds {
				if err := limitSequence(float64(bound), 1); err != nil {
					return "", err
				}
			}
			return sprigFuncs()["seq"].(func(...int) string)(bounds...), nil
		},
		"repeat": func(count int, text string) (string, error) {
			if err := limitSequence(float64(count)*float64(len(text)), 1); err != nil {
				return "", err
			}
			return strings.Repeat(text, count), nil
		},
	}
})

func limitSequence(span float64, step int) error {
	if n := span / float64(step); step != 0 && (n > maxSequence || n < -maxSequence) {
		return fmt.Errorf("the result would be longer than the limit of %d", maxSequence)
	}
	return nil
}

// generator makes the stand-ins of one render.
type generator struct {
	mode  Nondeterminism
	start time.Time
	calls int
}

// allFuncs returns the functions that instrumented templates call.
func (g *generator) allFuncs() map[string]any {
	funcs := g.funcs()
	if g.mode == RealRandomness {
		for name := range funcs {
			funcs[name] = sprigFuncs()[name]
		}
	}
	maps.Copy(funcs, steadyFuncs())
	return funcs
}

// certificate has the fields of Sprig's.
type certificate struct{ Cert, Key string }

func (g *generator) funcs() map[string]any {
	const letters, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	text := func(alphabet string) func(int) (string, error) {
		return func(n int) (string, error) {
			if err := limitSequence(float64(n), 1); err != nil {
				return "", err
			}
			return g.text(alphabet, n), nil
		}
	}
	word := func(n int) string { return g.text(letters, n) }
	block := func(kind string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(word(48))}))
	}
	pair := func() certificate { return certificate{block("CERTIFICATE"), block("RSA PRIVATE KEY")} }
	withKey := func(key string) certificate { return certificate{block("CERTIFICATE"), key} }
	return map[string]any{
		"randAlphaNum": text(letters), "randAlpha": text(letters), "randAscii": text(letters), "randNumeric": text(digits),
		"randBytes": func(n int) (string, error) {
			raw, err := text(letters)(n)
			return base64.StdEncoding.EncodeToString([]byte(raw)), err
		},
		"randInt": func(low, high int) int { return choose(g, low, high-1) },
		"uuidv4": func() string {
			id := g.text("abcdef", 30)
			return id[:8] + "-" + id[8:12] + "-4" + id[12:15] + "-8" + id[15:18] + "-" + id[18:]
		},
		"shuffle":    func(s string) string { return choose(g, s, word(len(s))) },
		"bcrypt":     func(s string) string { return "$2a$10$" + word(21) + digest(s) },
		"htpasswd":   func(user, password string) string { return user + ":$2a$10$" + word(21) + digest(password) },
		"encryptAES": func(key, s string) string { return word(32) + digest(key+s) },
		"now":        g.now,
		"ago":        func(any) string { return choose(g, "1h1m1s", "9602h2m2s") },

		"genPrivateKey":            func(string) string { return block("PRIVATE KEY") },
		"genCA":                    func(string, int) certificate { return pair() },
		"genCAWithKey":             func(_ string, _ int, key string) certificate { return withKey(key) },
		"genSelfSignedCert":        func(string, []any, []any, int) certificate { return pair() },
		"genSelfSignedCertWithKey": func(_ string, _, _ []any, _ int, key string) certificate { return withKey(key) },
		"genSignedCert":            func(string, []any, []any, int, certificate) certificate { return pair() },
		"genSignedCertWithKey":     func(_ string, _, _ []any, _ int, _ certificate, key string) certificate { return withKey(key) },
		// Not random, but Sprig's would refuse a stand-in for a certificate.
		"buildCustomCert": func(cert, key string) certificate {
			decode := sprigFuncs()["b64dec"].(func(string) string)
			return certificate{decode(cert), decode(key)}
		},
	}
}

func choose[T any](g *generator, first, other T) T {
	g.calls++
	if g.mode == VariedStandIns {
		return other
	}
	return first
}

// now differs between the modes in every part that a date format can show.
func (g *generator) now() time.Time {
	return choose(g, g.start, g.start.AddDate(1, 1, 2).Add(13*time.Hour+time.Minute+time.Second+time.Millisecond))
}

// text returns n characters. The modes draw from different halves of the alphabet.
func (g *generator) text(alphabet string, n int) string {
	half := len(alphabet) / 2
	alphabet = choose(g, alphabet[half:], alphabet[:half])
	seed := sha256.Sum256([]byte(strconv.Itoa(g.calls)))
	out := make([]byte, max(n, 0))
	for i := range out {
		out[i] = alphabet[int(seed[i%len(seed)])%len(alphabet)]
	}
	return string(out)
}

func digest(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:32] }
