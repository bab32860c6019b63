package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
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

// Encrypted is one encrypted value. Its path is the same in the file and in the release's values.
type Encrypted struct {
	File *SOPSFile
	// Typed is what plans render a number or a boolean as: the entry's example, or else 1 or true. It is nil for a string.
	Typed any
	// Digest changes when the value does. It is taken of the ciphertext, so it tells nothing of the value.
	Digest string
}

// encryptedSource starts the Source of an encrypted value. No secret's name has a colon.
const encryptedSource = "sops:"

// IsEncryptedSource reports whether a Source is that of an encrypted value.
func IsEncryptedSource(source string) bool { return strings.HasPrefix(source, encryptedSource) }

var ciphertext = Pattern(`^ENC\[AES256_GCM,data:.*,iv:.+,tag:.+,type:(\w+)\]$`)

// IsCiphertext reports whether text is a value as SOPS encrypts it.
func IsCiphertext(text string) bool { return ciphertext().MatchString(text) }

// WithSecretFiles returns a copy of the release that has a WriteOnly entry for each encrypted value in
// its secretFiles. It also returns the files' other values, merged, with a null for each that is encrypted.
// It needs neither a key nor the sops program.
func (c *Config) WithSecretFiles(r *Release) (complete *Release, plain map[string]any, err error) {
	if len(r.SecretFiles) == 0 {
		return r, nil, nil
	}
	plain = map[string]any{}
	for i := range r.SecretFiles {
		values, err := secretValues(c, r, i)
		if err != nil {
			return nil, nil, err
		}
		MergeValues(plain, values)
	}
	complete = new(*r)
	complete.WriteOnly, complete.FromReleases = map[string]WriteOnly{}, maps.Clone(r.FromReleases)
	maps.Copy(complete.WriteOnly, r.WriteOnly)
	for path, value := range Leaves(plain) {
		overlaps := func(text string) bool { return MustPath(text).overlaps(path) }
		maps.DeleteFunc(complete.FromReleases, func(text string, _ Reference) bool { return overlaps(text) })
		if entry, encrypted := value.(WriteOnly); encrypted {
			path.Set(plain, nil)
			if !slices.ContainsFunc(keys(r.WriteOnly), overlaps) {
				complete.WriteOnly[path.String()] = entry
			}
		}
	}
	return complete, plain, nil
}

// secretValues returns the values of one of a release's secretFiles, with a WriteOnly for each that is encrypted.
func secretValues(c *Config, r *Release, i int) (map[string]any, error) {
	file, err := readSecretFile(c, r, i)
	if file == nil {
		return nil, err
	}
	place, examples := item("secretFiles", i), maps.Clone(r.SecretFiles[i].Examples)
	inherited := r.settings[place].inDefaults() || sharesSecretFile(c, r, r.SecretFiles[i].Path)
	values := file.values
	for path, value := range Leaves(values) {
		text, _ := value.(string)
		if !ciphertext().MatchString(text) {
			continue
		}
		if parsed, err := ParsePath(path.String()); err != nil || !slices.Equal(parsed, path) {
			return nil, &Error{File: file.Path, Message: fmt.Sprintf("the encrypted value at %q has an empty key, or is nested too deep", path)}
		}
		entry := WriteOnly{Secret: file.Path, Inherited: inherited, Encrypted: &Encrypted{File: file, Typed: typedLike(text), Digest: digest.Of(text)}}
		switch example, typed := examples[path.String()], entry.Encrypted.Typed; {
		case example == nil:
		case typed == nil:
			entry.Example = fmt.Sprint(example)
		case reflect.TypeOf(example) != reflect.TypeOf(typed):
			return nil, r.Fault(place+".examples", "the example for %s must be of the encrypted value's type, such as %v", path, typed)
		default:
			entry.Encrypted.Typed = example
		}
		delete(examples, path.String())
		path.Set(values, entry)
	}
	if len(examples) > 0 && !inherited && !r.declared.onSeveral {
		return nil, r.Fault(place+".examples", "%s has no encrypted value at %s", file.Path, keys(examples)[0])
	}
	return values, nil
}

// typedLike returns a value of a ciphertext's type, or nil for a string.
func typedLike(text string) any {
	switch ciphertext().FindStringSubmatch(text)[1] {
	case "int", "float":
		return 1.0 // Every number in a values file is a float.
	case "bool":
		return true
	}
	return nil
}

func sharesSecretFile(c *Config, r *Release, name string) bool {
	return slices.ContainsFunc(c.Releases, func(other *Release) bool {
		same := func(file SecretFile) bool { return c.FromRoot(file.Path) == c.FromRoot(name) }
		return other.Name != r.Name && slices.ContainsFunc(other.SecretFiles, same)
	})
}

// SOPSFiles returns those of the releases' secretFiles that can be read.
func (c *Config) SOPSFiles(releases ...*Release) (files []*SOPSFile) {
	for _, r := range releases {
		for i := range r.SecretFiles {
			if file, _ := readSecretFile(c, r, i); file != nil && r.State != StateAbsent {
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
	trusted := c.Trusted()
	known, _ := trusted.found.keyServices.Get(context.Background(), struct{}{}, func() (services []string, _ error) {
		for _, file := range trusted.SOPSFiles(trusted.Releases...) {
			services = append(services, file.services...)
		}
		return services, nil
	})
	for _, service := range file.services {
		if kind, _, _ := strings.Cut(service, " "); !slices.Contains(known, service) {
			return &Error{File: file.Path, Message: "it names a key service, under " + kind + ", that the default branch does not use; " +
				"it is decrypted once it is merged, and not before"}
		}
	}
	return nil
}

// readSecretFile returns nil for an optional file that is missing.
func readSecretFile(c *Config, r *Release, i int) (*SOPSFile, error) {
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
	if err := f.err(); err != nil {
		return nil, err
	}
	return file, nil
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
