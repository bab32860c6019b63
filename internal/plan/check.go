package plan

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// objectCheck is the planning of one wanted object.
type objectCheck struct {
	w     *work
	rules *config.Release
	step  Step
	past  *pastObject
	live  map[string]any
	// comparison is for an object that exists; its After is the manifest until the server has answered.
	comparison diff.Comparison
	// note says why the server has not checked the object.
	note string
	// unread is set if it is not even known whether the object exists.
	unread bool
	outcome
}

// check sends an object, rendered from stand-ins, as the request that the apply will send, and
// compares the server's answer with the live object.
func (w *work) check(ctx context.Context, rules *config.Release, step Step, past *pastObject) outcome {
	c := &objectCheck{w: w, rules: rules, step: step.after(past), past: past, outcome: outcome{slot: slot{ID: step.ID}}}
	if !step.Served() {
		c.errors = Findings{w.unserved(step)}
	} else if err := c.run(ctx); apierrors.IsAlreadyExists(err) && c.live == nil {
		return w.check(ctx, rules, step, past) // made since it was read
	} else if err != nil {
		c.errors = c.step.Explain(err)
	}
	c.report()
	return c.outcome
}

func (c *objectCheck) run(ctx context.Context) (err error) {
	c.note = c.w.waitsOn(c.step)
	_, _, nameMasked := c.step.public.Masks.Name(c.step.Name)
	switch {
	case c.past != nil && c.past.virtual: // the real object has another name, or there is none
		c.note, c.live = "which object this is depends on a secret", helm.Own(c.past.Content, c.rules.Namespace, c.rules.Name)
	case nameMasked:
		c.note = "its name is not known until the apply"
	case !c.w.supplies.created[namespaceID(c.step.Namespace)]:
		if c.live, err = c.w.site.Cluster.Live(ctx, c.step.Object); err != nil {
			c.unread = true
			return err
		}
	}
	if c.live != nil {
		c.compareWithManifest()
	}
	write, err := c.step.Write(c.rules, c.live)
	if err != nil || c.note != "" {
		return err
	}
	if c.idle() {
		c.predicted, c.comparison.After = c.comparison.Before, c.comparison.Before
		return nil
	}
	return c.dryRun(ctx, write)
}

// waitsOn says what in this same plan an object needs before the server can check it.
func (w *work) waitsOn(s Step) string {
	switch {
	case s.Resource.Planned:
		return "its CRD is created or changed by this plan"
	case w.supplies.created[namespaceID(s.Namespace)]:
		return "its namespace does not exist yet"
	}
	return ""
}

func (c *objectCheck) compareWithManifest() {
	before := kube.WithoutBookkeeping(c.live)
	c.comparison = diff.Comparison{
		New: c.step.public, Unchecked: true, Sensitive: c.step.Sensitive, Leaks: c.w.leaks,
		HideOld: !c.step.shared && (c.past == nil || c.past.unknown || c.past.private),
	}
	if c.comparison.HideOld {
		c.step.Sensitive, c.comparison.Sensitive = true, true
	}
	if c.past != nil {
		before = c.past.substitute(before)
		c.comparison.Old, c.comparison.Settled = c.past.public, c.w.base.settled && !c.comparison.HideOld
	} else if c.step.shared {
		c.comparison.Old.Object = before
	}
	c.comparison.Before = before
	c.comparison.After = keepIgnored(c.rules, c.step.ID, c.step.Content, before)
}

// idle reports whether the apply would change nothing in an object that holds secrets. Its dry run
// would not tell: that replaces them all with stand-ins.
func (c *objectCheck) idle() bool {
	if c.live == nil || c.past == nil || len(c.past.layers) == 0 || c.comparison.HideOld || c.rules.Force || c.moves() {
		return false
	}
	public := c.step
	public.old = c.past.public.Object
	write, err := public.Write(c.rules, c.comparison.Before)
	return err == nil && write.Idle()
}

func (c *objectCheck) moves() bool {
	return c.step.public.Masks.Any(func(m diff.Mask) bool { return m.Moves })
}

