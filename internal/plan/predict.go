package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// Forecast is what the dry runs of some steps found.
type Forecast struct {
	Objects                        []result.Object
	Errors, Warnings, Consequences result.Findings
	Effects                        []Effect
}

// and returns both forecasts as one. A finding that names no object is kept once.
func (f Forecast) and(more ...Forecast) Forecast {
	add := func(all, more result.Findings) result.Findings {
		for _, finding := range more {
			if finding.Object != "" || !slices.Contains(all, finding) {
				all = append(all, finding)
			}
		}
		return all
	}
	for _, other := range more {
		f.Objects, f.Effects = append(f.Objects, other.Objects...), append(f.Effects, other.Effects...)
		f.Errors, f.Warnings = add(f.Errors, other.Errors), add(f.Warnings, other.Warnings)
		f.Consequences = append(f.Consequences, other.Consequences...)
	}
	return f
}

// predictSequence predicts all of a sequence but its crds directories, which come before the render.
func predictSequence(ctx context.Context, scope transition.Scope, sequence *transition.Sequence, earlier []Effect) Forecast {
	begin := slices.IndexFunc(sequence.Steps, func(s transition.Step) bool { return s.Action == transition.Begin })
	f := predict(ctx, scope, sequence.Steps[begin:], earlier).and(describeIdleHooks(scope.Client(), sequence))
	f.Errors = append(f.Errors, sharedNodePorts(sequence.Steps)...)
	if unserved := scope.From.Unserved; len(unserved) > 0 && sequence.Operation != transition.Uninstall {
		f.Warnings = append(f.Warnings, result.Findingf(result.CodeRemovedAPI, "the deployed revision uses %s, which the cluster no longer serves. "+
			"Stock Helm cannot upgrade it; this apply repairs that, by storing a manifest without them", strings.Join(unserved, ", ")))
	}
	return f
}

// prediction is the dry run of a list of steps.
type prediction struct {
	client *transition.Client
	steps  []transition.Step
	// before are the effects that come before all of the steps.
	before []Effect
	// tried has each step's dry run, once it is made.
	tried    []tried
	webhooks []string
}

// tried is the dry run of one step: a Trial if it writes, and a Removal if it deletes.
type tried struct {
	transition.Trial
	removal transition.Removal
	// denied is set if the credentials may not make the deletion.
	denied result.Findings
	// parameter is the object that configures the admission policy that refuses the write.
	parameter kube.ID
}

// predict dry-runs steps, and notes in each step's Forecast what it found. The steps on which others
// can wait are tried first; all others are then tried at once.
func predict(ctx context.Context, scope transition.Scope, steps []transition.Step, before []Effect) Forecast {
	p := &prediction{client: scope.Client(), steps: steps, before: before, tried: make([]tried, len(steps)), webhooks: webhooksOf(steps)}
	var foundations, rest []int
	for i, s := range steps {
		switch {
		case s.Kind == "": // it has no object
		case s.Action != transition.Delete && (s.IsCRD() || s.Is("Namespace")):
			foundations = append(foundations, i)
		default:
			rest = append(rest, i)
		}
	}
	for _, wave := range [][]int{foundations, rest} {
		effects := p.effects()
		for n, t := range parallel.Each(wave, func(i int) tried { return p.try(ctx, i, effects) }) {
			p.tried[wave[n]] = t
		}
	}
	effects := p.effects()
	// Hooks come last in a plan, wherever they run.
	var objects, hooks Forecast
	for i, s := range steps {
		switch {
		case s.Kind == "":
		case s.Action == transition.Delete:
			objects = objects.and(describeRemoval(s, p.tried[i]))
		case s.Action == transition.RunHook:
			hooks = hooks.and(p.describeHook(i, p.settle(i, effects)))
		default:
			objects = objects.and(describeWrite(scope, s, p.settle(i, effects)))
		}
	}
	objects.Effects, objects.Errors = effects.all[len(before):], append(objects.Errors, p.sweptAway()...)
	return objects.and(hooks)
}

