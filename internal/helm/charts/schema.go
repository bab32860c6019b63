package charts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/OWNER/helmbot/internal/config"
)

const (
	schemaFile    = "values.schema.json"
	schemaTimeout = 30 * time.Second
	// schemaRoot stands for the repository's root, or an archive's, in the URLs of schema files.
	schemaRoot = "/helmbot-root/"
)

type schema = jsonschema.Schema

// Validate checks values against the schemas of the chart and of its enabled subcharts. The processed
// chart is a Clone after Helm has processed its dependencies, and values are coalesced with it.
func (c *Chart) Validate(ctx context.Context, processed *chart.Chart, coalesced map[string]any) ([]Violation, error) {
	violations, err := c.validate(ctx, processed, coalesced, nil)
	slices.SortFunc(violations, func(a, b Violation) int {
		return cmp.Or(strings.Compare(a.Path.String(), b.Path.String()), strings.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(violations, func(a, b Violation) bool { return slices.Equal(a.Path, b.Path) && a.Message == b.Message }), err
}

func (c *Chart) validate(ctx context.Context, processed *chart.Chart, values map[string]any, at config.Path) ([]Violation, error) {
	var violations []Violation
	if u := c.root.owner(processed.Schema); u != nil {
		compiled, err := c.loader.schemas.Get(ctx, u, func() (*schema, error) { return c.loader.compile(ctx, u) })
		if err != nil {
			// The library's errors name the made-up URLs.
			return nil, fmt.Errorf("%s of chart %s: %s", schemaFile, u.meta.Name, strings.ReplaceAll(err.Error(), "file://"+schemaRoot, ""))
		}
		if failure, failed := errors.AsType[*jsonschema.ValidationError](compiled.Validate(values)); failed {
			violations = leaves(failure, values, at)
		}
	}
	for _, sub := range processed.Dependencies() {
		at := append(slices.Clip(at), config.Step{Key: sub.Name()})
		switch section := values[sub.Name()].(type) {
		case nil:
		case map[string]any:
			found, err := c.validate(ctx, sub, section, at)
			if err != nil {
				return nil, err
			}
			violations = append(violations, found...)
		default:
			violations = append(violations, Violation{at, "type", "must be a map, as it holds a subchart's values"})
		}
	}
	return violations, nil
}

// owner finds the chart whose schema has these very bytes. Its name would not do: aliases change that.
func (t *tree) owner(schema []byte) *unit {
	if len(schema) == 0 {
		return nil
	}
	if parsed, _ := t.parse(); len(parsed.Schema) > 0 && &parsed.Schema[0] == &schema[0] {
		return t.unit
	}
	for _, sub := range t.subcharts {
		if u := sub.owner(schema); u != nil {
			return u
		}
	}
	return nil
}

func (l *Loader) compile(ctx context.Context, u *unit) (*schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(refLoader(func(address string) (any, error) {
		data, err := l.readRef(ctx, u, address)
		if err != nil {
			return nil, err
		}
		return jsonschema.UnmarshalJSON(bytes.NewReader(data))
	}))
	return compiler.Compile((&url.URL{Scheme: "file", Path: path.Join(schemaRoot, u.dir, schemaFile)}).String())
}

type refLoader func(address string) (any, error)

func (load refLoader) Load(address string) (any, error) { return load(address) }

// readRef confines a $ref, which Helm follows to any file and any host.
func (l *Loader) readRef(ctx context.Context, u *unit, address string) ([]byte, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	switch location.Scheme {
	case "urn":
		return []byte("true"), nil // Helm accepts anything in place of a URN.
	case "http", "https":
		return l.fetchRef(ctx, address)
	}
	name, inside := strings.CutPrefix(location.Path, schemaRoot)
	if !inside || location.Scheme != "file" {
		return nil, fmt.Errorf("the $ref %w", config.ErrOutside)
	}
	if f := u.file(strings.TrimPrefix(name, u.dir+"/")); f != nil {
		return f.Data, nil
	}
	if u.dir == "" {
		return nil, errors.New("the chart has no such file")
	}
	return l.cfg.ReadFile(name, config.MaxFileSize)
}

func (l *Loader) fetchRef(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, schemaTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := (&http.Client{Transport: allowedHosts(l.cfg.SchemaHosts)}).Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	body := &limitedBuffer{limit: config.MaxFileSize}
	_, err = io.Copy(body, resp.Body)
	return body.buffer.Bytes(), err
}

// allowedHosts is a transport, so that redirects are held to the list too.
type allowedHosts []string

func (hosts allowedHosts) RoundTrip(req *http.Request) (*http.Response, error) {
	if !slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, req.URL.Host) }) {
		return nil, fmt.Errorf("host %s is not listed under schemaHosts in the default branch's config", req.URL.Host)
	}
	return http.DefaultTransport.RoundTrip(req)
}
