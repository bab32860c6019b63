package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
)

// A converter turns one release of a helmfile into one of ours.
type converter struct {
	*screen
	file *helmfile
	from helmfileRelease
	to   *release
}

func (c *converter) drop(format string, args ...any) {
	c.note("%s: %s", c.from.Name, fmt.Sprintf(format, args...))
}

// convert adds the release to the given cluster or, without one, to that of its kubeContext.
func (c *converter) convert(ctx context.Context, cluster string) error {
	kubeContext := cmp.Or(c.file.KubeContext, c.from.Settings.KubeContext, c.file.Defaults.Settings.KubeContext)
	c.to = &release{
		Name: c.from.Name, Namespace: cmp.Or(c.file.Namespace, c.expand(c.from.Namespace), "default"), Cluster: cmp.Or(cluster, c.clusterFor(kubeContext)),
		Version: c.from.Version, Needs: c.from.Needs, Labels: c.labels(), context: kubeContext, complete: true,
	}
	if err := c.identify(); err != nil {
		c.drop("left out, because %v", err)
		return nil
	}
	if err := c.checkCluster(); err != nil || c.has(c.to.key()) {
		return err
	}
	if c.file.Namespace+c.from.Namespace == "" {
		c.note("releases that name no namespace were given default; helmfile takes the kubeconfig context's")
	}
	c.listDropped(c.from.Name, c.from.Other, c.file.Filepath != "")
	c.login()
	c.options(c.from.Settings, c.file.Defaults.Settings)
	c.patches()
	if err := c.values(ctx); err != nil {
		return err
	}
	c.releases = append(c.releases, c.to)
	return nil
}

// checkCluster declares the release's cluster if need be. It never lets a release slip to another context than its own.
func (c *converter) checkCluster() error {
	name, own := c.to.Cluster, c.to.context
	switch declared := c.contextOf(name); {
	case name == "":
		return c.askForCluster()
	case !c.hasCluster(name):
		if c.addCluster(name, cmp.Or(own, name)); own == "" {
			c.note("cluster %s was given the kubeconfig context %[1]s; correct that under clusters if yours has another name", name)
		}
	case own != "" && declared != "" && own != declared:
		return fmt.Errorf("its kubeContext is %s, but that of cluster %s is %s; import it without naming a cluster", own, name, declared)
	case own != "" && declared == "":
		c.note("cluster %s has no context, and the helmfile names %s; check that they are the same", name, own)
	}
	return nil
}

var (
	releaseField = pattern(`\{\{-?\s*\.Release\.(Name|Namespace)\s*-?\}\}`)
	// gitChart matches go-getter's address of a directory in a git repository.
	gitChart           = pattern(`^git::((?:https|ssh)://(?:git@)?[^@/]+/[^@?]+)@([^@?]+)(?:\?ref=([^&]+))?$`)
	repositoryAndChart = pattern(`^\w[\w.-]*/[\w.-]+$`)
)

// expand fills in the two template expressions that plain helmfiles use in paths.
func (c *converter) expand(text string) string {
	return releaseField().ReplaceAllStringFunc(text, func(expression string) string {
		if strings.Contains(expression, "Namespace") {
			return c.from.Namespace
		}
		return c.from.Name
	})
}

func (c *converter) labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, c.file.CommonLabels)
	maps.Copy(labels, c.from.Labels)
	if c.file.Filepath != "" { // helmfile build adds these to every release.
		maps.DeleteFunc(labels, func(key, _ string) bool { return key == "name" || key == "namespace" || key == "chart" })
	}
	return labels
}

