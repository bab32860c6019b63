package rbac

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// clusterWide stands for the namespace of what has none, or is needed in all.
const clusterWide = ""

// Resource is a kind as RBAC names it, in a namespace.
type Resource struct{ Namespace, Group, Plural string }

// A grant is one verb on a resource, for the object with a name or, without one, for all.
type grant struct {
	Resource
	name, verb string
}

type grants map[grant]bool

func (g grants) add(r Resource, name string, verbs ...string) {
	for _, verb := range verbs {
		g[grant{r, name, verb}] = true
	}
}

// objectVerbs are what each purpose does to a release's objects.
func objectVerbs(purpose Purpose, o Object) []string {
	// No admission policy sees a write to an admission policy, so a dry run there cannot be enforced.
	unguarded := o.Group == "admissionregistration.k8s.io" && strings.Contains(o.Plural, "admissionpolic")
	switch {
	case purpose == Apply:
		return []string{"get", "list", "watch", "create", "patch", "update", "delete"}
	case purpose == ReadOnly, unguarded:
		return []string{"get", "list"}
	case o.Replaced:
		return []string{"get", "list", "create", "patch", "update"}
	}
	return []string{"get", "list", "create", "patch"}
}

func grantsFor(purpose Purpose, needs Needs) grants {
	g := grants{}
	for _, r := range needs.Releases {
		g.addRelease(purpose, r)
	}
	for _, r := range needs.Reads {
		g.add(r, "", "get", "list")
	}
	for _, o := range needs.Objects {
		g.add(o.Resource, "", objectVerbs(purpose, o)...)
		if o.Defines.Plural != "" {
			g.add(o.Defines, "", "list") // to tell whether a change to the CRD loses data
		}
		if o.Namespace == clusterWide {
			continue
		}
		in := func(plural string) Resource { return Resource{Namespace: o.Namespace, Plural: plural} }
		g.add(in("namespaces"), o.Namespace, "get")
		g.add(in("persistentvolumeclaims"), "", "list") // to tell whether a change deletes any
		if purpose == Apply {
			// To wait for hooks, and to say why a wait failed.
			g.add(in("pods"), "", "get", "list", "watch")
			g.add(in("events"), "", "list")
		}
	}
	if purpose != ReadOnly {
		g.addPrivileges(needs.Objects)
	}
	return g
}

// addRelease grants what a release needs beside its objects: its namespace, its records and its lock.
func (g grants) addRelease(purpose Purpose, r Release) {
	namespace := Resource{Namespace: r.Namespace, Plural: "namespaces"}
	records := Resource{Namespace: r.Namespace, Plural: r.Records}
	leases := Resource{r.Namespace, "coordination.k8s.io", "leases"}
	g.add(namespace, r.Namespace, "get")
	g.add(records, "", "get", "list")
	g.add(leases, "", "get")
	if r.LabelsNamespace && purpose != ReadOnly {
		g.add(namespace, r.Namespace, "patch")
	}
	if purpose == Apply {
		g.add(records, "", "create", "patch", "update", "delete")
		g.add(leases, "", "create", "update", "delete")
	}
}

// addPrivileges grants what Kubernetes asks of whoever writes a role or a binding, also in a dry run.
func (g grants) addPrivileges(objects []Object) {
	held := maps.Clone(g)
	for _, o := range objects {
		if o.Aggregates || !held.cover(o.Namespace, o.Rules) {
			// It cannot be limited to the role's name, which a request to create one does not carry.
			g.add(o.Resource, "", "escalate")
		}
		if o.Binds.Name != "" {
			g.add(Resource{o.Namespace, rbacv1.GroupName, strings.ToLower(o.Binds.Kind) + "s"}, o.Binds.Name, "bind")
		}
	}
}

// cover reports whether the grants include all that some rules would give in a namespace.
func (g grants) cover(namespace string, rules []rbacv1.PolicyRule) bool {
	for _, rule := range rules {
		if len(rule.NonResourceURLs) > 0 {
			return false
		}
		for _, group := range rule.APIGroups {
			for _, plural := range rule.Resources {
				lacks := func(verb string) bool {
					return !g[grant{Resource{namespace, group, plural}, "", verb}] && !g[grant{Resource{clusterWide, group, plural}, "", verb}]
				}
				if slices.ContainsFunc(rule.Verbs, lacks) {
					return false
				}
			}
		}
	}
	return true
}

func (g grants) namespaces() []string {
	var names []string
	for one := range g {
		names = append(names, one.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// rules returns a namespace's grants, with one rule for all resources of a group that have the same verbs,
// and one for all names of a resource that do.
func (g grants) rules(namespace string) []rbacv1.PolicyRule {
	verbs := map[grant][]string{}
	for one := range g {
		if one.Namespace == namespace {
			target := grant{Resource: one.Resource, name: one.name}
			verbs[target] = append(verbs[target], one.verb)
		}
	}
	var rules []rbacv1.PolicyRule
	for _, target := range slices.SortedFunc(maps.Keys(verbs), func(a, b grant) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Plural, b.Plural), cmp.Compare(a.name, b.name))
	}) {
		rule := rbacv1.PolicyRule{APIGroups: []string{target.Group}, Resources: []string{target.Plural}, Verbs: slices.Sorted(slices.Values(verbs[target]))}
		named := target.name != ""
		if named {
			rule.ResourceNames = []string{target.name}
		}
		i := slices.IndexFunc(rules, func(other rbacv1.PolicyRule) bool {
			alike := other.APIGroups[0] == target.Group && slices.Equal(other.Verbs, rule.Verbs) && named == (other.ResourceNames != nil)
			return alike && (!named || other.Resources[0] == target.Plural)
		})
		switch {
		case i < 0:
			rules = append(rules, rule)
		case named:
			rules[i].ResourceNames = append(rules[i].ResourceNames, target.name)
		default:
			rules[i].Resources = append(rules[i].Resources, target.Plural)
		}
	}
	return rules
}
