package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fullConfig(t testing.TB) string {
	data, err := os.ReadFile("testdata/helmbot.yaml")
	require.NoError(t, err)
	return string(data)
}

// release returns a config with one release, whose extra lines start on line 5.
func release(lines ...string) string {
	return "releases:\n  - name: api\n    namespace: shop\n    chart: ./api\n    " + strings.Join(lines, "\n    ") + "\n"
}

func parse(t testing.TB, text string) (*Config, error) {
	t.Helper()
	return Parse(".", "helmbot.yaml", []byte(text))
}

func mustParse(t testing.TB, text string) *Config {
	t.Helper()
	c, err := parse(t, text)
	require.NoError(t, err)
	return c
}

func writeTree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
	return root
}

func loadTree(t *testing.T, files map[string]string) *Config {
	c, err := Load(writeTree(t, files), "helmbot.yaml")
	require.NoError(t, err)
	return c
}

func TestLoad(t *testing.T) {
	c, err := Load("testdata", "helmbot.yaml")
	require.NoError(t, err)
	db, api := c.Releases[0], c.Releases[1]

	assert.Equal(t, Clusters{"prod": {Context: "prod-eu", QPS: 50, Burst: 100, Driver: "configmap"}}, c.Clusters)
	assert.Equal(t, Policy{Apply: "comment", Permission: "maintain", Approvals: 2}, c.PolicyFor("prod"))
	assert.Equal(t, Key{"prod", "shop", "db"}, db.Key())
	assert.Equal(t, "https://charts.example.com", db.Repository)
	assert.Equal(t, 22, db.Line)
	assert.Equal(t, 20*time.Minute, db.Timeouts.Uninstall, "a release's timeout comes before the defaults' timeouts")

	assert.Equal(t, map[string]string{"team": "checkout"}, api.Labels)
	assert.Equal(t, []Key{db.Key()}, api.DependsOn)
	assert.Equal(t, db.Key(), api.FromReleases["config.dbRevision"].Source)
	assert.Equal(t, Timeouts{10 * time.Minute, 10 * time.Minute, 10 * time.Minute, 30 * time.Second}, api.Timeouts)
	assert.False(t, api.Wait)
	assert.Zero(t, api.MaxHistory)
	assert.Equal(t, WriteOnly{Secret: "DB_PASSWORD"}, api.WriteOnly["db.password"])
	assert.Equal(t, []Ignore{{Path: "spec.replicas"}, {"Secret", "tls", `data.tls\.crt`}}, api.Ignore)
	assert.Equal(t, []Patch{{"- op: add\n  path: /spec/paused\n  value: true\n", Target{Kind: "Deployment"}}}, api.Patches)
	assert.Equal(t, []string{"DB_PASSWORD", "GCP_KEY", "REGISTRY_TOKEN"}, c.SecretNames(""))
}

func TestBuiltInDefaults(t *testing.T) {
	c := mustParse(t, release("version: 1.10"))
	limit := 5 * time.Minute
	assert.Equal(t, Options{
		Wait: true, Timeout: limit, Timeouts: Timeouts{limit, limit, limit, limit}, MaxHistory: 10, CRDs: CRDsUpgrade, State: StatePresent,
	}, c.Releases[0].Options)
	assert.Equal(t, "1.10", c.Releases[0].Version)
	assert.Equal(t, Clusters{DefaultCluster: {Driver: "secret"}}, c.Clusters)
	assert.Equal(t, Policy{Apply: "comment", Permission: "write", Approvals: 1}, c.PolicyFor(DefaultCluster))
}

