package adopt

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// A probe finds out what a release's values do. It works on real secrets, so it never passes on what
// a render says.
type probe struct {
	values map[string]any
	// stored are the deployed objects or, for a release that is not read from a cluster, the rendered ones.
	stored []helm.Document
	// writeOnly lists the paths that helmbot has deployed as secrets.
	writeOnly []string
	// renderer is nil if the chart is not at hand.
	renderer *helm.Renderer
}

// useChart lets the probe render. The catalog can be nil.
func (p *probe) useChart(ctx context.Context, loader *charts.Loader, catalog *kube.Catalog, r *release) error {
	chart, err := loader.Load(ctx, &config.Release{Chart: r.Chart, Repository: r.Repository, Version: r.Version, Manifests: r.Manifests}, charts.Pin{})
	if err != nil {
		return err
	}
	// As an install, because many charts refuse an upgrade in which lookup finds nothing.
	p.renderer = &helm.Renderer{Chart: chart, Parser: &helm.Parser{}, Catalog: catalog, Name: r.Name, Namespace: r.Namespace, Install: true, Now: time.Now()}
	_, docs := p.baseline(ctx)
	if docs == nil {
		p.renderer = nil
		return errors.New("the chart does not render with these values")
	}
	if p.stored == nil {
		p.stored = docs
	}
	return nil
}

// baseline renders the values as they are or, if the chart insists, with the changes that make whole numbers integers.
func (p *probe) baseline(ctx context.Context) (changes []leaf, docs []helm.Document) {
	if docs = p.render(ctx, nil); docs == nil {
		changes = asIntegers(wholeNumbers(leaves(p.values)))
		docs = p.render(ctx, changes)
	}
	return changes, docs
}

// render returns the chart's objects with some values changed, or nil if it fails.
func (p *probe) render(ctx context.Context, changed []leaf) []helm.Document {
	values := config.CloneValues(p.values)
	for _, l := range changed {
		l.path.Set(values, l.value)
	}
	rendering, err := p.renderer.Render(ctx, helm.Input{Values: values})
	if err != nil {
		return nil
	}
	return append([]helm.Document{}, rendering.Documents...)
}

// refersTo reports whether the objects use a leaf only to name a secret: a Secret, a key in one, or an
// entry in a store. The contents are those of their own Secrets.
func (p *probe) refersTo(l leaf, contents []string) bool {
	text := l.text()
	if !nameValue().MatchString(text) || appearsIn(contents, text) {
		return false
	}
	// A Secret's name is often that of other things too. Any other leaf must show nowhere else.
	likelyName := mayName().MatchString(wordsOf(l.label))
	// The name of a variable in a store need not show at all, as in values that several charts share.
	named := p.renderer != nil && variableName().MatchString(text) && !isOpaque(text)
	for _, doc := range p.stored {
		if !strings.Contains(doc.Text, text) {
			continue
		}
		kind := kube.Text(doc.Content, "kind")
		for _, field := range leaves(doc.Content) {
			switch {
			case !strings.Contains(field.text(), text):
			case field.namesSecret(), kind == "Secret" && field.path.String() == "metadata.name":
				named = named || field.text() == text
			case kind == "SecretProviderClass" && field.label == "objects":
				named = named || slices.Contains(strings.Fields(strings.ReplaceAll(field.text(), `"`, " ")), text)
			case !likelyName, field.path[len(field.path)-1].Key == "value", field.path[0].Key == "data":
				return false
			}
		}
	}
	return named
}

// isInObjectName reports whether anyone who can list the objects sees the leaf. Then it is no secret,
// even if a Secret repeats it, as in a host name.
func (p *probe) isInObjectName(l leaf) bool {
	return slices.ContainsFunc(p.stored, func(doc helm.Document) bool {
		return hasWord(kube.Text(doc.Content, "metadata", "name")+" "+kube.Text(doc.Content, "metadata", "namespace"), l.text())
	})
}

// argoHook marks an object that Argo CD runs at a certain point of a sync.
const argoHook = "argocd.argoproj.io/hook"

// noteArgoHooks warns of the objects that only Argo CD treats as hooks.
func (p *probe) noteArgoHooks(d *Draft, r *release) {
	const consequence = "Helm and helmbot treat it as a plain object, which is applied with the rest and is not run again; add helm.sh/hook"
	for _, doc := range p.stored {
		if kube.Text(doc.Content, "metadata", "annotations", argoHook) != "" && doc.Hook == nil {
			d.note("%s/%s: a %s in %s has the annotation %s; %s", r.Namespace, r.Name, kube.Text(doc.Content, "kind"), doc.Source, argoHook, consequence)
		}
	}
	for _, l := range leaves(p.values) {
		if p.stored == nil && l.label == argoHook && l.siblings["helm.sh/hook"] == nil {
			d.note("%s/%s: its values give an object the annotation %s; %s", r.Namespace, r.Name, argoHook, consequence)
		}
	}
}

// shortestSecretPart is the length from which text within a Secret's value is more than chance.
const shortestSecretPart = 4

// secretTexts returns the decoded values of the Secrets among docs, in a fixed order.
func secretTexts(docs []helm.Document) []string {
	texts := []string{}
	for _, doc := range docs {
		if kube.Text(doc.Content, "kind") != "Secret" {
			continue
		}
		for _, l := range leaves(kube.Map(kube.Normalize(doc.Content), "data")) {
			decoded, _ := base64.StdEncoding.DecodeString(l.text()) // What does decode is worth searching.
			texts = append(texts, string(decoded))
		}
	}
	return texts
}

