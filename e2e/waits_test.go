package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

var vanishing = flag.Int("vanishing", 4, "how many applies TestAFailedHookThatVanishesFails makes")

// vanishes makes a Job be deleted the moment that it ends.
func vanishes(job string) string {
	return strings.Replace(job, "backoffLimit: 0", "backoffLimit: 0, ttlSecondsAfterFinished: 0", 1)
}

func TestAFailedHookThatVanishesFails(t *testing.T) {
	t.Parallel()
	for n := range *vanishing {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", configMap("app", ""), vanishes(job("migrate", "helm.sh/hook: pre-install", "m:crash")))
			r.config("app")
			assert.Contains(t, messages(r.applyFails().Errors), "hook-failed: Job/migrate: the hook failed")
			assert.Nil(t, r.live("ConfigMap/app"))
		})
	}
}

func TestJobsThatVanishAreJudgedByHowTheyEnded(t *testing.T) {
	r := newRepo(t)
	r.chart("app", vanishes(job("hook", "helm.sh/hook: pre-install", "m:1")), vanishes(job("quick", "", "m:1")), job("slow", "", "m:runs-1s"))
	r.config("app, wait: true, waitForJobs: true")
	r.apply()

	// A failure does not wait for the Job before it, nor for the timeout.
	r.chart("app", job("a-held", "", "m:held"), vanishes(job("b-bad", "", "m:crash")))
	assert.Contains(t, messages(r.applyFails().Errors), "Job/b-bad: it failed")

	r.chart("app", job("deleted", "helm.sh/hook: pre-upgrade", "m:held"))
	cmd := r.start("Job/deleted")
	r.delete("Job/deleted")
	assert.Contains(t, messages(r.wait(cmd, 1).Releases[0].Errors), "deleted before it finished")
}

func TestATerminatingObjectIsNotApplied(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "v: one"))
	r.config("app")
	r.apply()
	r.edit("ConfigMap/app", "metadata: {finalizers: [example.com/slow]}")
	r.delete("ConfigMap/app")
	r.chart("app", configMap("app", "v: two"))
	r.config("app, timeout: 1s")
	assert.Contains(t, messages(r.applyFails().Errors), "finalizer example.com/slow")

	r.config("app")
	cmd := r.start("Secret/sh.helm.release.v1.app.v3")
	r.edit("ConfigMap/app", "metadata: {finalizers: null}")
	r.wait(cmd, 0)
	assert.NotEmpty(t, r.uid("ConfigMap/app"))
	assert.Equal(t, "two", r.field("ConfigMap/app", "data.v"))
}

func TestWhatOthersDoDuringTheWaitIsNoSuccess(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(*repo){
		"a rollback": func(r *repo) { r.helm("HELM3", "rollback", "app", "1") },
		"a deletion": func(r *repo) { r.delete("ConfigMap/app") },
		"an edit": func(r *repo) {
			r.edit("Deployment/app", "spec: {template: {spec: {containers: [{name: app, image: other}]}}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", configMap("app", "v: one"))
			r.config("app, wait: true")
			r.apply()
			r.chart("app", configMap("app", "v: two"), held("app"))
			cmd := r.start("Deployment/app")
			meddle(r)
			r.fate("app", node.Healthy)
			r.wait(cmd, 1)
			assert.LessOrEqual(t, strings.Count(fmt.Sprint(r.history("app")), "deployed"), 1)
		})
	}
}

func TestCancelledAtomicInstallRunsItsHooksNextTime(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held("app"), hookMap("seed", "helm.sh/hook: post-install", ""))
	r.config("app, wait: true, atomic: true")
	cmd := r.start("Deployment/app")
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	r.wait(cmd, 1)
	r.fate("app", node.Healthy)
	r.apply()
	assert.NotNil(t, r.live("ConfigMap/seed"))
}

