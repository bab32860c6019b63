package transition

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
)

// merge returns a live object as an upgrade must leave it: the fields that the chart sets are those of
// a fresh install, the fields that only the deployed manifests set are gone, and what others have
// written beside them is still there. It changes none of its arguments.
//
// managedFields are the live object's. They tell what others have written from the server's defaults.
func merge(r kube.Resource, deployed []map[string]any, wanted, live map[string]any, managedFields []map[string]any) map[string]any {
	root := place{schema: schemaOf(r), live: live}
	for _, old := range deployed {
		root.deployed = append(root.deployed, r.Settable(old))
	}
	for _, entry := range managedFields {
		if entry["manager"] != kube.FieldManager && entry["subresource"] != "status" {
			root.others = append(root.others, kube.Map(entry, "fieldsV1"))
		}
	}
	return root.fields(r.Settable(wanted), live)
}

// respelt has, by the API version of a manifest, the fields that another version of its kind keeps elsewhere.
var respelt = map[string]map[string][]string{
	"autoscaling/v1": {"spec.targetCPUUtilizationPercentage": {"spec.metrics"}},
	"autoscaling/v2": {
		"spec.metrics":  {"spec.targetCPUUtilizationPercentage", `metadata.annotations.autoscaling\.alpha\.kubernetes\.io/metrics`},
		"spec.behavior": {`metadata.annotations.autoscaling\.alpha\.kubernetes\.io/behavior`},
	},
}

// withRespelt adds to the deployed manifests one that sets their fields where the live object's version has them.
func withRespelt(deployed []map[string]any, live map[string]any) []map[string]any {
	var paths []config.Path
	for _, old := range deployed {
		for field, places := range respelt[kube.Text(old, "apiVersion")] {
			if value, _ := config.MustPath(field).Get(old); value != nil {
				for _, text := range places {
					paths = append(paths, config.MustPath(text))
				}
			}
		}
	}
	if converted := takeFrom(map[string]any{}, live, paths); len(converted) > 0 {
		return append(slices.Clip(deployed), converted)
	}
	return deployed
}

// place is one field of an object, with all that a merge knows of it but its wanted value.
type place struct {
	key    string
	schema schema
	live   any
	// deployed has the field's value in each deployed manifest that sets it.
	deployed []any
	// others has the field's entry in the managed fields of each other writer that has set it, or something in it.
	others []map[string]any
}

func (p place) child(key string) place {
	live, _ := p.live.(map[string]any)
	child := place{key: key, schema: p.schema.field(key), live: live[key]}
	for _, old := range p.deployed {
		fields, _ := old.(map[string]any)
		if value, set := fields[key]; set && !p.unsets(key, value) {
			child.deployed = append(child.deployed, value)
		}
	}
	for _, owned := range p.others {
		if entry, ok := owned["f:"+key].(map[string]any); ok {
			child.others = append(child.others, entry)
		}
	}
	return child
}

// unsets reports whether a value is a null that the server reads as if the key were absent.
func (p place) unsets(key string, value any) bool {
	return value == nil && p.schema.is(reflect.Struct) && p.schema.field(key).typ != nil
}

func (p place) merge(wanted any) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		if live, ok := p.live.(map[string]any); ok {
			return p.fields(wanted, live)
		}
	case []any:
		if live, ok := p.live.([]any); ok {
			return p.items(wanted, live)
		}
	case nil:
		return p.null()
	default:
		if p.schema.isQuantity() && diff.IsCanonicalQuantity(p.live, wanted) {
			return p.live
		}
	}
	return wanted
}

// null returns what a null in a map of strings, or in a custom resource, comes to.
func (p place) null() any {
	switch {
	case p.schema.is(reflect.String), p.schema.is(reflect.Slice):
		return "" // as on a create
	case len(p.deployed) > 0 && p.deployed[len(p.deployed)-1] == nil:
		return p.live // the chart leaves it blank, for a default or an operator to fill
	}
	rest, _ := p.drop()
	return rest
}

func (p place) fields(wanted, live map[string]any) map[string]any {
	out := make(map[string]any, len(live))
	sets := func(key string) bool {
		value, set := wanted[key]
		return set && !p.unsets(key, value)
	}
	for key, value := range live {
		if sets(key) {
			continue
		}
		if child := p.child(key); len(child.deployed) == 0 {
			out[key] = value
		} else if rest, left := child.drop(); left {
			out[key] = rest
		}
	}
	for key, value := range wanted {
		child := p.child(key)
		if _, stored := live[key]; sets(key) && (stored || !p.omits(child.schema, value)) {
			out[key] = child.merge(value)
		}
	}
	p.dropRivals(out, wanted, live)
	return out
}

// omits reports whether the server would not store a value, so that sending it changes nothing.
func (p place) omits(field schema, value any) bool {
	if inner, isMap := value.(map[string]any); isMap {
		return len(inner) == 0 && field.is(reflect.Map)
	}
	return p.schema.is(reflect.Struct) && field.typ != nil && !field.pointer && diff.IsZero(value)
}

// indivisible matches the blocks that mean nothing in part. They go whole, with what others wrote in them.
var indivisible = regexp.MustCompile(`^(?:conversion|webhook|clientConfig|\w+Probe|lifecycle|postStart|preStop|valueFrom|rollingUpdate)$`)

// drop returns what is left of a field that the chart no longer sets: what others wrote in it.
func (p place) drop() (rest any, left bool) {
	switch live := p.live.(type) {
	case map[string]any:
		if p.schema.hasRequired() || indivisible.MatchString(p.key) {
			return nil, false
		}
		fields := map[string]any{}
		for key, value := range live {
			child := p.child(key)
			if len(child.deployed) > 0 {
				if inner, left := child.drop(); left {
					fields[key] = inner
				}
			} else if len(child.others) > 0 || p.schema.is(reflect.Map) { // else it is a default
				fields[key] = value
			}
		}
		if len(fields) > 0 {
			return fields, true
		}
	case []any:
		if items := p.items(nil, live); len(items) > 0 {
			return items, true
		}
	}
	return nil, false
}

// alternatives lists, by Go type, the fields of which the server accepts only one. nil means all but the name.
var alternatives = map[string][]string{
	"EnvVar":                  {"value", "valueFrom"},
	"EnvVarSource":            nil,
	"Volume":                  nil,
	"Probe":                   {"exec", "httpGet", "tcpSocket", "grpc"},
	"LifecycleHandler":        {"exec", "httpGet", "tcpSocket", "sleep"},
	"PodDisruptionBudgetSpec": {"minAvailable", "maxUnavailable"},
}

// dropRivals removes the live fields that cannot stand beside those that the chart sets, whoever wrote them.
func (p place) dropRivals(out, wanted, live map[string]any) {
	group, hasAlternatives := alternatives[p.schema.name()]
	rival := func(key string) bool { return slices.Contains(group, key) || (group == nil && key != "name") }
	switch {
	case hasAlternatives:
		chosen := slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(key string) bool { return rival(key) && wanted[key] != nil })
		maps.DeleteFunc(out, func(key string, _ any) bool { return chosen && rival(key) && wanted[key] == nil })
	case strings.HasSuffix(p.schema.name(), "Strategy") && out["type"] != live["type"]:
		maps.DeleteFunc(out, func(key string, _ any) bool { return wanted[key] == nil })
	case p.schema.name() == "PodSpec" && out["serviceAccountName"] != live["serviceAccountName"] && wanted["serviceAccount"] == nil:
		delete(out, "serviceAccount") // the server would copy this old spelling back
	}
}
