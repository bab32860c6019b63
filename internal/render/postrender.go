package render

import (
	"context"
	"errors"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// hidePostRendered renders with a post-renderer that has secrets of its own, and puts a stand-in in
// place of each text that the chart does not render without it.
func (s *session) hidePostRendered(ctx context.Context, in helm.Input, v variation) (*helm.Rendering, error) {
	bare := s.Renderer
	bare.PostRender = nil
	without, err := s.run(ctx, bare, in)
	if err != nil {
		return nil, err
	}
	in.Values = s.values(v) // templates can change the values that they are given
	with, err := s.run(ctx, s.Renderer, in)
	if e, ok := errors.AsType[*helm.TemplateError](err); ok {
		e.Detail = ""
	}
	if err != nil {
		return nil, err
	}
	var renders []diff.Manifest
	for _, doc := range without.Documents {
		renders = append(renders, diff.Manifest{Object: doc.Content})
	}
	seen := map[string]int{}
	for i, doc := range with.Documents {
		id := kube.IDOf(doc.Content)
		seen[id.Kind]++
		place := "post-renderer/" + id.Kind + "/" + strconv.Itoa(seen[id.Kind])
		voucher := &diff.Voucher{Kind: id.Kind, BuiltIn: id.BuiltIn(), Renders: renders, Words: s.words()}
		hidden := voucher.Replace(doc.Content, func(f diff.Field) any {
			if f.Public {
				return f.Value()
			} else if f.Number != nil {
				return numberStandIn[int64](1, v.postRendered)
			}
			s.meanings[standIn(place+f.Path, false)] = secret.Seal(f.Text)
			return standIn(place+f.Path, v.postRendered)
		}, func(path string, nth int) string { return standIn(place+path+strconv.Itoa(nth), v.postRendered) })
		if !diff.Equal(hidden, doc.Content) {
			text, _ := yaml.Marshal(hidden) // it was parsed from YAML
			with.Documents[i].Content, with.Documents[i].Text = hidden, string(text)
		}
	}
	return with, nil
}

func (s *session) words() *diff.Vocabulary {
	if s.Cluster == nil {
		return nil
	}
	return s.Cluster.Words
}
