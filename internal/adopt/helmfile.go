package adopt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
)

const useBuild = "import the output of `helmfile build` instead"

// A helmfile is one YAML document of a helmfile. Each Other holds the keys that have no counterpart.
type helmfile struct {
	Defaults     helmfileOptions      `yaml:"helmDefaults"`
	Repositories []helmfileRepository `yaml:"repositories"`
	Releases     []helmfileRelease    `yaml:"releases"`
	CommonLabels map[string]string    `yaml:"commonLabels"`
	Namespace    string               `yaml:"namespace"`
	KubeContext  string               `yaml:"kubeContext"`
	// Filepath is set in the output of helmfile build.
	Filepath string               `yaml:"filepath"`
	Other    map[string]yaml.Node `yaml:",inline"`

	// dir is the absolute directory that the document's paths start from.
	dir string
}

type helmfileRepository struct {
	Name            string `yaml:"name"`
	URL             string `yaml:"url"`
	OCI             bool   `yaml:"oci"`
	Username        string `yaml:"username"`
	Password        string `yaml:"password"`
	CAFile          string `yaml:"caFile"`
	CertFile        string `yaml:"certFile"`
	KeyFile         string `yaml:"keyFile"`
	PassCredentials bool   `yaml:"passCredentials"`
	SkipTLSVerify   bool   `yaml:"skipTLSVerify"`
	PlainHTTP       bool   `yaml:"plainHttp"`

	Other map[string]yaml.Node `yaml:",inline"`
}

// helmfileSettings are the keys that helmDefaults and a release share.
type helmfileSettings struct {
	KubeContext       string   `yaml:"kubeContext"`
	Wait              *bool    `yaml:"wait"`
	WaitForJobs       *bool    `yaml:"waitForJobs"`
	Timeout           int      `yaml:"timeout"`
	Atomic            *bool    `yaml:"atomic"`
	CleanupOnFail     *bool    `yaml:"cleanupOnFail"`
	CreateNamespace   *bool    `yaml:"createNamespace"`
	HistoryMax        *int     `yaml:"historyMax"`
	Force             *bool    `yaml:"force"`
	TakeOwnership     *bool    `yaml:"takeOwnership"`
	DisableValidation *bool    `yaml:"disableOpenAPIValidation"`
	SkipCRDs          *bool    `yaml:"skipCRDs"`
	Devel             *bool    `yaml:"devel"`
	Verify            *bool    `yaml:"verify"`
	Keyring           string   `yaml:"keyring"`
	PostRenderer      string   `yaml:"postRenderer"`
	PostRendererArgs  []string `yaml:"postRendererArgs"`
}

type helmfileOptions struct {
	Settings helmfileSettings     `yaml:",inline"`
	Other    map[string]yaml.Node `yaml:",inline"`
}

type helmfileRelease struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace"`
	Chart       string            `yaml:"chart"`
	Version     string            `yaml:"version"`
	Description string            `yaml:"description"`
	Labels      map[string]string `yaml:"labels"`
	Needs       []string          `yaml:"needs"`
	Installed   *bool             `yaml:"installed"`
	Values      []yaml.Node       `yaml:"values"`
	Secrets     []yaml.Node       `yaml:"secrets"`
	Set         []helmfileSet     `yaml:"set"`
	SetString   []helmfileSet     `yaml:"setString"`
	Merges      []yaml.Node       `yaml:"strategicMergePatches"`
	JSONPatches []yaml.Node       `yaml:"jsonPatches"`

	Settings helmfileSettings     `yaml:",inline"`
	Other    map[string]yaml.Node `yaml:",inline"`
}

type helmfileSet struct {
	Name   string   `yaml:"name"`
	Value  string   `yaml:"value"`
	Values []string `yaml:"values"`
	File   string   `yaml:"file"`
}

