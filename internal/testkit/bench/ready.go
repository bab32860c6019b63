package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// helmbotReadiness applies one release and waits for it. The time runs from just before the write
// of its Deployment's status to helmbot's exit, so it includes recording the release.
func helmbotReadiness(ctx context.Context, j job) (outcome, error) {
	j.wait = true
	defer func() { j.wait = false }()
	if err := j.write(j.changed); err != nil {
		return outcome{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var ready time.Time
	next, rolledOut := version(j.generation+1), make(chan error)
	go func() {
		var err error
		ready, err = j.rollOut(ctx, next)
		rolledOut <- err
	}()
	out, err := helmbotApply(ctx, j)
	if err != nil {
		cancel()
	}
	if err := errors.Join(err, <-rolledOut); err != nil {
		return out, err
	}
	if out.elapsed = out.ended.Sub(ready); out.elapsed < 0 {
		return out, errors.New("helmbot did not wait for the Deployment")
	}
	return out, nil
}

// rollOut plays the controller: once the first release's Deployment has the chart version, it
// makes it ready, after a pause that keeps out of step with any polling. It returns when it did so.
func (j job) rollOut(ctx context.Context, chartVersion string) (time.Time, error) {
	r := j.releases[0]
	deployments := j.rig.cluster.Client.AppsV1().Deployments(r.namespace)
	var d *appsv1.Deployment
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (_ bool, err error) {
		d, err = deployments.Get(ctx, r.name, metav1.GetOptions{})
		return err == nil && strings.HasSuffix(d.Labels["helm.sh/chart"], chartVersion), err
	})
	if err != nil {
		return time.Time{}, err
	}
	time.Sleep(time.Second + rand.N(time.Second))
	n := *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	ready := time.Now()
	_, err = deployments.UpdateStatus(ctx, d, metav1.UpdateOptions{})
	return ready, err
}
