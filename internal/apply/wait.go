package apply

import (
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

const (
	pollEvery   = 150 * time.Millisecond
	reportEvery = 10 * time.Second
	// maxDiagnosed is how many of the objects that are not ready get their pods and events looked into.
	maxDiagnosed = 10
)

var errFailed = errors.New("failed")

// awaitedKinds are the kinds that Helm has a readiness rule for. Jobs are awaited on request.
var awaitedKinds = []string{
	"Pod", "Deployment", "PersistentVolumeClaim", "Service", "DaemonSet", "StatefulSet", "ReplicationController", "ReplicaSet",
}

// AwaitReady implements helm.Objects.
func (e *executor) AwaitReady(objects []kube.Object, jobs bool, timeout time.Duration) error {
	var steps []plan.Step
	for _, o := range objects {
		// Only a load balancer has anything to wait for once a Service is accepted.
		settled := o.Is("Service") && kube.Text(o.Content, "spec", "type") != "LoadBalancer"
		if (o.Group == "" || o.Group == "apps") && slices.Contains(awaitedKinds, o.Kind) && !settled || jobs && isJob(o.ID) {
			steps = append(steps, e.step(o))
		}
	}
	return e.await(steps, timeout, "become ready", e.ready)
}

func (e *executor) ready(s plan.Step) (bool, error) {
	if s.Kind != "Deployment" && !isJob(s.ID) {
		return helm.Ready(e.ctx, e.cluster, s.Object)
	}
	live, err := e.cluster.Live(e.ctx, s.Object)
	switch {
	case err != nil:
		return false, err
	case isJob(s.ID) && hasCondition(live, "Failed"):
		return false, errFailed
	case isJob(s.ID):
		return live == nil || hasCondition(live, "Complete"), nil
	}
	return rolledOut(live), nil
}

// rolledOut is the rule of `kubectl rollout status`. Helm's own lets maxUnavailable pods stay unready,
// so it passes a Deployment of one replica whose only pod never starts.
func rolledOut(deployment map[string]any) bool {
	spec, status := kube.Map(deployment, "spec"), kube.Map(deployment, "status")
	if spec["paused"] == true {
		return true
	}
	updated := number(status, "updatedReplicas")
	return deployment != nil && number(status, "observedGeneration") >= number(kube.Map(deployment, "metadata"), "generation") &&
		updated >= number(spec, "replicas") && number(status, "replicas") <= updated && number(status, "availableReplicas") >= updated
}

func number(fields map[string]any, key string) int64 {
	n, _ := fields[key].(int64)
	return n
}

// AwaitDeleted implements helm.Objects.
func (e *executor) AwaitDeleted(timeout time.Duration) error {
	deleted := e.deleted
	e.deleted = nil
	return e.await(deleted, timeout, "go away", func(s plan.Step) (bool, error) {
		live, err := e.cluster.Live(e.ctx, s.Object)
		return live == nil && err == nil, err
	})
}

// await polls until every object is done. All must be, so between full rounds it asks about the first
// only: a release costs the API server the same however many objects it waits for.
func (e *executor) await(pending []plan.Step, timeout time.Duration, goal string, done func(plan.Step) (bool, error)) error {
	start := time.Now()
	var lastRound time.Time
	for len(pending) > 0 {
		expired := time.Since(start) > timeout
		report := time.Since(lastRound) > reportEvery
		asked := 1
		if report || expired {
			asked, lastRound = len(pending), time.Now()
		}
		left, err := e.poll(pending[:asked], done)
		if err == nil && len(left) == 0 && asked < len(pending) {
			left, err = e.poll(pending[asked:], done)
			asked = len(pending)
		}
		if pending = append(left, pending[asked:]...); err != nil || len(pending) == 0 {
			return err
		}
		if expired {
			return e.timedOut(pending, "did not "+goal+" within "+timeout.String())
		}
		if report {
			e.reportWait(pending, goal, time.Since(start))
		}
		if err := kube.Sleep(e.ctx, pollEvery); err != nil {
			return e.fail(pending[0].Explain(err))
		}
	}
	return nil
}

// poll returns the objects that are not done.
func (e *executor) poll(steps []plan.Step, done func(plan.Step) (bool, error)) ([]plan.Step, error) {
	type answer struct {
		done bool
		err  error
	}
	var left []plan.Step
	for i, a := range plan.Each(steps, func(s plan.Step) (a answer) {
		a.done, a.err = done(s)
		return a
	}) {
		switch {
		case errors.Is(a.err, errFailed):
			return nil, e.fail(e.notReady(steps[i], "failed"))
		case a.err != nil && !kube.Transient(a.err) && !apierrors.IsNotFound(a.err):
			return nil, e.fail(steps[i].Explain(a.err))
		case !a.done:
			left = append(left, steps[i])
		}
	}
	return left, nil
}

func (e *executor) reportWait(pending []plan.Step, goal string, waited time.Duration) {
	message := "waiting for " + pending[0].Label
	if len(pending) > 1 {
		message += " and " + plural(len(pending)-1, "more object")
	}
	message += " to " + goal
	if waited >= reportEvery { // by now there is something to tell
		if facts := e.diagnose(pending[0]); len(facts) > 0 {
			message += ": " + strings.Join(facts, "; ")
		}
	}
	e.progress("%s", message)
}

func (e *executor) timedOut(pending []plan.Step, what string) error {
	var findings []plan.Findings
	for i, s := range pending {
		if i < maxDiagnosed {
			findings = append(findings, e.notReady(s, what))
		} else {
			findings = append(findings, plan.Findings{s.Finding("not-ready", "it %s", what)})
		}
	}
	return e.fail(findings...)
}
