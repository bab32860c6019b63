package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fleet returns a config of releases written as "cluster/namespace/name more: keys".
func fleet(releases ...string) string {
	text := "clusters: {eu: , us: }\nreleases:\n"
	for _, r := range releases {
		key, extra, _ := strings.Cut(r, " ")
		parts := strings.Split(key, "/")
		text += fmt.Sprintf("  - {cluster: %s, namespace: %s, name: %s, chart: ./c, %s}\n", parts[0], parts[1], parts[2], extra)
	}
	return text
}

func TestNeedsPrefersTheNearestMatch(t *testing.T) {
	c := mustParse(t, fleet("eu/a/db", "eu/b/db", "us/c/db", "us/c/queue",
		"eu/a/api needs: [db, b/db, queue, eu/a/db]", "us/d/api needs: [db]", "us/d/db2 needs: [eu/b/db]"))
	assert.Equal(t, []Key{{"eu", "a", "db"}, {"eu", "b", "db"}, {"us", "c", "queue"}}, c.Releases[4].DependsOn)
	assert.Equal(t, []Key{{"us", "c", "db"}}, c.Releases[5].DependsOn)
	assert.Equal(t, []Key{{"eu", "b", "db"}}, c.Releases[6].DependsOn)
}

func TestLinkFaults(t *testing.T) {
	for want, text := range map[string]string{
		"helmbot.yaml:4: releases[1]: eu/a/db is already declared on line 3": fleet("eu/a/db", "eu/a/db"),
		`no release is named "bd" in helmbot.yaml; did you mean "db"?`:       fleet("eu/a/db", "eu/a/frontend needs: [bd]"),
		`"db" can mean eu/a/db or eu/b/db`:                                   fleet("eu/a/db", "eu/b/db", "eu/c/api needs: [db]"),
		"depends on itself":                                                  fleet("eu/a/db needs: [db]"),
		"eu/a/db has state absent":                                           fleet("eu/a/db state: absent", "eu/a/api needs: [db]"),
		"cycle: eu/a/b → eu/a/c → eu/a/b": fleet("eu/a/a needs: [b]", "eu/a/b needs: [c]",
			"eu/a/c fromReleases: {x: {release: b, field: name}}"),
	} {
		_, err := parse(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestSelect(t *testing.T) {
	c := mustParse(t, fleet("eu/a/db labels: {tier: data, team: x}", "us/a/db labels: {tier: data}", "eu/b/api"))
	for _, tt := range []struct{ names, labels, cluster, want string }{
		{want: "[eu/a/db us/a/db eu/b/api]"},
		{names: "api db", want: "[eu/a/db us/a/db eu/b/api]"},
		{names: "us/a/db b/api", want: "[us/a/db eu/b/api]"},
		{names: "db", cluster: "us", want: "[us/a/db]"},
		{labels: "tier=data", want: "[eu/a/db us/a/db]"},
		{labels: "tier=data team!=x", want: "[us/a/db]"},
		{labels: "tier==data,team=x", want: "[eu/a/db]"},
		{labels: "tier=web", want: `selector "tier=web" matches no release`},
		{labels: "taem=x", want: `selector "taem=x" matches no release; did you mean "team=x"?`},
		{labels: "team=x", cluster: "us", want: `selector "team=x" leaves no release, together with the rest of the selection`},
		{names: "apu", want: `no release is named "apu" in helmbot.yaml; did you mean "api"?`},
		{names: "api", cluster: "us", want: `release "api" is not on cluster us`},
		{cluster: "ue", want: `no cluster is named "ue" in helmbot.yaml; did you mean "eu"?`},
		{labels: "tier", want: `selector "tier" is neither key=value nor key!=value`},
	} {
		selected, err := c.Select(strings.Fields(tt.names), strings.Fields(tt.labels), tt.cluster)
		if err != nil {
			require.EqualError(t, err, tt.want)
			continue
		}
		var got []Key
		for _, r := range selected {
			got = append(got, r.Key())
		}
		assert.Equal(t, tt.want, fmt.Sprint(got))
	}
}
