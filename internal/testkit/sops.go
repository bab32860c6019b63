package testkit

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// AgeKey is a key for the sops program.
type AgeKey struct {
	// Identity is what SOPS_AGE_KEY takes, and Recipient its public half.
	Identity, Recipient string
}

// NewAgeKey makes a key with age-keygen.
func NewAgeKey(t testing.TB) AgeKey {
	t.Helper()
	out, err := exec.Command("age-keygen").Output()
	require.NoError(t, err, "run the tests through make")
	find := func(expr string) string { return string(regexp.MustCompile(expr).Find(out)) }
	return AgeKey{Identity: find(`AGE-SECRET-KEY-\w+`), Recipient: find(`age1\w+`)}
}

// Encrypt returns YAML as sops encrypts it.
func (k AgeKey) Encrypt(t testing.TB, plain string) string {
	t.Helper()
	return k.sops(t, plain, "--encrypt", "--in-place", "--age", k.Recipient)
}

// Set returns an encrypted file with one value changed, as an edit with sops changes it. The path is
// written as in ["db"]["password"], and the value as JSON.
func (k AgeKey) Set(t testing.TB, encrypted, path, value string) string {
	t.Helper()
	return k.sops(t, encrypted, "--set", path+" "+value)
}

func (k AgeKey) sops(t testing.TB, text string, args ...string) string {
	t.Helper()
	file := t.TempDir() + "/values.yaml"
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	cmd := exec.Command("sops", slices.Concat([]string{"--config", os.DevNull}, args, []string{file})...)
	cmd.Env = append(os.Environ(), "SOPS_AGE_KEY="+k.Identity)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}
