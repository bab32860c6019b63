package config

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// appended are the lists to which each layer adds. Any other list replaces the one below it.
	appended = []string{"valuesFiles", "secretFiles", "set"}
	// inputSettings are the settings that can use inputs. The others say which releases there are and
	// what they read, which must be known from the repository alone.
	inputSettings = []string{"values", "set", "patches", "version", "description"}
	// chartSettings mean nothing to a release of plain manifests.
	chartSettings = []string{
		"chart", "repository", "version", "valuesFiles", "values", "set", "fromReleases", "secretFiles", "writeOnly", "lookups", "verify", "lint",
	}
)

// A declaration is one release on one cluster, as it is written.
type declaration struct {
	// entry is the item of releases.
	entry *origin
	// layers are maps of settings. A later one wins.
	layers []*node
	scope  scope
	// onSeveral says that the entry has other clusters too.
	onSeveral bool
}

// declare returns an entry of releases once for each of its clusters, with its defaults under it.
func (l *loader) declare(file *source, written *node) []*declaration {
	stack := append(slices.Clone(file.defaults), written)
	everywhere := &expander{scope: scope{vars: file.varsOf(AllClusters)}, faults: l.faults, budget: &l.budget}
	clusters := l.clustersOf(stack, everywhere)

	var declared []*declaration
	for _, cluster := range clusters {
		d := &declaration{entry: written.origin, onSeveral: len(clusters) > 1, scope: scope{cluster: cluster.text, vars: file.varsOf(cluster.text)}}
		for _, layer := range stack {
			d.layers = append(d.layers, layer.without("cluster", "clusters"))
			if own := layer.get("clusters").get(cluster.text); own.isMap() {
				d.layers = append(d.layers, own)
			}
		}
		d.layers = append(d.layers, (&node{origin: written.origin, kind: yaml.MappingNode}).with("cluster", cluster))
		d.scope.name = d.identity("name", l)
		d.scope.namespace = d.identity("namespace", l)
		declared = append(declared, d)
	}
	return declared
}

// identity resolves the name or the namespace, which the other settings can then use.
func (d *declaration) identity(key string, l *loader) string {
	for _, layer := range slices.Backward(d.layers) {
		if n := layer.get(key); !n.isNull() {
			return (&expander{scope: d.scope, faults: l.faults, budget: &l.budget}).expand(n).text
		}
	}
	return ""
}

// clustersOf returns the names of a release's clusters. A name or a list replaces what the layers below
// say, and a map adds to their list or map.
func (l *loader) clustersOf(stack []*node, e *expander) []*node {
	var names []*node
	listed := false
	for _, layer := range stack {
		one, several := layer.get("cluster"), layer.get("clusters")
		switch {
		case !one.isNull() && !several.isNull():
			l.faults.reject(one, "give cluster or clusters, not both")
		case !one.isNull():
			names, listed = []*node{e.expand(one)}, false
		case several.isMap():
			if !listed {
				names = nil
			}
			names, listed = append(names, l.clusterEntries(several, names)...), true
		case !several.isNull():
			names, listed = nil, true
			if list := e.expand(several); l.faults.collection(list, yaml.SequenceNode) {
				names = list.items
			}
		}
	}
	written := stack[len(stack)-1]
	switch {
	case len(names) == 0 && listed:
		l.faults.rejectInside(written, ".clusters", "names no cluster; to uninstall a release, set state: absent")
	case len(names) == 0, !listed && names[0].kind == yaml.ScalarNode && names[0].text == "":
		return l.impliedCluster(written)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name *node) bool { return !l.isCluster(name) })
}

// clusterEntries checks the map form of clusters, and returns the names that it adds to known.
func (l *loader) clusterEntries(clusters *node, known []*node) (added []*node) {
	for _, e := range clusters.entries {
		if l.faults.collection(e.value, yaml.MappingNode) {
			l.rejectKeys(e.value, "is not for a cluster's entry; set it on the release", "name", "cluster", "clusters")
		}
		if l.isCluster(e.key) && !slices.ContainsFunc(known, func(name *node) bool { return name.text == e.key.text }) {
			added = append(added, e.key)
		}
	}
	return added
}