func TestReleasesOverrideDefaultsWithoutChangingThem(t *testing.T) {
	c := mustParse(t, `
releases:
  - {name: a, chart: ./a, atomic: false, ignore: [own]}
  - {name: b, chart: ./b, ignore: []}
  - {name: c, chart: ./c, ignore: null}
defaults: {namespace: shop, atomic: true, ignore: [inherited]}`)
	assert.False(t, c.Releases[0].Atomic)
	assert.Equal(t, []Ignore{{Path: "own"}}, c.Releases[0].Ignore)
	assert.Empty(t, c.Releases[1].Ignore)
	assert.True(t, c.Releases[2].Atomic)
	assert.Equal(t, []Ignore{{Path: "inherited"}}, c.Releases[2].Ignore)
}

func TestWaysToSaveTheSameFile(t *testing.T) {
	text := fullConfig(t)
	want := mustParse(t, text)
	for name, variant := range map[string]string{
		"byte order mark":  "\uFEFF" + text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(text),
		"empty document":   text + "---\n",
	} {
		assert.Equal(t, want, mustParse(t, variant), name)
	}
	for _, empty := range []string{"", "# nothing yet\n", "---\n", "releases:\n", "releases: []\n"} {
		assert.Empty(t, mustParse(t, empty).Releases)
	}
}

func TestChartNamedAfterARepository(t *testing.T) {
	c := mustParse(t, "repositories: {charts: 'https://example.com'}\ndefaults: {namespace: a}\n"+
		"releases: [{name: a, chart: charts/api}, {name: b, chart: ./charts/api}, {name: c, chart: other/api}]")
	assert.Equal(t, []string{"https://example.com", "api"}, []string{c.Releases[0].Repository, c.Releases[0].Chart})
	assert.True(t, c.Releases[1].LocalChart())
	assert.True(t, c.Releases[2].LocalChart())
}

