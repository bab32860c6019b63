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
	"unicode"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
)

// A probe finds out what a deployed release's values do. It works on real secrets, so it never
// passes on what a render says.
type probe struct {
	revision *helm.Revision
	stored   []helm.Document
	// renderer is nil if the chart is not at hand.
	renderer *helm.Renderer
}

func newProbe(revision *helm.Revision) (*probe, error) {
	stored, err := revision.Documents(&helm.Parser{})
	return &probe{revision: revision, stored: stored}, err
}

func (p *probe) useChart(ctx context.Context, loader *charts.Loader, cluster *kube.Cluster, r *release) error {
	chart, err := loader.Load(ctx, &config.Release{Chart: r.Chart, Repository: r.Repository, Version: r.Version}, charts.Pin{})
	if err != nil {
		return err
	}
	catalog, err := cluster.Catalog(ctx)
	if err != nil {
		return err
	}
	// As an install, because many charts refuse an upgrade in which lookup finds nothing.
	p.renderer = &helm.Renderer{
		Chart: chart, Parser: &helm.Parser{}, Catalog: catalog, Name: r.Name, Namespace: r.Namespace, Install: true, Now: p.revision.LastDeployed,
	}
	if p.render(ctx, nil) == nil && p.render(ctx, asIntegers(wholeNumbers(leaves(p.revision.Values)))) == nil {
		p.renderer = nil
		return errors.New("the chart does not render with the deployed values")
	}
	return nil
}

// render returns the chart's objects with some values changed, or nil if it fails.
func (p *probe) render(ctx context.Context, changed []leaf) []helm.Document {
	values := config.CloneValues(p.revision.Values)
	for _, l := range changed {
		l.path.Set(values, l.value)
	}
	rendering, err := p.renderer.Render(ctx, helm.Input{Values: values})
	if err != nil {
		return nil
	}
	return append([]helm.Document{}, rendering.Documents...)
}

// classify divides the values into those that must not be written down and the rest.
func (p *probe) classify(ctx context.Context) (secret, public []leaf) {
	contents, names := secretTexts(p.stored), objectNames(p.stored)
	var doubtful []leaf
	for _, l := range leaves(p.revision.Values) {
		_, isText := l.value.(string)
		switch {
		case l.looksLikeCredential(), p.revision.Record != nil && p.revision.Record.WriteOnly[l.path.String()] != "":
			secret = append(secret, l)
		case l.text() == "" || hasWord(names, l.text()), !isText && len(l.text()) < shortestSecretNumber:
			public = append(public, l)
		case p.renderer == nil && appearsIn(contents, l.text()):
			secret = append(secret, l)
		default:
			doubtful = append(doubtful, l)
		}
	}
	reaching := p.reachSecrets(ctx, doubtful)
	for _, l := range doubtful {
		if slices.ContainsFunc(reaching, func(other leaf) bool { return slices.Equal(other.path, l.path) }) {
			secret = append(secret, l)
		} else {
			public = append(public, l)
		}
	}
	return secret, public
}

const (
	// shortestSecretNumber keeps ports, counts and sizes public, even in a Secret.
	shortestSecretNumber = 6
	// shortestSecretPart is the length from which text within a Secret's value is more than chance.
	shortestSecretPart = 4
)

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

// objectNames returns text that anyone who can list the objects sees. A value in it is no secret,
// even if a Secret repeats it, as in a host name.
func objectNames(docs []helm.Document) string {
	var names []string
	for _, doc := range docs {
		names = append(names, kube.Text(doc.Content, "metadata", "name"), kube.Text(doc.Content, "metadata", "namespace"))
	}
	return strings.Join(names, " ")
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

// reachSecrets returns the leaves whose change alters a Secret's content, however the chart encodes or
// hashes them. Halving the set finds a few among many in a few renders.
func (p *probe) reachSecrets(ctx context.Context, doubtful []leaf) []leaf {
	if p.renderer == nil || len(doubtful) == 0 {
		return nil
	}
	var base []leaf
	docs := p.render(ctx, nil)
	if docs == nil {
		base = asIntegers(wholeNumbers(leaves(p.revision.Values)))
		docs = p.render(ctx, base)
	}
	before, stored := secretTexts(docs), secretTexts(p.stored)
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
		case docs != nil && len(after) == len(before) && !slices.Equal(before, after), appearsIn(stored, set[0].text()):
			return set
		}
		return nil // The value is a switch, or the chart insists on it; and no deployed Secret holds it.
	}
	return search(doubtful)
}

// altered returns the leaf with a slightly different value of the same type.
func (l leaf) altered() leaf {
	switch value := l.value.(type) {
	case float64:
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
