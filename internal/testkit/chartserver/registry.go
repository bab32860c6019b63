package chartserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	ggcr "github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/content"
)

// Registry is go-containerregistry's OCI registry. With a password, it demands the bearer token that
// its /token gives for it.
type Registry struct {
	Server
	// Host is the registry's host and port.
	Host string
	// Charts is the oci:// address under which Push puts charts.
	Charts string

	store http.Handler
}

// NewRegistry starts an empty registry.
func NewRegistry(options Options) *Registry {
	const token = "granted"
	r := &Registry{store: ggcr.New(ggcr.Logger(log.New(io.Discard, "", 0)))}
	r.start(options, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path == "/token" && r.loggedIn(req):
			_, _ = fmt.Fprintf(w, `{"token": %q}`, token)
		case options.Password == "" || req.Header.Get("Authorization") == "Bearer "+token:
			r.store.ServeHTTP(w, req)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, r.URL))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r.Host = r.Listener.Addr().String()
	r.Charts = "oci://" + r.Host + "/charts"
	return r
}

// Push stores a chart as helm push does, and returns its manifest's digest.
func (r *Registry) Push(c Chart) string {
	return r.PushAs(strings.ReplaceAll(c.Version, "+", "_"), c)
}

// PushAs is Push with any tag.
func (r *Registry) PushAs(tag string, c Chart) string {
	base := "/v2/charts/" + c.Name
	blob := func(mediaType string, data []byte) ocispec.Descriptor {
		descriptor := content.NewDescriptorFromBytes(mediaType, data)
		r.send(http.MethodPost, base+"/blobs/uploads/?digest="+descriptor.Digest.String(), mediaType, data)
		return descriptor
	}
	manifest := ocispec.Manifest{
		Config: blob(registry.ConfigMediaType, fmt.Appendf(nil, `{"apiVersion": "v2", "name": %q, "version": %q}`, c.Name, c.Version)),
		Layers: []ocispec.Descriptor{blob(registry.ChartLayerMediaType, c.Archive)},
	}
	manifest.SchemaVersion = 2
	if c.Provenance != nil {
		manifest.Layers = append(manifest.Layers, blob(registry.ProvLayerMediaType, c.Provenance))
	}
	data := must(json.Marshal(manifest))
	r.send(http.MethodPut, base+"/manifests/"+tag, ocispec.MediaTypeImageManifest, data)
	return content.NewDescriptorFromBytes("", data).Digest.String()
}

// PushIndex stores an index of the manifests with these digests, and returns its own.
func (r *Registry) PushIndex(chart, tag string, digests ...string) string {
	base := "/v2/charts/" + chart + "/manifests/"
	index := ocispec.Index{MediaType: ocispec.MediaTypeImageIndex}
	index.SchemaVersion = 2
	for _, digest := range digests {
		stored := httptest.NewRecorder()
		r.store.ServeHTTP(stored, httptest.NewRequest(http.MethodGet, base+digest, nil))
		index.Manifests = append(index.Manifests, content.NewDescriptorFromBytes(stored.Header().Get("Content-Type"), stored.Body.Bytes()))
	}
	data := must(json.Marshal(index))
	r.send(http.MethodPut, base+tag, ocispec.MediaTypeImageIndex, data)
	return content.NewDescriptorFromBytes("", data).Digest.String()
}

func (r *Registry) send(method, target, mediaType string, body []byte) {
	req, answer := httptest.NewRequest(method, target, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", mediaType)
	r.store.ServeHTTP(answer, req)
	if answer.Code != http.StatusCreated {
		panic(fmt.Sprintf("%s %s: %d %s", method, target, answer.Code, answer.Body))
	}
}
