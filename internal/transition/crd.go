package transition

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/parallel"
	"github.com/OWNER/helmbot/internal/result"
)

// CRDSteps returns the steps for the documents of the crds directories.
func CRDSteps(catalog *kube.Catalog, namespace string, docs []helm.Document) []Step {
	var steps []Step
	for _, o := range Place(catalog, namespace, docs, nil) {
		if o.nth == 0 { // two subcharts can bring the same CRD, and Helm takes the first
			steps = append(steps, Step{Action: WriteCRD, Object: o})
		}
	}
	return steps
}

// Defines reports whether the object is the CRD of another's kind.
func (o Object) Defines(other Object) bool {
	return o.IsCRD() && kube.DefinesKind(o.sent().Content, other.ID)
}

// ServedBy reports whether a catalog has all that a CRD defines.
func (o Object) ServedBy(catalog *kube.Catalog) bool {
	return !slices.ContainsFunc(kube.Defines(o.sent()), func(r kube.Resource) bool {
		found, served := catalog.Find(r.GroupVersionKind)
		return !served || found.Planned
	})
}

// sharesCRD reports whether a step writes a CRD that carries no mark of its release, so that others may use and write it too.
func (s Step) sharesCRD() bool { return s.IsCRD() && s.Action != Write }

// whyLeft says why the object of a crds directory, or a CRD hook, is not written, or "" if it is.
func (c *Client) whyLeft(s Step, live map[string]any) string {
	r := c.Release
	if s.Action == WriteCRD && (r.CRDs == config.CRDsSkip || (r.CRDs == config.CRDsCreate && live != nil)) {
		return "crds is " + r.CRDs
	}
	if !s.sharesCRD() || live == nil || r.TakeOwnership {
		return ""
	}
	if lost := lostDefinitions(live, s.sent().Content); len(lost) > 0 && !c.From.wrote(s, live) {
		return "the chart's copy lacks " + result.Some(lost) + ", and this release did not write the one in the cluster. " +
			"Update the chart or, to write its copy all the same, set takeOwnership: true"
	}
	return ""
}

// wrote reports whether a live CRD is as this release defined it.
func (b *Baseline) wrote(s Step, live map[string]any) bool {
	digests := []string{definitionDigest(live)}
	if !dropsConversion(live, nil) { // an operator may have added its webhook
		digests = append(digests, definitionDigest(kube.With(live, nil, "spec", "conversion")))
	}
	same := func(crd map[string]any) bool { return slices.Contains(digests, definitionDigest(crd)) }
	if s.past != nil && same(s.past.sent().Content) {
		return true
	}
	if d := b.byReal[slot{ID: s.ID}]; d != nil { // it has moved from the templates
		return same(d.sent().Content)
	}
	return slices.ContainsFunc(b.revisions, func(revision *helm.Revision) bool {
		if revision.Record != nil && revision.Record.CRDs != nil {
			return slices.Contains(digests, revision.Record.CRDs[s.Name])
		}
		return slices.ContainsFunc(revision.CRDs(b.reader.Parser), func(doc helm.Document) bool {
			return kube.Text(doc.Content, "metadata", "name") == s.Name && same(doc.Content)
		})
	})
}

// CRDRecord returns the record's entry for the crds directories.
func (s *Sequence) CRDRecord() map[string]string {
	crds := map[string]string{}
	for _, step := range s.Steps {
		if step.Action != WriteCRD || !step.IsCRD() || s.Release.CRDs == config.CRDsSkip {
			continue
		}
		switch live := step.Forecast.Live.Reveal(); {
		case step.Forecast.Changes:
			crds[step.Name] = definitionDigest(step.Public.Object)
		case s.From.wrote(step, live):
			crds[step.Name] = definitionDigest(live)
		default:
			crds[step.Name] = ""
		}
	}
	return crds
}

// LacksCRD reports whether a CRD of the deployed revision's crds directories is gone from the cluster.
func (c *Client) LacksCRD(ctx context.Context) bool {
	revision := c.From.revisions[len(c.From.revisions)-1]
	var names []string
	if revision.Record != nil && revision.Record.CRDs != nil {
		names = slices.Collect(maps.Keys(revision.Record.CRDs))
	} else if c.Release.CRDs != config.CRDsSkip {
		for _, crd := range Definitions(c.Catalog, revision.CRDs(c.From.reader.Parser)) {
			names = append(names, crd.Name)
		}
	}
	resource := c.Catalog.Place(map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}, "").Resource
	return slices.Contains(parallel.Each(names, func(name string) bool {
		live, err := c.Cluster.Get(ctx, resource, "", name)
		return err == nil && (!live.Exists() || live.Terminating())
	}), true)
}

