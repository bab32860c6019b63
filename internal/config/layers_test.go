package config

import (
	"fmt"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const layered = `
clusters: {staging: , production: }
vars:
  "*": {registry: registry.example.com, atomic: false, size: {cpu: 1, memory: 1Gi}, host: "${{ release.name }}.${{ vars.domain }}"}
  staging: {domain: staging.example.com}
  production: {domain: example.com, atomic: true, size: {cpu: 4}}
defaults:
  namespace: shop
  chart: ./service
  clusters: {staging: , production: {values: {replicas: 3, tier: gold}}}
  atomic: ${{ vars.atomic }}
  labels: {team: shop, paged: "yes"}
  ignore: [spec.replicas]
  values: {replicas: 1, resources: "${{ vars.size }}", debug: true}
  set: [{name: a, value: 1}]
  writeOnly: {token: TOKEN, license: LICENSE}
releases:
  - name: api
    labels: {paged: null}
    ignore: [spec.paused]
    values: {replicas: 2, host: "${{ vars.host }}", resources: {memory: 2Gi}, debug: null}
    set: [{name: b, value: "${{ cluster }}"}]
    writeOnly: {license: null, password: PASSWORD}
    clusters:
      staging: {namespace: "${{ release.name }}-test", values: {where: "${{ release.namespace }}"}}
  - {name: tool, clusters: [production]}
  - {name: single, cluster: staging}
`

func valuesOf(t *testing.T, c *Config, r *Release) map[string]any {
	t.Helper()
	values, err := c.Values(r)
	require.NoError(t, err)
	return values
}

func TestLayers(t *testing.T) {
	c := mustParse(t, layered)
	var names []string
	for _, r := range c.Releases {
		names = append(names, r.Key().String())
	}
	assert.Equal(t, []string{"staging/api-test/api", "production/shop/api", "production/shop/tool", "staging/shop/single"}, names)
	assert.Equal(t, []string{"staging", "production"}, c.ClusterNames())

	staging, production := c.Releases[0], c.Releases[1]
	assert.Equal(t, map[string]any{
		"replicas": 2.0, "tier": "gold", "host": "api.example.com", "resources": map[string]any{"cpu": 4.0, "memory": "2Gi"},
		"debug": nil, "a": int64(1), "b": "production",
	}, valuesOf(t, c, production), "no default beats the release's own value")
	assert.Equal(t, "api-test", valuesOf(t, c, staging)["where"])
	assert.Equal(t, 3.0, valuesOf(t, c, c.Releases[2])["replicas"])
	assert.Equal(t, []bool{false, true}, []bool{staging.Atomic, production.Atomic})
	assert.Equal(t, map[string]string{"team": "shop"}, staging.Labels)
	assert.Equal(t, []Ignore{{Path: "spec.paused"}}, staging.Ignore)
	assert.Equal(t, map[string]WriteOnly{"token": {Secret: "TOKEN", Inherited: true}, "password": {Secret: "PASSWORD"}}, staging.WriteOnly)
	assert.Equal(t, 16, staging.Fault("writeOnly.token", "").Line)
	assert.Equal(t, 18, staging.Fault("description", "").Line)
}

func TestInheritedSettingsGiveWayToAnotherSource(t *testing.T) {
	c := mustParse(t, `
repositories: {other: "https://other.example.com"}
defaults: {namespace: a, repository: "https://example.com", chart: app, version: 1.0.0, values: {a: 1}, writeOnly: {b: B}, timeouts: {install: 1m}}
releases:
  - {name: plain, manifests: [k8s], createNamespace: {labels: {a: b}}}
  - {name: local, chart: ./app, timeouts: {upgrade: 2m}, timeout: 3m}
  - {name: named, chart: other/db}`)
	plain, local, named := c.Releases[0], c.Releases[1], c.Releases[2]
	assert.Empty(t, plain.Chart+plain.Repository+plain.Version)
	assert.Empty(t, valuesOf(t, c, plain))
	assert.Empty(t, plain.WriteOnly)
	assert.True(t, plain.CreateNamespace)
	assert.Equal(t, map[string]string{"a": "b"}, plain.NamespaceMetadata.Labels)
	assert.Empty(t, local.Repository+local.Version)
	assert.Equal(t, Timeouts{3 * time.Minute, 2 * time.Minute, 3 * time.Minute, 5 * time.Minute}, local.Timeouts)
	assert.Equal(t, []string{"https://other.example.com", "db"}, []string{named.Repository, named.Chart})
}

func TestInclude(t *testing.T) {
	root := writeTree(t, map[string]string{
		"[deploy]/helmbot.yaml": `
include: ["**/helmbot.yaml", teams/shop/helmbot.yaml, ../more.yaml]
vars: {"*": {a: root, b: root}}
defaults: {namespace: root, valuesFiles: [{path: "values/${{ release.name }}.yaml", optional: true}]}
releases: [{name: first, chart: ./first, needs: [api]}]`,
		"[deploy]/values/api.yaml": "from: root\nroot: true",
		"[deploy]/teams/shop/helmbot.yaml": "\uFEFFx-a: &a {b: shop}\r\nvars: {'*': *a}\r\ndefaults: {namespace: shop, chart: ./chart}\r\n" +
			"releases:\r\n  - {name: api, valuesFiles: [api.yaml], keyring: ../key, values: {v: '${{ vars.a }}-${{ vars.b }}'}}\r\n",
		"[deploy]/teams/shop/api.yaml":      "from: shop",
		"[deploy]/teams/empty/helmbot.yaml": "# nothing yet",
		"more.yaml":                         "releases: [{name: last, manifests: [k8s], description: '${{ vars.b }}'}]",
	})
	c, err := Load(root, "[deploy]/helmbot.yaml")
	require.NoError(t, err)
	require.Len(t, c.Releases, 3)
	api, last := c.Releases[1], c.Releases[2]
	assert.Equal(t, []Key{{"default", "shop", "api"}}, c.Releases[0].DependsOn)
	assert.Equal(t, []string{"./teams/shop/chart", "teams/key"}, []string{api.Chart, api.Keyring})
	assert.Equal(t, "[deploy]/teams/shop/helmbot.yaml:5", fmt.Sprint(api.File, ":", api.Line))
	assert.Equal(t, map[string]any{"from": "shop", "root": true, "v": "root-shop"}, valuesOf(t, c, api))
	assert.Equal(t, []string{"root", "root", "../k8s"}, []string{last.Namespace, last.Description, last.Manifests[0]})
	assert.Empty(t, c.Warnings(c.Releases[0]), "the optional file exists for another release")
}

func TestFaultsNameTheFileThatASettingCameFrom(t *testing.T) {
	const api = "releases:\n  - {name: api, namespace: a, chart: ./a"
	for want, tt := range map[string]struct{ root, team string }{
		`team/h.yaml:2: releases[0].crds: expected one of`:                          {"", api + ", crds: x}"},
		`helmbot.yaml:2: defaults.version: "api" is neither`:                        {"defaults: {version: '${{ release.name }}'}", "releases: [{name: api, namespace: a, chart: 'oci://a/b'}]"},
		`team/h.yaml:1: defaults.wait: expected true or false`:                      {"", "defaults: {wait: 3}\n" + api + ", wait: true}"},
		`team/h.yaml:2: releases[0].valuesFiles[0]: ../v.yaml leads outside`:        {"", api + ", valuesFiles: [../../v.yaml]}"},
		`team/h.yaml:2: releases[0]: default/a/api is already declared on line 3 o`: {api + "}", api + "}"},
		`team/h.yaml:2: invalid YAML`:                                               {"", "a: 1\nb: c: d"},
		`team/h.yaml:1: include: only helmbot.yaml can have this section`:           {"", "include: [more.yaml]"},
	} {
		_, err := Load(writeTree(t, map[string]string{"helmbot.yaml": "include: [team/h.yaml]\n" + tt.root, "team/h.yaml": tt.team}), "helmbot.yaml")
		require.Len(t, Errors(err), 1, "%v", err)
		assert.Contains(t, err.Error(), want)
	}
	for _, pattern := range []string{"gone.yaml", "gone/*.yaml", "*.yml", "../*.yaml", "[", ".git/config"} {
		_, err := Load(writeTree(t, map[string]string{"helmbot.yaml": "include: ['" + pattern + "']", ".git/config": ""}), "helmbot.yaml")
		require.ErrorContains(t, err, "helmbot.yaml:1: include[0]: ", pattern)
		assert.NotErrorIs(t, err, fs.ErrNotExist, "that would mean a repository without a config")
	}
}

// Whatever sections Config gains, an included file has none but releases, and a pull request chooses no other.
func TestEverySectionButReleasesGrantsPower(t *testing.T) {
	proposed := mustParse(t, powers)
	for key, index := range fieldsByKey(reflect.TypeFor[Config]()) {
		if key == "releases" {
			continue
		}
		require.False(t, reflect.ValueOf(*proposed).FieldByIndex(index).IsZero(), "add %s to powers", key)
		assert.Contains(t, mustParse(t, powers).Trust(mustParse(t, "")), key)
		_, err := Load(writeTree(t, map[string]string{"helmbot.yaml": "include: [a.yaml]", "a.yaml": key + ":"}), "helmbot.yaml")
		assert.ErrorContains(t, err, "a.yaml:1: "+key+": only helmbot.yaml can have this section")
	}
}

func TestLayerFaults(t *testing.T) {
	const two = "clusters: {a: , b: }\n"
	for want, text := range map[string]string{
		`5: releases[0].values.a: vars.domian is not set for cluster default; did you mean "domain"?`: release("values: {a: '${{ vars.domian }}'}") + "vars: {'*': {domain: a}}",
		`vars.x is not set for cluster b`:             two + release("clusters: [a, b]", "values: {a: '${{ vars.x }}'}") + "vars: {a: {x: 1}}",
		`".Values.a" is not cluster, release.name`:    release("values: {a: '${{ .Values.a }}'}"),
		`to keep ${{ as text, write $${{`:             release("values: {a: '${{ vars.a'}"),
		`put quotes round a string that holds ${{`:    release("values: {a: ${{ cluster }}}"),
		`vars.m is not a single value`:                release("values: {a: 'x${{ vars.m }}'}") + "vars: {'*': {m: [1]}}",
		`in a cycle: vars.a → vars.b → vars.a`:        release("values: {a: '${{ vars.a }}'}") + "vars: {'*': {a: '${{ vars.b }}', b: '${{ vars.a }}'}}",
		`has the key "default" twice`:                 release("values: {default: 1, '${{ cluster }}': 2}"),
		`release.namespace is not known here`:         "releases: [{name: a, namespace: '${{ release.namespace }}', chart: ./a}]",
		`an input can be used only in values, set`:    release("needs: ['${{ inputs.A }}']"),
		`an input can give a value, but not its path`: release("set: [{name: '${{ inputs.A }}', value: 1}]"),
		`vars is keyed by cluster`:                    "vars: {domain: a}",
		`vars.c: no cluster is named "c"`:             two + "vars: {c: {}}",
		`defaults.name: a release's name cannot`:      "defaults: {name: a}",
		`unknown key "valeus"; did you mean "values"`: "defaults: {clusters: {default: {valeus: {}}}}",
		`give cluster or clusters, not both`:          two + release("cluster: a", "clusters: [b]") + "defaults: {cluster: a}",
		`releases[0].clusters: names no cluster`:      release("clusters: []"),
		`clusters.a.name: is not for a cluster's`:     two + release("clusters: {a: {name: b}}"),
		`clusters.a.timeout: expected a positive`:     two + release("clusters: {a: {timeout: 1}, b: }"),
		`a/shop/api is already declared`:              two + release("clusters: [a, a]"),
		`"db" is not on cluster b; deploy it there too, or write a/shop/db`: two + release("clusters: [a, b]", "needs: [db]") +
			"  - {name: db, namespace: shop, chart: ./db, cluster: a}",
		`chart: goes with a chart; manifests are`:    release("manifests: [k8s]"),
		`createNamespace.labels.a: a valid label`:    release("createNamespace: {labels: {a: 'b c'}}"),
		`over git+https or git+ssh only`:             "repositories: {a: 'git+http://example.com/a'}",
		`the URL holds credentials`:                  "repositories: {a: 'git+https://token@example.com/a'}",
		`takes only keySecret and knownHostsFile`:    "repositories: {a: {url: 'git+ssh://git@example.com/a', username: a}}",
		`"--upload-pack=x" is not a tag`:             "releases: [{name: a, namespace: a, chart: a, repository: 'git+https://a/b', version: --upload-pack=x}]",
		`expected the chart's directory in the git`:  "releases: [{name: a, namespace: a, chart: ../a, repository: 'git+https://a/b'}]",
		`values.a[0]: helmbot does not resolve ref+`: release("values: {a: ['db://app:ref+vault://kv/db#/password+@db']}"),
		`set[0].value: this is SOPS ciphertext`:      release("set: [{name: a, value: 'ENC[AES256_GCM,data:AA==,type:str]'}]"),
	} {
		_, err := parse(t, text)
		if assert.ErrorContains(t, err, want) {
			assert.Len(t, Errors(err), 1, "%v", err)
		}
	}
}

func TestSuggestionsAreNearOrAbsent(t *testing.T) {
	known := []string{"burst", "context", "production", "qps", "wait", "db"}
	for typed, want := range map[string]string{"values": "", "ui": "", "x": "", "wiat": "wait", "prod": "production", "Contxt": "context", "bd": "db"} {
		if want != "" {
			want = fmt.Sprintf("; did you mean %q?", want)
		}
		assert.Equal(t, want, suggest(typed, known), typed)
	}
}

func TestExpressionsKeepTypes(t *testing.T) {
	c := mustParse(t, `vars: {"*": {n: 1000000, text: "007", v: 1.10, on: yes, none: null, list: [1, a], deep: {er: x}, quote: 'a": {b'}}
`+release(`values: {num: "${{ vars.n }}", text: "${{vars.text}}", v: "v${{ vars.v }}", flag: "${{ vars.on }}", none: "${{ vars.none }}",`,
		`  list: "${{ vars.list }}", "${{ vars.deep.er }}": "${{ vars.quote }}!", kept: "$${{ github.sha }} $$ ${x} {{ .Values.a }}"}`,
		`set: [{name: a, value: "${{ vars.n }}"}, {name: b, value: "${{ vars.text }}"}, {name: c, value: "ref+x://y", type: literal}]`))
	assert.Equal(t, map[string]any{
		"num": 1e6, "text": "007", "v": "v1.10", "flag": true, "none": nil, "list": []any{1.0, "a"}, "x": `a": {b!`,
		"kept": "${{ github.sha }} $$ ${x} {{ .Values.a }}", "a": int64(1000000), "b": "007", "c": "ref+x://y",
	}, valuesOf(t, c, c.Releases[0]))
}

func TestEscapedTextComesBackAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"$", "{", "}", "${{", "}}", " cluster ", "a"})).Draw(t, "parts"), "")
		f := &faults{}
		got := (&expander{faults: f, budget: &budget{}}).expand(textNode(Escape(text), &origin{}))
		require.NoError(t, f.err())
		require.Equal(t, text, got.text)
	})
}

