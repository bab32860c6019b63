// Package adopt writes a first helmbot.yaml and workflow: from a repository's charts, from running
// releases or from a helmfile. It keeps what looks like a credential out of everything that it writes.
package adopt

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/secret"
)

// Outcome is what a command did. It holds no secret value.
type Outcome struct {
	// Written lists files, from the repository's root.
	Written []string `json:"written"`
	// Added lists releases, as namespace/name, after their cluster if it has a name.
	Added   []string `json:"added"`
	Secrets []Secret `json:"secrets"`
	// Notes are what is left for a person to do or to check.
	Notes []string `json:"notes"`
}

// Secret is a value that the config now takes from the job's secrets.
type Secret struct {
	Name string `json:"name"`
	// Source says where the value is now: as a command that prints it, if Command is set.
	Source  string `json:"source"`
	Command bool   `json:"command"`
	// Cluster is the one whose job needs the secret. It is empty for one that every job needs.
	Cluster string `json:"cluster,omitempty"`
	// Environment is that job's GitHub environment, in the workflow that Init writes.
	Environment string `json:"environment,omitempty"`
}

// Draft collects additions to a config. Nothing is written before Save.
type Draft struct {
	// Config is the config before the additions; it is empty if there is no file yet.
	Config *config.Config

	text         []byte
	clusters     map[string]cluster
	clusterOrder []string
	repositories map[string]repository
	renderers    map[string]postRenderer
	releases     []*release
	files        map[string][]byte
	outcome      Outcome
	// sopsFiles holds the repository's SOPS files by their MAC, once one is looked for.
	sopsFiles map[string]string
}

// Open starts a draft for the config at file, which need not exist.
func Open(file string) (*Draft, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	root, err := config.FindRoot(file)
	if err != nil {
		return nil, err
	}
	d := &Draft{
		clusters: map[string]cluster{}, repositories: map[string]repository{},
		renderers: map[string]postRenderer{}, files: map[string][]byte{},
	}
	if d.text, err = os.ReadFile(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	d.Config, err = config.Parse(root, file, d.text)
	return d, err
}

func (d *Draft) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.outcome.Notes, note) {
		d.outcome.Notes = append(d.outcome.Notes, note)
	}
}

func (r *release) key() config.Key {
	return config.Key{Cluster: r.Cluster, Namespace: r.Namespace, Name: r.Name}
}

// has reports whether a release is declared already, and notes it if so.
func (d *Draft) has(key config.Key) bool {
	found := d.Config.Release(key) != nil || slices.ContainsFunc(d.releases, func(r *release) bool { return r.key() == key })
	if found {
		d.note("%s/%s: already in %s, and left as it is", key.Namespace, key.Name, d.Config.Path)
	} else if slices.ContainsFunc(d.Config.Releases, func(r *config.Release) bool { return r.Name == key.Name && r.Cluster != key.Cluster }) {
		d.note("entries that %s had before were left as they are; clusters that are imported in one run share an entry", d.Config.Path)
	}
	return found
}

// onlyCluster returns the cluster of a release that names none, or "" if it must name one.
func (d *Draft) onlyCluster() string {
	if names := slices.Collect(maps.Keys(d.Config.Clusters)); len(names) == 1 {
		return names[0]
	}
	var file struct{ Defaults struct{ Cluster string } }
	_ = yaml.Unmarshal(d.text, &file) // Open has parsed it.
	return file.Defaults.Cluster
}

// impliedCluster is onlyCluster once the additions are made.
func (d *Draft) impliedCluster() string {
	if len(d.clusters) > 0 {
		return ""
	}
	return d.onlyCluster()
}

// addCluster declares a cluster, after those that were declared before.
func (d *Draft) addCluster(name, context string) {
	if _, added := d.clusters[name]; !added {
		d.clusters[name], d.clusterOrder = cluster{context}, append(d.clusterOrder, name)
	}
}