func TestACustomResourceIsWaitedFor(t *testing.T) {
	r := newRepo(t)
	r.write("app/crds/widget.yaml", strings.NewReplacer(
		"storage: true,", "storage: true, subresources: {status: {}},",
		"properties: {spec:", `properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {observedGeneration: -1},
		        properties: {observedGeneration: {type: integer}}}, spec:`).Replace(widgetCRD("")))
	r.chart("app", widget("w", ""))
	r.config("app, wait: true, timeout: 2s")
	assert.Contains(t, messages(r.applyFails().Errors), "Widget/w: it did not become ready")

	r.config("app, wait: true")
	cmd := r.start("Secret/sh.helm.release.v1.app.v2")
	_, err := r.resource("Widget").Patch(t.Context(), "w", "application/merge-patch+json",
		[]byte(`{"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	r.wait(cmd, 0)
}

func TestStatefulSetsAndClaimsThatDoNotStart(t *testing.T) {
	r := newRepo(t)
	r.create("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}")
	unused := strings.Replace(claim("unused"), "spec: {", "spec: {storageClassName: $NS, ", 1)
	r.chart("app", unused, statefulSet("db", "updateStrategy: {type: OnDelete}", "db:missing"))
	r.config("app, wait: true, timeout: 3s")
	failure := messages(r.applyFails().Errors)
	assert.Contains(t, failure, "StatefulSet/db")
	assert.NotContains(t, failure, "unused")

	r.until(func() bool { return r.live("Pod/db-0") != nil })
	r.chart("app", unused, statefulSet("db", "updateStrategy: {type: RollingUpdate}", "db:2"))
	assert.Contains(t, messages(r.applyFails().Errors), "kubectl delete pod")
	r.delete("Pod/db-0")
	r.config("app, wait: true")
	r.apply()
}

func TestARolloutEndsAtItsProgressDeadline(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("app", "replicas: 2", ""))
	r.config("app, wait: true")
	r.apply()
	r.chart("app", deployment("app", "replicas: 2, progressDeadlineSeconds: 2", "image: 'app:crash'"))
	failure := messages(r.applyFails().Errors)
	for _, want := range []string{"it failed", "ProgressDeadlineExceeded", "new pods ready: 0 of 2", "kubectl logs -n " + r.ns + " app-"} {
		assert.Contains(t, failure, want)
	}
	assert.NotContains(t, failure, node.Output)
}

func TestAResultListsWhatHappened(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("app", "", ""))
	r.config("app")
	r.apply()
	r.chart("app", deployment("app", "", "image: 'app:2'"), job("migrate", "helm.sh/hook: pre-upgrade", "m:crash"))
	failed := r.applyFails()
	assert.Equal(t, []string{"create Job/migrate (hook)"}, objectsOf(failed))
	assert.NotContains(t, messages(failed.Consequences), "restart")
}

func TestADeadRunsHookNeverRunsBesideTheNext(t *testing.T) {
	t.Parallel()
	for name, metadata := range map[string]string{
		"one name": "name: migrate", "named by revision": `name: "migrate-{{ .Release.Revision }}"`, "a generated name": "generateName: migrate-",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", strings.Replace(job("NAME", `helm.sh/hook: pre-install`, "m:runs-2s-stops-1s"), "name: NAME", metadata, 1))
			r.config("app")
			cmd := r.command(binary, "apply", "--yes")
			require.NoError(t, cmd.Start())
			r.until(func() bool { return len(cluster.Node.Runs(r.ns)) > 0 })
			require.NoError(t, cmd.Process.Kill())
			require.Error(t, cmd.Wait())
			r.expireLease()
			r.apply()
			r.neverOverlapped("migrate")
		})
	}
}

func TestALostAnswerStartsNoSecondHook(t *testing.T) {
	r := newRepo(t)
	r.chart("app", strings.Replace(job("NAME", "helm.sh/hook: pre-install", "m:1"), "name: NAME", "generateName: migrate-", 1))
	r.config("app")
	var lost atomic.Int32
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if testkit.IsWrite(req) && strings.HasSuffix(req.URL.Path, "/jobs") && lost.Add(1) <= 2 {
			next.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, req)
	})
	proxied.apply()
	assert.Len(t, cluster.Node.Runs(r.ns), 1)
}

func TestAnInstallDoesNotWaitForACRDThatItDoesNotUse(t *testing.T) {
	r := newRepo(t)
	// Another CRD has the kind, so this one is never established.
	r.create(strings.NewReplacer("widgets", "others").Replace(widgetCRD("")))
	r.chart("app", configMap("app", ""))
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.config("app, timeout: 2s")
	r.run("apply", "--yes")
	assert.NotNil(t, r.live("ConfigMap/app"))
}

// The outage is longer than the lease, and the rollout ends during it.
func TestAnOutageDuringTheWaitIsRiddenOut(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held("app"), hookMap("after", "helm.sh/hook: post-install", ""))
	r.config("app, wait: true")
	var down atomic.Bool
	proxied, proxy := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, req)
	})
	cmd := proxied.start("Deployment/app")
	down.Store(true)
	proxy.CloseClientConnections()
	r.fate("app", node.Healthy)
	time.Sleep(22 * time.Second)
	down.Store(false)
	r.wait(cmd, 0)
	assert.Equal(t, []string{"1 deployed"}, r.history("app"))
	assert.NotNil(t, r.live("ConfigMap/after"))
}

func TestAServerThatTurnsRequestsAwayOnlySlowsTheApply(t *testing.T) {
	r := newRepo(t)
	r.chart("app", "{{ range until 20 }}\n---\n"+configMap(`"m{{ . }}"`, "")+"\n{{ end }}")
	r.config("app")
	var writes atomic.Int32
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if testkit.IsWrite(req) && strings.Contains(req.URL.Path, "configmaps") && writes.Add(1) <= 30 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, req)
	})
	assert.Contains(t, messages(proxied.apply().Warnings), "slowed down")
}

func TestAnUnansweredWriteEndsWithTheTimeout(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""))
	r.config("app, timeout: 2s")
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if testkit.IsWrite(req) && strings.Contains(req.URL.Path, "configmaps") {
			<-req.Context().Done()
			return
		}
		next.ServeHTTP(w, req)
	})
	proxied.applyFails()
	assert.Equal(t, []string{"1 failed"}, r.history("app"))
	assert.Nil(t, r.live("Lease/helmbot.app"))
}

func TestALeaseIsJudgedByThisMachinesClock(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""))
	r.config("app")
	stamp := func(offset time.Duration) string { return time.Now().Add(offset).UTC().Format(metav1.RFC3339Micro) }
	r.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: helmbot.app},
		 spec: {holderIdentity: other, leaseDurationSeconds: 4, renewTime: "` + stamp(-time.Hour) + `"}}`)
	cmd := r.command(binary, "apply", "--yes", "-o", "json")
	require.NoError(t, cmd.Start())
	for range 20 { // A holder that is alive, with a slow clock.
		r.edit("Lease/helmbot.app", `spec: {renewTime: "`+stamp(-time.Hour)+`"}`)
		time.Sleep(300 * time.Millisecond)
	}
	assert.Nil(t, r.live("ConfigMap/app"))
	r.edit("Lease/helmbot.app", `spec: {renewTime: "`+stamp(time.Hour)+`"}`) // A dead one, with a fast clock.
	r.wait(cmd, 0)
}

func TestOneReleaseFailsNoNeighbour(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap(`"{{ .Release.Name }}"`, ""))
	r.chart("endless", `{{ define "again" }}{{ include "again" . }}{{ end }}{{ include "again" . }}`)
	r.chart("heavy", `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`)
	r.config("hasty, chart: ./app, timeouts: {read: 1ms}", "endless", "heavy, timeouts: {read: 1s}", "app")
	var results []result.Result
	for _, release := range r.json(1, "apply", "--yes").Releases {
		results = append(results, release.Result)
	}
	assert.Equal(t, []result.Result{result.Failed, result.Failed, result.Failed, result.Applied}, results)
}

func TestWaitingCostsFewRequests(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held(`"{{ .Release.Name }}"`))
	var releases []string
	for i := range 32 {
		releases = append(releases, fmt.Sprintf("r%d, chart: ./app, wait: true", i))
	}
	r.config(releases...)
	var requests, watches atomic.Int32
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if !strings.Contains(req.URL.Path, "/leases") {
			requests.Add(1)
		}
		if req.URL.Query().Has("watch") {
			watches.Add(1)
		}
		next.ServeHTTP(w, req)
	})
	cmd := proxied.command(binary, "apply", "--yes", "-o", "json")
	require.NoError(t, cmd.Start())
	r.until(func() bool { return watches.Load() >= 32 })
	// Long enough for a round of progress reports that look at the pods.
	const seconds = 15
	before := requests.Load()
	time.Sleep(seconds * time.Second)
	made := requests.Load() - before
	t.Logf("%d requests in %d seconds", made, seconds)
	assert.Less(t, int(made), 5*seconds)
	for i := range 32 {
		r.fate(fmt.Sprint("r", i), node.Healthy)
	}
	r.wait(cmd, 0)
}
