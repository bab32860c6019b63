package charts

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
)

// Limits on one chart directory or archive, with the archives inside it unpacked.
const (
	maxChartSize = 100 << 20
	maxFiles     = 20_000
	maxDepth     = 16
)

type file = loader.BufferedFile

// A unit is one chart as it is stored, before its dependencies are resolved. It does not change.
type unit struct {
	// dir is the chart's directory from the repository's root, or empty inside an archive.
	dir string
	// files leaves out those of the subcharts, and is sorted.
	files    []*file
	vendored []*unit
	meta     *chart.Metadata
	lock     chart.Lock
	sum      string
	// parse returns Helm's form of files.
	parse func() (*chart.Chart, error)
}

// A budget counts what one chart has taken of the limits.
type budget struct{ bytes, files int64 }

func (b *budget) spend(size int64) error {
	b.bytes += size
	if b.files++; b.files > maxFiles || b.bytes > maxChartSize {
		return errTooLarge
	}
	return nil
}

var errTooLarge = fmt.Errorf("the chart is larger than the limit of %d MiB or %d files", maxChartSize>>20, maxFiles)

func (b *budget) unpack(archive []byte, depth int) (*unit, error) {
	// Helm counts the bytes of files, but not the tar headers, and gzip can shrink those a thousandfold.
	if len(archive) > maxChartSize/1000 {
		if stream, err := gzip.NewReader(bytes.NewReader(archive)); err == nil {
			if _, err := io.CopyN(io.Discard, stream, maxChartSize+1); err == nil {
				return nil, errTooLarge
			}
		}
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("not a usable chart archive: %w", err)
	}
	for _, f := range files {
		if err := b.spend(int64(len(f.Data))); err != nil {
			return nil, err
		}
	}
	return b.newUnit("", files, depth)
}

// newUnit divides files between a chart and the subcharts under charts/, by Helm's rules.
func (b *budget) newUnit(dir string, files []*file, depth int) (*unit, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("subcharts are nested more than %d deep", maxDepth)
	}
	u := &unit{dir: dir}
	subcharts := map[string][]*file{}
	slices.SortStableFunc(files, func(a, b *file) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range files {
		rest, under := strings.CutPrefix(f.Name, "charts/")
		name, inner, _ := strings.Cut(rest, "/")
		switch {
		case !under || path.Ext(rest) == ".prov":
			u.files = append(u.files, f)
		case name[0] != '_' && name[0] != '.':
			subcharts[name] = append(subcharts[name], &file{Name: inner, Data: f.Data})
		}
	}
	if err := u.describe(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(subcharts)) {
		var sub *unit
		var err error
		switch files := subcharts[name]; {
		case path.Ext(name) == ".tgz":
			sub, err = b.unpack(files[0].Data, depth+1)
		case dir == "":
			sub, err = b.newUnit("", files, depth+1)
		default:
			sub, err = b.newUnit(path.Join(dir, "charts", name), files, depth+1)
		}
		if err != nil {
			return nil, fmt.Errorf("charts/%s: %w", name, err)
		}
		u.vendored = append(u.vendored, sub)
	}
	return u, nil
}

// describe reads what resolving dependencies needs, and leaves the costly values.yaml to parse.
func (u *unit) describe() error {
	hash := sha256.New()
	var described []*file
	for _, f := range u.files {
		switch f.Name {
		case "Chart.lock", "requirements.lock":
			// A lock holds a timestamp. What it says enters the digest as the versions that it selects.
			if err := u.checkAliases(f); err != nil {
				return err
			}
			if err := yaml.Unmarshal(f.Data, &u.lock); err != nil {
				return fmt.Errorf("cannot load %s: %w", f.Name, err)
			}
			continue
		case "Chart.yaml", "requirements.yaml":
			if err := u.checkAliases(f); err != nil {
				return err
			}
			described = append(described, f)
		}
		fmt.Fprintf(hash, "%d:%s%d:", len(f.Name), f.Name, len(f.Data))
		hash.Write(f.Data)
	}
	outline, err := loader.LoadFiles(described)
	if err != nil {
		return err
	}
	u.meta, u.sum = outline.Metadata, string(hash.Sum(nil))
	u.parse = sync.OnceValues(u.load)
	return nil
}

func (u *unit) load() (*chart.Chart, error) {
	values := u.file("values.yaml")
	if values != nil {
		if err := u.checkAliases(values); err != nil {
			return nil, err
		}
	}
	parsed, err := loader.LoadFiles(u.files)
	if err != nil && values != nil && u.dir != "" {
		// The same fault, with its file and line.
		if _, located := config.ParseValues(path.Join(u.dir, values.Name), values.Data); located != nil {
			return nil, located
		}
	}
	if err == nil && values != nil && hasLaterDocument(values.Data) {
		// Helm 3 has read the first document alone. Helm 4 merges them all.
		parsed.Values, err = config.ParseValues(path.Join(u.dir, values.Name), values.Data)
		err = u.located(err)
	}
	return parsed, err
}

// hasLaterDocument reports whether YAML has a document separator after anything but comments.
func hasLaterDocument(data []byte) bool {
	begun := false
	for line := range bytes.Lines(data) {
		if begun && bytes.HasPrefix(line, []byte("---")) {
			return true
		}
		line = bytes.TrimSpace(line)
		begun = begun || (len(line) > 0 && line[0] != '#')
	}
	return false
}

func (u *unit) file(name string) *file {
	if i := slices.IndexFunc(u.files, func(f *file) bool { return f.Name == name }); i >= 0 {
		return u.files[i]
	}
	return nil
}

// checkAliases spends a second parse only on a file that may have an anchor: an ampersand that
// starts a word.
func (u *unit) checkAliases(f *file) error {
	if !anchor().Match(f.Data) {
		return nil
	}
	return u.located(config.CheckAliases(path.Join(u.dir, f.Name), f.Data))
}

// located returns a config.Error about one of the chart's files as the caller should see it.
func (u *unit) located(err error) error {
	if err != nil && u.dir == "" {
		return errors.New(err.Error()) // The file is not in the repository, as a config.Error would claim.
	}
	return err
}

var anchor = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`&[\w\x00-]`) })

// digest hashes a list of strings so that no two lists run together.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
