package config

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// Key identifies a release across clusters.
type Key struct {
	Cluster, Namespace, Name string
}

func (k Key) String() string { return k.Cluster + "/" + k.Namespace + "/" + k.Name }

// Matches reports whether ref, written as name, namespace/name or cluster/namespace/name, can mean k.
func (k Key) Matches(ref string) bool {
	return ref == k.Name || ref == k.Namespace+"/"+k.Name || ref == k.String()
}

// Release is one release on one cluster, with its defaults filled in. Its paths are relative to the root config.
type Release struct {
	// Name is the Helm release's name.
	Name string `yaml:"name" jsonschema:"required,maxLength=53"`
	// Namespace holds the release, and those of its objects that name no other.
	Namespace string `yaml:"namespace"`
	// Cluster names an entry of clusters. It can be left out when there is only one.
	Cluster string `yaml:"cluster"`
	// Chart is a name in the repository, a directory, an archive, an oci:// reference or an archive's URL.
	// In a git repository, it is the chart's directory.
	Chart string `yaml:"chart"`
	// Repository is a URL, or the name of an entry of repositories, which loading replaces by its URL.
	Repository string `yaml:"repository"`
	// Version is an exact version or a range. In a git repository, it is a tag, a branch or a commit.
	Version string `yaml:"version" jsonschema:"oneof_type=string;number"`
	// Manifests lists plain YAML files, or folders of them, to deploy in place of a chart. They are not templated.
	Manifests []string `yaml:"manifests"`
	// Labels select releases on the command line. They are not sent to the cluster.
	Labels map[string]string `yaml:"labels"`
	// Needs lists the releases to apply first, as name, namespace/name or cluster/namespace/name.
	Needs []string `yaml:"needs"`

	// ValuesFiles are merged in order, before all other values.
	ValuesFiles []ValuesFile `yaml:"valuesFiles"`
	// Values are read as Helm reads a values file.
	Values map[string]any `yaml:"values"`
	// Set gives single values, as Helm's --set flags do.
	Set []SetValue `yaml:"set"`
	// FromReleases takes values from other releases' metadata. It is keyed by value path.
	FromReleases map[string]Reference `yaml:"fromReleases"`
	// SecretFiles are SOPS files. Each encrypted value in them is write-only.
	SecretFiles []SecretFile `yaml:"secretFiles"`
	// WriteOnly takes values from the job's secrets. It is keyed by value path.
	WriteOnly map[string]WriteOnly `yaml:"writeOnly"`
	// Lookups give the shape of the live objects that the chart looks up, for plans to render with.
	Lookups []Lookup `yaml:"lookups"`

	Options `yaml:",inline"`

	// DependsOn is Needs and the FromReleases sources, resolved. The graph has no cycle.
	DependsOn []Key `yaml:"-"`
	// NamespaceMetadata is what createNamespace says in its long form.
	NamespaceMetadata NamespaceMetadata `yaml:"-"`
	// File, a path from the repository's root, and Line are where the entry starts.
	File string `yaml:"-"`
	Line int    `yaml:"-"`

	// declared and settings are nil in a release that was not loaded from a file.
	declared *declaration
	settings settings
	// inputs are the names of the inputs that the entry uses, its values files aside.
	inputs []string
}

// Fault returns an error at the file and line of one of the release's settings, such as "needs[0]" or
// "writeOnly.db.password". For a setting that is not written, that is the nearest one around it.
func (r *Release) Fault(setting, format string, args ...any) *Error {
	fault := &Error{r.File, r.Line, fmt.Sprintf(format, args...)}
	if n, _ := r.settings.nearest(setting); n != nil {
		fault.File, fault.Line = n.file, n.line
	}
	return fault
}

// Key returns the release's identity.
func (r *Release) Key() Key { return Key{r.Cluster, r.Namespace, r.Name} }

// LocalChart reports whether the release's chart, or its manifests, are in the repository.
func (r *Release) LocalChart() bool { return r.Repository == "" && !isURL(r.Chart) }

func isURL(s string) bool { return strings.Contains(s, "://") }

// IsGit reports whether a repository's URL is one that helmbot reads with git. The form with an @ in
// its path or with a query is that of Helm's downloader plugins, and is left to them.
func IsGit(repository string) bool {
	u, err := url.Parse(repository)
	return err == nil && strings.HasPrefix(u.Scheme, "git+") && !strings.Contains(u.Path, "@") && u.RawQuery == ""
}

