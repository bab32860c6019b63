//go:build renovate

// Package renovate tests the preset with Renovate itself: run `make renovate`.
package renovate

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

const rootConfig = `
include: [teams/*/helmbot.yaml]
clusters: {staging: , production: }
repositories:
  public: https://charts.example.com
  private: {url: "oci://registry.example.com/team", username: ci, passwordSecret: TOKEN}
vars:
  staging: {queue: 5.1.0}
  production: {queue: 5.0.0}
x-db: &db {repository: public, chart: db}
defaults: {namespace: shop, clusters: [staging, production]}
releases:
  - {<<: *db, name: db, version: ^1.2}
  - {name: cache, chart: public/cache, version: 2.0.0, clusters: {staging: {version: 2.1.0}, production: }}
  - {name: api, chart: private/api, version: 3.0.0}
  - {name: web, chart: "oci://registry.example.com:5000/web", version: 4.0.0}
  - {name: queue, chart: queue, repository: "https://other.example.com/charts", version: "${{ vars.queue }}"}
  - {name: billing, chart: charts/billing, repository: "git+https://git.example.com/charts", version: v6.0.0}
  - {name: local, chart: ./local, version: 1.0.0}
  - {name: newest, chart: public/newest}
  - {name: built, chart: private/built, version: "${{ inputs.VERSION }}"}
  - {name: archive, chart: "https://example.com/archive-1.0.0.tgz", version: 1.0.0}
  - {name: quotas, manifests: [k8s]}
`

const teamConfig = `
defaults: {repository: "https://charts.example.com", chart: service, version: 7.0.0}
releases:
  - {name: one}
  - {name: two, version: 7.1.0}
`

func TestPresetFindsEveryChartVersion(t *testing.T) {
	preset, err := os.ReadFile("helmbot.json")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{"helmbot.yaml": rootConfig, "teams/shop/helmbot.yaml": teamConfig, "renovate.json": string(preset)} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	_, err = config.Load(dir, "helmbot.yaml")
	require.NoError(t, err)

	cmd := exec.CommandContext(t.Context(), "renovate", "--platform=local", "--dry-run=extract", "--onboarding=false")
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "RENOVATE_BASE_DIR=" + t.TempDir(), "LOG_FORMAT=json", "RENOVATE_X_IGNORE_RE2=true"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)

	var found []string
	for line := range bytes.Lines(out) {
		var entry struct {
			Level        int
			PackageFiles map[string][]struct {
				Deps []struct {
					Datasource, DepName, CurrentValue string
					RegistryURLs                      []string
				}
			}
		}
		const warning = 40
		require.NoError(t, json.Unmarshal(line, &entry), "%s", line)
		assert.Less(t, entry.Level, warning, "%s", line)
		for _, file := range entry.PackageFiles["jsonata"] {
			for _, dep := range file.Deps {
				found = append(found, strings.Join(append([]string{dep.Datasource, dep.DepName, dep.CurrentValue}, dep.RegistryURLs...), " "))
			}
		}
	}
	assert.ElementsMatch(t, []string{
		"helm db ^1.2 https://charts.example.com/",
		"helm cache 2.0.0 https://charts.example.com/",
		"helm cache 2.1.0 https://charts.example.com/",
		"docker registry.example.com/team/api 3.0.0",
		"docker registry.example.com:5000/web 4.0.0",
		"helm queue 5.1.0 https://other.example.com/charts",
		"helm queue 5.0.0 https://other.example.com/charts",
		"git-tags https://git.example.com/charts v6.0.0",
		"helm service 7.0.0 https://charts.example.com/",
		"helm service 7.1.0 https://charts.example.com/",
	}, found, "%s", out)
}
