package render

import (
	"context"
	"errors"
	"slices"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// Cluster is the cluster as a render's lookups see it.
type Cluster struct {
	Connection *kube.Cluster
	// Declared reports whether the config lists an object as public, given its recorded renders.
	Declared func(kube.ID, []diff.Manifest) bool
	// Words decides which names and keys of live objects templates are given as they are.
	Words *diff.Vocabulary
	// Origin finds the record that has a live object. Its errors are public.
	Origin func(context.Context, kube.Live) (Origin, error)
	// Versions are the deployed record's: the version of each object that gave hidden text then.
	Versions map[string]string
	// Bringer names the release under needs that is yet to create or change an object, if one is. An
	// empty name or namespace stands for any.
	Bringer func(kube.ID) string
}

// Origin is what a release's record says of a live object.
type Origin struct {
	// Renders are the object's recorded public renders. There are none if no record has it.
	Renders []diff.Manifest
	// Own is set if the record is that of the release being rendered. Substituted is then the object
	// with the stand-ins that it was planned with, so that a value which the chart keeps by looking it up shows no change.
	Own         bool
	Substituted secret.Sealed[map[string]any]
}

// lookups is what a release's templates have read from the cluster.
type lookups struct {
	*session
	// answers has each lookup's objects, so that all variations see the same cluster.
	answers map[kube.ID][]found
	asked   []kube.ID
	// unlooked is the chart as it renders when lookups find nothing. Text that it has is public.
	unlooked []diff.Manifest
	// versions has the resource version of each object of which a template was given hidden text.
	versions map[string]string
	// withheld is set for the lookups whose answers had stand-ins.
	withheld map[kube.ID]bool
}

// found is a live object that a template has asked for.
type found struct {
	live   kube.Live
	origin Origin
}

func newLookups(s *session) *lookups {
	l := &lookups{session: s, answers: map[kube.ID][]found{}}
	l.forget()
	return l
}

// forget drops what was noted of the answers so far.
func (l *lookups) forget() {
	l.versions, l.withheld = map[string]string{}, map[kube.ID]bool{}
}

// read is `lookup` as Helm has it. It returns one object, or the items of a list.
func (c *Cluster) read(ctx context.Context, r kube.Resource, namespace, name string) ([]kube.Live, error) {
	live, err := c.Connection.Get(ctx, r, namespace, name)
	switch {
	case err != nil:
		return nil, errors.New(kube.Explain(err)[0].Reason)
	case name == "":
		return live.Items(), nil
	case live.Exists():
		return []kube.Live{live}, nil
	}
	return nil, nil
}

// answer puts objects in the form that a lookup returns. A list has no resource version, which would
// differ between any two renders.
func answer(r kube.Resource, name string, objects []any) map[string]any {
	if name == "" {
		return map[string]any{"apiVersion": r.GroupVersion().String(), "kind": r.Kind + "List", "metadata": map[string]any{}, "items": append([]any{}, objects...)}
	}
	if len(objects) == 0 {
		return nil
	}
	return objects[0].(map[string]any)
}

func (c *Cluster) real(ctx context.Context) helm.Lookup {
	return func(r kube.Resource, namespace, name string) (map[string]any, error) {
		all, err := c.read(ctx, r, namespace, name)
		var objects []any
		for _, live := range all {
			objects = append(objects, live.Reveal())
		}
		return answer(r, name, objects), err
	}
}

// public is `lookup` with stand-ins for all text that is not known to be public.
func (l *lookups) public(ctx context.Context, v variation) helm.Lookup {
	return func(r kube.Resource, namespace, name string) (map[string]any, error) {
		// An object is another under each API version.
		key := kube.ID{Group: r.GroupVersion().String(), Kind: r.Kind, Namespace: namespace, Name: name}
		if _, known := l.answers[key]; !known {
			all, err := l.Cluster.read(ctx, r, namespace, name)
			if err != nil {
				return nil, err
			}
			answers := make([]found, len(all))
			for i, live := range all {
				answers[i].live = live
				if answers[i].origin, err = l.Cluster.Origin(ctx, live); err != nil {
					return nil, err
				}
			}
			l.answers[key] = answers
			l.asked = append(l.asked, key)
		}
		return answer(r, name, l.views(key, v)), nil
	}
}

func (l *lookups) views(key kube.ID, v variation) []any {
	var objects []any
	for _, f := range l.answers[key] {
		objects = append(objects, l.view(key, f, v))
	}
	return objects
}

// learnUnlooked renders the chart with no cluster, if a lookup has found an object that no record of
// the release has. It reports whether that makes public any text that was hidden.
func (l *lookups) learnUnlooked(ctx context.Context) bool {
	if !slices.ContainsFunc(l.asked, func(key kube.ID) bool {
		return l.withheld[key] && slices.ContainsFunc(l.answers[key], func(f found) bool { return !f.origin.Own })
	}) {
		return false
	}
	all := func() (views []any) {
		for _, key := range l.asked {
			views = append(views, l.views(key, variation{}))
		}
		return views
	}
	before := all()
	l.unlooked = []diff.Manifest{{Object: l.Values}}
	if rendering, err := l.afresh(ctx, variation{}); err == nil {
		for _, doc := range rendering.Documents {
			l.unlooked = append(l.unlooked, diff.Manifest{Object: doc.Content})
		}
	}
	l.forget()
	return !diff.Equal(before, all())
}

// moved reports whether an object has been written since the deployed revision took hidden text from it.
func (l *lookups) moved(object string) bool {
	was, recorded := l.Cluster.Versions[object]
	return recorded && l.versions[object] != "" && was != l.versions[object]
}

// awaited names the lookups of objects that a release under needs is yet to bring, and that release.
func (l *lookups) awaited() (objects []string, release string) {
	for _, key := range l.asked {
		if bringer := l.Cluster.Bringer(kube.ID{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}); bringer != "" {
			objects, release = append(objects, nameOf(key)), bringer
		}
	}
	return objects, release
}

// withStandIns names the lookups whose answers had stand-ins.
func (l *lookups) withStandIns() []string {
	var names []string
	for _, key := range l.asked {
		if l.withheld[key] {
			names = append(names, nameOf(key))
		}
	}
	return names
}

func nameOf(key kube.ID) string {
	if key.Name == "" {
		return "every " + key.Kind
	}
	return key.String()
}
