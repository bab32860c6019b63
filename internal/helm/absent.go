package helm

import (
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
)

// absentClient answers "not found" to all, without a request. Helm's actions use an object's client
// only to ask, one object after another, whether a new one exists. Objects.Sync asks that itself, for
// all at once, and at the moment that it writes.
var absentClient = sync.OnceValue(func() resource.RESTClient {
	cfg := &rest.Config{Host: "http://absent.invalid", QPS: -1, ContentConfig: resource.UnstructuredPlusDefaultContentConfig()}
	cfg.GroupVersion = &schema.GroupVersion{Version: "v1"}
	client, err := rest.RESTClientForConfigAndClient(cfg, &http.Client{Transport: notFound{}})
	if err != nil {
		panic(err) // the configuration is constant
	}
	return client
})

type notFound struct{}

func (notFound) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{}, Body: http.NoBody}, nil
}
