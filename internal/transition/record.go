package transition

import (
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/secret"
)

// Describe fills in the parts of a record that let a later plan see this revision without its secrets:
// which documents no secret affects, and the public form of the rest. public, masks and real are the
// renders that the sequence was made from and is bound to.
func (s *Sequence) Describe(record *helm.Record, public []helm.Document, masks []diff.Masks, real secret.Sealed[[]helm.Document]) {
	forms := make([]map[string]any, len(public))
	for i, doc := range public {
		forms[i] = doc.Content
	}
	for _, step := range s.Steps {
		if step.Action == Write && step.past != nil {
			forms[step.position] = step.hideIgnored(s.Release, forms[step.position])
		}
	}
	// The items of a List share its text, so one secret among them makes all private.
	private := map[string]bool{}
	for i, doc := range public {
		if len(masks[i]) > 0 || doc.Text != real.Reveal()[i].Text || !diff.Equal(forms[i], doc.Content) {
			private[doc.Text] = true
		}
	}
	for i, doc := range public {
		if private[doc.Text] {
			record.StandIns = append(record.StandIns, helm.StandIn{Object: forms[i], Masks: masks[i], Hook: doc.Hook != nil})
		} else {
			record.Plain = append(record.Plain, doc.Digest())
		}
	}
}

// hideIgnored returns an object for the record. An ignored field that once got a secret keeps it,
// whatever the chart renders there now, so it must stay hidden.
func (s Step) hideIgnored(r *config.Release, object map[string]any) map[string]any {
	return replaceFields(object, ignored(r, s.sent().ID), func(path config.Path) any {
		for _, v := range s.past.versions {
			deployed, _ := path.Get(v.real.Reveal())
			public, _ := path.Get(v.public.Object)
			if _, isText := deployed.(string); !diff.Equal(deployed, public) && (isText || v.recorded()) {
				return diff.Opaque
			}
		}
		value, _ := path.Get(object)
		return value
	})
}
