package hub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/golang-jwt/jwt/v4"
)

// AppID is the id of the App that InstallApp installs.
const AppID = 42

// Permissions are those of a workflow's `permissions:` block.
type Permissions map[string]string

// AllPermissions grants everything that the stand-in serves.
func AllPermissions() Permissions {
	return Permissions{"contents": "read", "pull-requests": "write", "statuses": "write", "deployments": "write", "issues": "write"}
}

func (p Permissions) grant(scope, level string) bool {
	return scope == "" || p[scope] == level || p[scope] == "write"
}

// readOnly is what is left of p in a job for a fork.
func (p Permissions) readOnly() Permissions {
	reduced := Permissions{}
	for scope := range p {
		reduced[scope] = "read"
	}
	return reduced
}

type identity struct {
	login       string
	permissions Permissions
}

// Token issues a token: an installation's for a login that ends in "[bot]", otherwise a person's.
func (h *Hub) Token(login string, permissions Permissions) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return issueToken(h, login, permissions)
}

func issueToken(h *Hub, login string, permissions Permissions) string {
	token := "ghp_" + rand.Text()
	if isBot(login) {
		token = "ghs_" + rand.Text()
	}
	h.tokens[token] = identity{login, permissions}
	return token
}

func isBot(login string) bool { return strings.HasSuffix(login, "[bot]") }

// InstallApp installs a GitHub App on the repository, and returns its private key.
func (h *Hub) InstallApp() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.appKey = &key.PublicKey
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), nil
}

// scopeApp marks the routes that take the App's JWT instead of a token.
const scopeApp = "app"

// authorize returns the caller's login, or GitHub's answer to one who may not use a route.
func authorize(h *Hub, r *http.Request, scope string) (string, *answer) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if scope == scopeApp {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(credential, &claims, func(*jwt.Token) (any, error) { return h.appKey, nil },
			jwt.WithValidMethods([]string{"RS256"}))
		if err != nil || claims.Issuer != strconv.Itoa(AppID) {
			return "", new(problem(http.StatusUnauthorized, fmt.Sprint("A JSON web token could not be decoded: ", err)))
		}
		return AppLogin, nil
	}
	level := "write"
	if r.Method == http.MethodGet || r.URL.Path == GraphQLPath {
		level = "read"
	}
	switch caller, known := h.tokens[credential]; {
	case !known:
		return "", new(problem(http.StatusUnauthorized, "Bad credentials"))
	case !caller.permissions.grant(scope, level):
		return "", new(problem(http.StatusForbidden, "Resource not accessible by integration"))
	default:
		return caller.login, nil
	}
}