// ValuesFile names a file of values.
type ValuesFile struct {
	Path string `yaml:"path" jsonschema:"required"`
	// Optional passes over a file that does not exist.
	Optional bool `yaml:"optional"`
	// Expand replaces the expressions in the file.
	Expand bool `yaml:"expand"`
}

// SecretFile names a file of values that SOPS has encrypted.
type SecretFile struct {
	Path string `yaml:"path" jsonschema:"required"`
	// Optional passes over a file that does not exist.
	Optional bool `yaml:"optional"`
	// Examples maps value paths to public values that plans render with, where the chart parses a secret or branches on it.
	Examples map[string]any `yaml:"examples"`
}

// NamespaceMetadata is set on the namespace that createNamespace asks for.
type NamespaceMetadata struct {
	Labels      map[string]string `yaml:"labels"`
	Annotations map[string]string `yaml:"annotations"`
}

// SetValue sets one value, as Helm's --set flags do.
type SetValue struct {
	// Name is a value path, such as image.tag or hosts[0].name.
	Name string `yaml:"name" jsonschema:"required"`
	// Value is a scalar or a list, which loading converts as Type says.
	Value any `yaml:"value" jsonschema:"required"`
	// Type is "auto" (--set), "string" (--set-string), "literal" (--set-literal) or "json" (--set-json).
	Type string `yaml:"type" jsonschema:"enum=auto,enum=string,enum=literal,enum=json"`
}

// Reference takes a value from another release's metadata.
type Reference struct {
	// Release is written as in needs.
	Release string `yaml:"release" jsonschema:"required"`
	// Field is the part of the metadata to take.
	Field string `yaml:"field" jsonschema:"required,enum=name,enum=namespace,enum=chart,enum=version,enum=appVersion,enum=revision,enum=firstDeployed,enum=lastDeployed"`
	// Source is Release, resolved.
	Source Key `yaml:"-"`
}

// WriteOnly takes a value from the job's secrets.
type WriteOnly struct {
	// Secret is the environment variable's name without HELMBOT_SECRET_.
	Secret string `yaml:"secret" jsonschema:"required"`
	// Example is a public value of the same shape, for charts that parse the secret.
	Example string `yaml:"example"`
	// AllowEmpty accepts an unset or empty secret.
	AllowEmpty bool `yaml:"allowEmpty"`
	// Shared lets one run send the secret to several clusters.
	Shared bool `yaml:"shared"`
	// Inherited says that the entry comes from defaults or a shared file, and so may not suit every chart.
	Inherited bool `yaml:"-"`
	// Encrypted is set for an entry that WithSecretFiles has made. Secret is then the file's path.
	Encrypted *Encrypted `yaml:"-"`
}

// Source identifies where the value comes from: a secret's name or, for an encrypted value, its
// ciphertext, in whichever file that is. Digests and records hold it.
func (w WriteOnly) Source() string {
	if w.Encrypted != nil {
		return encryptedSource + w.Encrypted.Digest
	}
	return w.Secret
}

// Lookup describes a live object that a chart reads with lookup.
type Lookup struct {
	Kind string `yaml:"kind" jsonschema:"required"`
	// Namespace is the release's if it is left out.
	Namespace string `yaml:"namespace"`
	Name      string `yaml:"name" jsonschema:"required"`
	// Example maps keys of the object's data to public values of the same shape.
	Example map[string]string `yaml:"example"`
}

// Values of Options.CRDs and Options.State.
const (
	CRDsUpgrade = "upgrade"
	CRDsCreate  = "create"
	CRDsSkip    = "skip"

	StatePresent = "present"
	StateAbsent  = "absent"
)

