package helm

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Status is the state of a revision.
type Status string

// The states that helmbot tells apart.
const (
	StatusDeployed     = Status(release.StatusDeployed)
	StatusSuperseded   = Status(release.StatusSuperseded)
	StatusFailed       = Status(release.StatusFailed)
	StatusUninstalled  = Status(release.StatusUninstalled)
	StatusUninstalling = Status(release.StatusUninstalling)
)

// Underway reports whether an operation began the revision and has not finished it.
func (s Status) Underway() bool { return release.Status(s).IsPending() || s == StatusUninstalling }

// Succeeded reports whether the revision was once deployed in full.
func (s Status) Succeeded() bool { return s == StatusDeployed || s == StatusSuperseded }

// Head is what a metadata list tells of a revision.
type Head struct {
	Namespace, Name string
	Revision        int
	Status          Status
	// Own is set if helmbot made the revision from a config; Touched, if helmbot was the last to write it.
	Own, Touched bool
	// Digest, Owner and HeldBy are those of helmbot's revision, which a later one by another tool inherits.
	Digest, Owner string
	HeldBy        int
	// Summary is set if Touched and the revision has a record.
	Summary *Summary
	// Stored is when the revision was begun, in Unix seconds on the API server's clock.
	Stored int64

	version string // the stored object's, which changes with every write
}

// ByPerson reports whether a revision is someone's own doing. One that they have given back with
// `helmbot unlock`, or that helmbot left unfinished, is not.
func (h Head) ByPerson() bool {
	return h.Revision != 0 && !h.Own && (h.Status.Succeeded() || !h.Touched)
}

func headOf(meta metav1.ObjectMeta) Head {
	h := Head{
		Stored:    meta.CreationTimestamp.Unix(),
		Namespace: meta.Namespace, Name: meta.Labels["name"], Status: Status(meta.Labels["status"]),
		Own:    meta.Labels[labelRevision] == meta.Labels["version"],
		Digest: meta.Labels[labelDigest], Owner: meta.Labels[labelOwner], version: meta.ResourceVersion,
	}
	h.Revision, _ = strconv.Atoi(meta.Labels["version"]) // zero for what is no release
	h.HeldBy, _ = strconv.Atoi(meta.Labels[labelHold])
	var summary string
	if summary, h.Touched = meta.Annotations[summaryAnnotation]; h.Touched {
		if json.Unmarshal([]byte(summary), &h.Summary) != nil || h.Summary != nil && h.Summary.Format > RecordFormat {
			h.Summary = nil // loading the revision says what is wrong
		}
	}
	return h
}

// History is a release's revisions, oldest first.
type History []Head

// Latest returns the last revision; its Revision is zero if there is none.
func (h History) Latest() Head {
	if len(h) == 0 {
		return Head{}
	}
	return h[len(h)-1]
}

// Installed reports whether the release exists, in whatever state.
func (h History) Installed() bool { return len(h) > 0 && h.Latest().Status != StatusUninstalled }

// Present returns the revisions whose objects may be in the cluster: the last that succeeded, and all
// that were begun after it.
func (h History) Present() History {
	for i, head := range slices.Backward(h) {
		if head.Status == StatusUninstalled {
			return h[i+1:]
		}
		if head.Status.Succeeded() {
			return h[i:]
		}
	}
	return h
}

// NeverSucceeded reports whether every revision since the release was first installed is unfinished.
// It is false if earlier revisions may have been pruned.
func (h History) NeverSucceeded() bool {
	present := h.Present()
	if len(present) == 0 {
		return false
	}
	afterUninstall := len(present) < len(h)
	return !present[0].Status.Succeeded() && (present[0].Revision == 1 || afterUninstall)
}

// Same reports whether no revision was added or changed between two readings of a history.
func (h History) Same(other History) bool {
	return slices.EqualFunc(h, other, func(a, b Head) bool { return a.version == b.version })
}

// Load returns the whole revisions.
func (h History) Load(load func(Head) (*Revision, error)) ([]*Revision, error) {
	revisions := make([]*Revision, len(h))
	for i, head := range h {
		var err error
		if revisions[i], err = load(head); err != nil {
			return nil, err
		}
	}
	return revisions, nil
}

// Revision is a stored revision, whole.
type Revision struct {
	Head
	Chart                       ChartInfo
	FirstDeployed, LastDeployed time.Time
	Values                      secret.Sealed[map[string]any]
	// Record is nil if another tool made the revision.
	Record *Record

	release *release.Release
}

