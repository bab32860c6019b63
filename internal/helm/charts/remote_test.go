package charts

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// A source is a repository or a registry, with a checkout that can reach it.
type source struct {
	*checkout
	url     string
	server  *chartserver.Server
	publish func(chartserver.Chart)
}

func (s source) release(more string) string {
	return fmt.Sprintf("chart: app, repository: %q, %s", s.url, more)
}

func eachSource(t *testing.T, test func(t *testing.T, s source)) {
	t.Run("repository", func(t *testing.T) {
		r := newRepository(t, chartserver.Options{})
		test(t, source{newCheckout(t, nil), r.URL, &r.Server, func(c chartserver.Chart) { r.Publish(c) }})
	})
	t.Run("registry", func(t *testing.T) {
		r, c := newRegistry(t, chartserver.Options{}), newCheckout(t, nil)
		c.top = fmt.Sprintf("repositories: {r: {url: %q, plainHTTP: true}}", r.Charts)
		test(t, source{c, r.Charts, &r.Server, func(c chartserver.Chart) { r.Push(c) }})
	})
}

func TestVersions(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		for _, version := range []string{"1.9.0", "1.10.0", "1.2.0", "v2.0.0", "3.0.0+a", "3.0.0+b", "4.0.0-rc.1"} {
			s.publish(packaged("app", version, ""))
		}
		for keys, want := range map[string]string{
			"": "3.0.0+b", "devel: true": "4.0.0-rc.1", "version: 1.9.0": "1.9.0", "version: v1.9.0": "1.9.0", "version: ^1": "1.10.0",
			"version: 1.2": "1.2.0", "version: 2.0.0": "v2.0.0", "version: 3.0.0+a": "3.0.0+a", "version: 3.0.0": "3.0.0+b",
			"version: 4.0.0-rc.1": "4.0.0-rc.1", "version: '>=3.0.0-0'": "4.0.0-rc.1", "version: '>2', devel: true": "4.0.0-rc.1",
		} {
			assert.Equal(t, want, s.load(s.release(keys)).Version, keys)
		}
		s.refuses(s.release("version: 3.0.0+c"), `no version matches "3.0.0+c"`)
		s.refuses(s.release("version: ^9"), "the newest is 4.0.0-rc.1")
		s.refuses(s.release("version: '>3.0.0'"), "devel: true would take the prerelease 4.0.0-rc.1")
	})
}

func TestPins(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		release := s.release("version: ^1")
		s.publish(packaged("app", "1.0.0", "reviewed"))
		planned := s.load(release)
		s.publish(packaged("app", "1.1.0", ""))
		s.publish(packaged("app", "2.0.0", ""))

		for pin, want := range map[Pin]string{
			{}: "app@1.1.0", {Version: "1.0.0"}: "app@1.0.0:reviewed", {"1.0.0", planned.Digest}: "app@1.0.0:reviewed",
			{Version: "2.0.0"}: "app@1.1.0",
		} {
			got, err := s.try(release, pin)
			require.NoError(t, err)
			assert.Equal(t, want, shape(got.Clone()))
		}
		_, err := s.try(release, Pin{"2.0.0", s.load(s.release("")).Digest})
		require.ErrorIs(t, err, ErrMoved, "a pin cannot widen the range")

		s.publish(packaged("app", "1.0.0", "overwritten"))
		_, err = s.try(release, Pin{"1.0.0", planned.Digest})
		require.ErrorIs(t, err, ErrMoved)
	})
}

func TestAnArchiveMustHoldTheVersionThatItIsListedAs(t *testing.T) {
	eachSource(t, func(_ *testing.T, s source) {
		mislabelled := packaged("app", "2.0.0", "")
		mislabelled.Version = "1.0.0"
		s.publish(mislabelled)
		s.refuses(s.release("version: 1.0.0"), "listed as version 1.0.0 holds version 2.0.0")
	})
}