// Helmfile is a plain helmfile, or the output of helmfile build.
type Helmfile struct {
	Data []byte
	// Dir is where relative paths start from, unless the output names its source.
	Dir string
	// Cluster is where its releases go. If it is empty, their kubeContext decides.
	Cluster string
}

// ImportHelmfiles adds the releases of helmfiles, usually one for each environment. It runs none of
// their templates and commands.
func (d *Draft) ImportHelmfiles(ctx context.Context, files []Helmfile, how Screening) error {
	s, err := newScreen(d, how)
	if err != nil {
		return err
	}
	for _, file := range files {
		documents, err := readHelmfile(file.Data, file.Dir)
		if err != nil {
			return err
		}
		for _, h := range documents {
			d.listDropped("helmfile", h.Other, h.Filepath != "")
			d.listDropped("helmDefaults", h.Defaults.Other, false)
			for _, from := range h.Releases {
				if err := (&converter{screen: s, file: h, from: from}).convert(ctx, file.Cluster); err != nil {
					return fmt.Errorf("release %s: %w", from.Name, err)
				}
			}
		}
	}
	linkNeeds(d)
	if len(d.releases) == 0 && len(d.outcome.Notes) == 0 {
		return errors.New("the helmfile lists no releases")
	}
	return ctx.Err()
}

// readHelmfile lets each document of a plain helmfile build on those before it, as helmfile does.
func readHelmfile(data []byte, dir string) ([]*helmfile, error) {
	var documents []*helmfile
	var layered helmfile
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		h := &helmfile{Defaults: helmfileOptions{Settings: layered.Defaults.Settings.clone()}, CommonLabels: maps.Clone(layered.CommonLabels)}
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err == nil {
			err = node.Decode(h)
		}
		if err != nil {
			return nil, unreadable(data, err)
		}
		h.Repositories = append(h.Repositories, layered.Repositories...)
		if h.dir = dir; filepath.IsAbs(h.Filepath) { // For a helmfile.d, the comment has the directory twice.
			h.dir = cmp.Or(existingDir(h.Filepath), dir)
		} else if h.Filepath != "" {
			h.dir = cmp.Or(sourceDir(&node), dir)
		} else {
			layered = *h
		}
		documents = append(documents, h)
	}
}

// unreadable gives the line but not the parser's message, which can quote a password.
func unreadable(data []byte, err error) error {
	where := "the helmfile"
	if line := linePattern().FindString(err.Error()); line != "" {
		where = line + " of the helmfile"
	}
	if bytes.Contains(data, []byte("{{")) {
		return fmt.Errorf("%s is a template, not plain YAML: %s", where, useBuild)
	}
	return fmt.Errorf("%s is not valid YAML, or does not have the type that helmfile expects", where)
}

var linePattern = pattern(`line \d+`)

// sourceDir reads the "# Source: /path/helmfile.yaml" that helmfile build puts above each document.
func sourceDir(document *yaml.Node) string {
	comments := document.HeadComment
	for n := document; len(n.Content) > 0; n = n.Content[0] {
		comments += "\n" + n.Content[0].HeadComment
	}
	_, source, _ := strings.Cut(comments, "Source: ")
	source, _, _ = strings.Cut(source, "\n")
	return existingDir(source)
}

// existingDir returns the directory of a file that exists, or "".
func existingDir(source string) string {
	if _, err := os.Stat(source); err != nil {
		return ""
	}
	return filepath.Dir(source)
}

// clone is needed because the decoder writes through pointers that are already set.
func (s helmfileSettings) clone() (copied helmfileSettings) {
	var node yaml.Node
	_ = node.Encode(s) // Plain fields always encode, and decode again.
	_ = node.Decode(&copied)
	return copied
}

// harmless lists the keys whose loss changes nothing that is deployed.
var harmless = []string{
	"apiVersion", "templates", "helmBinary", "kustomizeBinary", "renderedvalues", "missingFileHandler", "condition", "chartPath", "lockFilePath",
	"diffArgs", "skipDeps", "skipRefresh", "suppressDiff", "disableValidation", "disableValidationOnInstall", "tillerless", "tillerNamespace",
}

