package charts

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"pgregory.net/rapid"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

func TestDirectoryLoadsAsInHelm(t *testing.T) {
	c := newCheckout(t, files{
		"app/Chart.yaml": chartYAML("app") + "appVersion: '2'\n", "app/values.yaml": "\uFEFFa: &a 1\nb: *a\n",
		"app/.helmignore": "*.bak\ndocs/\n", "app/a.bak": "", "app/docs/a.md": "", "app/templates/.hidden": "",
		"app/templates/a.yaml": "a", "app/crds/a.yaml": "crd", "app/values.schema.json": "{}", "shared/b.yaml": "linked",
		"app/charts/dir/Chart.yaml": chartYAML("dir"), "app/charts/_off/Chart.yaml": chartYAML("off"),
		"app/charts/zip-1.0.0.tgz": string(packaged("zip", "1.0.0", "").Archive),
	})
	c.symlink("app/templates/shared", "../../shared")
	want, err := loader.LoadDir(filepath.Join(c.root, "app"))
	require.NoError(t, err)

	loaded := c.load("chart: ./app")
	got := loaded.Clone()
	assert.Equal(t, []string{"app", "1.0.0", "2", "app"}, []string{loaded.Name, loaded.Version, loaded.AppVersion, loaded.Dir})
	assert.Equal(t, want.Metadata, got.Metadata)
	assert.Equal(t, want.Values, got.Values)
	assert.Equal(t, want.Schema, got.Schema)
	assert.Equal(t, want.Templates, got.Templates)
	assert.Equal(t, want.Files, got.Files)
	assert.Equal(t, "app@1.0.0(dir@1.0.0 zip@1.0.0)", shape(got))
}

func TestClonesAreIndependent(t *testing.T) {
	loaded := newCheckout(t, files{
		"app/Chart.yaml":  chartYAML("app", "name: db, version: 1.0.0, alias: store, condition: store.enabled"),
		"app/values.yaml": "store: {enabled: false}", "app/charts/db/Chart.yaml": chartYAML("db"),
	}).load("chart: ./app")

	off := loaded.Clone()
	off.Values["store"].(map[string]any)["changed"] = true
	require.NoError(t, chartutil.ProcessDependenciesWithMerge(off, nil))
	on := loaded.Clone()
	assert.Equal(t, map[string]any{"enabled": false}, on.Values["store"])
	require.NoError(t, chartutil.ProcessDependenciesWithMerge(on, map[string]any{"store": map[string]any{"enabled": true}}))
	assert.Equal(t, "app@1.0.0", shape(off))
	assert.Equal(t, "app@1.0.0(store@1.0.0)", shape(on))
}

func TestFileDependenciesAreBuiltFromSourceAtEveryDepth(t *testing.T) {
	c := newCheckout(t, files{
		"a/Chart.yaml": chartYAML("a", "name: b, version: ^1, repository: 'file://../b'"),
		"b/Chart.yaml": chartYAML("b", "name: c, version: 1.0.0, repository: 'file://../libs/c'"),
		"libs/c/note":  "old", "libs/c/Chart.yaml": chartYAML("c"),
	})
	before := c.sourceDigest("chart: ./a")
	c.write(files{
		"a/charts/b-1.0.0.tgz": string(packaged("b", "1.0.0", "stale").Archive),
		"a/Chart.lock":         "generated: 2027-01-02T03:04:05Z\ndependencies: [{name: b, version: 1.0.0, repository: 'file://../b'}]",
	})
	assert.Equal(t, before, c.sourceDigest("chart: ./a"), "what helm dependency build leaves behind changes nothing")

	c.write(files{"libs/c/note": "new"})
	assert.NotEqual(t, before, c.sourceDigest("chart: ./a"))
	assert.Equal(t, "a@1.0.0(b@1.0.0(c@1.0.0:new))", shape(c.load("chart: ./a").Clone()))
	assert.NoDirExists(t, filepath.Join(c.root, "b/charts"))

	require.NoError(t, os.RemoveAll(filepath.Join(c.root, "b")))
	assert.Equal(t, "a@1.0.0(b@1.0.0:stale)", shape(c.load("chart: ./a").Clone()), "an unpacked chart has only the copy")
}

