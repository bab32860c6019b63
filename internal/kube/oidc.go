package kube

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"

	"github.com/OWNER/helmbot/internal/config"
)

// tokenTimeout bounds a request for a token, with its retries.
const tokenTimeout = 30 * time.Second

// issuer is the service from which a GitHub job gets tokens that say which repository, workflow and
// environment it belongs to.
type issuer struct {
	// url and credential are set only in a job with the permission id-token: write.
	url, credential string
	inActions       bool
	audience        string
}

// issuerOfJob leaves the variables in the environment: a kubeconfig's credential plugin may need them too.
func issuerOfJob() issuer {
	return issuer{
		url: os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), credential: os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
		inActions: os.Getenv("GITHUB_ACTIONS") == "true",
	}
}

// login returns a connection's settings with the job's token as the credential. A token lasts minutes, so it
// is renewed as it ages, and after the server has rejected it.
func (i issuer) login(settings config.Cluster) (*rest.Config, error) {
	if settings.CAFile != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(settings.CA)) {
		return nil, fmt.Errorf("caFile %s is not on the default branch, or holds no PEM certificate; "+
			"a kubeconfig's certificate-authority-data must be decoded from base64 first", settings.CAFile)
	}
	i.audience = settings.OIDC.Audience
	tokens := clienttransport.NewCachedTokenSource(i)
	// The first is fetched now, so that its failure is not reported as one of the cluster.
	if _, err := tokens.Token(); err != nil {
		return nil, err
	}
	cfg := &rest.Config{Host: settings.Server, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(settings.CA)}}
	cfg.Wrap(clienttransport.ResettableTokenSourceWrapTransport(tokens))
	return cfg, nil
}

// Token asks for a new token. No error has the token or the credential in it.
func (i issuer) Token() (*oauth2.Token, error) {
	value, err := i.request()
	if err != nil {
		return nil, fmt.Errorf("get the job's OIDC token from GitHub: %w", err)
	}
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(value, &claims); err != nil || claims.ExpiresAt == nil || claims.IssuedAt == nil {
		return nil, errors.New("get the job's OIDC token from GitHub: the answer is not a token with a lifetime")
	}
	// Renewed at half its life, and by the runner's own clock, which need not agree with GitHub's.
	return &oauth2.Token{AccessToken: value, Expiry: time.Now().Add(claims.ExpiresAt.Sub(claims.IssuedAt.Time) / 2)}, nil
}

func (i issuer) request() (string, error) {
	address, err := url.Parse(i.url)
	if err != nil {
		return "", err
	}
	query := address.Query()
	query.Set("audience", i.audience)
	address.RawQuery = query.Encode()

	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+i.credential)
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryWaitMin = 250 * time.Millisecond
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	var answer struct{ Value string }
	err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
	return answer.Value, err
}
