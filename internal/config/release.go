package config

import "time"

// Key identifies a release across clusters.
type Key struct {
	Cluster, Namespace, Name string
}

func (k Key) String() string { return k.Cluster + "/" + k.Namespace + "/" + k.Name }

// Release is one entry of the releases list.
type Release struct {
	Name       string            `yaml:"name"`
	Namespace  string            `yaml:"namespace"`
	Cluster    string            `yaml:"cluster"`
	Chart      string            `yaml:"chart"`
	Repository string            `yaml:"repository"`
	Version    string            `yaml:"version"`
	Labels     map[string]string `yaml:"labels"`
	Needs      []string          `yaml:"needs"`

	ValuesFiles []string       `yaml:"valuesFiles"`
	Values      map[string]any `yaml:"values"`
	Set         []SetValue     `yaml:"set"`
	// FromReleases and WriteOnly are keyed by value path.
	FromReleases map[string]Reference `yaml:"fromReleases"`
	WriteOnly    map[string]WriteOnly `yaml:"writeOnly"`

	Options `yaml:",inline"`

	// DependsOn is Needs and the FromReleases sources, resolved. The graph has no cycle.
	DependsOn []Key `yaml:"-"`
	// Line is where the entry starts in the file.
	Line int `yaml:"-"`
}

// Key returns the release's identity.
func (r *Release) Key() Key { return Key{r.Cluster, r.Namespace, r.Name} }

// SetValue sets one value, as Helm's --set flags do.
type SetValue struct {
	Name  string `yaml:"name"`
	Value any    `yaml:"value"`
	Type  string `yaml:"type"`
}

// Reference takes a value from another release's metadata.
type Reference struct {
	Release string `yaml:"release"`
	Field   string `yaml:"field"`
	// Source is Release, resolved.
	Source Key `yaml:"-"`
}

// WriteOnly takes a value from the job's secrets.
type WriteOnly struct {
	Secret     string `yaml:"secret"`
	Example    string `yaml:"example"`
	AllowEmpty bool   `yaml:"allowEmpty"`
	Shared     bool   `yaml:"shared"`
}

// Values of Options.CRDs and Options.State.
const (
	CRDsUpgrade = "upgrade"
	CRDsCreate  = "create"
	CRDsSkip    = "skip"

	StatePresent = "present"
	StateAbsent  = "absent"
)

// Options are the settings that the defaults section can give to every release.
type Options struct {
	Wait        bool          `yaml:"wait"`
	WaitForJobs bool          `yaml:"waitForJobs"`
	Timeout     time.Duration `yaml:"timeout"`
	// Timeouts has every field set after loading, from Timeout where the file gives none.
	Timeouts            Timeouts `yaml:"timeouts"`
	Atomic              bool     `yaml:"atomic"`
	CleanupOnFail       bool     `yaml:"cleanupOnFail"`
	CreateNamespace     bool     `yaml:"createNamespace"`
	MaxHistory          int      `yaml:"maxHistory"`
	Force               bool     `yaml:"force"`
	TakeOwnership       bool     `yaml:"takeOwnership"`
	DisableHooks        bool     `yaml:"disableHooks"`
	DisableValidation   bool     `yaml:"disableValidation"`
	CRDs                string   `yaml:"crds"`
	Lint                bool     `yaml:"lint"`
	Description         string   `yaml:"description"`
	Devel               bool     `yaml:"devel"`
	Verify              bool     `yaml:"verify"`
	Keyring             string   `yaml:"keyring"`
	DependencyUpdate    bool     `yaml:"dependencyUpdate"`
	RenderSubchartNotes bool     `yaml:"renderSubchartNotes"`
	// PostRenderer names an entry of Config.PostRenderers.
	PostRenderer string   `yaml:"postRenderer"`
	Patches      []Patch  `yaml:"patches"`
	Ignore       []Ignore `yaml:"ignore"`
	AllowDelete  []string `yaml:"allowDelete"`
	DropValues   []string `yaml:"dropValues"`
	State        string   `yaml:"state"`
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
	Patch string `yaml:"patch"`
}

// Ignore names a field that is set when an object is created, and is then neither compared nor changed.
// An empty Kind or Name matches every object.
type Ignore struct {
	Kind string `yaml:"kind"`
	Name string `yaml:"name"`
	Path string `yaml:"path"`
}
