// Package node stands in for all that a control plane lacks: the scheduler, one node, a storage
// provisioner and a cloud's load balancers. It runs no containers, and gives pods no addresses.
// A test chooses what becomes of a pod with a Fate.
package node

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Name is the node's name.
const Name = "stand-in"

// retry is how soon to look again at an object that waits for another, or whose write failed.
const retry = 200 * time.Millisecond

// Node is a running stand-in.
type Node struct {
	client  kubernetes.Interface
	cancel  context.CancelFunc
	running sync.WaitGroup
	pods    *controller

	mu    sync.Mutex
	fates map[workload]Fate
	runs  map[types.UID]*Run
}

// Start registers the node and starts to serve it. The caller must call Stop.
func Start(client kubernetes.Interface) (*Node, error) {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Node{client: client, cancel: cancel, fates: map[workload]Fate{}, runs: map[types.UID]*Run{}}
	if err := n.register(ctx); err != nil {
		cancel()
		return nil, fmt.Errorf("register the node: %w", err)
	}
	n.pods = control(ctx, n, "pods", n.syncPod)
	control(ctx, n, "persistentvolumeclaims", n.provision)
	control(ctx, n, "persistentvolumes", n.reclaim)
	control(ctx, n, "services", n.balance)
	return n, nil
}

// Stop ends the stand-in, and waits for its requests.
func (n *Node) Stop() {
	n.cancel()
	n.running.Wait()
}

func (n *Node) register(ctx context.Context) error {
	node, err := n.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Labels: map[string]string{corev1.LabelHostname: Name, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	node.Spec.Taints = nil // admission taints a new node as not ready
	_, err = n.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// controller has the objects of one resource, and the keys of those that need a look.
type controller struct {
	store cache.Store
	queue workqueue.TypedDelayingInterface[string]
}

// control calls reconcile for each object of a core resource when it changes, and again after the time
// that reconcile returns, unless that is zero.
func control[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, n *Node, resource string, reconcile func(context.Context, P) (time.Duration, error)) *controller {
	c := &controller{queue: workqueue.NewTypedDelayingQueue[string]()}
	enqueue := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			c.queue.Add(key)
		}
	}
	var informer cache.Controller
	c.store, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    P(new(T)),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }, DeleteFunc: n.forget,
		},
	})
	n.running.Go(func() {
		informer.RunWithContext(ctx)
		c.queue.ShutDown()
	})
	work := func(key string) {
		defer c.queue.Done(key)
		stored, _, _ := c.store.GetByKey(key)
		object, exists := stored.(P)
		if !exists {
			return
		}
		again, err := reconcile(ctx, object.DeepCopyObject().(P))
		if apierrors.IsInvalid(err) {
			log.Printf("the stand-in node wrote an invalid object for %s %s: %v", resource, key, err)
		} else if err != nil {
			again = retry
		}
		if again > 0 {
			c.queue.AddAfter(key, again)
		}
	}
	for range 4 {
		n.running.Go(func() {
			for key, stopped := c.queue.Get(); !stopped; key, stopped = c.queue.Get() {
				work(key)
			}
		})
	}
	return c
}

// balance gives a LoadBalancer an address.
func (n *Node) balance(ctx context.Context, service *corev1.Service) (time.Duration, error) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 {
		return 0, nil
	}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "balancer.invalid"}}
	_, err := n.client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	return 0, err
}
