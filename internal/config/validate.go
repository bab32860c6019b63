package config

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/OWNER/helmbot/internal/secret"
)

// maxNameLength is Helm's limit on a release's name.
const maxNameLength = 53

// AllClusters is the key of the policy for clusters that have none of their own.
const AllClusters = "*"

func pattern(expr string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	return func(s string) bool { return compiled().MatchString(s) }
}

var (
	isClusterName = pattern(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	isSecretName  = pattern(`^[A-Za-z0-9_]+$`)
	isHost        = pattern(`^[^/\s@]+$`)
	isKindAndName = pattern(`^[A-Za-z][A-Za-z0-9]*/[^/\s]+$`)
)

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c *Config) validate(d *decoder) {
	c.validateClusters(d)
	for _, name := range keys(c.Repositories) {
		c.validateRepository(d, c.Repositories[name], child("repositories", name))
	}
	for _, name := range keys(c.PostRenderers) {
		command, place := c.PostRenderers[name].Command, child("postRenderers", name)+".command"
		if d.require(command, place) && strings.Contains(command, "/") && !strings.HasPrefix(command, "/") {
			c.validateFile(d, command, place)
		}
	}
	for i, host := range c.SchemaHosts {
		if !isHost(host) {
			d.fail(item("schemaHosts", i), "expected a host, such as raw.githubusercontent.com, without scheme or path")
		}
	}
	for i, object := range c.Public {
		d.require(object.Kind, item("public", i)+".kind")
		d.require(object.Name, item("public", i)+".name")
	}
	c.validateOptions(d, &c.Defaults.Options, "defaults")
	for i, r := range c.Releases {
		place := item("releases", i)
		c.validateIdentity(d, r, place)
		c.validateChart(d, r, place)
		c.validateValues(d, r, place)
		c.validateOptions(d, &r.Options, place)
	}
}

func (c *Config) validateClusters(d *decoder) {
	if len(c.Clusters) == 0 {
		c.Clusters = map[string]Cluster{DefaultCluster: defaultCluster()}
	}
	for _, name := range keys(c.Clusters) {
		place := child("clusters", name)
		if !isClusterName(name) {
			d.fail(place, "a cluster's name has up to 63 letters, digits, dots, dashes and underscores; put the kubeconfig's name under context")
		}
		d.oneOf(c.Clusters[name].Driver, place+".driver", "secret", "configmap")
		c.validateLogin(d, c.Clusters[name], place)
	}
	for _, name := range keys(c.Policy) {
		place := child("policy", name)
		if name != AllClusters {
			d.known(name, place, "cluster", keys(c.Clusters))
		}
		d.oneOf(c.Policy[name].Apply, place+".apply", "comment", "merge")
		d.oneOf(c.Policy[name].Permission, place+".permission", "write", "maintain", "admin")
	}
}

func (c *Config) validateRepository(d *decoder, r Repository, place string) {
	if d.require(r.URL, place+".url") {
		d.address(r.URL, place+".url")
	}
	for _, secret := range r.secrets() {
		d.secretName(secret, place)
	}
	for _, file := range r.files() {
		c.validateFile(d, file, place)
	}
	switch {
	case r.Username != "" && r.UsernameSecret != "":
		d.fail(place, "give username or usernameSecret, not both")
	case r.CertFile != "" && r.CertSecret != "", r.KeyFile != "" && r.KeySecret != "":
		d.fail(place, "give the certificate and the key as a file or as a secret, not both")
	case (r.Username+r.UsernameSecret == "") != (r.PasswordSecret == ""):
		d.fail(place, "passwordSecret and a user name go together")
	case (r.CertFile+r.CertSecret == "") != (r.KeyFile+r.KeySecret == ""):
		d.fail(place, "a client certificate and its key go together")
	case r.PlainHTTP && !strings.HasPrefix(r.URL, "oci://"):
		d.fail(place+".plainHTTP", "only for oci:// registries; write http:// in the URL of a chart repository")
	}
}

