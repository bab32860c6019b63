package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

// start begins an apply, and returns when the object exists.
func (r *repo) start(object string) *exec.Cmd {
	cmd := r.command(binary, "apply", "--yes", "-o", "json")
	require.NoError(r.t, cmd.Start())
	r.until(func() bool { return r.live(object) != nil })
	return cmd
}

func (r *repo) wait(cmd *exec.Cmd, code int) *result.Plan {
	r.t.Helper()
	return r.parse(code, r.finish(cmd, cmd.Wait()))
}

func TestWaitsForWorkloadsAndJobs(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("app", "", ""), job("load", "", "j:held"))
	r.config("app, wait: true, waitForJobs: true")
	cmd := r.start("Job/load")
	r.until(func() bool { return r.field("Deployment/app", "status.readyReplicas") == "1" })
	assert.Contains(t, messages(r.plan().Warnings), "in-progress: ")
	assert.Contains(t, r.field("Lease/helmbot.app", "spec.holderIdentity"), "(pid ")
	assert.Equal(t, []string{"1 pending-install"}, r.history("app"))

	second := r.command(binary, "apply", "--yes", "-o", "json")
	require.NoError(t, second.Start())
	r.fate("load", node.Healthy)
	assert.Equal(t, result.Applied, r.wait(cmd, 0).Releases[0].Result)
	assert.Contains(t, r.finish(cmd, nil).stderr, "/app: waiting for ")
	assert.Equal(t, result.Unchanged, r.wait(second, 0).Releases[0].Result)
}

func TestFailureSaysWhyAWorkloadIsNotReady(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("pull", "", "image: missing"), deployment("loop", "", "image: crash"), deployment("probe", "", "image: unhealthy"),
		deployment("large", "", "image: unschedulable"), deployment("private", "", "image: '{{ .Values.pw }}'"), configMap("app", "a: '{{ .Values.a }}'"))
	r.config("app, writeOnly: {pw: PW}")
	r.secret("PW", "missing-private-image")
	r.apply()
	r.until(func() bool {
		pods, err := cluster.Client.CoreV1().Pods(r.ns).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		unreported := func(pod corev1.Pod) bool {
			return pod.Status.ContainerStatuses == nil && !strings.Contains(pod.Status.String(), corev1.PodReasonUnschedulable)
		}
		return len(pods.Items) == 5 && !slices.ContainsFunc(pods.Items, unreported)
	})

	r.config("app, wait: true, timeouts: {upgrade: 200ms}, writeOnly: {pw: PW}, values: {a: b}")
	failures := messages(r.applyFails().Errors)
	for name, facts := range map[string][]string{
		"pull":    {`container app: ImagePullBackOff: Back-off pulling image "missing"`},
		"loop":    {"container app: CrashLoopBackOff", "container app: Error: exit code 1", "pods not ready: loop-", "kubectl logs -n " + r.ns + " loop-"},
		"probe":   {"event: Unhealthy"},
		"large":   {"Unschedulable: 0/1 nodes are available"},
		"private": {"container app: ImagePullBackOff\n", "kubectl logs -n " + r.ns + " deployment/private"},
	} {
		_, failure, _ := strings.Cut(failures, "not-ready: Deployment/"+name+": ")
		failure, _, _ = strings.Cut(failure, "not-ready: ")
		for _, fact := range append(facts, "it did not become ready within 200ms", "new pods ready: 0 of 1") {
			assert.Contains(t, failure, fact, name)
		}
	}
	assert.NotContains(t, failures, node.Output)
	assert.NotContains(t, failures, "private-image")
}

