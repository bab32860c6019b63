package transition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Baseline is what the revisions of a release may have left in the cluster: the last that succeeded,
// and all that were begun after it.
type Baseline struct {
	// Unserved lists the API versions and kinds that the revisions use and the cluster has dropped.
	Unserved []string

	objects          []*deployed
	byReal, byPublic map[slot]*deployed
	revisions        []*helm.Revision
	// recalled has helmbot's last revision, if other tools have replaced that.
	recalled []*helm.Revision
	// settled is set if there is one revision, and it succeeded.
	settled bool
	// unfinished has the Job and Pod hooks of the revisions that did not succeed, which may still be running.
	unfinished []Object
	// latestHooks are the hooks of the latest revision, of the kinds that the cluster still serves.
	latestHooks []Object
	reader      Reader
}

// deployed is an object as some revisions have it. Its Object is the latest's.
type deployed struct {
	Object
	// versions has the object in each revision, oldest first.
	versions []version
	// earlier is the object in helmbot's last revision, if other tools have replaced that.
	earlier *version
	// succeeded has the public form of a hook in each revision where it has run to its end.
	succeeded []version
	// established is set if a revision that succeeded has the object; leftBehind, for a hook that one which did not may have created.
	established, leftBehind bool
	// since is when the first revision that has the object was stored.
	since int64
}

// version is an object in one revision. public is empty if no record says how stand-ins render it.
type version struct {
	real   secret.Sealed[map[string]any]
	public diff.Manifest
}

func (v version) recorded() bool { return v.public.Object != nil }

// Reader reads baselines.
type Reader struct {
	Catalog *kube.Catalog
	Parser  *helm.Parser
	// Words decides which names may be shown of a revision that has no record.
	Words *diff.Vocabulary
}

// Baseline reads revisions, oldest first. Its errors are public.
func (r Reader) Baseline(revisions ...*helm.Revision) (*Baseline, error) {
	b := &Baseline{
		byReal: map[slot]*deployed{}, byPublic: map[slot]*deployed{}, revisions: revisions, reader: r,
		settled: len(revisions) == 1 && revisions[0].Status.Succeeded(),
	}
	for _, revision := range revisions {
		objects, err := r.objects(revision)
		if err != nil {
			return nil, err
		}
		b.latestHooks = slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return o.Hook == nil || !o.Served() })
		if revision.WroteNothing(revisions[0].Status.Succeeded()) {
			objects = slices.DeleteFunc(objects, func(o Object) bool { return o.Hook == nil })
		}
		for _, o := range objects {
			if err := b.add(revision, o); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(b.Unserved)
	b.Unserved = slices.Compact(b.Unserved)
	return b, nil
}

// Recall adds the record of a revision that other tools have replaced. Where an object still has the
// secrets of that revision, the record says what they were rendered from.
func (b *Baseline) Recall(revision *helm.Revision) error {
	b.recalled = append(b.recalled, revision)
	objects, err := b.reader.objects(revision)
	for _, o := range objects {
		if d := b.byReal[o.realSlot()]; d != nil && o.Public.Object != nil {
			d.earlier = new(o.version())
		}
	}
	return err
}

// Target returns the objects of a revision to roll back to, with their secrets. Its errors are public.
func (r Reader) Target(revision *helm.Revision) ([]Object, error) {
	docs, err := revision.Documents(r.Parser)
	if err != nil {
		return nil, err
	}
	r.Catalog = r.Catalog.With(Definitions(r.Catalog, docs.Reveal()))
	return r.objects(revision)
}

func (o Object) version() version { return version{secret.Seal(o.sent().Content), o.Public} }

// objects returns a revision's real objects, each with its public form if the record has one.
func (r Reader) objects(revision *helm.Revision) ([]Object, error) {
	docs, err := revision.Documents(r.Parser)
	if err != nil {
		return nil, err
	}
	real := make([]kube.Object, len(docs.Reveal()))
	for i, doc := range docs.Reveal() {
		real[i] = r.Catalog.Place(doc.Content, revision.Namespace)
	}
	public := r.publicForms(revision, docs.Reveal(), real)
	objects, seen := make([]Object, len(real)), counter{}
	for i, doc := range docs.Reveal() {
		o := Object{ID: real[i].ID, Resource: real[i].Resource, Public: public[i], Hook: doc.Hook, real: secret.Seal(&real[i]), position: i}
		o.nth = seen.next(real[i].ID, doc.Hook != nil)
		if o.Public.Object != nil {
			o.ID = r.Catalog.Place(o.Public.Object, revision.Namespace).ID
		} else {
			o.Name, o.Namespace = r.vouch(o.Name), r.vouch(o.Namespace)
		}
		o.Label = labelOf(o.ID, o.Public)
		objects[i] = o
	}
	return objects, nil
}

