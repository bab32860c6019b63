package plan

import (
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// slot identifies an object in a release. Hooks are apart, and several can share a name.
type slot struct {
	kube.ID
	hook bool
	nth  int
}

type slots map[slot]int

func (s slots) next(id kube.ID, hook bool) slot {
	first := slot{ID: id, hook: hook}
	s[first]++
	return slot{ID: id, hook: hook, nth: s[first] - 1}
}

// pastObject is an object as some revisions have it. Its Step's Object sets all that any of them sets.
type pastObject struct {
	Step
	slot slot
	// layers pairs each revision's real object with its public one, where they differ.
	layers [][2]map[string]any
	// unknown is set if no record says which of its values are secret.
	unknown bool
	// private is set if only the real secrets render it; virtual, if only the stand-ins do.
	private, virtual bool
}

// substitute returns the live object with stand-ins in place of the secrets that the revisions put there.
func (p *pastObject) substitute(live map[string]any) map[string]any {
	for _, layer := range p.layers {
		live = diff.Substitute(live, layer[0], layer[1])
	}
	return live
}

// Baseline is the objects of one or more revisions of a release, real and as stand-ins render them.
type Baseline struct {
	objects map[slot]*pastObject
	order   []*pastObject
	// settled is set if there is one revision, and it succeeded.
	settled bool
	// unserved lists the API versions and kinds that the revisions use and the cluster has dropped.
	unserved []string
}

// NewBaseline reads revisions, oldest first.
func NewBaseline(catalog *kube.Catalog, parser *helm.Parser, revisions ...*helm.Revision) (*Baseline, error) {
	b := &Baseline{objects: map[slot]*pastObject{}, settled: len(revisions) == 1 && revisions[0].Status.Succeeded()}
	for _, revision := range revisions {
		docs, err := revision.Documents(parser)
		if err != nil {
			return nil, err
		}
		if err := b.add(catalog, revision.Namespace, docs, revision.Record); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *Baseline) add(catalog *kube.Catalog, namespace string, docs []helm.Document, record *helm.Record) error {
	public, publicOrder := publicObjects(catalog, namespace, docs, record)
	seen := slots{}
	for _, doc := range docs {
		o := catalog.Place(doc.Content, namespace)
		at := seen.next(o.ID, doc.Hook)
		next := &pastObject{Step: Step{Object: o}, slot: at, unknown: record == nil}
		if twin, ok := public[at]; ok {
			next.public = twin
			delete(public, at)
		} else {
			next.public, next.private = diff.Manifest{Object: o.Content}, record != nil
		}
		if err := b.merge(catalog, next); err != nil {
			return err
		}
	}
	for _, at := range publicOrder {
		if twin, left := public[at]; left {
			step := Step{Object: catalog.Place(twin.Object, namespace), public: twin}
			if err := b.merge(catalog, &pastObject{Step: step, slot: at, virtual: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

// publicObjects returns a revision as the stand-ins rendered it.
func publicObjects(catalog *kube.Catalog, namespace string, docs []helm.Document, record *helm.Record) (map[slot]diff.Manifest, []slot) {
	if record == nil {
		return nil, nil
	}
	plain := map[string]bool{}
	for _, digest := range record.Plain {
		plain[digest] = true
	}
	standIns := slices.Clone(record.StandIns)
	for _, doc := range docs {
		if plain[doc.Digest()] {
			standIns = append(standIns, helm.StandIn{Object: doc.Content, Hook: doc.Hook})
		}
	}
	objects, seen := map[slot]diff.Manifest{}, slots{}
	order := make([]slot, len(standIns))
	for i, s := range standIns {
		o := catalog.Place(s.Object, namespace)
		order[i] = seen.next(o.ID, s.Hook)
		objects[order[i]] = diff.Manifest{Object: o.Content, Masks: s.Masks}
	}
	return objects, order
}

// merge adds an object of a revision to what the earlier ones have of it.
func (b *Baseline) merge(catalog *kube.Catalog, next *pastObject) error {
	if !next.Served() {
		if catalog.Down(next.Resource.GroupVersion()) {
			return problemf(kube.CodeCluster, "%s, which the deployed revision uses, does not answer", next.Resource.GroupVersion())
		}
		// The object lives on under any version of its kind that is still served.
		if !next.slot.hook {
			b.unserved = append(b.unserved, fmt.Sprintf("%s %s", next.Resource.GroupVersion(), next.Kind))
		}
		versions := catalog.Versions(next.Resource.GroupKind())
		if len(versions) == 0 {
			return nil
		}
		next.Resource = versions[0]
	}
	differs := !diff.Equal(next.Content, next.public.Object)
	if differs {
		next.layers = [][2]map[string]any{{next.Content, next.public.Object}}
	}
	next.Sensitive = differs || len(next.public.Masks) > 0 || next.unknown || next.private || next.Is("Secret")
	next.Label = labelOf(next.ID, next.public.Masks)
	if next.private {
		next.Label, next.public = next.Kind+"/"+diff.Sensitive, diff.Manifest{}
	}
	earlier := b.objects[next.slot]
	if earlier == nil {
		b.objects[next.slot] = next
		b.order = append(b.order, next)
		return nil
	}
	if !next.slot.hook {
		next.Sensitive = next.Sensitive || earlier.Sensitive
		// Which revision a live value is from is not known, so nor is whether it is secret.
		next.unknown = next.Sensitive
		next.layers = append(earlier.layers, next.layers...)
		next.Content = diff.Union(earlier.Content, next.Content)
		next.public.Object = diff.Union(earlier.public.Object, next.public.Object)
		next.virtual = next.virtual && earlier.virtual
	}
	*earlier = *next
	return nil
}

// Deployable returns an error if the baseline has an object that the cluster does not serve.
func (b *Baseline) Deployable() error {
	if len(b.unserved) > 0 {
		return problemf("unknown-kind", "the cluster does not serve %s", b.unserved[0])
	}
	return nil
}

func labelOf(id kube.ID, masks diff.Masks) string {
	_, name, _ := masks.Name(id.Name)
	return id.Kind + "/" + name
}

// find returns the real object with an id, be it a hook or not.
func (b *Baseline) find(id kube.ID) *pastObject {
	for _, hook := range []bool{false, true} {
		if past := b.objects[slot{ID: id, hook: hook}]; past != nil && !past.virtual {
			return past
		}
	}
	return nil
}

// Step returns the step for a real object of the baseline, to name it and to explain its errors.
func (b *Baseline) Step(o kube.Object) Step {
	past := b.find(o.ID)
	if past == nil {
		return Step{Object: o, Label: o.Kind + "/" + diff.Sensitive, Sensitive: true}
	}
	step := past.Step
	step.Object = o
	return step
}

// Transition returns the real writes that take a release from one baseline to another, in order,
// and the objects to remove, in the opposite order. Hooks are in neither, and an object that has
// moved to a crds directory, and so is shared, is not removed.
func Transition(from, to *Baseline, shared []kube.ID) (writes, removals []Step) {
	for _, next := range to.order {
		if !next.slot.hook && !next.virtual {
			writes = append(writes, next.after(from.objects[next.slot]))
		}
	}
	for _, past := range from.order {
		if next := to.objects[past.slot]; !past.slot.hook && !past.virtual && (next == nil || next.virtual) && !slices.Contains(shared, past.ID) {
			removals = append(removals, past.Step)
		}
	}
	slices.SortStableFunc(removals, func(a, b Step) int { return helm.CompareKinds(b.Kind, a.Kind) })
	return writes, removals
}
