package report

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, write func(io.Writer) error) {
	t.Helper()
	var got strings.Builder
	require.NoError(t, write(&got))
	path := filepath.Join("testdata", name)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got.String(), "to accept: go test ./internal/report -update")
}

func updated(kind, name string, hunks ...result.Hunk) result.Object {
	o := result.Object{Kind: kind, Namespace: "shop", Name: name, Action: result.Update, ServerChecked: true, Hunks: hunks}
	for _, h := range hunks {
		o.Diff += h.Text
	}
	return o
}

func samplePlan() *result.Plan {
	at := time.Date(2026, 11, 3, 9, 12, 0, 0, time.UTC)
	label := result.Hunk{Text: "@@ metadata.labels @@\n-helm.sh/chart: api-1.3.0\n+helm.sh/chart: api-1.4.0\n", Summary: "helm.sh/chart: api-1.3.0 → api-1.4.0"}
	image := result.Hunk{Text: "@@ spec.template.spec.containers[api] @@\n-image: api:1.9\n+image: api:2.0\n", Summary: "image: api:1.9 → api:2.0"}
	drift := updated("Deployment", "api", result.Hunk{Text: "@@ spec @@\n-replicas: 9\n+replicas: 2\n"})
	drift.Drift = true
	return &result.Plan{FormatVersion: 1, ID: "3f9a1c7e", Releases: []*result.Release{{
		Name: "db", Namespace: "shop", Cluster: "prod", Action: result.None,
		Chart:    result.Chart{Name: "postgres", Version: "2.1.0", AppVersion: "16"},
		Metadata: result.Metadata{Revision: new(3), Status: new("deployed"), LastDeployed: &at},
		Deployed: &result.Deployed{Revision: 3, Status: "deployed", At: at, InputDigest: "a", Commit: "0123456789", PR: 12, Chart: result.Chart{Name: "postgres", Version: "2.1.0", AppVersion: "16"}},
	}, {
		Name: "api", Namespace: "shop", Cluster: "prod", Action: result.Upgrade, Reasons: []string{"chart files changed"},
		Chart:    result.Chart{Name: "api", Version: "1.4.0", AppVersion: "2.0"},
		Metadata: result.Metadata{Pending: true},
		Deployed: &result.Deployed{Revision: 7, Status: "deployed", At: at, Chart: result.Chart{Name: "api", Version: "1.3.0", AppVersion: "1.9"}},
		Secrets:  []result.Secret{{Path: "db.password", Name: "DB_PASSWORD", State: result.SecretUnchecked}},
		Objects: []result.Object{
			updated("Deployment", "api", label, image), updated("Service", "api", label), updated("ConfigMap", "api", label), drift,
			{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "cache", Action: result.Delete},
			{Kind: "Secret", Namespace: "shop", Name: "old", Action: result.Keep},
			{Kind: "Widget", Namespace: "other", Name: "w", Action: result.Create, Note: "its CRD is new", Diff: "+spec: {}\n"},
			{Kind: "Job", Namespace: "shop", Name: "migrate", Action: result.Create, ServerChecked: true, Hook: true, HookEvents: []string{"pre-upgrade"}, Runs: true},
		},
		Consequences: []result.Finding{{Code: result.CodeRestart, Message: "Deployment/api restarts its pods"}},
		Warnings:     []result.Finding{{Message: "policy/v1beta1 is deprecated; run `helmbot validate` for more"}},
	}, {
		Name: "worker", Namespace: "shop", Cluster: "prod", Action: result.Install, Metadata: result.Metadata{Pending: true},
		Errors: []result.Finding{{Message: "the chart does not render\nnil pointer evaluating .Values.queue", File: "charts/worker/templates/job.yaml", Line: 4}},
	}}}
}

func TestGoldenReports(t *testing.T) {
	p := samplePlan()
	golden(t, "plan.txt", func(w io.Writer) error { return Text(w, p, false) })
	golden(t, "plan.md", func(w io.Writer) error { return Markdown(w, p) })
	golden(t, "status.txt", func(w io.Writer) error { return StatusText(w, p) })
	golden(t, "status.md", func(w io.Writer) error { return StatusMarkdown(w, p) })

	p.Releases[0].Result, p.Releases[1].Result, p.Releases[2].Result = result.Unchanged, result.Applied, result.Failed
	p.Releases[1].Metadata = result.Metadata{Revision: new(8), Status: new("deployed"), LastDeployed: p.Releases[0].Metadata.LastDeployed}
	golden(t, "result.txt", func(w io.Writer) error { return Text(w, p, false) })
}

