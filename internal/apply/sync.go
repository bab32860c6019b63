package apply

import (
	"iter"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// Sync implements helm.Objects. Objects of one kind are written at once, and kinds in Helm's order.
func (e *executor) Sync(from []*helm.Revision, to *helm.Revision) (map[kube.ID]bool, error) {
	if err := e.baselines(from, to); err != nil {
		return nil, e.fail(plan.FindingsOf(err))
	}
	writes, removals := plan.Transition(e.from, e.to, e.shared)
	if to == nil {
		e.to = e.from // for its hooks
	}
	if err := e.write(writes); err != nil {
		return e.created, err
	}
	for batch := range byKind(removals) {
		if err := e.fail(plan.Each(batch, e.remove)...); err != nil {
			return e.created, err
		}
	}
	return e.created, nil
}

func byKind(steps []plan.Step) iter.Seq[[]plan.Step] {
	return func(yield func([]plan.Step) bool) {
		for len(steps) > 0 {
			end := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Kind != steps[0].Kind })
			if end < 0 {
				end = len(steps)
			}
			if !yield(steps[:end]) {
				return
			}
			steps = steps[end:]
		}
	}
}

func (e *executor) write(steps []plan.Step) error {
	steps = plan.Each(steps, func(s plan.Step) plan.Step { return s.Read(e.ctx, e.cluster) })
	for batch := range byKind(steps) {
		err := e.fail(plan.Each(batch, e.take)...)
		if err == nil && batch[0].IsCRD() {
			err = e.awaitServed(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) take(s plan.Step) plan.Findings {
	answer, created, err := s.Take(e.ctx, e.cluster, e.release)
	e.mu.Lock()
	if created {
		e.created[s.ID] = true
	} else if s.New() && !e.created[s.ID] {
		e.adopted[s.ID] = true
	}
	e.mu.Unlock()
	// An API server goes on with a CRD's old schema for a moment, and drops the fields that are new.
	for try := 0; err == nil && len(s.Dropped(e.release, answer)) > 0 && try < 10 && kube.Sleep(e.ctx, pollEvery) == nil; try++ {
		answer, _, err = s.Read(e.ctx, e.cluster).Take(e.ctx, e.cluster, e.release)
	}
	if err != nil {
		return s.Explain(err)
	}
	return s.Dropped(e.release, answer)
}

const (
	crdTimeout = time.Minute
	// crdSettle is time for the API server to take up a changed schema, which nothing announces.
	crdSettle = 100 * time.Millisecond
)

// awaitServed waits until discovery lists the kinds that CRDs define.
func (e *executor) awaitServed(crds []plan.Step) error {
	for deadline := time.Now().Add(crdTimeout); ; {
		if err := kube.Sleep(e.ctx, crdSettle); err != nil {
			return e.fail(crds[0].Explain(err))
		}
		e.cluster.Rediscover()
		catalog, err := e.catalog()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(crds, func(crd plan.Step) bool {
			return slices.ContainsFunc(kube.Defines(crd.Object), func(r kube.Resource) bool {
				_, served := catalog.Find(r.GroupVersionKind)
				return !served
			})
		})
		if i < 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return e.fail(e.notReady(crds[i], "is not served after "+crdTimeout.String()))
		}
	}
}

// remove deletes an object that the release no longer wants, unless it is to be kept.
func (e *executor) remove(s plan.Step) plan.Findings {
	live, err := e.cluster.Live(e.ctx, s.Object)
	if err != nil {
		return s.Explain(err)
	}
	verdict, protected := s.Removal(e.release, live)
	if verdict.Action != plan.Delete {
		return nil
	}
	// Only an undo gets here with such an object: the plan has refused any other deletion of one.
	if e.adopted[s.ID] || protected != nil && !e.created[s.ID] {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.warnings = append(e.warnings, s.Finding("kept", "it was there before this run, and is left in the cluster"))
		return nil
	}
	return e.delete(s)
}

func (e *executor) delete(s plan.Step) plan.Findings {
	if err := e.cluster.Delete(e.ctx, s.Object); err != nil {
		return s.Explain(err)
	}
	if s.IsCRD() {
		e.cluster.Rediscover()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.deleted = append(e.deleted, s)
	return nil
}

// Delete implements helm.Objects.
func (e *executor) Delete(objects []kube.Object) error {
	e.deleted = nil
	return e.fail(plan.Each(objects, func(o kube.Object) plan.Findings {
		if s := e.step(o); s.Name != "" {
			return e.delete(s)
		}
		return nil
	})...)
}

// step returns an object that Helm asks about with its public name, and under the name that it has.
func (e *executor) step(o kube.Object) plan.Step {
	s := e.to.Step(o)
	if o.Name == "" {
		s.Name = e.generated[o.ID]
	}
	return s
}
