package transition

import (
	"slices"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// Operation is what a sequence does to its release. Its text is the one in the names of hook events.
type Operation string

// The operations on a release.
const (
	Install   Operation = "install"
	Upgrade   Operation = "upgrade"
	Rollback  Operation = "rollback"
	Uninstall Operation = "delete"
)

// Action is what a step does.
type Action int

// The actions, in the order in which a sequence has them.
const (
	// WriteCRD writes an object of a crds directory, which belongs to no release.
	WriteCRD Action = iota
	// Begin stores the revision as underway.
	Begin
	// RunHook creates a hook, and waits for its end if it is a Job or a Pod.
	RunHook
	// CleanHooks deletes those of the event's hooks that ask for it once all have succeeded.
	CleanHooks
	// Write creates or patches an object of the manifest.
	Write
	// Delete removes an object that the release no longer wants.
	Delete
	// AwaitGone waits until all that has been deleted is gone.
	AwaitGone
	// AwaitReady waits until all that has been written is ready.
	AwaitReady
	// Finish stores the revision's success.
	Finish
)

// Step is one entry of a sequence. Only WriteCRD, RunHook, Write and Delete have an Object.
type Step struct {
	Action Action
	Object
	// Event is the hook event of RunHook and CleanHooks, such as "pre-upgrade".
	Event string
	// InPlace is set for a hook whose object is kept, and not replaced, if it exists already.
	InPlace bool
	// IfRenamed is set for the deletion of an object whose name depends on a secret, which is
	// expected to keep that name. Bind drops the step if it does.
	IfRenamed bool
	// Forecast is what the plan's dry run found.
	Forecast Forecast

	// sequence is the one that a Write belongs to.
	sequence *Sequence
	// past is the object in the baseline, or nil.
	past *deployed
	// replaces is set for a hook that deletes what has its name before it is created.
	replaces bool
	// afterHook is set for the write of an object that an earlier hook of the sequence creates.
	afterHook bool
	// keptKeys are the keys of a Secret that keep their live values.
	keptKeys []string
}

// Forecast is what a plan's dry run of a step found, for the apply to rely on.
type Forecast struct {
	// Accepted is set if the server accepted the object as the public render has it.
	Accepted bool
	// Deferred is set if the server can judge the object only after an earlier step.
	Deferred bool
	// Changes is set if the step was found to write; Live is then what it would write over.
	Changes bool
	Live    kube.Live
}

// New reports whether no revision of the baseline has the step's object.
func (s Step) New() bool { return s.past == nil }

// Replaces reports whether a hook deletes what has its name before it is created.
func (s Step) Replaces() bool { return s.replaces && !s.InPlace }

// Sequence is a change to one release, as one ordered list of steps.
type Sequence struct {
	Operation Operation
	Release   *config.Release
	From      *Baseline
	Steps     []Step
	// IdleHooks are the wanted hooks that do not run in this operation; DroppedHooks, the deployed
	// ones that are no longer wanted. Nothing is done about either.
	IdleHooks    []Step
	DroppedHooks []Object
	// Undo is set if the sequence takes back a failed one. It then leaves alone, with a warning, what
	// it may not delete.
	Undo bool
}

// Change says what to make a sequence for.
type Change struct {
	Operation Operation
	Release   *config.Release
	// Wanted has the objects and the hooks. An uninstall has none.
	Wanted []Object
	// CRDs are the steps for the crds directories.
	CRDs []Step
	Undo bool
}

// Between returns the steps that take a release from a baseline to what a change wants.
func Between(from *Baseline, change Change) *Sequence {
	s := &Sequence{Operation: change.Operation, Release: change.Release, From: from, Undo: change.Undo}
	hooks := s.hookSteps(change.Wanted)
	pre, post := s.hooksOn("pre-"+string(s.Operation), hooks), s.hooksOn("post-"+string(s.Operation), hooks)
	var writes []Step
	for _, o := range change.Wanted {
		if o.Hook == nil {
			step := s.stepFor(Write, o)
			step.afterHook = slices.ContainsFunc(pre, func(hook Step) bool { return hook.SameObject(o) && !hook.InPlace })
			writes = append(writes, step)
		}
	}
	deletes := s.deletions(slices.Concat(change.CRDs, pre, writes, post))
	s.Steps = slices.Concat(change.CRDs, []Step{{Action: Begin}}, pre, writes, s.withWaits(deletes), post, []Step{{Action: Finish}})
	for _, hook := range hooks {
		if s.Operation != Uninstall && !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Action == RunHook && step.slot() == hook.slot() }) {
			s.IdleHooks = append(s.IdleHooks, hook)
		}
	}
	for _, d := range from.objects {
		if d.Hook != nil && s.Operation != Uninstall && !slices.ContainsFunc(writes, func(w Step) bool { return w.SameObject(d.Object) }) &&
			!slices.ContainsFunc(hooks, func(hook Step) bool { return hook.past == d || hook.slot() == d.slot() }) {
			s.DroppedHooks = append(s.DroppedHooks, d.Object)
		}
	}
	return s
}