func TestLocalFaults(t *testing.T) {
	dependsOn := func(dependency string) files { return files{"a/Chart.yaml": chartYAML("a", dependency)} }
	laughs := "l0: &l0 " + strings.Repeat("a", 1<<20) + "\nl1: [" + strings.Repeat("*l0, ", 50) + "]"
	nested := packaged("z", "1.0.0", "")
	for range maxDepth {
		nested = chartserver.NewChart("z", "1.0.0", files{"charts/z.tgz": string(nested.Archive)})
	}
	many := files{}
	for i := range maxFiles {
		many[fmt.Sprint(i)] = ""
	}
	for want, content := range map[string]files{
		"form a cycle that returns to a":            dependsOn("name: b, version: 1.0.0, repository: 'file://../b'"),
		"has version 1.0.0, but Chart.yaml asks":    dependsOn("name: b, version: ^2, repository: 'file://../b'"),
		"the chart in b is named b":                 dependsOn("name: c, version: 1.0.0, repository: 'file://../b'"),
		"dependency c: c: no such file":             dependsOn("name: c, version: 1.0.0, repository: 'file://../c'"),
		"../c leads outside the repository":         dependsOn("name: c, version: 1.0.0, repository: 'file://../../c'"),
		"missing in charts/":                        dependsOn("name: c, version: 1.0.0"),
		`no repository is named "stable"`:           dependsOn("name: c, version: 1.0.0, repository: '@stable'"),
		"is a library chart":                        {"a/Chart.yaml": chartYAML("a") + "type: library"},
		"a/values.yaml:2: invalid YAML":             {"a/values.yaml": "a: 1\nb: c: d"},
		"with aliases expanded":                     {"a/values.yaml": laughs},
		"Chart.yaml file is missing":                {"a/.helmignore": "Chart.yaml"},
		"big is larger than Helm's limit":           {"a/big": strings.Repeat("a", config.MaxFileSize+1)},
		"charts/z.tgz: not a usable chart archive":  {"a/charts/z.tgz": "version https://git-lfs.github.com/spec/v1"},
		"subcharts are nested more than 16 deep":    {"a/charts/z.tgz": string(nested.Archive)},
		"larger than the limit of 100 MiB or 20000": {"a/charts/z.tgz": string(chartserver.NewChart("z", "1.0.0", many).Archive)},
	} {
		t.Run(want, func(t *testing.T) {
			c := newCheckout(t, files{
				"a/Chart.yaml": chartYAML("a"),
				"b/Chart.yaml": chartYAML("b", "name: a, version: 1.0.0, repository: 'file://../a'"),
			})
			c.write(content)
			c.refuses("chart: ./a", want)
		})
	}
	c := newCheckout(t, files{"a/Chart.yaml": chartYAML("a")})
	c.refuses("chart: nginx", "needs repository set")
	c.refuses("chart: ./a, version: 2.0.0", "has version 1.0.0, but the release asks for 2.0.0")
	c.refuses("chart: ./a, verify: true, keyring: k", "only archives are signed")
}

func TestSymlinksStayInTheRepository(t *testing.T) {
	outside := newCheckout(t, files{"private": "private"})
	for target, want := range map[string]string{
		filepath.Join(outside.root, "private"): "a/link leads outside the repository",
		"../.git/config":                       "a/link leads outside the repository",
		".":                                    "a directory that contains it",
		"gone":                                 "a/link: no such file",
	} {
		c := newCheckout(t, files{"a/Chart.yaml": chartYAML("a"), ".git/config": "token"})
		c.symlink("a/link", target)
		c.refuses("chart: ./a", want)
		c.write(files{"a/.helmignore": "link"})
		c.load("chart: ./a")
	}
	atRoot := newCheckout(t, files{"Chart.yaml": chartYAML("a"), ".git/config": "token"})
	assert.Empty(t, atRoot.load("chart: .").Clone().Files)
}

