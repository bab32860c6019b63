package charts

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
)

const (
	ociScheme = "oci://"
	// maxDownloads limits the dependencies of one chart that are fetched at once.
	maxDownloads = 8
	// downloadTimeout limits finding and fetching one chart.
	downloadTimeout = 5 * time.Minute
)

// A request names a remote chart.
type request struct {
	// repository is empty if chart is a whole address.
	repository, chart, version string
	devel                      bool
	// keyring is set if the chart must be verified.
	keyring string
}

func releaseRequest(r *config.Release) request {
	req := request{repository: r.Repository, chart: r.Chart, version: r.Version, devel: r.Devel}
	if r.Verify {
		req.keyring = r.Keyring
	}
	return req
}

func (req request) address() string {
	if req.repository == "" {
		return req.chart
	}
	return strings.TrimSuffix(req.repository, "/") + "/" + req.chart
}

func (req request) id() string {
	return digest(req.address(), req.version, strconv.FormatBool(req.devel))
}

// fixed reports whether the address alone names one archive.
func (req request) fixed() bool {
	if strings.HasPrefix(req.address(), ociScheme) {
		return strings.ContainsAny(path.Base(req.chart), ":@")
	}
	return req.repository == ""
}

// A download is a chart archive, and the way to its provenance file.
type download struct {
	// name is the file name under which the archive was signed; empty means name-version.tgz.
	name    string
	archive []byte
	// version is what the source lists the archive as, if it lists it.
	version    string
	provenance func() ([]byte, error)
}

func (l *Loader) remoteTree(ctx context.Context, r *config.Release, pin Pin) (*tree, error) {
	req := releaseRequest(r)
	switch {
	case pin.Version == "" || req.fixed():
	case allows(r.Version, r.Devel, pin.Version):
		req.version = pin.Version
	case pin.Digest != "":
		return nil, fmt.Errorf("%w: the release does not allow version %s of %s; plan again", ErrMoved, pin.Version, r.Chart)
	}
	u, err := l.readRemote(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("chart %w", err)
	}
	return l.link(r, u)
}

func (l *Loader) readRemote(ctx context.Context, req request) (*unit, error) {
	return l.remote.Get(ctx, req, func() (*unit, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, fmt.Errorf("not downloaded within %s", downloadTimeout))
		defer cancel()
		u, err := l.fetchUnit(ctx, req)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", public(req.address()), err)
		}
		return u, nil
	})
}

func (l *Loader) fetchUnit(ctx context.Context, req request) (*unit, error) {
	got, err := l.fetcher.download(ctx, req)
	if err != nil {
		return nil, err
	}
	u, err := new(budget).unpack(got.archive, 0)
	switch {
	case err != nil:
		return nil, err
	case got.version != "" && !allows(got.version, false, u.meta.Version):
		return nil, fmt.Errorf("the archive listed as version %s holds version %s", got.version, u.meta.Version)
	case req.fixed() && !allows(req.version, true, u.meta.Version):
		return nil, fmt.Errorf("the archive holds version %s, but the release asks for %s", u.meta.Version, req.version)
	case req.keyring == "":
		return u, nil
	case got.name == "":
		got.name = u.meta.Name + "-" + u.meta.Version + ".tgz"
	}
	return u, l.verify(got, req.keyring)
}

func (f *fetcher) download(ctx context.Context, req request) (_ *download, err error) {
	if req.repository, err = f.resolveAlias(req.repository); err != nil {
		return nil, err
	}
	switch {
	case strings.HasPrefix(req.address(), ociScheme):
		return f.pull(ctx, req)
	case req.repository == "":
		return f.archive(ctx, req.chart, req.chart, "")
	}
	return f.fromIndex(ctx, req)
}

// archive fetches the file at address, which repository names. Its SHA-256 is sum, if that is known.
func (f *fetcher) archive(ctx context.Context, repository, address, sum string) (*download, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the archive's address is not a URL: %w", withoutURL(err))
	}
	got := &download{name: path.Base(location.Path)}
	got.provenance = func() ([]byte, error) {
		location.Path, location.RawPath = location.Path+".prov", location.EscapedPath()+".prov"
		return f.get(ctx, repository, location.String(), provenanceFile)
	}
	fetch := func() ([]byte, error) { return f.get(ctx, repository, address, archiveFile) }
	if sum == "" {
		got.archive, err = f.revalidate(ctx, repository, address, archiveFile)
	} else {
		got.archive, err = f.cache.blob(sum, fetch)
	}
	return got, err
}

// public returns an address without the parts that can hold a token.
func public(address string) string {
	location, err := url.Parse(address)
	if err != nil {
		return "an invalid URL"
	}
	location.User, location.RawQuery = nil, ""
	return location.String()
}
