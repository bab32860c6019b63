package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Decrypted has the values of a release's SOPS files, by write-only path.
type Decrypted map[string]secret.Sealed[any]

// Decrypt opens the SOPS files that a release takes values from, each once. Its errors are public.
func Decrypt(ctx context.Context, cfg *config.Config, r *config.Release, job secret.Set) (Decrypted, error) {
	decrypted, opened := Decrypted{}, map[*config.SOPSFile]secret.Sealed[map[string]any]{}
	for _, file := range SOPSFiles(r) {
		if err := cfg.CheckKeyServices(file); err != nil {
			return nil, result.Public(result.CodeKeyService, err)
		}
		values, err := job.Decrypt(ctx, file.Data)
		if err != nil {
			return nil, result.Public(result.CodeMissingSecret, &config.Error{File: file.Path, Message: err.Error()})
		}
		opened[file] = values
	}
	for _, path := range slices.Sorted(maps.Keys(r.WriteOnly)) {
		encrypted := r.WriteOnly[path].Encrypted
		if encrypted == nil {
			continue
		}
		value, _ := config.MustPath(path).Get(opened[encrypted.File].Reveal())
		if text, _ := value.(string); value == nil || config.IsCiphertext(text) {
			return nil, result.Errorf(result.CodeMissingSecret, "%s: sops does not decrypt the value at %s", encrypted.File.Path, path)
		} else if strings.ContainsRune(text, utf8.RuneError) { // sops prints that for each byte that is not UTF-8
			return nil, result.Errorf(result.CodeMissingSecret, "%s: the value at %s is binary, and Helm's values hold only text; "+
				"store it as base64 text, without the !!binary tag", encrypted.File.Path, path)
		}
		decrypted[path] = secret.Seal(value)
	}
	return decrypted, nil
}

// SOPSFiles returns the files that a release's write-only values come from.
func SOPSFiles(r *config.Release) (files []*config.SOPSFile) {
	for _, path := range slices.Sorted(maps.Keys(r.WriteOnly)) {
		if encrypted := r.WriteOnly[path].Encrypted; encrypted != nil && !slices.Contains(files, encrypted.File) {
			files = append(files, encrypted.File)
		}
	}
	return files
}

// Undecrypted reports whether the value is in a SOPS file that has not been opened.
func (s Secret) Undecrypted() bool { return s.entry.Encrypted != nil && !s.known }

// typed returns what plans render a number or a boolean as. It is nil for a string.
func (s Secret) typed() any {
	if s.entry.Encrypted == nil {
		return nil
	}
	return s.entry.Encrypted.Typed
}

// typedStandIn returns the stand-in for a number or a boolean.
func (s Secret) typedStandIn(other, gentle bool) any {
	number, isNumber := s.typed().(float64)
	switch {
	case !other:
		return s.typed()
	case !isNumber:
		return s.typed() != true
	case gentle:
		return number + 1
	}
	return numberStandIn(number, true)
}

// real returns the job's value, in its type.
func (s Secret) real() any {
	if s.entry.Encrypted != nil {
		return s.decrypted.Reveal()
	}
	return s.value.Reveal()
}

// take gives the secret its value from a SOPS file, if that has been opened.
func (s *Secret) take(decrypted Decrypted) {
	s.decrypted, s.known = decrypted[s.Path]
	s.value, s.empty = secret.Sealed[string]{}, false
	if s.known && s.typed() == nil {
		s.value = secret.Seal(fmt.Sprint(s.decrypted.Reveal()))
	}
}

// compareCiphertext tells a rotation without a key, from where the deployed revision had the value.
func (s *Secret) compareCiphertext(deployed Deployed) error {
	switch {
	case s.entry.Encrypted == nil || !config.IsEncryptedSource(deployed.Summary.WriteOnly[s.Path]):
	case s.Moves:
		s.State, s.Undelivered = result.SecretRotated, true
	case deployed.Current:
		s.State = result.SecretUnchanged // no revision is read for a release that does not change
	default:
		return s.compareWithOwn(deployed)
	}
	return nil
}

// compareWithOwn compares later revisions with helmbot's last one, which has the value that the file still holds.
func (s *Secret) compareWithOwn(deployed Deployed) error {
	own, err := deployed.Own()
	if own == nil {
		return err
	}
	present, err := deployed.Present()
	if err != nil {
		return err
	}
	path := config.MustPath(s.Path)
	wanted, _ := path.Get(own.Values.Reveal())
	differs := func(revision *helm.Revision) bool {
		value, _ := path.Get(revision.Values.Reveal())
		return !diff.Equal(value, wanted)
	}
	s.Moves = slices.ContainsFunc(present, differs)
	switch _, found := path.Get(present[0].Values.Reveal()); {
	case !found:
	case differs(present[0]):
		s.State = result.SecretRotated
	default:
		s.State = result.SecretUnchanged
	}
	return nil
}

// maskTyped masks what each number or boolean affects. They are varied one at a time, and never with
// the strings: a switch can take away the very object that holds those.
func (o *Output) maskTyped(ctx context.Context) {
	for _, s := range o.session.Secrets {
		if s.typed() == nil {
			continue
		}
		if variant, _ := o.session.firstThatRenders(ctx, orGently(only(s))); variant != nil {
			o.mark(variant, diff.Mask{Moves: s.Moves, Rotated: s.Moves})
		}
	}
}
