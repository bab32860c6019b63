package diff

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Vocabulary is the words of public texts, such as a chart's templates. A name or a key that is made
// of such words alone gives nothing away. A nil Vocabulary has no words.
type Vocabulary struct{ words func() map[string]bool }

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// NewVocabulary returns the words of some texts, which it asks for when it first needs them.
func NewVocabulary(texts func() []string) *Vocabulary {
	return &Vocabulary{sync.OnceValue(func() map[string]bool {
		words := map[string]bool{}
		for _, text := range texts() {
			for w := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordRune(r) }) {
				words[w] = true
			}
		}
		return words
	})}
}

func isWordRune(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// Has reports whether a name is made of known words, joined by the punctuation that names allow.
func (v *Vocabulary) Has(name string) bool {
	if v == nil || strings.Trim(word.ReplaceAllString(name, ""), "-_./:") != "" {
		return false
	}
	return !slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool {
		ordinal := len(w) <= 2 && strings.Trim(w, "0123456789") == ""
		return !ordinal && !v.words()[w]
	})
}

// Voucher decides which text of one live object may be published. It is an allow-list: text is public
// if a public render has it, if its field cannot hold a secret, or if the config says so. Everything
// that is printed of a live object, and everything that a template is given of one, is asked here.
type Voucher struct {
	// Kind is the object's. BuiltIn is set unless it is a custom resource, whose fields can mean anything.
	Kind    string
	BuiltIn bool
	// Declared is set if the config lists the object under public.
	Declared bool
	// Renders are public renders, of this object or of others.
	Renders []Manifest
	Words   *Vocabulary

	once sync.Once
	// lines and keys are those of Renders that no mask covers; masked has the fields that one does.
	lines, keys map[string]bool
	masked      map[string]bool
}

func (v *Voucher) index() {
	v.once.Do(func() {
		v.lines, v.keys, v.masked = map[string]bool{"": true}, map[string]bool{}, map[string]bool{}
		for _, m := range v.Renders {
			v.collect(m, "", m.Object)
			for key := range m.Masks {
				at, _, _ := strings.Cut(key, "\n")
				v.masked[shape(at).field()] = true
			}
		}
	})
}

func (v *Voucher) collect(m Manifest, at shape, value any) {
	switch value := value.(type) {
	case Object:
		for key, inner := range value {
			if _, masked := m.Masks[at.ofKey(key)]; !masked {
				v.keys[key] = true
			}
			v.collect(m, at.key(key), inner)
		}
	case []any:
		for _, item := range value {
			v.collect(m, at.item(item), item)
		}
	default:
		for _, line := range linesOf(value) {
			if _, masked := m.Masks[at.ofLine(line)]; !masked {
				v.lines[line] = true
			}
		}
	}
}

