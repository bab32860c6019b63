package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"strconv"
	"time"
)

// Nondeterminism chooses what the random functions and the clock return. The stand-ins are part of
// stored records, so they must never change.
type Nondeterminism int

const (
	// FixedStandIns are the same in every render. They need no keys to be generated, which would take
	// most of a plan's time.
	FixedStandIns Nondeterminism = iota
	// VariedStandIns differ from the fixed ones in every call, which shows what depends on them.
	VariedStandIns
	// RealRandomness is Helm's own functions.
	RealRandomness
)

// standIns is what the nondeterministic functions of one render share.
type standIns struct {
	mode  Nondeterminism
	start time.Time
	// used is set once a template has been given a stand-in.
	used bool
	// plaintexts has what each result of encryptAES stands for.
	plaintexts map[ciphertext]string
}

type ciphertext struct{ key, text string }

// randomNames are the template functions that generator has as methods. The last two are not random,
// but Sprig's would refuse a stand-in as their argument.
var randomNames = []string{
	"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle", "bcrypt", "htpasswd", "encryptAES",
	"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	"buildCustomCert", "decryptAES",
}

// generator makes a sequence of stand-ins. Each depends on the number of calls before it.
type generator struct {
	*standIns
	calls int
}

// choose counts a call, and returns the result for the render's mode.
func choose[T any](g *generator, fixed, varied T) T {
	g.calls++
	g.used = true
	if g.mode == VariedStandIns {
		return varied
	}
	return fixed
}

// text returns n characters. The two modes draw from different halves of the alphabet.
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

const letters = "abcdefghijklmnopqrstuvwxyz"

func (g *generator) limitedText(alphabet string, n int) (string, error) {
	if err := limitSequence(float64(n), 1); err != nil {
		return "", err
	}
	return g.text(alphabet, n), nil
}

func (g *generator) RandAlphaNum(n int) (string, error) { return g.limitedText(letters, n) }
func (g *generator) RandAlpha(n int) (string, error)    { return g.limitedText(letters, n) }
func (g *generator) RandASCII(n int) (string, error)    { return g.limitedText(letters, n) }
func (g *generator) RandNumeric(n int) (string, error)  { return g.limitedText("0123456789", n) }
func (g *generator) Shuffle(text string) string         { return choose(g, text, g.text(letters, len(text))) }

// RandInt's two results are a prime apart, so that their remainders differ too.
func (g *generator) RandInt(low, high int) int {
	distance := high - 1 - low
	for distance > 2 && !big.NewInt(int64(distance)).ProbablyPrime(0) {
		distance--
	}
	return choose(g, low, low+distance)
}

func (g *generator) RandBytes(n int) (string, error) {
	raw, err := g.limitedText(letters, n)
	return base64.StdEncoding.EncodeToString([]byte(raw)), err
}

func (g *generator) UUIDv4() string {
	id := g.text("abcdef", 30)
	return id[:8] + "-" + id[8:12] + "-4" + id[12:15] + "-8" + id[15:18] + "-" + id[18:]
}

func (g *generator) Bcrypt(password string) string {
	return "$2a$10$" + g.text(letters, 21) + digest(password)
}

func (g *generator) Htpasswd(user, password string) string { return user + ":" + g.Bcrypt(password) }

func (g *generator) EncryptAES(key, plaintext string) string {
	text := g.text(letters, 32) + digest(key+plaintext)
	g.plaintexts[ciphertext{key, text}] = plaintext
	return text
}

func (g *generator) DecryptAES(key, text string) (string, error) {
	if plaintext, isStandIn := g.plaintexts[ciphertext{key, text}]; isStandIn {
		return plaintext, nil
	}
	return sprigFuncs()["decryptAES"].(func(string, string) (string, error))(key, text)
}

// certificate has the fields of Sprig's.
type certificate struct{ Cert, Key string }

func (g *generator) block(kind string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(g.text(letters, 48))}))
}

func (g *generator) pair() certificate {
	return certificate{g.block("CERTIFICATE"), g.block("RSA PRIVATE KEY")}
}

func (g *generator) GenPrivateKey(string) string                             { return g.block("PRIVATE KEY") }
func (g *generator) GenCA(string, int) certificate                           { return g.pair() }
func (g *generator) GenSelfSignedCert(string, []any, []any, int) certificate { return g.pair() }

func (g *generator) GenSignedCert(string, []any, []any, int, certificate) certificate {
	return g.pair()
}

func (g *generator) GenCAWithKey(_ string, _ int, key string) certificate {
	return certificate{g.block("CERTIFICATE"), key}
}

func (g *generator) GenSelfSignedCertWithKey(_ string, _, _ []any, _ int, key string) certificate {
	return certificate{g.block("CERTIFICATE"), key}
}

func (g *generator) GenSignedCertWithKey(_ string, _, _ []any, _ int, _ certificate, key string) certificate {
	return certificate{g.block("CERTIFICATE"), key}
}

func (g *generator) BuildCustomCert(cert, key string) certificate {
	decode := sprigFuncs()["b64dec"].(func(string) string)
	return certificate{decode(cert), decode(key)}
}

// clockNames are the template functions that clock has as methods.
var clockNames = []string{"now", "ago", "date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone", "durationRound"}

// clock stands in for the time, also where Sprig reads it unasked.
type clock struct{ generator *generator }

// read differs between the two modes in every part that a date format can show.
func (c clock) read() time.Time {
	g := c.generator
	g.used = true
	if g.mode != VariedStandIns {
		return g.start
	}
	// 57 weeks and two days are a year and a month later, on another weekday.
	return g.start.AddDate(0, 0, 57*7+2).Add(13*time.Hour + time.Minute + time.Second + time.Millisecond)
}

func (c clock) Now() time.Time {
	c.generator.calls++
	return c.read()
}

func (c clock) Ago(any) string { return choose(c.generator, "1h1m1s", "9602h2m2s") }

// DateInZone formats the present, as Sprig does, if date is of no type that Sprig knows.
func (c clock) DateInZone(format string, date any, zone string) string {
	switch date.(type) {
	case time.Time, *time.Time, int64, int, int32:
	default:
		date = c.read()
	}
	return sprigFuncs()["dateInZone"].(func(string, any, string) string)(format, date, zone)
}

func (c clock) Date(format string, date any) string { return c.DateInZone(format, date, "Local") }
func (c clock) HTMLDate(date any) string            { return c.Date(time.DateOnly, date) }

func (c clock) HTMLDateInZone(date any, zone string) string {
	return c.DateInZone(time.DateOnly, date, zone)
}

// DurationRound takes a time to mean the time since.
func (c clock) DurationRound(duration any) string {
	if since, isTime := duration.(time.Time); isTime {
		duration = int64(c.read().Sub(since))
	}
	return sprigFuncs()["durationRound"].(func(any) string)(duration)
}

func digest(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:32] }