func TestFailedHookIsNamedAndTheRetryDoesTheWork(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `color: "{{ .Values.color }}"`), job("migrate", "helm.sh/hook: pre-upgrade", "m:crash"))
	r.config("app, values: {color: red}")
	r.apply()
	r.config("app, values: {color: blue}")
	failed := r.applyFails()
	assert.Contains(t, messages(failed.Errors), "hook-failed: Job/migrate: the hook failed\n")
	assert.Equal(t, "failed", *failed.Metadata.Status)

	retry := r.plan()
	assert.Contains(t, retry.Reasons, "revision 2 is failed")
	assert.Equal(t, "@@ data.color @@\n- color: red\n+ color: blue\n", r.objectIn(retry, "ConfigMap/app").Diff)
	r.fate("migrate", node.Healthy)
	r.apply()
	assert.Equal(t, []string{"1 superseded", "2 failed", "3 deployed"}, r.history("app"))
}

func TestFailedFirstInstallIsRetriedWithItsHooks(t *testing.T) {
	r := newRepo(t)
	r.chart("app", claim("data"), configMap("wrong", ""), held("stuck"))
	r.config("app, wait: true, timeout: 1ms")
	r.applyFails()
	uid := r.field("PersistentVolumeClaim/data", "metadata.uid")

	r.chart("app", claim("data"), hookMap("seed", "helm.sh/hook: post-install", `install: "{{ .Release.IsInstall }}"`))
	r.config("app")
	r.apply()
	assert.Equal(t, "true", r.field("ConfigMap/seed", "data.install"))
	assert.Equal(t, uid, r.field("PersistentVolumeClaim/data", "metadata.uid"))
	assert.Nil(t, r.live("ConfigMap/wrong"))
	assert.Equal(t, []string{"1 failed", "2 deployed"}, r.history("app"))
	r.settled()
}

func TestInterruptLeavesARecoverableState(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", held("app"))
			r.chart("next", configMap("next", ""))
			r.config("app, wait: true, atomic: true", "next, needs: [app]")
			cmd := r.start("Deployment/app")
			require.NoError(t, cmd.Process.Signal(signal))
			releases := r.wait(cmd, 1).Releases
			assert.Contains(t, messages(releases[0].Errors), "interrupted")
			assert.Equal(t, result.Skipped, releases[1].Result)
			assert.Nil(t, r.live("Lease/helmbot.app"))

			r.config("app", "next, needs: [app]")
			r.apply()
			r.settled()
		})
	}
}

func TestRunThatLosesItsLeaseStopsWriting(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held("app"), hookMap("after", "helm.sh/hook: post-install", ""))
	r.config("app, wait: true")
	cmd := r.start("Deployment/app")
	r.edit("Lease/helmbot.app", "spec: {holderIdentity: another}")
	assert.Contains(t, messages(r.wait(cmd, 1).Releases[0].Errors), "lost its lease")
	assert.Equal(t, []string{"1 pending-install"}, r.history("app"))
	assert.Equal(t, "another", r.field("Lease/helmbot.app", "spec.holderIdentity"))
}

func TestDeadRunsLeaseExpiresByItself(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held("app"))
	r.config("app, wait: true")
	cmd := r.start("Deployment/app")
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Equal(t, "20", r.field("Lease/helmbot.app", "spec.leaseDurationSeconds"))

	r.config("app")
	out := r.run("apply", "--yes", "-o", "json")
	assert.Contains(t, out.stderr, "which holds the lease")
	assert.Contains(t, messages(r.parse(0, out).Releases[0].Warnings), "recovery: revision 1 was left pending-install")
}

func TestUnlockFreesWhatAnotherToolLeft(t *testing.T) {
	r := newRepo(t)
	r.chart("app", deployment("app", "", "image: 'app:{{ .Values.tag }}'"))
	r.config("app, values: {tag: 1}")
	r.fate("app", node.Held)
	r.apply()
	helm := r.command(os.Getenv("HELM3"), "upgrade", "app", "./app", "-n", r.ns, "--set", "tag=2", "--wait")
	require.NoError(t, helm.Start())
	r.until(func() bool { return r.field("Deployment/app", "spec.template.spec.containers[0].image") == "app:2" })
	require.NoError(t, helm.Process.Kill())
	require.Error(t, helm.Wait())

	assert.Contains(t, messages(r.applyFails().Errors), "run: helmbot unlock app")
	assert.Contains(t, r.run("unlock", "app").stdout, "revision 2 was pending-upgrade and is now marked failed")
	r.apply()
	assert.Equal(t, "app:1", r.field("Deployment/app", "spec.template.spec.containers[0].image"))
	assert.Contains(t, r.run("unlock", "app").stdout, "nothing to unlock")
}

