package charts

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/kio"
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

// patch applies Kustomize patches to a manifest whose objects go to namespace unless they name another.
// An object that no patch changes keeps its text.
func patch(patches []config.Patch, namespace, manifest string) (string, error) {
	batches, err := readBatches(manifest, namespace)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	for i, b := range batches {
		var own []types.Patch
		for _, p := range patches {
			own = append(own, patchesFor(p, namespace, batches, i)...)
		}
		if err := b.patch(own, &output); err != nil {
			return "", err
		}
	}
	return output.String(), nil
}

// patchesFor returns what a patch means for one of the batches. Without a target, each of its documents goes to
// the batches that have the object that it names; if none has, to the first, where Kustomize finds the fault.
func patchesFor(p config.Patch, namespace string, batches []batch, i int) (patches []types.Patch) {
	if t := p.Target; t != (config.Target{}) {
		return []types.Patch{{Patch: p.Patch, Target: &types.Selector{
			ResId:              resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace},
			LabelSelector:      t.LabelSelector,
			AnnotationSelector: t.AnnotationSelector,
		}}}
	}
	documents, err := kio.FromBytes([]byte(p.Patch))
	if err != nil || len(documents) == 0 {
		return []types.Patch{{Patch: p.Patch}}
	}
	for _, document := range documents {
		written := objectID{document.GetApiVersion(), document.GetKind(), document.GetNamespace(), document.GetName()}
		if written.namespace == "" && document.SetNamespace(namespace) != nil {
			return []types.Patch{{Patch: p.Patch}}
		}
		id := written.in(namespace)
		has := func(b batch) bool { return b.find(id) != nil }
		if has(batches[i]) || (i == 0 && !slices.ContainsFunc(batches, has)) {
			patches = append(patches, types.Patch{Patch: document.MustString()})
		}
	}
	return patches
}

// patch writes the batch's objects, patched. Kustomize also tidies objects that no patch touches, so
// what the patches change is told from a run without them.
func (b batch) patch(patches []types.Patch, output *strings.Builder) error {
	var input bytes.Buffer
	for _, o := range b {
		fmt.Fprintf(&input, "---\n%s", o.forKustomize)
	}
	before, err := kustomize(nil, input.Bytes())
	if err != nil {
		return err
	}
	after, err := kustomize(patches, input.Bytes())
	if err != nil {
		return err
	}
	tidied := map[objectID]string{}
	for _, o := range before {
		tidied[o.id] = o.text
	}
	for _, o := range b {
		if _, kept := tidied[o.id]; !kept { // Kustomize drops what is marked as its own local config
			output.WriteString(o.document(o.text))
		}
	}
	for _, patched := range after {
		original := b.find(patched.id)
		if original != nil && patched.text == tidied[patched.id] {
			output.WriteString(original.document(original.text))
			continue
		}
		if original == nil { // renamed or moved
			original = &object{}
		}
		text, err := original.restore(patched.text)
		if err != nil {
			return err
		}
		output.WriteString(original.document(text))
	}
	return nil
}

// kustomizing guards Kustomize's global OpenAPI state.
var kustomizing sync.Mutex

// kustomize returns objects that have only an id and a text.
func kustomize(patches []types.Patch, manifest []byte) (objects []object, err error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		// Kustomize panics on some malformed objects.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	const manifestFile = "manifest.yaml"
	kustomization, err := yaml.Marshal(types.Kustomization{Resources: []string{manifestFile}, Patches: patches})
	if err != nil {
		return nil, err
	}
	files := filesys.MakeFsInMemory()
	if err := errors.Join(files.WriteFile("kustomization.yaml", kustomization), files.WriteFile(manifestFile, manifest)); err != nil {
		return nil, err
	}
	result, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	for _, r := range result.Resources() {
		data, err := r.AsYAML()
		if err != nil {
			return nil, err
		}
		objects = append(objects, object{id: objectID{r.GetApiVersion(), r.GetKind(), r.GetNamespace(), r.GetName()}, text: string(data)})
	}
	return objects, nil
}
