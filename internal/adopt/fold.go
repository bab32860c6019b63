package adopt

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
)

const clusterExpression = "${{ cluster }}"

// groups returns the draft's releases, with those together that are one release on several clusters.
func (d *Draft) groups() (groups [][]*release) {
	for _, r := range d.releases {
		i := slices.IndexFunc(groups, func(group []*release) bool {
			all := func(same func(*release) bool) bool {
				return !slices.ContainsFunc(group, func(other *release) bool { return other.Cluster == r.Cluster || !same(other) })
			}
			return all(func(other *release) bool { return other.Name == r.Name }) ||
				all(func(other *release) bool { return general(other.Name, other.Cluster) == general(r.Name, r.Cluster) })
		})
		if i < 0 {
			groups = append(groups, []*release{r})
		} else {
			groups[i] = append(groups[i], r)
		}
	}
	return groups
}

// general writes the cluster's name in text as an expression, where it is a word of its own.
func general(text, cluster string) string {
	word := pattern(`(^|[^A-Za-z0-9])` + strings.ReplaceAll(cluster, ".", `\.`) + `($|[^A-Za-z0-9])`)
	return word().ReplaceAllString(text, "${1}$"+clusterExpression+"${2}")
}

// fold returns one entry for a group: what all its clusters share, and under clusters what they do not.
func (d *Draft) fold(group []*release, inherited *yaml.Node) (*yaml.Node, error) {
	var settings, values []*yaml.Node
	for _, r := range group {
		own, err := r.settings(inherited)
		if err != nil {
			return nil, err
		}
		ownValues, err := valuesNode(r.values)
		if err != nil {
			return nil, err
		}
		settings, values = append(settings, own), append(values, ownValues)
	}
	for _, key := range []string{"name", "namespace", "needs", "valuesFiles", "secretFiles", "manifests"} {
		generalise(key, settings, group)
	}
	entry, sharedValues := split(settings), split(values)
	entry.HeadComment = group[0].comment

	// A file would come before a cluster's own files, and these values come after them.
	if slices.ContainsFunc(settings, func(own *yaml.Node) bool { return valueOf(own, "valuesFiles") != nil }) {
		putValues(entry, sharedValues)
	} else if len(sharedValues.Content) > 0 {
		name, err := d.addValuesFile(group[0].Name, sharedValues)
		if err != nil {
			return nil, err
		}
		files := section(entry, "valuesFiles", yaml.SequenceNode)
		files.Style, files.Content = yaml.FlowStyle, append(files.Content, scalar(name))
	}
	for i, own := range settings {
		putValues(own, values[i])
	}
	d.putClusters(entry, group, settings)
	return entry, nil
}

// putClusters says where an entry goes, with each cluster's own settings.
func (d *Draft) putClusters(entry *yaml.Node, group []*release, settings []*yaml.Node) {
	names, table := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}, &yaml.Node{Kind: yaml.MappingNode}
	differ := false
	for i, r := range group {
		names.Content = append(names.Content, scalar(r.Cluster))
		table.Content = append(table.Content, scalar(r.Cluster), settings[i])
		differ = differ || len(settings[i].Content) > 0
	}
	const afterName = 2
	switch {
	case len(group) == 1 && group[0].Cluster == d.impliedCluster():
	case len(group) == 1:
		entry.Content = slices.Insert(entry.Content, afterName, scalar("cluster"), names.Content[0])
	case differ:
		entry.Content = append(entry.Content, scalar("clusters"), table)
	default:
		entry.Content = slices.Insert(entry.Content, afterName, scalar("clusters"), names)
	}
}

func putValues(settings, values *yaml.Node) {
	if len(values.Content) > 0 {
		settings.Content = append(settings.Content, scalar("values"), rewritten(values, config.Escape))
	}
}

// valuesNode returns values as a map whose scalars Helm reads back as they are.
func valuesNode(values map[string]any) (*yaml.Node, error) {
	if len(values) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	text, err := helmyaml.Marshal(values)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

// generalise rewrites a setting that differs only in the cluster's name, so that the clusters share it.
func generalise(key string, settings []*yaml.Node, group []*release) {
	var written, generalised []*yaml.Node
	for i, own := range settings {
		value := valueOf(own, key)
		if value == nil {
			return
		}
		written = append(written, value)
		generalised = append(generalised, rewritten(value, func(text string) string { return general(text, group[i].Cluster) }))
	}
	if !allEqual(written) && allEqual(generalised) {
		for i := range written {
			*written[i] = *generalised[i]
		}
	}
}

// split moves what all the maps have alike into the one that it returns. Laying one of the maps over
// that gives back what the map was.
func split(maps []*yaml.Node) *yaml.Node {
	common := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(slices.Clone(maps[0].Content), 2) {
		var values []*yaml.Node
		for _, m := range maps {
			values = append(values, valueOf(m, pair[0].Value))
		}
		shared, whole := pair[1], allEqual(values)
		if !whole {
			if slices.ContainsFunc(values, func(n *yaml.Node) bool { return n == nil || n.Kind != yaml.MappingNode }) {
				continue
			}
			if shared = split(values); len(shared.Content) == 0 {
				continue
			}
		}
		common.Content = append(common.Content, pair[0], shared)
		for i, m := range maps {
			if whole || len(values[i].Content) == 0 {
				remove(m, pair[0].Value)
			}
		}
	}
	return common
}

func allEqual(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *yaml.Node) bool { return !equal(nodes[0], n) })
}

func equal(a, b *yaml.Node) bool {
	return a != nil && b != nil && a.Kind == b.Kind && a.ShortTag() == b.ShortTag() && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}

// rewritten returns a copy of n with each of its texts changed.
func rewritten(n *yaml.Node, change func(string) string) *yaml.Node {
	out := *n
	out.Value, out.Content = change(n.Value), nil
	for _, child := range n.Content {
		out.Content = append(out.Content, rewritten(child, change))
	}
	return &out
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func indexOf(m *yaml.Node, key string) int {
	for i := 0; m != nil && i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// valueOf returns the value of a map's key, or nil.
func valueOf(m *yaml.Node, key string) *yaml.Node {
	if i := indexOf(m, key); i >= 0 {
		return m.Content[i+1]
	}
	return nil
}

func remove(m *yaml.Node, key string) {
	if i := indexOf(m, key); i >= 0 {
		m.Content = slices.Delete(m.Content, i, i+2)
	}
}
