package transition

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Trial is the dry run of a step that writes.
type Trial struct {
	Attempt
	// Unread is set if it is not even known whether the object exists.
	Unread bool
	// Creates is set if the object will be created. Otherwise Changes are the differences between
	// the live object and the server's answer.
	Creates bool
	Changes []diff.Change
	// Checked is set if the server accepted the write, or there is nothing to write. Note says why not, if not.
	Checked bool
	Note    string
	// TakenFrom is who had the object, in words, if the release takes it over.
	TakenFrom string
	// Editors has, by the path of each change that is drift, the field managers that made it.
	Editors map[string][]string
	// FreedPorts are the node ports that a Service gives up.
	FreedPorts []int64
}

// Try dry-runs a step that writes an object. If unchecked is not empty, it says why the server cannot
// judge the object yet, and the object is only read and compared.
func (c *Client) Try(ctx context.Context, s Step, unchecked string) Trial {
	ctx = kube.DryRun(ctx)
	t := Trial{Note: unchecked}
	_, nameMasked := s.nameMask()
	target := s.Object
	if nameMasked && s.real.Reveal() == nil {
		if t.Note = "its name is not known until the apply"; s.past == nil {
			t.Creates = true
			return t
		}
		t.Note, target.real = "its name depends on a secret", s.past.real
	}
	live, err := c.Read(ctx, target)
	if err != nil {
		return Trial{Unread: true, Attempt: Attempt{Errors: result.FindingsOf(err)}}
	}
	if live.Terminating() {
		t.Note = "the one in the cluster is being deleted; the apply waits for that, and creates it again"
	}
	comparison := c.comparison(s, live)
	idle := live.Exists() && !live.Terminating() && c.idle(s, comparison, live)
	if t.Note != "" || idle {
		t.Attempt = c.prepare(ctx, s, live)
	} else {
		t.Attempt = c.Write(ctx, s, live, false)
	}
	if t.Before.Version() != live.Version() { // it was read again
		comparison = c.comparison(s, t.Before)
	}
	t.Creates = !t.Before.Exists() || t.Before.Terminating()
	t.Checked = t.Note == "" && t.Left == "" && (t.Wrote || len(t.Fatal()) == 0)
	if !t.Creates && !idle {
		c.compare(s, &t, comparison)
	}
	c.excuseStandIns(ctx, s, &t)
	if owner, ours := c.owner(t.Before.Reveal()); !t.Creates && s.Action == Write && s.past == nil && !ours && len(t.Errors) == 0 {
		t.TakenFrom = cmp.Or(owner, "no release")
	}
	return t
}

// comparison sets the live object, with stand-ins in place of its secrets, beside the manifests.
func (c *Client) comparison(s Step, live kube.Live) diff.Comparison {
	object := s.Resource.Settable(live.Reveal())
	comparison := diff.Comparison{Before: object, New: s.Public, Voucher: c.voucher(s), Unrecorded: true}
	if len(s.keptKeys) > 0 {
		comparison.New.Masks = s.Public.Masks.Steady()
	}
	switch {
	case object == nil:
	case s.past != nil:
		comparison.Before, comparison.Old, comparison.Unrecorded = s.past.substitute(object), s.past.manifest(), s.past.unrecorded()
		comparison.Settled = c.From.settled && !comparison.Unrecorded
	case s.sharesCRD():
		comparison.Old.Object, comparison.Unrecorded = object, false
	}
	return comparison.Recognise(object, c.resolve)
}

func (c *Client) resolve(line string) (string, bool) {
	if c.Resolve == nil {
		return line, false
	}
	return c.Resolve(line)
}

func (c *Client) voucher(s Step) *diff.Voucher {
	v := &diff.Voucher{Kind: s.Kind, BuiltIn: s.BuiltIn(), Words: c.Words, Renders: []diff.Manifest{s.Public}}
	if s.past != nil {
		v.Renders = append(v.Renders, s.past.renders()...)
	}
	v.Declared = Declared(c.Declared, s.sent().ID, v.Renders)
	// Helm's marks, and the namespace that the object is put in, come from the config.
	v.Renders = append(v.Renders, diff.Manifest{Object: diff.Object{"name": c.Release.Name, "namespace": c.Release.Namespace}})
	return v
}

