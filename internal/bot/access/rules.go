package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// Rule is a cluster's policy, as it bears on one release of a pull request.
type Rule struct {
	config.Policy
	Cluster string
	// Because is a sentence on why the policy of another cluster than the release's own applies.
	Because string
}

// Own returns the rule of a release's own cluster.
func Own(cfg *config.Config, cluster string) Rule {
	return Rule{Policy: cfg.PolicyFor(cluster), Cluster: cluster}
}

// MergeOnly reports whether the rule forbids /apply to everyone.
func (r Rule) MergeOnly() bool { return r.Apply == "merge" }

func (r Rule) explain(refusal error) error {
	if refusal == nil || r.Because == "" {
		return refusal
	}
	return Refuse("%s %v", r.Because, refusal)
}

// Governing returns the rules for deploying a planned release before its merge. A cluster's name is only a
// label that the pull request can edit, so beside its own cluster's policy the release falls under:
//
//   - that of each cluster which, on the default branch, has the same server and a namespace that the plan writes to;
//   - that of each cluster which has a secret that the default branch does not send to the release's own.
//
// proposed is the pull request's config, with the default branch's policy. trusted is the default
// branch's, or nil if that has none. sameServer is asked only about another cluster that has a
// written namespace, and another policy.
func Governing(planned *result.Release, proposed, trusted *config.Config, sameServer func(other, namespace string) bool) []Rule {
	rules := []Rule{Own(proposed, planned.Cluster)}
	add := func(cluster, because string) {
		if rule := Own(proposed, cluster); rule.Policy != rules[0].Policy {
			rule.Because = Name(planned.Key()) + " " + because
			rules = append(rules, rule)
		}
	}
	for _, n := range neighbours(planned, trusted) {
		if sameServer(n.Cluster, n.Namespace) {
			add(n.Cluster, fmt.Sprintf("writes to the namespace %s on the server of cluster %s, so that cluster's policy holds too.",
				report.Code(n.Namespace), report.Code(n.Cluster)))
		}
	}
	for _, name := range NewSecrets(planned.Key(), proposed, trusted) {
		for _, cluster := range secretOwners(name, planned.Cluster, trusted) {
			add(cluster, fmt.Sprintf("takes the secret %s from cluster %s, so that cluster's policy holds too.",
				report.Code(name), report.Code(cluster)))
		}
	}
	for _, file := range newSOPSFiles(planned.Key(), proposed, trusted) {
		for _, cluster := range dataKeyOwners(file.DataKey, planned.Cluster, trusted) {
			add(cluster, fmt.Sprintf("takes %s, which may hold secrets of cluster %s, so that cluster's policy holds too.",
				report.Code(file.Path), report.Code(cluster)))
		}
	}
	return rules
}

// neighbours returns the namespaces that a plan writes to and that the default branch gives to a cluster with
// another policy, as keys without a name. That cluster may or may not be on the plan's server.
func neighbours(planned *result.Release, trusted *config.Config) (found []config.Key) {
	if trusted == nil {
		return nil
	}
	written := map[string]bool{planned.Namespace: true}
	for _, o := range planned.Objects {
		written[o.Namespace] = true
		if o.Kind == "Namespace" {
			written[o.Name] = true
		}
	}
	for _, r := range trusted.Releases {
		place := config.Key{Cluster: r.Cluster, Namespace: r.Namespace}
		if written[r.Namespace] && trusted.PolicyFor(r.Cluster) != trusted.PolicyFor(planned.Cluster) && !slices.Contains(found, place) {
			found = append(found, place)
		}
	}
	return found
}

// NewSecrets returns the secrets that a pull request gives a release, and the default branch does not.
func NewSecrets(key config.Key, proposed, trusted *config.Config) []string {
	before := secretsOf(trusted, func(r *config.Release) bool { return r.Key() == key })
	after := secretsOf(proposed, func(r *config.Release) bool { return r.Key() == key })
	return slices.DeleteFunc(after, func(name string) bool { return slices.Contains(before, name) })
}

// secretOwners returns the clusters whose secret it would be that a cluster gets. There are none if the
// default branch already sends it there: any pull request could then have that release reveal it.
func secretOwners(name, cluster string, trusted *config.Config) []string {
	sentTo := func(cluster string) bool {
		return slices.Contains(secretsOf(trusted, func(r *config.Release) bool { return r.Cluster == cluster }), name)
	}
	if trusted == nil || sentTo(cluster) {
		return nil
	}
	// SecretNames also has the credentials of chart repositories, which every cluster's job holds.
	return slices.DeleteFunc(slices.Sorted(maps.Keys(trusted.Clusters)), func(other string) bool {
		return !slices.Contains(trusted.SecretNames(other), name)
	})
}

func secretsOf(cfg *config.Config, keep func(*config.Release) bool) []string {
	if cfg == nil {
		return nil
	}
	kept := slices.DeleteFunc(slices.Clone(cfg.Releases), func(r *config.Release) bool { return !keep(r) })
	return (&config.Config{Releases: kept}).SecretNames("")
}

// NewSecretFiles returns the SOPS files that a pull request gives a release, and the default branch does not.
func NewSecretFiles(key config.Key, proposed, trusted *config.Config) (paths []string) {
	for _, file := range newSOPSFiles(key, proposed, trusted) {
		paths = append(paths, file.Path)
	}
	return paths
}

// newSOPSFiles knows a file by its data key: an edit keeps that, and a copy under another name has it too.
func newSOPSFiles(key config.Key, proposed, trusted *config.Config) []*config.SOPSFile {
	own := func(r *config.Release) bool { return r.Key() == key }
	before := sopsFilesOf(trusted, own)
	return slices.DeleteFunc(sopsFilesOf(proposed, own), func(file *config.SOPSFile) bool { return slices.ContainsFunc(before, hasDataKey(file.DataKey)) })
}

// dataKeyOwners is secretOwners for a SOPS file. A data key that the default branch does not have can be
// one of its own in other words, so it counts as that of every cluster with SOPS files.
func dataKeyOwners(dataKey, cluster string, trusted *config.Config) (owners []string) {
	if trusted == nil {
		return nil
	}
	var withFiles []string
	for _, name := range trusted.ClusterNames() {
		files := sopsFilesOf(trusted, func(r *config.Release) bool { return r.Cluster == name })
		if slices.ContainsFunc(files, hasDataKey(dataKey)) {
			owners = append(owners, name)
		} else if len(files) > 0 {
			withFiles = append(withFiles, name)
		}
	}
	switch {
	case slices.Contains(owners, cluster):
		return nil
	case len(owners) > 0:
		return owners
	}
	return withFiles
}

func hasDataKey(dataKey string) func(*config.SOPSFile) bool {
	return func(file *config.SOPSFile) bool { return file.DataKey == dataKey }
}

func sopsFilesOf(cfg *config.Config, keep func(*config.Release) bool) []*config.SOPSFile {
	if cfg == nil {
		return nil
	}
	return cfg.SOPSFiles(slices.DeleteFunc(slices.Clone(cfg.Releases), func(r *config.Release) bool { return !keep(r) })...)
}
