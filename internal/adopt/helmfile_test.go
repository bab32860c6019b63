package adopt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

type files = map[string]string

const appChart = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

func writeTree(t *testing.T, content files) string {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, ".git"), 0o755))
	for name, text := range content {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	return root
}

func read(t *testing.T, root, name string) string {
	data, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(data)
}

func open(t *testing.T, root string) *Draft {
	d, err := Open(filepath.Join(root, "helmbot.yaml"))
	require.NoError(t, err)
	return d
}

// importHelmfile converts a helmfile that lies in the directory deploy.
func importHelmfile(t *testing.T, root, text string) (*config.Config, *Outcome) {
	t.Helper()
	d := open(t, root)
	require.NoError(t, d.ImportHelmfiles(t.Context(), []Helmfile{{Data: []byte(text), Dir: filepath.Join(root, "deploy")}}, Screening{Offline: true}))
	outcome, err := d.Save()
	require.NoError(t, err)
	return d.Config, outcome
}

func TestHelmfile(t *testing.T) {
	root := writeTree(t, files{
		"deploy/app/Chart.yaml": appChart, "deploy/api.yaml": "a: file\nb: file", "deploy/extra/1.yaml": "c: glob", "deploy/run.sh": "",
		"deploy/patch.yaml": "target: {kind: Service}\npatch: [{op: remove, path: /spec}]",
	})
	c, outcome := importHelmfile(t, root, `
helmDefaults: {timeout: 600, atomic: true, kubeContext: "arn:aws:eks:eu-west-1:1:cluster/prod"}
repositories:
  - {name: public, url: "https://charts.example.com"}
  - {name: private, url: registry.example.com/charts, oci: true}
commonLabels: {team: checkout}
---
shared: &shared {namespace: shop}
releases:
  - {<<: *shared, name: db, chart: public/postgres, version: 1.10, atomic: false, createNamespace: false, historyMax: 0}
  - {name: old, namespace: shop, chart: private/old, installed: false, kubeContext: staging}
  - name: api
    namespace: shop
    chart: ./app
    needs: [db]
    postRenderer: ./run.sh
    values:
      - {a: first, d: first}
      - "{{ .Release.Name }}.yaml"
      - extra/*.yaml
      - {b: last, answer: yes}
    set: [{name: count, value: 3}, {name: json, value: '{"a": 1}'}, {name: list, values: [1, x]}]
    setString: [{name: tag, value: 3}]
    strategicMergePatches: [{apiVersion: v1, kind: Service, metadata: {name: api}}]
    jsonPatches: [patch.yaml]`)
	assert.Empty(t, outcome.Notes)
	db, old, api := c.Releases[0], c.Releases[1], c.Releases[2]

	assert.Equal(t, "arn:aws:eks:eu-west-1:1:cluster/prod", c.Clusters[db.Cluster].Context)
	assert.Equal(t, []string{"prod/shop/db", "postgres", "https://charts.example.com", "1.10"}, []string{db.Key().String(), db.Chart, db.Repository, db.Version})
	assert.Equal(t, []bool{false, false, false}, []bool{db.Wait, db.Atomic, db.CreateNamespace})
	assert.Zero(t, db.MaxHistory)
	assert.Equal(t, []string{"staging", "oci://registry.example.com/charts", "absent"}, []string{old.Cluster, old.Repository, old.State})

	assert.Equal(t, []bool{true, true, true}, []bool{api.Wait, api.Atomic, api.CreateNamespace})
	assert.Equal(t, 10*time.Minute, api.Timeout)
	assert.Equal(t, "./deploy/app", api.Chart)
	assert.Equal(t, []config.Key{db.Key()}, api.DependsOn)
	assert.Equal(t, map[string]string{"team": "checkout"}, api.Labels)
	assert.Equal(t, "./deploy/run.sh", c.PostRenderers[api.PostRenderer].Command)
	require.Len(t, api.Patches, 2)
	assert.Equal(t, config.Patch{Patch: "- op: remove\n  path: /spec\n", Target: config.Target{Kind: "Service"}}, api.Patches[1])
	values, err := c.Values(api)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"a": "file", "b": "last", "c": "glob", "d": "first", "answer": "yes",
		"count": int64(3), "json": `{"a": 1}`, "list": []any{int64(1), "x"}, "tag": "3",
	}, values)
}

func TestHelmfileCredentialsReachNoFile(t *testing.T) {
	root := writeTree(t, files{"deploy/app/Chart.yaml": appChart})
	c, outcome := importHelmfile(t, root, `
repositories:
  - {name: one, url: "https://one.example.com", username: ci, password: hunter2}
  - {name: two, url: "https://ci:hunter2@two.example.com"}
releases:
  - {name: db, namespace: a, chart: two/db}
  - name: api
    namespace: a
    chart: one/api
    values: [{db: {password: hunter2, host: db}, env: [{name: API_TOKEN, value: hunter2}], vault: "ref+vault://hunter2"}]
    set: [{name: 'more[0].name', value: SECRET_KEY}, {name: 'more[0].value', value: hunter2}, {name: tokens, values: [hunter2]}]`)
	for _, name := range outcome.Written {
		assert.NotContains(t, read(t, root, name), "hunter2", name)
	}
	assert.Equal(t, []string{
		"API_DB_PASSWORD", "API_ENV_0_VALUE", "API_MORE_0_VALUE", "API_TOKENS_0", "API_VAULT",
		"ONE_PASSWORD", "ONE_USERNAME", "TWO_PASSWORD", "TWO_USERNAME",
	}, c.SecretNames(""))
	assert.Len(t, outcome.Secrets, 9)
}

