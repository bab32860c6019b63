package charts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	dockerconfig "oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// pull fetches a chart from an OCI registry. It uses the library under Helm's registry client, because
// that client cannot be cancelled, drops the digest of tag@digest and falls back to plain HTTP unasked.
func (f *fetcher) pull(ctx context.Context, req request) (*download, error) {
	repository, err := f.registry(ctx, req.address())
	if err != nil {
		return nil, err
	}
	got := &download{}
	var data []byte
	if req.fixed() {
		data, err = fetchManifest(ctx, repository, repository.Reference.Reference)
	} else {
		got.version, data, err = f.findManifest(ctx, repository, req)
	}
	if err != nil {
		return nil, registryError(err)
	}
	manifest, err := chartManifest(ctx, repository, data)
	if err != nil {
		return nil, err
	}
	layer := func(what string, mediaTypes ...string) ([]byte, error) {
		i := slices.IndexFunc(manifest.Layers, func(d ocispec.Descriptor) bool { return slices.Contains(mediaTypes, d.MediaType) })
		switch {
		case i < 0:
			return nil, fmt.Errorf("the artifact holds no %s", what)
		case manifest.Layers[i].Size > maxChartSize:
			return nil, errTooLarge
		}
		return f.cache.blob(strings.TrimPrefix(string(manifest.Layers[i].Digest), "sha256:"), func() ([]byte, error) {
			data, err := content.FetchAll(ctx, repository.Blobs(), manifest.Layers[i])
			return data, registryError(err)
		})
	}
	got.provenance = func() ([]byte, error) { return layer("provenance file", registry.ProvLayerMediaType) }
	got.archive, err = layer("Helm chart", chartLayers...)
	return got, err
}

var chartLayers = []string{registry.ChartLayerMediaType, registry.LegacyChartLayerMediaType}

// maxManifests limits what is read under an index in search of a chart.
const maxManifests = 64

// chartManifest reads a manifest. If it is an index, which may also list images and signatures, the
// result is the one chart under it; or a manifest without layers, if there is none.
func chartManifest(ctx context.Context, repository *remote.Repository, data []byte) (found ocispec.Manifest, err error) {
	var chart ocispec.Descriptor
	for queue, read := [][]byte{data}, 0; len(queue) > 0; queue = queue[1:] {
		var manifest struct {
			ocispec.Manifest
			Manifests []ocispec.Descriptor `json:"manifests"`
		}
		if err := json.Unmarshal(queue[0], &manifest); err != nil {
			return found, fmt.Errorf("read the manifest: %w", err)
		}
		if i := slices.IndexFunc(manifest.Layers, func(d ocispec.Descriptor) bool { return slices.Contains(chartLayers, d.MediaType) }); i >= 0 {
			if chart.Digest != "" && chart.Digest != manifest.Layers[i].Digest {
				return found, errors.New("the index lists several charts; name one by its digest")
			}
			found, chart = manifest.Manifest, manifest.Layers[i]
		}
		for _, entry := range manifest.Manifests {
			read++
			if read > maxManifests {
				return found, fmt.Errorf("the index lists more than the limit of %d manifests", maxManifests)
			}
			data, err := fetchManifest(ctx, repository, entry.Digest.String())
			if err != nil {
				return found, registryError(err)
			}
			queue = append(queue, data)
		}
	}
	return found, nil
}

// findManifest asks for an exact version directly, as not every account may list tags.
func (f *fetcher) findManifest(ctx context.Context, repository *remote.Repository, req request) (version string, manifest []byte, err error) {
	if isExact(req.version) {
		for _, version := range []string{bare(req.version), "v" + bare(req.version)} {
			if manifest, err = fetchManifest(ctx, repository, version); !errors.Is(err, errdef.ErrNotFound) {
				return version, manifest, err
			}
		}
	}
	versions, err := f.tags.Get(ctx, req.address(), func() (versions []string, err error) {
		err = repository.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				// Like Helm, pass over moving tags such as 1.2 and latest.
				if version := strings.ReplaceAll(tag, "_", "+"); isExact(version) {
					versions = append(versions, version)
				}
			}
			return nil
		})
		return versions, err
	})
	if err != nil {
		return "", nil, fmt.Errorf("look for version %q: %w", req.version, registryError(err))
	}
	i, err := req.pick(versions)
	if err != nil {
		return "", nil, err
	}
	manifest, err = fetchManifest(ctx, repository, versions[i])
	return versions[i], manifest, err
}

// toTag follows Helm, which writes the plus sign of a version as an underscore.
func toTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

func fetchManifest(ctx context.Context, repository *remote.Repository, reference string) ([]byte, error) {
	_, data, err := oras.FetchBytes(ctx, repository, toTag(reference), oras.DefaultFetchBytesOptions)
	return data, err
}

func registryError(err error) error {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(response.StatusCode)
	}
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return statusError(http.StatusUnauthorized)
	}
	return withoutURL(err)
}

func (f *fetcher) registry(ctx context.Context, address string) (*remote.Repository, error) {
	repository, err := remote.NewRepository(toTag(strings.TrimPrefix(address, ociScheme)))
	if err != nil {
		return nil, err
	}
	l, err := f.loginFor(ociScheme + repository.Reference.Registry + "/" + repository.Reference.Repository)
	if err != nil {
		return nil, err
	}
	repository.PlainHTTP = l.PlainHTTP
	repository.Client, err = f.registries.Get(ctx, l, func() (*auth.Client, error) {
		t, err := f.transport(ctx, l)
		if err != nil {
			return nil, err
		}
		client := &auth.Client{Client: &http.Client{Transport: t}, Cache: auth.NewCache(), Credential: f.storedCredential}
		if t.password != "" {
			client.Credential = auth.StaticCredential(repository.Reference.Registry, auth.Credential{Username: t.username, Password: t.password})
		}
		return client, nil
	})
	return repository, err
}

// storedCredential looks for what helm registry login, or else docker login, has saved for a host.
func (f *fetcher) storedCredential(ctx context.Context, host string) (auth.Credential, error) {
	options := dockerconfig.StoreOptions{DetectDefaultNativeStore: true}
	var stores []dockerconfig.Store
	// Helm leaves an empty file behind, which the library would refuse.
	if info, err := os.Stat(f.helm().RegistryConfig); err == nil && info.Size() > 0 {
		store, err := dockerconfig.NewStore(f.helm().RegistryConfig, options)
		if err != nil {
			return auth.EmptyCredential, fmt.Errorf("read Helm's registry logins: %w", err)
		}
		stores = append(stores, store)
	}
	// As in Helm, a Docker config that cannot be read does not stop an anonymous pull.
	if store, err := dockerconfig.NewStoreFromDocker(options); err == nil {
		stores = append(stores, store)
	}
	if len(stores) == 0 {
		return auth.EmptyCredential, nil
	}
	return dockerconfig.Credential(dockerconfig.NewStoreWithFallbacks(stores[0], stores[1:]...))(ctx, host)
}