func (s *Sequence) stepFor(action Action, o Object) Step {
	step := Step{Action: action, Object: o, sequence: s, past: s.From.pastOf(o)}
	if mask, _ := o.nameMask(); mask.Moves && o.real.Reveal() == nil && action == Write {
		step.past = nil // it gets a new name, although its stand-in stays
	}
	return step
}

// deletions returns a step for each deployed object that no other step writes, in the opposite order of installation.
func (s *Sequence) deletions(writes []Step) []Step {
	kept, written := map[*deployed]bool{}, map[kube.ID]bool{}
	for _, step := range writes {
		kept[step.past] = true
		written[step.sent().ID] = true
	}
	var steps []Step
	for _, d := range s.From.objects {
		// An object that has become a hook, or has moved to a crds directory, stays.
		if d.Hook == nil && !written[d.sent().ID] {
			steps = append(steps, Step{Action: Delete, Object: d.Object, IfRenamed: kept[d], past: d})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return helm.CompareKinds(b.Kind, a.Kind) })
	return steps
}

// withWaits puts the waits after the deletions.
func (s *Sequence) withWaits(deletes []Step) []Step {
	switch waits := s.Release.Wait || (s.Release.Atomic && s.Operation != Uninstall); {
	case !waits:
		return deletes
	case s.Operation != Uninstall:
		return append(deletes, Step{Action: AwaitReady})
	}
	// An operator must outlive its resources, to take their finalizers off.
	var custom, builtIn []Step
	for _, step := range deletes {
		if step.BuiltIn() {
			builtIn = append(builtIn, step)
		} else {
			custom = append(custom, step)
		}
	}
	return slices.Concat(custom, []Step{{Action: AwaitGone}}, builtIn, []Step{{Action: AwaitGone}})
}

// Timeout limits each wait and each hook of the sequence.
func (s *Sequence) Timeout() time.Duration {
	switch s.Operation {
	case Install:
		return s.Release.Timeouts.Install
	case Uninstall:
		return s.Release.Timeouts.Uninstall
	}
	return s.Release.Timeouts.Upgrade
}

// Resumed reports whether the sequence runs again an install that has not succeeded.
func (s *Sequence) Resumed() bool { return s.Operation == Install && len(s.From.revisions) > 0 }

// Awaits reports whether the sequence waits for a step's object to become ready, or to finish.
func (s *Sequence) Awaits(step Step) bool {
	if step.Action == RunHook {
		return step.RunsToCompletion()
	}
	return step.Action == Write && (s.Release.Wait || s.Release.Atomic) && kube.HasHealth(step.sent()) && (!step.IsJob() || s.Release.WaitForJobs)
}

// Bind returns the sequence with real objects in place of the stand-ins. real has a document for each
// one of the public render, in the same order.
func (s *Sequence) Bind(catalog *kube.Catalog, real secret.Sealed[[]helm.Document]) *Sequence {
	bound := *s
	bound.Steps = slices.Clone(s.Steps)
	written := map[kube.ID]bool{}
	for i := range bound.Steps {
		step := &bound.Steps[i]
		if step.Action != Write && step.Action != RunHook {
			continue
		}
		doc := real.Reveal()[step.position]
		step.real, step.Hook = secret.Seal(new(catalog.Place(doc.Content, s.Release.Namespace))), doc.Hook
		if _, masked := step.nameMask(); masked {
			step.past, step.Forecast = s.From.pastOf(step.Object), Forecast{Deferred: step.Forecast.Deferred}
		}
		written[step.sent().ID] = true
	}
	bound.Steps = slices.DeleteFunc(bound.Steps, func(step Step) bool { return step.Action == Delete && written[step.sent().ID] })
	return &bound
}

// Batches groups the steps that can be taken at the same time: neighbours that write, or delete, objects of one kind.
func Batches(steps []Step) [][]Step {
	var batches [][]Step
	for i, step := range steps {
		together := step.Action == WriteCRD || step.Action == Write || step.Action == Delete
		if last := len(batches) - 1; together && i > 0 && steps[i-1].Action == step.Action && steps[i-1].Kind == step.Kind {
			batches[last] = append(batches[last], step)
		} else {
			batches = append(batches, []Step{step})
		}
	}
	return batches
}

// listed reports whether a config option lists the object as Kind/name.
func (o Object) listed(option []string) bool {
	return slices.ContainsFunc(option, func(entry string) bool {
		return entry == o.sent().String() || (entry == o.Label && !strings.Contains(o.Label, "/("))
	})
}

// ChecksDeferred reports whether the release's deferChecks lists the object.
func (o Object) ChecksDeferred(r *config.Release) bool { return o.listed(r.DeferChecks) }
