package config

import _ "embed" // For Schema.

// Schema is the JSON Schema of helmbot.yaml. TestSchemaIsCurrent generates it from this package's types.
//
//go:embed helmbot.schema.json
var Schema string
