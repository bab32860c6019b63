package rbac

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"
)

func TestGrants(t *testing.T) {
	role, binding := Resource{"shop", rbacv1.GroupName, "roles"}, Resource{"shop", rbacv1.GroupName, "rolebindings"}
	may := func(plural string, verbs ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{plural}, Verbs: verbs}}
	}
	policies := Resource{Group: "admissionregistration.k8s.io", Plural: "validatingadmissionpolicybindings"}
	crd := Object{Resource: Resource{Group: "apiextensions.k8s.io", Plural: "customresourcedefinitions"}, Defines: Resource{Group: "a.b", Plural: "mice"}}
	view := Object{Resource: binding, Binds: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}}
	clusterRoles := Resource{"shop", rbacv1.GroupName, "clusterroles"}
	for name, c := range map[string]struct {
		purpose Purpose
		object  Object
		grant   grant
		want    bool
	}{
		"a role within what it has":       {Apply, Object{Resource: role, Rules: may("secrets", "get", "delete")}, grant{role, "", "escalate"}, false},
		"the same, beyond a plan's":       {Plan, Object{Resource: role, Rules: may("secrets", "get", "delete")}, grant{role, "", "escalate"}, true},
		"a role with a wildcard":          {Apply, Object{Resource: role, Rules: may("secrets", "*")}, grant{role, "", "escalate"}, true},
		"an aggregated role":              {Apply, Object{Resource: role, Aggregates: true}, grant{role, "", "escalate"}, true},
		"read-only needs no privilege":    {ReadOnly, Object{Resource: role, Aggregates: true}, grant{role, "", "escalate"}, false},
		"read-only makes no dry run":      {ReadOnly, Object{Resource: role}, grant{role, "", "create"}, false},
		"a binding's role":                {Plan, view, grant{clusterRoles, "view", "bind"}, true},
		"and no other":                    {Apply, view, grant{clusterRoles, "", "bind"}, false},
		"a plan reads admission policies": {Plan, Object{Resource: policies}, grant{policies, "", "get"}, true},
		"and cannot write one":            {Plan, Object{Resource: policies}, grant{policies, "", "patch"}, false},
		"an apply can":                    {Apply, Object{Resource: policies}, grant{policies, "", "patch"}, true},
		"a plan deletes nothing":          {Plan, Object{Resource: role}, grant{role, "", "delete"}, false},
		"nor updates":                     {Plan, Object{Resource: role}, grant{role, "", "update"}, false},
		"but with force":                  {Plan, Object{Resource: role, Replaced: true}, grant{role, "", "update"}, true},
		"a CRD's own kind":                {Plan, crd, grant{crd.Defines, "", "list"}, true},
	} {
		needs := Needs{Releases: []Release{{Namespace: "shop", Records: "secrets"}}, Objects: []Object{c.object}}
		assert.Equal(t, c.want, grantsFor(c.purpose, needs)[c.grant], name)
	}
}

func TestRulesMergeWithoutGrantingMore(t *testing.T) {
	g := grants{}
	g.add(Resource{"a", "", "pods"}, "", "list", "get")
	g.add(Resource{"a", "", "events"}, "", "get", "list")
	g.add(Resource{"a", "apps", "deployments"}, "", "get", "list")
	g.add(Resource{"a", "x", "roles"}, "one", "bind")
	g.add(Resource{"a", "x", "roles"}, "two", "bind")
	g.add(Resource{"a", "x", "clusterroles"}, "view", "bind")
	g.add(Resource{"b", "", "secrets"}, "", "get")
	var got []string
	for _, rule := range g.rules("a") {
		got = append(got, fmt.Sprint(rule.APIGroups, rule.Resources, rule.ResourceNames, rule.Verbs))
	}
	assert.Equal(t, []string{
		"[] [events pods] [] [get list]", "[apps] [deployments] [] [get list]", "[x] [clusterroles] [view] [bind]", "[x] [roles] [one two] [bind]",
	}, got)
}