var (
	listItem = regexp.MustCompile(`\[[^\]]*\]`)
	// freeMap matches the maps of built-in kinds whose keys and values are anyone's to choose.
	freeMap = regexp.MustCompile(`\.(?:labels|annotations|data|binaryData|stringData|matchLabels|nodeSelector|selector|parameters|volumeAttributes|options)(?:\.|$)`)
	// harmlessField matches the fields of built-in kinds that cannot hold a secret: quantities,
	// ports, choices from a fixed list, permissions, and what Kubernetes itself makes up.
	harmlessField = regexp.MustCompile(`\.(?:apiVersion|kind|type|status|phase|operator|effect|protocol|appProtocol|scheme|scope|` +
		`[a-z]\w*Policy|ipFamilies|clusterIPs?|sessionAffinity|port|targetPort|maxSurge|maxUnavailable|minAvailable|schedulerName|` +
		`terminationMessagePath|volumeMode|accessModes|completionMode|storageClassName|sideEffects|sizeLimit|uid|resourceVersion|` +
		`\w+Timestamp|\w+Time|kubeletVersion|architecture|operatingSystem|apiGroups?|verbs|rules\.resources|finalizers)$|` +
		`\.(?:limits|requests|hard|capacity|allocatable)(?:\.|$)`)
	// harmlessLabel matches the labels and annotations that Helm and Kubernetes set from public facts.
	harmlessLabel = regexp.MustCompile(`\.(?:labels|annotations|matchLabels)\.(?:meta\.helm\.sh/release-name(?:space)?|helm\.sh/(?:chart|resource-policy)|` +
		`app\.kubernetes\.io/(?:name|instance|version|component|managed-by)|deployment\.kubernetes\.io/revision|kubernetes\.io/(?:metadata\.name|os|arch)|` +
		`pod-security\.kubernetes\.io/[a-z-]+|(?:storageclass|ingressclass)\.kubernetes\.io/is-default-class|pv\.kubernetes\.io/b[a-z-]+)$`)
	// harmlessAnywhere matches the fields that mean the same in every kind.
	harmlessAnywhere = regexp.MustCompile(`^\.(?:apiVersion|kind|metadata\.(?:uid|resourceVersion|generation|\w+Timestamp)|status\.observedGeneration|status\.conditions\.(?:type|status))$`)
	// commonFields are the top-level keys that mean the same in every kind.
	commonFields = []string{"apiVersion", "kind", "metadata", "spec", "status"}
	// imageReference matches an image with a registry, a tag or a digest. A bare word could be anything.
	imageReference = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(?::\d+)?(?:(?:/[a-z0-9._-]+)+(?::[\w.-]+)?|:[\w.-]+)(?:@sha256:[0-9a-f]{64})?$`)
)

// field returns the path without its list items.
func (s shape) field() string { return listItem.ReplaceAllString(string(s), "") }

// harmless reports whether a field is on the short list of those that cannot hold a secret. One that a
// render has filled from a secret is not, whatever its name.
func (v *Voucher) harmless(at shape) bool {
	field := at.field()
	switch {
	case v.masked[field]:
		return false
	case harmlessAnywhere.MatchString(field), harmlessLabel.MatchString(field):
		return true
	case v.Kind == "CustomResourceDefinition" && strings.HasPrefix(field, ".spec."):
		// The API server gives its schemas to anyone who can log in.
		return !strings.HasPrefix(field, ".spec.conversion.webhook.clientConfig")
	}
	return v.BuiltIn && !freeMap.MatchString(field) && harmlessField.MatchString(field)
}

// line reports whether one line of a value is public.
func (v *Voucher) line(at shape, line string) bool {
	v.index()
	if v.Declared || v.lines[line] || v.harmless(at) {
		return true
	}
	field := at.field()
	switch last := field[strings.LastIndex(field, ".")+1:]; {
	case v.masked[field] || freeMap.MatchString(field):
		return false
	case last == "image":
		return imageReference.MatchString(line) || v.Words.Has(line)
	default:
		return (last == "name" || last == "namespace") && v.Words.Has(line)
	}
}

// key reports whether a key of a map is public.
func (v *Voucher) key(parent shape, key string) bool {
	v.index()
	field := parent.field()
	fixed := (v.BuiltIn || field == ".metadata") && !freeMap.MatchString(field) || field == "" && slices.Contains(commonFields, key)
	selector := strings.HasSuffix(field, ".selector") && (key == "matchLabels" || key == "matchExpressions")
	return v.Declared || fixed || selector || v.keys[key] || v.harmless(parent.key(key)) || v.Words.Has(key)
}

// Text reports whether a name, an image or another one-line text is in a public render.
func (v *Voucher) Text(text string) bool {
	v.index()
	return v.Declared || v.lines[text] || v.keys[text]
}

// All reports whether every string and key of an object is public.
func (v *Voucher) All(object Object) bool {
	all := true
	v.Replace(object, func(f Field) any {
		all = all && f.Public
		return nil
	}, func(string, int) string {
		all = false
		return ""
	})
	return all
}

// Field is a string or a number in an object.
type Field struct {
	// Path has keys and list positions, as in ".spec.args[0]".
	Path, Text string
	// Public is set if each line is public text or a stand-in.
	Public bool
	// Masked is set if one of the renders masks a line of Text in this field.
	Masked bool
	// Number is the value, unless it is a string.
	Number any
}

// Value returns the field as the object has it.
func (f Field) Value() any { return cmp.Or[any](f.Number, f.Text) }

// Fields returns the text of each string and number in an object, by its Path.
func Fields(object Object) map[string]string {
	texts := map[string]string{}
	(&Voucher{Declared: true}).Replace(object, func(f Field) any {
		texts[f.Path] = f.Text
		return nil
	}, nil)
	return texts
}

// Replace returns a copy of object with each string and number passed through value, and each key that is not
// public replaced by what key returns for its parent's path and its position.
func (v *Voucher) Replace(object Object, value func(Field) any, key func(path string, nth int) string) Object {
	var walk func(at shape, path string, node any) any
	walk = func(at shape, path string, node any) any {
		switch node := node.(type) {
		case Object:
			out := make(Object, len(node))
			for i, name := range slices.Sorted(maps.Keys(node)) {
				shown := name
				if !v.key(at, name) && !v.covered(at.ofKey(name)) {
					shown = key(path, i)
				}
				out[shown] = walk(at.key(name), path+"."+name, node[name])
			}
			return out
		case []any:
			out := make([]any, len(node))
			for i, item := range node {
				out[i] = walk(at.item(item), path+"["+strconv.Itoa(i)+"]", item)
			}
			return out
		case string:
			f := Field{Path: path, Text: node, Public: node != Opaque}
			for _, line := range linesOf(node) {
				masked := v.covered(at.ofLine(line))
				f.Masked = f.Masked || masked
				f.Public = f.Public && (masked || v.line(at, line))
			}
			return value(f)
		case int64, float64:
			return value(v.number(at, path, node))
		}
		return node
	}
	return walk("", "", object).(Object)
}

// number is public in a built-in kind, whose schema says what it means, unless a secret has filled its field.
func (v *Voucher) number(at shape, path string, value any) Field {
	v.index()
	f := Field{Path: path, Text: fmt.Sprint(value), Number: value}
	f.Masked = v.covered(at.ofLine(f.Text))
	f.Public = f.Masked || v.line(at, f.Text) || (v.BuiltIn && !v.masked[at.field()])
	return f
}

// covered reports whether a render masks a key or a line, which is then a stand-in.
func (v *Voucher) covered(key string) bool {
	return slices.ContainsFunc(v.Renders, func(m Manifest) bool {
		_, masked := m.Masks[key]
		return masked
	})
}