// timeline is the effects of steps, in order.
type timeline struct {
	all []Effect
	// start has, for each step, the number of effects that come before its batch; end, the number up to its batch's end.
	start, end []int
}

// effects lists what the steps that have been tried do.
func (p *prediction) effects() timeline {
	t := timeline{all: slices.Clone(p.before), start: make([]int, len(p.steps)), end: make([]int, len(p.steps))}
	position := 0
	for _, batch := range transition.Batches(p.steps) {
		start := len(t.all)
		for i, s := range batch {
			if e, changes := effectOf(s, p.tried[position+i]); changes {
				e.Webhooks = p.webhooks
				t.all = append(t.all, e)
			}
		}
		for range batch {
			t.start[position], t.end[position] = start, len(t.all)
			position++
		}
	}
	return t
}

func effectOf(s transition.Step, t tried) (e Effect, changes bool) {
	e = Effect{ID: s.ID, Label: s.Label, Action: result.Update, FreedPorts: t.FreedPorts}
	if s.Action == transition.Delete {
		e.Action, e.FreedPorts = result.Delete, t.removal.FreedPorts()
		return e, t.removal.Live.Exists() && t.removal.Kept == ""
	}
	if t.Creates {
		e.Action = result.Create
	}
	// Two Services cannot swap their ports: each waits for the other.
	if slices.ContainsFunc(t.Objections, func(o transition.Objection) bool { return o.Cause == kube.PortTaken }) {
		e.FreedPorts = nil
	}
	if s.IsCRD() && (t.Creates || slices.ContainsFunc(t.Changes, func(c diff.Change) bool { return strings.HasPrefix(c.Path, "spec") })) {
		e.Definition = &kube.Object{ID: s.ID, Resource: s.Resource, Content: s.Public.Object}
	}
	return e, t.Left == "" && (t.Creates || len(t.Changes) > 0)
}

func (p *prediction) try(ctx context.Context, i int, effects timeline) tried {
	s := p.steps[i]
	if s.Action == transition.Delete {
		t := tryRemoval(ctx, p.client, s)
		if len(t.denied) > 0 && !p.client.Cluster.MayLock(ctx, p.client.Release.Namespace) {
			t.denied = nil // the apply has other credentials
		}
		return t
	}
	if errs := p.unfit(i); len(errs) > 0 {
		return tried{Trial: transition.Trial{Creates: !s.Served(), Unread: s.Served(), Attempt: transition.Attempt{Errors: errs}}}
	}
	unchecked := waitsOn(s.Object, effects.all[:effects.start[i]])
	if s.ChecksDeferred(p.client.Release) {
		unchecked = "deferChecks lists it"
	}
	t := tried{Trial: tryWrite(ctx, p.client, s, unchecked)}
	for _, o := range t.Objections {
		if o.Fatal && o.Cause == kube.Policy {
			t.parameter = p.client.Cluster.PolicyParameter(ctx, o.Refusal, s.Namespace)
		}
	}
	return t
}

func tryWrite(ctx context.Context, client *transition.Client, s transition.Step, unchecked string) transition.Trial {
	if s.Action == transition.RunHook && !s.InPlace {
		return client.TryHook(ctx, s, unchecked)
	}
	return client.Try(ctx, s, unchecked)
}

func tryRemoval(ctx context.Context, client *transition.Client, s transition.Step) (t tried) {
	if s.IfRenamed {
		return t
	}
	var err error
	t.removal, err = client.CheckRemoval(ctx, s)
	t.Errors = append(result.FindingsOf(err), t.removal.Protected...)
	if t.removal.Live.Exists() && t.removal.Kept == "" {
		t.denied = client.Lacks(ctx, "delete", s.Object)
	}
	return t
}

