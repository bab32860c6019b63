package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
)

// The first four tests are the faults of Terraform's Helm provider that helmbot exists to avoid.

func TestTemplateEditWithoutVersionBumpDeploys(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "color: red"))
	r.config("app")
	r.apply()

	r.chart("app", configMap("app", "color: blue"))
	planned := r.plan()
	assert.Equal(t, result.Upgrade, planned.Action)
	assert.Equal(t, []string{"chart files changed"}, planned.Reasons)
	assert.Equal(t, "@@ data.color @@\n- color: red\n+ color: blue\n", r.objectIn(planned, "ConfigMap/app").Diff)
	assert.True(t, planned.Objects[0].ServerChecked)

	assert.Equal(t, result.Applied, r.apply().Result)
	assert.Equal(t, "blue", r.field("ConfigMap/app", "data.color"))
	r.settled()
}

func TestWriteOnlyValueIsSentOnEveryApply(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `size: "{{ .Values.size }}", password: "{{ .Values.password }}"`))
	r.config("app, values: {size: 1}, writeOnly: {password: PASSWORD}")
	r.secret("PASSWORD", "first-password")
	r.apply()

	r.config("app, values: {size: 2}, writeOnly: {password: PASSWORD}")
	assert.Equal(t, "@@ data.size @@\n- size: \"1\"\n+ size: \"2\"\n", r.apply().Objects[0].Diff)
	assert.Equal(t, "first-password", r.field("ConfigMap/app", "data.password"), "after an unrelated change")

	r.secret("PASSWORD", "second-password")
	rotated := r.apply()
	assert.Equal(t, []string{"secret PASSWORD was rotated"}, rotated.Reasons)
	assert.Equal(t, "@@ data.password @@\n- password: (sensitive)\n+ password: (sensitive)\n  # a secret in it was rotated\n", rotated.Objects[0].Diff)
	assert.Equal(t, "second-password", r.field("ConfigMap/app", "data.password"))
	r.settled()

	r.secret("PASSWORD", "")
	assert.Equal(t, result.SecretUnchecked, r.plan().Secrets[0].State, "a plan needs no secrets")
	for _, size := range []string{"2", "3"} {
		r.config("app, values: {size: " + size + "}, writeOnly: {password: PASSWORD}")
		assert.Contains(t, messages(r.applyFails().Errors), "missing-secret: HELMBOT_SECRET_PASSWORD is unset or empty")
	}
	assert.Equal(t, []string{"1 superseded", "2 superseded", "3 deployed"}, r.history("app"))
}

func TestPendingValueHidesNothingElse(t *testing.T) {
	r := newRepo(t)
	r.chart("db", configMap("db", "a: b"))
	r.chart("api", configMap("api", `color: red, dbRevision: "{{ .Values.db.revision }}", dbVersion: "{{ .Values.db.version }}"`))
	r.config("api, fromReleases: {db.revision: {release: db, field: revision}, db.version: {release: db, field: version}}", "db")

	api := r.plan()
	assert.Equal(t, result.Chart{Name: "api", Version: "1.0.0", AppVersion: "2.0", Digest: api.Chart.Digest}, api.Chart)
	assert.Contains(t, api.Objects[0].Diff, "+ data:\n+   color: red\n+   dbRevision: (known after apply)\n+   dbVersion: 1.0.0\n")
	r.apply()
	r.settled()

	r.chart("db", configMap("db", "a: c"))
	assert.Equal(t, "@@ data.dbRevision @@\n- dbRevision: \"1\"\n+ dbRevision: (known after apply)\n", r.plan("--save", "plan.json").Objects[0].Diff)
	r.json(0, "apply", "--plan", "plan.json")
	assert.Equal(t, "2", r.field("ConfigMap/api", "data.dbRevision"))
	r.settled()

	r.chart("db", configMap("db", "a: d"))
	r.apply("db")
	assert.Equal(t, []string{"the revision of db changed"}, r.plan("api").Reasons)
}

func TestMetadataIsPendingExactlyWhenSomethingChanges(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `token: {{ randAlphaNum 8 | quote }}, size: "{{ .Values.size }}"`))
	r.config("app, values: {size: 1}")
	assert.Equal(t, result.Metadata{Pending: true}, r.plan().Metadata)
	applied := r.apply().Metadata

	first := r.run("plan", "-o", "json")
	assert.Equal(t, first, r.run("plan", "-o", "json"))
	applied.Values = nil
	assert.Equal(t, applied, r.parse(0, first).Releases[0].Metadata)
	assert.Equal(t, 1, *applied.Revision)
	assert.Equal(t, "deployed", *applied.Status)

	r.config("app, values: {size: 1, unused: true}")
	assert.Equal(t, result.Metadata{Pending: true, FirstDeployed: applied.FirstDeployed}, r.plan().Metadata)
}