func TestColorAddsOnlyColor(t *testing.T) {
	var plain, colored strings.Builder
	require.NoError(t, Text(&plain, samplePlan(), false))
	require.NoError(t, Text(&colored, samplePlan(), true))
	assert.Contains(t, colored.String(), "\x1b[32m+image: api:2.0\x1b[0m")
	stripped := colored.String()
	for _, style := range []string{"0", bold, red, green, yellow, cyan, bold + ";" + red, bold + ";" + yellow} {
		stripped = strings.ReplaceAll(stripped, "\x1b["+style+"m", "")
	}
	assert.Equal(t, plain.String(), stripped)
}

func TestJSONHasListsAndKeepsMeaning(t *testing.T) {
	const hostile = "##[error]x \u202e \U000e0001 \x7f <b>"
	var out strings.Builder
	require.NoError(t, JSON(&out, &result.Plan{Releases: []*result.Release{{Name: hostile}}}))
	for _, field := range []string{"reasons", "objects", "warnings", "errors", "consequences"} {
		assert.Contains(t, out.String(), fmt.Sprintf("%q: []", field))
	}
	assertInert(t, out.String())
	var back result.Plan
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	assert.Equal(t, hostile, back.Releases[0].Name)
}

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"plain → text":           "plain → text",
		"a\n::add-mask::b":       "a ::add-mask::b",
		" \t::error::x":          " \t\\::error::x",
		"see ##[error]x":         `see ##\[error]x`,
		"\x1b[2J\r\u202egnp\xff": `\x1b[2J\x0d\u202egnp\xff`,
	} {
		assert.Equal(t, want, Line(in))
	}
}

func TestProse(t *testing.T) {
	for in, want := range map[string]string{
		"it's a well-known (and safe) word.":  "it's a well-known (and safe) word.",
		"deletes Secret/(hidden).":            "deletes `Secret/(hidden)`.",
		"ask @admin about #12, or GH-3":       "ask `@admin` about `#12`, or `GH-3`",
		"run `helmbot unlock api`, then stop": "run `helmbot unlock api`, then stop",
		`field "spec.x" is <b>bad</b>`:        "field \"`spec.x`\" is `<b>bad</b>`",
	} {
		assert.Equal(t, want, Prose(in))
	}
}

func TestAnOversizedPageKeepsWhatMatters(t *testing.T) {
	p := samplePlan()
	api := p.Releases[1]
	for i := range 60 {
		huge := result.Hunk{Text: "@@ spec @@\n" + strings.Repeat("+description: a long line of a schema\n", 2000)}
		api.Objects = append(api.Objects, updated("CustomResourceDefinition", fmt.Sprint("crd-", i), huge))
	}
	api.Objects = append(api.Objects, result.Object{Kind: "Namespace", Name: "last", Action: result.Delete})
	api.Warnings = append(api.Warnings, result.Finding{Message: strings.Repeat("very ", 100_000)})
	p.Releases[0].Errors = []result.Finding{{Message: "start of a long error " + strings.Repeat("x", 200_000)}}
	page := Page{Title: "Plan", Plan: p, Footer: "How to apply.", Rest: "See [the rest](https://example.com)."}

	out := page.Render(65536)
	assert.LessOrEqual(t, len(out), 65536)
	for _, kept := range []string{
		"2 with errors, 1 to upgrade", "start of a long error", "nil pointer evaluating", "deletes `Namespace/last`",
		"7 → (pending)", "+image: api:2.0", "more lines", "[the rest]", "How to apply.",
	} {
		assert.Contains(t, out, kept)
	}
	assert.NotContains(t, page.Render(math.MaxInt), "[the rest]")
}

func TestManyReleasesShareThePage(t *testing.T) {
	p := &result.Plan{}
	for i := range 2000 {
		r := *samplePlan().Releases[1]
		r.Name, r.Errors = fmt.Sprint("api-", i), []result.Finding{{Message: "all broke"}, {Message: fmt.Sprint("broke at ", i)}}
		r.Objects = append(r.Objects, result.Object{Kind: "Secret", Name: r.Name, Action: result.Delete})
		p.Releases = append(p.Releases, &r)
	}
	out := Page{Title: "Plan", Plan: p}.Render(65536)
	assert.LessOrEqual(t, len(out), 65536)
	assert.Contains(t, out, "2000 with errors")
	assert.Contains(t, out, "and 1990 more releases: all broke")
	for _, noun := range []string{"errors", "deletions", "releases"} {
		assert.Regexp(t, `… and \d+ more `+noun, out)
	}
}
