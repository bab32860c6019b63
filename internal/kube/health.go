package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Health is how far an object is with what its spec asks.
type Health int

// The states of an object.
const (
	Progressing Health = iota
	Ready
	// Failed means that waiting longer will not help.
	Failed
)

func readyIf(ready bool) Health {
	if ready {
		return Ready
	}
	return Progressing
}

// HasHealth reports whether objects of a kind can be anything but ready once they are written.
func HasHealth(o Object) bool {
	return !o.BuiltIn() || o.RunsToCompletion() || o.IsCRD() || o.IsApp("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet") ||
		o.Is("ReplicationController") || o.Is("PersistentVolumeClaim") || (o.Is("Service") && Text(o.Content, "spec", "type") == "LoadBalancer")
}

// Health judges an object by kstatus, as Helm 4 and Flux do, except where kstatus passes what has not
// started or waits for what will not happen.
func (l Live) Health() Health {
	object, id := l.Reveal(), l.id()
	observed := Number(object, "status", "observedGeneration") >= Number(object, "metadata", "generation")
	onDelete := Text(object, "spec", "updateStrategy", "type") == "OnDelete"
	switch {
	case id.IsJob():
		return l.Completion()
	case id.Is("Pod") && hasCondition(object, "Ready"):
		return Ready
	case id.Is("Pod"):
		return l.Completion()
	case id.IsApp("Deployment"):
		return rollout(object, observed)
	case id.IsApp("DaemonSet") && onDelete:
		first := Number(object, "metadata", "generation") == 1
		return readyIf(observed && (!first || Number(object, "status", "numberReady") >= Number(object, "status", "desiredNumberScheduled")))
	case id.IsApp("StatefulSet") && onDelete && Text(object, "status", "currentRevision") != Text(object, "status", "updateRevision"):
		return readyIf(observed) // its pods keep the old spec until someone deletes them
	case id.IsApp("StatefulSet") && onDelete, id.Is("ReplicationController"):
		return readyIf(observed && Number(object, "status", "readyReplicas") >= Number(object, "spec", "replicas"))
	case id.Is("Service"):
		return readyIf(Text(object, "spec", "type") != "LoadBalancer" ||
			len(Maps(object, "status", "loadBalancer", "ingress")) > 0 || len(Maps(object, "spec", "externalIPs")) > 0)
	case id.IsCRD():
		return readyIf(hasCondition(object, "Established"))
	case speaksOfAnOlderSpec(object):
		return Progressing
	}
	verdict, err := kstatus.Compute(&unstructured.Unstructured{Object: object})
	switch {
	case err != nil: // a status in a form of its own says nothing either way
		return Ready
	case verdict.Status == kstatus.FailedStatus:
		return Failed
	}
	return readyIf(verdict.Status == kstatus.CurrentStatus)
}

// Completion tells whether a Job or a Pod has finished, and how.
func (l Live) Completion() Health {
	object := l.Reveal()
	phase := Text(object, "status", "phase")
	if phase == "Failed" || hasCondition(object, "Failed") {
		return Failed
	}
	return readyIf(phase == "Succeeded" || hasCondition(object, "Complete"))
}

// rollout is the rule of `kubectl rollout status`.
func rollout(deployment map[string]any, observed bool) Health {
	if Map(deployment, "spec")["paused"] == true {
		return Ready
	}
	status := Map(deployment, "status")
	updated := Number(status, "updatedReplicas")
	if observed && updated >= Number(deployment, "spec", "replicas") && Number(status, "replicas") <= updated && Number(status, "availableReplicas") >= updated {
		return Ready
	}
	if observed && passedDeadline(deployment) != nil {
		return Failed
	}
	return Progressing
}

// passedDeadline returns the condition that says that a Deployment has passed its progress deadline, or nil.
func passedDeadline(deployment map[string]any) map[string]any {
	for _, c := range Maps(deployment, "status", "conditions") {
		if c["reason"] == "ProgressDeadlineExceeded" {
			return c
		}
	}
	return nil
}

// HealthSince is Health for an object that a write left as written. A failure that it reported even then is
// that of an earlier attempt: a controller keeps saying so until it has made progress.
func (l Live) HealthSince(written Live) Health {
	health := l.Health()
	if health == Failed && !l.id().RunsToCompletion() && reflect.DeepEqual(l.failure(), written.failure()) {
		return Progressing
	}
	return health
}

// failure returns the conditions in which a controller has given up on an object.
func (l Live) failure() []map[string]any {
	if c := passedDeadline(l.Reveal()); c != nil {
		return []map[string]any{c}
	}
	return slices.DeleteFunc(Maps(l.Reveal(), "status", "conditions"), func(c map[string]any) bool { return c["type"] != "Stalled" || c["status"] != "True" })
}

// speaksOfAnOlderSpec reports whether an object's Ready condition names a generation before its own.
func speaksOfAnOlderSpec(object map[string]any) bool {
	return slices.ContainsFunc(Maps(object, "status", "conditions"), func(c map[string]any) bool {
		seen := Number(c, "observedGeneration")
		return c["type"] == "Ready" && seen > 0 && seen < Number(object, "metadata", "generation")
	})
}

func hasCondition(object map[string]any, kind string) bool {
	return slices.ContainsFunc(Maps(object, "status", "conditions"), func(c map[string]any) bool { return c["type"] == kind && c["status"] == "True" })
}

// WaitsForConsumer reports whether an object is a claim that is bound only when a pod uses it. The
// wait for that pod's workload, if there is one, covers the claim.
func (c *Cluster) WaitsForConsumer(ctx context.Context, l Live) bool {
	name := Text(l.Reveal(), "spec", "storageClassName")
	if !l.id().Is("PersistentVolumeClaim") || name == "" || Text(l.Reveal(), "spec", "volumeName") != "" {
		return false
	}
	class, err := c.Typed.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		return class.VolumeBindingMode != nil && *class.VolumeBindingMode == "WaitForFirstConsumer"
	}
	// Credentials that are limited to a namespace cannot read the class, but the controller says it in an event.
	for range 5 {
		events, err := c.Typed.CoreV1().Events(l.meta("namespace")).List(ctx, metav1.ListOptions{
			FieldSelector: fmt.Sprintf("involvedObject.uid=%s,reason=WaitForFirstConsumer", l.UID()),
		})
		if err != nil || len(events.Items) > 0 || Sleep(ctx, pollEvery) != nil {
			return err == nil && len(events.Items) > 0
		}
	}
	return false
}
