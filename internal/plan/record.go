package plan

import (
	"fmt"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
)

// record returns what to store with the revision that real was rendered for.
func (w *work) record(real *helm.Rendering) *helm.Record {
	origin := w.planner.Origin
	record := &helm.Record{
		Summary: helm.Summary{
			Digests: w.inputs.digests, Owner: w.planner.owner(), Cluster: w.release.Cluster, Commit: origin.Commit, PR: origin.PR,
			Chart: helm.ChartInfo(w.out.Chart), References: map[string]string{}, WriteOnly: map[string]string{},
		},
		Notes:   w.wanted.noteMasks.Cloak(diff.Object{"notes": w.wanted.Notes})["notes"].(string),
		Lookups: w.lookups.versions,
	}
	if owner := w.recordedOwner(); owner != nil && origin.Repository == "" {
		record.Owner = *owner // a run from outside any repository takes nothing over
	}
	for path, ref := range w.references {
		record.References[path] = fmt.Sprint(ref.value)
	}
	for path, entry := range w.release.WriteOnly {
		record.WriteOnly[path] = entry.Secret
	}
	plain := map[string]bool{}
	for _, doc := range real.Documents {
		plain[doc.Text] = true
	}
	public := make([]map[string]any, len(w.wanted.Documents))
	for i, doc := range w.wanted.Documents {
		public[i] = doc.Content
		if len(w.release.Ignore) > 0 && !doc.Hook {
			if past := w.base.objects[slot{ID: w.catalog.Place(doc.Content, w.release.Namespace).ID}]; past != nil {
				public[i] = hideIgnored(w.release, past, doc.Content)
			}
		}
		plain[doc.Text] = plain[doc.Text] && len(w.wanted.masks[i]) == 0 && diff.Equal(public[i], doc.Content)
	}
	for i, doc := range w.wanted.Documents {
		if plain[doc.Text] {
			record.Plain = append(record.Plain, doc.Digest())
		} else {
			record.StandIns = append(record.StandIns, helm.StandIn{Object: public[i], Masks: w.wanted.masks[i], Hook: doc.Hook})
		}
	}
	return record
}
