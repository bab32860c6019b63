package charts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/secret"
	"github.com/OWNER/helmbot/internal/testkit/chartserver"
	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

// TestMain hides the user's own logins and plugins.
func TestMain(m *testing.M) {
	none := filepath.Join(os.TempDir(), fmt.Sprint("helmbot-none-", os.Getpid()))
	for _, name := range []string{"HELM_REPOSITORY_CONFIG", "HELM_REGISTRY_CONFIG", "HELM_PLUGINS", "DOCKER_CONFIG"} {
		if err := os.Setenv(name, none); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type files = map[string]string

// A checkout is a repository with one release. Each call of loader is a new run with the same cache.
type checkout struct {
	testing.TB
	root, cache string
	// top is the config's other sections.
	top     string
	secrets map[string]string
}

func newCheckout(t testing.TB, content files) *checkout {
	c := &checkout{TB: t, root: t.TempDir(), cache: t.TempDir()}
	c.write(content)
	return c
}

func (c *checkout) write(content files) {
	for name, text := range content {
		name = filepath.Join(c.root, name)
		require.NoError(c, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(c, os.WriteFile(name, []byte(text), 0o755))
	}
}

func (c *checkout) symlink(name, target string) {
	require.NoError(c, os.Symlink(target, filepath.Join(c.root, name)))
}

// loader takes the release's keys in flow style.
func (c *checkout) loader(release string) (*Loader, *config.Release) {
	cfg, err := config.Parse(c.root, "helmbot.yaml", []byte(c.top+"\nreleases: [{name: r, namespace: ns, "+release+"}]"))
	require.NoError(c, err)
	return NewLoader(cfg, secret.NewSet(c.secrets), c.cache), cfg.Releases[0]
}

func (c *checkout) try(release string, pin Pin) (*Chart, error) {
	l, r := c.loader(release)
	return l.Load(c.Context(), r, pin)
}

func (c *checkout) load(release string) *Chart {
	c.Helper()
	loaded, err := c.try(release, Pin{})
	require.NoError(c, err)
	return loaded
}

func (c *checkout) refuses(release, want string) {
	c.Helper()
	_, err := c.try(release, Pin{})
	require.ErrorContains(c, err, want)
	require.NotContains(c, err.Error(), c.root)
}

func (c *checkout) sourceDigest(release string) string {
	c.Helper()
	l, r := c.loader(release)
	sum, err := l.SourceDigest(r)
	require.NoError(c, err)
	return sum
}

// chartYAML describes version 1.0.0. It takes each dependency's keys in flow style.
func chartYAML(name string, dependencies ...string) string {
	text := fmt.Sprintf("apiVersion: v2\nname: %s\nversion: 1.0.0\ndependencies:\n", name)
	for _, dependency := range dependencies {
		text += "  - {" + dependency + "}\n"
	}
	return text
}

func packaged(name, version, note string) chartserver.Chart {
	return chartserver.NewChart(name, version, files{"note": note})
}

// shape describes a chart as name@version:note(subcharts), where note is the content of that file.
func shape(c *chart.Chart) string {
	text := c.Name() + "@" + c.Metadata.Version
	if i := slices.IndexFunc(c.Files, func(f *chart.File) bool { return f.Name == "note" }); i >= 0 && len(c.Files[i].Data) > 0 {
		text += ":" + string(c.Files[i].Data)
	}
	var subcharts []string
	for _, sub := range c.Dependencies() {
		subcharts = append(subcharts, shape(sub))
	}
	if len(subcharts) > 0 {
		text += "(" + strings.Join(subcharts, " ") + ")"
	}
	return text
}

func newRepository(t testing.TB, options chartserver.Options, charts ...chartserver.Chart) *chartserver.Repository {
	r := chartserver.NewRepository(options)
	t.Cleanup(r.Close)
	r.Publish(charts...)
	return r
}

func newRegistry(t *testing.T, options chartserver.Options, charts ...chartserver.Chart) *chartserver.Registry {
	r := chartserver.NewRegistry(options)
	t.Cleanup(r.Close)
	for _, c := range charts {
		r.Push(c)
	}
	return r
}

func count(s *chartserver.Server, pathPart string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r chartserver.Request) bool { return !strings.Contains(r.Path, pathPart) }))
}
