package plan

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// lookups is what a release's templates have read from the cluster. One render uses it at a time.
type lookups struct {
	objects   memo[kube.ID, map[string]any]
	baselines memo[kube.ID, []*Baseline]
	// used is set once a template has looked anything up; secret, once an answer has held a stand-in.
	used, secret bool
	// versions has the resource version of each Secret of another's that was read, by namespace/name;
	// moved, those that differ from when the release was deployed.
	versions map[string]string
	moved    map[string]bool
}

// realLookup is `lookup` as Helm has it.
func (w *work) realLookup(ctx context.Context) helm.Lookup {
	return func(r kube.Resource, namespace, name string) (map[string]any, error) {
		found, err := w.site.Cluster.Get(ctx, r, namespace, name)
		if err != nil {
			return nil, errors.New(kube.Describe(err))
		}
		items, _ := found["items"].([]any)
		if name == "" && found != nil {
			for i, item := range items { // the server leaves these out of a list's items
				content, _ := item.(map[string]any)
				items[i] = kube.With(kube.With(content, r.Kind, "kind"), r.GroupVersion().String(), "apiVersion")
			}
			found["items"] = append([]any{}, items...)
		}
		return found, nil
	}
}

// publicLookup is `lookup` with stand-ins for all that may be secret.
func (w *work) publicLookup(ctx context.Context, v variation) helm.Lookup {
	return func(r kube.Resource, namespace, name string) (map[string]any, error) {
		w.lookups.used = true
		id := kube.ID{Group: r.GroupVersion().String(), Kind: r.Kind, Namespace: namespace, Name: name}
		found, err := w.lookups.objects.get(id, func() (map[string]any, error) { return w.realLookup(ctx)(r, namespace, name) })
		if found == nil {
			return nil, err
		}
		if name != "" {
			return w.publicView(ctx, found, v, true)
		}
		items := slices.Clone(found["items"].([]any))
		for i, item := range items {
			if items[i], err = w.publicView(ctx, item.(map[string]any), v, false); err != nil {
				return nil, err
			}
		}
		return kube.With(found, items, "items"), nil
	}
}

// publicView returns a live object with no secret in it. An object of a helmbot release gets the
// stand-ins that it was planned with, so that a chart which keeps a value by looking it up shows no change.
func (w *work) publicView(ctx context.Context, live map[string]any, v variation, named bool) (map[string]any, error) {
	o := w.catalog.Place(live, "")
	id := o.Namespace + "/" + o.Name
	past, doubtful, err := w.originOf(ctx, o)
	if err != nil {
		return nil, err
	}
	isSecret := o.Is("Secret") || o.Is("ConfigMap") && kube.Text(live, "metadata", "labels", "owner") == "helm"
	if !isSecret && !doubtful && (past == nil || !past.Sensitive) {
		return live, nil
	}
	w.lookups.secret = true
	view := kube.With(live, nil, "metadata", "managedFields")
	s := scrubber{id: id, other: v.varies(id), gentle: v.gentle, encoded: o.Is("Secret"), custom: !scheme.Scheme.IsGroupRegistered(o.Group)}
	if past == nil || doubtful || isSecret && past != w.base.objects[past.slot] {
		if isSecret && named && (past == nil || past != w.base.objects[past.slot]) {
			w.noteVersion(ctx, id, kube.Text(live, "metadata", "resourceVersion"))
		}
		return s.scrub(view, nil), nil
	}
	view = past.substitute(view)
	if s.other && !isSecret {
		view = past.public.Masks.Rewrite(view, func(line string, _ diff.Mask) string { return vary(line, v.gentle) })
	}
	s.custom, s.varyData = false, isSecret
	return s.scrub(view, past.public.Object), nil
}

func (w *work) noteVersion(ctx context.Context, id, version string) {
	if w.lookups.versions == nil {
		w.lookups.versions, w.lookups.moved = map[string]string{}, map[string]bool{}
	}
	w.lookups.versions[id] = version
	if revisions, _ := w.present(ctx); len(revisions) > 0 && revisions[0].Record != nil { // loaded before
		if was, ok := revisions[0].Record.Lookups[id]; ok && was != version {
			w.lookups.moved[id] = true
		}
	}
}

