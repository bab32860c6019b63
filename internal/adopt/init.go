package adopt

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
)

// Setup says how to start a repository off.
type Setup struct {
	// Namespace is given to the releases of a new config.
	Namespace string
	// Action is the workflow's "uses".
	Action string
	// Branch is the default branch. If it is empty, git is asked.
	Branch string
}

// Init writes a config for the repository's charts and a workflow for the config, each only if there is none.
func (d *Draft) Init(ctx context.Context, setup Setup) (*Outcome, error) {
	if d.exists(d.Config.Path) {
		d.note("%s exists, and was left as it is", d.Config.Path)
	} else if err := d.addLocalCharts(setup.Namespace); err != nil {
		return nil, err
	}
	if _, err := d.Save(); err != nil {
		return nil, err
	}
	if err := addWorkflow(ctx, d, setup); err != nil {
		return nil, err
	}
	return &d.outcome, d.flush()
}

const emptyConfig = `releases:
# - name: web
#   namespace: shop
#   chart: nginx
#   repository: https://charts.example.com
#   version: 1.2.3
`

func (d *Draft) addLocalCharts(namespace string) error {
	charts, err := d.findCharts()
	if err != nil {
		return err
	}
	for _, chart := range charts {
		const longest = 50 // Room for a suffix within Helm's limit.
		base := slug(chart.Name[:min(len(chart.Name), longest)])
		r := &release{
			Namespace: namespace, Cluster: config.DefaultCluster, Chart: d.relative(chart.dir),
			Options: options{CreateNamespace: namespace != "default"}, comment: d.secretHint(chart),
		}
		r.Name = unique(cmp.Or(base, "chart"), "-", func(name string) bool {
			return slices.ContainsFunc(d.releases, func(other *release) bool { return other.Name == name })
		})
		d.releases = append(d.releases, r)
	}
	if len(charts) == 0 {
		d.files[d.Config.Path] = []byte(emptyConfig)
		d.note("no chart was found: add releases to %s, or run helmbot import for those that are running", d.Config.Path)
	}
	return nil
}

// secretHint points out the chart's values that are named like credentials.
func (d *Draft) secretHint(chart localChart) string {
	// A chart need have no values, and validate reports those that cannot be read.
	data, _ := d.Config.ReadFile(path.Join(chart.dir, "values.yaml"), config.MaxFileSize)
	values, _ := config.ParseValues("", data)
	var lines []string
	for _, l := range leaves(values) {
		if namesCredential(l.label) {
			lines = append(lines, fmt.Sprintf("  %s: %s", l.path, secretName(chart.Name, l.path.String())))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "To take this chart's credentials from GitHub secrets, give the release:\nwriteOnly:\n" + strings.Join(lines, "\n")
}

func (d *Draft) noteMissingSecrets() {
	for _, unpassed := range CheckWorkflows(d.Config, d.Config.Releases) {
		d.note("%v", &unpassed.Fault)
	}
}

// defaultBranch goes by the remote, and else by which of the usual names exists.
func defaultBranch(ctx context.Context, root string) string {
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", root}, args...)...).Output() // No answer is an answer.
		line, _, _ := strings.Cut(string(out), "\n")
		return line
	}
	return cmp.Or(strings.TrimPrefix(git("symbolic-ref", "--short", "refs/remotes/origin/HEAD"), "origin/"),
		git("for-each-ref", "--format=%(refname:short)", "refs/heads/main", "refs/heads/master"), "main")
}
