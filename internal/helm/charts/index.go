package charts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/repo"
)

const maxIndexSize = 256 << 20

// A listing is one version of a chart in a repository's index.
type listing struct {
	Version string   `yaml:"version" json:"version"`
	URLs    []string `yaml:"urls" json:"urls"`
	Digest  string   `yaml:"digest" json:"digest"`
}

// An index is a repository's index.yaml. Parsing a large one takes seconds, so where it has the layout
// that YAML writers produce, only the listings that a run uses are parsed.
type index struct {
	// outline is nil for any other layout.
	outline map[string][]excerpt
	parsed  func() (map[string][]listing, error)
}

func newIndex(data []byte) *index {
	return &index{outline: outline(data), parsed: sync.OnceValues(func() (map[string][]listing, error) {
		var document struct {
			Entries map[string][]listing `yaml:"entries" json:"entries"`
		}
		unmarshal := yaml.Unmarshal
		if json.Valid(data) {
			unmarshal = json.Unmarshal
		}
		if err := unmarshal(data, &document); err != nil || document.Entries == nil {
			// The parser's message would quote from whatever the address serves.
			return nil, errors.New("index.yaml is not a chart repository's index")
		}
		return document.Entries, nil
	})}
}

func (x *index) find(req request) (listing, error) {
	if found, ok := x.findInOutline(req); ok {
		return found, nil
	}
	entries, err := x.parsed()
	if err != nil {
		return listing{}, err
	}
	var usable []listing
	var versions []string
	for _, l := range entries[req.chart] {
		if len(l.URLs) > 0 {
			usable, versions = append(usable, l), append(versions, l.Version)
		}
	}
	if len(usable) == 0 {
		return listing{}, errors.New("the repository's index has no such chart")
	}
	i, err := req.pick(versions)
	if err != nil {
		return listing{}, err
	}
	return usable[i], nil
}

// findInOutline gives no answer where it has any doubt, and leaves every refusal to the full parser.
func (x *index) findInOutline(req request) (listing, bool) {
	excerpts := x.outline[req.chart]
	versions := make([]string, len(excerpts))
	for i, e := range excerpts {
		if versions[i] = e.version; e.version == "" {
			return listing{}, false
		}
	}
	i, err := req.pick(versions)
	var found []listing
	if err != nil || yaml.Unmarshal(excerpts[i].text, &found) != nil || len(found) != 1 {
		return listing{}, false
	}
	return found[0], found[0].Version == versions[i] && len(found[0].URLs) > 0
}

// An excerpt is the text of one listing, and its version if that is written simply.
type excerpt struct {
	version string
	text    []byte
}

// outline cuts an index into listings by indentation alone:
//
//	entries:
//	  name:
//	  - key: value
//	    version: 1.2.3
func outline(data []byte) map[string][]excerpt {
	_, rest, _ := bytes.Cut(data, []byte("\nentries:\n"))
	charts := map[string][]excerpt{}
	var name string
	var current *excerpt
	nameIndent, itemIndent := -1, -1
	var start, end int
	for line := range bytes.Lines(rest) {
		end += len(line)
		text := bytes.TrimLeft(line, " ")
		indent := len(line) - len(text)
		text = bytes.TrimSpace(text)
		item, isItem := bytes.CutPrefix(text, []byte("- "))
		switch {
		case len(text) == 0 || text[0] == '#':
		case indent == 0:
			return charts
		case isItem && name != "" && (current == nil || indent == itemIndent):
			charts[name] = append(charts[name], excerpt{version: versionIn(item)})
			current, itemIndent, start = &charts[name][len(charts[name])-1], indent, end-len(line)
		case nameIndent < 0 || indent == nameIndent:
			key, _, _ := bytes.Cut(text, []byte(":"))
			name, nameIndent, current = string(key), indent, nil
		case current == nil || indent <= itemIndent:
			return nil
		case indent == itemIndent+2 && current.version == "":
			current.version = versionIn(text)
		}
		if current != nil {
			current.text = rest[start:end]
		}
	}
	return charts
}

func versionIn(line []byte) string {
	value, ok := bytes.CutPrefix(line, []byte("version: "))
	if value = bytes.Trim(value, `"'`); !ok || bytes.ContainsAny(value, ` &*!|>\"'`) {
		return ""
	}
	return string(value)
}

// lookUp finds a chart in its repository's index.
func (f *fetcher) lookUp(ctx context.Context, req request) (listing, error) {
	address, err := repo.ResolveReferenceURL(req.repository, "index.yaml")
	if err != nil {
		return listing{}, withoutURL(err)
	}
	x, err := f.indexes.Get(ctx, address, func() (*index, error) {
		data, err := f.revalidate(ctx, req.repository, address, indexFile)
		return newIndex(data), err
	})
	if err != nil {
		return listing{}, err
	}
	return x.find(req)
}

// Search returns the URLs of the repositories, the config's and Helm's, whose index lists a version
// of a chart. It passes over those that cannot be read.
func (l *Loader) Search(ctx context.Context, chart, version string) []string {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	logins, _ := l.fetcher.logins()
	var found []string
	for _, known := range logins {
		if strings.HasPrefix(known.URL, ociScheme) || slices.Contains(found, known.URL) {
			continue
		}
		if _, err := l.fetcher.lookUp(ctx, request{repository: known.URL, chart: chart, version: version}); err == nil {
			found = append(found, known.URL)
		}
	}
	return found
}

func (f *fetcher) fromIndex(ctx context.Context, req request) (*download, error) {
	found, err := f.lookUp(ctx, req)
	if err != nil {
		return nil, err
	}
	address, err := repo.ResolveReferenceURL(req.repository, found.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("the index gives version %s an invalid URL: %w", found.Version, withoutURL(err))
	}
	var got *download
	if strings.HasPrefix(address, ociScheme) {
		got, err = f.pull(ctx, request{chart: address, version: found.Version})
	} else {
		got, err = f.archive(ctx, req.repository, address, found.sum())
	}
	if err != nil {
		return nil, err
	}
	got.version = found.Version
	return got, nil
}

// sum returns the archive's SHA-256, if the listing gives it.
func (l listing) sum() string {
	if sum := strings.ToLower(strings.TrimPrefix(l.Digest, "sha256:")); isSHA256(sum) {
		return sum
	}
	return ""
}
