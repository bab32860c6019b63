package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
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
	addLayers(schema, reflector.Reflect(&NamespaceMetadata{}))
	for _, shortForm := range []string{"WriteOnly", "Ignore", "Repository", "ValuesFile", "SecretFile"} {
		schema.Definitions[shortForm] = anyOf(&jsonschema.Schema{Type: "string"}, schema.Definitions[shortForm])
	}
	for _, nullable := range []string{"Cluster", "ClusterEntry", "WriteOnly", "Reference"} {
		schema.Definitions[nullable] = anyOf(&jsonschema.Schema{Type: "null"}, schema.Definitions[nullable])
	}
	data, err := json.MarshalIndent(schema, "", "  ")
	require.NoError(t, err)
	return string(data) + "\n"
}

func anyOf(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

func ref(name, description string) *jsonschema.Schema {
	return &jsonschema.Schema{Ref: "#/$defs/" + name, Description: description}
}

// addLayers adds what is gone from the types once a config is loaded: includes, vars, defaults and expressions.
func addLayers(schema, namespaceMetadata *jsonschema.Schema) {
	text := &jsonschema.Schema{Type: "string"}
	definitions, release := schema.Definitions, schema.Definitions["Release"]
	namespaceMetadata.Version = ""
	release.Properties.Value("createNamespace").Type = ""
	release.Properties.Value("createNamespace").AnyOf = []*jsonschema.Schema{{Type: "boolean"}, namespaceMetadata}
	release.Properties.Set("clusters", &jsonschema.Schema{
		Description: "Clusters deploys the release to several clusters: a list of names, or a map of each to its own settings.",
		AnyOf:       []*jsonschema.Schema{{Type: "array", Items: text}, {Type: "object", AdditionalProperties: ref("ClusterEntry", "")}},
	})
	release.Properties.Value("labels").AdditionalProperties = anyOf(text, &jsonschema.Schema{Type: "null"})
	// A layer may give only a part of an entry in a map.
	definitions["WriteOnly"].Required, definitions["Reference"].Required = nil, nil
	definitions["Expression"] = &jsonschema.Schema{Type: "string", Pattern: `\$\{\{.*\}\}`}
	for _, name := range []string{"Release", "Timeouts", "ValuesFile", "SecretFile", "WriteOnly", "Reference"} {
		for property := definitions[name].Properties.Oldest(); property != nil; property = property.Next() {
			if own := property.Value; own.Type != "string" || own.Pattern != "" || own.Enum != nil {
				property.Value = anyOf(own, ref("Expression", ""))
				property.Value.Description, own.Description = own.Description, ""
			}
		}
	}
	for name, omitted := range map[string][]string{"Defaults": {"name"}, "ClusterEntry": {"name", "cluster", "clusters"}} {
		layer := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
		for property := release.Properties.Oldest(); property != nil; property = property.Next() {
			if !slices.Contains(omitted, property.Key) {
				layer.Properties.Set(property.Key, ref("Release/properties/"+property.Key, ""))
			}
		}
		definitions[name] = layer
	}
	schema.Properties.Set("defaults", ref("Defaults", "Defaults are the settings that every release starts from."))
	schema.Properties.Set("include", &jsonschema.Schema{
		Type: "array", Items: text, Description: "Include lists files, or patterns of them, that hold more releases with their own defaults and vars.",
	})
	schema.Properties.Set("vars", &jsonschema.Schema{
		Type: "object", AdditionalProperties: anyOf(&jsonschema.Schema{Type: "null"}, &jsonschema.Schema{Type: "object"}),
		Description: `Vars are values for expressions, keyed by cluster; those under "*" are for all clusters.`,
	})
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
		fullConfig(t):            true,
		release("wait: false"):   true,
		release("version: 1.10"): true,
		layered:                  true,
		release("createNamespace: {labels: {a: b}}"):       true,
		release("createNamespace: {label: {a: b}}"):        false,
		"defaults: {name: a}":                              false,
		release("clusters: {default: {cluster: default}}"): false,
		release("wiat: false"):                             false,
		release("timeout: 300"):                            false,
		release("crds: replace"):                           false,
		release("writeOnly: {a: [b]}"):                     false,
	} {
		values, err := ParseValues("helmbot.yaml", []byte(text))
		require.NoError(t, err)
		_, loadErr := parse(t, text)
		assert.Equal(t, valid, loadErr == nil, "Load: %v\n%s", loadErr, text)
		schemaErr := schema.Validate(values)
		assert.Equal(t, valid, schemaErr == nil, "schema: %v\n%s", schemaErr, text)
	}
}
