package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sealed writes text with each <data:type> in the form of SOPS's ciphertext, and adds the metadata.
func sealed(text, metadata string) string {
	return Pattern(`<(\w+):(\w+)>`)().ReplaceAllString(text, `"ENC[AES256_GCM,data:$1,iv:A,tag:A,type:$2]"`) + "\nsops: {mac: m, " + metadata + "}"
}

func TestSecretFiles(t *testing.T) {
	c := loadTree(t, map[string]string{
		"one.yaml": sealed("db: {password: <a:str>, port: <b:int>, host: db, user: <c:str>}\nlist: [<d:comment>, <e:str>, x]\nkept: <f:str>\nown: <g:str>", ""),
		"two.yaml": sealed("db: {user: app, password: <h:str>, tls: <i:bool>}", ""),
		"helmbot.yaml": "defaults: {secretFiles: [one.yaml]}\n" +
			release("secretFiles: [{path: two.yaml, examples: {db.tls: false, db.password: a/b}}, {path: gone.yaml, optional: true}]", "writeOnly: {own: OWN}"),
	})
	r, plain, err := c.WithSecretFiles(c.Releases[0])
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"db": map[string]any{"password": nil, "port": nil, "tls": nil, "host": "db", "user": "app"}, "list": []any{nil, "x"}, "kept": nil, "own": nil,
	}, plain)
	assert.Equal(t, []string{"db.password", "db.port", "db.tls", "kept", "list[0]", "own"}, keys(r.WriteOnly))
	password, port := r.WriteOnly["db.password"], r.WriteOnly["db.port"]
	assert.Equal(t, []any{"two.yaml", "a/b", false, nil}, []any{password.Secret, password.Example, password.Inherited, password.Encrypted.Typed})
	assert.Equal(t, []any{"one.yaml", true, 1.0}, []any{port.Secret, port.Inherited, port.Encrypted.Typed})
	assert.Equal(t, false, r.WriteOnly["db.tls"].Encrypted.Typed)
	assert.Equal(t, "OWN", r.WriteOnly["own"].Source())
	assert.NotEqual(t, password.Source(), port.Source())
	assert.Equal(t, []string{"OWN"}, c.SecretNames(""), "the config's own release stays as it was")
}

func TestSecretFileFaults(t *testing.T) {
	for want, tt := range map[string]struct{ content, more string }{
		"s.yaml: this is not a YAML or JSON file that SOPS": {"password: hunter2", ""},
		"not a YAML or JSON file that SOPS has":             {"", ""},
		`key "sops" is already set`:                         {sealed("sops: {mac: n}", ""), ""},
		"a second YAML document":                            {sealed("a: 1\n---", ""), ""},
		"has an empty key":                                  {sealed(`"": <a:str>`, ""), ""},
		"s.yaml has no encrypted value at b":                {sealed("a: <a:str>", ""), ", examples: {b: x}"},
		"must be of the encrypted value's type":             {sealed("a: <a:bool>", ""), ", examples: {a: x}"},
	} {
		c := loadTree(t, map[string]string{"s.yaml": tt.content, "helmbot.yaml": release("secretFiles: [{path: s.yaml" + tt.more + "}]")})
		_, _, err := c.WithSecretFiles(c.Releases[0])
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPullRequestNamesOnlyKnownKeyServices(t *testing.T) {
	const vault = `hc_vault: [{vault_address: "https://vault.example.com", engine_path: sops, key_name: shop, enc: one, created_at: then}]`
	checkout := func(metadata string) *Config {
		return loadTree(t, map[string]string{"s.yaml": sealed("a: <a:str>", metadata), "helmbot.yaml": release("secretFiles: [s.yaml]")})
	}
	other := strings.Replace(vault, "vault.example", "other.example", 1)
	for metadata, allowed := range map[string]bool{
		strings.Replace(vault, "one", "two", 1):              true,
		"key_groups: [{" + vault + "}], shamir_threshold: 1": true,
		"age: [{recipient: new}], pgp: [{fp: new}], kms: []": true,
		other: false,
		"key_groups: [{age: [{recipient: a}]}, {" + other + "}]": false,
		"<<: {" + other + "}":          false,
		"kms: [{arn: a, role: b}]":     false,
		"HC_VAULT: {vault_address: a}": false,
		"future_service: address":      false,
	} {
		pr := checkout(metadata)
		file := pr.SOPSFiles(pr.Releases...)[0]
		require.NoError(t, pr.CheckKeyServices(file), "a config that is not a pull request's is trusted")
		pr.Trust(checkout(vault))
		assert.Equal(t, allowed, pr.CheckKeyServices(file) == nil, metadata)
	}
}

func TestReleasesAgreeOnTheirNamespace(t *testing.T) {
	mustParse(t, fleet("eu/a/db createNamespace: {labels: {a: b}}", "eu/a/api createNamespace: {labels: {a: b}}", "us/a/db createNamespace: {labels: {a: c}}"))
	_, err := parse(t, fleet("eu/a/db createNamespace: {labels: {a: b}}", "eu/a/api createNamespace: {labels: {a: c}}"))
	require.ErrorContains(t, err, "helmbot.yaml:4: releases[1].createNamespace.labels.a: eu/a/db gives the same namespace another value")
}
