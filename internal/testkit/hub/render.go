package hub

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"text/template"
)

// The documents have every field that GitHub's OpenAPI description requires, nulls included,
// which go-github's types cannot express.
//
//go:embed documents.tmpl
var documents string

func parseTemplates(h *Hub) (*template.Template, error) {
	owner, name, _ := strings.Cut(h.Repository, "/")
	return template.New("").Funcs(template.FuncMap{
		"json":   func(v any) (string, error) { data, err := json.Marshal(v); return string(data), err },
		"words":  strings.Fields,
		"escape": url.QueryEscape,
		"isBot":  isBot,
		"epoch":  epoch,
		"owner":  func() string { return owner },
		"name":   func() string { return name },
		"server": func() string { return h.URL },
		"web":    func() string { return h.URL + "/" + h.Repository },
		"api":    func() string { return h.APIURL() + "/repos/" + h.Repository },
	}).Parse(documents)
}

func render(h *Hub, name string, data any) (string, error) {
	var raw, compact bytes.Buffer
	if err := h.templates.ExecuteTemplate(&raw, name, data); err != nil {
		return "", err
	}
	if err := json.Compact(&compact, raw.Bytes()); err != nil {
		return "", fmt.Errorf("template %s: %w", name, err)
	}
	return compact.String(), nil
}
