package charts

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/repo"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/secret"
)

// A login is an entry of the config's repositories or of Helm's repositories.yaml.
type login struct {
	name string
	config.Repository
	// fromHelm means that the entry has a password of its own, and that its files are not in the repository.
	fromHelm bool
	password string
}

// readLogins lists the config's entries before Helm's.
func (f *fetcher) readLogins() ([]login, error) {
	var logins []login
	for _, name := range slices.Sorted(maps.Keys(f.cfg.Repositories)) {
		logins = append(logins, login{name: name, Repository: f.cfg.Repositories[name]})
	}
	helmFile, err := repo.LoadFile(f.helm().RepositoryConfig)
	if errors.Is(err, fs.ErrNotExist) {
		return logins, nil
	} else if err != nil {
		return nil, fmt.Errorf("read Helm's repositories: %w", err)
	}
	for _, e := range helmFile.Repositories {
		if e != nil {
			logins = append(logins, login{name: e.Name, fromHelm: true, password: e.Password, Repository: config.Repository{
				URL: e.URL, Username: e.Username, CAFile: e.CAFile, CertFile: e.CertFile, KeyFile: e.KeyFile,
				PassCredentials: e.PassCredentialsAll, InsecureSkipTLSVerify: e.InsecureSkipTLSverify,
			}})
		}
	}
	return logins, nil
}

// resolveAlias turns a dependency's @name or alias:name into a URL.
func (f *fetcher) resolveAlias(repository string) (string, error) {
	if repository == "" || strings.Contains(repository, "://") {
		return repository, nil
	}
	logins, err := f.logins()
	if err != nil {
		return "", err
	}
	name := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:")
	if i := slices.IndexFunc(logins, func(l login) bool { return l.name == name }); i >= 0 {
		return logins[i].URL, nil
	}
	return "", fmt.Errorf("no repository is named %q; add it under repositories", name)
}

// loginFor returns the most specific login whose URL contains the address, or the zero login.
func (f *fetcher) loginFor(address string) (login, error) {
	logins, err := f.logins()
	var best login
	for _, l := range logins {
		better := best.URL == "" || l.fromHelm == best.fromHelm && len(l.URL) > len(best.URL)
		if better && l.Privileged() && contains(l.URL, address) {
			best = l
		}
	}
	return best, err
}

func contains(base, address string) bool {
	outer, errOuter := url.Parse(base)
	inner, errInner := url.Parse(address)
	if errOuter != nil || errInner != nil || origin(outer) != origin(inner) {
		return false
	}
	return strings.HasPrefix(path.Join("/", inner.Path)+"/", strings.TrimSuffix(path.Join("/", outer.Path), "/")+"/")
}

// origin returns a URL's scheme, host and port in one spelling.
func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// credentials are a login with its secrets and files read.
type credentials struct {
	username, password string
	roots              *x509.CertPool
	certificates       []tls.Certificate
}

func (f *fetcher) credentials(l login) (credentials, error) {
	var errs []error
	read := func(file, secretName, literal string) []byte {
		data, err := f.material(l, file, secretName, literal)
		errs = append(errs, err)
		return data
	}
	c := credentials{
		username: string(read("", l.UsernameSecret, l.Username)),
		password: string(read("", l.PasswordSecret, l.password)),
	}
	ca, cert, key := read(l.CAFile, "", ""), read(l.CertFile, l.CertSecret, ""), read(l.KeyFile, l.KeySecret, "")
	err := errors.Join(errs...)
	if err == nil {
		err = c.parseTLS(ca, cert, key)
	}
	if err != nil {
		return c, fmt.Errorf("repository %s: %w", l.name, err)
	}
	return c, nil
}

// material returns one part of a login from whichever of its three forms is given.
func (f *fetcher) material(l login, file, secretName, literal string) ([]byte, error) {
	switch trusted := f.cfg.Trusted(); {
	case secretName != "":
		value := f.secrets.Get(secretName).Reveal()
		if value == "" {
			return nil, fmt.Errorf("the variable %s%s is unset or empty", secret.Prefix, secretName)
		}
		return []byte(value), nil
	case file == "":
		return []byte(literal), nil
	case l.fromHelm:
		return os.ReadFile(file)
	default:
		return trusted.ReadFile(trusted.FromRoot(file), config.MaxFileSize)
	}
}

func (c *credentials) parseTLS(ca, cert, key []byte) (err error) {
	if len(ca) > 0 {
		if c.roots, err = x509.SystemCertPool(); err != nil {
			return err
		}
		if !c.roots.AppendCertsFromPEM(ca) {
			return errors.New("caFile holds no PEM certificate")
		}
	}
	if len(cert) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			// The library's message can quote from the key.
			return errors.New("the client certificate and key are not a matching PEM pair")
		}
		c.certificates = []tls.Certificate{pair}
	}
	return nil
}
