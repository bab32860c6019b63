package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

var kills = flag.Int("kills", 12, "how many applies TestKilledAtRandom kills")

type handler = func(w http.ResponseWriter, req *http.Request, next http.Handler)

// through returns the repo with a proxy before the API server. Closing the proxy waits for its requests.
func (r *repo) through(handle handler) (*repo, *testkit.Proxy) {
	proxy, err := cluster.NewProxy(handle)
	require.NoError(r.t, err)
	r.t.Cleanup(proxy.Close)
	proxied := *r
	proxied.kubeconfig = proxy.Kubeconfig
	return &proxied, proxy
}

// expireLease does what twenty seconds would do to a dead run's lease.
func (r *repo) expireLease() {
	if r.live("Lease/helmbot.app") != nil {
		r.delete("Lease/helmbot.app")
	}
}

// The states of a release in the fault tests. The two versions differ in objects, fields and list items.
const (
	absent = "absent"
	first  = "first"
	second = "second"
)

var operations = map[string][2]string{"install": {absent, first}, "upgrade": {first, second}, "uninstall": {second, absent}}

func (r *repo) want(state string) {
	if state == absent {
		r.config(fmt.Sprintf("app, state: absent, wait: %t", r.waits))
		return
	}
	r.chart("app", configMap("both", "version: "+state+", "+state+": x"), configMap("only-"+state, ""),
		secretOf("app", `pw: "{{ .Values.pw }}", `+state+": x"), deployment("app", "", "env: [{name: "+state+", value: x}]"),
		hookMap("hook", `helm.sh/hook: "pre-install,pre-upgrade,post-upgrade,pre-delete", helm.sh/hook-delete-policy: hook-succeeded`, ""))
	if r.waits {
		r.write("app/templates/migrate.yaml", job("migrate", `helm.sh/hook: "pre-install,pre-upgrade,pre-delete"`, "m:runs-100ms-stops-100ms"))
	}
	r.config(fmt.Sprintf("app, writeOnly: {pw: PW}, maxHistory: 2, wait: %t", r.waits))
	r.secret("PW", "password-"+state)
}

// has checks that the cluster holds exactly a state, and one deployed revision of it.
func (r *repo) has(state string) {
	r.t.Helper()
	var objects, deployed []string
	for _, kind := range []string{"ConfigMap", "Secret", "Deployment"} {
		list, err := r.resource(kind).List(r.t.Context(), metav1.ListOptions{LabelSelector: "owner!=helm"})
		require.NoError(r.t, err)
		for _, item := range list.Items {
			objects = append(objects, kind+"/"+item.GetName())
		}
	}
	for _, revision := range r.history("app") {
		if !strings.HasSuffix(revision, "superseded") && !strings.HasSuffix(revision, "failed") || state == absent {
			deployed = append(deployed, strings.Fields(revision)[1])
		}
	}
	if state == absent {
		assert.Empty(r.t, objects)
		assert.Empty(r.t, deployed)
		return
	}
	assert.Equal(r.t, []string{"ConfigMap/both", "ConfigMap/only-" + state, "Secret/app", "Deployment/app"}, objects)
	assert.Equal(r.t, []string{"deployed"}, deployed)
	assert.Equal(r.t, fmt.Sprint(map[string]string{"version": state, state: "x"}), r.field("ConfigMap/both", "data"))
	assert.Equal(r.t, fmt.Sprint(map[string]string{"pw": b64("password-" + state), state: b64("x")}), r.field("Secret/app", "data"))
	assert.Equal(r.t, "[map[name:"+state+" value:x]]", r.field("Deployment/app", "spec.template.spec.containers[0].env"))
}

// killed runs an operation, and kills it a while after its nth write has reached the cluster.
// It reports whether the run got that far.
func (r *repo) killed(operation string, nth int, after time.Duration) bool {
	if from := operations[operation][0]; from != absent {
		r.want(from)
		r.apply()
	}
	r.want(operations[operation][1])
	var writes atomic.Int32
	reached := make(chan struct{})
	proxied, proxy := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		n := 0
		if testkit.IsWrite(req) {
			n = int(writes.Add(1))
		}
		if n == nth && after > 0 {
			close(reached)
		} else if n >= nth && after == 0 {
			if n == nth {
				next.ServeHTTP(httptest.NewRecorder(), req)
				close(reached)
			}
			<-req.Context().Done()
			return
		}
		if n > 0 { // A write that has begun is finished. A watch must end with its client.
			req = req.WithContext(r.t.Context())
		}
		next.ServeHTTP(w, req)
	})
	cmd := proxied.command(binary, "apply", "--yes")
	require.NoError(r.t, cmd.Start())
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	select {
	case <-reached:
		time.Sleep(after)
		_ = cmd.Process.Kill() // it may have finished
		<-exited
	case err := <-exited:
		require.NoError(r.t, err, "%s", cmd.Stdout)
	}
	proxy.Close()
	r.expireLease()
	return int(writes.Load()) >= nth
}

func (r *repo) recovers(state string) {
	r.t.Helper()
	r.want(state)
	r.apply()
	r.has(state)
}

