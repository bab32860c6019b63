package transition

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// objectsOf makes objects from "Kind/name", with a hook's annotations after a space.
func objectsOf(t *testing.T, specs ...string) []Object {
	t.Helper()
	var docs []helm.Document
	for _, spec := range specs {
		id, annotations, _ := strings.Cut(spec, " ")
		kind, name, _ := strings.Cut(id, "/")
		apiVersion := map[string]string{"Job": "batch/v1", "Deployment": "apps/v1", "Widget": "example.com/v1"}[kind]
		parsed, err := new(helm.Parser).Manifest("", fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {%s}}}",
			cmp.Or(apiVersion, "v1"), kind, name, annotations))
		require.NoError(t, err)
		parsed[0].Hook, err = helm.ReadHook(parsed[0])
		require.NoError(t, err)
		docs = append(docs, parsed[0])
	}
	objects := Place(&kube.Catalog{}, "ns", docs, nil)
	for i := range objects {
		objects[i].Resource.Plural = "served"
	}
	return objects
}

func baselineOf(t *testing.T, status helm.Status, specs ...string) *Baseline {
	t.Helper()
	b := &Baseline{byReal: map[slot]*deployed{}, byPublic: map[slot]*deployed{}, settled: status.Succeeded()}
	if status == "" {
		return b
	}
	b.revisions = []*helm.Revision{{Head: helm.Head{Status: status}}}
	for _, o := range objectsOf(t, specs...) {
		o.real = secret.Seal(new(o.sent()))
		require.NoError(t, b.add(&helm.Revision{Head: helm.Head{Status: helm.StatusDeployed}}, o))
		if o.Hook != nil {
			b.latestHooks = append(b.latestHooks, o)
		}
	}
	return b
}

func describe(s *Sequence) string {
	names := map[Action]string{Begin: "begin", RunHook: "hook", CleanHooks: "clean", Write: "write", Delete: "delete", AwaitGone: "gone", AwaitReady: "ready", Finish: "finish"}
	var steps []string
	for _, step := range s.Steps {
		text := strings.TrimSpace(names[step.Action] + " " + step.Label)
		if step.InPlace {
			text += " in place"
		}
		steps = append(steps, text)
	}
	return strings.Join(steps, ", ")
}

func TestBetween(t *testing.T) {
	const (
		migrate = "Job/migrate helm.sh/hook: pre-upgrade"
		volume  = `PersistentVolumeClaim/data helm.sh/hook: "pre-install,pre-upgrade,pre-rollback"`
	)
	for name, c := range map[string]struct {
		operation        Operation
		options          config.Options
		undo             bool
		status           helm.Status
		deployed, wanted []string
		want             string
	}{
		"an upgrade": {
			operation: Upgrade, options: config.Options{Wait: true}, status: helm.StatusDeployed,
			deployed: []string{"Secret/old", "ConfigMap/a", "Deployment/old"},
			wanted:   []string{"ConfigMap/a", "Job/after helm.sh/hook: post-upgrade", migrate, `Job/z helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "-1"`, "Job/t helm.sh/hook: test"},
			want:     "begin, hook Job/z, hook Job/migrate, clean, write ConfigMap/a, delete Deployment/old, delete Secret/old, ready, hook Job/after, clean, finish",
		},
		"hooks can be turned off":  {operation: Upgrade, options: config.Options{DisableHooks: true}, wanted: []string{migrate}, want: "begin, finish"},
		"events that Helm rejects": {operation: Install, wanted: []string{"Job/j helm.sh/hook: pre-install pre-upgrade"}, want: "begin, finish"},
		"atomic waits":             {operation: Install, options: config.Options{Atomic: true}, want: "begin, ready, finish"},
		"an object that becomes a hook is not deleted": {
			operation: Upgrade, status: helm.StatusDeployed, deployed: []string{"Job/migrate"}, wanted: []string{migrate}, want: "begin, hook Job/migrate, clean, finish",
		},
		"unless the hook does not run": {
			operation: Rollback, status: helm.StatusDeployed, deployed: []string{"Job/migrate"}, wanted: []string{migrate}, want: "begin, delete Job/migrate, finish",
		},
		"an operator outlives its resources": {
			operation: Uninstall, options: config.Options{Wait: true}, status: helm.StatusDeployed,
			deployed: []string{"Deployment/operator", "Widget/w", "Job/bye helm.sh/hook: post-delete"},
			want:     "begin, delete Widget/w, gone, delete Deployment/operator, gone, hook Job/bye, clean, finish",
		},
		"a retried install keeps volumes and passwords": {
			operation: Install, status: helm.StatusFailed,
			wanted: []string{volume, "Secret/once helm.sh/hook: pre-install", `Secret/twice helm.sh/hook: "pre-install,pre-upgrade"`},
			want:   "begin, hook PersistentVolumeClaim/data in place, hook Secret/once in place, hook Secret/twice, clean, finish",
		},
		"so does an undo": {operation: Rollback, undo: true, wanted: []string{volume}, want: "begin, hook PersistentVolumeClaim/data in place, clean, finish"},
		"unless allowDelete lets it go": {
			operation: Install, options: config.Options{AllowDelete: []string{"PersistentVolumeClaim/data"}}, wanted: []string{volume},
			want: "begin, hook PersistentVolumeClaim/data, clean, finish",
		},
	} {
		t.Run(name, func(t *testing.T) {
			change := Change{Operation: c.operation, Release: &config.Release{Options: c.options}, Wanted: objectsOf(t, c.wanted...), Undo: c.undo}
			assert.Equal(t, c.want, describe(Between(baselineOf(t, c.status, c.deployed...), change)))
		})
	}
}

func TestBatchesKeepKindsAndHooksApart(t *testing.T) {
	wanted := objectsOf(t, "Secret/a", "Secret/b", "ConfigMap/c", "Job/x helm.sh/hook: pre-install", "Job/z helm.sh/hook: pre-install")
	var sizes []int
	for _, batch := range Batches(Between(baselineOf(t, ""), Change{Operation: Install, Release: &config.Release{}, Wanted: wanted}).Steps) {
		sizes = append(sizes, len(batch))
	}
	assert.Equal(t, []int{1, 1, 1, 1, 2, 1, 1}, sizes)
}

func TestGeneratedNameIsFixedByRevisionAndEvent(t *testing.T) {
	hook := objectsOf(t, "Job/j helm.sh/hook: pre-install")[0]
	hook.Name, hook.Public.Object = "", kube.With(hook.Public.Object, map[string]any{"generateName": strings.Repeat("x", 70)}, "metadata")
	named := hook.Named("1", "pre-install")
	assert.Len(t, named.Name, 63)
	assert.True(t, named.SameObject(hook.Named("1", "pre-install")))
	assert.False(t, named.SameObject(hook.Named("2", "pre-install")))
	assert.False(t, named.SameObject(hook.Named("1", "post-install")))
}
