package journeys

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func loadGraph() (*ast.Schema, error) {
	text, err := readOctokit("schema.graphql")
	if err != nil {
		return nil, err
	}
	return gqlparser.LoadSchema(&ast.Source{Input: string(text)})
}

// validateGraphQL checks a query and its variables, and that the answer has just the fields asked for.
func validateGraphQL(schema *ast.Schema, x hub.Exchange) error {
	var request struct {
		Query     string
		Variables map[string]any
	}
	if err := json.Unmarshal(x.RequestBody, &request); err != nil {
		return err
	}
	query, errs := gqlparser.LoadQueryWithRules(schema, request.Query, nil)
	if errs != nil {
		return errs
	}
	operation := query.Operations[0]
	if _, err := validator.VariableValues(schema, operation, request.Variables); err != nil || x.Answer == nil || x.Answer.Code != http.StatusOK {
		return err
	}
	var answer struct{ Data map[string]any }
	if err := json.Unmarshal(x.Answer.Body.Bytes(), &answer); err != nil {
		return err
	}
	return validateFields(schema, operation.SelectionSet, answer.Data)
}

func validateFields(schema *ast.Schema, asked ast.SelectionSet, got map[string]any) error {
	if len(asked) != len(got) {
		return fmt.Errorf("%d fields were asked for, and the answer is %v", len(asked), got)
	}
	for _, selection := range asked {
		field := selection.(*ast.Field)
		kind := schema.Types[field.Definition.Type.Name()]
		value, present := got[field.Alias]
		object, _ := value.(map[string]any)
		switch {
		case !present, value == nil && field.Definition.Type.NonNull:
			return fmt.Errorf("the answer lacks %s", field.Alias)
		case value == nil:
		case kind.Kind == ast.Enum && kind.EnumValues.ForName(fmt.Sprint(value)) == nil:
			return fmt.Errorf("%v is not a %s", value, kind.Name)
		case kind.Kind == ast.Object:
			if err := validateFields(schema, field.SelectionSet, object); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestGraphQLValidationCatchesWhatGitHubWouldReject(t *testing.T) {
	check := func(field, answer string) error {
		x := hub.Exchange{Answer: httptest.NewRecorder(), RequestBody: fmt.Appendf(nil,
			`{"query": "{repository(owner: \"a\", name: \"b\") {pullRequest(number: 1) {%s}}}"}`, field)}
		x.Answer.Body.WriteString(`{"data": {"repository": {"pullRequest": {` + answer + `}}}}`)
		return validateGraphQL(api.graph, x)
	}
	require.NoError(t, check("reviewDecision", `"reviewDecision": "APPROVED"`))
	require.Error(t, check("verdict", `"verdict": "APPROVED"`))
	require.Error(t, check("reviewDecision", `"reviewDecision": "FINE"`))
	require.Error(t, check("reviewDecision", `"state": "OPEN"`))
}
