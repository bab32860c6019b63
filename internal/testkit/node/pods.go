package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (n *Node) syncPod(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	switch {
	case pod.Spec.NodeName == "":
		return n.schedule(ctx, pod)
	case pod.DeletionTimestamp != nil:
		return n.terminate(ctx, pod)
	case finished(pod.Status):
		return 0, nil
	default:
		return n.run(ctx, pod)
	}
}

func finished(status corev1.PodStatus) bool {
	return status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
}

func (n *Node) schedule(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return 0, nil
	}
	if slices.Contains(n.fatesOf(pod), Unschedulable) {
		return 0, n.refuse(ctx, pod, "1 Insufficient cpu")
	}
	bound, err := n.claimsBound(ctx, pod)
	if err != nil {
		return 0, err
	}
	if !bound {
		return retry, n.refuse(ctx, pod, "pod has unbound PersistentVolumeClaims")
	}
	return 0, n.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: Name},
	}, metav1.CreateOptions{})
}

// refuse says why a pod is not scheduled.
func (n *Node) refuse(ctx context.Context, pod *corev1.Pod, why string) error {
	status := *pod.Status.DeepCopy()
	setCondition(&status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "0/1 nodes are available: " + why + ".",
	})
	return n.report(ctx, pod, status)
}

func (n *Node) run(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	run, fates := n.observe(pod), n.fatesOf(pod)
	left := time.Until(run.Started.Add(timeOf(pod, runsFor)))
	for i, fate := range fates {
		if left > 0 && fate != Missing {
			fates[i] = Held
		}
	}
	if slices.Contains(fates, Unhealthy) {
		_, err := n.client.CoreV1().Events(pod.Namespace).Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: string(pod.UID)},
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			Type:           corev1.EventTypeWarning, Reason: "Unhealthy", Message: "Readiness probe failed: " + Output,
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return 0, err
		}
	}
	return left, n.report(ctx, pod, statusOf(pod, fates, metav1.NewTime(run.Started).Rfc3339Copy()))
}

// terminate ends a deleted pod as a kubelet does: it gives the pod a final phase, and then removes it.
func (n *Node) terminate(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if !finished(pod.Status) {
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		if left := time.Until(n.observe(pod).deleted.Add(min(timeOf(pod, stopsIn), grace))); left > 0 {
			return left, nil
		}
		status := *pod.Status.DeepCopy()
		status.Phase = corev1.PodFailed
		setReady(&status, false)
		return 0, n.report(ctx, pod, status)
	}
	if *pod.DeletionGracePeriodSeconds == 0 {
		return 0, nil // only finalizers keep it
	}
	return 0, n.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// report writes a pod's status, if it is new.
func (n *Node) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	if finished(status) {
		n.forget(pod) // before anyone can see it, and start the next pod
	}
	pod.Status = status
	_, err := n.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// statusOf returns the status of a scheduled pod whose containers have met their fates.
func statusOf(pod *corev1.Pod, fates []Fate, started metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.StartTime = &started
	status.ContainerStatuses = nil
	restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	for i, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(container, fates[i], restarts, started))
	}
	all := func(holds func(corev1.ContainerStatus) bool) bool {
		return !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !holds(c) })
	}
	switch {
	case slices.Contains(fates, Missing):
		status.Phase = corev1.PodPending
	case !all(func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }):
		status.Phase = corev1.PodRunning
	case slices.Contains(fates, Crash):
		status.Phase = corev1.PodFailed
	default:
		status.Phase = corev1.PodSucceeded
	}
	setReady(&status, all(func(c corev1.ContainerStatus) bool { return c.Ready }))
	return status
}

func containerStatus(container corev1.Container, fate Fate, restarts bool, started metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	crashed := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: Output, StartedAt: started, FinishedAt: started}
	switch {
	case fate == Missing:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", container.Image)}
	case fate == Crash && restarts:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container"}
		status.LastTerminationState.Terminated = crashed
		status.RestartCount = 1
	case fate == Crash:
		status.State.Terminated = crashed
	case fate == Healthy && !restarts:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: started}
	default:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
		status.Ready = fate == Healthy
	}
	return status
}

func setReady(status *corev1.PodStatus, ready bool) {
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
		if !ready {
			condition.Status = corev1.ConditionFalse
			condition.Reason = "ContainersNotReady"
		}
		setCondition(status, condition)
	}
}

func setCondition(status *corev1.PodStatus, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if old := status.Conditions[i]; old.Status != condition.Status || old.Message != condition.Message {
		status.Conditions[i] = condition
	}
}
