package helm

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/secret"
)

// rendererOf returns the renderer of a chart with these files. release has more keys for its config, each after a comma.
func rendererOf(t *testing.T, release string, files map[string]string) *Renderer {
	t.Helper()
	root := t.TempDir()
	files["Chart.yaml"] = "{apiVersion: v2, name: app, version: 1.0.0}"
	for name, text := range files {
		name = filepath.Join(root, "app", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	cfg, err := config.Parse(root, "helmbot.yaml", []byte(`
postRenderers: {plain: {command: sed, args: [s/before/after/]}, all: {command: sed, args: [s/before/after/], hooks: true}}
releases: [{name: app, namespace: shop, chart: ./app`+release+"}]"))
	require.NoError(t, err)
	loader := charts.NewLoader(cfg, secret.NewSet(nil), t.TempDir())
	r := &Renderer{Parser: &Parser{}, Name: "app", Namespace: "shop", Install: true, Now: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	r.Chart, err = loader.Load(t.Context(), cfg.Releases[0], charts.Pin{})
	require.NoError(t, err)
	r.PostRender, _, err = loader.PostRenderer(cfg.Releases[0])
	require.NoError(t, err)
	return r
}

// notesOf returns the renderer of a chart whose notes are the source.
func notesOf(t *testing.T, source string) *Renderer {
	return rendererOf(t, "", map[string]string{
		"templates/NOTES.txt": source, "file": "{{ now }} {{ randAlpha 4 }}",
		"values.yaml": `{now: field, keys: [1, 2], rule: "at {{ now }}", float: 1.5, loop: "{{ tpl .Values.loop . }}", bad: "{{ range until 1 }}{{ repeat 1 2 }}{{ end }}"}`,
	})
}

func mustRender(t *testing.T, r *Renderer, mode Nondeterminism) *Rendering {
	t.Helper()
	out, err := r.Render(t.Context(), Input{Nondeterminism: mode})
	require.NoError(t, err)
	return out
}
