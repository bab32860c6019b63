package helm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
	"github.com/Masterminds/sprig/v3"
)

// maxSequence limits the items or bytes that one call of a function such as until or repeat makes.
const maxSequence = 10_000_000

var sprigFuncs = sync.OnceValue(sprig.GenericFuncMap)

// steadyNames are the template functions that steady has as methods.
var steadyNames = []string{"indent", "nindent", "repeat", "seq", "until", "untilStep", "keys", "values", "toYaml", "mustToYaml", "mustToToml"}

// steady has the template functions that helmbot replaces in every render: Sprig's with a limit or a
// fixed order, those that Helm 4 added, and toYaml, whose results one release's renders share.
type steady struct{ parser *Parser }

func (steady) Indent(spaces int, text string) (string, error) {
	if err := limitSequence(float64(spaces)*float64(strings.Count(text, "\n")+1), 1); err != nil {
		return "", err
	}
	return sprigFuncs()["indent"].(func(int, string) string)(spaces, text), nil
}

func (s steady) Nindent(spaces int, text string) (string, error) {
	indented, err := s.Indent(spaces, text)
	return "\n" + indented, err
}

func (steady) Repeat(count int, text string) (string, error) {
	if err := limitSequence(float64(count)*float64(len(text)), 1); err != nil {
		return "", err
	}
	return strings.Repeat(text, count), nil
}

func (steady) Seq(bounds ...int) (string, error) {
	for _, bound := range bounds {
		if err := limitSequence(float64(bound), 1); err != nil {
			return "", err
		}
	}
	return sprigFuncs()["seq"].(func(...int) string)(bounds...), nil
}

func (s steady) Until(count int) ([]int, error) { return s.UntilStep(0, count, min(max(count, -1), 1)) }

func (steady) UntilStep(start, stop, step int) ([]int, error) {
	if err := limitSequence(float64(stop)-float64(start), step); err != nil {
		return nil, err
	}
	return sprigFuncs()["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
}

// Keys sorts what Sprig leaves to chance. That is one of the orders that Helm can give, and lets the
// plan show what the apply will send.
func (steady) Keys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

// Values follows the order of Keys.
func (s steady) Values(dict map[string]any) []any {
	values := []any{}
	for _, key := range s.Keys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// ToYAML gives "" for what YAML cannot hold, as Helm's does.
func (s steady) ToYAML(value any) string {
	text, _ := s.MustToYAML(value)
	return text
}

func (s steady) MustToYAML(value any) (string, error) {
	text, err := s.parser.format(value)
	return strings.TrimSuffix(text, "\n"), err
}

func (steady) MustToTOML(value any) (string, error) {
	data, err := toml.Marshal(value)
	return string(data), err
}

func limitSequence(span float64, step int) error {
	if n := span / float64(step); step != 0 && (n > maxSequence || n < -maxSequence) {
		return fmt.Errorf("the result would be longer than the limit of %d", maxSequence)
	}
	return nil
}
