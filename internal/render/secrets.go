package render

import (
	"maps"
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

// Secret is one write-only value of a release, and how it compares with what is deployed.
type Secret struct {
	result.Secret
	// Moves is set if the apply will send another value than some deployed object has.
	Moves bool
	// Undelivered is set if the job has a value that neither the deployed revision nor helmbot's last one has.
	Undelivered bool

	entry config.WriteOnly
	// value is the job's, if known is set.
	value secret.Sealed[string]
	known bool
	// presumed is set if Moves rests only on the value's source having changed, which the value need not have.
	presumed bool
	// decrypted is the value in its own type, if it comes from a SOPS file.
	decrypted secret.Sealed[any]
	// deployed has the value in each revision that has one, oldest first.
	deployed []secret.Sealed[string]
	// empty is set if an allowEmpty secret is empty, or is taken to be; blank, if plans render it so.
	empty, blank bool
}

func (s Secret) standIn(other, gentle bool) string {
	return shaped(s.Path, s.entry.Example, other, gentle)
}

// Deployed is what CompareSecrets compares with. Its functions are called only if a secret needs them.
type Deployed struct {
	// Summary is that of helmbot's last successful revision, or nil.
	Summary *helm.Summary
	// Current is set if that revision is the latest.
	Current bool
	// Present returns the revisions whose objects may be in the cluster, oldest first; Own, the
	// revision of Summary, or nil if it has been pruned. Both are nil if the release is not installed.
	Present func() ([]*helm.Revision, error)
	Own     func() (*helm.Revision, error)
}

// CompareSecrets finds rotations, by comparing the job's secrets with the deployed values in memory.
// A job that applies sends an unset allowEmpty secret as an empty one; one that only plans may just lack it.
func CompareSecrets(r *config.Release, job secret.Set, decrypted Decrypted, applies bool, deployed Deployed) ([]Secret, error) {
	var all []Secret
	for _, path := range slices.Sorted(maps.Keys(r.WriteOnly)) {
		entry := r.WriteOnly[path]
		s := Secret{Secret: result.Secret{Path: path, Name: entry.Secret, State: result.SecretNew}, entry: entry, value: job.Get(entry.Secret)}
		s.known = !job.Empty(entry.Secret) || (entry.AllowEmpty && (applies || job.Passed(entry.Secret)))
		s.empty = s.known && job.Empty(entry.Secret)
		if entry.Encrypted != nil {
			s.take(decrypted)
		}
		if deployed.Present != nil {
			if err := s.compare(deployed); err != nil {
				return nil, err
			}
		}
		all = append(all, s)
	}
	return all, nil
}

func (s *Secret) compare(deployed Deployed) error {
	if summary := deployed.Summary; !s.known && summary != nil && summary.WriteOnly[s.Path] != "" {
		s.State, s.Moves = result.SecretUnchecked, summary.WriteOnly[s.Path] != s.entry.Source()
		s.presumed = s.Moves
		return s.compareCiphertext(deployed)
	}
	present, err := deployed.Present()
	if err != nil {
		return err
	}
	differs := func(revision *helm.Revision) bool {
		value, found := config.MustPath(s.Path).Get(revision.Values.Reveal())
		return !found || (s.known && !diff.Equal(value, s.real()))
	}
	switch _, found := config.MustPath(s.Path).Get(present[0].Values.Reveal()); {
	case !found:
	case !s.known:
		s.State = result.SecretUnchecked
	case differs(present[0]):
		s.State = result.SecretRotated
	default:
		s.State = result.SecretUnchanged
	}
	s.Moves = slices.ContainsFunc(present, differs)
	if !s.known || s.State == result.SecretUnchanged {
		return nil
	}
	own, err := deployed.Own()
	s.Undelivered = own == nil || differs(own)
	return err
}

// Unmoved returns the secrets as they are if each value that the job cannot see is the deployed one,
// although its source has changed. It returns nil if there is no such value.
func Unmoved(secrets []Secret) []Secret {
	if !slices.ContainsFunc(secrets, func(s Secret) bool { return s.presumed }) {
		return nil
	}
	secrets = slices.Clone(secrets)
	for i := range secrets {
		if s := &secrets[i]; s.presumed {
			s.State, s.Moves, s.Undelivered, s.presumed = result.SecretUnchecked, false, false, false
		}
	}
	return secrets
}

// WithDeployed returns the secrets with the values that some revisions, oldest first, have for them.
// A render needs those to recognise them in live objects.
func WithDeployed(secrets []Secret, revisions []*helm.Revision) []Secret {
	secrets = slices.Clone(secrets)
	for i := range secrets {
		s := &secrets[i]
		for _, revision := range revisions {
			value, _ := config.MustPath(s.Path).Get(revision.Values.Reveal())
			if text, ok := value.(string); ok && s.typed() == nil {
				s.deployed = append(s.deployed, secret.Seal(text))
			}
		}
		if !s.known && s.entry.AllowEmpty && len(s.deployed) > 0 {
			s.empty = s.deployed[0].Reveal() == ""
		}
	}
	return secrets
}

// MayBeEmpty reports whether the entry has allowEmpty.
func (s Secret) MayBeEmpty() bool { return s.entry.AllowEmpty }

// Assumed reports whether an allowEmpty secret is unset in a job that only plans, so that whether it is empty is a guess.
func (s Secret) Assumed() bool { return s.entry.AllowEmpty && !s.known }

// MissingSecrets returns an error for each secret that an apply of the release needs and the job lacks.
func MissingSecrets(r *config.Release, job secret.Set) result.Findings {
	var missing result.Findings
	for _, path := range slices.Sorted(maps.Keys(r.WriteOnly)) {
		if entry := r.WriteOnly[path]; job.Empty(entry.Secret) && !entry.AllowEmpty && r.State != config.StateAbsent {
			f := result.Findingf(result.CodeMissingSecret, "%s%s is unset or empty, and %s needs it; give it to this job, or set allowEmpty: true on the entry",
				secret.Prefix, entry.Secret, path)
			f.Field = path
			missing = append(missing, f)
		}
	}
	return missing
}
