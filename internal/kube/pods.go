package kube

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// podsOf returns the pods of a workload or a Job, or a Pod itself, sorted by name. It finds those of a
// Job by its name, so that it finds them also when the Job is gone.
func (c *Cluster) podsOf(ctx context.Context, id ID, content map[string]any) ([]corev1.Pod, error) {
	var options metav1.ListOptions
	switch {
	case id.Is("Pod"):
		options.FieldSelector = "metadata.name=" + id.Name
	case id.IsJob():
		options.LabelSelector = "job-name=" + id.Name
	case id.Group == "apps":
		var selector metav1.LabelSelector
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(Map(content, "spec", "selector"), &selector); err != nil {
			return nil, err
		}
		options.LabelSelector = metav1.FormatLabelSelector(&selector)
	default:
		return nil, nil
	}
	var list *corev1.PodList
	err := Retry(ctx, func(ctx context.Context) (err error) {
		list, err = c.Typed.CoreV1().Pods(id.Namespace).List(ctx, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, nil
}

// Activity is what the pods of a Job, or a Pod, are doing.
type Activity struct {
	// Unfinished is set if a pod may yet run, or is terminating; Running, if a container runs now.
	Unfinished, Running bool
}

// Activity looks at the pods of a Job or a Pod, which need not exist any more.
func (c *Cluster) Activity(ctx context.Context, id ID) (Activity, error) {
	all, err := c.podsOf(ctx, id, nil)
	var a Activity
	for _, pod := range all {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		a.Unfinished = true
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			a.Running = a.Running || container.State.Running != nil
		}
	}
	return a, err
}

// maxLog is how much of one container's log is copied.
const maxLog = 1 << 20

// CopyLogs writes the logs of a Job's pods, or of a Pod. They can hold secrets, so to must be a terminal.
func (c *Cluster) CopyLogs(ctx context.Context, l Live, to io.Writer) error {
	all, err := c.podsOf(ctx, l.id(), l.Reveal())
	for _, pod := range all {
		for _, container := range pod.Spec.Containers {
			text, err := c.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
				Container: container.Name, LimitBytes: new(int64(maxLog)),
			}).DoRaw(ctx)
			if err != nil {
				return Failure("read the hook's log", err)
			}
			fmt.Fprintf(to, "Log of pod %s, container %s:\n%s\n", pod.Name, container.Name, text)
		}
	}
	return Failure("list the hook's pods", err)
}
