package apply

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// CreateHook implements helm.Objects.
func (e *executor) CreateHook(hook kube.Object) error {
	s := e.to.Step(hook)
	e.progress("running hook %s", s.Label)
	retried, err := e.createHook(s)
	switch {
	case !apierrors.IsAlreadyExists(err):
	case retried, hook.IsCRD(): // made by a try whose answer was lost; Helm never deletes a CRD
		err = nil
	case e.from.LeftBehind(hook.ID):
		if err := e.Delete([]kube.Object{hook}); err != nil {
			return err
		}
		if err := e.AwaitDeleted(e.release.Timeout); err != nil {
			return err
		}
		_, err = e.createHook(s)
	}
	if err == nil && hook.IsCRD() {
		return e.awaitServed([]plan.Step{s})
	}
	return e.fail(s.Explain(err))
}

func (e *executor) createHook(s plan.Step) (retried bool, err error) {
	tries := 0
	err = kube.Retry(e.ctx, func() error {
		tries++
		answer, err := e.cluster.Send(e.ctx, kube.Write{Wanted: s.Object})
		if s.Name == "" {
			e.generated[s.ID] = kube.Text(answer.Object, "metadata", "name")
		}
		return err
	})
	return tries > 1 && !e.from.LeftBehind(s.ID), err
}

// AwaitHook implements helm.Objects.
func (e *executor) AwaitHook(hook kube.Object, timeout time.Duration) error {
	if !isJob(hook.ID) && !hook.Is("Pod") {
		return nil
	}
	return e.await([]plan.Step{e.step(hook)}, timeout, "finish", func(s plan.Step) (bool, error) {
		live, err := e.cluster.Live(e.ctx, s.Object)
		if err != nil || live == nil { // one that is gone has finished, as Helm has it
			return err == nil, err
		}
		phase := kube.Text(live, "status", "phase")
		if phase == "Failed" || hasCondition(live, "Failed") {
			return false, errFailed
		}
		return phase == "Succeeded" || hasCondition(live, "Complete"), nil
	})
}

func isJob(id kube.ID) bool { return id.Group == "batch" && id.Kind == "Job" }
