package journeys

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func readOctokit(name string) ([]byte, error) {
	dir := os.Getenv("OCTOKIT_DIR")
	if dir == "" {
		return nil, errors.New("OCTOKIT_DIR is not set: run this through make, which fetches GitHub's API description")
	}
	return os.ReadFile(filepath.Join(dir, name))
}

// description is GitHub's OpenAPI description of the operations that the stand-in serves.
type description struct {
	doc *openapi3.T
	// graph is GitHub's GraphQL schema.
	graph *ast.Schema
}

type rawDescription struct {
	OpenAPI    string                                `json:"openapi"`
	Paths      map[string]map[string]json.RawMessage `json:"paths"`
	Components map[string]map[string]json.RawMessage `json:"components"`
}

var reference = regexp.MustCompile(`"#/components/(\w+)/([^"/]+)"`)

// keep copies the components that a fragment refers to. Loading all 13 MB would take many seconds.
func (d rawDescription) keep(from rawDescription, fragment json.RawMessage) {
	for _, match := range reference.FindAllStringSubmatch(string(fragment), -1) {
		kind, name := match[1], match[2]
		if d.Components[kind] == nil {
			d.Components[kind] = map[string]json.RawMessage{}
		}
		if d.Components[kind][name] == nil {
			d.Components[kind][name] = from.Components[kind][name]
			d.keep(from, from.Components[kind][name])
		}
	}
}

func loadDescription() (*description, error) {
	data, err := readOctokit("openapi.json")
	if err != nil {
		return nil, err
	}
	var full rawDescription
	if err := json.Unmarshal(data, &full); err != nil {
		return nil, err
	}
	d := &description{}
	used := rawDescription{full.OpenAPI, map[string]map[string]json.RawMessage{}, map[string]map[string]json.RawMessage{}}
	for _, route := range hub.Routes() {
		method, path, _ := strings.Cut(route, " ")
		operation := full.Paths[path][strings.ToLower(method)]
		if operation == nil {
			return nil, fmt.Errorf("GitHub has no operation %s", route)
		}
		used.Paths[path] = full.Paths[path]
		for _, fragment := range used.Paths[path] {
			used.keep(full, fragment)
		}
	}
	if data, err = json.Marshal(used); err != nil {
		return nil, err
	}
	if d.graph, err = loadGraph(); err != nil {
		return nil, err
	}
	d.doc, err = openapi3.NewLoader().LoadFromData(data)
	return d, err
}

var placeholder = regexp.MustCompile(`\{(\w+)\}`)

// validate checks a request to the API, and the stand-in's answer.
func (d *description) validate(x hub.Exchange) error {
	if x.Request.URL.Path == hub.GraphQLPath {
		return validateGraphQL(d.graph, x)
	}
	ctx := context.Background()
	req := httptest.NewRequestWithContext(ctx, x.Request.Method, x.Request.URL.String(), bytes.NewReader(x.RequestBody))
	req.Header = x.Request.Header
	if !slices.ContainsFunc(hub.Routes(), func(route string) bool { return hub.Match(route, req) }) {
		return errors.New("no such operation")
	}
	_, path, _ := strings.Cut(req.Pattern, " /api/v3")
	item := d.doc.Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request: req, PathParams: map[string]string{}, Options: &openapi3filter.Options{SkipSettingDefaults: true},
		Route: &routers.Route{Spec: d.doc, Path: path, PathItem: item, Method: req.Method, Operation: item.GetOperation(req.Method)},
	}
	for _, match := range placeholder.FindAllStringSubmatch(path, -1) {
		input.PathParams[match[1]] = req.PathValue(match[1])
	}
	for name := range req.URL.Query() {
		if input.Route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return fmt.Errorf("unknown parameter %s", name)
		}
	}
	if err := openapi3filter.ValidateRequest(ctx, input); err != nil || x.Answer == nil {
		return err
	}
	return openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: x.Answer.Code, Header: x.Answer.Header(), Body: io.NopCloser(bytes.NewReader(x.Answer.Body.Bytes())),
		// GitHub does not list every error that an operation can give.
		Options: &openapi3filter.Options{IncludeResponseStatus: x.Answer.Code < http.StatusBadRequest},
	})
}

func TestValidationCatchesWhatGitHubWouldReject(t *testing.T) {
	exchange := func(path, request, answer string) hub.Exchange {
		x := hub.Exchange{Request: httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/v3/repos/a/b/"+path, nil), RequestBody: []byte(request)}
		x.Request.Header.Set("Content-Type", "application/json")
		if answer != "" {
			x.Answer = httptest.NewRecorder()
			x.Answer.Header().Set("Content-Type", "application/json")
			x.Answer.WriteHeader(http.StatusCreated)
			x.Answer.Body.WriteString(answer)
		}
		return x
	}
	require.NoError(t, api.validate(exchange("statuses/abc", `{"state": "success"}`, "")))
	require.Error(t, api.validate(exchange("statuses/abc", `{"state": "fine"}`, "")))
	require.Error(t, api.validate(exchange("statuses/abc?x=1", `{"state": "success"}`, "")))
	require.Error(t, api.validate(exchange("statuses/abc", `{"state": "success"}`, `{"id": 1}`)))
	require.Error(t, api.validate(exchange("unheard-of", `{}`, "")))
}
