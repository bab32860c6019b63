package config

import (
	"net/url"
	"strings"
)

// AllClusters is the key of the policy for clusters that have none of their own, and of the vars that all share.
const AllClusters = "*"

var (
	clusterName = Pattern(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	hostName    = Pattern(`^[^/\s@]+$`)
)

// validate checks the sections, the releases, and the layers of defaults by themselves.
func validate(c *Config, k checker, defaults []*Release) {
	for _, name := range keys(c.Clusters) {
		c.Clusters[name].validate(c, k, name)
	}
	for _, name := range keys(c.Policy) {
		place := child("policy", name)
		if name != AllClusters {
			k.known(name, place, "cluster", keys(c.Clusters))
		}
		k.oneOf(c.Policy[name].Apply, place+".apply", "comment", "merge")
		k.oneOf(c.Policy[name].Permission, place+".permission", "write", "maintain", "admin")
	}
	for _, name := range keys(c.Repositories) {
		c.Repositories[name].validate(c, k, child("repositories", name))
	}
	for _, name := range keys(c.PostRenderers) {
		command, place := c.PostRenderers[name].Command, child("postRenderers", name)+".command"
		if k.require(command, place) && strings.Contains(command, "/") && !strings.HasPrefix(command, "/") {
			k.file(c, command, place)
		}
	}
	for i, host := range c.SchemaHosts {
		if !hostName().MatchString(host) {
			k.fail(item("schemaHosts", i), "expected a host, such as raw.githubusercontent.com, without scheme or path")
		}
	}
	for i, object := range c.Public {
		k.require(object.Kind, item("public", i)+".kind")
		if object.Kind == "Secret" {
			k.require(object.Name, item("public", i)+".name")
		}
	}
	padding := 0
	for _, r := range defaults {
		releaseChecker{checker{k.faults, r.settings}, c, r, &padding}.options()
	}
	for _, r := range c.Releases {
		releaseChecker{checker{k.faults, r.settings}, c, r, &padding}.all()
	}
}

func (cluster Cluster) validate(c *Config, k checker, name string) {
	place := child("clusters", name)
	if !clusterName().MatchString(name) {
		k.fail(place, "a cluster's name has up to 63 letters, digits, dots, dashes and underscores; put the kubeconfig's name under context")
	}
	k.oneOf(cluster.Driver, place+".driver", "secret", "configmap")
	if cluster.CAFile != "" && k.file(c, cluster.CAFile, place+".caFile") {
		// A file that cannot be read fails only this cluster's login.
		data, _ := c.ReadFile(c.FromRoot(cluster.CAFile), MaxFileSize)
		cluster.CA = strings.TrimPrefix(string(data), "\uFEFF")
		c.Clusters[name] = cluster
	}
	if k.written(place + ".oidc") {
		k.require(cluster.OIDC.Audience, place+".oidc.audience")
	}
	switch u, err := url.Parse(cluster.Server); {
	case cluster.Server == "" && (cluster.CAFile != "" || cluster.OIDC != OIDC{}):
		k.fail(place+".server", "required with caFile or oidc")
	case cluster.Server == "":
	case err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil:
		k.fail(place+".server", "expected an address such as https://k8s.example.com, without credentials")
	case cluster.Context != "":
		k.fail(place, "give context or server, not both")
	case !k.written(place + ".oidc"):
		k.fail(place+".oidc", "required with server; for any other login, use a kubeconfig and name its context")
	}
}

func (r Repository) validate(c *Config, k checker, place string) {
	if k.require(r.URL, place+".url") {
		k.address(r.URL, place+".url")
	}
	for _, secret := range r.secrets() {
		k.secretName(secret, place)
	}
	for _, file := range r.files() {
		k.file(c, file, place)
	}
	switch ssh := strings.HasPrefix(r.URL, "git+ssh://") && IsGit(r.URL); {
	case ssh && r != Repository{URL: r.URL, KeySecret: r.KeySecret, KnownHostsFile: r.KnownHostsFile}:
		k.fail(place, "a git+ssh repository takes only keySecret and knownHostsFile; its user goes in the URL")
	case ssh:
	case r.KnownHostsFile != "":
		k.fail(place+".knownHostsFile", "only for git+ssh:// repositories")
	case r.Username != "" && r.UsernameSecret != "":
		k.fail(place, "give username or usernameSecret, not both")
	case r.CertFile != "" && r.CertSecret != "", r.KeyFile != "" && r.KeySecret != "":
		k.fail(place, "give the certificate and the key as a file or as a secret, not both")
	case (r.Username+r.UsernameSecret == "") != (r.PasswordSecret == ""):
		k.fail(place, "passwordSecret and a user name go together")
	case (r.CertFile+r.CertSecret == "") != (r.KeyFile+r.KeySecret == ""):
		k.fail(place, "a client certificate and its key go together")
	case r.PlainHTTP && !strings.HasPrefix(r.URL, "oci://"):
		k.fail(place+".plainHTTP", "only for oci:// registries; write http:// in the URL of a chart repository")
	}
}
