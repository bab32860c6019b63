package config

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Values of SetValue.Type.
const (
	setAuto    = "auto"
	setString  = "string"
	setLiteral = "literal"
	setJSON    = "json"
)

func (s *SetValue) decode(d *decoder, n *yaml.Node, place string) {
	var written struct {
		Name  string    `yaml:"name"`
		Value yaml.Node `yaml:"value"`
		Type  string    `yaml:"type"`
	}
	if !d.expect(n, yaml.MappingNode, place) {
		return
	}
	d.fields(n, reflect.ValueOf(&written).Elem(), place)
	s.Name, s.Type = written.Name, cmp.Or(written.Type, setAuto)
	if d.require(s.Name, place+".name") {
		d.valuePath(s.Name, place+".name")
	}
	d.oneOf(s.Type, place+".type", setAuto, setString, setLiteral, setJSON)

	switch value, at := &written.Value, place+".value"; {
	case !d.written(at):
		d.fail(at, "required; write null to remove a default")
	case isNull(value):
	case s.Type == setJSON && value.Kind == yaml.ScalarNode:
		if err := json.Unmarshal([]byte(value.Value), &s.Value); err != nil {
			d.fail(at, "invalid JSON: %v", err)
		}
	case value.Kind == yaml.ScalarNode && s.Type != setLiteral:
		s.Value = s.parse(value.Value)
	default:
		s.Value = s.convert(d, value, at)
	}
}

// convert gives the scalars in a list the entry's type, and reads maps as values.
func (s *SetValue) convert(d *decoder, n *yaml.Node, place string) any {
	switch n = follow(n); {
	case s.Type == setJSON || n.Kind == yaml.MappingNode || isNull(n):
		return d.helmValue(n, place)
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, element := range n.Content {
			list[i] = s.convert(d, element, place)
		}
		return list
	}
	return s.typed(n.Value)
}

// parse reads what follows the equals sign in --set: a backslash escapes, and {a,b} is a list.
// Where Helm would end the value at a comma and start another key, the comma is kept.
func (s *SetValue) parse(text string) any {
	if rest, isList := strings.CutPrefix(text, "{"); isList {
		var list []any
		for more := true; more; rest, more = strings.CutPrefix(rest, ",") {
			var element string
			element, rest = cutUnescaped(rest, ",}")
			list = append(list, s.typed(element))
		}
		if rest == "}" {
			return list
		}
	}
	unescaped, backslash := cutUnescaped(text, "")
	return s.typed(unescaped + backslash)
}

// typed follows Helm's rules: booleans, null and integers without a leading zero; the rest is text.
func (s *SetValue) typed(text string) any {
	if s.Type != setAuto {
		return text
	}
	switch strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && (text == "0" || text[0] != '0') {
		return number
	}
	return text
}
