package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// checkArrival finds the write-only values that would not reach the cluster although the apply succeeds.
func (o *Output) checkArrival(ctx context.Context) {
	for _, s := range o.session.Secrets {
		if s.blank {
			continue
		}
		switch keeper := o.keeper(ctx, s); {
		case keeper != "" && !s.known:
			o.Warnings = append(o.Warnings, o.finding(s, result.CodeNotRotated,
				"the chart keeps the value of %s that %s has; the apply refuses unless the secret has that same value", s.Path, keeper))
		case keeper != "":
			o.Errors = append(o.Errors, o.finding(s, result.CodeNotRotated, "secret %s is new or rotated, but the chart keeps the old value, which is in %s. "+
				"Change the password where it is checked, such as in the database, put the new value in %[2]s or delete it there, and apply again",
				s.Name, keeper))
		case o.showsStandIn(s):
		case (o.affects(ctx, s) || len(o.destinations(ctx, s)) > 0) && !o.onlyDigested(ctx, s):
		case s.State == result.SecretNew && !s.entry.Inherited:
			o.Errors = append(o.Errors, o.finding(s, result.CodeUnusedSecret,
				"the write-only path %s affects no object, so the chart would use its default instead of secret %s; correct the path, or remove the entry", s.Path, s.Name))
		default:
			o.Warnings = append(o.Warnings, o.finding(s, result.CodeUnusedSecret,
				"the write-only path %s affects no object, so secret %s does not reach the cluster; check the path", s.Path, s.Name))
		}
	}
}

func (o *Output) finding(s Secret, code, format string, args ...any) result.Finding {
	f, at := result.Findingf(code, format, args...), o.session.Release.Fault("writeOnly."+s.Path, "")
	if s.entry.Encrypted != nil {
		at.File, at.Line = s.entry.Encrypted.File.Path, 0
	}
	f.Field, f.File, f.Line = s.Path, at.File, at.Line
	return f
}

// destination is a field that a secret fills in a first install.
type destination struct {
	doc   helm.Document
	field string
	// whole is set if the field has the secret and nothing else.
	whole bool
}

func (o *Output) destinations(ctx context.Context, s Secret) (all []destination) {
	fresh, err := o.session.afresh(ctx, variation{})
	if err != nil {
		return nil
	}
	variant, err := o.session.afresh(ctx, only(s))
	if err != nil {
		return nil
	}
	masks, standIn := newMasks(len(fresh.Documents)), s.standIn(false, false)
	markDocuments(masks, fresh.Documents, variant.Documents, diff.Mask{})
	for i, doc := range fresh.Documents {
		for _, field := range masks[i].Fields(func(diff.Mask) bool { return true }) {
			text := diff.Fields(doc.Content)["."+field]
			all = append(all, destination{doc, field, text == standIn || text == encode(standIn)})
		}
	}
	return all
}

// keeper names a live object that keeps another value where a first install would put a new secret:
// because the chart looks that up, or writes the object only once.
func (o *Output) keeper(ctx context.Context, s Secret) string {
	session := o.session
	isNew := s.State == result.SecretRotated || s.State == result.SecretNew
	if !isNew || session.lookups == nil || (session.Renderer.Install && len(session.lookups.withheld) == 0) {
		return ""
	}
	variant, _ := session.firstThatRenders(ctx, orGently(only(s)))
	if variant == nil {
		return "" // the chart checks the value itself
	}
	sent := newMasks(len(o.Documents))
	markDocuments(sent, o.Documents, variant.Documents, diff.Mask{})
	for _, d := range o.destinations(ctx, s) {
		id := kube.IDOf(d.doc.Content)
		i := slices.IndexFunc(o.Documents, func(doc helm.Document) bool { return kube.IDOf(doc.Content) == id && o.isWritten(doc) })
		kept := id.Is("Secret") || id.Is("ConfigMap")
		if i >= 0 {
			kept = len(o.Masks[i].Under(d.field)) > 0 && len(sent[i].Under(d.field)) == 0
		}
		if kept && o.holdsAnother(ctx, d, s) {
			return id.String()
		}
	}
	return ""
}

func (o *Output) isWritten(doc helm.Document) bool {
	return doc.Hook == nil || o.session.Renderer.Install || doc.Hook.RunsOn("pre-upgrade") || doc.Hook.RunsOn("post-upgrade")
}