// originOf finds the manifest that a live object came from. It is doubtful if it may hold a
// write-only value and no record says where.
func (w *work) originOf(ctx context.Context, o kube.Object) (past *pastObject, doubtful bool, err error) {
	if past = w.base.find(o.ID); past != nil {
		return past, past.unknown || past.private, nil
	}
	namespace, name := helm.OwnerOf(o.Content)
	if name == "" && !helm.IsHook(o.Content) {
		// Controllers copy pod templates into the objects that they make.
		return nil, slices.Contains([]string{"Pod", "ReplicaSet", "Job", "ControllerRevision"}, o.Kind), nil
	}
	if name == "" { // a hook names no release
		namespace = o.Namespace
	}
	baselines, err := w.lookups.baselines.get(kube.ID{Namespace: namespace, Name: name}, func() ([]*Baseline, error) {
		return w.baselinesOf(ctx, namespace, name)
	})
	for _, base := range baselines {
		if base == nil { // never helmbot's, so it has no write-only values
			return nil, false, nil
		}
		if past = base.find(o.ID); past != nil {
			return past, past.unknown || past.private, nil
		}
	}
	return nil, true, err
}

// baselinesOf returns the baseline of another release, or with no name of every helmbot release in the namespace.
func (w *work) baselinesOf(ctx context.Context, namespace, name string) ([]*Baseline, error) {
	histories, err := w.site.Store.Namespace(ctx, namespace)
	if err != nil {
		return nil, nil //nolint:nilerr // with no record to read, the object is doubtful
	}
	var baselines []*Baseline
	for _, release := range slices.Sorted(maps.Keys(histories)) {
		history := histories[release]
		ours := slices.ContainsFunc(history, func(h helm.Head) bool { return h.Digest != "" })
		if release == name && !ours {
			return []*Baseline{nil}, nil
		}
		if !ours || name != "" && release != name {
			continue
		}
		revisions, err := history.Present().Load(func(h helm.Head) (*helm.Revision, error) { return w.site.Store.Load(ctx, h) })
		if err != nil {
			return nil, err
		}
		base, err := NewBaseline(w.catalog, w.parser, revisions...)
		if err != nil {
			return nil, err
		}
		baselines = append(baselines, base)
	}
	return baselines, nil
}

// scrubber puts stand-ins in the places where objects carry secrets.
type scrubber struct {
	id            string
	other, gentle bool
	// encoded is set for a Secret; custom, for a kind of which any field of spec may be secret.
	encoded, custom bool
	// varyData makes even the data that is already public vary, so that it is masked.
	varyData bool
}

// scrub replaces the strings under the carrying keys, unless public, the object's manifest, sets them.
func (s scrubber) scrub(object, public map[string]any) map[string]any {
	return s.value("", object, public, false).(map[string]any)
}

func (s scrubber) value(path string, v, public any, carries bool) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		known, _ := public.(map[string]any)
		for key, value := range v {
			carrier := slices.Contains([]string{"data", "binaryData", "value", "args", "command", "annotations"}, key) || s.custom && key == "spec"
			out[key] = s.value(path+"."+key, value, known[key], (carries || carrier) && !strings.Contains(key, "helm.sh/"))
		}
		return out
	case []any:
		if public != nil {
			return v // Substitute has been through it
		}
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = s.value(fmt.Sprintf("%s[%d]", path, i), item, nil, carries)
		}
		return out
	case string:
		return s.text(path, v, public != nil, carries)
	}
	return v
}

func (s scrubber) text(path, text string, public, carries bool) string {
	isData := s.encoded && strings.HasPrefix(path, ".data.")
	switch {
	case public && isData && s.varyData && s.other:
		decoded, _ := base64.StdEncoding.DecodeString(text) // the server has checked it
		text = vary(string(decoded), s.gentle)
	case public || !carries:
		return text
	default:
		text = standIn(s.id+path, s.other)
	}
	if isData {
		return base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text
}
