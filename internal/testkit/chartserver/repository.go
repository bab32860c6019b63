package chartserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"
	"sigs.k8s.io/yaml"
)

// Repository is an HTTP chart repository at URL. It answers conditional requests.
type Repository struct {
	Server

	contents sync.Mutex
	index    *repo.IndexFile
	handlers map[string]http.Handler
}

// NewRepository starts an empty repository.
func NewRepository(options Options) *Repository {
	r := &Repository{index: repo.NewIndexFile(), handlers: map[string]http.Handler{}}
	r.start(options, func(w http.ResponseWriter, req *http.Request) {
		r.contents.Lock()
		handler := r.handlers[strings.TrimPrefix(req.URL.Path, "/")]
		r.contents.Unlock()
		switch {
		case !r.loggedIn(req):
			w.WriteHeader(http.StatusUnauthorized)
		case handler == nil:
			http.NotFound(w, req)
		default:
			handler.ServeHTTP(w, req)
		}
	})
	r.Publish()
	return r
}

// Handle serves a path, written without the first slash, from a handler.
func (r *Repository) Handle(path string, handler http.Handler) {
	r.contents.Lock()
	defer r.contents.Unlock()
	r.handlers[path] = handler
}

// Put serves data at a path, written without the first slash.
func (r *Repository) Put(path string, data []byte) {
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(data))
	r.Handle(path, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", etag)
		http.ServeContent(w, req, path, time.Time{}, bytes.NewReader(data))
	}))
}

// Publish serves charts and lists them in the index, in place of any with the same name and version.
func (r *Repository) Publish(charts ...Chart) {
	for _, c := range charts {
		r.Put(c.FileName(), c.Archive)
		if c.Provenance != nil {
			r.Put(c.FileName()+".prov", c.Provenance)
		}
	}
	r.List("", charts...)
}

// List adds charts to the index, with their file names after prefix as their URLs.
func (r *Repository) List(prefix string, charts ...Chart) {
	r.contents.Lock()
	for _, c := range charts {
		others := slices.DeleteFunc(r.index.Entries[c.Name], func(v *repo.ChartVersion) bool { return v.Version == c.Version })
		r.index.Entries[c.Name] = append(others, &repo.ChartVersion{
			Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: c.Name, Version: c.Version},
			URLs:     []string{prefix + c.FileName()}, Digest: c.sum(),
		})
	}
	data := must(yaml.Marshal(r.index))
	r.contents.Unlock()
	r.Put("index.yaml", data)
}
