package helm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/kube"
	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

// postRendered lists the objects of a chart as "namespace/name data", hooks with their events.
func postRendered(t *testing.T, release string, documents ...string) (objects []string) {
	r := rendererOf(t, release, map[string]string{"templates/all.yaml": strings.Join(documents, "\n---\n")})
	for _, doc := range mustRender(t, r, FixedStandIns).Documents {
		meta := kube.Map(doc.Content, "metadata")
		line := fmt.Sprint(kube.Text(meta, "namespace"), "/", kube.Text(meta, "name"), " ", doc.Content["data"])
		if doc.Hook != nil {
			line += " " + kube.Text(meta, "annotations", "helm.sh/hook")
		}
		objects = append(objects, line)
	}
	return objects
}

func configMapWith(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}, data: {a: before}}"
}

const setA = "patch: [{op: replace, path: /data/a, value: after}]"

func TestPatchesAndPostRenderersReachHooks(t *testing.T) {
	chart := func() []string {
		return []string{
			configMapWith("name: app"), configMapWith("name: app, annotations: {helm.sh/hook: pre-install}"),
			configMapWith("name: twice, annotations: {helm.sh/hook: pre-upgrade}"), configMapWith("name: twice, annotations: {helm.sh/hook: post-upgrade}"),
			configMapWith("generateName: made-, annotations: {helm.sh/hook: pre-delete}"),
		}
	}
	want := func(object, hook, twice, made string) []string {
		return []string{"/app map[a:" + object + "]", "/app map[a:" + hook + "] pre-install", "/twice map[a:" + twice + "] pre-upgrade",
			"/twice map[a:" + twice + "] post-upgrade", "/ map[a:" + made + "] pre-delete"}
	}
	for release, want := range map[string][]string{
		", patches: [{target: {kind: ConfigMap}, " + setA + "}]":                                             want("after", "after", "after", "after"),
		", patches: [{target: {annotationSelector: helm.sh/hook=pre-install}, " + setA + "}]":                want("before", "after", "before", "before"),
		", patches: [{patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: twice}, data: {a: after}}}]": want("before", "before", "after", "before"),
		", patches: [{target: {annotationSelector: '!helm.sh/hook'}, " + setA + "}]":                         want("after", "before", "before", "before"),
		", postRenderer: plain": want("after", "before", "before", "before"),
		", postRenderer: all":   want("after", "after", "after", "after"),
	} {
		assert.ElementsMatch(t, want, postRendered(t, release, chart()...), release)
	}
	assert.Equal(t, []string{"/app map[a:before]"}, postRendered(t, ", patches: [{target: {name: app}, patch: [{op: remove, path: /metadata/annotations/helm.sh~1hook}]}]",
		configMapWith("name: app, annotations: {helm.sh/hook: pre-install}")), "a patch can make a hook an ordinary object")
}

func TestPatchesKnowTheReleasesNamespace(t *testing.T) {
	chart := func() []string {
		return []string{configMapWith("name: bare"), configMapWith("name: own, namespace: shop"), configMapWith("name: bare, namespace: default"),
			"{apiVersion: v1, kind: List, items: [" + configMapWith("name: item") + "]}"}
	}
	named := func(metadata string) string {
		return "{patch: {apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}, data: {a: after}}}"
	}
	for patches, want := range map[string][]string{
		"{target: {namespace: shop}, " + setA + "}":                      {"/bare", "shop/own", "/item"},
		"{target: {namespace: default}, " + setA + "}":                   {"default/bare"},
		named("name: own") + ", " + named("name: bare, namespace: shop"): {"/bare", "shop/own"},
		named("name: item"): {"/item"},
	} {
		var patched []string
		for _, line := range postRendered(t, ", patches: ["+patches+"]", chart()...) {
			if name, changed := strings.CutSuffix(line, " map[a:after]"); changed {
				patched = append(patched, name)
			}
		}
		assert.Equal(t, want, patched, patches)
	}
}

func TestPatchLeavesOtherObjectsTheirText(t *testing.T) {
	files := func() map[string]string {
		return map[string]string{
			"templates/file.yaml":  "apiVersion: v1\nkind: Secret\nmetadata: {name: a, annotations: {blank: null}, labels: {}}\nstringData:\n  id: |\n    last line\n",
			"templates/local.yaml": configMapWith(`name: local, annotations: {config.kubernetes.io/local-config: "true"}`),
		}
	}
	patched := rendererOf(t, ", patches: [{target: {kind: Service}, "+setA+"}]", files())
	assert.Equal(t, mustRender(t, rendererOf(t, "", files()), FixedStandIns).Manifest, mustRender(t, patched, FixedStandIns).Manifest)
}

func TestPatchLeavesOtherFieldsTheirValues(t *testing.T) {
	r := rendererOf(t, ", patches: [{target: {kind: Secret}, patch: [{op: add, path: /immutable, value: true}]}]", map[string]string{})
	pieces := rapid.SampledFrom([]string{"a", "\n", " ", "---", "...", "#", "yes", "1", ": ", "a\t", "\r", "é"})
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "")
		data, err := yaml.Marshal(map[string]any{"stringData": map[string]string{"file": value}})
		require.NoError(t, err)
		manifest, err := r.PostRender(t.Context(), string(data)+"apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n", "")
		require.NoError(t, err)
		docs, err := r.Parser.Manifest("", manifest)
		require.NoError(t, err)
		require.Len(t, docs, 1)
		require.Equal(t, true, docs[0].Content["immutable"])
		var patched struct{ StringData map[string]string }
		require.NoError(t, yaml.Unmarshal([]byte(docs[0].Text+"\n"), &patched))
		require.Equal(t, value, patched.StringData["file"])
	})
}