func (r Reader) vouch(name string) string {
	if name == "" || r.Words.Has(name) {
		return name
	}
	return diff.Hidden
}

// publicForms finds each real object in the record: by its text, then by its name, and then, for a
// name that is masked, as the next of its kind.
func (r Reader) publicForms(revision *helm.Revision, docs []helm.Document, real []kube.Object) []diff.Manifest {
	public := make([]diff.Manifest, len(docs))
	if revision.Record == nil {
		return public
	}
	plain := map[string]bool{}
	for _, digest := range revision.Record.Plain {
		plain[digest] = true
	}
	named, masked := map[slot][]diff.Manifest{}, map[slot][]diff.Manifest{}
	for _, s := range revision.Record.StandIns {
		o := r.Catalog.Place(s.Object, revision.Namespace)
		m := diff.Manifest{Object: o.Content, Masks: s.Masks}
		if _, _, nameMasked := s.Masks.Name(o.Name); nameMasked {
			o.Name = ""
			masked[slot{ID: o.ID, hook: s.Hook}] = append(masked[slot{ID: o.ID, hook: s.Hook}], m)
		} else {
			named[slot{ID: o.ID, hook: s.Hook}] = append(named[slot{ID: o.ID, hook: s.Hook}], m)
		}
	}
	for i, doc := range docs {
		at := slot{ID: real[i].ID, hook: doc.Hook != nil}
		nameless := at
		nameless.Name = ""
		switch {
		case plain[doc.Digest()]:
			public[i] = diff.Manifest{Object: real[i].Content}
		case len(named[at]) > 0:
			public[i], named[at] = named[at][0], named[at][1:]
		case len(masked[nameless]) > 0:
			public[i], masked[nameless] = masked[nameless][0], masked[nameless][1:]
		}
	}
	return public
}

// add puts an object of a revision beside what the earlier revisions have of it.
func (b *Baseline) add(revision *helm.Revision, o Object) error {
	if catalog := b.reader.Catalog; !o.Served() {
		if catalog.Down(o.Resource.GroupVersion()) {
			return result.Errorf(result.CodeCluster, "%s, which the deployed revision uses, does not answer", o.Resource.GroupVersion())
		}
		if o.Hook == nil {
			b.Unserved = append(b.Unserved, fmt.Sprintf("%s %s", o.Resource.GroupVersion(), o.Kind))
		}
		// The object lives on under any version of its kind that is still served.
		var served bool
		if o.Resource, served = catalog.Served(o.Resource); !served {
			return nil
		}
	}
	d := b.byReal[o.realSlot()]
	if d == nil {
		d = &deployed{since: revision.Stored}
		b.byReal[o.realSlot()] = d
		b.objects = append(b.objects, d)
	}
	d.Object, d.versions = o, append(d.versions, o.version())
	d.established = d.established || revision.Status.Succeeded()
	d.leftBehind = d.leftBehind || (o.Hook != nil && revision.MayHaveLeft(o.Hook))
	if o.Public.Object != nil {
		b.byPublic[o.slot()] = d
	}
	if o.Hook != nil && o.Hook.Succeeded() {
		d.succeeded = append(d.succeeded, o.version())
	}
	if o.Hook != nil && o.RunsToCompletion() && !revision.Status.Succeeded() {
		b.unfinished = append(b.unfinished, o.everyRun(revision.Stamp())...)
	}
	return nil
}

// pastOf returns what is deployed of a wanted object, or nil.
func (b *Baseline) pastOf(o Object) *deployed {
	if _, masked := o.nameMask(); masked && o.real.Reveal() == nil {
		return b.byPublic[o.slot()]
	}
	return b.byReal[o.realSlot()]
}

