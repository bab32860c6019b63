package charts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
)

func patchesDigest(patches []config.Patch) string {
	var parts []string
	for _, p := range patches {
		t := p.Target
		parts = append(parts, p.Patch, t.Group, t.Version, t.Kind, t.Name, t.Namespace, t.LabelSelector, t.AnnotationSelector)
	}
	return digest(parts...)
}

const manifestFile = "manifest.yaml"

func kustomizationFor(patches []config.Patch) ([]byte, error) {
	k := types.Kustomization{Resources: []string{manifestFile}}
	for _, p := range patches {
		patch := types.Patch{Patch: p.Patch}
		if t := p.Target; t != (config.Target{}) {
			patch.Target = &types.Selector{
				ResId:              resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace},
				LabelSelector:      t.LabelSelector,
				AnnotationSelector: t.AnnotationSelector,
			}
		}
		k.Patches = append(k.Patches, patch)
	}
	return yaml.Marshal(k)
}

// kustomizing guards Kustomize's global OpenAPI state.
var kustomizing sync.Mutex

func patchStep(kustomization []byte) PostRenderer {
	return func(_ context.Context, manifest string) (string, error) {
		patched, err := patch(kustomization, manifest)
		if err != nil {
			return "", fmt.Errorf("patches: %w", err)
		}
		return patched, nil
	}
}

// An objectID tells apart the objects of one manifest.
type objectID struct {
	Kind     string
	Metadata struct{ Namespace, Name string }
}

// patch hands Kustomize the objects as Helm reads them: its own parser would turn yes
// into text and dates into timestamps. It puts back the comments that name each object's template.
func patch(kustomization []byte, manifest string) (string, error) {
	var input bytes.Buffer
	sources := map[objectID]string{}
	for text := range strings.SplitSeq("\n"+manifest, "\n---") {
		text = strings.TrimSpace(text)
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return "", err
		}
		var id objectID
		if comment, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(comment, "# Source: ") && json.Unmarshal(data, &id) == nil {
			sources[id] = comment + "\n"
		}
		if data, err = yaml.JSONToYAML(data); err != nil {
			return "", err
		}
		fmt.Fprintf(&input, "---\n%s", data)
	}
	objects, err := kustomize(kustomization, input.Bytes())
	if err != nil {
		return "", err
	}
	var output strings.Builder
	for _, object := range objects.Resources() {
		data, err := object.AsYAML()
		if err != nil {
			return "", err
		}
		id := objectID{Kind: object.GetKind()}
		id.Metadata.Namespace, id.Metadata.Name = object.GetNamespace(), object.GetName()
		fmt.Fprintf(&output, "---\n%s%s", sources[id], data)
	}
	return output.String(), nil
}

func kustomize(kustomization, manifest []byte) (_ resmap.ResMap, err error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		// Kustomize panics on some malformed objects.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	files := filesys.MakeFsInMemory()
	if err := errors.Join(files.WriteFile("kustomization.yaml", kustomization), files.WriteFile(manifestFile, manifest)); err != nil {
		return nil, err
	}
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
}
