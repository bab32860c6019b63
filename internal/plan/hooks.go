package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

var knownHookEvents = []string{
	"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete",
	"pre-rollback", "post-rollback", "test", "test-success",
}

// firing returns the events of a hook that occur in this operation.
func (w *work) firing(hook Step) []string {
	operation := "upgrade"
	if w.out.Action == Uninstall {
		operation = "delete"
	} else if w.fresh {
		operation = "install"
	}
	if w.release.DisableHooks || unknownEvent(hook) != "" {
		return nil
	}
	return slices.DeleteFunc(helm.HookEvents(hook.Content), func(event string) bool { return !strings.HasSuffix(event, "-"+operation) })
}

func (w *work) runs(hook Step) bool { return len(w.firing(hook)) > 0 }

func unknownEvent(hook Step) string {
	for _, event := range helm.HookEvents(hook.Content) {
		if !slices.Contains(knownHookEvents, event) {
			return event
		}
	}
	return ""
}

// planHooks compares hooks with the stored ones, and checks those that will run as creates.
func (w *work) planHooks(ctx context.Context, hooks []wantedObject) {
	for _, result := range Each(hooks, func(hook wantedObject) outcome { return w.planHook(ctx, hook) }) {
		w.take(result)
	}
	for _, past := range w.base.order {
		if past.slot.hook && !past.private && !slices.ContainsFunc(hooks, func(h wantedObject) bool { return h.slot == past.slot }) {
			entry := past.entry(Keep)
			entry.Hook, entry.HookEvents, entry.Note = true, helm.HookEvents(past.Content), "the chart no longer has this hook; Helm does not delete what it left"
			w.out.Objects = append(w.out.Objects, entry)
		}
	}
}

func (w *work) planHook(ctx context.Context, hook wantedObject) outcome {
	if event := unknownEvent(hook.Step); event != "" {
		return outcome{warnings: Findings{hook.Finding("unknown-hook", "Helm knows no hook event %q, and leaves the object out", event)}}
	}
	entry := with(hook.entry(Create), diff.Created(hook.public))
	if past := w.base.objects[hook.slot]; past != nil && !past.private {
		entry = with(hook.entry(Update), diff.Compare(diff.Comparison{
			Before: past.public.Object, After: hook.Content, Old: past.public, New: hook.public, HideOld: past.unknown,
		})...)
	}
	if !w.runs(hook.Step) {
		// A hook that does not run is not rendered anew in the cluster, so its random values are no change.
		if past := w.base.objects[hook.slot]; entry.Diff == "" || past != nil && diff.Equal(past.public.Object, hook.Content) {
			return outcome{}
		}
		return w.hookOutcome(hook.Step, entry)
	}
	return w.planRunningHook(ctx, hook, entry)
}

func (w *work) planRunningHook(ctx context.Context, hook wantedObject, entry Object) outcome {
	c := &objectCheck{w: w, rules: w.release, step: hook.Step, outcome: outcome{slot: hook.slot}, note: w.waitsOn(hook.Step)}
	if !hook.Served() {
		c.errors = Findings{w.unserved(hook.Step)}
	} else if c.note == "" {
		c.checkHook(ctx)
	}
	entry.ServerChecked, entry.Note = c.note == "" && len(c.errors) == 0, c.note
	result := w.hookOutcome(hook.Step, entry)
	result.slot, result.errors, result.warnings = hook.slot, c.errors, c.warnings
	if entry.ServerChecked {
		result.sent = hook.Content
	}
	if hook.Is("Secret") && entry.Action == Update {
		c.noteRegenerated()
		result.warnings, result.consequences = c.warnings, append(result.consequences, c.consequences...)
	}
	return result
}

func (c *objectCheck) checkHook(ctx context.Context) {
	write := kube.Write{Wanted: c.step.Object}
	answer, err := c.w.sendHook(ctx, c.step)
	if findings, blocked := errors.AsType[Findings](err); blocked {
		c.errors = findings
		return
	}
	c.judge(ctx, write, answer, err)
}

// sendHook dry-runs a hook's creation. An earlier copy is in the way only if nothing deletes it first.
func (w *work) sendHook(ctx context.Context, hook Step) (answer kube.Answer, err error) {
	err = kube.Retry(ctx, func() (err error) {
		answer, err = w.site.Cluster.Send(kube.DryRun(ctx), kube.Write{Wanted: hook.Object})
		return err
	})
	if err == nil || kube.Explain(err)[0].Code != kube.CodeExists {
		return answer, err
	}
	switch leftBehind := w.base.LeftBehind(hook.ID); {
	case hook.IsCRD(), leftBehind && w.fresh:
		return answer, nil
	case helm.HookReplaces(hook.Content), leftBehind:
		return answer, hook.protect(w.release, "Helm deletes the hook before it creates it again, which").Err()
	}
	return answer, Findings{hook.Finding(kube.CodeExists,
		"the hook exists already, and its helm.sh/hook-delete-policy lacks before-hook-creation; delete it, or add that policy")}
}

// LeftBehind reports whether a hook's object may be left from a revision that did not finish.
// The apply then replaces it, whatever its delete policy.
func (b *Baseline) LeftBehind(id kube.ID) bool {
	return !b.settled && b.objects[slot{ID: id, hook: true}] != nil
}

func (w *work) hookOutcome(hook Step, entry Object) outcome {
	firing := w.firing(hook)
	entry.Hook, entry.HookEvents, entry.Runs = true, helm.HookEvents(hook.Content), len(firing) > 0
	result := outcome{objects: []Object{entry}}
	if entry.Runs {
		result.consequences = Findings{hook.consequence(CodeHook, "runs hook %s ("+strings.Join(firing, ", ")+")")}
	}
	return result
}