func TestStockHelmTakesTurns(t *testing.T) {
	for _, helm := range []string{"HELM3", "HELM4"} {
		t.Run(helm, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", configMap("app", `color: "{{ .Values.color }}"`), deployment("app", "", ""))
			r.write("app/templates/NOTES.txt", "It is {{ .Values.color }}.")
			for _, color := range []string{"red", "blue"} {
				r.config("app, values: {color: " + color + "}")
				r.apply()
			}
			assert.Regexp(t, `app\s+`+r.ns+`\s+2\s.*deployed\s+app-1.0.0\s+2.0`, r.helm(helm, "list"))
			all := r.helm(helm, "get", "all", "app")
			for _, part := range []string{"color: blue", "# Source: app/templates/all.yaml", "It is blue."} {
				assert.Contains(t, all, part)
			}
			assert.Regexp(t, `(?s)superseded.*Install complete.*deployed.*Upgrade complete`, r.helm(helm, "history", "app"))

			r.helm(helm, "rollback", "app", "1")
			assert.Equal(t, "red", r.field("ConfigMap/app", "data.color"))
			paused := r.apply()
			assert.Equal(t, result.Unchanged, paused.Result)
			assert.Contains(t, messages(paused.Warnings), "changed-outside: revision 3")

			assert.Equal(t, "@@ data.color @@\n- color: red\n+ color: blue\n", r.apply("--drift").Objects[0].Diff)
			r.helm(helm, "upgrade", "app", "./app", "--set", "color=green")
			r.config("app, values: {color: black}")
			assert.Contains(t, messages(r.apply().Consequences), "replaces revision 5")
			assert.Equal(t, "black", r.field("ConfigMap/app", "data.color"))
			r.helm(helm, "uninstall", "app")
			assert.Nil(t, r.live("ConfigMap/app"))
		})
	}
}

// audited makes the repo's later commands run as a user whose requests the API server logs, and
// returns a function that gives those since its last call, as "verb URI".
func (r *repo) audited() func() []string {
	var err error
	r.kubeconfig, err = cluster.AddUser(r.ns, "audited", "system:masters")
	require.NoError(r.t, err)
	seen := 0
	return func() (requests []string) {
		// The log is written after each answer, so ask once more and wait for that.
		r.run("status", "-f", r.marker())
		r.until(func() bool {
			requests = auditLog(r.t, r.ns)[seen:]
			return len(requests) > 0 && strings.Contains(requests[len(requests)-1], "/end-of-log/")
		})
		seen += len(requests)
		return requests[:len(requests)-1]
	}
}

func (r *repo) marker() string {
	r.write("marker.yaml", "releases: [{name: x, namespace: end-of-log, chart: ./x}]")
	return "marker.yaml"
}

func auditLog(t *testing.T, user string) (requests []string) {
	data, err := os.ReadFile(cluster.AuditLog)
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		var event struct {
			Verb, RequestURI string
			User             struct{ Username string }
		}
		if json.Unmarshal([]byte(line), &event) == nil && event.User.Username == user {
			requests = append(requests, event.Verb+" "+event.RequestURI)
		}
	}
	return requests
}

func TestPlanOnlyReadsAndDryRuns(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("stays", "a: b"), configMap("goes", "a: b"), deployment("app", "replicas: 1", ""))
	r.chart("old", configMap("old", "a: b"))
	r.config("app", "old")
	r.apply()

	requests := r.audited()
	r.plan()
	unchanged := requests()
	require.Len(t, unchanged, 1, "unchanged releases share one metadata list")
	assert.Contains(t, unchanged[0], "list /api/v1/namespaces/"+r.ns+"/secrets")

	r.chart("app", configMap("stays", "a: c"), configMap("comes", "a: b"), deployment("app", "replicas: 2", ""), job("migrate", "helm.sh/hook: pre-upgrade", "m:1"))
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.chart("new", configMap("new", "a: b"))
	r.config("app, force: true", "old, state: absent", "new, namespace: $NS-new, createNamespace: true")
	r.plan("--drift")
	writes := 0
	for _, request := range requests() {
		if !strings.HasPrefix(request, "get ") && !strings.HasPrefix(request, "list ") {
			assert.Regexp(t, `^(create|patch|update) .*[?&]dryRun=All`, request)
			writes++
		}
	}
	assert.GreaterOrEqual(t, writes, 5)
	assert.Equal(t, "b", r.field("ConfigMap/stays", "data.a"))
	assert.NotNil(t, r.live("ConfigMap/goes"))
	assert.Nil(t, r.live("Namespace/$NS-new"))
}
