package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	driver = "testkit.helmbot.dev"
	// selectedNode is how the scheduler tells a provisioner that a claim has its first consumer.
	selectedNode = "volume.kubernetes.io/selected-node"
	// provisionedBy tells the controller manager to leave a volume's deletion to its provisioner.
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

// provision makes a volume for a claim, which the controller manager then binds. A claim stays pending
// while the class that it names does not exist, or waits for a first consumer.
func (n *Node) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) (time.Duration, error) {
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return 0, nil
	}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID), Annotations: map[string]string{provisionedBy: driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: string(claim.UID)}},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
		},
	}
	if name := claim.Spec.StorageClassName; name != nil && *name != "" {
		class, err := n.client.StorageV1().StorageClasses().Get(ctx, *name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return time.Second, nil
		} else if err != nil {
			return 0, err
		}
		if *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer && claim.Annotations[selectedNode] == "" {
			return 0, nil
		}
		volume.Spec.StorageClassName = class.Name
		volume.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	}
	_, err := n.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return 0, nil
	}
	return 0, err
}

// reclaim deletes a provisioned volume whose claim is gone, if its policy says so.
func (n *Node) reclaim(ctx context.Context, volume *corev1.PersistentVolume) (time.Duration, error) {
	released := volume.Status.Phase == corev1.VolumeReleased && volume.DeletionTimestamp == nil
	if !released || volume.Annotations[provisionedBy] != driver || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return 0, nil
	}
	return 0, n.client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}

// claimsBound tells a pod's claims that they have a consumer, and reports whether all of them are bound.
func (n *Node) claimsBound(ctx context.Context, pod *corev1.Pod) (bool, error) {
	claims := n.client.CoreV1().PersistentVolumeClaims(pod.Namespace)
	bound := true
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := claims.Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
			bound = false
		}
		if claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] == "" {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, selectedNode, Name)
			if _, err := claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
				return false, err
			}
		}
	}
	return bound, nil
}
