package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/adopt"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
)

// importRunning runs helmbot import with the given answers, and checks that nothing holds the word "private".
func (r *repo) importRunning(answers string, args ...string) (*config.Config, adopt.Outcome) {
	r.t.Helper()
	cmd := r.command(binary, append([]string{"import", "-o", "json"}, args...)...)
	cmd.Stdin = strings.NewReader(answers)
	out := r.finish(cmd, cmd.Run())
	require.Zero(r.t, out.code, "%s", out)
	assert.NotContains(r.t, out.String(), "private")
	require.NoError(r.t, filepath.WalkDir(r.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		assert.NotContains(r.t, string(data), "private", path)
		return err
	}))
	var outcome adopt.Outcome
	require.NoError(r.t, json.Unmarshal([]byte(out.stdout), &outcome))
	cfg, err := config.Load(r.dir, "helmbot.yaml")
	require.NoError(r.t, err)
	return cfg, outcome
}

func TestImportThenPlanShowsNoChanges(t *testing.T) {
	r := newRepo(t)
	r.chart("app",
		configMap(`"{{ .Values.name }}"`, `file: "{{ .Values.file }}", set: "{{ .Values.set }}", one: "{{ eq .Values.one 1 }}", `+
			`color: {{ .Values.color }}, token: {{ (index .Values.env 1).value }} `),
		secretOf("app", `plain: {{ .Values.plain }}, hashed: {{ .Values.deep.word | sha256sum | quote }}, `+
			`url: "db://{{ .Values.name }}:{{ .Values.port }}"`))
	outside := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(outside, []byte(`{name: shop, color: red, port: 5432, file: 2000000, plain: private-1,
  deep: {word: private-2}, env: [{name: MODE, value: fast}, {name: API_TOKEN, value: private-3}]}`), 0o600))
	r.helm("HELM3", "install", "app", "./app", "-f", outside, "--set", "set=3000000,one=1")

	cfg, outcome := r.importRunning("", "--namespace", "$NS")
	assert.Equal(t, "./app", cfg.Releases[0].Chart)
	assert.Equal(t, []string{"APP_DEEP_WORD", "APP_ENV_1_VALUE", "APP_PLAIN"}, cfg.SecretNames(""))
	assert.Len(t, cfg.Releases[0].Set, 2, "only the numbers whose type matters")
	assert.Contains(t, outcome.Secrets[0].Source, `jq -j '.["env"][1]["value"]'`)

	// No record says what the hash was made from.
	const onlyTheHash = "@@ data.hashed @@\n- hashed: (sensitive)\n+ hashed: (sensitive, may change)\n"
	assert.Equal(t, []string{"update Secret/app"}, objectsOf(r.plan()), "a plan without the secrets")
	for name, value := range map[string]string{"APP_PLAIN": "private-1", "APP_DEEP_WORD": "private-2", "APP_ENV_1_VALUE": "private-3"} {
		r.secret(name, value)
	}
	planned := r.plan()
	assert.Equal(t, result.Upgrade, planned.Action)
	assert.Equal(t, []string{"update Secret/app"}, objectsOf(planned))
	assert.Equal(t, onlyTheHash, planned.Objects[0].Diff)
	before := r.helm("HELM3", "get", "manifest", "app")
	r.apply()
	assert.Equal(t, before, r.helm("HELM3", "get", "manifest", "app"))

	_, again := r.importRunning("", "--namespace", "$NS")
	assert.Empty(t, again.Written)
}

func TestImportFindsOutWhereChartsComeFrom(t *testing.T) {
	r, known, other := newRepo(t), chartserver.NewRepository(chartserver.Options{}), chartserver.NewRepository(chartserver.Options{})
	t.Cleanup(known.Close)
	t.Cleanup(other.Close)
	for name, server := range map[string]*chartserver.Repository{"added": known, "answered": other, "flagged": other, "unanswered": other} {
		chart := chartserver.NewChart(name, "1.0.0", map[string]string{"templates/a.yaml": secretOf(name, `a: "x:{{ .Values.word }}"`)})
		server.Publish(chart, packagedChart(name, "2.0.0", ""))
		r.helm("HELM3", "install", name, server.URL+"/"+chart.FileName(), "--set", "word=private-word,color=red")
	}
	r.helm("HELM3", "repo", "add", "known", known.URL)

	cfg, outcome := r.importRunning(other.URL+"\n", "--all-namespaces", "--source", "flagged="+other.URL,
		"$NS/added", "$NS/answered", "$NS/flagged", "$NS/unanswered")
	var repositories []string
	for _, release := range cfg.Releases {
		repositories = append(repositories, release.Repository)
		assert.Equal(t, "1.0.0", release.Version)
		assert.Len(t, release.WriteOnly, 1)
	}
	assert.Equal(t, []string{known.URL, other.URL, other.URL, ""}, repositories)
	require.Len(t, outcome.Notes, 1)
	assert.Contains(t, outcome.Notes[0], "add the repository of chart unanswered")
	assert.Contains(t, messages(r.planFails("unanswered").Errors), "needs repository set")

	assert.Contains(t, r.run("import", "--namespace", "$NS", "absent").stderr, "no release named absent")
	assert.Contains(t, r.run("import").stderr, "say what to import")
}

func TestInitThenValidateChecksTheWorkflow(t *testing.T) {
	r := newRepo(t)
	r.chart("app", secretOf("app", `password: "{{ .Values.password }}"`))
	out := r.run("init", "--namespace", "$NS")
	require.Zero(t, out.code, "%s", out)
	assert.Contains(t, out.stdout, ".github/workflows/helmbot.yml")
	assert.Equal(t, result.Applied, r.apply().Result)
	assert.Zero(t, r.run("validate").code)

	r.config("app, writeOnly: {password: PASSWORD}")
	fault := r.json(1, "validate").Releases[0].Errors[0]
	assert.Contains(t, fault.Message, "HELMBOT_SECRET_PASSWORD: ${{ secrets.PASSWORD }}")
	assert.Equal(t, ".github/workflows/helmbot.yml", fault.File)

	r.remove(".github")
	r.run("init")
	assert.Zero(t, r.run("validate").code)
	assert.Equal(t, config.Schema, r.run("schema").stdout)
}