func TestFaults(t *testing.T) {
	const repository = "repositories:\n  r:\n    url: https://example.com\n    "
	for _, tt := range []struct {
		text string
		line int
		want string
	}{
		{release("valuesFile: [a.yaml]"), 5, `unknown key "valuesFile"; did you mean "valuesFiles"?`},
		{release("create_namespace: true"), 5, `did you mean "createNamespace"?`},
		{release("x-note: 1"), 5, `unknown key "x-note"`},
		{"relases: []", 1, `did you mean "releases"?`},
		{"- name: api", 1, "the file: expected a map, found a list"},
		{release("wait: true", "wait: false"), 6, `key "wait" is already set on line 5`},
		{release("values:", "\ta: 1"), 6, "a tab in the indentation"},
		{release("values: {a: {{ .Values.a }}}"), 5, "quote a value that starts with {{"},
		{release("values: [a]"), 5, "expected a map, found a list"},
		{release("<<: 1"), 5, "<< takes a map"},
		{release() + "---\nreleases: []", 6, "a second YAML document"},
		{release("needs: db"), 5, "releases[0].needs: expected a list"},
		{release("timeout: 300"), 5, "such as 300s or 5m"},
		{release("timeout: 0s"), 5, "positive duration"},
		{release(`wait: "maybe"`), 5, "expected true or false"},
		{release("maxHistory: 1.5"), 5, "whole number"},
		{release("maxHistory: -1"), 5, "whole number"},
		{release("crds: replace"), 5, "expected one of upgrade, create, skip"},
		{"defaults:\n  state: gone\n" + release(), 2, "defaults.state: expected one of present, absent"},
		{release("cluster: prod"), 5, `no cluster is named "prod"`},
		{"clusters: {a: , b: }\n" + release(), 3, "required when there are several: one of a, b"},
		{"clusters: {a: {driver: sql}}", 1, "expected one of secret, configmap"},
		{"clusters: {a: {qps: fast}}", 1, "expected a number"},
		{"clusters: {a/b: }", 1, "a cluster's name"},
		{"policy: {approvals: 0}", 1, `under "*"`},
		{"clusters: {prod: }\npolicy: {prdo: }", 2, `did you mean "prod"?`},
		{"releases:\n  - {name: api, chart: ./a}", 2, "releases[0].namespace: required"},
		{"releases:\n  - {name: api, namespace: a}", 2, "releases[0].chart: required"},
		{"releases:\n  - {name: " + strings.Repeat("a", 54) + ", namespace: a, chart: ./a}", 2, "up to 53"},
		{"releases:\n  - {name: My_App, namespace: a, chart: ./a}", 2, "not a release name"},
		{"releases:\n  - {name: a, namespace: a.b, chart: ./a}", 2, "not a namespace"},
		{"releases:\n  - {name: a, namespace: a, chart: ../a}", 2, "outside the repository"},
		{"releases:\n  - {name: a, namespace: a, chart: a, repository: stable}", 2, `no repository is named "stable"`},
		{release("repository: https://example.com"), 5, "goes with a chart's name"},
		{release("version: latest"), 5, "neither a version nor a range"},
		{release("verify: true"), 5, "needs a keyring"},
		{release("valuesFiles: [/etc/values.yaml]"), 5, "outside the repository"},
		{release("valuesFiles: [.git/config]"), 5, "outside the repository"},
		{release("valuesFiles: ['https://example.com/v.yaml']"), 5, "found a URL"},
		{release(`valuesFiles: [values\a.yaml]`), 5, "forward slashes"},
		{release("set: [{name: a}]"), 5, "set[0].value: required"},
		{release("set: [a=b]"), 5, "set[0]: expected a map"},
		{release("set: [{name: a, value: b, type: json}]"), 5, "invalid JSON"},
		{release("set: [{name: 'a[x]', value: b}]"), 5, "not a value path"},
		{release("writeOnly:", "  a: A", "  a.b: B"), 7, "overlaps another path"},
		{release("writeOnly: {a: HELMBOT_SECRET_A}"), 5, "DB_PASSWORD means the variable"},
		{release("writeOnly: {a: }"), 5, "secret: required"},
		{release("fromReleases: {a: {release: db, field: notes}}"), 5, "expected one of name,"},
		{release("postRenderer: sed"), 5, `no entry of postRenderers is named "sed"`},
		{release("patches: [{target: {kind: A}}]"), 5, "patch: required"},
		{release("allowDelete: [data]"), 5, "expected Kind/name"},
		{release("deferChecks: [db]"), 5, "deferChecks[0]: expected Kind/name"},
		{release("lookups: [{kind: Secret}]"), 5, "lookups[0].name: required"},
		{"public: [{name: a}]", 1, "public[0].kind: required"},
		{"clusters: {a: {oidc: {audience: a}}}", 1, "server: required with caFile or oidc"},
		{"clusters: {a: {server: 'http://a', oidc: {audience: a}}}", 1, "such as https://k8s.example.com"},
		{"clusters: {a: {server: 'https://a', context: a}}", 1, "context or server, not both"},
		{"clusters: {a: {server: 'https://a'}}", 1, "oidc: required with server"},
		{release("ignore: [spec..replicas]"), 5, "a key is empty"},
		{"postRenderers: {a: {command: ../run.sh}}", 1, "outside the repository"},
		{"schemaHosts: ['https://example.com']", 1, "without scheme or path"},
		{repository + "username: ci", 2, "go together"},
		{repository + "certFile: a.pem", 2, "go together"},
		{repository + "plainHTTP: true", 4, "only for oci://"},
		{repository + "password: x", 4, `unknown key "password"`},
	} {
		t.Run(tt.want, func(t *testing.T) {
			_, err := parse(t, tt.text)
			faults := Errors(fmt.Errorf("wrapped: %w", err))
			require.Len(t, faults, 1, "%v", err)
			assert.Contains(t, faults[0].Message, tt.want)
			assert.True(t, strings.HasPrefix(err.Error(), fmt.Sprintf("helmbot.yaml:%d: ", tt.line)), err.Error())
		})
	}
}

func TestAllFaultsAreReportedInOrder(t *testing.T) {
	_, err := parse(t, release("wiat: true", "atomc: true")+"defaults: {lnit: true}")
	var lines []int
	for _, fault := range Errors(err) {
		lines = append(lines, fault.Line)
	}
	assert.Equal(t, []int{5, 6, 7}, lines)
}