func TestDownloadsAreSharedAndCached(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		s.publish(packaged("app", "1.0.0", ""))
		s.publish(packaged("app", "1.1.0", ""))
		downloads := func() int { return count(s.server, ".tgz") + count(s.server, "/blobs/") }
		l, r := s.loader(s.release(""))
		var group sync.WaitGroup
		for i := range 16 {
			group.Go(func() {
				ranged := *r
				ranged.Version = fmt.Sprintf("~1.%d", i%2)
				_, err := l.Load(t.Context(), &ranged, Pin{})
				assert.NoError(t, err)
			})
		}
		group.Wait()
		assert.Equal(t, 1, count(s.server, "index.yaml")+count(s.server, "/tags/list"))
		assert.Equal(t, 2, downloads())

		s.load(s.release(""))
		assert.Equal(t, 2, downloads(), "the next run uses the cache")

		cached, err := filepath.Glob(filepath.Join(s.cache, "*", "*"))
		require.NoError(t, err)
		for _, name := range cached {
			require.NoError(t, os.WriteFile(name, packaged("app", "1.1.0", "damaged").Archive, 0o600))
		}
		assert.Equal(t, "app@1.1.0", shape(s.load(s.release("")).Clone()))
		assert.Equal(t, 3, downloads())
	})
}

func TestVerify(t *testing.T) {
	signer := chartserver.NewSigner()
	tampered := packaged("app", "4.0.0", "tampered")
	tampered.Provenance = signer.Sign(packaged("app", "4.0.0", "")).Provenance
	good := signer.Sign(packaged("app", "1.0.0", ""))
	const verify = "verify: true, keyring: keys.gpg, version: "

	eachSource(t, func(_ *testing.T, s source) {
		s.write(files{"keys.gpg": string(signer.Keyring)})
		for _, c := range []chartserver.Chart{good, packaged("app", "2.0.0", ""), chartserver.NewSigner().Sign(packaged("app", "3.0.0", "")), tampered} {
			s.publish(c)
		}
		s.load(s.release(verify + "1.0.0"))
		s.refuses(s.release(verify+"2.0.0"), "verify app-2.0.0.tgz")
		s.refuses(s.release(verify+"3.0.0"), "unknown entity")
		s.refuses(s.release(verify+"4.0.0"), "sum does not match")
	})

	c := newCheckout(t, files{"keys.gpg": string(signer.Keyring), good.FileName(): string(good.Archive)})
	c.refuses("chart: ./app-1.0.0.tgz, "+verify, "app-1.0.0.tgz.prov: no such file")
	c.write(files{good.FileName() + ".prov": string(good.Provenance)})
	c.load("chart: ./app-1.0.0.tgz, " + verify)
}

func TestRemoteDependencies(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		for _, version := range []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0"} {
			s.publish(packaged("db", version, ""))
		}
		s.write(files{
			"a/Chart.yaml": chartYAML("a", "name: b, version: 1.0.0, repository: 'file://../b'"),
			"b/Chart.yaml": chartYAML("b", fmt.Sprintf("name: db, version: ^1, repository: %q", s.url)),
		})
		lock := func(version string) {
			s.write(files{"b/Chart.lock": "dependencies: [{name: db, version: " + version + "}]"})
		}
		db := func(keys string) string {
			return shape(s.load("chart: ./a, " + keys).Clone().Dependencies()[0].Dependencies()[0])
		}
		unlocked := s.sourceDigest("chart: ./a")
		assert.Empty(t, s.server.Requests())
		assert.Equal(t, "db@1.2.0", db(""))

		lock("1.0.0")
		assert.NotEqual(t, unlocked, s.sourceDigest("chart: ./a"))
		assert.Equal(t, "db@1.0.0", db(""))
		s.write(files{"b/charts/db-1.0.0.tgz": string(packaged("db", "1.0.0", "vendored").Archive)})
		assert.Equal(t, "db@1.0.0:vendored", db(""))
		assert.Equal(t, "db@1.2.0", db("dependencyUpdate: true"))
		lock("1.1.0")
		assert.Equal(t, "db@1.1.0", db(""), "the lock comes before an older copy")

		require.NoError(t, os.RemoveAll(filepath.Join(s.root, "b/charts")))
		lock("2.0.0")
		s.refuses("chart: ./a", `the lock file has no version that matches "^1"`)
	})
}

func TestAliasesOfOneDependency(t *testing.T) {
	r := newRepository(t, chartserver.Options{}, packaged("db", "1.0.0", ""), packaged("db", "2.0.0", ""))
	c := newCheckout(t, files{"a/Chart.yaml": chartYAML("a",
		"name: db, alias: old, version: ^1, repository: '@named'", "name: db, alias: new, version: ^2, repository: 'alias:named'",
		"name: db, alias: same, version: 2.0.0, repository: '@named'")})
	c.top = "repositories: {named: '" + r.URL + "'}"
	assert.Equal(t, "a@1.0.0(db@2.0.0 db@1.0.0)", shape(c.load("chart: ./a").Clone()))
}

