package charts

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

func TestCredentials(t *testing.T) {
	id, app := chartserver.NewIdentity(), packaged("app", "1.0.0", "")
	options := chartserver.Options{TLS: id, RequireClientCert: true, Username: "ci", Password: "hunter2"}
	const ca, cert, password = "caFile: cert.pem, ", "certFile: cert.pem, keyFile: key.pem, ", "username: ci, passwordSecret: PASSWORD"
	for name, url := range map[string]string{"repository": newRepository(t, options, app).URL, "registry": newRegistry(t, options, app).Charts} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, files{"cert.pem": id.CertPEM, "key.pem": id.KeyPEM})
			c.secrets = map[string]string{"USER": "ci", "PASSWORD": "hunter2", "CERT": id.CertPEM, "KEY": id.KeyPEM}
			for settings, want := range map[string]string{
				ca + cert + password:                              "",
				"insecureSkipTLSVerify: true, " + cert + password: "",
				ca + "certSecret: CERT, keySecret: KEY, usernameSecret: USER, passwordSecret: PASSWORD": "",
				cert + password: "certificate signed by unknown authority",
				ca + password:   url,
				ca + cert:       "401 Unauthorized; check this address's credentials",
				ca + cert + "username: ci, passwordSecret: USER":  "401 Unauthorized",
				ca + cert + "username: ci, passwordSecret: UNSET": "HELMBOT_SECRET_UNSET is unset or empty",
				ca + "certFile: cert.pem, keySecret: PASSWORD":    "not a matching PEM pair",
				"caFile: key.pem": "holds no PEM certificate",
			} {
				c.top = fmt.Sprintf("repositories: {r: {url: %q, %s}}", url, settings)
				if want == "" {
					c.load("chart: r/app")
				} else {
					c.refuses("chart: r/app", want)
				}
			}
		})
	}
}

func TestCredentialsGoOnlyToTheirOwnHost(t *testing.T) {
	app := packaged("app", "1.0.0", "")
	for _, tt := range []struct {
		name                 string
		redirect, pass, sent bool
	}{
		{name: "listed elsewhere"},
		{name: "listed elsewhere, with passCredentials", pass: true, sent: true},
		{name: "redirected", redirect: true},
		{name: "redirected, with passCredentials", redirect: true, pass: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			home := newRepository(t, chartserver.Options{Username: "ci", Password: "hunter2"}, app)
			other := newRepository(t, chartserver.Options{}, app)
			if tt.redirect {
				home.Handle(app.FileName(), http.RedirectHandler(other.URL+"/"+app.FileName(), http.StatusFound))
			} else {
				home.List(other.URL+"/", app)
			}
			c := newCheckout(t, nil)
			c.secrets = map[string]string{"PASSWORD": "hunter2"}
			c.top = fmt.Sprintf("repositories: {r: {url: %q, username: ci, passwordSecret: PASSWORD, passCredentials: %t}}", home.URL, tt.pass)
			c.load("chart: r/app")
			require.Len(t, other.Requests(), 1)
			assert.Equal(t, tt.sent, other.Requests()[0].Authorization != "")
		})
	}
}

func TestNoRedirectToPlainHTTP(t *testing.T) {
	id := chartserver.NewIdentity()
	secure, plain := newRepository(t, chartserver.Options{TLS: id}), newRepository(t, chartserver.Options{})
	secure.Handle("index.yaml", http.RedirectHandler(plain.URL+"/index.yaml", http.StatusFound))
	c := newCheckout(t, files{"ca.pem": id.CertPEM})
	c.top = fmt.Sprintf("repositories: {r: {url: %q, caFile: ca.pem}}", secure.URL)
	c.refuses("chart: r/app", "redirects from HTTPS to plain HTTP")
}

func TestALoginCoversOnlyAddressesUnderItsURL(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.com/team":               true,
		"https://EXAMPLE.com:443/team/a.tgz":     true,
		"https://example.com/team2/a.tgz":        false,
		"https://example.com/team/../a.tgz":      false,
		"http://example.com/team/a.tgz":          false,
		"https://example.com:8443/team/a.tgz":    false,
		"https://example.com.invalid/team/a.tgz": false,
		"https://example.com@a.invalid/team/":    false,
	} {
		assert.Equal(t, want, contains("https://example.com/team/", address), address)
	}
}