func (c *Config) validateIdentity(d *decoder, r *Release, place string) {
	if d.require(r.Name, place+".name") && (len(r.Name) > maxNameLength || validation.IsDNS1123Subdomain(r.Name) != nil) {
		d.fail(place+".name", "%q is not a release name: use up to %d lowercase letters, digits, dashes and dots", r.Name, maxNameLength)
	}
	if d.require(r.Namespace, place+".namespace") && validation.IsDNS1123Label(r.Namespace) != nil {
		d.fail(place+".namespace", "%q is not a namespace: use up to 63 lowercase letters, digits and dashes", r.Namespace)
	}
	clusters := keys(c.Clusters)
	switch {
	case r.Cluster != "":
		d.known(r.Cluster, place+".cluster", "cluster", clusters)
	case len(clusters) == 1:
		r.Cluster = clusters[0]
	case slices.Contains(clusters, DefaultCluster):
		r.Cluster = DefaultCluster
	default:
		d.fail(place+".cluster", "required when there are several: one of %s", strings.Join(clusters, ", "))
	}
}

// validateChart also replaces the name of a repository, in either place where one can stand, by its URL.
func (c *Config) validateChart(d *decoder, r *Release, place string) {
	if r.Chart == "" && r.State == StateAbsent || !d.require(r.Chart, place+".chart") {
		return
	}
	if name, chart, ok := strings.Cut(r.Chart, "/"); ok && r.Repository == "" && c.Repositories[name].URL != "" {
		r.Repository, r.Chart = name, chart
	}
	switch {
	case r.LocalChart():
		c.validateFile(d, r.Chart, place+".chart")
	case r.Repository == "":
		d.address(r.Chart, place+".chart")
	case isURL(r.Chart) || strings.HasPrefix(r.Chart, ".") || strings.Contains(r.Chart, "/../"):
		d.fail(place+".repository", "goes with a chart's name, not with a path or a URL")
	case isURL(r.Repository):
		d.address(r.Repository, place+".repository")
	case d.known(r.Repository, place+".repository", "repository", keys(c.Repositories)):
		r.Repository = c.Repositories[r.Repository].URL
	}
	if _, err := semver.NewConstraint(r.Version); r.Version != "" && err != nil {
		d.fail(place+".version", "%q is neither a version nor a range; leave it out to take the newest", r.Version)
	}
	if r.Verify && r.Keyring == "" {
		d.fail(place+".verify", "needs a keyring")
	}
}

func (c *Config) validateValues(d *decoder, r *Release, place string) {
	for i, file := range r.ValuesFiles {
		if at := item(place+".valuesFiles", i); d.require(file, at) {
			c.validateFile(d, file, at)
		}
	}
	for _, path := range keys(r.FromReleases) {
		at := child(place+".fromReleases", path)
		d.require(r.FromReleases[path].Release, at+".release")
		d.oneOf(r.FromReleases[path].Field, at+".field",
			"name", "namespace", "chart", "version", "appVersion", "revision", "firstDeployed", "lastDeployed")
	}
	for _, path := range keys(r.WriteOnly) {
		if at := child(place+".writeOnly", path); d.require(r.WriteOnly[path].Secret, at+".secret") {
			d.secretName(r.WriteOnly[path].Secret, at)
		}
	}
	for i, lookup := range r.Lookups {
		d.require(lookup.Kind, item(place+".lookups", i)+".kind")
		d.require(lookup.Name, item(place+".lookups", i)+".name")
		r.Lookups[i].Namespace = cmp.Or(lookup.Namespace, r.Namespace)
	}
	d.disjointPaths(keys(r.FromReleases), place+".fromReleases")
	d.disjointPaths(keys(r.WriteOnly), place+".writeOnly")
}

// validateOptions checks the options written at place. Inherited ones are checked under defaults.
func (c *Config) validateOptions(d *decoder, o *Options, place string) {
	check := func(key string, run func(at string)) {
		if at := child(place, key); d.written(at) {
			run(at)
		}
	}
	each := func(key string, n int, run func(i int, at string)) {
		for i := range n {
			check(item(key, i), func(at string) { run(i, at) })
		}
	}
	check("crds", func(at string) { d.oneOf(o.CRDs, at, CRDsUpgrade, CRDsCreate, CRDsSkip) })
	check("state", func(at string) { d.oneOf(o.State, at, StatePresent, StateAbsent) })
	check("keyring", func(at string) { c.validateFile(d, o.Keyring, at) })
	if o.PostRenderer != "" {
		check("postRenderer", func(at string) { d.known(o.PostRenderer, at, "entry of postRenderers", keys(c.PostRenderers)) })
	}
	each("patches", len(o.Patches), func(i int, at string) { d.require(strings.TrimSpace(o.Patches[i].Patch), at+".patch") })
	each("ignore", len(o.Ignore), func(i int, at string) { d.valuePath(o.Ignore[i].Path, at) })
	each("dropValues", len(o.DropValues), func(i int, at string) { d.valuePath(o.DropValues[i], at) })
	each("allowDelete", len(o.AllowDelete), func(i int, at string) { d.kindAndName(o.AllowDelete[i], at) })
	each("deferChecks", len(o.DeferChecks), func(i int, at string) { d.kindAndName(o.DeferChecks[i], at) })
}

