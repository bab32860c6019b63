package config

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxNameLength is Helm's limit on a release's name.
const maxNameLength = 53

// gitRef leaves out all that git would read as an option, a range or a refspec.
var gitRef = Pattern(`^\w([\w+@/-]|\.[\w+@-])*$`)

// A releaseChecker checks one release. It also puts the release in its final form: paths become
// relative to the root config, and a repository's name becomes its URL.
type releaseChecker struct {
	checker
	config  *Config
	release *Release
	padding *int
}

func (k releaseChecker) all() {
	r := k.release
	if k.require(r.Name, "name") && (len(r.Name) > maxNameLength || validation.IsDNS1123Subdomain(r.Name) != nil) {
		k.fail("name", "%q is not a release name: use up to %d lowercase letters, digits, dashes and dots", r.Name, maxNameLength)
	}
	if k.require(r.Namespace, "namespace") && validation.IsDNS1123Label(r.Namespace) != nil {
		k.fail("namespace", "%q is not a namespace: use up to 63 lowercase letters, digits and dashes", r.Namespace)
	}
	if len(r.Manifests) > 0 {
		k.manifests()
	} else {
		k.chart()
	}
	k.values()
	k.options()
}

// path checks a path, and makes it relative to the root config instead of the file that holds it.
func (k releaseChecker) path(name *string, place string) {
	if !k.require(*name, place) {
		return
	}
	if n := k.settings[place]; n.file != k.config.Path && !isURL(*name) && !path.IsAbs(*name) {
		dir, _ := filepath.Rel(path.Dir(k.config.Path), path.Dir(n.file)) // Both are inside the root.
		*name = path.Join(filepath.ToSlash(dir), *name)
	}
	k.file(k.config, *name, place)
}

// mainField returns the place of the field that a short form gives.
func (k releaseChecker) mainField(place, key string) string {
	if k.settings[place].isMap() {
		return child(place, key)
	}
	return place
}

func (k releaseChecker) manifests() {
	for i := range k.release.Manifests {
		k.path(&k.release.Manifests[i], item("manifests", i))
	}
	for _, key := range chartSettings {
		if k.written(key) {
			k.fail(key, "goes with a chart; manifests are deployed as they are, and only patches change them")
		}
	}
}

func (k releaseChecker) chart() {
	r, repositories := k.release, k.config.Repositories
	if r.Chart == "" {
		if r.State != StateAbsent {
			k.fail("chart", "required, unless the release has manifests")
		}
		return
	}
	name, chart, cut := strings.Cut(r.Chart, "/")
	inheritsRepository := k.written("repository") && k.settings["repository"].inDefaults() && !k.settings["chart"].inDefaults()
	if cut && repositories[name].URL != "" && (r.Repository == "" || inheritsRepository) {
		r.Repository, r.Chart = name, chart
	}
	if r.Repository != "" && !isURL(r.Repository) {
		if !k.known(r.Repository, "repository", "repository", keys(repositories)) {
			return
		}
		r.Repository = repositories[r.Repository].URL
	} else if r.Repository != "" {
		k.address(r.Repository, "repository")
	}
	switch {
	case r.LocalChart():
		dotted := strings.HasPrefix(r.Chart, ".")
		if k.path(&r.Chart, "chart"); dotted && !strings.HasPrefix(r.Chart, ".") {
			r.Chart = "./" + r.Chart
		}
	case r.Repository == "" && IsGit(r.Chart):
		k.fail("chart", "put the git repository's URL under repository, and the chart's directory in it here")
	case r.Repository == "":
		k.address(r.Chart, "chart")
	case IsGit(r.Repository):
		k.gitChart()
	case isURL(r.Chart) || strings.HasPrefix(r.Chart, ".") || strings.Contains(r.Chart, "/../"):
		k.fail("repository", "goes with a chart's name, not with a path or a URL")
	}
	k.version(r)
	if r.Verify && r.Keyring == "" {
		k.fail("verify", "needs a keyring")
	}
}