// evaluated lists the keys that only helmfile can work out, and has worked out in the output of its build.
var evaluated = []string{"bases", "helmfiles", "environments", "values", "inherit"}

func (d *Draft) listDropped(where string, other map[string]yaml.Node, built bool) {
	for _, key := range slices.Sorted(maps.Keys(other)) {
		value := other[key]
		empty := len(value.Content) == 0 && slices.Contains([]string{"", "false", "0", "null", "~"}, value.Value)
		switch {
		case empty, slices.Contains(harmless, key), value.Anchor != "" && where == "helmfile", built && slices.Contains(evaluated, key):
		case slices.Contains(evaluated, key):
			d.note("%s: %s was not evaluated; %s", where, key, useBuild)
		default:
			d.note("%s: %s was not carried over", where, key)
		}
	}
}

// linkNeeds rewrites helmfile's [context/][namespace/]name, and drops what names no remaining release.
func linkNeeds(d *Draft) {
	absent := map[config.Key]bool{}
	for _, r := range d.Config.Releases {
		absent[r.Key()] = r.State == config.StateAbsent
	}
	for _, r := range d.releases {
		absent[r.key()] = r.Options.State == config.StateAbsent
	}
	known := slices.SortedFunc(maps.Keys(absent), func(a, b config.Key) int { return strings.Compare(a.String(), b.String()) })
	for _, r := range d.releases {
		needs := r.Needs
		r.Needs = nil
		for _, need := range needs {
			switch target, found := needed(d, r, need, known); {
			case !found, absent[target] && !absent[r.key()]:
				d.note("%s: its need of %s was not carried over, as that release is not installed by this config", r.Name, need)
			case target.Cluster == r.Cluster:
				r.Needs = append(r.Needs, target.Namespace+"/"+target.Name)
			default:
				r.Needs = append(r.Needs, target.String())
			}
		}
	}
}

func needed(d *Draft, r *release, need string, known []config.Key) (config.Key, bool) {
	parts := strings.Split(need, "/")
	want := config.Key{Cluster: r.Cluster, Namespace: r.Namespace, Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		want.Namespace = cmp.Or(parts[len(parts)-2], "default")
	}
	if context := strings.Join(parts[:max(0, len(parts)-2)], "/"); context != "" && context != r.context {
		want.Cluster = d.clusterFor(context)
	}
	i := slices.Index(known, want)
	if i < 0 && len(parts) == 1 {
		i = slices.IndexFunc(known, func(other config.Key) bool { return other.Cluster == r.Cluster && other.Name == need })
	}
	if i < 0 || known[i] == r.key() {
		return config.Key{}, false
	}
	return known[i], true
}

// clusterFor returns the name of the cluster with a kubeconfig context, declared or not. It is empty if
// there is no context, and the config has several clusters to choose from.
func (d *Draft) clusterFor(context string) string {
	if context == "" {
		if _, declared := d.Config.Clusters[config.DefaultCluster]; declared {
			return cmp.Or(d.onlyCluster(), config.DefaultCluster)
		}
		return d.onlyCluster()
	}
	for _, name := range slices.Concat(d.Config.ClusterNames(), d.clusterOrder) {
		if d.contextOf(name) == context {
			return name
		}
	}
	// An EKS context is an ARN that ends in the cluster's name.
	return unique(cmp.Or(slug(context[strings.LastIndex(context, "/")+1:]), "cluster"), "-", d.hasCluster)
}

func (d *Draft) hasCluster(name string) bool {
	_, declared := d.Config.Clusters[name]
	return declared || slices.Contains(d.clusterOrder, name)
}

func (d *Draft) contextOf(name string) string {
	return cmp.Or(d.Config.Clusters[name].Context, d.clusters[name].Context)
}
