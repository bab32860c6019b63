package chartserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Options say what a server demands of its clients.
type Options struct {
	// TLS serves HTTPS with this identity.
	TLS *Identity
	// RequireClientCert accepts only clients that present the same identity.
	RequireClientCert  bool
	Username, Password string
}

// Identity is a self-signed certificate for 127.0.0.1, good for a server, a client and as their CA.
type Identity struct{ CertPEM, KeyPEM string }

// NewIdentity generates a certificate and its key.
func NewIdentity() *Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return &Identity{
		CertPEM: encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		KeyPEM:  encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

// Request is what a server saw of one request.
type Request struct {
	Path, Authorization, IfNoneMatch string
}

// Server is what a Repository and a Registry have in common. The caller must call Close.
type Server struct {
	*httptest.Server
	options Options

	mu       sync.Mutex
	requests []Request
}

func (s *Server) start(options Options, handler http.HandlerFunc) {
	s.options = options
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("If-None-Match")})
		s.mu.Unlock()
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if options.TLS == nil {
		s.Start()
		return
	}
	pair := must(tls.X509KeyPair([]byte(options.TLS.CertPEM), []byte(options.TLS.KeyPEM)))
	s.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: x509.NewCertPool()}
	if options.RequireClientCert {
		s.TLS.ClientAuth = tls.RequireAndVerifyClientCert
		s.TLS.ClientCAs.AddCert(pair.Leaf)
	}
	s.StartTLS()
}

func (s *Server) loggedIn(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return s.options.Password == "" || username == s.options.Username && password == s.options.Password
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
