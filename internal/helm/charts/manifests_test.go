package charts

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestManifests(t *testing.T) {
	c := newCheckout(t, files{
		"k8s/a.yaml": "\uFEFFa: 1", "k8s/deep/_b.YML": "b: 1", "k8s/c.json": "{}", "k8s/README.md": "", "k8s/.hidden/d.yaml": "", "one.txt": "e: 1",
		"operator.yaml": "kind: SopsSecret\nspec: ENC[AES256_GCM,data:A]\nsops: {mac: m}",
	})
	const release = "manifests: [k8s, one.txt, k8s/a.yaml, operator.yaml]"
	loaded := c.load(release)
	assert.Equal(t, []string{"manifests/k8s/a.yaml", "manifests/k8s/c.json", "manifests/k8s/deep/_b.YML", "manifests/one.txt", "manifests/operator.yaml"},
		slices.Sorted(maps.Keys(loaded.Verbatim)))
	assert.Equal(t, "a: 1", loaded.Verbatim["manifests/k8s/a.yaml"])

	before := c.sourceDigest(release)
	c.write(files{"k8s/README.md": "edited"})
	assert.Equal(t, before, c.sourceDigest("manifests: [operator.yaml, ./one.txt, k8s/]"))
	c.write(files{"k8s/deep/_b.YML": "b: 2"})
	assert.NotEqual(t, before, c.sourceDigest(release))
}

func TestManifestFaults(t *testing.T) {
	c := newCheckout(t, files{
		"empty/README.md": "", "overlay/kustomization.yaml": "", "chart/Chart.yaml": "", "broken/a.yaml": "a: 1\n---\nb: c: d",
		"sealed.yaml": "a: 1\n---\nkind: Secret\ndata: {a: 'ENC[AES256_GCM,data:A]'}\nsops: {mac: m}", "link/a.yaml": "",
	})
	c.symlink("link/b.yaml", newCheckout(t, files{"b.yaml": ""}).root+"/b.yaml")
	for name, want := range map[string]string{
		"gone": "helmbot.yaml:2: manifests: gone: no such file", "empty": "holds no YAML or JSON file", "overlay": "a kustomization is not built",
		"chart": "this is a chart", "broken": "broken/a.yaml:3: invalid YAML", "sealed.yaml": "sealed.yaml:3: this object is encrypted",
		"link": "leads outside the repository",
	} {
		c.refuses("manifests: ["+name+"]", want)
	}
}
