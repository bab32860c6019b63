package plan

import (
	"strconv"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// checkConflicts refuses what no order of applying gets right: two releases that want one object or one
// node port, and one that deletes what another wants.
func checkConflicts(proposals []*Proposal) {
	type claim struct {
		cluster string
		kube.ID
	}
	claimed := map[claim]*result.Release{}
	conflict := func(a, b *result.Release, label, format string) {
		f := result.Findingf(result.CodeConflict, format, label, a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
		f.Object = label
		a.Errors, b.Errors = append(a.Errors, f), append(b.Errors, f)
	}
	want := func(r *result.Release, id kube.ID, label string) {
		if other := claimed[claim{r.Cluster, id}]; other != nil && other != r {
			conflict(other, r, label, "%s: releases %s and %s both want it; leave it to one of them")
		}
		claimed[claim{r.Cluster, id}] = r
	}
	var changing []*Proposal
	for _, p := range proposals {
		if p.change != nil && p.change.sequence != nil {
			changing = append(changing, p)
		}
	}
	for _, p := range changing {
		for _, s := range p.change.sequence.Steps {
			// A stand-in for a name is the same in every release.
			if s.Action == transition.Write && s.Name != "" && s.Label == s.String() {
				want(p.Entry, s.ID, s.Label)
			}
			for _, port := range nodePortsOf(s) {
				id := kube.ID{Kind: "nodePort", Name: strconv.FormatInt(port, 10)}
				want(p.Entry, id, id.String())
			}
		}
	}
	for _, p := range changing {
		for _, e := range p.change.forecast.Effects {
			if other := claimed[claim{p.Entry.Cluster, e.ID}]; e.Action == result.Delete && other != nil && other != p.Entry {
				conflict(p.Entry, other, e.Label, "%s: release %s would delete it, and %s wants it. To move it, first deploy it with the annotation "+
					"helm.sh/resource-policy: keep, then move it, with takeOwnership: true on the release that gets it")
			}
		}
	}
}