func newRevision(head Head, rel *release.Release) (*Revision, error) {
	if rel.Info == nil || rel.Chart == nil || rel.Chart.Metadata == nil {
		return nil, errCorrupt
	}
	record, err := readRecord(rel)
	if err != nil {
		return nil, err
	}
	meta := rel.Chart.Metadata
	r := &Revision{
		Head: head, Values: secret.Seal(exactValues(rel)), Record: record, release: rel,
		Chart:         ChartInfo{Name: meta.Name, Version: meta.Version, AppVersion: meta.AppVersion},
		FirstDeployed: wholeSeconds(rel.Info.FirstDeployed.Time), LastDeployed: wholeSeconds(rel.Info.LastDeployed.Time),
	}
	if record != nil {
		r.Chart = record.Chart
	}
	return r, nil
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// Documents returns the revision's objects, then its hooks.
func (r *Revision) Documents(p *Parser) (secret.Sealed[[]Document], error) {
	docs, err := p.Manifest("", r.release.Manifest)
	for _, hook := range r.release.Hooks {
		found, hookErr := p.Manifest(hook.Path, hook.Manifest)
		err = cmp.Or(err, hookErr)
		for _, doc := range found {
			doc.Hook = &Hook{stored: hook}
			docs = append(docs, doc)
		}
	}
	if err != nil { // it can quote the manifest
		return secret.Sealed[[]Document]{}, result.Errorf(result.CodeError, "the manifest of revision %d is %v", r.Revision, errCorrupt)
	}
	return secret.Seal(docs), nil
}

// Stamp tells the revision from every other of its release, also from one of the same number before an uninstall.
func (r *Revision) Stamp() string {
	return fmt.Sprint(r.Revision, r.release.Info.LastDeployed.UnixNano())
}

var errCorrupt = errors.New("not readable")

// maxStoredSize is the most that a Secret or a ConfigMap holds.
const maxStoredSize = 1 << 20

// encode is Helm's storage format. Helm always compresses as hard as it can, which takes much of an
// upgrade's time; this does so only when it must.
func encode(rel *release.Release) ([]byte, error) {
	data, err := json.Marshal(rel)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	for _, level := range []int{gzip.BestSpeed, gzip.BestCompression} {
		packed.Reset()
		w, _ := gzip.NewWriterLevel(&packed, level) // the levels are valid
		_, _ = w.Write(data)                        // a buffer takes all
		_ = w.Close()
		if base64.StdEncoding.EncodedLen(packed.Len()) <= maxStoredSize {
			break
		}
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), nil
}

func decode(stored []byte) (*release.Release, error) {
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, errCorrupt
	}
	data, err := io.ReadAll(r)
	rel := &release.Release{}
	if err != nil || json.Unmarshal(data, rel) != nil {
		return nil, errCorrupt
	}
	return rel, nil
}

func customLabels(labels map[string]string) map[string]string {
	custom := map[string]string{}
	maps.Copy(custom, labels)
	for _, name := range driver.GetSystemLabels() {
		delete(custom, name)
	}
	return custom
}

// CheckSize returns a public error that names the largest parts, if the revision would be too large to store.
func (r *Rendering) CheckSize(record *Record) error {
	sizes := map[string]int{"the rendered manifest": len(r.Manifest)}
	total := 2*len(r.Manifest) + len(r.chart.Schema)
	for _, f := range slices.Concat(r.chart.Files, r.chart.Templates) {
		sizes[f.Name] = len(f.Data)
		total += len(f.Data)
	}
	for _, hook := range r.hooks {
		total += 2 * len(hook.Manifest)
	}
	if values, err := json.Marshal(r.values); err == nil {
		sizes["the values"] = len(values)
		total += len(values)
	}
	if total < maxStoredSize/2 {
		return nil
	}
	rel := &release.Release{Chart: r.chart, Config: r.values, Manifest: r.Manifest, Hooks: r.hooks, Info: &release.Info{Notes: r.Notes}}
	if err := writeRecord(rel, record, 0); err != nil {
		return err
	}
	if stored, err := encode(rel); err != nil || len(stored) <= maxStoredSize {
		return err
	}
	return result.Errorf(result.CodeTooLarge, "the release record would be larger than the 1 MiB that Kubernetes stores; the largest parts are %s. "+
		"List the files that no template needs in .helmignore", largest(sizes, r.chart))
}

// largest gives sizes for files only: those of the manifest and the values depend on secrets.
func largest(sizes map[string]int, c *chart.Chart) string {
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], strings.Compare(a, b)) })
	names = names[:min(3, len(names))]
	for i, name := range names {
		if slices.ContainsFunc(slices.Concat(c.Files, c.Templates), func(f *chart.File) bool { return f.Name == name }) {
			names[i] = fmt.Sprintf("%s (%d KiB)", name, sizes[name]>>10)
		}
	}
	return strings.Join(names, ", ")
}