func TestSavedPlanIsAppliedOrRefused(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `color: "{{ .Values.color }}", pw: "{{ .Values.pw }}"`))
	save := func(color string) {
		r.config("app, writeOnly: {pw: PW}, values: {color: " + color + "}")
		r.secret("PW", "")
		r.plan("--save", "plan.json")
		r.secret("PW", "one")
	}
	refused := func(why string) {
		t.Helper()
		release := r.json(1, "apply", "--plan", "plan.json").Releases[0]
		assert.Equal(t, result.Refused, release.Result)
		assert.Contains(t, messages(release.Errors), why)
	}
	save("red")
	r.json(0, "apply", "--plan", "plan.json")
	refused("the deployed revision moved from 0 to 1")

	save("red")
	r.secret("PW", "rotated")
	assert.Equal(t, result.Applied, r.json(0, "apply", "--plan", "plan.json").Releases[0].Result, "a rotation is no change to a plan")

	save("blue")
	r.config("app, writeOnly: {pw: PW}, values: {color: green}")
	refused("its inputs have changed")

	save("blue")
	r.helm("HELM3", "upgrade", "app", "./app", "--set", "color=hotfix")
	refused("the deployed revision moved from 2 to 3")
	assert.Equal(t, "hotfix", r.field("ConfigMap/app", "data.color"))

	for content, want := range map[string]string{"": "is not a saved plan", "{}": "is not a saved plan", `{"formatVersion": 99, "releases": []}`: "newer helmbot"} {
		r.write("plan.json", content)
		assert.Contains(t, r.run("apply", "--plan", "plan.json").stderr, want)
	}
}

func TestHotfixBetweenPlanAndLockIsNotOverwritten(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `color: "{{ .Values.color }}"`))
	r.config("app, values: {color: red}")
	r.apply()
	r.config("app, values: {color: blue}")
	hotfix := sync.OnceFunc(func() { r.helm("HELM3", "upgrade", "app", "./app", "--set", "color=hotfix") })
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if testkit.IsWrite(req) {
			hotfix()
		}
		next.ServeHTTP(w, req)
	})
	assert.Contains(t, messages(proxied.applyFails().Errors), "someone deployed revision 2 by hand")
	assert.Equal(t, "hotfix", r.field("ConfigMap/app", "data.color"))
}

func TestApplyAsksFirst(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", ""))
	r.config("app")
	for _, answer := range []string{"", "no\n", "yes\r\n"} {
		assert.Equal(t, 2, r.run("plan", "--detailed-exitcode").code)
		cmd := r.command(binary, "apply")
		cmd.Stdin = strings.NewReader(answer)
		out := r.finish(cmd, cmd.Run())
		assert.Contains(t, out.stderr, "ConfigMap")
		assert.Equal(t, answer == "yes\r\n", out.code == 0)
	}
	r.settled()
}

func TestOrderFollowsNeedsAndReversesForUninstalls(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap(`"{{ .Release.Name }}"`, ""))
	var mu sync.Mutex
	var order []string
	proxied, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if _, name, isLease := strings.Cut(req.URL.Path, "/leases/helmbot."); isLease && req.Method == http.MethodDelete {
			mu.Lock()
			order = append(order, name)
			mu.Unlock()
		}
		next.ServeHTTP(w, req)
	})
	for _, state := range []string{"present", "absent"} {
		more := ", chart: ./app, state: " + state
		r.config("c, needs: [b]"+more, "a"+more, "b, needs: [a]"+more)
		proxied.apply()
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{"a", "b", "c", "c", "b", "a"}, slices.Clone(order))
}

