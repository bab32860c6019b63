package rbac

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
)

// Needs is all that one cluster's releases touch.
type Needs struct {
	Releases []Release
	Objects  []Object
	// Reads are what the charts look up, and what helmbot consults about their objects.
	Reads []Resource
	// MissingNamespaces are to hold a Role, and do not exist. Each has the release whose chart renders it, or nil.
	MissingNamespaces map[string]*Release
	// Warnings say where the above is a guess.
	Warnings []string
}

// Release is where a release keeps its state.
type Release struct {
	Namespace, Name string
	// Records is "secrets" or "configmaps".
	Records string
	// LabelsNamespace is true if createNamespace gives the namespace labels or annotations.
	LabelsNamespace bool
}

// Object is an object that a release writes, hooks and CRDs included.
type Object struct {
	Resource
	// Replaced is true under force, which updates where others patch.
	Replaced bool
	// Rules and Aggregates are a role's, Binds is a binding's, and Defines a CRD's.
	Rules      []rbacv1.PolicyRule
	Aggregates bool
	Binds      rbacv1.RoleRef
	Defines    Resource
}

// Survey renders releases, all on one cluster, as that cluster would have them. It reads from the cluster only
// its version, its kinds and which namespaces exist.
func Survey(ctx context.Context, planner *plan.Planner, releases []*config.Release) (Needs, error) {
	settings := planner.Config.Clusters[releases[0].Cluster]
	cluster, err := kube.Connect(planner.Kubeconfig, settings)
	if err != nil {
		return Needs{}, err
	}
	catalog, err := cluster.Catalog(ctx)
	if err != nil {
		return Needs{}, err
	}
	s := &survey{Needs: Needs{MissingNamespaces: map[string]*Release{}}, renderedBy: map[string]*Release{}}
	documents, err := s.render(ctx, planner, releases, catalog)
	if err != nil {
		return Needs{}, err
	}
	loader := charts.NewLoader(planner.Config, planner.Secrets, planner.CacheDir)
	for i, r := range releases {
		release := Release{
			Namespace: r.Namespace, Name: r.Name, Records: settings.Driver + "s",
			LabelsNamespace: len(r.NamespaceMetadata.Labels)+len(r.NamespaceMetadata.Annotations) > 0,
		}
		s.Releases = append(s.Releases, release)
		for _, doc := range documents[i] {
			if err := s.addObject(&release, r.Force, doc.Content); err != nil {
				return Needs{}, fmt.Errorf("%s: %s: %w", r.Key(), doc.Source, err)
			}
		}
		// A chart that does not load has been reported by the render.
		if chart, err := loader.Load(ctx, r, charts.Pin{}); err == nil {
			s.addLookups(r, chart.TemplateText())
		}
	}
	for _, name := range grantsFor(Apply, s.Needs).namespaces() {
		if name == clusterWide {
			continue
		}
		// Whoever may not ask is left to find out from kubectl.
		if _, err := cluster.Typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			s.MissingNamespaces[name] = s.renderedBy[name]
		}
	}
	return s.Needs, nil
}

type survey struct {
	Needs
	// catalog has the cluster's kinds, and those that the releases' CRDs will add.
	catalog *kube.Catalog
	// renderedBy has the release of each Namespace object.
	renderedBy map[string]*Release
}

func (s *survey) warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !slices.Contains(s.Warnings, message) {
		s.Warnings = append(s.Warnings, message)
	}
}

// render returns each release's documents: those of its install, and those of an install and an upgrade once the CRDs of all
// releases are there. Charts leave out kinds that a cluster lacks, and some hooks unless they are upgraded.
func (s *survey) render(ctx context.Context, planner *plan.Planner, releases []*config.Release, catalog *kube.Catalog) ([][]helm.Document, error) {
	documents, _ := s.renderFor(ctx, planner, releases, catalog, false) // A release may need another's CRDs to render.
	var crds []kube.Object
	for _, doc := range slices.Concat(documents...) {
		kind := kindOf(doc.Content)
		if id := (kube.ID{Group: kind.Group, Kind: kind.Kind}); id.IsCRD() {
			crds = append(crds, kube.Object{ID: id, Content: doc.Content})
		}
	}
	s.catalog = catalog.With(crds)
	later, err := s.renderFor(ctx, planner, releases, s.catalog, false)
	upgraded, _ := s.renderFor(ctx, planner, releases, s.catalog, true) // Some charts refuse an upgrade whose lookups find nothing.
	for i := range documents {
		documents[i] = slices.Concat(documents[i], later[i], upgraded[i])
	}
	return documents, err
}