func TestDigestFollowsContentAlone(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "ab", "templates/a", "templates/b", "files/a", "crds/a", "charts/sub/a", "charts/sub/b"})
	contents := rapid.MapOf(names, rapid.SampledFrom([]string{"", "a", "b", "ab", "1:a"}))
	digests := func(content files) (directory, archive string) {
		all := files{"Chart.yaml": chartYAML("app"), "charts/sub/Chart.yaml": chartYAML("sub")}
		maps.Copy(all, content)
		c := newCheckout(t, files{"app.tgz": string(chartserver.NewChart("app", "1.0.0", all).Archive)})
		for name, text := range all {
			c.write(files{"app/" + name: text})
		}
		return c.sourceDigest("chart: ./app"), c.load("chart: ./app.tgz").Digest
	}
	rapid.Check(t, func(t *rapid.T) {
		first := contents.Draw(t, "first")
		second := maps.Clone(first)
		if len(first) > 0 && rapid.Bool().Draw(t, "remove") {
			delete(second, rapid.SampledFrom(slices.Sorted(maps.Keys(first))).Draw(t, "removed"))
		}
		maps.Copy(second, contents.Draw(t, "edits"))

		directory, archive := digests(first)
		require.Equal(t, directory, archive, "packaging changes nothing")
		other, _ := digests(second)
		require.Equal(t, maps.Equal(first, second), directory == other)
	})
}

func TestRemoteSourceDigestIsTheAddress(t *testing.T) {
	c := newCheckout(t, nil)
	seen := map[string]bool{}
	for _, release := range []string{
		"chart: a, repository: 'https://one.invalid'", "chart: b, repository: 'https://one.invalid'",
		"chart: a, repository: 'https://two.invalid'", "chart: a, repository: 'https://one.invalid', version: ^1",
		"chart: a, repository: 'https://one.invalid', devel: true",
	} {
		seen[c.sourceDigest(release)] = true
	}
	assert.Len(t, seen, 5)
	assert.Equal(t, c.sourceDigest("chart: 'oci://one.invalid/a'"), c.sourceDigest("chart: a, repository: 'oci://one.invalid/'"))
}

func TestContentThatACommitOnlyPointsAt(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\r\noid sha256:5a5a\r\nsize 2048\r\n"
	app := files{"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"}
	for _, c := range []struct {
		content       files
		release, want string
	}{
		{files{"app/page.txt": pointer}, "chart: ./app", "page.txt is a Git LFS pointer"},
		{files{"app/charts/sub-1.0.0.tgz": pointer}, "chart: ./app", "sub-1.0.0.tgz is a Git LFS pointer"},
		{files{"app.tgz": pointer}, "chart: ./app.tgz", "app.tgz is a Git LFS pointer"},
		{files{"k8s/a.yaml": pointer}, "manifests: [k8s]", "k8s/a.yaml is a Git LFS pointer"},
		{files{"app/logo.png": pointer, "app/.helmignore": "*.png\ntheme/", "app/theme/.git": ""}, "chart: ./app", ""},
		{files{"app/charts/sub/.git": ""}, "chart: ./app", "app/charts/sub is a git submodule"},
		{files{"vendor/.git": ""}, "chart: ./vendor/charts/app", "vendor is a git submodule"},
		{files{"vendor/.git": ""}, "chart: ./vendor", "vendor is a git submodule"},
		{files{".gitmodules": "[submodule \"a\"]\r\n\tpath = app/empty\r\n"}, "chart: ./app", "app/empty is a git submodule"},
		{files{"app/charts/sub/.git": "gitdir: ..", "app/charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"}, "chart: ./app", ""},
	} {
		checkout := newCheckout(t, app)
		checkout.write(c.content)
		require.NoError(t, os.Mkdir(filepath.Join(checkout.root, "app/empty"), 0o700))
		if c.want == "" {
			checkout.load(c.release)
		} else {
			checkout.refuses(c.release, c.want)
		}
	}
}
