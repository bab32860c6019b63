// Package helm is helmbot's use of the Helm SDK: rendering and release records.
// No Helm type leaves it.
package helm

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/releaseutil"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/kube"
)

// Document is one object of a manifest.
type Document struct {
	// Source is the template that rendered it.
	Source string
	// Text is its YAML. The items of a List share the List's.
	Text string
	// Content is shared, and must not be changed.
	Content map[string]any
	// Hook is nil for an object of the manifest.
	Hook *Hook

	// top is the whole document: Content, or the List that has it.
	top map[string]any
}

// Digest identifies the document's text.
func (d Document) Digest() string {
	sum := sha256.Sum256([]byte(d.Text))
	return hex.EncodeToString(sum[:12])
}

const sourcePrefix = "# Source: "

// Parser parses the YAML of one release's manifests. It reads each distinct text once, because most
// documents are the same in the deployed revision and in every render. The zero value is ready to use.
type Parser struct {
	// Only, if it is set, leaves out the documents that do not contain it.
	Only string

	parsed    sync.Map // text → []Document
	formatted sync.Map // JSON → YAML
}

// format is yaml.Marshal, whose slow half is done once for each distinct value.
func (p *Parser) format(value any) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	if cached, ok := p.formatted.Load(string(data)); ok {
		return cached.(string), nil
	}
	text, err := yaml.JSONToYAML(data)
	if err == nil {
		p.formatted.Store(string(data), string(text))
	}
	return string(text), err
}

// Manifest returns the objects of a manifest of any number of documents.
func (p *Parser) Manifest(source, manifest string) ([]Document, error) {
	var docs []Document
	for _, text := range splitDocuments(manifest) {
		if rest, ok := strings.CutPrefix(text, sourcePrefix); ok {
			source, text, _ = strings.Cut(rest, "\n")
		}
		if !strings.Contains(text, p.Only) {
			continue
		}
		objects, err := p.objects(text)
		if err != nil {
			return nil, &TemplateError{Template: source, Problem: "it does not render valid YAML", Detail: err.Error()}
		}
		for _, doc := range objects {
			doc.Source = source
			docs = append(docs, doc)
		}
	}
	return docs, nil
}

// splitDocuments splits where Helm does, without its regular expression, which is slow on large files.
func splitDocuments(manifest string) []string {
	var texts []string
	for text := range strings.SplitSeq("\n"+strings.TrimSpace(manifest), "\n---") {
		if text = strings.TrimSpace(text); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (p *Parser) objects(text string) ([]Document, error) {
	if cached, ok := p.parsed.Load(text); ok {
		return cached.([]Document), nil
	}
	// Helm ends each document with one newline, which a final block scalar keeps.
	data, err := yaml.YAMLToJSON([]byte(text + "\n"))
	if err != nil {
		return nil, err
	}
	var content any
	if err := utiljson.Unmarshal(data, &content); err != nil {
		return nil, err
	}
	objects, err := flatten(content)
	if err != nil {
		return nil, err
	}
	top, _ := content.(map[string]any)
	docs := make([]Document, len(objects))
	for i, object := range objects {
		docs[i] = Document{Text: text, Content: object, top: top}
	}
	p.parsed.Store(text, docs)
	return docs, nil
}

func flatten(content any) ([]map[string]any, error) {
	if content == nil {
		return nil, nil
	}
	object, _ := content.(map[string]any)
	if kube.Text(object, "kind") == "" || kube.Text(object, "apiVersion") == "" {
		return nil, errors.New("a document has no kind or no apiVersion")
	}
	items, isList := object["items"]
	if !isList || !strings.HasSuffix(kube.Text(object, "kind"), "List") {
		return []map[string]any{kube.Normalize(object)}, nil
	}
	var objects []map[string]any
	list, _ := items.([]any)
	for i, item := range list {
		inner, err := flatten(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// CompareKinds orders kinds as Helm installs them: those it knows first, the rest by name.
func CompareKinds(a, b string) int {
	rank := func(kind string) int {
		if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
			return i
		}
		return len(releaseutil.InstallOrder)
	}
	if d := rank(a) - rank(b); d != 0 {
		return d
	}
	return strings.Compare(a, b)
}

const (
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	managedByLabel             = "app.kubernetes.io/managed-by"
)

// Own returns an object with the label and annotations by which Helm knows its release.
func Own(content map[string]any, namespace, name string) map[string]any {
	for field, added := range map[string]map[string]any{
		"labels":      {managedByLabel: "Helm"},
		"annotations": {releaseNameAnnotation: name, releaseNamespaceAnnotation: namespace},
	} {
		for key, value := range kube.Map(content, "metadata", field) {
			if value == nil {
				value = ""
			}
			if added[key] == nil {
				added[key] = value
			}
		}
		content = kube.With(content, added, "metadata", field)
	}
	return content
}

// OwnerOf returns the release that a live object belongs to; both are empty if it belongs to none.
func OwnerOf(live map[string]any) (namespace, name string) {
	if kube.Text(live, "metadata", "labels", managedByLabel) != "Helm" {
		return "", ""
	}
	annotations := kube.Map(live, "metadata", "annotations")
	return kube.Text(annotations, releaseNamespaceAnnotation), kube.Text(annotations, releaseNameAnnotation)
}

// Kept reports whether an object's resource policy keeps it when its release drops it.
func Kept(content map[string]any) bool {
	policy := kube.Text(content, "metadata", "annotations", helmkube.ResourcePolicyAnno)
	return strings.EqualFold(strings.TrimSpace(policy), helmkube.KeepPolicy)
}
