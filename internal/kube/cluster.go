// Package kube talks to Kubernetes clusters: one connection and one discovery per cluster and run.
//
// Every write is a dry run, and every DELETE is refused, unless its context comes from a Lease.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with an oidc auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/memo"
)

// Cluster is a connection to one cluster. It is safe for concurrent use.
type Cluster struct {
	Typed    kubernetes.Interface
	Metadata metadata.Interface

	raw    *rest.RESTClient
	leases coordinationclient.LeasesGetter
	slots  *slots
	// permissions has the answers to what the credentials may do, which many releases ask alike.
	permissions memo.Map[permission, bool]

	mu      sync.Mutex
	catalog *Catalog
}

// Connect finds the cluster's credentials, as kubectl would, and sends it no request. kubeconfig is a list of
// paths; if it is empty, KUBECONFIG, the default file and the pod's service account are tried.
func Connect(kubeconfig string, settings config.Cluster) (*Cluster, error) {
	cfg, err := loadConfig(kubeconfig, settings)
	if err != nil {
		return nil, err
	}
	cfg.UserAgent = "helmbot"
	cfg.WarningHandler = rest.NoWarnings{} // warnings can quote what was sent
	cfg.QPS = -1
	if settings.QPS > 0 {
		cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(settings.QPS, max(settings.Burst, 1))
	}
	c := &Cluster{slots: newSlots()}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &transport{next: next, slots: c.slots} })
	shared, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig's credentials: %w", err)
	}
	if c.Typed, err = kubernetes.NewForConfigAndClient(cfg, shared); err != nil {
		return nil, err
	}
	if c.Metadata, err = metadata.NewForConfigAndClient(cfg, shared); err != nil {
		return nil, err
	}
	// A renewal must not queue behind the requests that qps holds back.
	unlimited := rest.CopyConfig(cfg)
	unlimited.RateLimiter = nil
	if c.leases, err = coordinationclient.NewForConfigAndClient(unlimited, shared); err != nil {
		return nil, err
	}
	raw := rest.CopyConfig(cfg)
	raw.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	raw.GroupVersion = &schema.GroupVersion{Version: "v1"}
	c.raw, err = rest.RESTClientForConfigAndClient(raw, shared)
	return c, err
}

func apiRoot(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api"
	}
	return "/apis"
}

// Catalog returns what the cluster serves. It asks once, and again after Rediscover. Its errors are public.
func (c *Cluster) Catalog(ctx context.Context) (*Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.catalog != nil {
		return c.catalog, nil
	}
	err := Retry(ctx, func(ctx context.Context) (err error) {
		c.catalog, err = c.discover(ctx)
		return err
	})
	return c.catalog, Failure("discover the cluster's APIs", err)
}

// Throttled returns how many requests the API server has turned away as too many.
func (c *Cluster) Throttled() int { return int(c.slots.rejections.Load()) }

// Rediscover forgets the catalog. Call it when a CRD has changed.
func (c *Cluster) Rediscover() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catalog = nil
}
