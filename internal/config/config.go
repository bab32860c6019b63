// Package config reads helmbot.yaml, the values files it names and the job's secrets.
package config

// DefaultCluster names the current kubeconfig context in a config that lists no clusters.
const DefaultCluster = "default"

// Config is a validated helmbot.yaml, with defaults filled in.
type Config struct {
	// Clusters always has an entry for every release's cluster.
	Clusters      map[string]Cluster      `yaml:"clusters"`
	Policy        map[string]Policy       `yaml:"policy"`
	Repositories  map[string]Repository   `yaml:"repositories"`
	PostRenderers map[string]PostRenderer `yaml:"postRenderers"`
	// SchemaHosts lists the hosts from which a values schema's $ref may be fetched.
	SchemaHosts []string `yaml:"schemaHosts"`
	// Releases are in the file's order.
	Releases []*Release `yaml:"releases"`

	// Root is the absolute path of the repository; no input is read from outside it.
	Root string `yaml:"-"`
	// Path is the file's path from Root, with forward slashes.
	Path string `yaml:"-"`
}

// Cluster says how to reach one cluster and where Helm keeps its records there.
type Cluster struct {
	// Context is a kubeconfig context. Empty means the current one.
	Context string `yaml:"context"`
	// QPS limits requests per second. Zero means no client-side limit.
	QPS   float32 `yaml:"qps"`
	Burst int     `yaml:"burst"`
	// Driver is "secret" or "configmap".
	Driver string `yaml:"driver"`
}

// Policy says who may deploy to a cluster from a pull request.
type Policy struct {
	// Apply is "comment" (/apply and merges deploy) or "merge" (only merges do).
	Apply string `yaml:"apply"`
	// Permission is the least role that may write /apply: "write", "maintain" or "admin".
	Permission string `yaml:"permission"`
	// Approvals is how many people with write permission must have approved the head commit.
	Approvals int `yaml:"approvals"`
	// AllowDrafts lets /apply run on a draft.
	AllowDrafts bool `yaml:"allowDrafts"`
}

// Repository holds the credentials for an HTTP chart repository or an OCI registry.
type Repository struct {
	URL string `yaml:"url"`
}

// PostRenderer is a command that rewrites a rendered manifest.
type PostRenderer struct {
	Command string   `yaml:"command"`
	Args    []string `yaml:"args"`
}
