package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../examples/*.md"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(data)
		}
	}
	return texts
}

func TestEveryYAMLBlockInTheDocsLoads(t *testing.T) {
	t.Parallel()
	configs, workflows := 0, 0
	for path, text := range pages(t) {
		for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
			switch block := m[1]; {
			case strings.HasPrefix(block, "apiVersion: apiserver"): // a journey starts an API server with it
			case strings.HasPrefix(block, "- run:"), strings.HasPrefix(block, "- uses:"): // steps beside the action's
				block = "on: push\njobs:\n a:\n  runs-on: ubuntu-latest\n  steps:\n  - {id: helmbot, uses: OWNER/helmbot@v1}\n  " + strings.ReplaceAll(block, "\n", "\n  ")
				fallthrough
			case strings.Contains(block, "\njobs:"):
				workflows++
				lint := exec.CommandContext(t.Context(), "actionlint", "-")
				lint.Stdin = strings.NewReader(block)
				out, err := lint.CombinedOutput()
				assert.NoError(t, err, "%s: %s", path, out)
			default:
				configs++
				root := t.TempDir() // It has a file for a block to include.
				require.NoError(t, os.CopyFS(root, fstest.MapFS{"teams/shop/helmbot.yaml": {}}))
				_, err := config.Parse(root, "helmbot.yaml", []byte(block))
				assert.NoError(t, err, path)
			}
		}
	}
	assert.Greater(t, configs, 5)
	assert.Positive(t, workflows)
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	texts := pages(t)
	for path, text := range texts {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, path)
			if m[2] != "" {
				headings := strings.NewReplacer("`", "", " ", "-", "/", "", ",", "").Replace(strings.ToLower(texts[target]))
				assert.True(t, strings.Contains(headings, "#-"+m[2]+"\n"), "%s: %s", path, m[0])
			}
		}
	}
}
