package render

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// mask renders the chart again for each sort of stand-in that it used. What moves when those do is masked.
func (o *Output) mask(ctx context.Context) error {
	s := o.session
	moves := func(secret Secret) bool { return secret.Moves }
	pending := func(r Reference) bool { return r.Pending }
	var withheld, anyMoved bool
	var moved func(string) bool
	if l := s.lookups; l != nil {
		moved = l.moved
		withheld, anyMoved = len(l.withheld) > 0, slices.ContainsFunc(slices.Collect(maps.Keys(l.versions)), moved)
	}
	all := variation{secret: func(Secret) bool { return true }, deployedToo: true, hidden: func(string) bool { return true }, recorded: true, postRendered: true}
	for _, sort := range []struct {
		used bool
		// tries are variations, each for a chart that does not render with the one before.
		tries []variation
		mask  diff.Mask
	}{
		{len(s.Secrets) > 0 || withheld || s.SecretPostRenderer, orGently(all), diff.Mask{}},
		// A chart may insist that a value equals the one that it looks up. The apply's render will say so.
		{slices.ContainsFunc(s.Secrets, moves), orGently(variation{secret: moves}, variation{secret: moves, deployedToo: true}), diff.Mask{Moves: true, Rotated: true}},
		{anyMoved || s.SecretPostRenderer, orGently(variation{hidden: moved, postRendered: true}), diff.Mask{Doubtful: true}},
		{o.rendering.Nondeterministic, []variation{{nondeterministic: true}}, diff.Mask{Unknown: true, Generated: true, Moves: true}},
		{slices.ContainsFunc(slices.Collect(maps.Values(s.References)), pending), []variation{{reference: pending}}, diff.Mask{Unknown: true, Moves: true}},
	} {
		if !sort.used {
			continue
		}
		variant, v := s.firstThatRenders(ctx, sort.tries)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if variant == nil || slices.Contains(pair(o.Documents, variant.Documents), -1) {
			o.markApart(ctx, sort.tries[0], sort.mask)
		}
		o.inexact = o.inexact || variant == nil || v.gentle
		if variant != nil {
			o.mark(variant, sort.mask)
		} else if !slices.ContainsFunc(o.Warnings, func(f result.Finding) bool { return f.Code == result.CodeStandInsShown }) {
			o.Warnings = append(o.Warnings, result.Findingf(result.CodeStandInsShown,
				"the chart does not render with other stand-ins, so the diff shows stand-ins and examples where the apply will send real values"))
		}
	}
	o.maskTyped(ctx)
	o.maskPendingInputs(ctx)
	return context.Cause(ctx)
}

// mark masks all that a variant renders otherwise.
func (o *Output) mark(variant *helm.Rendering, mask diff.Mask) {
	markDocuments(o.Masks, o.Documents, variant.Documents, mask)
	o.noteMasks.Mark(diff.Object{"notes": o.rendering.Notes}, diff.Object{"notes": variant.Notes}, mask)
}

// markApart varies each secret that has an example by itself, and the other stand-ins together. An example
// may be a switch, whose change fails the render or takes away the objects that hold the others.
func (o *Output) markApart(ctx context.Context, v variation, mask diff.Mask) {
	rest, split := v, false
	rest.secret = func(s Secret) bool { return v.varies(s) && s.entry.Example == "" }
	for _, s := range o.session.Secrets {
		if !v.varies(s) || s.entry.Example == "" || s.typed() != nil {
			continue
		}
		split = true
		if variant, _ := o.session.firstThatRenders(ctx, orGently(only(s))); variant != nil {
			o.mark(variant, mask)
		} else {
			o.markExample(s.entry.Example, mask)
		}
	}
	if !split {
		return
	}
	if variant, _ := o.session.firstThatRenders(ctx, orGently(rest)); variant != nil {
		o.mark(variant, mask)
	}
}

// markExample masks the fields that are an example which the chart accepts no variation of.
func (o *Output) markExample(example string, mask diff.Mask) {
	for i, doc := range o.Documents {
		o.Masks[i].Mark(doc.Content, (&diff.Voucher{Declared: true}).Replace(doc.Content, func(f diff.Field) any {
			if (f.Text == example || f.Text == encode(example)) && !strings.HasPrefix(f.Path, ".metadata.name") {
				return ""
			}
			return f.Value()
		}, nil), mask)
	}
}

// maskPendingInputs masks what the inputs affect that have no value yet. No such render is ever applied.
func (o *Output) maskPendingInputs(ctx context.Context) {
	request := o.session.Request
	if request.OtherInputs == nil {
		return
	}
	request.Values, request.Renderer.PostRender = request.OtherInputs.Values, request.OtherInputs.PostRender
	other := newSession(request)
	other.lookups = o.session.lookups
	if variant, err := other.vary(ctx, variation{}, nil); err == nil {
		o.mark(variant, diff.Mask{Unknown: true, Moves: true})
	}
}

func orGently(variations ...variation) []variation {
	for _, v := range variations {
		v.gentle = true
		variations = append(variations, v)
	}
	return variations
}

func (s *session) firstThatRenders(ctx context.Context, tries []variation) (*helm.Rendering, variation) {
	for _, v := range tries {
		if variant, err := s.vary(ctx, v, nil); err == nil {
			return variant, v
		}
	}
	return nil, variation{}
}

func markDocuments(masks []diff.Masks, docs, variant []helm.Document, mask diff.Mask) {
	for i, j := range pair(docs, variant) {
		if j >= 0 && variant[j].Text != docs[i].Text {
			masks[i].Mark(docs[i].Content, variant[j].Content, mask)
		}
	}
}

// pair returns each document's position in another render, or -1. It looks by kind and name, and then
// for the next of its kind from the same template, which is how a name that depends on a stand-in shows.
func pair(docs, others []helm.Document) []int {
	type key struct {
		kube.ID
		source string
		hook   bool
	}
	pairs := slices.Repeat([]int{-1}, len(docs))
	taken := make([]bool, len(others))
	for _, keyOf := range []func(helm.Document) key{
		func(d helm.Document) key { return key{ID: kube.IDOf(d.Content), hook: d.Hook != nil} },
		func(d helm.Document) key {
			return key{kube.ID{Kind: kube.Text(d.Content, "kind")}, d.Source, d.Hook != nil}
		},
	} {
		free := map[key][]int{}
		for j, other := range others {
			if !taken[j] {
				free[keyOf(other)] = append(free[keyOf(other)], j)
			}
		}
		for i, doc := range docs {
			if k := keyOf(doc); pairs[i] < 0 && len(free[k]) > 0 {
				pairs[i], free[k] = free[k][0], free[k][1:]
				taken[pairs[i]] = true
			}
		}
	}
	return pairs
}
