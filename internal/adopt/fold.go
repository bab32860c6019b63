package adopt

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
)

const clusterExpression = "${{ cluster }}"

// groupReleases returns the draft's releases, with those together that are one release on several clusters.
func groupReleases(d *Draft) (groups [][]*release) {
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
func fold(d *Draft, group []*release, inherited *yaml.Node) (*yaml.Node, error) {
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
	entry := split(settings, false)
	entry.HeadComment = group[0].comment
	if err := foldValues(d, group, entry, settings, values); err != nil {
		return nil, err
	}
	putClusters(d, entry, group, settings)
	return entry, nil
}

// foldValues gives the entry the values that its clusters share, as a file, and each cluster's settings the rest.
func foldValues(d *Draft, group []*release, entry *yaml.Node, settings, values []*yaml.Node) error {
	escape, expands := config.Escape, false
	if !slices.ContainsFunc(values, hasExpression) {
		for pair := range slices.Chunk(values[0].Content, 2) {
			generalise(pair[0].Value, values, group)
		}
		escape, expands = func(text string) string { return text }, hasExpression(values[0])
	}
	inline := func(settings, values *yaml.Node) {
		if len(values.Content) > 0 {
			settings.Content = append(settings.Content, scalar("values"), compact(rewritten(values, escape)))
		}
	}
	shared := split(values, true)
	// A file would come before a cluster's own files, and these values come after them.
	if slices.ContainsFunc(settings, func(own *yaml.Node) bool { return valueOf(own, "valuesFiles") != nil }) {
		inline(entry, shared)
	} else if len(shared.Content) > 0 {
		name, err := d.addValuesFile(group[0].Name, shared)
		if err != nil {
			return err
		}
		file, files := scalar(name), section(entry, "valuesFiles", yaml.SequenceNode)
		if expands {
			file = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("path"), file, scalar("expand"), boolean(true)}}
		}
		files.Style, files.Content = yaml.FlowStyle, append(files.Content, file)
	}
	for i, own := range settings {
		inline(own, values[i])
	}
	return nil
}

// compact puts each map that holds one short value on one line, as in image: {tag: v2}.
func compact(n *yaml.Node) *yaml.Node {
	const short = 60
	if isMap(n) && len(n.Content) == 2 {
		if key, value := n.Content[0], n.Content[1]; value.Kind == yaml.ScalarNode && len(key.Value+value.Value) < short && !strings.Contains(value.Value, "\n") {
			n.Style = yaml.FlowStyle
		}
	}
	for _, child := range n.Content {
		compact(child)
	}
	return n
}

func hasExpression(n *yaml.Node) bool {
	return isExpression(n.Value) || slices.ContainsFunc(n.Content, hasExpression)
}

// putClusters says where an entry goes, with each cluster's own settings.
func putClusters(d *Draft, entry *yaml.Node, group []*release, settings []*yaml.Node) {
	names, table := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}, &yaml.Node{Kind: yaml.MappingNode}
	differ := false
	for i, r := range group {
		names.Content = append(names.Content, scalar(r.Cluster))
		table.Content = append(table.Content, scalar(r.Cluster), compact(settings[i]))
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

// valuesAt returns each map's value for a key, which is nil where it has none.
func valuesAt(key string, maps []*yaml.Node) (values []*yaml.Node) {
	for _, m := range maps {
		values = append(values, valueOf(m, key))
	}
	return values
}

func isMap(n *yaml.Node) bool { return n != nil && n.Kind == yaml.MappingNode }

func allMaps(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *yaml.Node) bool { return !isMap(n) })
}

// generalise rewrites what differs under a key only in the cluster's name, so that the clusters share it.
func generalise(key string, maps []*yaml.Node, group []*release) {
	written := valuesAt(key, maps)
	if slices.Contains(written, nil) || allEqual(written) {
		return
	}
	if allMaps(written) {
		for pair := range slices.Chunk(written[0].Content, 2) {
			generalise(pair[0].Value, written, group)
		}
		return
	}
	var generalised []*yaml.Node
	for i, value := range written {
		generalised = append(generalised, rewritten(value, func(text string) string { return general(text, group[i].Cluster) }))
	}
	if allEqual(generalised) {
		for i := range written {
			*written[i] = *generalised[i]
		}
	}
}

// split moves what all the maps have alike into the one that it returns. Laying one of the maps over
// that gives back what the map was. With byMajority, it also moves a value that most of them have and
// that the others replace.
func split(maps []*yaml.Node, byMajority bool) *yaml.Node {
	common := &yaml.Node{Kind: yaml.MappingNode, Style: maps[0].Style}
	for pair := range slices.Chunk(slices.Clone(maps[0].Content), 2) {
		values := valuesAt(pair[0].Value, maps)
		var shared *yaml.Node
		moved := func(own *yaml.Node) bool { return equal(own, shared) }
		switch {
		case allEqual(values):
			shared = pair[1]
		case allMaps(values):
			if inner := split(values, byMajority); len(inner.Content) > 0 {
				shared, moved = inner, func(own *yaml.Node) bool { return len(own.Content) == 0 }
			}
		case byMajority && !slices.Contains(values, nil) && !slices.ContainsFunc(values, isMap):
			shared = majority(values)
		}
		if shared == nil {
			continue
		}
		common.Content = append(common.Content, pair[0], shared)
		for i, m := range maps {
			if moved(values[i]) {
				remove(m, pair[0].Value)
			}
		}
	}
	return common
}

// majority returns the value that more than half of the nodes have, or nil.
func majority(nodes []*yaml.Node) *yaml.Node {
	for _, n := range nodes {
		if others := slices.DeleteFunc(slices.Clone(nodes), func(other *yaml.Node) bool { return equal(n, other) }); 2*len(others) < len(nodes) {
			return n
		}
	}
	return nil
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

func boolean(value bool) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(value)}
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
