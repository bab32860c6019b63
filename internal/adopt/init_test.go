package adopt

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/secret"
)

const workflowFile = ".github/workflows/helmbot.yml"

func initialize(t *testing.T, file string) (*config.Config, *Outcome) {
	d, err := Open(file)
	require.NoError(t, err)
	outcome, err := d.Init(t.Context(), Setup{Namespace: "shop", Action: "OWNER/helmbot@v1"})
	require.NoError(t, err)
	cfg, err := config.Load(d.Config.Root, d.Config.Path)
	require.NoError(t, err)
	return cfg, outcome
}

func TestInitFindsTheCharts(t *testing.T) {
	root := writeTree(t, files{
		"charts/app/Chart.yaml": appChart, "charts/app/values.yaml": "db: {password: hunter2, host: db}", "services/app/Chart.yaml": appChart,
		"charts/app/charts/sub/Chart.yaml": appChart, "charts/lib/Chart.yaml": appChart + "type: library", "vendor/a/Chart.yaml": appChart,
		"charts/broken/Chart.yaml": "{",
	})
	for _, args := range []string{"init -q -b master", "-c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first"} {
		require.NoError(t, exec.CommandContext(t.Context(), "git", append([]string{"-C", root}, strings.Fields(args)...)...).Run())
	}
	cfg, outcome := initialize(t, filepath.Join(root, "deploy/helmbot.yaml"))

	var got []string
	for _, r := range cfg.Releases {
		got = append(got, r.Key().String()+" "+r.Chart)
	}
	assert.Equal(t, []string{"default/shop/app ../charts/app", "default/shop/app-2 ../services/app"}, got)
	assert.Equal(t, []string{"deploy/helmbot.yaml", workflowFile}, outcome.Written)
	assert.Contains(t, outcome.Notes[0], "charts/broken")
	assert.Contains(t, read(t, root, cfg.Path), "db.password: APP_DB_PASSWORD")
	assert.NotContains(t, read(t, root, cfg.Path), "hunter2")
	assert.Contains(t, read(t, root, workflowFile), `branches: ["master"]`)
	assert.Len(t, findSteps(cfg), 4, "every job names the config")

	_, again := initialize(t, filepath.Join(root, "deploy/helmbot.yaml"))
	assert.Empty(t, again.Written)
}

func TestInitWithoutCharts(t *testing.T) {
	root := writeTree(t, files{workflowFile: "name: something else"})
	cfg, outcome := initialize(t, filepath.Join(root, "helmbot.yaml"))
	assert.Empty(t, cfg.Releases)
	assert.Equal(t, []string{".github/workflows/helmbot-2.yml", "helmbot.yaml"}, outcome.Written)
	assert.Equal(t, "name: something else", read(t, root, workflowFile))

	cfg, outcome = importHelmfile(t, root, "releases: [{name: a, namespace: a, chart: 'oci://example.com/a', values: [{password: x}]}]")
	assert.Len(t, cfg.Releases, 1)
	require.Len(t, outcome.Notes, 2)
	assert.Contains(t, outcome.Notes[1], "HELMBOT_SECRET_A_PASSWORD: ${{ secrets.A_PASSWORD }}")
}

func TestInitWritesTheExamplesWorkflows(t *testing.T) {
	for _, example := range []string{"../../examples/basic", "../../examples/environments"} {
		root := writeTree(t, files{"helmbot.yaml": read(t, example, "helmbot.yaml")})
		cfg, outcome := initialize(t, filepath.Join(root, "helmbot.yaml"))
		assert.Equal(t, []string{workflowFile}, outcome.Written)
		assert.YAMLEq(t, read(t, example, workflowFile), read(t, root, workflowFile), "keep workflow.yml.tmpl and the examples alike")
		assert.Empty(t, Warnings(cfg))
	}
}

func TestInitChainsAJobForEachCluster(t *testing.T) {
	root := writeTree(t, files{"helmbot.yaml": `
clusters:
  plan: {}
  2.eu: {server: "https://eu.example.com", oidc: {audience: eu}}
  Live: {}
  live_: {}
policy: {plan: {apply: merge}}
releases: [{name: a, namespace: a, chart: ./a, clusters: [plan, Live], writeOnly: {a: PW}}]`})
	cfg, _ := initialize(t, filepath.Join(root, "helmbot.yaml"))
	assert.Equal(t, []workflowJob{
		{ID: "plan-2", Environment: "deploy-plan", Cluster: "plan", MergeOnly: true, Kubeconfig: "APPLY_KUBECONFIG", Secrets: []string{"PW"}},
		{ID: "deploy-2-eu", Environment: "2.eu", Cluster: "2.eu", After: "plan-2", OIDC: true},
		{ID: "live", Environment: "Live", Cluster: "Live", After: "deploy-2-eu", Kubeconfig: "APPLY_KUBECONFIG", Secrets: []string{"PW"}},
		{ID: "live-2", Environment: "live_", Cluster: "live_", After: "live", Kubeconfig: "APPLY_KUBECONFIG"},
	}, deployJobs(cfg))
	assert.Equal(t, 3, strings.Count(read(t, root, workflowFile), "id-token: write"), "plan, drift and the cluster's own job")
	assert.Empty(t, CheckWorkflows(cfg, cfg.Releases))
	assert.Empty(t, Warnings(cfg))
	out, err := exec.CommandContext(t.Context(), "actionlint", filepath.Join(root, workflowFile)).CombinedOutput()
	require.NoError(t, err, string(out))
}