// presumedManifest stands in for the deployed manifest of a shared CRD, which no revision stores. It
// has the parts of the live spec that an earlier copy of the chart can have set, and that are no defaults.
func presumedManifest(live map[string]any) map[string]any {
	spec := kube.Map(live, "spec")
	presumed := map[string]any{
		"versions": spec["versions"],
		"names":    kube.With(kube.With(kube.Map(spec, "names"), nil, "listKind"), nil, "singular"),
	}
	byOthers := slices.ContainsFunc(kube.Maps(live, "metadata", "managedFields"), func(entry map[string]any) bool {
		return entry["manager"] != kube.FieldManager && kube.Map(entry, "fieldsV1", "f:spec", "f:conversion", "f:strategy") != nil
	})
	if kube.Text(spec, "conversion", "strategy") == "Webhook" && !byOthers {
		conversion := kube.With(kube.Map(spec, "conversion"), nil, "webhook", "clientConfig", "caBundle")
		presumed["conversion"] = kube.With(conversion, nil, "webhook", "clientConfig", "service", "port")
	}
	return map[string]any{"spec": presumed}
}

func versionSchemas(crd map[string]any) map[string]map[string]any {
	schemas := map[string]map[string]any{}
	for _, v := range kube.Maps(crd, "spec", "versions") {
		schemas[kube.Text(v, "name")] = kube.Map(v, "schema", "openAPIV3Schema")
	}
	return schemas
}

func storageVersion(crd map[string]any) (name string, schema map[string]any) {
	for _, v := range kube.Maps(crd, "spec", "versions") {
		if v["storage"] == true {
			return kube.Text(v, "name"), kube.Map(v, "schema", "openAPIV3Schema")
		}
	}
	return "", nil
}

func keepsUnknown(schema map[string]any) bool {
	return schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

// The keys under which subschemas has the schema of a list's items, and that of a map's values.
const (
	eachItem  = "[]"
	eachValue = "*"
)

func subschemas(schema map[string]any) map[string]map[string]any {
	found := map[string]map[string]any{}
	for key, inner := range kube.Map(schema, "properties") {
		found[key], _ = inner.(map[string]any)
	}
	for key, field := range map[string]string{eachItem: "items", eachValue: "additionalProperties"} {
		if inner := kube.Map(schema, field); inner != nil {
			found[key] = inner
		}
	}
	return found
}

// subschema returns the schema of a key, or nil. kept says whether the server stores the key at all.
func subschema(schema map[string]any, path, key string) (inner map[string]any, kept bool) {
	embedded := path == "" || schema["x-kubernetes-embedded-resource"] == true
	if embedded && slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
		return nil, true
	}
	if key == eachItem {
		inner = kube.Map(schema, "items")
	} else if inner = kube.Map(schema, "properties", key); inner == nil {
		inner = kube.Map(schema, "additionalProperties")
	}
	return inner, inner != nil || keepsUnknown(schema)
}

func fieldPath(path, key string) string {
	if key == eachItem {
		return path + key
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

// lostFields appends the fields that the server stores under one schema, and prunes under the next.
func lostFields(lost []string, path string, schema, next map[string]any) []string {
	if _, kept := subschema(next, path, eachValue); keepsUnknown(schema) && !kept {
		lost = append(lost, fieldPath(path, eachValue))
	}
	for key, inner := range subschemas(schema) {
		if nextInner, kept := subschema(next, path, key); !kept {
			lost = append(lost, fieldPath(path, key))
		} else if nextInner != nil {
			lost = lostFields(lost, fieldPath(path, key), inner, nextInner)
		}
	}
	return lost
}

// usedFields appends the fields of a stored value that the next schema prunes, unless they are as the
// chart or a default set them. A key that no schema names is data, and is written as "*".
func usedFields(used []string, path string, value, fromChart any, schema, next map[string]any) []string {
	visit := func(key string, inner, innerFromChart any) {
		old, _ := subschema(schema, path, key)
		nextInner, kept := subschema(next, path, key)
		if key != eachItem && kube.Map(schema, "properties", key) == nil && kube.Map(next, "properties", key) == nil {
			key = eachValue
		}
		if nextInner != nil {
			used = usedFields(used, fieldPath(path, key), inner, innerFromChart, old, nextInner)
		} else if !kept && inner != nil && !diff.Equal(inner, innerFromChart) && !diff.Equal(inner, old["default"]) {
			used = append(used, fieldPath(path, key))
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			// A controller writes the status again, in the form of its new version.
			if path != "" || key != "status" {
				visit(key, inner, fieldOf(fromChart, key))
			}
		}
	case []any:
		chartItems, _ := fromChart.([]any)
		for i, item := range value {
			var itemFromChart any
			if i < len(chartItems) {
				itemFromChart = chartItems[i]
			}
			visit(eachItem, item, itemFromChart)
		}
	}
	return used
}
