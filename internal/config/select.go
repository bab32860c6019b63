package config

import (
	"fmt"
	"slices"
	"strings"
)

// Release returns the release with the given identity, or nil.
func (c *Config) Release(key Key) *Release {
	for _, r := range c.Releases {
		if r.Key() == key {
			return r
		}
	}
	return nil
}

// Select returns, in the file's order, the releases that have one of the names, meet all the label
// selectors and are on the cluster. An empty argument selects everything. A name is written as in
// needs; a selector is key=value or key!=value, or several of those joined by commas. A name or a
// selector that matches nothing is an error.
func (c *Config) Select(names, labels []string, cluster string) ([]*Release, error) {
	selected := slices.Clone(c.Releases)
	if cluster != "" {
		selected = filter(selected, func(r *Release) bool { return r.Cluster == cluster })
		if _, known := c.Clusters[cluster]; !known && len(selected) == 0 {
			return nil, fmt.Errorf("no cluster is named %q in %s%s", cluster, c.Path, suggest(cluster, keys(c.Clusters)))
		}
	}
	for _, name := range names {
		named := func(r *Release) bool { return r.Key().Matches(name) }
		if !slices.ContainsFunc(c.Releases, named) {
			return nil, c.unknownRelease(name)
		}
		if !slices.ContainsFunc(selected, named) {
			return nil, fmt.Errorf("release %q is not on cluster %s", name, cluster)
		}
	}
	if len(names) > 0 {
		selected = filter(selected, func(r *Release) bool { return slices.ContainsFunc(names, r.Key().Matches) })
	}
	for _, list := range labels {
		for selector := range strings.SplitSeq(list, ",") {
			key, value, ok := strings.Cut(selector, "=")
			key, negated := strings.CutSuffix(strings.TrimSpace(key), "!")
			if !ok || key == "" {
				return nil, fmt.Errorf("selector %q is neither key=value nor key!=value", selector)
			}
			key, value = strings.TrimSpace(key), strings.TrimSpace(strings.TrimPrefix(value, "="))
			selected = filter(selected, func(r *Release) bool { return (r.Labels[key] == value) != negated })
			if len(selected) == 0 {
				return nil, unmatched(c, selector, key+"="+value)
			}
		}
	}
	return selected, nil
}

// unmatched explains that no release is left after a selector, which names the given label.
func unmatched(c *Config, selector, label string) error {
	var labels []string
	for _, r := range c.Releases {
		for _, key := range keys(r.Labels) {
			labels = append(labels, key+"="+r.Labels[key])
		}
	}
	if slices.Contains(labels, label) {
		return fmt.Errorf("selector %q leaves no release, together with the rest of the selection", selector)
	}
	return fmt.Errorf("selector %q matches no release%s", selector, suggest(label, labels))
}

func (c *Config) unknownRelease(ref string) error {
	var names []string
	for _, r := range c.Releases {
		forms := []string{r.Name, r.Namespace + "/" + r.Name, r.Key().String()}
		names = append(names, forms[min(strings.Count(ref, "/"), len(forms)-1)])
	}
	return fmt.Errorf("no release is named %q in %s%s", ref, c.Path, suggest(ref, names))
}

func filter(releases []*Release, keep func(*Release) bool) []*Release {
	return slices.DeleteFunc(slices.Clone(releases), func(r *Release) bool { return !keep(r) })
}