func (l *loader) rejectKeys(n *node, reason string, keys ...string) {
	for _, key := range keys {
		if value := n.get(key); value != nil {
			l.faults.reject(value, "%s", reason)
		}
	}
}

func (l *loader) isCluster(name *node) bool {
	if !l.faults.expect(name, yaml.ScalarNode) {
		return false
	}
	_, known := l.Clusters[name.text]
	if !known && !l.faults.full() {
		l.faults.reject(name, "no cluster is named %q%s", name.text, suggest(name.text, keys(l.Clusters)))
	}
	return known
}

func (l *loader) impliedCluster(written *node) []*node {
	if _, ok := l.Clusters[DefaultCluster]; ok {
		return []*node{textNode(DefaultCluster, written.origin)}
	}
	names := keys(l.Clusters)
	if len(names) > 1 {
		l.faults.rejectInside(written, ".cluster", "required when there are several: one of %s, or a list under clusters", strings.Join(names, ", "))
		return nil
	}
	return []*node{textNode(names[0], written.origin)}
}

// resolve merges the layers into a release.
func (d *declaration) resolve(f *faults, b *budget) *Release {
	e := &expander{scope: d.scope, faults: f, budget: b}
	merged := &node{origin: d.entry, kind: yaml.MappingNode}
	known := fieldsByKey(reflect.TypeFor[writtenRelease]())
	for _, layer := range d.layers {
		for _, setting := range layer.entries {
			key := setting.key.text
			if !f.isKey(setting.key, known) {
				continue
			}
			e.allowInputs = slices.Contains(inputSettings, key)
			if value := e.expand(setting.value); !value.isNull() {
				merged = overlay(f, withoutOutdated(merged, layer, key, value), key, value)
			}
		}
	}
	r := decodeRelease(f, merged)
	r.declared, r.inputs = d, merged.inputNames()
	return r
}

// withoutOutdated drops the inherited settings that make no sense beside one that a layer gives.
func withoutOutdated(merged, layer *node, key string, value *node) *node {
	inherited := func(keys ...string) []string {
		return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !layer.get(key).isNull() })
	}
	switch timeouts := merged.get("timeouts"); {
	case key == "manifests":
		return merged.without(inherited(chartSettings...)...)
	case key == "chart" && strings.HasPrefix(value.text, "."):
		return merged.without(inherited("manifests", "repository", "version")...)
	case key == "chart" && isURL(value.text):
		return merged.without(inherited("manifests", "repository")...)
	case key == "chart":
		return merged.without(inherited("manifests")...)
	case key == "timeout" && timeouts.isMap():
		own := layer.get("timeouts")
		outdated := slices.DeleteFunc([]string{"install", "upgrade", "uninstall"}, func(key string) bool { return !own.get(key).isNull() })
		return merged.with("timeouts", timeouts.without(outdated...))
	}
	return merged
}

// overlay returns a release's settings with one more laid over them.
func overlay(f *faults, merged *node, key string, value *node) *node {
	below := merged.get(key)
	switch {
	case below.isNull():
	case slices.Contains(appended, key):
		if f.expect(below, yaml.SequenceNode) && f.expect(value, yaml.SequenceNode) {
			joined := *value
			joined.items = slices.Concat(below.items, value.items)
			value = &joined
		}
	default:
		// Helm gives a null among values a meaning of its own.
		value = merge(below, value, key == "values")
	}
	return merged.with(key, value)
}

// merge lays one node over another: maps merge, and anything else replaces. Unless nulls are kept, a
// null in a map removes the entry below it.
func merge(below, above *node, keepNulls bool) *node {
	if !below.isMap() || !above.isMap() {
		return above
	}
	overriding := make(map[string]*node, len(above.entries))
	for _, e := range above.entries {
		overriding[e.key.text] = e.value
	}
	out := *above
	out.entries = nil
	for _, e := range below.entries {
		value, overridden := overriding[e.key.text]
		delete(overriding, e.key.text)
		switch {
		case !overridden:
			out.entries = append(out.entries, e)
		case keepNulls || !value.isNull():
			out.entries = append(out.entries, entry{e.key, merge(e.value, value, keepNulls)})
		}
	}
	for _, e := range above.entries {
		if overriding[e.key.text] != nil {
			out.entries = append(out.entries, e)
		}
	}
	return &out
}
