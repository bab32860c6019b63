package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
)

const recolored = "@@ data.color @@\n- color: red\n+ color: blue\n"

// restored returns a repository and a cluster as the first release of helmbot left them. testdata/README.md describes them.
func restored(t *testing.T, name, namespace string) *repo {
	r := newRepo(t)
	r.ns = namespace
	require.NoError(t, os.CopyFS(r.dir, os.DirFS(testkit.Testdata("format1/"+name))))
	cluster.Restore(t, filepath.Join(r.dir, "cluster.json"))
	r.secret("PW", hunter)
	r.secret("ACCOUNT", `{"user": "real-user"}`)
	return r
}

func (r *repo) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(r.t, err)
	return data
}

// statusIsAsStored checks that all that the first release read in the records is still read.
func (r *repo) statusIsAsStored() {
	var stored result.Plan
	require.NoError(r.t, json.Unmarshal(r.read("status.json"), &stored))
	releases := r.json(0, "status").Releases
	require.Len(r.t, releases, len(stored.Releases))
	for i, want := range stored.Releases {
		assert.Equal(r.t, want.Chart, releases[i].Chart)
		want.Metadata.Images = releases[i].Metadata.Images // That release did not show them.
		assert.Equal(r.t, want.Metadata, releases[i].Metadata)
		assert.Equal(r.t, want.Deployed, releases[i].Deployed)
	}
}

// untouched checks that neither a plan, with or without the secrets, nor an apply finds anything to do.
func (r *repo) untouched() {
	history := r.history("app")
	for _, release := range r.json(0, "apply", "--yes", "--drift").Releases {
		assert.Equal(r.t, result.Unchanged, release.Result, release.Reasons)
	}
	assert.Equal(r.t, history, r.history("app"))
	without := *r
	without.env = map[string]string{"HOME": r.env["HOME"]}
	without.settled()
	assert.Zero(r.t, without.run("plan", "--detailed-exitcode").code)
}

// upgradeByStoredPlan moves to the next config, and returns a new plan for it once the stored plan has been applied.
func (r *repo) upgradeByStoredPlan() *result.Release {
	r.write("helmbot.yaml", string(r.read("next.yaml")))
	for _, secret := range []string{hunter, b64(hunter), "real-user", "their-token", b64("their-token")} {
		assert.NotContains(r.t, r.run("plan").String(), secret)
	}
	planned := r.plan()
	assert.Equal(r.t, result.Applied, r.json(0, "apply", "--plan", "plan.json").Releases[0].Result)
	assert.Equal(r.t, "blue", r.field("ConfigMap/app", "data.color"))
	r.settled()
	return planned
}

func TestFormat1Minimal(t *testing.T) {
	r := restored(t, "minimal", "format1")
	r.untouched()
	assert.Equal(t, "Password: (sensitive)\n", r.json(0, "status").Releases[0].Metadata.Notes)

	applied := r.json(0, "apply", "-f", "next.yaml", "--plan", "plan.json").Releases[0]
	assert.Equal(t, result.Applied, applied.Result)
	assert.Equal(t, recolored, applied.Objects[0].Diff)
}

func TestFormat1Plain(t *testing.T) {
	r := restored(t, "plain", "format1-plain")
	r.statusIsAsStored()
	r.untouched()
	planned := r.upgradeByStoredPlan()
	assert.Equal(t, []string{"values changed"}, planned.Reasons)
	assert.Equal(t, []string{"update ConfigMap/app"}, objectsOf(planned))
	assert.Equal(t, recolored, planned.Objects[0].Diff)

	assert.Zero(t, r.run("rollback", "app", "1").code)
	assert.Equal(t, "red", r.field("ConfigMap/app", "data.color"))
}

func TestFormat1Rich(t *testing.T) {
	r := restored(t, "rich", "format1-rich")
	r.statusIsAsStored()
	r.untouched()
	r.secret("PW", "rotated")
	assert.Equal(t, result.Upgrade, r.plan().Action, "a rotation is still seen")
	r.secret("PW", hunter)

	secrets, pods := r.field("Secret/app", "data"), r.field("Deployment/app", "spec")
	planned := r.upgradeByStoredPlan()
	assert.Equal(t, []string{"values changed"}, planned.Reasons)
	changed := slices.DeleteFunc(objectsOf(planned), func(line string) bool { return strings.HasSuffix(line, "(hook)") })
	assert.ElementsMatch(t, []string{"update ConfigMap/app", "update Secret/generated"}, changed)
	assert.Equal(t, recolored, r.objectIn(planned, "ConfigMap/app").Diff)
	for _, hook := range []string{"Secret/migrate", "Job/migrate"} {
		assert.True(t, r.objectIn(planned, hook).Runs)
		assert.Empty(t, r.objectIn(planned, hook).Diff)
	}
	assert.Equal(t, secrets, r.field("Secret/app", "data"))
	assert.Equal(t, pods, r.field("Deployment/app", "spec"), "with its ignored replicas and its patch")
	assert.Equal(t, []string{"1 deployed"}, r.history("db"))
}

func TestFormat1Failed(t *testing.T) {
	r := restored(t, "failed", "format1-failed")
	r.statusIsAsStored()
	planned := r.upgradeByStoredPlan()
	assert.Contains(t, planned.Reasons, "revision 2 is failed")
	assert.Subset(t, objectsOf(planned), []string{"delete ConfigMap/added", "update ConfigMap/app"})
	assert.Contains(t, r.objectIn(planned, "ConfigMap/app").Diff, "- password: (sensitive)\n")
	assert.Equal(t, "map[color:blue]", r.field("ConfigMap/app", "data"))
	assert.Nil(t, r.live("ConfigMap/added"))
	assert.Equal(t, []string{"1 superseded", "2 failed", "3 deployed"}, r.history("app"))
}