func TestWarningsAboutWorkflows(t *testing.T) {
	const config = "{clusters: {a: , b: }, releases: [{name: a, namespace: a, chart: ./a, clusters: [a, b], writeOnly: {a: PW}}]}"
	for _, c := range []struct{ on, job, with, want string }{
		{"pull_request", "", "mode: plan", "runs on pull_request"},
		{"[push, pull_request]", "environment: a,", "cluster: a", "runs on pull_request"},
		{"{pull_request: {}}", "env: {HELMBOT_SECRET_PW: x},", "mode: apply, cluster: a", "and HELMBOT_SECRET_PW"},
		{"{pull_request: {}}", "environment: {name: a},", "mode: apply, cluster: a", ""},
		{"pull_request", "", "mode: detect", ""},
		{"pull_request_target", "", "mode: plan, kubeconfig: '${{ secrets.K }}'", "has no environment"},
		{"pull_request_target", "environment: a,", "mode: plan, kubeconfig: '${{ secrets.K }}'", ""},
		{"push", "environment: a,", "mode: apply", "give each cluster a job"},
	} {
		workflow := "on: " + c.on + "\njobs: {a: {" + c.job + " steps: [{uses: OWNER/helmbot@v1, with: {" + c.with + "}}]}}"
		warnings := Warnings(open(t, writeTree(t, files{"helmbot.yaml": config, workflowFile: workflow})).Config)
		if c.want == "" {
			assert.Empty(t, warnings, workflow)
		} else if assert.Len(t, warnings, 1, workflow) {
			assert.Contains(t, warnings[0].Message, c.want)
		}
	}
}

const withSecrets = `
clusters: {eu: , us: }
repositories: {r: {url: "https://example.com", username: ci, passwordSecret: REPO}}
releases:
  - {name: a, namespace: a, cluster: eu, chart: r/a, writeOnly: {a: EU}}
  - {name: a, namespace: a, cluster: us, chart: r/a, writeOnly: {a: US}}`

func TestOnlyTheApplyJobGetsDeploySecrets(t *testing.T) {
	cfg, _ := initialize(t, filepath.Join(writeTree(t, files{"helmbot.yaml": withSecrets}), "helmbot.yaml"))
	assert.Empty(t, CheckWorkflows(cfg, cfg.Releases))
	for _, s := range findSteps(cfg) {
		if s.With.Mode == "plan" {
			assert.Equal(t, []string{"HELMBOT_SECRET_REPO"}, s.variables)
		}
	}
}

func TestCheckWorkflows(t *testing.T) {
	const uses = "uses: OWNER/helmbot@v1"
	for workflow, want := range map[string][]string{
		"jobs: {a: {steps: [{run: make}]}}":                                                                                           nil,
		"jobs: {a: {steps: [{" + uses + ", with: {config: other.yaml}}]}}":                                                            nil,
		"jobs: {a: {steps: [{" + uses + "}]}} # $EU":                                                                                  {"REPO", "EU", "US"},
		"jobs: {a: {steps: [{run: helmbot apply --yes, env: {$EU: , $US: }}]}}":                                                       {"REPO"},
		"jobs: {a: {steps: [{" + uses + ", with: {cluster: eu}, env: {$US: }}]}}":                                                     {"REPO", "EU"},
		"env: {$REPO: }\njobs: {a: {env: {$EU: }, steps: [{" + uses + ", env: {$US: }}]}}":                                            nil,
		"jobs: {a: {steps: [{uses: vault@v1, with: {export: $EU $REPO}, env: {$US: }}, {" + uses + "}]}}":                             {"US"},
		"jobs: {a: {steps: [{" + uses + ", with: {mode: plan}, env: {$EU: }}]}, b: {steps: [{" + uses + ", env: {$REPO: , $US: }}]}}": {"REPO", "EU"},
	} {
		root := writeTree(t, files{"helmbot.yaml": withSecrets, workflowFile: strings.ReplaceAll(workflow, "$", secret.Prefix)})
		cfg := open(t, root).Config
		faults := CheckWorkflows(cfg, cfg.Releases)
		require.Len(t, faults, len(want), workflow)
		for i, unpassed := range faults {
			assert.Contains(t, unpassed.Fault.Error(), workflowFile+":1: this step does not pass the secret "+want[i]+";")
		}
	}
}
