package kube

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const (
	leaseDuration = 20 * time.Second
	renewEvery    = 3 * time.Second
	// writeWindow is how long after a renewal the holder may write. The rest of leaseDuration
	// allows for requests in flight.
	writeWindow = 12 * time.Second
	// shutdownGrace is how long an interrupted run may go on recording its state. GitHub kills a
	// cancelled job after ten seconds.
	shutdownGrace = 6 * time.Second
	pollEvery     = 200 * time.Millisecond
)

// ErrLeaseLost is why a run stops writing when another has taken its lease.
var ErrLeaseLost = errors.New("this run lost its lease on the release and stopped writing")

// errLeaseLapsed holds a write back while the lease cannot be renewed. It passes if no other run takes the lease meanwhile.
var errLeaseLapsed = errors.New("the release's lease could not be renewed")

// LeaseName returns the name of a release's Lease, which is in the release's namespace.
func LeaseName(release string) string { return "helmbot." + release }

// Lease is the right to write to one release. It expires unless its process lives to renew it.
type Lease struct {
	// Work makes writes real. It ends when the run is interrupted or the lease is lost.
	Work context.Context
	// Cleanup is like Work, but outlasts an interruption by a few seconds.
	Cleanup context.Context
	// Run outlasts the lease, and makes no write real.
	Run context.Context

	client  coordinationclient.LeaseInterface
	object  *coordinationv1.Lease
	renewed atomic.Pointer[time.Time]
	end     context.CancelCauseFunc
	stopped chan struct{}
}

// LeaseHolder returns the run that holds a release's lease, or "". The run may have died.
func (c *Cluster) LeaseHolder(ctx context.Context, namespace, release string) (holder string, err error) {
	err = Retry(ctx, func(ctx context.Context) error {
		lease, err := c.leases.Leases(namespace).Get(ctx, LeaseName(release), metav1.GetOptions{})
		if err == nil {
			holder = holderOf(lease)
		} else if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	return holder, err
}

// MayLock reports whether the credentials allow taking a lease in a namespace, and so can be an apply's.
func (c *Cluster) MayLock(ctx context.Context, namespace string) bool {
	return c.May(ctx, "create", Object{ID: ID{Group: coordinationv1.GroupName, Namespace: namespace}, Resource: Resource{Plural: "leases"}})
}

func holderOf(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func durationOf(lease *coordinationv1.Lease) time.Duration {
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return leaseDuration
}

// Lock takes a release's lease, waiting for as long as another run renews it. It calls waiting once
// for each holder that it waits for. The caller must call Release. Its errors are public.
//
// A lease counts as dead when this process has seen it stand still for its whole duration. The times
// in it are another machine's, and are never read.
func (c *Cluster) Lock(ctx context.Context, namespace, release, run string, waiting func(holder string)) (*Lease, error) {
	l := &Lease{client: c.leases.Leases(namespace), stopped: make(chan struct{})}
	identity := fmt.Sprintf("%s #%s", run, rand.String(6))
	var seen *coordinationv1.Lease
	var seenAt time.Time
	for {
		var other *coordinationv1.Lease
		err := Retry(ctx, func(ctx context.Context) (err error) {
			stale := ""
			if seen != nil && time.Since(seenAt) > durationOf(seen) {
				stale = seen.ResourceVersion
			}
			other, err = l.acquire(withPermit(ctx, always), LeaseName(release), identity, stale)
			return err
		})
		if l.object != nil {
			l.start(ctx)
			return l, nil
		}
		if other != nil && (seen == nil || seen.ResourceVersion != other.ResourceVersion) {
			if seen == nil || holderOf(seen) != holderOf(other) {
				waiting(holderOf(other))
			}
			seen, seenAt = other, time.Now()
		}
		if err == nil {
			err = Sleep(ctx, pollEvery)
		}
		if err != nil {
			return nil, Failure("take the release's lease", err)
		}
	}
}

// acquire sets l.object if it gets the lease, and otherwise returns the one in the way, if it is still there.
func (l *Lease) acquire(ctx context.Context, name, identity, staleVersion string) (*coordinationv1.Lease, error) {
	now := time.Now()
	wanted := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "helmbot"}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &identity, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
			AcquireTime: &metav1.MicroTime{Time: now}, RenewTime: &metav1.MicroTime{Time: now},
		},
	}
	got, err := l.client.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		var other *coordinationv1.Lease
		if other, err = l.client.Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if holder := holderOf(other); holder != "" && holder != identity && other.ResourceVersion != staleVersion {
			return other, nil
		}
		wanted.ResourceVersion, wanted.UID = other.ResourceVersion, other.UID
		got, err = l.client.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	if err == nil {
		l.object = got
		l.renewed.Store(&now)
	}
	return nil, err
}

func (l *Lease) start(run context.Context) {
	cleanup, end := context.WithCancelCause(context.WithoutCancel(run))
	l.Cleanup, l.end = withPermit(cleanup, l.valid), end
	work, stopWork := context.WithCancel(l.Cleanup)
	l.Work, l.Run = work, run
	unwatch := context.AfterFunc(run, func() {
		stopWork()
		time.AfterFunc(shutdownGrace, func() { end(context.Canceled) })
	})
	go func() {
		defer close(l.stopped)
		defer unwatch()
		for Sleep(cleanup, renewEvery) == nil {
			if l.renew(cleanup) != nil {
				end(ErrLeaseLost)
			}
		}
	}()
}

// valid is asked before each write, so that a process that was frozen or cut off does not write
// before it knows that the lease is still its own.
func (l *Lease) valid() error {
	if time.Since(*l.renewed.Load()) > writeWindow {
		return errLeaseLapsed
	}
	return nil
}

// renew returns an error only if the lease is no longer this run's. After an outage of any length it
// still is, unless another run has taken it: the update is refused if the lease has changed.
func (l *Lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(withPermit(context.WithValue(ctx, urgentKey{}, true), always), renewEvery)
	defer cancel()
	now := time.Now()
	lease, err := l.client.Get(ctx, l.object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && holderOf(lease) != holderOf(l.object)) {
		return ErrLeaseLost
	}
	if err == nil {
		lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
		if _, err = l.client.Update(ctx, lease, metav1.UpdateOptions{}); err == nil {
			l.renewed.Store(&now)
		}
	}
	return nil
}

// Release ends the lease's contexts and deletes it. If that fails, the lease expires by itself.
func (l *Lease) Release() {
	lost := errors.Is(context.Cause(l.Cleanup), ErrLeaseLost)
	l.end(context.Canceled)
	<-l.stopped
	if lost {
		return
	}
	ctx, cancel := context.WithTimeout(withPermit(context.WithoutCancel(l.Cleanup), l.valid), 2*time.Second)
	defer cancel()
	_ = Retry(ctx, func(ctx context.Context) error {
		err := l.client.Delete(ctx, l.object.Name, *metav1.NewPreconditionDeleteOptions(string(l.object.UID)))
		if apierrors.IsConflict(err) {
			return nil // another run's lease by now
		}
		return err
	})
}