func TestHelmfileListsWhatItDrops(t *testing.T) {
	c, outcome := importHelmfile(t, writeTree(t, files{"deploy/app/Chart.yaml": appChart, "deploy/manifests/kustomization.yaml": ""}), `
helmfiles: [more/helmfile.yaml]
helmDefaults: {args: [--debug], recreatePods: false}
releases:
  - {name: raw, namespace: a, chart: ./manifests}
  - {name: maybe, namespace: a, chart: ./app, condition: maybe.enabled}
  - {name: Bad_Name, namespace: a, chart: ./app}
  - {name: known, namespace: a, chart: unlisted/app}
  - {name: derived, inherit: [{template: default}]}
  - name: api
    chart: ./app
    needs: [a/raw]
    verify: true
    hooks: [{command: echo}]
    secrets: [secrets.yaml]
    values: [values.yaml.gotmpl, ../../outside.yaml, {host: "{{ .Values.host }}"}]
    set: [{name: script, file: run.sh}]`)
	require.Len(t, c.Releases, 2)
	want := []string{
		"helmfile: helmfiles was not evaluated", "helmDefaults: args was not", "raw: left out", "maybe: left out, because its condition",
		"Bad_Name: left out, because of its name", "known: add the URL of repository unlisted",
		"derived: left out, because it is templated", "releases that name no namespace",
		"api: hooks was not", "api: verify was not", "api: values.yaml.gotmpl was not", "api: ../../outside.yaml was not", "api: secrets.yaml was not",
		"api: the set entry script", "api: host was copied", "api: its need of a/raw",
	}
	require.Len(t, outcome.Notes, len(want), strings.Join(outcome.Notes, "\n"))
	for i, note := range outcome.Notes {
		assert.Contains(t, note, want[i])
	}
}

func TestOutputOfHelmfileBuild(t *testing.T) {
	root := writeTree(t, files{"nested/helmfile.yaml": "", "nested/app/Chart.yaml": appChart, "deploy/app/Chart.yaml": appChart})
	c, outcome := importHelmfile(t, root, `---
#  Source: `+filepath.Join(root, "nested/helmfile.yaml")+`

filepath: helmfile.yaml
helmDefaults: {wait: true, timeout: 0}
environments: {default: {values: [env.yaml]}}
releases:
  - {name: one, namespace: a, chart: ./app, condition: one.enabled, labels: {name: one, chart: app, namespace: a}}
renderedvalues: {one: {enabled: true}}
---
#  Source: /gone/helmfile.yaml

filepath: helmfile.yaml
releases:
  - {name: two, namespace: a, chart: ./app}`)
	assert.Empty(t, outcome.Notes)
	assert.Equal(t, []string{"./nested/app", "./deploy/app"}, []string{c.Releases[0].Chart, c.Releases[1].Chart})
	assert.Equal(t, []bool{true, false}, []bool{c.Releases[0].Wait, c.Releases[1].Wait}, "built documents share nothing")
	assert.Empty(t, c.Releases[0].Labels)
}

func TestUnreadableHelmfiles(t *testing.T) {
	for text, want := range map[string]string{
		"releases:\n{{ range .Values.apps }}\n- name: a\n": "import the output of `helmfile build`",
		"releases:\n  - timeout: hunter2\n":                "line 2 of the helmfile is not valid",
		"releases: []":                                     "lists no releases",
	} {
		err := open(t, writeTree(t, nil)).ImportHelmfiles(t.Context(), []Helmfile{{Data: []byte(text), Dir: "."}}, Screening{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestImportAddsToAnExistingConfig(t *testing.T) {
	const existing = `# Ours.
x-shop: &shop
  namespace: shop
releases:
  # The first.
  - <<: *shop
    name: first
    chart: ./deploy/app # local
`
	root := writeTree(t, files{"helmbot.yaml": existing, "deploy/app/Chart.yaml": appChart, "values/second.yaml": "kept: true"})
	c, outcome := importHelmfile(t, root, `releases:
  - {name: first, namespace: shop, chart: ./app}
  - {name: second, namespace: shop, chart: ./app, kubeContext: prod, values: [{a: 1}]}`)

	assert.True(t, strings.HasPrefix(read(t, root, "helmbot.yaml"), existing), read(t, root, "helmbot.yaml"))
	assert.Equal(t, []string{"default/shop/first", "prod/shop/second"}, []string{c.Releases[0].Key().String(), c.Releases[1].Key().String()})
	assert.Equal(t, []string{"shop/first: already in helmbot.yaml, and left as it is"}, outcome.Notes)
	assert.Equal(t, []string{"helmbot.yaml", "values/second-2.yaml"}, outcome.Written)
	assert.Equal(t, "kept: true", read(t, root, "values/second.yaml"))
}