func TestFaultsDoNotQuoteWhatMayBeAPassword(t *testing.T) {
	for _, text := range []string{release("writeOnly: {a: 'hunter2!'}"), "repositories: {r: 'https://ci:hunter2@example.com'}"} {
		_, err := parse(t, text)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLimits(t *testing.T) {
	laughs := "x-0: &l0 [a, a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("x-%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d, ", i-1), 10))
	}
	longAlias := "x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a, ", 50) + "]"
	for text, want := range map[string]string{
		laughs:           "with aliases expanded",
		longAlias:        "with aliases expanded",
		"x-a: &a [*a]\n": "an alias contains itself",
	} {
		_, err := parse(t, text)
		require.ErrorContains(t, err, want)
		_, err = ParseValues("values.yaml", []byte(text))
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, CheckAliases("values.yaml", []byte(text)), want)
	}

	_, err := parse(t, release("set: [{value: 1, name: 'a"+strings.Repeat("[65536]", 20)+"'}]"))
	require.ErrorContains(t, err, "list indexes add up")
	_, err = parse(t, release("needs: ["+strings.Repeat("a, ", maxEntries+1)+"]"))
	require.ErrorContains(t, err, "more than the limit of 10000 entries")
	_, err = parse(t, release("needs: ["+strings.Repeat("a, ", maxEntries)+"]"))
	require.Len(t, Errors(err), maxErrors)
	_, err = Load(writeTree(t, map[string]string{"helmbot.yaml": strings.Repeat("#", MaxFileSize+1)}), "helmbot.yaml")
	require.ErrorContains(t, err, "larger than the limit of 5 MiB")
}

func TestFilesStayInTheRepository(t *testing.T) {
	outside := writeTree(t, map[string]string{"values.yaml": "a: 1"})
	root := writeTree(t, map[string]string{"deploy/helmbot.yaml": "", "shared/values.yaml": "a: 2", ".git/config": "token"})
	for name, target := range map[string]string{"out": outside, "git": "../.git", "in": "../shared"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, "deploy", name)))
	}
	found, err := FindRoot(filepath.Join(root, "deploy/helmbot.yaml"))
	require.NoError(t, err)
	c, err := Load(found, filepath.Join(root, "deploy/helmbot.yaml"))
	require.NoError(t, err)
	assert.Equal(t, "deploy/helmbot.yaml", c.Path)

	for name, want := range map[string]error{
		"../shared/values.yaml": nil, "in/values.yaml": nil, "missing.yaml": fs.ErrNotExist,
		"out/values.yaml": ErrOutside, "git/config": ErrOutside, "../../values.yaml": ErrOutside,
	} {
		_, err := c.ReadFile(c.FromRoot(name), MaxFileSize)
		require.ErrorIs(t, err, want, name)
		assert.NotContains(t, fmt.Sprint(err), root)
	}
	_, err = c.ReadFile("shared", MaxFileSize)
	require.ErrorContains(t, err, "not a regular file")
	_, err = Load(root, "helmbot.yaml")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func FuzzParse(f *testing.F) {
	f.Add(fullConfig(f))
	f.Add(layered)
	f.Add(release("values: &v {a: [1, yes, ~], <<: {b: !!str 2}}", "set: [{name: 'a[1].b', value: '{x,y}'}, {name: c, value: *v}]"))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(t, text)
		if err != nil {
			require.NotEmpty(t, Errors(err), "every fault names the file")
			return
		}
		for _, r := range c.Releases {
			require.Contains(t, c.Clusters, r.Cluster)
			for _, key := range r.DependsOn {
				require.NotNil(t, c.Release(key))
			}
			r.ValuesFiles = nil
			_, err := c.Values(r)
			require.NoError(t, err)
		}
	})
}
