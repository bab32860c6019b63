package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Real is a chart rendered with its secrets.
type Real struct {
	Rendering secret.Sealed[*helm.Rendering]
	// Documents has the real form of each public document, in the public render's order.
	Documents secret.Sealed[[]helm.Document]
}

// CheckSize returns a public error if the revision would be too large to store.
func (r Real) CheckSize(record *helm.Record) error { return r.Rendering.Reveal().CheckSize(record) }

// Real renders the chart with the job's secrets, real lookups and real random values. It refuses a
// result that differs from the public render outside its masks: no plan has shown that. Its errors are public.
func (o *Output) Real(ctx context.Context) (Real, error) {
	s := o.session
	if len(s.Secrets) == 0 && !o.rendering.Nondeterministic && len(s.lookups.asked) == 0 && !s.SecretPostRenderer {
		return Real{secret.Seal(o.rendering), secret.Seal(o.Documents)}, nil // it used no stand-in
	}
	rendering, err := s.run(ctx, s.Renderer, helm.Input{
		Nondeterminism: helm.RealRandomness, Lookup: s.Cluster.real(ctx),
		Values: s.valuesWith(variation{}, func(secret Secret) any { return secret.real() }),
		Accept: func(violations []charts.Violation) error { return schemaFindings(violations).Err() },
	})
	if e, ok := errors.AsType[*helm.TemplateError](err); ok {
		return Real{}, s.templateError(e, e.Bare()+" with the real secrets, though not with their stand-ins. "+
			"The message is withheld, because it may quote one; a value that is not quoted in YAML is a common cause")
	} else if err != nil {
		return Real{}, err
	}
	if where := o.Disagreement(rendering.Documents); where != "" {
		advice := s.standInAdvice(" ")
		if advice == "" {
			advice = " If the chart branches on a secret, give its entry an example that takes the same branch."
		}
		return Real{}, result.Errorf(result.CodeOtherBranch,
			"with the real secrets and lookups the chart takes another branch than the plan showed: %s. Nothing was written.%s", where, advice)
	}
	docs := make([]helm.Document, len(o.Documents))
	for i, j := range pair(o.Documents, rendering.Documents) {
		docs[i] = rendering.Documents[j]
	}
	if s, object := o.garbled(docs); object != "" {
		return Real{}, result.Errorf(result.CodeTemplate, "secret %s would not arrive whole in %s, because YAML reads some of its characters as syntax. "+
			"Nothing was written. Pass %s through quote in the template, or choose a value of letters and digits", s.Name, object, s.Path)
	}
	return Real{secret.Seal(rendering), secret.Seal(docs)}, nil
}

// Disagreement says, in public words, where another render differs from this one outside its masks. It
// is empty if nowhere.
func (o *Output) Disagreement(others []helm.Document) string {
	pairs := pair(o.Documents, others)
	for i, doc := range o.Documents {
		id := kube.IDOf(doc.Content)
		_, id.Name, _ = o.Masks[i].Name(id.Name)
		if pairs[i] < 0 {
			return "it does not render " + id.String()
		}
		public := diff.Manifest{Object: doc.Content, Masks: o.Masks[i]}
		if field, differs := public.Disagreement(others[pairs[i]].Content, o.inexact); differs {
			return fmt.Sprintf("%s differs in %s", id, cmp.Or(field, "its top-level fields"))
		}
	}
	for j, other := range others {
		if !slices.Contains(pairs, j) {
			id := kube.IDOf(other.Content)
			if words := o.session.words(); !words.Has(id.Name) || !words.Has(id.Kind) {
				return fmt.Sprintf("%s renders one more object", other.Source)
			}
			return "it also renders " + id.String()
		}
	}
	return ""
}