// relative turns a path from the repository's root into one from the config, as a chart's is written.
func (d *Draft) relative(name string) string {
	rel, _ := filepath.Rel(path.Dir(d.Config.Path), name) // Both are inside the root.
	if rel = filepath.ToSlash(rel); rel != "." && !strings.HasPrefix(rel, "..") {
		return "./" + rel
	}
	return rel
}

func (d *Draft) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(d.Config.Root, name))
	return err == nil || d.files[name] != nil
}

// unique returns the first of base, base<separator>2 and so on that is not taken.
func unique(base, separator string, taken func(string) bool) string {
	name := base
	for i := 2; taken(name); i++ {
		name = fmt.Sprint(base, separator, i)
	}
	return name
}

// addValuesFile adds a file of values for a release, unless the same is added already, and returns its path from the config.
func (d *Draft) addValuesFile(release string, values *yaml.Node) (string, error) {
	data, err := marshal(values)
	if err != nil {
		return "", fmt.Errorf("write the values of %s: %w", release, err)
	}
	name := unique("values/"+release, "-", func(name string) bool {
		name = d.Config.FromRoot(name + ".yaml")
		return d.exists(name) && !bytes.Equal(d.files[name], data)
	}) + ".yaml"
	d.files[d.Config.FromRoot(name)] = data
	return name, nil
}

// secretName makes a name that both GitHub and the config accept.
func secretName(words ...string) string {
	name := strings.ToUpper(strings.Join(splitWords(strings.Join(words, " ")), "_"))
	if name == "" || name[0] <= '9' || strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, secret.Prefix) {
		return "HELM_" + name
	}
	return name
}

// addSecret names a new secret after the given words. Clusters can have secrets of one name, as each has its own job.
func (d *Draft) addSecret(secret Secret, words ...string) string {
	secret.Name = unique(secretName(words...), "_", func(name string) bool {
		return slices.Contains(d.Config.SecretNames(secret.Cluster), name) || slices.ContainsFunc(d.outcome.Secrets, func(s Secret) bool {
			return s.Name == name && (s.Cluster == secret.Cluster || s.Cluster == "" || secret.Cluster == "")
		})
	})
	d.outcome.Secrets = append(d.outcome.Secrets, secret)
	return secret.Name
}

func (d *Draft) addWriteOnly(r *release, at config.Path, example string, secret Secret) {
	if r.WriteOnly == nil {
		r.WriteOnly = map[string]writeOnly{}
	}
	if _, added := r.WriteOnly[at.String()]; !added {
		secret.Cluster = r.Cluster
		r.WriteOnly[at.String()] = writeOnly{d.addSecret(secret, r.Name, at.String()), example}
	}
}

// Save writes the additions, if they give a valid config. It changes no file but the config.
func (d *Draft) Save() (*Outcome, error) {
	if len(d.releases) == 0 {
		return &d.outcome, nil
	}
	text, err := d.render()
	if err != nil {
		return nil, err
	}
	if d.Config, err = config.Parse(d.Config.Root, d.Config.Path, text); err != nil {
		return nil, fmt.Errorf("nothing was written, because the config would not be valid: %w", err)
	}
	for _, r := range d.releases {
		d.outcome.Added = append(d.outcome.Added, strings.TrimPrefix(r.key().String(), config.DefaultCluster+"/"))
	}
	for i, secret := range d.outcome.Secrets {
		if secret.Cluster != "" {
			d.outcome.Secrets[i].Environment = DeployEnvironment(d.Config, secret.Cluster)
		}
	}
	d.files[d.Config.Path] = text
	d.noteMissingSecrets()
	return &d.outcome, d.flush()
}

// flush writes the pending files, through no symlink that leaves the repository.
func (d *Draft) flush() error {
	root, err := os.OpenRoot(d.Config.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, d.files[name], 0o644); err != nil {
			return err
		}
		d.outcome.Written = append(d.outcome.Written, name)
	}
	clear(d.files)
	return nil
}

// slug makes a name of lowercase letters, digits and dashes.
func slug(text string) string {
	return strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(text), "-"), "-")
}