func TestExistingLogins(t *testing.T) {
	id, app := chartserver.NewIdentity(), packaged("app", "1.0.0", "")
	options := chartserver.Options{TLS: id, Username: "ci", Password: "hunter2"}
	repository, registry := newRepository(t, options, app), newRegistry(t, options, app)
	home := newCheckout(t, files{"ca.pem": id.CertPEM, "empty.json": ""})
	home.write(files{
		"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry.Host, base64.StdEncoding.EncodeToString([]byte("ci:hunter2"))),
		"repositories.yaml": fmt.Sprintf("repositories: [{name: saved, url: %q, username: ci, password: hunter2, caFile: %q}]",
			repository.URL, filepath.Join(home.root, "ca.pem")),
	})
	c := newCheckout(t, files{"ca.pem": id.CertPEM, "a/Chart.yaml": chartYAML("a", "name: app, version: ^1, repository: '@saved'")})
	c.top = fmt.Sprintf("repositories: {r: {url: %q, caFile: ca.pem}}", registry.Charts)

	t.Run("helm repo add", func(t *testing.T) {
		t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(home.root, "repositories.yaml"))
		c.load("chart: app, repository: '" + repository.URL + "'")
		c.load("chart: ./a")
	})
	t.Run("helm registry login", func(t *testing.T) {
		t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home.root, "config.json"))
		c.load("chart: r/app")
	})
	t.Run("docker login", func(t *testing.T) {
		t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home.root, "empty.json"))
		t.Setenv("DOCKER_CONFIG", home.root)
		c.load("chart: r/app")
	})
}

func TestDownloaderPlugin(t *testing.T) {
	app := packaged("app", "1.0.0", "from a bucket")
	plugins := newCheckout(t, files{
		"bucket/plugin.yaml": "name: bucket\nversion: 1.0.0\ndownloaders: [{command: get.sh fetch, protocols: [s3]}]",
		"bucket/get.sh": "#!/bin/sh\n" + `[ "$1 $HELM_PLUGIN_PASSWORD" = "fetch hunter2" ] || { echo denied >&2; exit 1; }` + "\n" +
			`cat "$HELM_PLUGIN_DIR/${5#s3://}"`,
		"bucket/charts/index.yaml":    "entries: {app: [{version: 1.0.0, urls: [app-1.0.0.tgz]}]}",
		"bucket/charts/app-1.0.0.tgz": string(app.Archive),
	})
	c := newCheckout(t, nil)
	c.refuses("chart: app, repository: 's3://charts'", "no installed Helm plugin downloads from s3://")

	t.Setenv("HELM_PLUGINS", plugins.root)
	c.refuses("chart: app, repository: 's3://charts'", "plugin bucket: exit status 1: denied")
	c.secrets = map[string]string{"PASSWORD": "hunter2"}
	c.top = "repositories: {r: {url: 's3://charts', username: ci, passwordSecret: PASSWORD}}"
	assert.Equal(t, "app@1.0.0:from a bucket", shape(c.load("chart: r/app").Clone()))
	assert.Empty(t, os.Getenv("HELM_PLUGIN_DIR"))
}

func TestAPullRequestCannotChooseWhatAPluginIsRunOn(t *testing.T) {
	plugins := newCheckout(t, files{
		"any/plugin.yaml": "name: any\nversion: 1.0.0\ndownloaders: [{command: get.sh, protocols: [s3]}]",
		"any/get.sh":      "#!/bin/sh\necho the plugin ran >&2; exit 1",
	})
	t.Setenv("HELM_PLUGINS", plugins.root)
	trusted := newCheckout(t, nil)
	trusted.top = "repositories: {r: {url: 's3://charts/stable'}}"
	defaultBranch, _ := trusted.loader("chart: 's3://single/app.tgz'")
	c := newCheckout(t, nil)
	c.top = "repositories: {added: {url: 's3://added'}}"
	for release, runs := range map[string]bool{
		"chart: app, repository: 's3://charts/stable'": true, "chart: 's3://charts/stable/app.tgz'": true, "chart: 's3://single/app.tgz'": true,
		"chart: added/app": false, "chart: 's3://charts/stable/../other.tgz'": false, "chart: 's3://charts/stable/app.tgz?option=1'": false,
	} {
		l, r := c.loader(release)
		l.cfg.Trust(defaultBranch.cfg)
		_, err := l.Load(t.Context(), r, Pin{})
		assert.ErrorContains(t, err, map[bool]string{true: "the plugin ran", false: "may not choose"}[runs], release)
	}
}
