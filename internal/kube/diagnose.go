package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxFacts limits a diagnosis, and maxNamed the pods that it names.
const (
	maxFacts = 12
	maxNamed = 3
)

// Patient is an object to diagnose, with what may be said of it.
type Patient struct {
	Live Live
	// Public reports whether a name or an image is public text.
	Public func(text string) bool
	// SecretPods is set if the pod template depends on a secret. A Deployment's pods then go unnamed,
	// because their names have a hash of the template.
	SecretPods bool
}

// Diagnose says, in public words, why an object is not ready or not gone. It reads the object's pods
// and, if thorough, their events. What it may not read, it leaves out.
func (c *Cluster) Diagnose(ctx context.Context, p Patient, thorough bool) []string {
	if !p.Live.Exists() {
		return nil
	}
	d := &diagnosis{Patient: p, object: p.Live.Reveal(), id: p.Live.id()}
	all, _ := c.podsOf(ctx, d.id, d.object)
	current := slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool { return !d.isCurrent(pod, all) })
	if p.Live.Terminating() {
		d.addFinalizers()
		return d.facts
	}
	d.addCount(current)
	d.addConditions()
	unready := slices.DeleteFunc(current, podDone)
	for _, pod := range unready {
		d.addPod(pod)
	}
	d.addStuckPod(all)
	if thorough {
		d.addEvents(c.warnings(ctx, d.id.Namespace), unready)
	}
	d.facts = d.facts[:min(len(d.facts), maxFacts)]
	d.addLogsCommand(unready)
	return d.facts
}

func (c *Cluster) warnings(ctx context.Context, namespace string) []corev1.Event {
	events, err := c.Typed.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning"})
	if err != nil {
		return nil
	}
	return events.Items
}

func podDone(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

type diagnosis struct {
	Patient
	object map[string]any
	id     ID
	facts  []string
}

func (d *diagnosis) say(format string, args ...any) {
	if fact := fmt.Sprintf(format, args...); !slices.Contains(d.facts, fact) {
		d.facts = append(d.facts, fact)
	}
}

var (
	replicaSetText = regexp.MustCompile(`(?i)replica ?set "[^"]*-([^"-]+)"`)
	// tokenText is how reasons and condition types are written. A secret does not pass for one by accident.
	tokenText     = regexp.MustCompile(`^(?:[A-Z]+[a-z]*)+$`)
	finalizerText = regexp.MustCompile(`^[a-z0-9.-]+\.[a-z]+(?:/[A-Za-z.-]+)?$|^(?:orphan|foregroundDeletion|kubernetes)$`)
	missingRef    = regexp.MustCompile(`(?i)\b(?:secret|configmap|serviceaccount|persistentvolumeclaim) "([^"]+)" not found`)
)

// isCurrent reports whether a pod is of the spec that was written, and not of an earlier one.
func (d *diagnosis) isCurrent(pod corev1.Pod, all []corev1.Pod) bool {
	switch {
	case pod.DeletionTimestamp != nil:
		return false
	case d.id.IsApp("StatefulSet"):
		return pod.Labels["controller-revision-hash"] == Text(d.object, "status", "updateRevision")
	case d.id.IsApp("DaemonSet"):
		return pod.Labels["pod-template-generation"] == Text(d.object, "metadata", "annotations", "deprecated.daemonset.template.generation")
	case d.id.IsApp("Deployment"):
		// The controller names the new ReplicaSet in a condition, which spares the permission to list them.
		for _, c := range Maps(d.object, "status", "conditions") {
			if m := replicaSetText.FindStringSubmatch(Text(c, "message")); m != nil && c["type"] == "Progressing" {
				return pod.Labels["pod-template-hash"] == m[1]
			}
		}
		return len(all) <= int(Number(d.object, "status", "updatedReplicas"))
	case d.id.IsJob():
		return slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return string(o.UID) == d.Live.UID() })
	}
	return true
}

func (d *diagnosis) addCount(current []corev1.Pod) {
	wanted := Number(d.object, "spec", "replicas")
	if d.id.IsApp("DaemonSet") {
		wanted = Number(d.object, "status", "desiredNumberScheduled")
	}
	if d.id.Group != "apps" || wanted == 0 {
		return
	}
	ready := len(slices.DeleteFunc(slices.Clone(current), func(pod corev1.Pod) bool { return !podDone(pod) }))
	d.say("new pods ready: %d of %d", ready, wanted)
}

