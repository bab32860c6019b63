package transition

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/kube"
)

// lostDefinitions lists what a live CRD offers or accepts, and a wanted one does not.
func lostDefinitions(live, wanted map[string]any) []string {
	var lost []string
	next, offered := versionSchemas(wanted), endpoints(wanted)
	for name, schema := range versionSchemas(live) {
		if _, stays := next[name]; stays {
			lost = lostValues(lostFields(lost, "", schema, next[name]), "", schema, next[name])
		} else {
			lost = append(lost, "version "+name)
		}
	}
	for _, endpoint := range endpoints(live) {
		if !slices.Contains(offered, endpoint) {
			lost = append(lost, endpoint)
		}
	}
	if dropsConversion(live, wanted) {
		lost = append(lost, "the conversion webhook")
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}

// endpoints names the versions that a CRD serves, and their subresources.
func endpoints(crd map[string]any) []string {
	var all []string
	for _, v := range kube.Maps(crd, "spec", "versions") {
		if v["served"] != true {
			continue
		}
		all = append(all, "version "+kube.Text(v, "name"))
		for name, settings := range kube.Map(v, "subresources") {
			if settings != nil {
				all = append(all, "subresource "+kube.Text(v, "name")+"/"+name)
			}
		}
	}
	return all
}

func hasConversion(crd map[string]any) bool {
	return kube.Text(crd, "spec", "conversion", "strategy") == "Webhook"
}

// dropsConversion reports whether writing a CRD takes the live one's conversion webhook away.
func dropsConversion(live, wanted map[string]any) bool {
	replaced := kube.Map(presumedManifest(live), "spec", "conversion") != nil || kube.Map(wanted, "spec", "conversion") != nil
	return hasConversion(live) && !hasConversion(wanted) && replaced
}

// lostValues appends the fields of both schemas for which the next one may refuse a value that is valid now.
func lostValues(lost []string, path string, schema, next map[string]any) []string {
	if narrows(schema, next) {
		lost = append(lost, "some values of "+cmp.Or(path, "the object"))
	}
	for _, key := range texts(next, "required") {
		if !slices.Contains(texts(schema, "required"), key) {
			lost = append(lost, "the option to omit "+fieldPath(path, key))
		}
	}
	nextInner := subschemas(next)
	for key, inner := range subschemas(schema) {
		if nextInner[key] != nil {
			lost = lostValues(lost, fieldPath(path, key), inner, nextInner[key])
		}
	}
	return lost
}

// bounds has the keywords that limit a value, with 1 for an upper limit and -1 for a lower one.
var bounds = map[string]float64{
	"maximum": 1, "maxLength": 1, "maxItems": 1, "maxProperties": 1,
	"minimum": -1, "minLength": -1, "minItems": -1, "minProperties": -1,
}

func bound(schema map[string]any, keyword string) (limit float64, set bool) {
	limit, err := strconv.ParseFloat(fmt.Sprint(schema[keyword]), 64)
	return limit, err == nil
}

// narrows reports whether the next schema of one field is stricter in any way.
func narrows(schema, next map[string]any) bool {
	for keyword, direction := range bounds {
		was, had := bound(schema, keyword)
		if limit, has := bound(next, keyword); has && (!had || direction*limit < direction*was) {
			return true
		}
	}
	exceeds := func(these, those []string) bool {
		return slices.ContainsFunc(these, func(one string) bool { return !slices.Contains(those, one) })
	}
	values, nextValues := texts(schema, "enum"), texts(next, "enum")
	was, kind := kube.Text(schema, "type"), kube.Text(next, "type")
	retyped := kind != "" && kind != was && (was != "integer" || kind != "number")
	return retyped || exceeds(rules(next), rules(schema)) || (len(nextValues) > 0 && (len(values) == 0 || exceeds(values, nextValues)))
}

// rules returns the conditions of a field that cannot be ranked, so that any new one counts as stricter.
func rules(schema map[string]any) []string {
	var all []string
	if pattern := kube.Text(schema, "pattern"); pattern != "" {
		all = append(all, "pattern "+pattern)
	}
	for _, validation := range kube.Maps(schema, "x-kubernetes-validations") {
		all = append(all, "rule "+kube.Text(validation, "rule"))
	}
	return all
}

func texts(schema map[string]any, keyword string) []string {
	items, _ := schema[keyword].([]any)
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = fmt.Sprint(item)
	}
	return all
}

// definitionDigest identifies all of a CRD that lostDefinitions compares, whatever its descriptions and the server's defaults.
func definitionDigest(crd map[string]any) string {
	all := append(endpoints(crd), fmt.Sprint("conversion ", hasConversion(crd)))
	var add func(path string, schema map[string]any)
	add = func(path string, schema map[string]any) {
		all = append(all, fmt.Sprintf("%s %s %t %q %q %q", path, kube.Text(schema, "type"), keepsUnknown(schema),
			texts(schema, "enum"), texts(schema, "required"), rules(schema)))
		for keyword := range bounds {
			if limit, set := bound(schema, keyword); set {
				all = append(all, fmt.Sprintf("%s %s %g", path, keyword, limit))
			}
		}
		for key, inner := range subschemas(schema) {
			add(path+"."+key, inner)
		}
	}
	for name, schema := range versionSchemas(crd) {
		add(name, schema)
	}
	slices.Sort(all)
	return digest.Of(all)
}