// Declared reports whether the config's public section lists an object. An entry without a name
// does not cover one whose renders show that it holds a secret.
func Declared(public []config.PublicObject, id kube.ID, renders []diff.Manifest) bool {
	masked := slices.ContainsFunc(renders, func(m diff.Manifest) bool { return len(m.Masks) > 0 })
	return slices.ContainsFunc(public, func(entry config.PublicObject) bool {
		if entry.Name == "" {
			return !masked && entry.Kind == id.Kind && (entry.Namespace == "" || entry.Namespace == id.Namespace)
		}
		return entry == config.PublicObject{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
	})
}

// expected returns the object as the step would leave it, with stand-ins, had the server no say.
func (c *Client) expected(s Step, comparison diff.Comparison, live kube.Live) map[string]any {
	var deployed []map[string]any
	if s.past != nil {
		deployed = s.past.substituted()
	}
	return c.mergeInto(s, deployed, c.owned(s, s.Public.Object), comparison.Before, live)
}

// idle reports whether a step would change nothing in an object that holds secrets. Its dry run would
// not tell: that replaces them all with stand-ins.
func (c *Client) idle(s Step, comparison diff.Comparison, live kube.Live) bool {
	masks := comparison.New.Masks
	return len(masks) > 0 && s.real.Reveal() == nil && !masks.Any(diff.Mask.Unsteady) &&
		diff.Equal(c.expected(s, comparison, live), comparison.Before)
}

func (c *Client) compare(s Step, t *Trial, comparison diff.Comparison) {
	live := t.Before.Reveal()
	if s.Public.Object == nil || (t.request.Idle() && !comparison.New.Masks.Any(diff.Mask.Unsteady)) {
		return
	}
	if t.Wrote && !s.HoldsSecret() {
		after := s.Resource.Settable(t.After.Reveal())
		comparison.After = takeFrom(after, comparison.Before, s.yielded(c.Release, after, live))
	} else {
		comparison.After, comparison.Unchecked = c.expected(s, comparison, t.Before), true
	}
	t.Changes, t.Editors = diff.Compare(comparison), map[string][]string{}
	for _, change := range t.Changes {
		if change.Drift {
			t.Editors[change.Path] = publicEditors(editors(live, change), c.Words)
		}
	}
	kept := NodePorts(t.request.Wanted)
	t.FreedPorts = slices.DeleteFunc(NodePorts(kube.Object{ID: s.ID, Content: live}), func(port int64) bool { return slices.Contains(kept, port) })
}

// NodePorts returns the node ports that an object names, if it is a Service that has any.
func NodePorts(o kube.Object) []int64 {
	var ports []int64
	if kind := kube.Text(o.Content, "spec", "type"); o.Is("Service") && (kind == "NodePort" || kind == "LoadBalancer") {
		for _, port := range kube.Maps(o.Content, "spec", "ports") {
			if n := kube.Number(port, "nodePort"); n != 0 && !slices.Contains(ports, n) {
				ports = append(ports, n)
			}
		}
	}
	return ports
}

// FreedPorts returns the node ports of a Service that is to be deleted.
func (r Removal) FreedPorts() []int64 {
	return NodePorts(kube.Object{ID: kube.ID{Group: r.Live.Resource.Group, Kind: r.Live.Resource.Kind}, Content: r.Live.Reveal()})
}

func (c *Client) excuseStandIns(ctx context.Context, s Step, t *Trial) {
	t.Objections = slices.DeleteFunc(t.Objections, func(o Objection) bool {
		excused := c.aboutStandIn(ctx, s, t.Attempt, o, t.Changes)
		if excused && o.Fatal {
			t.Note = "the server refuses a stand-in; the apply checks the real value"
		}
		return excused
	})
}

// TryHook dry-runs the creation of a hook that is not kept in place. An earlier object of its name is
// in the way only if nothing deletes it first.
func (c *Client) TryHook(ctx context.Context, s Step, unchecked string) Trial {
	ctx = kube.DryRun(ctx)
	t := Trial{Note: unchecked, Creates: true}
	if t.Note == "" {
		t.Attempt = c.Create(ctx, s)
	}
	inTheWay := func(o Objection) bool {
		return o.Code == result.CodeExists || o.Cause == kube.Quota || o.Cause == kube.PortTaken
	}
	if s.Replaces() && (t.Note != "" || slices.ContainsFunc(t.Objections, inTheWay)) {
		removal, err := c.CheckRemoval(ctx, s)
		t.Before, t.Errors = removal.Live, append(result.FindingsOf(err), removal.Protected...)
		t.Objections = slices.DeleteFunc(t.Objections, func(o Objection) bool { return o.Code == result.CodeExists })
	}
	t.Checked = t.Note == "" && len(t.Fatal()) == 0
	c.excuseStandIns(ctx, s, &t)
	return t
}

// HookChanges compares a hook with the one that the baseline has. known is false if it has none.
func (c *Client) HookChanges(s Step) (changes []diff.Change, known bool) {
	if s.past == nil || s.Public.Object == nil {
		return nil, s.past != nil
	}
	latest := s.past.versions[len(s.past.versions)-1]
	comparison := diff.Comparison{Before: latest.public.Object, After: s.Public.Object, Old: latest.public, New: s.Public, Voucher: c.voucher(s)}
	if s.Event == "" { // a hook that does not run is not generated anew in the cluster
		comparison.New.Masks = s.Public.Masks.Steady()
	}
	if !latest.recorded() {
		comparison.Before, comparison.Old.Object, comparison.Unrecorded = latest.real.Reveal(), latest.real.Reveal(), true
	}
	changes = diff.Compare(comparison.Recognise(latest.real.Reveal(), c.resolve))
	return slices.DeleteFunc(changes, func(change diff.Change) bool { return change.Uncertain && s.Event == "" }), true
}

// Relocate resolves an object's kind again, for one that an earlier step has made the cluster serve.
func (o Object) Relocate(catalog *kube.Catalog) Object {
	sent := o.sent()
	placed := catalog.Place(sent.Content, sent.Namespace)
	o.Resource, o.real = placed.Resource, secret.Seal(&placed)
	return o
}

// PodsChange reports whether changes reach a workload's pod template, and whether that is certain.
func PodsChange(changes []diff.Change) (may, certain bool) {
	for _, change := range changes {
		if strings.HasPrefix(change.Path, "spec.template.") {
			may, certain = true, certain || !change.Uncertain
		}
	}
	return may, certain
}
