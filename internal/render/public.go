package render

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// Output is a chart rendered from stand-ins. All of it is public.
type Output struct {
	// Documents has the manifest's objects in the order of installation, then the hooks. Masks has an entry for each.
	Documents []helm.Document
	Masks     []diff.Masks
	// Notes are masked.
	Notes string
	// Digest identifies all that is not masked. It is empty if the render is provisional.
	Digest string
	// Provisional is set if the chart looks up what a release under needs is yet to bring. If it does
	// not render without that, Unrendered is set too, and there are no documents.
	Provisional, Unrendered bool
	// Versions has, for the record, the version of each object of which a template was given hidden text.
	Versions         map[string]string
	Errors, Warnings result.Findings
	// Resolve recognises live values as those that the stand-ins stand for.
	Resolve diff.Resolver

	session   *session
	rendering *helm.Rendering
	noteMasks diff.Masks
	// inexact is set if the masks may miss something, because the chart would not render with stand-ins that differ throughout.
	inexact bool
}

// Plain renders the chart once, without masks, and reports whether it may have used a stand-in. Its errors are public.
func Plain(ctx context.Context, r Request) (docs []helm.Document, standIns bool, err error) {
	rendering, err := newSession(r).main(ctx)
	if err != nil {
		return nil, false, err
	}
	return rendering.Documents, len(r.Secrets) > 0 || rendering.Nondeterministic || r.OtherInputs != nil, nil
}

// Public renders the chart from stand-ins, and masks what they affect. Its errors are public.
func Public(ctx context.Context, r Request) (*Output, error) {
	out, err := public(ctx, r)
	if err != nil || out.Unrendered || !slices.ContainsFunc(r.Secrets, func(s Secret) bool { return s.empty }) {
		return out, err
	}
	// Whether an allowEmpty secret is empty is public. If the chart does something else without it, show that.
	r.Secrets = slices.Clone(r.Secrets)
	for i := range r.Secrets {
		r.Secrets[i].blank = r.Secrets[i].empty
	}
	blank, err := public(ctx, r)
	if err == nil && out.Disagreement(blank.Documents) == "" {
		return out, nil
	}
	return blank, err
}

func public(ctx context.Context, r Request) (*Output, error) {
	s := newSession(r)
	main, err := s.main(ctx)
	out := &Output{session: s, rendering: main, noteMasks: diff.Masks{}}
	if objects, release := s.awaited(); len(objects) > 0 && ctx.Err() == nil {
		out.Provisional, out.Unrendered = true, err != nil
		what := "so what is shown here may change"
		if out.Unrendered {
			what = "and does not render until then, so no objects are shown"
		}
		out.Warnings = append(out.Warnings, result.Findingf(result.CodeProvisional,
			"the chart looks up %s, which %s is yet to bring, %s. The apply deploys %[2]s first, and then plans this release again; "+
				"to review that plan, apply %[2]s by itself", result.Some(objects), release, what))
		if out.Unrendered {
			return out, nil
		}
	}
	if err != nil {
		return nil, err
	}
	out.Documents, out.Masks = main.Documents, newMasks(len(main.Documents))
	if err := out.mask(ctx); err != nil {
		return nil, err
	}
	out.checkArrival(ctx)
	out.Notes = out.noteMasks.Cloak(diff.Object{"notes": main.Notes})["notes"].(string)
	out.Resolve = s.meanings.resolver()
	if s.lookups != nil {
		out.Versions = s.lookups.versions
	}
	if !out.Provisional {
		out.Digest = out.digest(ctx)
	}
	return out, context.Cause(ctx)
}

func (s *session) awaited() ([]string, string) {
	if s.lookups == nil {
		return nil, ""
	}
	return s.lookups.awaited()
}

func newMasks(n int) []diff.Masks {
	masks := make([]diff.Masks, n)
	for i := range masks {
		masks[i] = diff.Masks{}
	}
	return masks
}

// main renders the chart from the stand-ins that a plan shows and a record keeps.
func (s *session) main(ctx context.Context) (*helm.Rendering, error) {
	accept := func(violations []charts.Violation) error {
		return schemaFindings(slices.DeleteFunc(violations, s.aboutStandIn)).Err()
	}
	main, err := s.vary(ctx, variation{}, accept)
	if s.lookups != nil && ctx.Err() == nil && s.lookups.learnUnlooked(ctx) {
		main, err = s.vary(ctx, variation{}, accept)
	}
	e, inTemplate := errors.AsType[*helm.TemplateError](err)
	switch {
	case !inTemplate:
		return main, result.Public(result.CodeChart, err) // it has seen no secret
	case e.Detail == "" || strings.HasPrefix(e.Detail, "parse error"):
		return nil, s.templateError(e, e.Error())
	}
	return nil, s.templateError(e, e.Error()+s.standInAdvice("\n"))
}

