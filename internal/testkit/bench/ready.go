package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/node"
)

// readinessFleet has a cluster of its own, with controllers. On the main one, their rollouts of
// other fleets would take processor time from the tools that are being timed.
func (c catalog) readinessFleet(ctx context.Context) (*fleet, error) {
	own := &rig{}
	c.cleanups = append(c.cleanups, own.stop)
	if err := own.start(testkit.StartCluster); err != nil {
		return nil, err
	}
	return own.newFleet(ctx, "readiness", newChart("web", 15))
}

// helmbotReadiness applies one release and waits for it. The time runs from when a watch shows its
// Deployment ready to helmbot's exit, so it includes recording the release.
func helmbotReadiness(ctx context.Context, j job) (outcome, error) {
	j.rig.cluster.Node.SetFate(j.releases[0].namespace, j.releases[0].name, node.Held)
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

// rollOut lets the first release's pods become ready once its Deployment has the chart version, after a
// pause that keeps out of step with any polling. It returns when it saw the rollout complete.
func (j job) rollOut(ctx context.Context, chartVersion string) (time.Time, error) {
	r := j.releases[0]
	changes, err := j.rig.cluster.Client.AppsV1().Deployments(r.namespace).Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: r.name}))
	if err != nil {
		return time.Time{}, err
	}
	defer changes.Stop()
	release := sync.OnceFunc(func() {
		time.Sleep(time.Second + rand.N(time.Second))
		j.rig.cluster.Node.SetFate(r.namespace, r.name, node.Healthy)
	})
	for change := range changes.ResultChan() {
		d, isDeployment := change.Object.(*appsv1.Deployment)
		if !isDeployment || !strings.HasSuffix(d.Labels["helm.sh/chart"], chartVersion) {
			continue
		}
		release()
		want, status := *d.Spec.Replicas, d.Status
		if status.ObservedGeneration == d.Generation && status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want {
			return time.Now(), nil
		}
	}
	return time.Time{}, errors.New("the Deployment did not become ready")
}
