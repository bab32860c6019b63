package result

import (
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
)

// New returns the plan for some releases.
func New(releases []*Release) *Plan {
	var ids []string
	for _, r := range releases {
		if r.ID != "" {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return &Plan{FormatVersion: FormatVersion, ID: digest.Of(ids)[:16], Releases: append([]*Release{}, releases...)}
}

// With returns the plan with other entries for its releases, and the same id.
func (p *Plan) With(releases []*Release) *Plan {
	return &Plan{FormatVersion: p.FormatVersion, ID: p.ID, Releases: releases}
}

// Only returns the plan for the releases that keep accepts, with an id of its own.
func (p *Plan) Only(keep func(*Release) bool) *Plan {
	return New(slices.DeleteFunc(slices.Clone(p.Releases), func(r *Release) bool { return !keep(r) }))
}

// NewRelease returns the entry of a release that does not change.
func NewRelease(key config.Key) *Release {
	return &Release{
		Name: key.Name, Namespace: key.Namespace, Cluster: key.Cluster, Action: None,
		Reasons: []string{}, Objects: []Object{}, Consequences: []Finding{}, Warnings: []Finding{}, Errors: []Finding{},
	}
}

// KeepDone narrows the entry of a release that was not applied in full to what happened. done is asked
// about each object by its label, and whether it is a hook. The other objects move to NotApplied.
func (r *Release) KeepDone(done func(label string, hook bool) bool) {
	objects, consequences := []Object{}, []Finding{}
	for _, o := range r.Objects {
		if done(o.Label(), o.Hook) {
			objects = append(objects, o)
		} else {
			r.NotApplied = append(r.NotApplied, o)
		}
	}
	for _, f := range r.Consequences {
		if done(f.Object, f.Code == CodeHook) || (f.Object == "" && len(objects) > 0) {
			consequences = append(consequences, f)
		}
	}
	r.Objects, r.Consequences = objects, consequences
}
