package testkit

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands before the API server, on loopback, to count, delay or fail requests.
type Proxy struct {
	*httptest.Server
	// Kubeconfig is the path of a kubeconfig that reaches the cluster through the proxy, as its administrator.
	Kubeconfig string

	serving sync.RWMutex
	closed  bool
}

// Close stops the proxy, and waits for its requests. The server's own Close does not wait for those
// of an HTTP/2 client that has died, so their writes could reach the cluster later.
func (p *Proxy) Close() {
	p.Server.Close()
	p.serving.Lock()
	defer p.serving.Unlock()
	p.closed = true
}

// NewProxy starts a proxy that gives each request to handle, with the handler that passes it on.
// The caller must call Close.
func (c *Cluster) NewProxy(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorLog = log.New(io.Discard, "", 0)
	if next.Transport, err = rest.TransportFor(c.Config); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.dir, "proxy-*.kubeconfig")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Kubeconfig: file.Name()}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.serving.RLock()
		defer p.serving.RUnlock()
		if !p.closed {
			handle(w, r, next)
		}
	}))
	p.EnableHTTP2, p.Config.ErrorLog = true, next.ErrorLog
	p.StartTLS()
	kubeconfig := clientcmdapi.Config{
		CurrentContext: "proxy",
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", AuthInfo: "proxy"}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"proxy": {Token: "unchecked"}},
		Clusters: map[string]*clientcmdapi.Cluster{"proxy": {
			Server: p.URL, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw}),
		}},
	}
	if err := file.Close(); err != nil {
		return p, err
	}
	return p, clientcmd.WriteToFile(kubeconfig, p.Kubeconfig)
}

// IsWrite reports whether a request changes the cluster: it is no read and no dry run.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
}
