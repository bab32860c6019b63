package charts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A cache keeps downloads between runs. It only saves time: where it cannot be read or written,
// or is damaged, the file is downloaded. The zero value keeps nothing.
type cache struct{ dir string }

func newCache(dir string) cache {
	if dir != "" {
		return cache{dir}
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return cache{}
	}
	return cache{filepath.Join(base, "helmbot")}
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isSHA256(sum string) bool {
	raw, err := hex.DecodeString(sum)
	return err == nil && len(raw) == sha256.Size
}

// blob returns the content whose SHA-256 is sum, from the cache or else from fetch.
func (c cache) blob(sum string, fetch func() ([]byte, error)) ([]byte, error) {
	if !isSHA256(sum) {
		return nil, fmt.Errorf("%q is not a SHA-256 digest", sum)
	}
	if data := c.read("archives", sum); sha256Hex(data) == sum {
		return data, nil
	}
	data, err := fetch()
	if err != nil {
		return nil, err
	}
	if got := sha256Hex(data); got != sum {
		return nil, fmt.Errorf("the archive has digest sha256:%s, but its repository lists sha256:%s", got, sum)
	}
	_ = c.write("archives", sum, data)
	return data, nil
}

// tagged returns the last answer from an address, with its ETag.
func (c cache) tagged(address string) (etag string, data []byte) {
	header, data, _ := bytes.Cut(c.read("etags", sha256Hex([]byte(address))), []byte("\n"))
	sum, tag, _ := bytes.Cut(header, []byte(" "))
	if string(sum) != sha256Hex(data) {
		return "", nil
	}
	return string(tag), data
}

func (c cache) keepTagged(address, etag string, data []byte) {
	_ = c.write("etags", sha256Hex([]byte(address)), []byte(sha256Hex(data)+" "+etag+"\n"), data)
}

func (c cache) read(kind, name string) []byte {
	if c.dir == "" {
		return nil
	}
	data, _ := os.ReadFile(filepath.Join(c.dir, kind, name))
	return data
}

// write replaces a file in one step, as other runs may share the directory.
func (c cache) write(kind, name string, parts ...[]byte) error {
	if c.dir == "" {
		return nil
	}
	dir := filepath.Join(c.dir, kind)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	for _, part := range parts {
		if _, err := temp.Write(part); err != nil {
			return errors.Join(err, temp.Close())
		}
	}
	if err := temp.Close(); err != nil {
		return err
	}
	return os.Rename(temp.Name(), filepath.Join(dir, name))
}