func hasWord(text, word string) bool {
	return strings.Contains(text, word) && regexp.MustCompile(`(^|[ .-])`+regexp.QuoteMeta(word)+`($|[ .-])`).MatchString(text)
}

func appearsIn(texts []string, value string) bool {
	decoded, err := base64.StdEncoding.DecodeString(value)
	return slices.ContainsFunc(texts, func(text string) bool {
		return text == value || err == nil && text == string(decoded) ||
			len(value) >= shortestSecretPart && (strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))))
	})
}

// reachSecrets returns the leaves whose change alters a Secret's content, however the chart encodes,
// parses or hashes them. Halving the set finds a few among many in a few renders.
func (p *probe) reachSecrets(ctx context.Context, doubtful []leaf) []leaf {
	stored := secretTexts(p.stored)
	if p.renderer == nil || len(doubtful) == 0 {
		return slices.DeleteFunc(doubtful, func(l leaf) bool { return !l.showsIn(stored) })
	}
	base, docs := p.baseline(ctx)
	before := secretTexts(docs)
	var search func(set []leaf) []leaf
	search = func(set []leaf) []leaf {
		changed := slices.Clone(base)
		for _, l := range set {
			changed = append(changed, l.altered())
		}
		docs := p.render(ctx, changed)
		after := secretTexts(docs)
		switch {
		case docs != nil && slices.Equal(before, after) && len(before) == len(stored):
			return nil
		case len(set) > 1:
			return append(search(set[:len(set)/2]), search(set[len(set)/2:])...)
		case docs != nil && len(after) == len(before) && !slices.Equal(before, after), set[0].showsIn(stored):
			return set
		case len(stored) > 0 && (docs == nil || len(after) != len(before)) && !keyword().MatchString(set[0].text()):
			return set // The chart parses it, and may hash or encode the parts.
		}
		return nil // The value is a switch, and no Secret holds it.
	}
	return search(doubtful)
}

var (
	keyword = pattern(`^[A-Za-z][A-Za-z-]{0,19}[0-9]{0,3}$`)
	// structured matches text that a chart can take apart, and part a piece of such text.
	structured = pattern(`[":=,;\n]`)
	part       = pattern(`[^\s"':=,;{}\[\]]{8,}`)
)

// showsIn reports whether the leaf, or a part that a chart can parse from it, is in one of the texts.
func (l leaf) showsIn(texts []string) bool {
	text := l.text()
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && structured().Match(decoded) {
		text += "\n" + string(decoded)
	}
	shows := func(text string) bool { return appearsIn(texts, text) }
	return shows(l.text()) || (structured().MatchString(text) && slices.ContainsFunc(part().FindAllString(text, -1), shows))
}

// altered returns the leaf with a slightly different value of the same type.
func (l leaf) altered() leaf {
	switch value := l.value.(type) {
	case float64:
		l.value = value * 2
	case int64:
		l.value = value * 2
	case string:
		// Every letter and digit, as a chart may use only a part of the text.
		l.value = strings.Map(func(c rune) rune {
			switch {
			case strings.ContainsRune("9zZ", c):
				return c - 1
			case unicode.IsLetter(c) || unicode.IsDigit(c):
				return c + 1
			}
			return c
		}, value)
	}
	return l
}

func wholeNumbers(all []leaf) []leaf {
	return slices.DeleteFunc(slices.Clone(all), func(l leaf) bool {
		number, ok := l.value.(float64)
		return !ok || number != math.Trunc(number) || math.Abs(number) > 1<<53
	})
}

func asIntegers(numbers []leaf) []leaf {
	converted := slices.Clone(numbers)
	for i, l := range numbers {
		converted[i].value = int64(l.value.(float64))
	}
	return converted
}

// integers returns the numbers that must be set as integers for the chart to render as it is deployed.
// Helm's record does not say which came from --set, and a values file's 1000000 renders as 1e+06.
func (p *probe) integers(ctx context.Context, public []leaf) []leaf {
	numbers := wholeNumbers(public)
	deployed := helm.Join(slices.Clone(p.stored))
	if p.renderer == nil || len(numbers) == 0 {
		return slices.DeleteFunc(numbers, func(l leaf) bool {
			asFloat := fmt.Sprint(l.value)
			return asFloat == l.text() || strings.Contains(deployed, asFloat)
		})
	}
	asFloats, all := p.render(ctx, nil), p.render(ctx, asIntegers(numbers))
	if reflect.DeepEqual(asFloats, all) {
		return nil
	}
	// From all integers, give each back that does as well without.
	best := novelWords(all, deployed)
	for i := len(numbers) - 1; i >= 0; i-- {
		without := slices.Delete(slices.Clone(numbers), i, i+1)
		if score := novelWords(p.render(ctx, asIntegers(without)), deployed); score <= best {
			numbers, best = without, score
		}
	}
	return numbers
}

// novelWords counts the rendered words that the deployed manifest has fewer of. A failed render is worst.
func novelWords(docs []helm.Document, deployed string) int {
	if docs == nil {
		return math.MaxInt
	}
	separator := func(c rune) bool { return unicode.IsSpace(c) || c == ',' }
	left := map[string]int{}
	for word := range strings.FieldsFuncSeq(deployed, separator) {
		left[word]++
	}
	count := 0
	for word := range strings.FieldsFuncSeq(helm.Join(docs), separator) {
		if left[word]--; left[word] < 0 {
			count++
		}
	}
	return count
}