func (c *objectCheck) dryRun(ctx context.Context, write kube.Write) error {
	var answer kube.Answer
	err := kube.Retry(ctx, func() (err error) {
		answer, err = c.w.site.Cluster.Send(kube.DryRun(ctx), write)
		if apierrors.IsConflict(err) && write.Replace {
			write.Live, _ = c.w.site.Cluster.Live(ctx, write.Wanted) // the next try reports an error
		}
		return err
	})
	if apierrors.IsAlreadyExists(err) && !c.slot.hook {
		return err
	}
	c.judge(ctx, write, answer, err)
	if err != nil {
		return nil //nolint:nilerr // judge has reported it
	}
	c.sent, c.predicted = c.step.Content, kube.WithoutBookkeeping(answer.Object)
	if c.live != nil {
		c.predicted = keepIgnored(c.rules, c.step.ID, c.predicted, c.comparison.Before)
		c.comparison.After, c.comparison.Unchecked = c.predicted, false
	}
	return nil
}

func (w *work) unserved(s Step) Finding {
	version := s.Resource.GroupVersion()
	if w.catalog.Down(version) {
		return s.Finding(kube.CodeCluster, "%s does not answer", version)
	}
	var served []string
	for _, r := range w.catalog.Versions(s.Resource.GroupKind()) {
		served = append(served, r.GroupVersion().String())
	}
	if len(served) > 0 {
		return s.Finding("removed-api", "the cluster does not serve %s in %s; use %s", s.Kind, version, strings.Join(served, " or "))
	}
	return s.Finding("unknown-kind", "the cluster does not serve %s in %s: the API was removed, or its CRD is missing. "+
		"If another release brings the CRD, list that release under needs", s.Kind, version)
}

// report turns what was found into the plan's objects and consequences.
func (c *objectCheck) report() {
	if c.unread {
		return
	}
	entry := c.step.entry(Update)
	entry.ServerChecked, entry.Note = c.sent != nil, c.note
	if c.live == nil {
		entry.Action, c.supplied = Create, &c.step.Object
		entry.Drift = c.past != nil && c.w.base.settled && c.step.Served()
		c.objects = []Object{with(entry, diff.Created(c.step.public))}
		if entry.Drift {
			c.consequences = append(c.consequences, c.step.consequence(CodeUndone, "creates %s again, which is missing from the cluster"))
		}
		return
	}
	var own, drift []diff.Change
	for _, change := range diff.Compare(c.comparison) {
		if change.Drift {
			drift = append(drift, change)
		} else {
			own = append(own, change)
		}
		if c.step.shared || c.step.IsCRD() && strings.HasPrefix(change.Path, "spec") {
			c.supplied = &c.step.Object
		}
	}
	if namespace, name := helm.OwnerOf(c.live); len(c.errors) == 0 && !c.step.shared && c.past == nil &&
		(namespace != c.rules.Namespace || name != c.rules.Name) {
		from := "no release"
		if name != "" {
			from = fmt.Sprintf("release %s/%s", namespace, name)
		}
		c.warnings = append(c.warnings, c.step.Finding("adopted", "it is taken over from %s", from))
		c.objects = []Object{with(entry, own...)}
	} else if len(own) > 0 {
		c.objects = []Object{with(entry, own...)}
	}
	if entry.Drift = true; len(drift) > 0 {
		c.objects = append(c.objects, with(entry, drift...))
	}
	c.noteConsequences(own, drift)
}

func (s Step) entry(action ObjectAction) Object {
	_, name, _ := strings.Cut(s.Label, "/")
	return Object{Kind: s.Kind, Namespace: s.Namespace, Name: name, Action: action}
}

func with(o Object, changes ...diff.Change) Object {
	var text strings.Builder
	for _, change := range changes {
		hunk := Hunk{Text: change.Text()}
		if change.From != change.To && change.Key != "-" {
			hunk.Summary = change.Key + ": " + change.From + " → " + change.To
		}
		o.Hunks = append(o.Hunks, hunk)
		text.WriteString(hunk.Text)
	}
	o.Diff = text.String()
	return o
}
