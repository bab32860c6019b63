package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/testkit"
)

func TestHealth(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}, "
		onDelete   = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, updateStrategy: {type: OnDelete}}, "
		deadline   = "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"
		custom     = "apiVersion: example.com/v1, kind: Widget, "
	)
	for text, want := range map[string]Health{
		deployment + "status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}": Ready,
		deployment + "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}": Progressing,
		deployment + "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}": Progressing,
		deployment + "status: {observedGeneration: 2, " + deadline + "}":                                      Failed,
		deployment + "status: {observedGeneration: 1, " + deadline + "}":                                      Progressing,
		"apiVersion: apps/v1, kind: Deployment, spec: {paused: true}":                                         Ready,
		onDelete + "status: {observedGeneration: 2, currentRevision: a, updateRevision: a}":                   Progressing,
		onDelete + "status: {observedGeneration: 2, currentRevision: a, updateRevision: a, readyReplicas: 1}": Ready,
		onDelete + "status: {observedGeneration: 2, currentRevision: a, updateRevision: b}":                   Ready,
		"apiVersion: apps/v1, kind: DaemonSet, spec: {updateStrategy: {type: OnDelete}}, status: {}":          Progressing,
		"apiVersion: batch/v1, kind: Job, status: {startTime: now, active: 1}":                                Progressing,
		"apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}":             Failed,
		"apiVersion: v1, kind: Pod, status: {phase: Failed}":                                                  Failed,
		"apiVersion: v1, kind: Pod, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}":    Ready,
		"apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}":                      Progressing,
		"apiVersion: v1, kind: Service, spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{}]}}":  Ready,
		"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}":                               Progressing,
		"apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {}":                     Progressing,
		custom + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}":               Progressing,
		custom + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}":               Ready,
		custom + "spec: {}":                                                Ready,
		custom + "status: {observedGeneration: 1}":                         Progressing,
		custom + "status: {conditions: [{type: Ready, status: 'False'}]}":  Progressing,
		custom + "status: {conditions: [{type: Stalled, status: 'True'}]}": Failed,
		custom + "status: {conditions: of its own}":                        Ready,
	} {
		object := testkit.Object(t, "{metadata: {generation: 2}, "+text+"}")
		kind := schema.FromAPIVersionAndKind(Text(object, "apiVersion"), Text(object, "kind"))
		assert.Equal(t, want, liveOf(Resource{GroupVersionKind: kind}, object).Health(), text)
	}
}
