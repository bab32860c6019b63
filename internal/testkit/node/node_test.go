package node_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func setUp(t *testing.T) (*testkit.Cluster, string) {
	t.Parallel()
	c := testkit.Shared(t)
	return c, c.Namespace(t)
}

// until waits for an object to be in a state.
func until[T any](t *testing.T, get func(context.Context, string, metav1.GetOptions) (T, error), name string, holds func(T) bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		object, err := get(t.Context(), name, metav1.GetOptions{})
		return err == nil && holds(object)
	}, time.Minute, 20*time.Millisecond)
}

func template(image string, restart corev1.RestartPolicy) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "app"}},
		Spec:       corev1.PodSpec{RestartPolicy: restart, Containers: []corev1.Container{{Name: "app", Image: image}}},
	}
}

func TestJobsEndAsTheirPodsAreFated(t *testing.T) {
	c, namespace := setUp(t)
	jobs := c.Client.BatchV1().Jobs(namespace)
	for name, image := range map[string]string{"good": "crashplan:runs-100ms", "bad": "app:crash", "annotated": "app:healthy", "slow": "held"} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template(image, corev1.RestartPolicyNever)}}
		if name == "annotated" {
			job.Spec.Template.Annotations = map[string]string{node.FateAnnotation: "crash"}
		}
		_, err := jobs.Create(t.Context(), job, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	until(t, jobs.Get, "good", func(j *batchv1.Job) bool { return j.Status.Succeeded == 1 })
	until(t, jobs.Get, "bad", func(j *batchv1.Job) bool { return j.Status.Failed == 1 })
	until(t, jobs.Get, "annotated", func(j *batchv1.Job) bool { return j.Status.Failed == 1 })
	until(t, jobs.Get, "slow", func(j *batchv1.Job) bool { return j.Status.Active == 1 })
	c.Node.SetFate(namespace, "slow", node.Healthy)
	until(t, jobs.Get, "slow", func(j *batchv1.Job) bool { return j.Status.Succeeded == 1 })
}

func TestDaemonSetGetsAPod(t *testing.T) {
	c, namespace := setUp(t)
	sets, pod := c.Client.AppsV1().DaemonSets(namespace), template("app", corev1.RestartPolicyAlways)
	_, err := sets.Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	until(t, sets.Get, "app", func(d *appsv1.DaemonSet) bool { return d.Status.NumberAvailable == 1 })
}

func TestPodThatStopsSlowlyOverlapsTheNext(t *testing.T) {
	c, namespace := setUp(t)
	pods := c.Client.CoreV1().Pods(namespace)
	start := func(name, image string) {
		_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template(image, corev1.RestartPolicyNever).Spec}, metav1.CreateOptions{})
		require.NoError(t, err)
		until(t, pods.Get, name, func(p *corev1.Pod) bool { return p.Status.Phase != corev1.PodPending })
	}
	start("first", "held:stops-30s")
	require.NoError(t, pods.Delete(t.Context(), "first", metav1.DeleteOptions{}))
	start("second", "app")
	require.NoError(t, pods.Delete(t.Context(), "first", metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}))
	require.Eventually(t, func() bool {
		_, err := pods.Get(t.Context(), "first", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	}, time.Minute, 20*time.Millisecond)
	start("third", "app")

	runs := c.Node.Runs(namespace)
	require.Len(t, runs, 3)
	assert.True(t, runs[0].Overlaps(runs[1]))
	assert.False(t, runs[0].Overlaps(runs[2]))
	assert.False(t, runs[1].Overlaps(runs[2]))
}

func TestClaimWaitsForItsFirstConsumer(t *testing.T) {
	c, namespace := setUp(t)
	_, err := c.Client.StorageV1().StorageClasses().Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: namespace}, Provisioner: "example.com/disks", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	claims := c.Client.CoreV1().PersistentVolumeClaims(namespace)
	for _, name := range []string{"late", "early"} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}
		if name == "late" {
			claim.Spec.StorageClassName = &namespace
		}
		_, err := claims.Create(t.Context(), claim, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	bound := func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound }
	until(t, claims.Get, "early", bound)
	late, err := claims.Get(t.Context(), "late", metav1.GetOptions{})
	require.NoError(t, err)
	assert.False(t, bound(late))

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "user"}, Spec: template("app", corev1.RestartPolicyAlways).Spec}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "late"}}}}
	_, err = c.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	until(t, claims.Get, "late", bound)
	until(t, c.Client.CoreV1().Pods(namespace).Get, "user", func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
}
