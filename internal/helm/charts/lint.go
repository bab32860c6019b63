package charts

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/lint"
	"helm.sh/helm/v3/pkg/lint/support"

	"github.com/OWNER/helmbot/internal/config"
)

// Lint runs Helm's linter, whose messages can quote values: give it no secret. The values schema is
// left to Validate. An empty kubeVersion means Helm's default.
func (c *Chart) Lint(values map[string]any, namespace, kubeVersion string) (errs, warnings []string, err error) {
	var version *chartutil.KubeVersion
	if kubeVersion != "" {
		if version, err = chartutil.ParseKubeVersion(kubeVersion); err != nil {
			return nil, nil, fmt.Errorf("lint for Kubernetes %q: %w", kubeVersion, err)
		}
	}
	dir, err := os.MkdirTemp("", "helmbot-lint-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	if err := c.root.writeForLint(dir); err != nil {
		return nil, nil, fmt.Errorf("copy chart %s for the linter: %w", c.Name, err)
	}
	for _, m := range lint.AllWithKubeVersionAndSchemaValidation(dir, config.CloneValues(values), namespace, version, true).Messages {
		text := strings.ReplaceAll(strings.TrimPrefix(m.Path+": "+m.Err.Error(), ": "), dir, c.Name)
		switch m.Severity {
		case support.ErrorSev:
			errs = append(errs, text)
		case support.WarningSev:
			warnings = append(warnings, text)
		}
	}
	return errs, warnings, nil
}

var helm4Funcs = config.Pattern(`\bmustTo(Yaml|Toml)\b`)

// forHelm3 returns a file's content without the functions that Helm 3's linter does not know. Any file
// may be a template, through tpl.
func forHelm3(f *file) []byte { return helm4Funcs().ReplaceAll(f.Data, []byte("to$1")) }

// writeForLint leaves out the schema, whose $refs the linter would follow anywhere, and .helmignore,
// which has done its work and might hide the subcharts.
func (t *tree) writeForLint(dir string) error {
	for _, f := range t.files {
		if f.Name == schemaFile || f.Name == ".helmignore" {
			continue
		}
		name := filepath.Join(dir, filepath.FromSlash(f.Name))
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, forHelm3(f), 0o600); err != nil {
			return err
		}
	}
	for i, sub := range t.subcharts {
		if err := sub.writeForLint(filepath.Join(dir, "charts", strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}