func (k releaseChecker) gitChart() {
	r := k.release
	if r.Chart = path.Clean(r.Chart); !inside(r.Chart) || strings.ContainsAny(r.Chart, `:\`) {
		k.fail("chart", "expected the chart's directory in the git repository, such as charts/api, or . for its top")
	}
	if r.Verify {
		k.fail("verify", "only archives are signed; set verify: false, and name a commit as the version")
	}
}

func (k checker) version(r *Release) {
	_, err := semver.NewConstraint(r.Version)
	switch git := IsGit(r.Repository); {
	case r.Version == "":
	case git && !gitRef().MatchString(r.Version):
		k.fail("version", "%q is not a tag, a branch or a commit", r.Version)
	case !git && err != nil:
		k.fail("version", "%q is neither a version nor a range; leave it out to take the newest", r.Version)
	}
}

func (k releaseChecker) values() {
	r := k.release
	for i := range r.ValuesFiles {
		k.path(&r.ValuesFiles[i].Path, k.mainField(item("valuesFiles", i), "path"))
	}
	for i := range r.SecretFiles {
		k.path(&r.SecretFiles[i].Path, k.mainField(item("secretFiles", i), "path"))
	}
	for _, path := range keys(r.FromReleases) {
		at := child("fromReleases", path)
		k.require(r.FromReleases[path].Release, at+".release")
		k.oneOf(r.FromReleases[path].Field, at+".field",
			"name", "namespace", "chart", "version", "appVersion", "revision", "firstDeployed", "lastDeployed")
	}
	for _, path := range keys(r.WriteOnly) {
		if at := child("writeOnly", path); k.require(r.WriteOnly[path].Secret, at+".secret") {
			k.secretName(r.WriteOnly[path].Secret, at)
		}
	}
	for i, lookup := range r.Lookups {
		k.require(lookup.Kind, item("lookups", i)+".kind")
		k.require(lookup.Name, item("lookups", i)+".name")
		r.Lookups[i].Namespace = cmp.Or(lookup.Namespace, r.Namespace)
	}
	k.valuePaths(r, k.padding)
}

func (k checker) valuePaths(r *Release, padding *int) {
	for i, set := range r.Set {
		at := item("set", i)
		if name := k.settings[at+".name"]; name != nil && len(name.inputs) > 0 {
			k.faults.add(name.file, name.line, "%s: an input can give a value, but not its path", name.place())
		} else if k.require(set.Name, at+".name") {
			k.valuePath(set.Name, at+".name", padding)
		}
		k.oneOf(set.Type, at+".type", setAuto, setString, setLiteral, setJSON)
	}
	k.disjointPaths(keys(r.FromReleases), "fromReleases", padding)
	k.disjointPaths(keys(r.WriteOnly), "writeOnly", padding)
}

func (k releaseChecker) options() {
	r := k.release
	k.oneOf(r.CRDs, "crds", CRDsUpgrade, CRDsCreate, CRDsSkip)
	k.oneOf(r.State, "state", StatePresent, StateAbsent)
	if r.Keyring != "" {
		k.path(&r.Keyring, "keyring")
	}
	if r.PostRenderer != "" {
		k.known(r.PostRenderer, "postRenderer", "entry of postRenderers", keys(k.config.PostRenderers))
	}
	for i, patch := range r.Patches {
		k.require(strings.TrimSpace(patch.Patch), item("patches", i)+".patch")
	}
	for i, ignore := range r.Ignore {
		k.valuePath(ignore.Path, item("ignore", i), k.padding)
	}
	for i, path := range r.DropValues {
		k.valuePath(path, item("dropValues", i), k.padding)
	}
	k.objects(r.AllowDelete, "allowDelete")
	k.objects(r.DeferChecks, "deferChecks")
	if r.declared != nil { // A layer of defaults may still have expressions in its keys.
		k.namespaceMetadata()
	}
}

func (k releaseChecker) namespaceMetadata() {
	check := func(problems []string, place string) {
		if len(problems) > 0 {
			k.fail(place, "%s", problems[0])
		}
	}
	metadata := k.release.NamespaceMetadata
	for _, key := range keys(metadata.Labels) {
		check(append(validation.IsQualifiedName(key), validation.IsValidLabelValue(metadata.Labels[key])...), child("createNamespace.labels", key))
	}
	for _, key := range keys(metadata.Annotations) {
		check(validation.IsQualifiedName(strings.ToLower(key)), child("createNamespace.annotations", key))
	}
}
