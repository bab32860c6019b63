package plan

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
)

// Step is one object to write or remove. A plan takes steps as dry runs, and an apply takes the same
// steps for real.
type Step struct {
	kube.Object
	// Label is the object's public name, "Kind/name".
	Label string
	// Sensitive is set if the object holds a secret, or did: what the server says of it is then not public.
	Sensitive bool

	public diff.Manifest
	// old is the object in the deployed revisions, if they have it.
	old map[string]any
	// shared is set for an object of a crds directory, which belongs to no release.
	shared bool
	// live is the object as Read found it, if read is set.
	live map[string]any
	read bool
}

// Read returns the step with the live object at hand, so that Take's first try needs no read.
func (s Step) Read(ctx context.Context, cluster *kube.Cluster) Step {
	var err error
	s.live, err = cluster.Live(ctx, s.Object)
	s.read = err == nil
	return s
}

// New reports whether no deployed revision has the object.
func (s Step) New() bool { return s.old == nil }

// after returns the step that writes the object over what past left.
func (s Step) after(past *pastObject) Step {
	if past != nil && !past.virtual {
		s.old, s.Sensitive = past.Content, s.Sensitive || past.Sensitive
	}
	return s
}

// Finding returns a finding about the object.
func (s Step) Finding(code, format string, args ...any) Finding {
	return Finding{Code: code, Object: s.Label, Message: s.Label + ": " + fmt.Sprintf(format, args...)}
}

// Write returns the request for the step, or Findings if the live object is not the release's to change.
func (s Step) Write(r *config.Release, live map[string]any) (kube.Write, error) {
	w := kube.Write{Wanted: s.Object, Old: s.old, Live: live}
	if s.shared {
		if r.CRDs != config.CRDsUpgrade && live != nil {
			w.Wanted.Content = map[string]any{} // nothing to change
		} else if s.IsCRD() { // there is no old manifest to say which names were dropped
			w.Old = map[string]any{"spec": map[string]any{"names": map[string]any{"shortNames": true, "categories": true}}}
		}
		return w, nil
	}
	if err := s.checkOwner(r, live); err != nil {
		return w, err
	}
	w.Wanted.Content, w.Replace = helm.Own(s.Content, r.Namespace, r.Name), r.Force
	if live != nil {
		w.Wanted.Content = keepIgnored(r, s.ID, w.Wanted.Content, live)
	}
	return w, nil
}

func (s Step) checkOwner(r *config.Release, live map[string]any) error {
	namespace, name := helm.OwnerOf(live)
	switch {
	case live == nil, r.TakeOwnership, namespace == r.Namespace && name == r.Name:
		return nil
	case name != "":
		return Findings{s.Finding("ownership", "it belongs to release %s/%s; remove it from that release, or set takeOwnership: true", namespace, name)}
	case s.old != nil, r.CreateNamespace && s.Is("Namespace") && s.Name == r.Namespace:
		return nil
	}
	return Findings{s.Finding("ownership", "it exists and belongs to no Helm release; delete it, or set takeOwnership: true to adopt it")}
}

// Take reads the live object and sends the step's request, again while that fails for a passing
// reason. It reports whether the request was a create.
func (s Step) Take(ctx context.Context, cluster *kube.Cluster, r *config.Release) (answer kube.Answer, created bool, err error) {
	send := func() error {
		if !s.read {
			if s.live, err = cluster.Live(ctx, s.Object); err != nil {
				return err
			}
		}
		s.read = false
		write, err := s.Write(r, s.live)
		if err != nil {
			return err
		}
		created = created || s.live == nil
		answer, err = cluster.Send(ctx, write)
		return err
	}
	if err = kube.Retry(ctx, send); apierrors.IsAlreadyExists(err) { // made by another since it was read
		created = false
		err = kube.Retry(ctx, send)
	}
	return answer, created, err
}

// Explain turns the error of a request that carried real values into findings. Of a sensitive object
// they give field and reason, never the server's text.
func (s Step) Explain(err error) Findings {
	if findings, ok := errors.AsType[Findings](err); ok || err == nil {
		return findings
	}
	var findings Findings
	for _, refusal := range kube.Explain(err) {
		findings = append(findings, s.explain(s.bare(refusal)))
	}
	return slices.Compact(findings)
}

// Dropped returns a finding for each field that the server says it does not know, and so left out.
func (s Step) Dropped(r *config.Release, answer kube.Answer) Findings {
	var findings Findings
	for _, refusal := range refusalsOf(answer, nil) {
		if !isWarning(refusal, r.DisableValidation) {
			findings = append(findings, s.explain(s.bare(refusal)))
		}
	}
	return findings
}

func (s Step) bare(r kube.Refusal) kube.Refusal {
	if s.Sensitive {
		r.Detail, r.Field = "", knownPart(r.Field, s.public.Object)
	}
	return r
}

func (s Step) explain(r kube.Refusal) Finding {
	f := s.Finding(r.Code, "%s", r.Text())
	if f.Field = r.Field; r.Field != "" {
		f.Message = s.Label + ": " + r.Field + ": " + r.Text()
	}
	return f
}

// knownPart cuts a field's path before the first key that the public object lacks: it may be a secret.
func knownPart(field string, public map[string]any) string {
	keys := map[string]bool{}
	var collect func(v any)
	collect = func(v any) {
		fields, _ := v.(map[string]any)
		for key, value := range fields {
			keys[key] = true
			collect(value)
		}
		list, _ := v.([]any)
		for _, item := range list {
			collect(item)
		}
	}
	collect(public)
	for _, at := range fieldPart.FindAllStringIndex(field, -1) {
		part := field[at[0]:at[1]]
		if key := strings.Trim(strings.TrimPrefix(part, "."), "[]"); !keys[key] && !listIndex.MatchString(part) {
			return field[:at[0]]
		}
	}
	return field
}

var (
	fieldPart = regexp.MustCompile(`\[[^\]]*\]?|\.?[^.\[]+`)
	listIndex = regexp.MustCompile(`^\[\d{1,3}\]$`)
)

// Verdict is what becomes of an object that its release no longer wants.
type Verdict struct {
	// Action is empty if the object is gone already.
	Action ObjectAction
	Note   string
}

// Removal decides about an object that the release no longer wants. It returns Findings, with the
// verdict, for one whose data would be lost unasked.
func (s Step) Removal(r *config.Release, live map[string]any) (Verdict, error) {
	namespace, name := helm.OwnerOf(live)
	switch {
	case live == nil:
		return Verdict{}, nil
	case helm.Kept(live) || helm.Kept(s.Content):
		return Verdict{Keep, "its helm.sh/resource-policy is keep"}, nil
	case name != "" && (namespace != r.Namespace || name != r.Name):
		return Verdict{Keep, "it now belongs to release " + namespace + "/" + name}, nil
	case name == "" && kube.Text(live, "metadata", "annotations", "meta.helm.sh/release-name") == "":
		return Verdict{Keep, "it does not carry the release's ownership annotations"}, nil
	}
	return Verdict{Action: Delete}, s.protect(r, "deleting it").Err()
}

func (s Step) protect(r *config.Release, deletion string) Findings {
	if !s.HoldsData() || slices.Contains(r.AllowDelete, s.String()) {
		return nil
	}
	return Findings{s.Finding("protected", "%s would destroy its data; to allow that, list %s under allowDelete", deletion, s.Label)}
}