func (d *diagnosis) addConditions() {
	for _, c := range Maps(d.object, "status", "conditions") {
		kind, holds := Text(c, "type"), Text(c, "status") == "True"
		bad := kind == "Failed" || kind == "ReplicaFailure" || kind == "Stalled"
		if good := slices.Contains([]string{"Ready", "Progressing", "Established", "NamesAccepted"}, kind); (bad && holds) || (good && !holds) {
			d.add(fmt.Sprintf("condition %s=%s", kind, map[bool]string{true: "True", false: "False"}[holds]), Text(c, "reason"), d.harmless(Text(c, "message")))
		}
	}
}

func (d *diagnosis) add(subject, reason, message string) {
	if tokenText.MatchString(reason) {
		subject += ": " + reason
	}
	if message != "" {
		subject += ": " + message
	}
	d.say("%s", subject)
}

// harmless returns the part of a message that is known to hold no secret. A message can quote what a
// container printed, or the options of a mount.
func (d *diagnosis) harmless(message string) string {
	if m := missingRef.FindStringSubmatch(message); m != nil && d.Public(m[1]) {
		return m[0]
	}
	_, denial := denialIn(message)
	return denial
}

func (d *diagnosis) addPod(pod corev1.Pod) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			message := d.harmless(c.Message)
			if strings.Contains(c.Message, "nodes are available") && !strings.Contains(c.Message, `"`) {
				message = c.Message // the scheduler counts nodes, and quotes nothing of the pod's
			}
			d.add("pod", c.Reason, message)
		}
	}
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		subject := "a container"
		if d.Public(c.Name) {
			subject = "container " + c.Name
		}
		if waiting := c.State.Waiting; waiting != nil {
			message := d.harmless(waiting.Message)
			publicImage := slices.ContainsFunc(specs, func(spec corev1.Container) bool { return spec.Name == c.Name && d.Public(spec.Image) })
			if publicImage && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, waiting.Reason) {
				message = waiting.Message
			}
			d.add(subject, waiting.Reason, message)
		}
		for _, ended := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
			if ended != nil && ended.ExitCode != 0 {
				d.add(subject, ended.Reason, "exit code "+strconv.Itoa(int(ended.ExitCode)))
			}
		}
	}
}

// addStuckPod tells of a StatefulSet that waits for a pod of an earlier, broken spec to become ready.
func (d *diagnosis) addStuckPod(all []corev1.Pod) {
	for _, pod := range all {
		if d.id.IsApp("StatefulSet") && d.Public(d.id.Name) && pod.DeletionTimestamp == nil && !d.isCurrent(pod, all) && !podDone(pod) {
			d.say("pod %s is stuck on an earlier spec, and Kubernetes will not replace it while it is not ready. "+
				"Delete the pod, which keeps its claims: kubectl delete pod -n %s %[1]s", pod.Name, pod.Namespace)
		}
	}
}

func (d *diagnosis) addEvents(events []corev1.Event, unready []corev1.Pod) {
	for _, event := range events {
		about := event.InvolvedObject
		ofPod := about.Kind == "Pod" && slices.ContainsFunc(unready, func(pod corev1.Pod) bool { return pod.Name == about.Name })
		ofObject := about.Kind == d.id.Kind && about.Name == d.id.Name
		repeats := slices.ContainsFunc(Maps(d.object, "status", "conditions"), func(c map[string]any) bool { return c["reason"] == event.Reason })
		if (ofPod || ofObject) && !repeats && tokenText.MatchString(event.Reason) {
			d.add("event", event.Reason, d.harmless(event.Message))
		}
	}
}

func (d *diagnosis) addFinalizers() {
	finalizers, _ := Map(d.object, "metadata")["finalizers"].([]any)
	for _, item := range finalizers {
		if name, _ := item.(string); finalizerText.MatchString(name) || d.Public(name) {
			d.say("it waits for the finalizer %s", name)
		} else {
			d.say("it waits for a finalizer")
		}
	}
}

func (d *diagnosis) addLogsCommand(unready []corev1.Pod) {
	if len(unready) == 0 || !d.Public(d.id.Name) {
		return
	}
	target := strings.ToLower(d.id.Kind) + "/" + d.id.Name
	if !d.SecretPods || !d.id.IsApp("Deployment") {
		var names []string
		for _, pod := range unready[:min(len(unready), maxNamed)] {
			names = append(names, pod.Name)
		}
		d.say("pods not ready: %s", strings.Join(names, ", "))
		target = names[0]
	}
	d.say("for the logs, run: kubectl logs -n %s %s --all-containers", d.id.Namespace, target)
}