// Settled reports whether the baseline is one revision, which succeeded.
func (b *Baseline) Settled() bool { return b.settled }

// LookedUp returns the objects that the recorded revisions took hidden text from, each with the
// earliest version that one of them saw. If an object still has that, all that came after saw the same.
func (b *Baseline) LookedUp() map[string]string {
	versions := map[string]string{}
	for _, revision := range slices.Backward(slices.Concat(b.recalled, b.revisions)) {
		if revision.Record != nil {
			maps.Copy(versions, revision.Record.Lookups)
		}
	}
	return versions
}

// Unfinished returns the Job and Pod hooks that a revision which did not succeed may have left running.
func (b *Baseline) Unfinished() []Object { return b.unfinished }

// Steady returns the manifest's objects that are meant to stay as they are, in their public form.
// Applied to the baseline itself, they would change nothing but drift.
func (b *Baseline) Steady() []Object {
	var objects []Object
	for _, d := range b.objects {
		if _, expires := kube.Map(d.Public.Object, "spec")["ttlSecondsAfterFinished"]; d.Hook == nil && d.Public.Object != nil && !expires {
			o := d.Object
			o.real = secret.Sealed[*kube.Object]{}
			objects = append(objects, o)
		}
	}
	return objects
}

// Origin tells of a live object what the baseline knows: its public renders, and the object with their
// stand-ins in place of the secrets. It returns no renders if no record has the object.
func (b *Baseline) Origin(live kube.Live) (renders []diff.Manifest, substituted secret.Sealed[map[string]any]) {
	id := kube.IDOf(live.Reveal())
	for _, hook := range []bool{false, true} {
		if d := b.byReal[slot{ID: id, hook: hook}]; d != nil {
			return d.renders(), secret.Seal(d.substitute(live.Reveal()))
		}
	}
	return nil, live.Sealed
}

func (d *deployed) recordedVersions() []version {
	var all []version
	if d.earlier != nil {
		all = append(all, *d.earlier)
	}
	return slices.DeleteFunc(append(all, d.versions...), func(v version) bool { return !v.recorded() })
}

func (d *deployed) renders() []diff.Manifest {
	var renders []diff.Manifest
	for _, v := range d.recordedVersions() {
		renders = append(renders, v.public)
	}
	return renders
}

// unrecorded reports whether a revision has the object without saying which of its values are secret.
func (d *deployed) unrecorded() bool {
	return slices.ContainsFunc(d.versions, func(v version) bool { return !v.recorded() })
}

// substitute returns the live object with stand-ins in place of its secrets. A write is all or nothing,
// so the object is as one of the revisions left it: the latest of those that fit it best.
func (d *deployed) substitute(live map[string]any) map[string]any {
	best, leastOpaque := live, -1
	for _, v := range slices.Backward(d.recordedVersions()) {
		if diff.Equal(v.real.Reveal(), v.public.Object) {
			if leastOpaque != 0 && diff.Holds(live, v.public.Object) {
				return live
			}
			continue
		}
		candidate := diff.Substitute(live, v.real.Reveal(), v.public.Object)
		if opaque := diff.CountOpaque(candidate); leastOpaque < 0 || opaque < leastOpaque {
			best, leastOpaque = candidate, opaque
		}
	}
	return best
}

// reals returns the object as each revision sent it.
func (d *deployed) reals() []map[string]any {
	var all []map[string]any
	for _, v := range d.versions {
		all = append(all, v.real.Reveal())
	}
	return all
}

// substituted returns the object as each revision would have sent it with stand-ins, where that is known.
func (d *deployed) substituted() []map[string]any {
	all := d.reals()
	for i, v := range d.versions {
		if v.recorded() {
			all[i] = v.public.Object
		}
	}
	return all
}

// manifest returns one manifest that sets every field that a revision does, with all of their masks.
func (d *deployed) manifest() diff.Manifest {
	versions := d.substituted()
	m := diff.Manifest{Object: versions[0], Masks: diff.Masks{}}
	for _, later := range versions[1:] {
		m.Object = diff.Union(m.Object, later)
	}
	for _, render := range d.renders() {
		maps.Copy(m.Masks, render.Masks)
	}
	return m
}
