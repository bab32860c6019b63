package charts

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/OWNER/helmbot/internal/config"
)

// Violation is one way in which values break a chart's schema.
type Violation struct {
	// Path is empty for the values as a whole.
	Path config.Path
	// Keyword is the schema's rule, such as "pattern" or "required".
	Keyword string
	// Message says what the schema wants. It never quotes the value or gives its length.
	Message string
}

func leaves(failure *jsonschema.ValidationError, values map[string]any, prefix config.Path) []Violation {
	if len(failure.Causes) == 0 {
		keyword, _, _ := strings.Cut(strings.Join(failure.ErrorKind.KeywordPath(), "/"), "/")
		path := slices.Concat(prefix, locate(values, failure.InstanceLocation))
		return []Violation{{path, keyword, wanted(failure.ErrorKind, keyword)}}
	}
	var violations []Violation
	for _, cause := range failure.Causes {
		violations = append(violations, leaves(cause, values, prefix)...)
	}
	switch failure.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		const alternative = ", or take another form that the schema allows"
		for i, v := range violations {
			violations[i].Message = strings.TrimSuffix(v.Message, alternative) + alternative
		}
	}
	return violations
}

// locate turns a JSON pointer's tokens into a path. Only the values tell an index from a numeric key.
func locate(values map[string]any, tokens []string) config.Path {
	var path config.Path
	for _, token := range tokens {
		parent, _ := path.Get(values)
		if _, isList := parent.([]any); isList {
			index, _ := strconv.Atoi(token)
			path = append(path, config.Step{Index: index, IsIndex: true})
		} else {
			path = append(path, config.Step{Key: token})
		}
	}
	return path
}

// wanted words a rule from the schema's side alone; the library's own messages quote the value.
func wanted(failure jsonschema.ErrorKind, keyword string) string {
	switch k := failure.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Required:
		return "must have " + strings.Join(k.Missing, ", ")
	case *kind.DependentRequired:
		return fmt.Sprintf("must have %s, as it has %s", strings.Join(k.Missing, ", "), k.Prop)
	case *kind.Dependency:
		return fmt.Sprintf("must have %s, as it has %s", strings.Join(k.Missing, ", "), k.Prop)
	case *kind.AdditionalProperties:
		return "must not have " + strings.Join(slices.Sorted(slices.Values(k.Properties)), ", ")
	case *kind.Enum:
		return "must be one of " + asJSON(k.Want)
	case *kind.Const:
		return "must be " + asJSON(k.Want)
	case *kind.Pattern:
		return "must match the pattern " + k.Want
	case *kind.Format:
		return "must have the format " + k.Want
	case *kind.FalseSchema:
		return "is not allowed"
	}
	if bound := wantedBound(failure); bound != "" {
		return bound
	}
	return fmt.Sprintf("breaks the schema's %q rule", keyword)
}

func wantedBound(failure jsonschema.ErrorKind) string {
	switch k := failure.(type) {
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", k.Want)
	}
	return ""
}

func decimal(number *big.Rat) string {
	float, _ := number.Float64()
	return strconv.FormatFloat(float, 'f', -1, 64)
}

func asJSON(fromSchema any) string {
	data, _ := json.Marshal(fromSchema) // It was read from JSON.
	return string(data)
}
