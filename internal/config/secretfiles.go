package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/digest"
)

// SOPSFile is a file under secretFiles, as far as it can be read without a key.
type SOPSFile struct {
	// Path is from the repository's root.
	Path string
	// Data is the file as it is committed.
	Data []byte
	// DataKey identifies the key that the values are encrypted with. Editing the file keeps it, and so does a copy.
	DataKey string

	values map[string]any
	// services describes each remote key service that sops may call for the file, by kind and settings.
	services []string
}

// Encrypted is one encrypted value.
type Encrypted struct {
	File *SOPSFile
	// Path is the same in the file and in the release's values.
	Path Path
	// Zero is the zero value of the value's type: "", 0.0 or false.
	Zero any
	// Digest changes when the value does. It is taken of the ciphertext, so it tells nothing of the value.
	Digest string
	// Example is the entry's public value for plans, or nil.
	Example any
	// Inherited says that the file comes from defaults, or that other releases have it too.
	Inherited bool
}

// SecretValues is what a release's secretFiles give, merged in order.
type SecretValues struct {
	// Plain has the values that are not encrypted, and a null in place of each that is.
	Plain map[string]any
	// Encrypted is sorted by path. It leaves out what a writeOnly entry replaces.
	Encrypted []Encrypted
}

var ciphertext = Pattern(`^ENC\[AES256_GCM,data:.*,iv:.+,tag:.+,type:(\w+)\]$`)

// SecretValues reads a release's secretFiles. It needs neither a key nor the sops program.
func (c *Config) SecretValues(r *Release) (SecretValues, error) {
	merged := map[string]any{}
	for i, written := range r.SecretFiles {
		file, err := c.secretFile(r, i)
		if err != nil {
			return SecretValues{}, err
		} else if file == nil {
			continue
		}
		inherited := r.settings[item("secretFiles", i)].inDefaults() || c.sharesSecretFile(r, written.Path)
		unused := maps.Clone(written.Examples)
		values := CloneValues(file.values)
		for path, value := range Leaves(values) {
			if text, _ := value.(string); ciphertext().MatchString(text) {
				secret := &Encrypted{file, path, zeroOf(text), digest.Of(text), written.Examples[path.String()], inherited}
				path.Set(values, secret)
				delete(unused, path.String())
			}
		}
		if len(unused) > 0 && !inherited {
			return SecretValues{}, r.Fault(item("secretFiles", i)+".examples", "%s has no encrypted value at %s", file.Path, keys(unused)[0])
		}
		MergeValues(merged, values)
	}

	out := SecretValues{Plain: merged}
	for path, value := range Leaves(merged) {
		if secret, ok := value.(*Encrypted); ok {
			path.Set(merged, nil)
			if !slices.ContainsFunc(keys(r.WriteOnly), func(text string) bool { return MustPath(text).overlaps(path) }) {
				out.Encrypted = append(out.Encrypted, *secret)
			}
		}
	}
	return out, nil
}

func zeroOf(text string) any {
	switch ciphertext().FindStringSubmatch(text)[1] {
	case "int", "float":
		return 0.0 // As every number in a values file is.
	case "bool":
		return false
	}
	return ""
}

func (c *Config) sharesSecretFile(r *Release, name string) bool {
	return slices.ContainsFunc(c.Releases, func(other *Release) bool {
		same := func(file SecretFile) bool { return c.FromRoot(file.Path) == c.FromRoot(name) }
		return other.Name != r.Name && slices.ContainsFunc(other.SecretFiles, same)
	})
}

// SOPSFiles returns those of the releases' secretFiles that can be read.
func (c *Config) SOPSFiles(releases ...*Release) (files []*SOPSFile) {
	for _, r := range releases {
		for i := range r.SecretFiles {
			if file, _ := c.secretFile(r, i); file != nil && r.State != StateAbsent {
				files = append(files, file)
			}
		}
	}
	return files
}

// CheckKeyServices returns an Error if sops would call a key service for the file that no file of the
// default branch names. Such a call carries the job's credentials to an address of the file's choosing.
func (c *Config) CheckKeyServices(file *SOPSFile) error {
	if c.Trusted() == c || len(file.services) == 0 {
		return nil
	}
	var known []string
	for _, trusted := range c.Trusted().SOPSFiles(c.Trusted().Releases...) {
		known = append(known, trusted.services...)
	}
	for _, service := range file.services {
		if kind, _, _ := strings.Cut(service, " "); !slices.Contains(known, service) {
			return &Error{File: file.Path, Message: "it names a key service, under " + kind + ", that the default branch does not use; " +
				"it is decrypted once it is merged, and not before"}
		}
	}
	return nil
}

// secretFile returns nil for an optional file that is missing.
func (c *Config) secretFile(r *Release, i int) (*SOPSFile, error) {
	name := c.FromRoot(r.SecretFiles[i].Path)
	data, err := c.ReadFile(name, MaxFileSize)
	if r.SecretFiles[i].Optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, r.Fault(item("secretFiles", i), "secret file %v", err)
	}
	return ParseSOPS(name, data)
}

// ParseSOPS reads a SOPS file of YAML or JSON. Its errors quote no value.
func ParseSOPS(name string, data []byte) (*SOPSFile, error) {
	document, err := parseYAML(name, data)
	if err != nil {
		return nil, err
	}
	f := &faults{}
	var top *node
	if document != nil {
		top = parser{name, f}.document(document)
	}
	if !top.isSOPS() {
		return nil, &Error{File: name, Message: "this is not a YAML or JSON file that SOPS has encrypted; encrypt it, or list it under valuesFiles"}
	}
	values, _ := f.helmValue(top.without("sops")).(map[string]any)
	metadata, _ := f.helmValue(top.get("sops").without("mac", "lastmodified", "version")).(map[string]any)
	file := &SOPSFile{Path: name, Data: data, DataKey: digest.Of(metadata), services: keyServices(metadata)}
	file.values, _ = withoutComments(values).(map[string]any)
	return file, f.err()
}

// withoutComments drops the comments in lists, which SOPS stores as items of their own.
func withoutComments(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = withoutComments(inner)
		}
	case []any:
		kept := []any{}
		for _, element := range value {
			if text, _ := element.(string); !ciphertext().MatchString(text) || !strings.HasSuffix(text, ",type:comment]") {
				kept = append(kept, withoutComments(element))
			}
		}
		return kept
	}
	return value
}

// callsNothing lists the metadata for which sops reaches no other machine. Whatever else a later SOPS
// adds counts as a key service.
var callsNothing = []string{
	"age", "pgp", "shamir_threshold", "mac_only_encrypted", "encrypted_suffix", "unencrypted_suffix",
	"encrypted_regex", "unencrypted_regex", "encrypted_comment_regex", "unencrypted_comment_regex",
}

func keyServices(metadata map[string]any) (services []string) {
	for _, kind := range keys(metadata) {
		entries, isList := metadata[kind].([]any)
		if !isList && metadata[kind] != nil {
			entries = []any{metadata[kind]}
		}
		for _, entry := range entries {
			settings, isMap := clone(entry).(map[string]any)
			switch {
			case slices.Contains(callsNothing, kind):
			case kind == "key_groups" && isMap:
				services = append(services, keyServices(settings)...)
			default:
				// These two differ from file to file, and say nothing of where the call goes.
				delete(settings, "enc")
				delete(settings, "created_at")
				if isMap {
					entry = settings
				}
				text, _ := json.Marshal(entry) // It was read from JSON.
				services = append(services, kind+" "+string(text))
			}
		}
	}
	return services
}
