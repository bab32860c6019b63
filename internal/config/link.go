package config

import (
	"fmt"
	"slices"
	"strings"
)

// link resolves the references between releases.
func link(c *Config, f *faults) {
	byKey, byName := map[Key]*Release{}, map[string][]*Release{}
	for _, r := range c.Releases {
		if first := byKey[r.Key()]; first != nil {
			where := fmt.Sprintf("on line %d", first.Line)
			if first.File != r.File {
				where += " of " + first.File
			}
			checker{f, r.settings}.fail("", "%s is already declared %s", r.Key(), where)
			continue
		}
		byKey[r.Key()] = r
		byName[r.Name] = append(byName[r.Name], r)
	}
	for _, r := range c.Releases {
		depend := func(ref, place string) Key {
			if f.full() {
				return Key{}
			}
			source, err := dependency(c, r, ref, byName[ref[strings.LastIndex(ref, "/")+1:]])
			if err != nil {
				checker{f, r.settings}.fail(place, "%v", err)
			} else if !slices.Contains(r.DependsOn, source) {
				r.DependsOn = append(r.DependsOn, source)
			}
			return source
		}
		for j, ref := range r.Needs {
			depend(ref, item("needs", j))
		}
		for _, path := range keys(r.FromReleases) {
			ref := r.FromReleases[path]
			ref.Source = depend(ref.Release, child("fromReleases", path))
			r.FromReleases[path] = ref
		}
	}
	rejectCycles(c, f, byKey)
	rejectRivalNamespaceMetadata(c, f)
}

// rejectRivalNamespaceMetadata keeps two releases from setting one label of a namespace back and forth.
func rejectRivalNamespaceMetadata(c *Config, f *faults) {
	type setting struct{ cluster, namespace, place string }
	first := map[setting]*Release{}
	for _, r := range c.Releases {
		for _, place := range r.NamespaceMetadata.places() {
			key := setting{r.Cluster, r.Namespace, place}
			if other := first[key]; other == nil {
				first[key] = r
			} else if other.settings[place].text != r.settings[place].text {
				checker{f, r.settings}.fail(place, "%s gives the same namespace another value for this key", other.Key())
			}
		}
	}
}

func (m NamespaceMetadata) places() (places []string) {
	for _, key := range keys(m.Labels) {
		places = append(places, child("createNamespace.labels", key))
	}
	for _, key := range keys(m.Annotations) {
		places = append(places, child("createNamespace.annotations", key))
	}
	return places
}

// dependency finds what ref means to r among namesakes: the match in r's namespace, or else in r's
// cluster, or else anywhere.
func dependency(c *Config, r *Release, ref string, namesakes []*Release) (Key, error) {
	scopes := []func(*Release) bool{
		func(other *Release) bool { return other.Cluster == r.Cluster && other.Namespace == r.Namespace },
		func(other *Release) bool { return other.Cluster == r.Cluster },
		func(*Release) bool { return true },
	}
	// What one entry deploys to staging must not wait for production, only because its need is missing in staging.
	if r.declared.onSeveral && strings.Count(ref, "/") < 2 {
		scopes = scopes[:2]
	}
	for _, inScope := range scopes {
		found := filter(namesakes, func(other *Release) bool { return other != r && other.Key().Matches(ref) && inScope(other) })
		switch {
		case len(found) > 1:
			return Key{}, fmt.Errorf("%q can mean %s or %s; write it in full", ref, found[0].Key(), found[1].Key())
		case len(found) == 1 && found[0].State == StateAbsent && r.State != StateAbsent:
			return Key{}, fmt.Errorf("%s has state absent, so nothing that stays can depend on it", found[0].Key())
		case len(found) == 1:
			return found[0].Key(), nil
		}
	}
	if r.Key().Matches(ref) {
		return Key{}, fmt.Errorf("%s depends on itself, which is a cycle", r.Key())
	}
	if i := slices.IndexFunc(namesakes, func(other *Release) bool { return other.Key().Matches(ref) }); i >= 0 {
		return Key{}, fmt.Errorf("%q is not on cluster %s; deploy it there too, or write %s", ref, r.Cluster, namesakes[i].Key())
	}
	return Key{}, c.unknownRelease(ref)
}

func rejectCycles(c *Config, f *faults, byKey map[Key]*Release) {
	var trail []string
	visiting, done := map[Key]bool{}, map[Key]bool{}
	var visit func(r *Release)
	visit = func(r *Release) {
		key := r.Key()
		if visiting[key] {
			cycle := trail[slices.Index(trail, key.String()):]
			f.add(r.File, r.Line, "releases depend on each other in a cycle: %s → %s", strings.Join(cycle, " → "), key)
		}
		if visiting[key] || done[key] {
			return
		}
		visiting[key], trail = true, append(trail, key.String())
		for _, next := range r.DependsOn {
			visit(byKey[next])
		}
		visiting[key], done[key], trail = false, true, trail[:len(trail)-1]
	}
	for _, r := range c.Releases {
		visit(r)
	}
}