// holdsAnother reports whether a destination is in the cluster, and is not seen to have the job's value.
func (o *Output) holdsAnother(ctx context.Context, d destination, s Secret) bool {
	object := o.session.Renderer.Catalog.Place(d.doc.Content, o.session.Renderer.Namespace)
	found, err := o.session.Cluster.read(ctx, object.Resource, object.Namespace, object.Name)
	if err != nil || len(found) == 0 {
		return err != nil && object.Resource.Kind != ""
	}
	live, value := diff.Fields(found[0].Reveal()), fmt.Sprint(s.real())
	text, single := live["."+d.field]
	texts := []string{text}
	if !single { // it is in a list, or the object lacks it
		texts = slices.Collect(maps.Values(live))
	}
	return !s.known || !slices.ContainsFunc(texts, func(text string) bool {
		if object.Is("Secret") {
			text = decode(text)
		}
		return text == value || (!d.whole && strings.Contains(text, value))
	})
}

// garbled names a secret that YAML has changed on its way into an object, and that object. real has the
// real form of each public document.
func (o *Output) garbled(real []helm.Document) (s Secret, object string) {
	for _, s := range o.session.Secrets {
		wrong := misreadings(s.value.Reveal())
		for i := 0; len(wrong) > 0 && i < len(real); i++ {
			got, standIn := diff.Fields(real[i].Content), s.standIn(false, false)
			for path, text := range diff.Fields(o.Documents[i].Content) {
				if (text == standIn && slices.Contains(wrong, got[path])) || (text == encode(standIn) && slices.Contains(wrong, decode(got[path]))) {
					id := kube.IDOf(o.Documents[i].Content)
					_, id.Name, _ = o.Masks[i].Name(id.Name)
					return s, id.String()
				}
			}
		}
	}
	return Secret{}, ""
}

// misreadings returns the other texts that YAML makes of a value which a template has not escaped.
func misreadings(value string) (wrong []string) {
	for _, quote := range []string{"", `"`, "'"} {
		var read struct{ Key any }
		if yaml.Unmarshal([]byte("key: "+quote+value+quote), &read) != nil {
			continue
		}
		if text, isText := read.Key.(string); (isText || read.Key == nil) && text != value && text != strings.TrimSpace(value) {
			wrong = append(wrong, text)
		}
	}
	return wrong
}

// showsStandIn reports whether an object has a secret's stand-in as it is. Most do, which spares a render.
func (o *Output) showsStandIn(s Secret) bool {
	standIn := s.standIn(false, false)
	encoded := encode(standIn)
	return s.entry.Example == "" && slices.ContainsFunc(o.Documents, func(doc helm.Document) bool {
		return strings.Contains(doc.Text, standIn) || strings.Contains(doc.Text, encoded)
	})
}

// onlyDigested reports whether a new secret moves nothing but annotations that any value moves, such
// as a checksum of all values.
func (o *Output) onlyDigested(ctx context.Context, s Secret) bool {
	if s.State != result.SecretNew {
		return false
	}
	fields := o.destinations(ctx, s)
	if len(fields) == 0 || slices.ContainsFunc(fields, func(d destination) bool { return !strings.Contains(d.field, "metadata.annotations.") }) {
		return false
	}
	decoy := Secret{Secret: result.Secret{Path: "valueThatNoChartReads"}}
	request := o.session.Request
	request.Secrets = append(slices.Clip(request.Secrets), decoy)
	return len((&Output{session: newSession(request)}).destinations(ctx, decoy)) == len(fields)
}

// affects reports whether any object depends on a write-only value.
func (o *Output) affects(ctx context.Context, s Secret) bool {
	variant, _ := o.session.firstThatRenders(ctx, orGently(only(s)))
	if variant == nil || !sameContent(o.Documents, variant.Documents) {
		return true
	}
	// The chart may ask only whether there is a value.
	without := newSession(o.session.Request)
	without.Secrets = slices.DeleteFunc(slices.Clone(without.Secrets), func(other Secret) bool { return other.Path == s.Path })
	without.lookups = o.session.lookups
	variant, err := without.vary(ctx, variation{}, nil)
	return err != nil || !sameContent(o.Documents, variant.Documents)
}

func sameContent(a, b []helm.Document) bool {
	return slices.EqualFunc(a, b, func(a, b helm.Document) bool { return a.Text == b.Text || diff.Equal(a.Content, b.Content) })
}
