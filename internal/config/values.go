package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"
)

// Values returns a release's valuesFiles, values and set, merged as Helm merges them. The map
// shares nothing with the config or with an earlier result.
func (c *Config) Values(r *Release) (map[string]any, error) {
	values := map[string]any{}
	for _, name := range r.ValuesFiles {
		data, err := c.ReadFile(c.FromRoot(name), MaxFileSize)
		if err != nil {
			return nil, &Error{c.Path, r.Line, fmt.Sprintf("values file %v", err)}
		}
		file, err := ParseValues(c.FromRoot(name), data)
		if err != nil {
			return nil, err
		}
		MergeValues(values, file)
	}
	MergeValues(values, r.Values)
	for _, set := range r.Set {
		MustPath(set.Name).Set(values, clone(set.Value))
	}
	return values, nil
}

// ParseValues reads a values file with the parser that Helm uses, so numbers are float64 and
// yes, no, on and off are booleans.
func ParseValues(file string, data []byte) (map[string]any, error) {
	document, err := parseYAML(file, data)
	if err != nil || document == nil {
		return nil, err
	}
	if document.Kind != yaml.MappingNode {
		return nil, &Error{file, document.Line, "a values file holds a map of keys to values"}
	}
	var values map[string]any
	if err := helmyaml.Unmarshal(data, &values); err != nil {
		return nil, syntaxError(file, err)
	}
	if values == nil {
		return nil, &Error{file, document.Line, "Helm reads only the first YAML document, which is empty; remove the extra ---"}
	}
	return values, nil
}

// helmValue reads a part of the config as Helm would read the same text in a values file.
func (d *decoder) helmValue(n *yaml.Node, place string) any {
	var value any
	if err := helmyaml.Unmarshal(d.text(n), &value); err != nil {
		d.fail(place, "%s", syntaxError(d.file, err).Message)
	}
	return value
}

// MergeValues copies from into values. Maps merge; everything else, null included, replaces.
func MergeValues(values, from map[string]any) {
	for key, value := range from {
		inner, isMap := value.(map[string]any)
		if existing, wasMap := values[key].(map[string]any); isMap && wasMap {
			MergeValues(existing, inner)
		} else {
			values[key] = clone(value)
		}
	}
}

// CloneValues returns a deep copy of values.
func CloneValues(values map[string]any) map[string]any {
	copied := make(map[string]any, len(values))
	for key, value := range values {
		copied[key] = clone(value)
	}
	return copied
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return CloneValues(value)
	case []any:
		copied := make([]any, len(value))
		for i, element := range value {
			copied[i] = clone(element)
		}
		return copied
	}
	return value
}
