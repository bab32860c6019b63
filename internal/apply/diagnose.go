package apply

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// quotable lists the reasons whose messages Kubernetes writes from an object's spec alone. Others can
// hold what a container printed, and so any secret that it was given.
var quotable = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError",
	"Unschedulable", "FailedScheduling", "FailedCreate", "FailedMount", "FailedAttachVolume",
	"ProvisioningFailed", "FailedBinding", "SyncLoadBalancerFailed",
	"MinimumReplicasUnavailable", "ProgressDeadlineExceeded", "BackoffLimitExceeded", "DeadlineExceeded",
}

// notReady returns a failure that says why an object is where it is.
func (e *executor) notReady(s plan.Step, what string) plan.Findings {
	code, subject := "not-ready", "it "
	if helm.IsHook(s.Content) {
		code, subject = "hook-failed", "the hook "
	}
	return plan.Findings{s.Finding(code, "%s", strings.Join(append([]string{subject + what}, e.diagnose(s)...), "\n"))}
}

// diagnosis collects facts about one object. It names no pod: the name has a hash of the pod's spec.
type diagnosis struct {
	sensitive bool
	facts     []string
}

func (d *diagnosis) add(subject, reason, message string) {
	fact := subject + ": " + reason
	// The scheduler counts nodes, and quotes nothing of the pod's.
	scheduling := reason == "Unschedulable" || reason == "FailedScheduling"
	if message != "" && slices.Contains(quotable, reason) && (!d.sensitive || scheduling && strings.Contains(message, "nodes are available")) {
		fact += ": " + message
	}
	if !slices.Contains(d.facts, fact) {
		d.facts = append(d.facts, fact)
	}
}

// diagnose gives what it can read of an object's conditions, pods and events.
func (e *executor) diagnose(s plan.Step) []string {
	live, _ := e.cluster.Live(e.ctx, s.Object)
	if live == nil {
		return nil
	}
	d := &diagnosis{sensitive: s.Sensitive}
	spec, status := kube.Map(live, "spec"), kube.Map(live, "status")
	if _, scaled := spec["replicas"]; scaled {
		d.facts = append(d.facts, fmt.Sprintf("%d of %s ready", number(status, "readyReplicas"), plural(int(number(spec, "replicas")), "pod")))
	}
	for _, c := range conditions(live) {
		kind, holds := kube.Text(c, "type"), kube.Text(c, "status") == "True"
		if bad := strings.Contains(kind, "Fail"); holds == bad {
			d.add("condition "+kind+"="+kube.Text(c, "status"), kube.Text(c, "reason"), kube.Text(c, "message"))
		}
	}
	involved := []string{s.Kind + "/" + s.Name}
	for _, pod := range e.podsOf(s, live) {
		d.addPod(pod)
		involved = append(involved, "Pod/"+pod.Name)
	}
	events, err := e.cluster.Typed.CoreV1().Events(s.Namespace).List(e.ctx, metav1.ListOptions{FieldSelector: "type=Warning"})
	if err == nil {
		for _, event := range events.Items {
			if slices.Contains(involved, event.InvolvedObject.Kind+"/"+event.InvolvedObject.Name) {
				d.add("event", event.Reason, event.Message)
			}
		}
	}
	return d.facts[:min(len(d.facts), maxDiagnosed)]
}

func (e *executor) podsOf(s plan.Step, live map[string]any) []corev1.Pod {
	selector := labels.Set{}
	for key, value := range kube.Map(live, "spec", "selector", "matchLabels") {
		selector[key] = fmt.Sprint(value)
	}
	options := metav1.ListOptions{LabelSelector: selector.String()}
	if s.Is("Pod") {
		options.FieldSelector = "metadata.name=" + s.Name
	} else if len(selector) == 0 {
		return nil
	}
	pods, err := e.cluster.Typed.CoreV1().Pods(s.Namespace).List(e.ctx, options)
	if err != nil {
		return nil
	}
	return pods.Items
}

func (d *diagnosis) addPod(pod corev1.Pod) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			d.add("pod", c.Reason, c.Message)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		subject := "container " + c.Name
		if d.sensitive {
			subject = "a container"
		}
		if waiting := c.State.Waiting; waiting != nil {
			d.add(subject, waiting.Reason, waiting.Message)
		}
		for _, ended := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
			if ended != nil && ended.ExitCode != 0 {
				d.add(subject, ended.Reason+", exit code "+strconv.Itoa(int(ended.ExitCode)), "")
			}
		}
	}
}

func conditions(live map[string]any) []map[string]any {
	list, _ := kube.Map(live, "status")["conditions"].([]any)
	found := make([]map[string]any, len(list))
	for i, item := range list {
		found[i], _ = item.(map[string]any)
	}
	return found
}

func hasCondition(live map[string]any, kind string) bool {
	return slices.ContainsFunc(conditions(live), func(c map[string]any) bool { return c["type"] == kind && c["status"] == "True" })
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
