package render

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// checkArrival finds the write-only values that would not reach the cluster although the apply succeeds.
func (o *Output) checkArrival(ctx context.Context) {
	for _, s := range o.session.Secrets {
		var held []heldAt
		if o.session.lookups != nil {
			held = o.session.lookups.held[s.Path]
		}
		switch rotated := s.State == result.SecretRotated; {
		case s.blank, len(held) > 0 && !rotated:
		case rotated && o.keeper(held, s) != "" && s.Undecrypted():
			o.Warnings = append(o.Warnings, o.finding(s, result.CodeNotRotated,
				"the chart keeps the old value of %s, which it looks up in %s; the apply refuses unless the file was only encrypted anew", s.Path, o.keeper(held, s)))
		case rotated && o.keeper(held, s) != "":
			o.Errors = append(o.Errors, o.finding(s, result.CodeNotRotated, "secret %s was rotated, but the chart keeps the old value, which it looks up in %s. "+
				"Change the password where it is checked, such as in the database, put the new value in %[2]s or delete it there, and apply again",
				s.Name, o.keeper(held, s)))
		case o.affects(ctx, s):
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

// keeper names an object of the render that gets a secret's old value back from a lookup of itself.
func (o *Output) keeper(held []heldAt, s Secret) string {
	standIn := s.standIn(false, false)
	forms := []string{standIn, base64.StdEncoding.EncodeToString([]byte(standIn))}
	for i, doc := range o.Documents {
		id := kube.IDOf(doc.Content)
		for _, at := range held {
			masks := o.Masks[i].Under(strings.TrimPrefix(at.path, "."))
			if id.Kind == at.id.Kind && id.Name == at.id.Name && slices.ContainsFunc(forms, masks.Covers) && !masks.Any(func(m diff.Mask) bool { return m.Rotated }) {
				return id.String()
			}
		}
	}
	return ""
}

// affects reports whether any object depends on a write-only value. Most show its stand-in as it is,
// which spares a render.
func (o *Output) affects(ctx context.Context, s Secret) bool {
	standIn := s.standIn(false, false)
	encoded := base64.StdEncoding.EncodeToString([]byte(standIn))
	if s.entry.Example == "" && slices.ContainsFunc(o.Documents, func(doc helm.Document) bool {
		return strings.Contains(doc.Text, standIn) || strings.Contains(doc.Text, encoded)
	}) {
		return true
	}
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
