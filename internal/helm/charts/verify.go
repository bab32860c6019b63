package charts

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ProtonMail/go-crypto/openpgp"
	"helm.sh/helm/v3/pkg/provenance"

	"github.com/OWNER/helmbot/internal/config"
)

// verify checks that a key in the keyring, a file named as in the config, signed the archive.
func (l *Loader) verify(got *download, keyring string) error {
	keys, err := l.readKeyring(keyring)
	if err != nil {
		return fmt.Errorf("keyring %s: %w", keyring, err)
	}
	signature, err := got.provenance()
	if err == nil {
		err = checkSignature(keys, got, signature)
	}
	if err != nil {
		return fmt.Errorf("verify %s: %w", got.name, err)
	}
	return nil
}

func (l *Loader) readKeyring(name string) (openpgp.EntityList, error) {
	data, err := l.cfg.ReadFile(l.cfg.FromRoot(name), config.MaxFileSize)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(data, []byte("-----BEGIN PGP")) {
		return openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
	}
	return openpgp.ReadKeyRing(bytes.NewReader(data))
}

// checkSignature goes through files because Helm's check does: the signature covers the archive's name.
func checkSignature(keys openpgp.EntityList, got *download, signature []byte) error {
	dir, err := os.MkdirTemp("", "helmbot-verify-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, filepath.Base(got.name))
	if err := errors.Join(os.WriteFile(archive, got.archive, 0o600), os.WriteFile(archive+".prov", signature, 0o600)); err != nil {
		return err
	}
	_, err = (&provenance.Signatory{KeyRing: keys}).Verify(archive, archive+".prov")
	return err
}