func TestArchiveWithoutItsDependency(t *testing.T) {
	r := newRepository(t, chartserver.Options{}, packaged("db", "1.0.0", ""))
	r.Publish(chartserver.NewChart("app", "1.0.0", files{"Chart.yaml": chartYAML("app", "name: db, version: ^1, repository: '"+r.URL+"'")}))
	c, release := newCheckout(t, nil), "chart: app, repository: '"+r.URL+"'"
	c.refuses(release, "dependency db: it is listed in Chart.yaml, but missing in charts/")
	assert.Equal(t, "app@1.0.0(db@1.0.0)", shape(c.load(release+", dependencyUpdate: true").Clone()))
}

func TestArchiveURL(t *testing.T) {
	r, c := newRepository(t, chartserver.Options{}, packaged("app", "1.0.0", "first")), newCheckout(t, nil)
	release := "chart: '" + r.URL + "/app-1.0.0.tgz?token=hunter2'"
	first := c.load(release)
	assert.Equal(t, first.Digest, c.load(release).Digest)
	assert.NotEmpty(t, r.Requests()[1].IfNoneMatch)
	c.refuses(release+", version: 2.0.0", "holds version 1.0.0")

	r.Publish(packaged("app", "1.0.0", "second"))
	_, err := c.try(release, Pin{first.Version, first.Digest})
	require.ErrorIs(t, err, ErrMoved)

	_, err = c.try(strings.Replace(release, "app-", "gone-", 1), Pin{})
	require.ErrorContains(t, err, "404 Not Found")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestOCIReferences(t *testing.T) {
	r, c := newRegistry(t, chartserver.Options{}), newCheckout(t, nil)
	c.top = fmt.Sprintf("repositories: {r: {url: 'oci://%s', plainHTTP: true}}", r.Host)
	digest := r.Push(packaged("app", "1.0.0+a", "first"))
	r.Push(packaged("app", "1.0.0+a", "second"))
	r.PushAs("latest", packaged("app", "9.0.0", ""))
	for suffix, want := range map[string]string{
		"": "app@1.0.0+a:second", ":1.0.0+a": "app@1.0.0+a:second", ":latest": "app@9.0.0",
		"@" + digest: "app@1.0.0+a:first", ":1.0.0_a@" + digest: "app@1.0.0+a:first",
	} {
		assert.Equal(t, want, shape(c.load("chart: '"+r.Charts+"/app"+suffix+"'").Clone()), suffix)
	}
	c.refuses("chart: '"+r.Charts+"/gone'", "404 Not Found")

	index := newRepository(t, chartserver.Options{})
	index.Put("index.yaml", []byte("apiVersion: v1\nentries:\n  app:\n  - version: 1.0.0+a\n    urls: ['"+r.Charts+"/app:1.0.0_a']\n"))
	assert.Equal(t, "app@1.0.0+a:second", shape(c.load("chart: app, repository: '"+index.URL+"'").Clone()))

	c.top = ""
	c.refuses("chart: '"+r.Charts+"/app'", "HTTP response to HTTPS client")
}

func TestRepositoryFaults(t *testing.T) {
	app := packaged("app", "1.0.0", "")
	r, c := newRepository(t, chartserver.Options{}, app), newCheckout(t, nil)
	release := "chart: app, repository: '" + r.URL + "'"
	c.refuses("chart: other, repository: '"+r.URL+"'", "the repository's index has no such chart")

	r.Put(app.FileName(), packaged("app", "1.0.0", "swapped").Archive)
	c.refuses(release, "but its repository lists sha256:")

	failures := 1
	r.Handle(app.FileName(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failures--; failures >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(app.Archive)
	}))
	c.load(release)

	r.Put("index.yaml", []byte("<html>Sign in</html>"))
	c.refuses(release, "not a chart repository's index")
}

func TestACancelledLoadDoesNotFailTheNext(t *testing.T) {
	r := newRepository(t, chartserver.Options{})
	l, release := newCheckout(t, nil).loader("chart: app, repository: '" + r.URL + "'")
	ctx, cancel := context.WithCancel(t.Context())
	r.Handle("index.yaml", http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
	}))
	_, err := l.Load(ctx, release, Pin{})
	require.ErrorIs(t, err, context.Canceled)

	r.Publish(packaged("app", "1.0.0", ""))
	_, err = l.Load(t.Context(), release, Pin{})
	require.NoError(t, err)
}
