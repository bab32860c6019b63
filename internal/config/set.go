package config

import (
	"cmp"
	"encoding/json"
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

func (s *SetValue) decode(d *decoder, n *node, place string) {
	var written struct {
		Name  string `yaml:"name"`
		Value *node  `yaml:"value"`
		Type  string `yaml:"type"`
	}
	if !d.expect(n, yaml.MappingNode) {
		return
	}
	d.fields(n, &written, place)
	s.Name, s.Type = written.Name, cmp.Or(written.Type, setAuto)

	switch value := n.get("value"); {
	case value == nil:
		d.rejectInside(n, ".value", "required; write null to remove a default")
	case value.isNull():
	case s.Type == setJSON && value.kind == yaml.ScalarNode && !value.pending:
		if err := json.Unmarshal([]byte(value.text), &s.Value); err != nil {
			d.reject(value, "invalid JSON: %v", err)
		}
	case value.kind == yaml.ScalarNode && s.Type != setLiteral && !value.computed:
		s.Value = s.parse(value.text)
	default:
		s.Value = s.convert(d, value)
	}
	if s.Type != setLiteral {
		d.rejectUnresolved(n.get("value"))
	}
}

// convert gives the scalars in a list the entry's type, and reads maps as values.
func (s *SetValue) convert(d *decoder, n *node) any {
	switch {
	case s.Type == setJSON || n.isMap() || n.isNull():
		return d.helmValue(n)
	case n.kind == yaml.SequenceNode:
		list := make([]any, len(n.items))
		for i, element := range n.items {
			list[i] = s.convert(d, element)
		}
		return list
	case n.computed:
		return n.text
	}
	return s.typed(n.text)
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