func (d *decoder) kindAndName(text, place string) {
	if !isKindAndName(text) {
		d.fail(place, "expected Kind/name, such as PersistentVolumeClaim/data, found %q", text)
	}
}

func (c *Config) validateLogin(d *decoder, cluster Cluster, place string) {
	if cluster.CAFile != "" {
		c.validateFile(d, cluster.CAFile, place+".caFile")
	}
	if d.written(place + ".oidc") {
		d.require(cluster.OIDC.Audience, place+".oidc.audience")
	}
	switch u, err := url.Parse(cluster.Server); {
	case cluster.Server == "" && (cluster.CAFile != "" || cluster.OIDC != OIDC{}):
		d.fail(place+".server", "required with caFile or oidc")
	case cluster.Server == "":
	case err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil:
		d.fail(place+".server", "expected an address such as https://k8s.example.com, without credentials")
	case cluster.Context != "":
		d.fail(place, "give context or server, not both")
	case cluster.OIDC == OIDC{}:
		d.fail(place+".oidc", "required with server; for any other login, use a kubeconfig and name its context")
	}
}

func (c *Config) validateFile(d *decoder, name, place string) {
	switch {
	case isURL(name):
		d.fail(place, "expected a file in the repository, found a URL")
	case strings.Contains(name, `\`):
		d.fail(place, "write %s with forward slashes", name)
	case !inside(c.FromRoot(name)):
		d.fail(place, "%s %v", name, ErrOutside)
	}
}

func (d *decoder) require(value, place string) bool {
	if value == "" {
		d.fail(place, "required")
	}
	return value != ""
}

func (d *decoder) oneOf(value, place string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		d.fail(place, "expected one of %s, found %q", strings.Join(allowed, ", "), value)
	}
}

func (d *decoder) known(name, place, what string, names []string) bool {
	found := slices.Contains(names, name)
	if !found && !d.full() {
		d.fail(place, "no %s is named %q%s", what, name, suggest(name, names))
	}
	return found
}

// address never quotes the URL, which may hold a password.
func (d *decoder) address(address, place string) {
	switch u, err := url.Parse(address); {
	case err != nil || u.Scheme == "" || u.Host == "" || u.Scheme == "file":
		d.fail(place, "expected a URL such as https://charts.example.com or oci://registry.example.com/charts")
	case u.User != nil && slices.Contains([]string{"http", "https", "oci"}, u.Scheme):
		d.fail(place, "the URL holds credentials; give them under repositories, with passwordSecret")
	}
}

// secretName never quotes the name, which may be the secret itself, pasted by mistake.
func (d *decoder) secretName(name, place string) {
	if !isSecretName(name) || strings.HasPrefix(name, secret.Prefix) {
		d.fail(place, "expected a secret's name in letters, digits and underscores: DB_PASSWORD means the variable %sDB_PASSWORD", secret.Prefix)
	}
}

func (d *decoder) valuePath(text, place string) Path {
	path, err := ParsePath(text)
	if err != nil {
		d.fail(place, "%v", err)
	}
	for _, step := range path {
		d.padding += step.Index
	}
	if d.padding > maxNodes {
		d.fail(place, "the file's list indexes add up to more than the limit of %d", maxNodes)
	}
	return path
}

// disjointPaths checks the keys of a map of value paths. A map has no order, so none may overwrite another.
func (d *decoder) disjointPaths(texts []string, place string) {
	set := map[string]any{}
	for _, text := range texts {
		path := d.valuePath(text, child(place, text))
		if path == nil || d.padding > maxNodes {
			return
		}
		if path.collides(set) {
			d.fail(child(place, text), "overlaps another path in this map")
		}
		path.Set(set, true)
	}
}
