package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite helmbot.schema.json")

func generateSchema(t *testing.T) string {
	reflector := &jsonschema.Reflector{
		Anonymous: true, ExpandedStruct: true, FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true,
		Mapper: func(typ reflect.Type) *jsonschema.Schema {
			if typ == reflect.TypeFor[time.Duration]() {
				return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$`}
			}
			return nil
		},
	}
	require.NoError(t, reflector.AddGoComments(reflect.TypeFor[Config]().PkgPath(), "."))
	for key, comment := range reflector.CommentMap {
		reflector.CommentMap[key] = strings.ReplaceAll(comment, "\n", " ")
	}
	schema := reflector.Reflect(&Config{})
	schema.Title, schema.Description = "helmbot.yaml", "The Helm releases that helmbot plans and applies."
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	for _, shortForm := range []string{"WriteOnly", "Ignore", "Repository"} {
		schema.Definitions[shortForm] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, schema.Definitions[shortForm]}}
	}
	schema.Definitions["Cluster"] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "null"}, schema.Definitions["Cluster"]}}
	data, err := json.MarshalIndent(schema, "", "  ")
	require.NoError(t, err)
	return string(data) + "\n"
}

func TestSchemaIsCurrent(t *testing.T) {
	generated := generateSchema(t)
	if *update {
		require.NoError(t, os.WriteFile("helmbot.schema.json", []byte(generated), 0o644))
		return
	}
	assert.Equal(t, generated, Schema, "run: go test ./internal/config -run TestSchemaIsCurrent -update")
}

func TestSchemaAgreesWithLoad(t *testing.T) {
	document, err := validator.UnmarshalJSON(strings.NewReader(Schema))
	require.NoError(t, err)
	compiler := validator.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)

	for text, valid := range map[string]bool{
		fullConfig(t):                  true,
		release("wait: false"):         true,
		release("version: 1.10"):       true,
		release("wiat: false"):         false,
		release("timeout: 300"):        false,
		release("crds: replace"):       false,
		release("writeOnly: {a: [b]}"): false,
	} {
		values, err := ParseValues("helmbot.yaml", []byte(text))
		require.NoError(t, err)
		_, loadErr := parse(t, text)
		assert.Equal(t, valid, loadErr == nil, "Load: %v\n%s", loadErr, text)
		schemaErr := schema.Validate(values)
		assert.Equal(t, valid, schemaErr == nil, "schema: %v\n%s", schemaErr, text)
	}
}