// Options say how a release is rendered and applied.
type Options struct {
	// Wait holds the apply until the objects are ready. It is true by default.
	Wait bool `yaml:"wait"`
	// WaitForJobs also waits for Jobs to complete.
	WaitForJobs bool `yaml:"waitForJobs"`
	// Timeout limits each wait and each hook. It is 5m by default.
	Timeout time.Duration `yaml:"timeout"`
	// Timeouts has every field set after loading, from Timeout where the file gives none.
	Timeouts Timeouts `yaml:"timeouts"`
	// Atomic undoes a failed install or upgrade.
	Atomic bool `yaml:"atomic"`
	// CleanupOnFail deletes the objects that a failed upgrade created.
	CleanupOnFail bool `yaml:"cleanupOnFail"`
	// CreateNamespace creates the namespace if it is missing. A map also gives it labels and annotations.
	CreateNamespace bool `yaml:"createNamespace"`
	// MaxHistory is how many revisions are kept; 0 keeps all. It is 10 by default.
	MaxHistory int `yaml:"maxHistory"`
	// Force replaces objects instead of patching them.
	Force bool `yaml:"force"`
	// TakeOwnership adopts objects, or a release, that belong to someone else.
	TakeOwnership bool `yaml:"takeOwnership"`
	// DisableHooks runs none of the chart's hooks.
	DisableHooks bool `yaml:"disableHooks"`
	// DisableValidation accepts fields that the API server does not know.
	DisableValidation bool `yaml:"disableValidation"`
	// CRDs says what happens to the files in crds/.
	CRDs string `yaml:"crds" jsonschema:"enum=upgrade,enum=create,enum=skip"`
	// Lint runs Helm's linter during the plan.
	Lint bool `yaml:"lint"`
	// Description is stored with each revision.
	Description string `yaml:"description"`
	// Devel lets a version range match prereleases.
	Devel bool `yaml:"devel"`
	// Verify checks the chart archive's provenance file against Keyring.
	Verify bool `yaml:"verify"`
	// Keyring is a file of PGP public keys.
	Keyring string `yaml:"keyring"`
	// DependencyUpdate resolves remote dependencies anew, ignoring Chart.lock and charts/.
	DependencyUpdate bool `yaml:"dependencyUpdate"`
	// RenderSubchartNotes adds the subcharts' notes to the chart's.
	RenderSubchartNotes bool `yaml:"renderSubchartNotes"`
	// PostRenderer names an entry of postRenderers.
	PostRenderer string `yaml:"postRenderer"`
	// Patches are Kustomize patches, applied after the post-renderer.
	Patches []Patch `yaml:"patches"`
	// Ignore lists fields that are set at creation, then neither compared nor changed.
	Ignore []Ignore `yaml:"ignore"`
	// AllowDelete lists, as Kind/name, objects that may be deleted although they hold data.
	AllowDelete []string `yaml:"allowDelete"`
	// DeferChecks lists, as Kind/name, objects that the server accepts only once a hook has run.
	// They are checked at their turn in the apply, and not in the plan.
	DeferChecks []string `yaml:"deferChecks"`
	// DropValues lists the paths of deployed values that an adoption may drop.
	DropValues []string `yaml:"dropValues"`
	// State is "absent" to uninstall the release.
	State string `yaml:"state" jsonschema:"enum=present,enum=absent"`
}

// Timeouts limit each kind of operation on a release.
type Timeouts struct {
	Install   time.Duration `yaml:"install"`
	Upgrade   time.Duration `yaml:"upgrade"`
	Uninstall time.Duration `yaml:"uninstall"`
	Read      time.Duration `yaml:"read"`
}

// Patch is an inline Kustomize patch.
type Patch struct {
	// Patch is a strategic merge patch or a list of JSON patch operations, as text or as YAML.
	Patch string `yaml:"patch" jsonschema:"required,oneof_type=string;object;array"`
	// Target selects the objects to patch. A strategic merge patch without one names its own object.
	Target Target `yaml:"target"`
}

// Target selects objects as in a kustomization. The names are regular expressions.
type Target struct {
	Group              string `yaml:"group"`
	Version            string `yaml:"version"`
	Kind               string `yaml:"kind"`
	Name               string `yaml:"name"`
	Namespace          string `yaml:"namespace"`
	LabelSelector      string `yaml:"labelSelector"`
	AnnotationSelector string `yaml:"annotationSelector"`
}

// Ignore names a field that is set when an object is created, and is then neither compared nor changed.
// An empty Kind or Name matches every object.
type Ignore struct {
	Kind string `yaml:"kind"`
	Name string `yaml:"name"`
	// Path is written as a value path, such as spec.replicas.
	Path string `yaml:"path" jsonschema:"required"`
}