func TestIndependentReleasesRunAtOnce(t *testing.T) {
	r := newRepo(t)
	r.chart("app", held(`"{{ .Release.Name }}"`))
	r.config("a, chart: ./app, wait: true", "b, chart: ./app, wait: true")
	cmd := r.start("Deployment/a")
	r.until(func() bool { return r.live("Deployment/b") != nil })
	r.fate("a", node.Healthy)
	r.fate("b", node.Healthy)
	r.wait(cmd, 0)
}

func TestAtomic(t *testing.T) {
	r := newRepo(t)
	r.create(configMap("theirs", "a: b"))
	r.chart("app", configMap("app", "color: red"), claim("data"), configMap("theirs", "a: b"), held("stuck"))
	const atomic = "app, atomic: true, timeouts: {install: 1ms, upgrade: 1ms}, takeOwnership: true"
	r.config(atomic)
	warnings := messages(r.applyFails().Warnings)
	assert.Contains(t, warnings, "uninstalled again")
	assert.Contains(t, warnings, "kept: PersistentVolumeClaim/data: it is left in the cluster")
	assert.Empty(t, r.history("app"))
	assert.Nil(t, r.live("ConfigMap/app"))
	assert.Equal(t, "<nil>", r.field("PersistentVolumeClaim/data", "metadata.deletionTimestamp"))
	assert.NotNil(t, r.live("ConfigMap/theirs"), "it was there before")

	r.chart("app", configMap("app", "color: red"))
	r.apply()
	r.chart("app", configMap("app", "color: blue, added: x"), claim("scratch"), held("stuck"))
	r.config(atomic + ", allowDelete: [PersistentVolumeClaim/scratch]")
	assert.Contains(t, messages(r.applyFails().Warnings), "revision 3 rolled it back")
	assert.Equal(t, []string{"1 superseded", "2 failed", "3 deployed"}, r.history("app"))
	assert.Equal(t, "map[color:red]", r.field("ConfigMap/app", "data"))
	r.gone("PersistentVolumeClaim/scratch")
	assert.Equal(t, result.Upgrade, r.plan().Action)

	r.chart("app", configMap("app", "color: red"))
	assert.Empty(t, r.plan().Warnings, "the rollback is no hotfix")
	r.settled()
}

func TestCleanupOnFail(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", "color: red"))
	r.config("app, cleanupOnFail: true, wait: true, timeout: 1ms")
	r.apply()
	r.chart("app", configMap("app", "color: blue"), held("new"))
	r.applyFails()
	assert.Nil(t, r.live("Deployment/new"))
	assert.Equal(t, "blue", r.field("ConfigMap/app", "data.color"))
}

func TestRollbackPausesAndGuardsSecrets(t *testing.T) {
	r := newRepo(t)
	r.chart("app", configMap("app", `color: "{{ .Values.color }}", pw: "{{ .Values.pw }}"`), "{{ if eq .Values.color \"black\" }}\n"+claim("data")+"\n{{ end }}")
	for _, step := range [][2]string{{"red", "old"}, {"green", "new"}, {"blue", "new"}} {
		r.config("app, writeOnly: {pw: PW}, values: {color: " + step[0] + "}")
		r.secret("PW", step[1])
		r.apply()
	}
	assert.Zero(t, r.run("rollback", "app").code)
	assert.Equal(t, "green", r.field("ConfigMap/app", "data.color"))
	assert.Contains(t, messages(r.apply().Warnings), "changed-outside")

	assert.Contains(t, r.run("rollback", "app", "1").stderr, "another value for pw")
	assert.Contains(t, r.run("rollback", "app", "9").stderr, "no revision 9")
	assert.Zero(t, r.run("rollback", "app", "1", "--restore-secrets").code)
	assert.Equal(t, "old", r.field("ConfigMap/app", "data.pw"))
	assert.Equal(t, result.Unchanged, r.apply().Result, "nor does a rotation undo it")

	r.config("app, writeOnly: {pw: PW}, values: {color: black}")
	r.apply()
	assert.Equal(t, "new", r.field("ConfigMap/app", "data.pw"))
	assert.Contains(t, r.run("rollback", "app", "3").stderr, "PersistentVolumeClaim/data under allowDelete")
}
