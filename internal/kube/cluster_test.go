package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var configMaps = CoreResource("ConfigMap", "configmaps", true)

// connect returns a connection through a proxy, and a namespace of the test's own.
func connect(t *testing.T, handle func(w http.ResponseWriter, req *http.Request, next http.Handler)) (*Cluster, string) {
	t.Helper()
	t.Parallel()
	shared := testkit.Shared(t)
	if handle == nil {
		handle = func(w http.ResponseWriter, req *http.Request, next http.Handler) { next.ServeHTTP(w, req) }
	}
	proxy, err := shared.NewProxy(handle)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	c, err := Connect(proxy.Kubeconfig, config.Cluster{})
	require.NoError(t, err)
	return c, shared.Namespace(t)
}

func lock(t *testing.T, c *Cluster, namespace string) *Lease {
	t.Helper()
	lease, err := c.Lock(t.Context(), namespace, "app", "test", func(string) {})
	require.NoError(t, err)
	t.Cleanup(lease.Release)
	return lease
}

func configMap(t *testing.T, namespace, data string) Object {
	t.Helper()
	content := testkit.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: "+namespace+"}, data: {"+data+"}}")
	return Object{ID: IDOf(content), Resource: configMaps, Content: content}
}

func TestOnlyALeaseMakesWritesReal(t *testing.T) {
	c, ns := connect(t, nil)
	exists := func() bool {
		live, err := c.Get(t.Context(), configMaps, ns, "a")
		require.NoError(t, err)
		return live.Exists()
	}
	lease := lock(t, c, ns)
	for _, ctx := range []context.Context{t.Context(), DryRun(lease.Work)} {
		_, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "")})
		require.NoError(t, err)
		assert.False(t, exists())
	}
	created, err := c.Send(lease.Work, Write{Wanted: configMap(t, ns, "")})
	require.NoError(t, err)
	_, err = c.Delete(t.Context(), created.Live)
	require.ErrorIs(t, err, errDryRunDelete)
	assert.True(t, exists())
}

func TestWritesAndDeletionsHitOnlyWhatWasRead(t *testing.T) {
	c, ns := connect(t, nil)
	ctx := lock(t, c, ns).Work
	first, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "a: one")})
	require.NoError(t, err)
	assert.True(t, Write{Wanted: configMap(t, ns, "a: one"), Live: first.Live}.Idle())
	second, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "b: two"), Live: first.Live})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"b": "two"}, second.Reveal()["data"])

	_, err = c.Send(ctx, Write{Wanted: configMap(t, ns, "c: three"), Live: first.Live})
	assert.True(t, apierrors.IsConflict(err), "%v", err)

	_, err = c.Delete(ctx, second.Live)
	require.NoError(t, err)
	successor, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "")})
	require.NoError(t, err)
	_, err = c.Delete(ctx, second.Live)
	require.NoError(t, err)
	left, err := c.Get(ctx, configMaps, ns, "a")
	require.NoError(t, err)
	assert.Equal(t, successor.UID(), left.UID())
}

func TestFollowSeesWhatHappenedBeforeItBegan(t *testing.T) {
	var refused atomic.Int32
	c, ns := connect(t, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Query().Has("watch") && refused.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, req)
	})
	ctx := lock(t, c, ns).Work
	created, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "state: begun")})
	require.NoError(t, err)
	failed, err := c.Send(ctx, Write{Wanted: configMap(t, ns, "state: failed"), Live: created.Live})
	require.NoError(t, err)
	_, err = c.Delete(ctx, failed.Live)
	require.NoError(t, err)

	var states []string
	require.NoError(t, c.Follow(ctx, created.Live, func(now Live) bool {
		states = append(states, Text(now.Reveal(), "data", "state"))
		return !now.Exists()
	}))
	assert.Equal(t, []string{"failed", "failed", ""}, states)
}

func TestLeaseIsJudgedByItsRenewalsAndNotByItsClock(t *testing.T) {
	c, ns := connect(t, nil)
	leases := testkit.Shared(t).Client.CoordinationV1().Leases(ns)
	theirs, err := leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: LeaseName("app")},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("slow clock"), LeaseDurationSeconds: new(int32(2))},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	waiting, taken := make(chan string, 1), make(chan *Lease)
	go func() {
		lease, err := c.Lock(t.Context(), ns, "app", "test", func(holder string) { waiting <- holder })
		assert.NoError(t, err)
		taken <- lease
	}()
	assert.Equal(t, "slow clock", <-waiting)
	for second := range 15 {
		theirs.Spec.RenewTime = &metav1.MicroTime{Time: time.Unix(int64(second), 0)}
		theirs, err = leases.Update(t.Context(), theirs, metav1.UpdateOptions{})
		require.NoError(t, err, "it was taken while it was renewed")
		time.Sleep(200 * time.Millisecond)
	}
	(<-taken).Release()
}

func TestRejectionsAreWaitedOutAndLowerTheLimit(t *testing.T) {
	var requests atomic.Int32
	c, ns := connect(t, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if requests.Add(1) <= 7 { // more than the tries for any other fault
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, req)
	})
	live, err := c.Get(t.Context(), Namespaces, "", ns)
	require.NoError(t, err)
	assert.True(t, live.Exists())
	assert.Equal(t, 7, c.Throttled())
	assert.EqualValues(t, 7, c.slots.withheld.Load())
}