// standInAdvice names the stand-ins that a render was given, and the options that give them a shape.
func (s *session) standInAdvice(separator string) string {
	var advice string
	var bare []string
	for _, secret := range s.Secrets {
		if secret.entry.Example == "" {
			bare = append(bare, secret.Path)
		}
	}
	if len(bare) > 0 {
		advice += separator + "Plans render with a stand-in for " + strings.Join(bare, ", ") + ". If the chart needs a value of some shape, give the writeOnly entry an example."
		if len(SOPSFiles(s.Release)) > 0 {
			advice += " For a value in a SOPS file, give it under the examples of the secretFiles entry."
		}
	}
	if s.lookups != nil && len(s.lookups.withheld) > 0 {
		advice += separator + "The chart looks up " + result.Some(s.lookups.withStandIns()) + ", and plans give it stand-ins for the text there. " +
			"If it needs text of some shape, give an example under the release's lookups; if an object holds no secret, list it under public."
		if i := slices.IndexFunc(s.lookups.asked, func(key kube.ID) bool { return s.lookups.withheld[key] && key.Name == "" && key.Kind != "Secret" }); i >= 0 {
			advice += " An entry without a name, as in public: [{kind: " + s.lookups.asked[i].Kind + "}], covers every object of the kind."
		}
	}
	return advice
}

func (s *session) templateError(e *helm.TemplateError, message string) error {
	f := result.Finding{Code: result.CodeTemplate, Message: message}
	if _, file, ok := strings.Cut(e.Template, "/"); ok && s.Renderer.Chart.Dir != "" && !strings.HasPrefix(file, "charts/") {
		f.File, f.Line = path.Join(s.Renderer.Chart.Dir, file), e.Line
		f.Message = strings.Replace(message, e.Template, f.File, 1)
	}
	return result.Findings{f}
}

// aboutStandIn reports whether a violation may be the stand-in's alone. The apply checks the real value.
func (s *session) aboutStandIn(v charts.Violation) bool {
	return v.Keyword != "type" && // a secret is a string too
		slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return slices.Equal(config.MustPath(secret.Path), v.Path) })
}

func schemaFindings(violations []charts.Violation) result.Findings {
	var findings result.Findings
	for _, v := range violations {
		what := "the values do"
		if len(v.Path) > 0 {
			what = "value " + v.Path.String() + " does"
		}
		findings = append(findings, result.Finding{Code: result.CodeSchema, Field: v.Path.String(), Message: what + " not fit the chart's schema: " + v.Message})
	}
	return findings
}

// digest identifies the render without what may differ between a plan and its apply: the masked fields,
// and those that come from a reference which is pending in some plans and not in others.
func (o *Output) digest(ctx context.Context) string {
	masks := o.Masks
	if slices.ContainsFunc(slices.Collect(maps.Values(o.session.References)), func(r Reference) bool { return r.Other != nil && !r.Pending }) {
		if variant, err := o.session.vary(ctx, variation{reference: func(Reference) bool { return true }}, nil); err == nil {
			masks = newMasks(len(o.Masks))
			for i := range masks {
				maps.Copy(masks[i], o.Masks[i])
			}
			markDocuments(masks, o.Documents, variant.Documents, diff.Mask{})
		}
	}
	parts := make([]any, len(o.Documents))
	for i, doc := range o.Documents {
		parts[i] = digest.Of(masks[i].Blank(doc.Content))
	}
	return digest.Of(parts...)
}

// CheckSize returns a public error if the revision would be too large to store.
func (o *Output) CheckSize(record *helm.Record) error { return o.rendering.CheckSize(record) }

// GeneratedCredentials counts the fields of the manifest's Secrets that come from random functions.
func (o *Output) GeneratedCredentials() (count int) {
	for i, doc := range o.Documents {
		if doc.Hook == nil && kube.IDOf(doc.Content).Is("Secret") {
			count += len(o.Masks[i].Fields(func(m diff.Mask) bool { return m.Generated }))
		}
	}
	return count
}
