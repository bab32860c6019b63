package node

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workload is the Deployment, StatefulSet, DaemonSet or Job of a pod, or else the pod itself.
type workload struct{ namespace, name string }

func workloadOf(pod *corev1.Pod) workload {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return workload{pod.Namespace, pod.Name}
	}
	return workload{pod.Namespace, strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])}
}

// SetFate decides the fate of a workload's unfinished and future pods, whatever their images and annotations say.
// The name is that of a Deployment, StatefulSet, DaemonSet, Job or bare pod. An empty fate takes the decision back.
func (n *Node) SetFate(namespace, name string, fate Fate) {
	n.mu.Lock()
	n.fates[workload{namespace, name}] = fate
	n.mu.Unlock()
	for _, key := range n.pods.store.ListKeys() {
		if strings.HasPrefix(key, namespace+"/") {
			n.pods.queue.Add(key)
		}
	}
}

// fatesOf returns the fate of each of a pod's containers.
func (n *Node) fatesOf(pod *corev1.Pod) []Fate {
	n.mu.Lock()
	defer n.mu.Unlock()
	fates := make([]Fate, len(pod.Spec.Containers))
	for i, container := range pod.Spec.Containers {
		fates[i] = n.fates[workloadOf(pod)]
		if fates[i] == "" {
			fates[i] = fateOf(pod, container)
		}
	}
	return fates
}

// Run is the time that one pod spent on the node.
type Run struct {
	Namespace, Pod string
	// Workload is the name that SetFate takes.
	Workload string
	// Ended is zero while the pod runs, which it does until it completes, fails or has terminated.
	Started, Ended time.Time

	// deleted is when the node learnt of the pod's deletion.
	deleted time.Time
}

// Overlaps reports whether two pods ran at the same time.
func (r Run) Overlaps(other Run) bool {
	return (r.Ended.IsZero() || other.Started.Before(r.Ended)) && (other.Ended.IsZero() || r.Started.Before(other.Ended))
}

// Runs lists the pods that have run in a namespace, deleted ones included, in the order in which they started.
func (n *Node) Runs(namespace string) []Run {
	n.mu.Lock()
	defer n.mu.Unlock()
	var runs []Run
	for _, run := range n.runs {
		if run.Namespace == namespace {
			runs = append(runs, *run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return a.Started.Compare(b.Started) })
	return runs
}

// observe returns a pod's run, and notes the time if the pod is new or newly deleted.
func (n *Node) observe(pod *corev1.Pod) Run {
	n.mu.Lock()
	defer n.mu.Unlock()
	run := n.runs[pod.UID]
	if run == nil {
		run = &Run{Namespace: pod.Namespace, Pod: pod.Name, Workload: workloadOf(pod).name, Started: time.Now()}
		n.runs[pod.UID] = run
	}
	if pod.DeletionTimestamp != nil && run.deleted.IsZero() {
		run.deleted = time.Now()
	}
	return *run
}

// forget ends the run of an object, if it is a pod that has one.
func (n *Node) forget(object any) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if run := n.runs[pod.UID]; run != nil && run.Ended.IsZero() {
		run.Ended = time.Now()
	}
}
