package config

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"
)

// Values returns a release's valuesFiles, values and set, merged as Helm merges them. The map
// shares nothing with the config or with an earlier result. Unless the release comes from Bind, an
// input's expression stands in its place.
func (c *Config) Values(r *Release) (map[string]any, error) {
	values := map[string]any{}
	for i := range r.ValuesFiles {
		file, _, err := readValuesFile(c, r, i)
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

// readValuesFile reads one of a release's values files, and lists the inputs that it uses.
func readValuesFile(c *Config, r *Release, i int) (values map[string]any, inputs []string, err error) {
	file := r.ValuesFiles[i]
	name := c.FromRoot(file.Path)
	data, err := c.ReadFile(name, MaxFileSize)
	if file.Optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, r.Fault(item("valuesFiles", i), "values file %v", err)
	}
	if !file.Expand && !mayBeUnresolved().Match(data) {
		values, err = ParseValues(name, data)
		return values, nil, err
	}
	documents, err := parseValuesDocuments(name, data)
	if err != nil {
		return nil, nil, err
	}
	f := &faults{}
	if !file.Expand {
		for _, document := range documents {
			// Helm accepts a repeated key, so what the parser has against one is dropped.
			f.checkValuesFile(parser{name, &faults{}}.document(document))
		}
		if values, err = ParseValues(name, data); len(f.list) > 0 {
			return nil, nil, f.err()
		}
		return values, nil, err
	}
	e := &expander{scope: r.declared.scope, faults: f, budget: &budget{}, allowInputs: true}
	values = map[string]any{}
	for _, document := range documents {
		expanded := e.expand(parser{name, f}.document(document))
		f.checkValuesFile(expanded)
		own, _ := f.helmValue(expanded).(map[string]any)
		MergeValues(values, own)
		inputs = append(inputs, expanded.inputNames()...)
	}
	return values, inputs, f.err()
}

// Warnings returns what is suspect in a release's settings: an optional file that exists for none of
// the releases that share its entry, as when its path is misspelled.
func (c *Config) Warnings(r *Release) []*Error {
	var warnings []*Error
	for _, file := range r.optionalFiles() {
		exists := func(other optionalFile) bool {
			if other.entry != file.entry {
				return false
			}
			_, err := c.Resolve(c.FromRoot(other.path))
			return !errors.Is(err, fs.ErrNotExist)
		}
		has := func(other *Release) bool { return slices.ContainsFunc(other.optionalFiles(), exists) }
		used, _ := c.found.optionalFiles.Get(context.Background(), file.entry, func() (bool, error) { return slices.ContainsFunc(c.Releases, has), nil })
		if !used {
			warnings = append(warnings, &Error{file.entry.file, file.entry.line,
				file.entry.place() + ": this optional file exists for no release; for this one it would be " + c.FromRoot(file.path)})
		}
	}
	return warnings
}

type optionalFile struct {
	entry *origin
	path  string
}

func (r *Release) optionalFiles() (files []optionalFile) {
	for i, file := range r.ValuesFiles {
		if file.Optional {
			files = append(files, optionalFile{r.settings[item("valuesFiles", i)].origin, file.Path})
		}
	}
	for i, file := range r.SecretFiles {
		if file.Optional {
			files = append(files, optionalFile{r.settings[item("secretFiles", i)].origin, file.Path})
		}
	}
	return files
}

// ParseValues reads a values file with the parser that Helm uses, so numbers are float64 and
// yes, no, on and off are booleans. As in Helm 4, later documents are merged over earlier ones.
func ParseValues(file string, data []byte) (map[string]any, error) {
	documents, err := parseValuesDocuments(file, data)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	var values map[string]any
	if err := helmyaml.Unmarshal(data, &values); err != nil {
		return nil, syntaxError(file, err)
	}
	if len(documents) == 1 && values != nil {
		return values, nil
	}
	// Helm's parser reads only a text's first document, so the one under it hands them over one by one.
	values = map[string]any{}
	for decoder := yamlv2.NewDecoder(bytes.NewReader(data)); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, syntaxError(file, err)
		}
		var own map[string]any
		text, err := yamlv2.Marshal(document)
		if err == nil {
			err = helmyaml.Unmarshal(text, &own)
		}
		if err != nil {
			return nil, syntaxError(file, err)
		}
		MergeValues(values, own)
	}
}

// parseValuesDocuments returns the map in each document of a values file.
func parseValuesDocuments(file string, data []byte) ([]*yaml.Node, error) {
	documents, err := parseDocuments(file, data)
	for i, document := range documents {
		documents[i] = document.Content[0]
		if documents[i].Kind != yaml.MappingNode {
			return nil, &Error{file, documents[i].Line, "a values file holds a map of keys to values"}
		}
	}
	return documents, err
}

// marshal writes a node as a YAML document of its own.
func (f *faults) marshal(n *node) []byte {
	data, err := yaml.Marshal(n.toYAML())
	if err != nil {
		f.reject(n, "%v", err)
	}
	return data
}

// helmValue reads a node as Helm would read the same text in a values file.
func (f *faults) helmValue(n *node) any {
	var value any
	if err := helmyaml.Unmarshal(f.marshal(n), &value); err != nil {
		f.reject(n, "%s", syntaxError(n.file, err).Message)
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
