package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit"
)

var (
	histories = flag.Int("histories", 3, "how many random histories TestRandomHistoriesLoseNothing plays")
	settle    = flag.Duration("settle", 0, "how long after each success it checks that again; it waits five seconds after the last")
)

// edition is one state of the chart in a random history.
type edition struct {
	version             int
	hookFails, podsFail bool
	atomic              bool
	// loses names an edit that would destroy data, and so must never be applied once there is any.
	loses string
}

func (r *repo) writeEdition(e edition) {
	image, hook, timeout := fmt.Sprint("app:", e.version), "migrate:runs-300ms-stops-300ms", "60s"
	if e.hookFails {
		hook += "-crash"
	}
	if e.podsFail {
		image, timeout = image+"-missing", "2s"
	}
	documents := []string{
		configMap("app", fmt.Sprintf("image: %q", image)), deployment("app", "", "image: '"+image+"'"), widget("w", "a: x"),
		job("migrate", `helm.sh/hook: "pre-install,pre-upgrade,pre-rollback"`, hook),
		claim("seed, annotations: {helm.sh/hook: pre-install}"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: $NS-side, annotations: {helm.sh/hook: pre-install}}}",
		statefulSet(map[bool]string{false: "db", true: "store"}[e.loses == "rename"], "replicas: 1, "+deletesClaims, "db:1"),
	}
	if e.loses != "claim" {
		documents = append(documents, claim("data"))
	}
	r.chart("app", documents...)
	r.write("app/crds/widget.yaml", widgetCRD("a: {type: string}"))
	state := map[bool]string{false: "present", true: "absent"}[e.loses == "uninstall"]
	r.config(fmt.Sprintf("app, wait: true, timeout: %s, atomic: %t, state: %s", timeout, e.atomic, state))
}

// interrupt starts an apply, sends it a signal a while after its nth write, and returns its exit code.
func (r *repo) interrupt(signal os.Signal, nth int32, after time.Duration) int {
	var writes atomic.Int32
	reached := make(chan struct{})
	proxied, proxy := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if testkit.IsWrite(req) {
			req = req.WithContext(r.t.Context()) // a write that has begun is finished
			if writes.Add(1) == nth {
				close(reached)
			}
		}
		next.ServeHTTP(w, req)
	})
	cmd := proxied.command(binary, "apply", "--yes")
	require.NoError(r.t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var err error
	select {
	case <-reached:
		time.Sleep(after)
		_ = cmd.Process.Signal(signal) // it may have finished
		err = <-exited
	case err = <-exited:
	}
	proxy.Close()
	r.expireLease()
	return r.finish(cmd, err).code
}

// runsAsRecorded checks that the latest revision is the only deployed one, and that its pods are ready.
func (r *repo) runsAsRecorded() (image string) {
	r.t.Helper()
	deployed := slices.DeleteFunc(r.history("app"), func(revision string) bool { return !strings.HasSuffix(revision, " deployed") })
	require.Len(r.t, deployed, 1, "%v", r.history("app"))
	image = r.field("ConfigMap/app", "data.image")
	require.Equal(r.t, image, r.field("Deployment/app", "spec.template.spec.containers[0].image"))
	require.NotContains(r.t, image, "missing")
	for _, field := range []string{"updatedReplicas", "availableReplicas"} {
		require.Equal(r.t, "1", r.field("Deployment/app", "status."+field), field)
	}
	require.Equal(r.t, "1", r.field("Job/migrate", "status.succeeded"))
	return image
}

func TestRandomHistoriesLoseNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newRepo(t), rand.New(rand.NewPCG(seed, 13))
			uids := map[string]string{}
			var past []edition
			for version := range 7 {
				e := edition{version: version, hookFails: random.IntN(5) == 0, podsFail: random.IntN(6) == 0, atomic: random.IntN(3) == 0}
				move := []string{"apply", "apply", "kill", "kill", "cancel", "revert", "rollback", "lose"}[random.IntN(8)]
				switch {
				case version == 6:
					e, move = edition{version: version}, "apply"
				case move == "revert" && len(past) > 0:
					e = past[random.IntN(len(past))]
				case move == "lose" && uids["PersistentVolumeClaim/data"] != "" && uids["PersistentVolumeClaim/data-db-0"] != "":
					e.loses = []string{"claim", "rename", "uninstall"}[random.IntN(3)]
				case move == "rollback":
					e.podsFail = true // for its short timeout
				}
				r.writeEdition(e)
				succeeded := r.play(move, random)
				t.Logf("%s %+v: succeeded %t, %v", move, e, succeeded, r.history("app"))
				r.keepsData(uids)
				if e.loses == "" {
					past = append(past, e)
				}
				if version == 6 {
					require.True(t, succeeded, "a sound apply recovers from any history: %s", r.run("apply", "--yes"))
				}
				if succeeded {
					image := r.runsAsRecorded()
					require.True(t, move == "rollback" || image == fmt.Sprint("app:", e.version), "%s is running", image)
					time.Sleep(map[bool]time.Duration{false: *settle, true: 5 * time.Second}[version == 6])
					require.Equal(t, image, r.runsAsRecorded())
				}
			}
			r.keepsData(uids)
			assert.Len(t, uids, 5)
			r.neverOverlapped("migrate")
		})
	}
}

func (r *repo) play(move string, random *rand.Rand) (succeeded bool) {
	nth, after := int32(1+random.IntN(10)), time.Duration(random.IntN(100))*time.Millisecond
	switch move {
	case "kill":
		return r.interrupt(os.Kill, nth, after) == 0
	case "cancel":
		return r.interrupt(syscall.SIGTERM, nth, after) == 0
	case "rollback":
		return r.run("rollback", "app").code == 0
	}
	return r.run("apply", "--yes").code == 0
}

// keepsData checks that whatever holds data is still the object that was first seen under its name.
func (r *repo) keepsData(uids map[string]string) {
	r.t.Helper()
	for _, name := range []string{
		"PersistentVolumeClaim/data", "PersistentVolumeClaim/seed", "PersistentVolumeClaim/data-db-0", "Namespace/$NS-side", widgetDefinition,
	} {
		if uids[name] != "" {
			require.Equal(r.t, uids[name], r.uid(name), name)
		} else if uid := r.uid(name); uid != "" {
			uids[name] = uid
		}
	}
}

// neverOverlapped checks that no two pods of the workloads whose names start alike have run at once.
func (r *repo) neverOverlapped(prefix string) {
	r.t.Helper()
	runs := cluster.Node.Runs(r.ns)
	for i, run := range runs {
		for _, other := range runs[:i] {
			if strings.HasPrefix(run.Workload, prefix) && strings.HasPrefix(other.Workload, prefix) {
				assert.False(r.t, run.Overlaps(other), "%+v and %+v", run, other)
			}
		}
	}
}