// identify finds the chart, and returns the reason if the release cannot be carried over at all.
func (c *converter) identify() error {
	_, inherits := c.from.Other["inherit"]
	_, templated := c.from.Other["installedTemplate"]
	chart := c.expand(c.from.Chart)
	if c.file.Filepath == "" && (inherits || templated) || strings.Contains(c.to.Name+c.to.Namespace+chart+c.to.Version, "{{") {
		return errors.New("it is templated; " + useBuild)
	}
	if condition := c.from.Other["condition"].Value; condition != "" && !c.enabled(condition) {
		return fmt.Errorf("its condition %s is false or not known", condition)
	}
	switch repository := c.repository(); {
	case repository != nil:
		_, c.to.Chart, _ = strings.Cut(chart, "/")
		c.to.Repository = repository.address()
	case gitChart().MatchString(chart):
		parts := gitChart().FindStringSubmatch(chart)
		c.to.Repository, c.to.Chart, c.to.Version = "git+"+parts[1], strings.Trim(parts[2], "/"), parts[3]
	case strings.Contains(chart, "://"):
		c.to.Chart = chart
	case strings.HasSuffix(chart, ".tgz") && c.path(chart) != "", c.path(filepath.Join(chart, "Chart.yaml")) != "":
		c.to.Chart, c.to.Version = c.relative(c.path(chart)), ""
	case c.path(filepath.Join(chart, "kustomization.yaml")) != "":
		return fmt.Errorf("%q is a kustomization; commit what it builds, and list that under manifests", chart)
	case c.path(chart) != "" && len(c.from.Values)+len(c.from.Set)+len(c.from.SetString)+len(c.from.Secrets) == 0:
		c.to.Manifests, c.to.Version = []string{c.fileSetting(chart)}, ""
	case repositoryAndChart().MatchString(chart) && c.path(chart) == "":
		// helmfile finds the repository among those of helm repo add.
		name, _, _ := strings.Cut(chart, "/")
		c.to.Chart, c.to.comment = path.Base(chart), missingRepository
		c.drop("add the URL of repository %s, which the helmfile does not list", name)
	default:
		return fmt.Errorf("%q is neither in a listed repository nor a directory with a Chart.yaml", chart)
	}
	alone := release{Name: c.to.Name, Namespace: c.to.Namespace, Chart: c.to.Chart, Manifests: c.to.Manifests, Repository: c.to.Repository, Version: c.to.Version}
	_, _, err := c.parseAlone(alone)
	if faults := config.Errors(err); len(faults) > 0 {
		return errors.New("of its " + strings.TrimPrefix(faults[0].Message, "releases[0]."))
	}
	return err
}

// parseAlone returns a release as the config will have it, but for defaults.
func (c *converter) parseAlone(r release) (*config.Config, *config.Release, error) {
	entry, err := r.settings(nil)
	if err != nil {
		return nil, nil, err
	}
	text, err := marshal(map[string][]*yaml.Node{"releases": {entry}})
	if err != nil {
		return nil, nil, err
	}
	cfg, err := config.Parse(c.Config.Root, c.Config.Path, text)
	if err != nil {
		return nil, nil, err
	}
	return cfg, cfg.Releases[0], nil
}

// enabled looks a condition up in the values that helmfile build prints.
func (c *converter) enabled(condition string) bool {
	rendered := c.file.Other["renderedvalues"]
	values, err := readValues(&rendered)
	at, pathErr := config.ParsePath(condition)
	value, _ := at.Get(values)
	return err == nil && pathErr == nil && value == true
}

// path turns a helmfile's path into one from the repository's root, or "" if it names nothing in there.
func (c *converter) path(name string) string {
	if name == "" {
		return ""
	}
	dir, err := filepath.EvalSymlinks(c.file.dir)
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	rel, relErr := filepath.Rel(c.Config.Root, name)
	if _, missing := c.Config.Resolve(filepath.ToSlash(rel)); cmp.Or(err, relErr, missing) != nil {
		return ""
	}
	return filepath.ToSlash(rel)
}

// fileSetting is path for a setting's file, as the config writes it.
func (c *converter) fileSetting(name string) string {
	if found := c.path(name); found != "" {
		return strings.TrimPrefix(c.relative(found), "./")
	}
	if name != "" {
		c.drop("%s was not carried over, because it is not a file in the repository", name)
	}
	return ""
}

func (c *converter) repository() *helmfileRepository {
	name, _, _ := strings.Cut(c.from.Chart, "/")
	if i := slices.IndexFunc(c.file.Repositories, func(r helmfileRepository) bool { return r.Name == name }); i >= 0 {
		return &c.file.Repositories[i]
	}
	return nil
}

// address returns the repository's URL without credentials.
func (r *helmfileRepository) address() string {
	address := r.URL
	if r.OCI && !strings.Contains(address, "://") {
		address = "oci://" + address
	}
	if location, err := url.Parse(address); err == nil && location.User != nil {
		r.Username, location.User = location.User.Username(), nil
		return location.String()
	}
	return address
}