// renderFor returns the documents of those releases that render, even with an error.
func (s *survey) renderFor(ctx context.Context, planner *plan.Planner, releases []*config.Release, catalog *kube.Catalog, upgrade bool) ([][]helm.Document, error) {
	// An uninstall needs the same roles as the install did.
	present := make([]*config.Release, len(releases))
	for i, r := range releases {
		present[i] = new(*r)
		present[i].State = config.StatePresent
	}
	options := plan.TemplateOptions{KubeVersion: catalog.Version.GitVersion, APIVersions: catalog.APIVersions, IncludeCRDs: true, Upgrade: upgrade}
	rendered, manifests := planner.Template(ctx, present, options)
	documents := make([][]helm.Document, len(releases))
	var errs []error
	for i, r := range rendered.Releases {
		var err error
		switch {
		case len(r.Errors) == 0:
			documents[i], err = new(helm.Parser).Manifest("", manifests[i])
		case releases[i].State == config.StateAbsent && !upgrade:
			s.warn("%s is absent and does not render, so the roles may not cover its uninstall", r.Key())
		default:
			err = fmt.Errorf("%s: %s", r.Key(), r.Errors[0].Message)
		}
		errs = append(errs, err)
		documents[i] = slices.DeleteFunc(documents[i], func(doc helm.Document) bool { return !written(releases[i], doc) })
	}
	return documents, errors.Join(errs...)
}

// written reports whether helmbot ever sends a rendered document to the cluster.
func written(r *config.Release, doc helm.Document) bool {
	if strings.Contains(doc.Source, "/crds/") && !strings.Contains(doc.Source, "/templates/") {
		return r.CRDs != config.CRDsSkip
	}
	hook, _ := helm.ReadHook(doc) // the render has read it before
	if hook == nil {
		return true
	}
	runs := func(event string) bool { return !strings.HasPrefix(event, "test") }
	return !r.DisableHooks && slices.ContainsFunc(hook.Events(), runs)
}

func kindOf(content map[string]any) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(kube.Text(content, "apiVersion"), kube.Text(content, "kind"))
}

// resource returns a kind's name in RBAC, in a namespace if it is of a kind that has one.
func (s *survey) resource(kind schema.GroupVersionKind, namespace string) (Resource, bool) {
	served := s.catalog.Versions(kind.GroupKind())
	if len(served) == 0 {
		guess, _ := meta.UnsafeGuessKindToResource(kind)
		return Resource{namespace, kind.Group, guess.Resource}, false
	}
	if !served[0].Namespaced {
		namespace = clusterWide
	}
	return Resource{namespace, kind.Group, served[0].Plural}, true
}

func (s *survey) addObject(release *Release, force bool, content map[string]any) error {
	kind := kindOf(content)
	resource, known := s.resource(kind, cmp.Or(kube.Text(content, "metadata", "namespace"), release.Namespace))
	if !known {
		s.warn("neither the cluster nor a chart defines %s; it is taken to be the namespaced resource %s", kind.GroupKind(), resource.Plural)
	}
	o := Object{Resource: resource, Replaced: force}
	switch {
	case kind.Group == rbacv1.GroupName:
		var fields struct {
			Rules           []rbacv1.PolicyRule     `json:"rules"`
			AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
			RoleRef         rbacv1.RoleRef          `json:"roleRef"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &fields); err != nil {
			return err
		}
		o.Rules = fields.Rules
		o.Aggregates = fields.AggregationRule != nil
		o.Binds = fields.RoleRef
	case o.Plural == "customresourcedefinitions":
		o.Defines = Resource{clusterWide, kube.Text(content, "spec", "group"), kube.Text(content, "spec", "names", "plural")}
	case o.Namespace == clusterWide && !(kube.ID{Group: kind.Group, Kind: kind.Kind}).BuiltIn():
		// An operator can have made it the owner of claims anywhere, which would go with it.
		s.Reads = append(s.Reads, Resource{clusterWide, "", "persistentvolumeclaims"}, Resource{clusterWide, "", "persistentvolumes"},
			Resource{clusterWide, "", "namespaces"}, Resource{clusterWide, "apiextensions.k8s.io", "customresourcedefinitions"})
	case o.Group == "" && o.Plural == "namespaces":
		s.renderedBy[kube.Text(content, "metadata", "name")] = release
	}
	s.Objects = append(s.Objects, o)
	return nil
}

// lookupCall matches a call of lookup whose kind is written out, and its namespace if that is too.
var lookupCall = regexp.MustCompile(`\blookup\s+"([^"]+)"\s+"(\w+)"\s+("[^"]*")?`)

// addLookups adds what a chart's templates can read. Without a cluster behind it a render finds nothing, and so
// may not reach every call. The text is searched instead.
func (s *survey) addLookups(r *config.Release, templates string) {
	for _, call := range lookupCall.FindAllStringSubmatch(templates, -1) {
		namespace := r.Namespace
		if call[3] != "" {
			namespace = strings.Trim(call[3], `"`)
		}
		// A kind that the cluster lacks is never asked for.
		if resource, known := s.resource(schema.FromAPIVersionAndKind(call[1], call[2]), namespace); known {
			s.Reads = append(s.Reads, resource)
		}
	}
	for _, lookup := range r.Lookups {
		if resource, known := s.resource(schema.GroupVersionKind{Kind: lookup.Kind}, lookup.Namespace); known {
			s.Reads = append(s.Reads, resource)
		}
	}
}