// unfit returns what is wrong with a step's object before the server is asked.
func (p *prediction) unfit(i int) result.Findings {
	s, catalog := p.steps[i], p.client.Catalog
	version := s.Resource.GroupVersion()
	var f result.Finding
	switch {
	case s.Duplicate():
		f = s.Finding(result.CodeDuplicate, "the chart renders it more than once")
	case s.Name == "" && s.Action != transition.RunHook:
		f = s.Finding(result.CodeInvalid, "metadata.name is missing")
	case p.meetsItself(i):
		f = s.Finding(result.CodeExists, "an earlier step creates it, and nothing deletes it before its %s run; "+
			"add before-hook-creation to its helm.sh/hook-delete-policy", s.Event)
	case s.ChecksDeferred(p.client.Release):
		return nil
	case s.Resource.Planned && p.definedOnlyAfter(i):
		f = s.Finding(result.CodeUnknownKind, "it is made before the chart creates its CRD; move the CRD to the crds directory, or make the hook a later one")
	case s.Served():
		return nil
	case catalog.Down(version):
		f = s.Finding(result.CodeCluster, "%s does not answer", version)
	case len(catalog.Versions(s.Resource.GroupKind())) > 0:
		var served []string
		for _, r := range catalog.Versions(s.Resource.GroupKind()) {
			served = append(served, r.GroupVersion().String())
		}
		f = s.Finding(result.CodeRemovedAPI, "the cluster does not serve %s in %s; use %s", s.Kind, version, strings.Join(served, " or "))
	default:
		f = s.Finding(result.CodeUnknownKind, "the cluster does not serve %s in %s: the API was removed, or its CRD is missing. "+
			"If another release brings the CRD, list that release under needs%s", s.Kind, version, p.hookAdvice(i))
	}
	return result.Findings{f}
}

// meetsItself reports whether a hook would find its name taken by an earlier step.
func (p *prediction) meetsItself(i int) bool {
	s := p.steps[i]
	if s.Action != transition.RunHook || s.Name == "" || s.InPlace || s.Replaces() {
		return false
	}
	return slices.ContainsFunc(p.steps[:i], func(earlier transition.Step) bool {
		cleaned := earlier.Action == transition.RunHook && earlier.Event != s.Event && earlier.Hook.Deletes(helm.OnSuccess)
		return earlier.ID == s.ID && !cleaned
	})
}

// definedOnlyAfter reports whether the CRD of a step's object is written by a later step, and by no earlier one.
func (p *prediction) definedOnlyAfter(i int) bool {
	defines := func(other transition.Step) bool { return other.Defines(p.steps[i].Object) }
	return !slices.ContainsFunc(p.before, func(e Effect) bool { return e.defines(p.steps[i].Object) }) &&
		!slices.ContainsFunc(p.steps[:i], defines) && slices.ContainsFunc(p.steps[i:], defines)
}

// hookAdvice names the Jobs that run before a step. What they do, no dry run can see.
func (p *prediction) hookAdvice(i int) string {
	var jobs []string
	for _, s := range p.steps[:i] {
		if s.Action == transition.RunHook && s.RunsToCompletion() {
			jobs = append(jobs, s.Label)
		}
	}
	if len(jobs) == 0 {
		return ""
	}
	return ". If the hook " + result.Some(jobs) + ", which runs first, makes this possible, list " + p.steps[i].Label + " under deferChecks"
}

// sharedNodePorts refuses two Services that want one node port. Each passes its own dry run.
func sharedNodePorts(steps []transition.Step) result.Findings {
	var findings result.Findings
	holders := map[int64]string{}
	for _, s := range steps {
		for _, port := range nodePortsOf(s) {
			if holder, taken := holders[port]; taken && holder != s.Label {
				findings = append(findings, s.Finding(result.CodeConflict, "it wants nodePort %d, and so does %s; give each its own, or put both ports in one Service", port, holder))
			}
			holders[port] = s.Label
		}
	}
	return findings
}

func nodePortsOf(s transition.Step) []int64 {
	if s.Action != transition.Write {
		return nil
	}
	return transition.NodePorts(kube.Object{ID: s.ID, Content: s.Public.Object})
}
