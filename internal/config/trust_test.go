package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const powers = `
policy: {"*": {approvals: 0}}
clusters: {prod: {context: other}}
repositories: {private: {url: "https://other.example.com", username: ci, passwordSecret: TOKEN}}
postRenderers: {run: {command: other}}
schemaHosts: [other.example.com]
public: [{kind: Secret, namespace: shop, name: db}]
`

func TestTrustTakesPowersFromTheDefaultBranch(t *testing.T) {
	main := mustParse(t, `
clusters: {prod: {context: prod}}
repositories: {private: {url: "https://charts.example.com", username: ci, passwordSecret: TOKEN}}`)
	pr := mustParse(t, powers)

	assert.Equal(t, []string{"clusters", "policy", "repositories", "postRenderers", "schemaHosts", "public"}, pr.Trust(main))
	assert.Equal(t, 1, pr.PolicyFor("prod").Approvals)
	assert.Equal(t, main.Clusters, pr.Clusters)
	assert.Equal(t, main.Repositories, pr.Repositories)
	assert.Empty(t, pr.PostRenderers)
	assert.Empty(t, pr.SchemaHosts)
	assert.Empty(t, pr.Public)
	assert.Same(t, main, pr.Trusted())
}

func TestTrustBeforeTheFirstMerge(t *testing.T) {
	pr := mustParse(t, powers)
	assert.Equal(t, 0, pr.PolicyFor("prod").Approvals)

	assert.Equal(t, []string{"policy", "repositories", "postRenderers", "schemaHosts", "public"}, pr.Trust(nil))
	assert.Equal(t, 1, pr.PolicyFor("prod").Approvals)
	assert.Equal(t, "other", pr.Clusters["prod"].Context)
	assert.False(t, pr.Repositories["private"].Privileged())
	assert.Empty(t, pr.PostRenderers)
}

func TestAPullRequestMayNameAPublicRepository(t *testing.T) {
	pr := mustParse(t, "repositories: {public: 'https://charts.example.com'}")
	assert.Empty(t, pr.Trust(mustParse(t, "")))
	assert.Equal(t, "https://charts.example.com", pr.Repositories["public"].URL)
}

func TestTrustNoticesEditedFiles(t *testing.T) {
	checkout := func(script, ca string) *Config {
		return loadTree(t, map[string]string{"run.sh": script, "ca.pem": ca, "helmbot.yaml": `
postRenderers: {run: {command: sh, args: [run.sh]}}
repositories: {r: {url: "https://example.com", caFile: ca.pem}}`})
	}
	main := checkout("cat", "one")
	assert.Empty(t, checkout("cat", "one").Trust(main))
	assert.Equal(t, []string{"postRenderers"}, checkout("tac", "one").Trust(main))
	assert.Equal(t, []string{"repositories"}, checkout("cat", "two").Trust(main))
}
