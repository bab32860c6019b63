// Package chartserver serves charts on loopback, from an HTTP repository and an OCI registry, for tests
// and the benchmark. Like net/http/httptest, it panics on failure.
package chartserver

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// Chart is a packaged chart.
type Chart struct {
	Name, Version string
	Archive       []byte
	// Provenance is nil for an unsigned chart.
	Provenance []byte
}

// NewChart packages files, keyed by their paths in the chart. It adds a Chart.yaml if there is none.
func NewChart(name, version string, files map[string]string) Chart {
	all := map[string]string{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %q\n", name, version)}
	maps.Copy(all, files)
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		check(writer.WriteHeader(&tar.Header{Name: name + "/" + path, Mode: 0o644, Size: int64(len(all[path]))}))
		must(writer.Write([]byte(all[path])))
	}
	check(writer.Close())
	check(zipper.Close())
	return Chart{Name: name, Version: version, Archive: archive.Bytes()}
}

// FileName returns the name that helm package gives the archive.
func (c Chart) FileName() string { return c.Name + "-" + c.Version + ".tgz" }

func (c Chart) sum() string { return fmt.Sprintf("%x", sha256.Sum256(c.Archive)) }

// Signer is a PGP key.
type Signer struct {
	key *openpgp.Entity
	// Keyring holds the public key, in the binary form that Helm reads.
	Keyring []byte
}

// NewSigner generates a key.
func NewSigner() *Signer {
	key := must(openpgp.NewEntity("charts", "", "charts@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	var keyring bytes.Buffer
	check(key.Serialize(&keyring))
	return &Signer{key, keyring.Bytes()}
}

// Sign returns the chart with a provenance file.
func (s *Signer) Sign(c Chart) Chart {
	var signed bytes.Buffer
	writer := must(clearsign.Encode(&signed, s.key.PrivateKey, nil))
	must(fmt.Fprintf(writer, "name: %s\nversion: %s\n\n...\nfiles:\n  %s: sha256:%s\n", c.Name, c.Version, c.FileName(), c.sum()))
	check(writer.Close())
	c.Provenance = signed.Bytes()
	return c
}