func TestCutOffAtEveryWrite(t *testing.T) {
	for operation, states := range operations {
		for i, inputs := range []string{"reverted", "same"} {
			t.Run(operation+" then "+inputs, func(t *testing.T) {
				t.Parallel()
				nth := 1
				for more := true; more; nth++ {
					t.Run(fmt.Sprint("write ", nth), func(t *testing.T) {
						more = false
						r := extraRepo(t)
						more = r.killed(operation, nth, 0)
						r.recovers(states[i])
					})
				}
				assert.Greater(t, nth, 10)
			})
		}
	}
}

func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var made, midway atomic.Int32
	t.Cleanup(func() {
		t.Logf("%d of %d kills left a revision unfinished", midway.Load(), made.Load())
		assert.GreaterOrEqual(t, 2*midway.Load(), made.Load(), "with so few kills midway, the test shows little")
	})
	for n := range *kills {
		operation := []string{"install", "upgrade", "uninstall"}[n%3]
		nth, after, next := 2+random.IntN(9), time.Duration(1+random.IntN(8000))*time.Microsecond, operations[operation][random.IntN(2)]
		t.Run(fmt.Sprint(operation, " ", after, " after write ", nth), func(t *testing.T) {
			r := newRepo(t)
			r.waits = true
			r.killed(operation, nth, after)
			made.Add(1)
			if slices.ContainsFunc(r.history("app"), func(h string) bool { return strings.Contains(h, "pending") || strings.HasSuffix(h, "uninstalling") }) {
				midway.Add(1)
			}
			r.recovers(next)
			r.neverOverlapped("migrate")
			if next != absent {
				assert.Equal(t, "1", r.field("Deployment/app", "status.availableReplicas"))
			}
		})
	}
}

// misbehave serves a request with one of five faults, or for any higher number as it should.
func misbehave(fault int, w http.ResponseWriter, req *http.Request, next http.Handler) {
	switch fault {
	case 0:
		w.WriteHeader(http.StatusTooManyRequests)
	case 1:
		w.WriteHeader(http.StatusInternalServerError)
	case 2:
		panic(http.ErrAbortHandler)
	case 3, 4: // the request is carried out, and its answer lost
		next.ServeHTTP(httptest.NewRecorder(), req)
		if fault == 3 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusInternalServerError)
	default:
		next.ServeHTTP(w, req)
	}
}

func TestFlakyAPIServerNeverFakesASuccess(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRepo(t)
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			// Half of the runs meet an outage that outlasts the retries.
			outage, writes := 2+random.IntN(10), 0
			flaky, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				mu.Lock()
				fault := random.IntN(40)
				if testkit.IsWrite(req) {
					writes++
				}
				if seed%2 == 1 && testkit.IsWrite(req) && writes > outage && writes <= outage+6 {
					fault = 1
				}
				mu.Unlock()
				misbehave(fault, w, req, next)
			})
			for i, state := range []string{first, second, absent} {
				mu.Lock()
				if writes = 100; i == int(seed/2%3) {
					writes = 0
				}
				mu.Unlock()
				r.want(state)
				if out := flaky.run("apply", "--yes"); out.code == 0 {
					r.has(state)
				} else {
					t.Log(out.stdout)
				}
				r.expireLease()
				r.recovers(state)
			}
		})
	}
}

func TestRacingAppliesMakeOneRevision(t *testing.T) {
	r := newRepo(t)
	for _, state := range []string{first, second} {
		r.want(state)
		outputs := make([]output, 8)
		var all sync.WaitGroup
		for i := range outputs {
			all.Go(func() { outputs[i] = r.run("apply", "--yes", "-o", "json") })
		}
		all.Wait()
		results := map[result.Result]int{}
		for _, out := range outputs {
			results[r.parse(0, out).Releases[0].Result]++
		}
		assert.Equal(t, map[result.Result]int{result.Applied: 1, result.Unchanged: 7}, results)
		r.has(state)
	}
	assert.Equal(t, []string{"1 superseded", "2 deployed"}, r.history("app"))
	assert.Nil(t, r.live("Lease/helmbot.app"))
}

func TestPlanDisturbedByAnotherRunIsMadeAgain(t *testing.T) {
	r := newRepo(t)
	r.chart("app", job("migrate", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded", "m:held"))
	r.config("app")
	// The second run reads an empty history, and then meets the first one's hook.
	listed, hooked, locking := make(chan struct{}), make(chan struct{}), make(chan struct{})
	closeListed, closeLocking := sync.OnceFunc(func() { close(listed) }), sync.OnceFunc(func() { close(locking) })
	late, _ := r.through(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/jobs") {
			closeListed()
			<-hooked
		} else if testkit.IsWrite(req) {
			closeLocking()
		}
		next.ServeHTTP(w, req)
	})
	second := late.command(binary, "apply", "--yes", "-o", "json")
	require.NoError(t, second.Start())
	<-listed
	first := r.start("Job/migrate")
	close(hooked)
	r.until(func() bool {
		select {
		case <-locking:
			return true
		default:
			return false
		}
	})
	r.fate("migrate", node.Healthy)
	assert.Equal(t, result.Applied, r.wait(first, 0).Releases[0].Result)
	assert.Equal(t, result.Unchanged, r.wait(second, 0).Releases[0].Result)
}