func TestVarsCannotGrowWithoutLimit(t *testing.T) {
	vars := "vars:\n  '*':\n    v0: " + strings.Repeat("a", 1<<16) + "\n"
	for i := 1; i < 30; i++ {
		vars += fmt.Sprintf("    v%d: %s\n", i, strings.Repeat(fmt.Sprintf("${{ vars.v%d }}", i-1), 10))
	}
	_, err := parse(t, vars+release("description: ${{ vars.v29 }}"))
	require.ErrorContains(t, err, "larger than the limit")
}

func BenchmarkLoad(b *testing.B) {
	text := layered
	for i := range 500 {
		text += fmt.Sprintf("  - {name: service-%d, values: {host: '${{ vars.host }}'}}\n", i)
	}
	for b.Loop() {
		mustParse(b, text)
	}
}

func TestValuesFiles(t *testing.T) {
	c := loadTree(t, map[string]string{
		"helmbot.yaml": "vars: {'*': {n: 2}}\n" + release("valuesFiles:", "  - plain.yaml", "  - {path: expanded.yaml, expand: true}",
			"  - {path: gone.yaml, optional: true}", "  - {path: empty.yaml, expand: true}"),
		"plain.yaml":    "a: ${{ cluster }}\nsealed: {x: 'ENC[AES256_GCM,data:A]', sops: {mac: m}}\na: ${{ cluster }}",
		"expanded.yaml": "\uFEFF# ${{ not.read }}\r\nb: &b ${{ vars.n }}\r\nc: *b\r\nd: |\r\n  on ${{ cluster }}\r\ne: off\r\n",
		"empty.yaml":    "",
	})
	values := valuesOf(t, c, c.Releases[0])
	assert.Contains(t, values, "sealed", "a whole SOPS document is for an operator")
	delete(values, "sealed")
	assert.Equal(t, map[string]any{"a": "${{ cluster }}", "b": 2.0, "c": 2.0, "d": "on default\n", "e": false}, values)
	assert.Equal(t, []*Error{{"helmbot.yaml", 9, "releases[0].valuesFiles[2]: this optional file exists for no release; for this one it would be gone.yaml"}},
		c.Warnings(c.Releases[0]))

	for content, want := range map[string]string{
		"a: ENC[AES256_GCM,data:A]\nsops: {mac: 'ENC[AES256_GCM,data:A]'}": "v.yaml:2: this file is encrypted with SOPS",
		"a:\n  - ENC[AES256_GCM,data:A]":                                   "v.yaml:2: a[0]: this is SOPS ciphertext",
		"a: 1\nb: secretref+awsssm://db":                                   "v.yaml:2: b: helmbot does not resolve ref+ values",
	} {
		for _, expand := range []string{"true", "false"} {
			c := loadTree(t, map[string]string{"v.yaml": content, "helmbot.yaml": release("valuesFiles: [{path: v.yaml, expand: " + expand + "}]")})
			_, err := c.Values(c.Releases[0])
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestInputs(t *testing.T) {
	c := loadTree(t, map[string]string{"v.yaml": "file: ${{ inputs.FILE }}", "helmbot.yaml": `
vars: {"*": {image: "api:${{ inputs.TAG }}"}}
defaults: {values: {tag: "${{ inputs.OVERRIDDEN }}"}}
releases:
  - name: api
    namespace: shop
    chart: oci://example.com/api
    version: ${{ inputs.CHART }}
    valuesFiles: [{path: v.yaml, expand: true}]
    values: {tag: "${{ inputs.TAG }}", image: "${{ vars.image }}"}
    set: [{name: text, value: "${{ inputs.TAG }}"}, {name: number, value: "${{ inputs.TAG }}", type: json}]`})
	r := c.Releases[0]
	names, err := c.InputNames(r)
	require.NoError(t, err)
	assert.Equal(t, []string{"CHART", "FILE", "TAG"}, names)

	bound, err := r.Bind(Inputs{"TAG": "123", "CHART": "1.2.3", "FILE": "a: [b"})
	require.NoError(t, err)
	assert.Equal(t, "1.2.3", bound.Version)
	assert.Equal(t, map[string]any{"file": "a: [b", "tag": "123", "image": "api:123", "text": "123", "number": 123.0}, valuesOf(t, c, bound))
	assert.Equal(t, "api:${{ inputs.TAG }}", valuesOf(t, c, r)["image"], "the config's own release stays as it was")

	_, err = r.Bind(Inputs{"CHART": "newest"})
	require.ErrorContains(t, err, `helmbot.yaml:8: releases[0].version: "newest" is neither`)
}

func TestReadingInputs(t *testing.T) {
	inputs, err := InputsFromEnvironment([]string{"HOME=/", InputPrefix + "A=env", InputPrefix + "B=env", InputPrefix + "EMPTY="})
	require.NoError(t, err)
	require.NoError(t, inputs.Add(" A = a=b\r", "", "B="))
	assert.Equal(t, Inputs{"A": "a=b", "B": "env"}, inputs)
	for _, bad := range []string{"A", "=a", "a-b=c", "A=a\nb", "A={{ lookup }}", "A=\xff", "A=" + strings.Repeat("a", maxInputSize+1)} {
		assert.Error(t, inputs.Add(bad), bad)
	}
}
