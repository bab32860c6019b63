package helm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
)

// RecordFormat is the version of what helmbot stores with a revision. docs/formats.md describes it.
const RecordFormat = 1

const (
	// recordFile is the record's place among the stored chart's files. Templates never see it there,
	// a rollback restores it, and an upgrade by another tool drops it.
	recordFile = ".helmbot/record.json"
	// exactFile has the write-only values that are not UTF-8, which Helm's JSON cannot hold as they are.
	exactFile = ".helmbot/exact.json"
	// summaryAnnotation repeats the summary where a metadata list finds it. Any other tool that
	// writes the revision drops it.
	summaryAnnotation = "helmbot.dev/summary"

	// Labels outlive an upgrade by another tool, so they are the revision's own only if
	// labelRevision is its number.
	labelFormat   = "helmbot.dev/format"
	labelRevision = "helmbot.dev/revision"
	labelDigest   = "helmbot.dev/digest"
	labelOwner    = "helmbot.dev/owner"
	labelHold     = "helmbot.dev/hold"
)

// ChartInfo identifies a chart's content.
type ChartInfo struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Digest     string `json:"digest"`
}

// Owner is the config file that manages a release.
type Owner struct {
	// Repository is empty if it is not known.
	Repository string `json:"repository"`
	// RepositoryID is GitHub's, which outlives a rename. It is zero if it is not known.
	RepositoryID int64  `json:"repositoryID,omitempty"`
	Config       string `json:"config"`
}

// Is reports whether two owners are the same config file.
func (o Owner) Is(other Owner) bool {
	return o.Config == other.Config && (o.Repository == other.Repository || (o.RepositoryID != 0 && o.RepositoryID == other.RepositoryID))
}

// Label is the owner in a form that fits a label.
func (o Owner) Label() string { return digest(o.Repository + "\n" + o.Config) }

// Digests are a release's input digest and its parts, which say what changed.
type Digests struct {
	Input   string `json:"input"`
	Chart   string `json:"chart"`
	Values  string `json:"values"`
	Secrets string `json:"secrets"`
	Options string `json:"options"`
}

// Summary is the part of a record that answers "is this release unchanged?". No secret affects it.
type Summary struct {
	Format int `json:"format"`
	// Revision is the one that was made from these inputs. A rollback copies it unchanged.
	Revision int       `json:"revision"`
	Digests  Digests   `json:"digests"`
	Owner    Owner     `json:"owner"`
	Cluster  string    `json:"cluster"`
	Commit   string    `json:"commit,omitempty"`
	PR       int       `json:"pr,omitempty"`
	Chart    ChartInfo `json:"chart"`
	// References holds what each fromReleases path resolved to, and WriteOnly each write-only path's secret's name.
	References map[string]string `json:"references,omitempty"`
	WriteOnly  map[string]string `json:"writeOnly,omitempty"`
	// Inputs are the job's inputs that the release used, and Namespace the labels and annotations that createNamespace set.
	Inputs        map[string]RecordedInput     `json:"inputs,omitempty"`
	Namespace     map[string]map[string]string `json:"namespace,omitempty"`
	FirstDeployed time.Time                    `json:"firstDeployed"`
	LastDeployed  time.Time                    `json:"lastDeployed"`
}

// RecordedInput is an input's value, and the commit whose job gave it.
type RecordedInput struct {
	Value  string `json:"value"`
	Commit string `json:"commit,omitempty"`
}

// Record is what helmbot stores with each revision. It lets a later plan see the revision as it would
// be had it been deployed with stand-ins, when nobody knows the secrets of that time any more.
type Record struct {
	Summary
	// Plain has the digests of the stored documents that no secret affects. All others are private.
	Plain []string `json:"plain"`
	// StandIns are the rest of the documents, rendered from stand-ins.
	StandIns []StandIn `json:"standIns,omitempty"`
	// Notes are rendered from stand-ins, and masked.
	Notes string `json:"notes,omitempty"`
	// Lookups has the resource version of each object of which a template was given hidden text.
	Lookups map[string]string `json:"lookups,omitempty"`
	// CRDs has an entry for each CRD that the crds directories keep in the cluster: a digest of its
	// fields if this release wrote them, and otherwise nothing. It is nil in the earliest records.
	CRDs map[string]string `json:"crds,omitzero"`
}

// StandIn is an object rendered from stand-ins.
type StandIn struct {
	Object map[string]any `json:"object"`
	Masks  diff.Masks     `json:"masks,omitempty"`
	Hook   bool           `json:"hook,omitempty"`
}

// readRecord returns nil for a revision that has no record.
func readRecord(rel *release.Release) (*Record, error) {
	for _, f := range rel.Chart.Files {
		if f != nil && f.Name == recordFile {
			record := &Record{}
			if err := checkFormat(f.Data); err != nil {
				return nil, err
			}
			if utiljson.Unmarshal(f.Data, record) != nil {
				return nil, fmt.Errorf("helmbot's record is %w", errCorrupt)
			}
			return record, nil
		}
	}
	return nil, nil
}

func checkFormat(data []byte) error {
	var header struct{ Format int }
	if json.Unmarshal(data, &header) == nil && header.Format > RecordFormat {
		return fmt.Errorf("it was written by a newer helmbot (record format %d); upgrade this one", header.Format)
	}
	return nil
}

// writeRecord gives a release a copy of its chart that holds the record, and the labels that go with it.
func writeRecord(rel *release.Release, record *Record, hold int) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	stored := *rel.Chart
	stored.Files = []*chart.File{{Name: recordFile, Data: data}}
	if exact := notUTF8(rel.Config, record); len(exact) > 0 {
		data, _ := json.Marshal(exact) // strings and bytes
		stored.Files = append(stored.Files, &chart.File{Name: exactFile, Data: data})
	}
	for _, f := range rel.Chart.Files {
		if f != nil && f.Name != recordFile {
			stored.Files = append(stored.Files, f)
		}
	}
	rel.Chart = &stored
	labels := withHold(rel.Labels, hold)
	labels[labelFormat] = strconv.Itoa(RecordFormat)
	labels[labelRevision] = strconv.Itoa(record.Revision)
	labels[labelDigest] = record.Digests.Input
	labels[labelOwner] = record.Owner.Label()
	rel.Labels = labels
	return nil
}

func withHold(labels map[string]string, pr int) map[string]string {
	labels = customLabels(labels)
	delete(labels, labelHold)
	if pr != 0 {
		labels[labelHold] = strconv.Itoa(pr)
	}
	return labels
}

func notUTF8(values map[string]any, record *Record) map[string][]byte {
	exact := map[string][]byte{}
	for path := range record.WriteOnly {
		parsed, err := config.ParsePath(path)
		if err != nil {
			continue
		}
		value, _ := parsed.Get(values)
		if text, _ := value.(string); !utf8.ValidString(text) {
			exact[path] = []byte(text)
		}
	}
	return exact
}

// exactValues returns a revision's values as they were given to its templates.
func exactValues(rel *release.Release) map[string]any {
	i := slices.IndexFunc(rel.Chart.Files, func(f *chart.File) bool { return f != nil && f.Name == exactFile })
	var exact map[string][]byte
	if i < 0 || json.Unmarshal(rel.Chart.Files[i].Data, &exact) != nil {
		return rel.Config
	}
	values := config.CloneValues(rel.Config)
	for text, value := range exact {
		if path, err := config.ParsePath(text); err == nil {
			path.Set(values, string(value))
		}
	}
	return values
}