// login adds an entry under repositories, if the release's repository needs one.
func (c *converter) login() {
	from := c.repository()
	if from == nil {
		return
	}
	_, declared := c.Config.Repositories[from.Name]
	if _, added := c.repositories[from.Name]; declared || added {
		return
	}
	c.listDropped("repository "+from.Name, from.Other, false)
	to := repository{
		URL: from.address(), CAFile: c.fileSetting(from.CAFile), PassCredentials: from.PassCredentials,
		PlainHTTP: from.PlainHTTP && from.OCI, InsecureSkipTLSVerify: from.SkipTLSVerify,
	}
	if cert, key := c.fileSetting(from.CertFile), c.fileSetting(from.KeyFile); cert != "" && key != "" {
		to.CertFile, to.KeyFile = cert, key
	}
	if from.Username+from.Password != "" {
		to.UsernameSecret = c.addSecret(Secret{Source: "the user name of repository " + from.Name}, from.Name, "username")
		to.PasswordSecret = c.addSecret(Secret{Source: "the password of repository " + from.Name}, from.Name, "password")
	}
	if to != (repository{URL: to.URL}) {
		c.repositories[from.Name] = to
	}
}

// options writes out helmfile's defaults where they differ from ours: it does not wait, and it creates namespaces.
func (c *converter) options(own, inherited helmfileSettings) {
	on := func(own, inherited *bool) bool { return *cmp.Or(own, inherited, new(false)) }
	o := options{
		WaitForJobs: on(own.WaitForJobs, inherited.WaitForJobs), Atomic: on(own.Atomic, inherited.Atomic),
		CleanupOnFail: on(own.CleanupOnFail, inherited.CleanupOnFail), Force: on(own.Force, inherited.Force),
		TakeOwnership: on(own.TakeOwnership, inherited.TakeOwnership), Devel: on(own.Devel, inherited.Devel),
		DisableValidation: on(own.DisableValidation, inherited.DisableValidation),
		CreateNamespace:   *cmp.Or(own.CreateNamespace, inherited.CreateNamespace, new(true)),
		MaxHistory:        cmp.Or(own.HistoryMax, inherited.HistoryMax), Description: c.from.Description,
	}
	if !on(own.Wait, inherited.Wait) && !o.Atomic {
		o.Wait = new(false)
	}
	if seconds := cmp.Or(own.Timeout, inherited.Timeout); seconds > 0 {
		o.Timeout = (time.Duration(seconds) * time.Second).String()
	}
	if on(own.SkipCRDs, inherited.SkipCRDs) {
		o.CRDs = config.CRDsSkip
	}
	if c.from.Installed != nil && !*c.from.Installed {
		o.State = config.StateAbsent
	}
	if on(own.Verify, inherited.Verify) {
		o.Keyring = c.fileSetting(cmp.Or(own.Keyring, inherited.Keyring))
		if o.Verify = o.Keyring != ""; !o.Verify {
			c.drop("verify was not carried over: commit the keyring, then set verify and keyring")
		}
	}
	if command := cmp.Or(own.PostRenderer, inherited.PostRenderer); command != "" {
		if own.PostRendererArgs == nil {
			own.PostRendererArgs = inherited.PostRendererArgs
		}
		o.PostRenderer = c.postRenderer(command, own.PostRendererArgs)
	}
	c.to.Options = o
}

func (c *converter) postRenderer(command string, args []string) string {
	if script := c.path(command); script != "" && strings.Contains(command, "/") {
		command = c.relative(script)
	}
	name := unique(slug(filepath.Base(command)), "-", func(name string) bool {
		_, declared := c.Config.PostRenderers[name]
		added, ok := c.renderers[name]
		return declared || ok && (added.Command != command || !slices.Equal(added.Args, args))
	})
	c.renderers[name] = postRenderer{command, args}
	return name
}

// patches carries over the patches that are written inline, or in a plain file.
func (c *converter) patches() {
	for i, node := range slices.Concat(c.from.Merges, c.from.JSONPatches) {
		var written struct {
			Target map[string]string `yaml:"target"`
			Patch  []any             `yaml:"patch"`
		}
		text, err := c.patchText(&node)
		if err == nil && i >= len(c.from.Merges) {
			if err = yaml.Unmarshal(text, &written); err == nil {
				text, err = marshal(written.Patch)
			}
		}
		if err != nil || credentialValue().Match(text) {
			c.drop("the patch on line %d was not carried over: it is a template, cannot be read or seems to hold a credential", node.Line)
			continue
		}
		c.to.Options.Patches = append(c.to.Options.Patches, patch{written.Target, string(text)})
	}
}

func (c *converter) patchText(node *yaml.Node) ([]byte, error) {
	var inline any
	if err := node.Decode(&inline); err != nil {
		return nil, err
	}
	name, isFile := inline.(string)
	if !isFile {
		return marshal(inline)
	}
	if strings.HasSuffix(name, ".gotmpl") {
		return nil, errors.ErrUnsupported
	}
	return c.Config.ReadFile(c.path(c.expand(name)), config.MaxFileSize)
}
