// Package config reads helmbot.yaml and the files that it names.
//
// Loading has three stages. Parsing turns each file into nodes that know their file and line (node.go,
// include.go). Merging lays a release over its defaults, once for each of its clusters and with its
// expressions replaced (layers.go, expr.go). Resolving fills the types, checks them and links the
// releases (decode.go, validate.go, link.go). The result is a flat list of releases.
package config

import (
	"slices"

	"github.com/OWNER/helmbot/internal/memo"
)

// DefaultCluster names the current kubeconfig context in a config that lists no clusters.
const DefaultCluster = "default"

// Config is a validated helmbot.yaml with the files that it includes. On a pull request, Trust takes
// each section from the default branch, unless the section's type says otherwise.
type Config struct {
	// Clusters are the clusters that releases can name. With none, the current kubeconfig context
	// is the cluster "default".
	Clusters Clusters `yaml:"clusters"`
	// Policy is keyed by cluster; "*" covers the clusters that have no entry.
	Policy map[string]Policy `yaml:"policy"`
	// Repositories names chart repositories and registries, and holds their credentials.
	Repositories Repositories `yaml:"repositories"`
	// PostRenderers names the commands that a release's postRenderer can run.
	PostRenderers PostRenderers `yaml:"postRenderers"`
	// SchemaHosts lists the hosts from which a values schema's $ref may be fetched.
	SchemaHosts []string `yaml:"schemaHosts"`
	// Public lists the live objects whose text may be shown, and looked up as it is.
	Public []PublicObject `yaml:"public"`
	// Releases are the Helm releases, in the order in which they are written.
	Releases Releases `yaml:"releases"`

	// Root is the absolute path of the repository; no input is read from outside it.
	Root string `yaml:"-"`
	// Path is the file's path from Root, with forward slashes.
	Path string `yaml:"-"`

	clusterOrder  []string
	defaultBranch *Config
	found         *findings
}

// findings keeps the answers that take a look at the files of all releases.
type findings struct {
	optionalFiles memo.Map[*origin, bool]
	keyServices   memo.Map[struct{}, []string]
}

// The sections that Trust treats in a way of their own.
type (
	// Clusters holds the clusters by name.
	Clusters map[string]Cluster
	// Repositories holds the repositories by name.
	Repositories map[string]Repository
	// PostRenderers holds the post-renderers by name.
	PostRenderers map[string]PostRenderer
	// Releases has one entry for each release on each of its clusters.
	Releases []*Release
)

// ClusterNames returns the clusters in the order in which the file lists them.
func (c *Config) ClusterNames() []string {
	names := keys(c.Clusters)
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(c.clusterOrder, a) - slices.Index(c.clusterOrder, b) })
	return names
}

// Cluster says how to reach one cluster and where Helm keeps its records there.
type Cluster struct {
	// Context is a kubeconfig context. Empty means the current one.
	Context string `yaml:"context"`
	// Server is the API server's https address, for a cluster that is reached without a kubeconfig.
	Server string `yaml:"server"`
	// CAFile holds the PEM certificates that sign Server's. Without it, the system's are trusted.
	CAFile string `yaml:"caFile"`
	// CA is the content of CAFile, or empty if that cannot be read.
	CA string `yaml:"-"`
	// OIDC logs in to Server with the job's OIDC token.
	OIDC OIDC `yaml:"oidc"`
	// QPS limits requests per second. Zero means no client-side limit.
	QPS float32 `yaml:"qps"`
	// Burst is how many requests may exceed QPS at once.
	Burst int `yaml:"burst"`
	// Driver is "secret" or "configmap".
	Driver string `yaml:"driver" jsonschema:"enum=secret,enum=configmap"`
}

// OIDC describes the token that a job asks GitHub for. The zero value means that it asks for none.
type OIDC struct {
	// Audience is the audience that the API server expects.
	Audience string `yaml:"audience" jsonschema:"required"`
}

// PublicObject names a live object that holds no secret.
type PublicObject struct {
	Kind string `yaml:"kind" jsonschema:"required"`
	// Namespace is left out for an object that has none. An entry without a name may leave it out to mean all namespaces.
	Namespace string `yaml:"namespace"`
	// Name is left out to mean every object of the kind. A Secret must be named.
	Name string `yaml:"name"`
}

// Policy says who may deploy to a cluster from a pull request.
type Policy struct {
	// Apply is "comment" (/apply and merges deploy) or "merge" (only merges do).
	Apply string `yaml:"apply" jsonschema:"enum=comment,enum=merge"`
	// Permission is the least role that may write /apply: "write", "maintain" or "admin".
	Permission string `yaml:"permission" jsonschema:"enum=write,enum=maintain,enum=admin"`
	// Approvals is how many people with write permission must have approved the head commit.
	Approvals int `yaml:"approvals"`
	// AllowDrafts lets /apply run on a draft.
	AllowDrafts bool `yaml:"allowDrafts"`
}

// Repository is an HTTP chart repository, an OCI registry or a git repository. Its settings apply to every address
// under URL.
type Repository struct {
	// URL is an https, http, oci, git+https or git+ssh address, or one that a Helm downloader plugin handles.
	URL string `yaml:"url" jsonschema:"required"`
	// Username goes with PasswordSecret.
	Username string `yaml:"username"`
	// UsernameSecret names a secret that holds the user name.
	UsernameSecret string `yaml:"usernameSecret"`
	// PasswordSecret names a secret that holds the password or token.
	PasswordSecret string `yaml:"passwordSecret"`
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string `yaml:"caFile"`
	// CertFile holds a PEM client certificate.
	CertFile string `yaml:"certFile"`
	// CertSecret names a secret that holds a PEM client certificate.
	CertSecret string `yaml:"certSecret"`
	// KeyFile holds the client certificate's PEM key.
	KeyFile string `yaml:"keyFile"`
	// KeySecret names a secret that holds the client certificate's PEM key or, for git+ssh, the private key.
	KeySecret string `yaml:"keySecret"`
	// KnownHostsFile holds the host keys of a git+ssh server. Without it, the user's known hosts are used.
	KnownHostsFile string `yaml:"knownHostsFile"`
	// PassCredentials also sends the credentials to other hosts that the repository's index names.
	PassCredentials bool `yaml:"passCredentials"`
	// PlainHTTP reaches an OCI registry without TLS.
	PlainHTTP bool `yaml:"plainHTTP"`
	// InsecureSkipTLSVerify accepts any server certificate.
	InsecureSkipTLSVerify bool `yaml:"insecureSkipTLSVerify"`
}

// Privileged reports whether the entry does more than give a URL a name.
func (r Repository) Privileged() bool { return r != Repository{URL: r.URL} }

// PostRenderer is a command that rewrites a rendered manifest.
type PostRenderer struct {
	// Command is a program on PATH or, with a slash in it, a file in the repository.
	Command string `yaml:"command" jsonschema:"required"`
	// Args are passed as they are, without a shell.
	Args []string `yaml:"args"`
	// Secret says that what the command changes is secret, as when it reads from a store of its own.
	Secret bool `yaml:"secret"`
	// Hooks also gives the command the chart's hooks.
	Hooks bool `yaml:"hooks"`
}
