package adopt

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLabelsOfCredentials(t *testing.T) {
	for label := range strings.FieldsSeq(`password adminPassword DB_PASSWORD PGPASSWORD root-password db_pass clientSecret secretKey apiKey APIKey
		api_key AWS_SECRET_ACCESS_KEY token botToken SENTRY_DSN passwordHash connectionString SECRET_KEY_BASE licenseKey erlangCookie tls.key`) {
		assert.True(t, leaf{label: label, value: "x"}.looksLikeCredential(), label)
	}
	for label := range strings.FieldsSeq(`existingSecret secretName imagePullSecrets pullSecret tlsSecret key topologyKey tokenTTL passwordFile
		adminPasswordKey existingSecretPasswordKey bypass username compass publicKey secretRef`) {
		assert.False(t, leaf{label: label, value: "x"}.looksLikeCredential(), label)
	}
}

func TestValuesThatAreCredentials(t *testing.T) {
	for value, want := range map[string]bool{
		"postgres://app:x@db/app": true, "redis://:x@cache": true, "-----BEGIN EC " + "PRIVATE KEY-----": true,
		"ghp_" + strings.Repeat("x", 36): true, "[db]\npassword = x\n": true, "--token=x": true, "admin:$2y$05$x": true,
		"https://example.com:8443/a@b": false, "-----BEGIN CERTIFICATE-----": false, "password: ${PASSWORD}": false,
		"--token-file=/run/token": false, "nginx@sha256:0a": false,
	} {
		assert.Equal(t, want, leaf{label: "setting", value: value}.looksLikeCredential(), value)
	}
	assert.False(t, leaf{label: "password", value: ""}.looksLikeCredential())
}

func TestSecretNamesAreValidAndDistinct(t *testing.T) {
	d := open(t, writeTree(t, nil))
	var names []string
	for _, words := range [][]string{{"my-api", "db.adminPassword"}, {"my", "api.db.admin_password"}, {"1password", "token"}, {"github", "token"}} {
		names = append(names, d.addSecret(Secret{}, words...))
	}
	assert.Equal(t, []string{"MY_API_DB_ADMIN_PASSWORD", "MY_API_DB_ADMIN_PASSWORD_2", "HELM_1PASSWORD_TOKEN", "HELM_GITHUB_TOKEN"}, names)
}
