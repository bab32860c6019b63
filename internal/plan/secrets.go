package plan

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/secret"
)

// compareSecrets finds rotations, by comparing the job's secrets with the deployed values in memory.
func (w *work) compareSecrets(ctx context.Context) error {
	w.rotated = map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(w.release.WriteOnly)) {
		entry := w.release.WriteOnly[path]
		state, err := w.secretState(ctx, path, entry)
		if err != nil {
			return err
		}
		renamed := w.own != nil && w.own.WriteOnly[path] != "" && w.own.WriteOnly[path] != entry.Secret
		w.rotated[path] = state == SecretRotated || state == SecretNew && w.history.Installed() || state == SecretUnchecked && renamed
		w.out.Secrets = append(w.out.Secrets, Secret{Path: path, Name: entry.Secret, State: state})
	}
	return nil
}

func (w *work) secretState(ctx context.Context, path string, entry config.WriteOnly) (SecretState, error) {
	value, set := w.planner.Secrets.Get(entry.Secret).Reveal(), w.planner.Secrets.Passed(entry.Secret)
	have := set && (value != "" || entry.AllowEmpty)
	switch {
	case !w.history.Installed():
		return SecretNew, nil
	case !have && w.own != nil && (w.own.WriteOnly[path] != "" || w.own.Digests.Input == w.inputs.digests.Input):
		return SecretUnchecked, nil
	}
	revision, err := w.load(ctx, w.history.Present()[0])
	if err != nil {
		return "", err
	}
	switch deployed, found := config.MustPath(path).Get(revision.Values); {
	case !found:
		return SecretNew, nil
	case !have:
		return SecretUnchecked, nil
	case deployed == value:
		return SecretUnchanged, nil
	}
	return SecretRotated, nil
}

// MissingSecrets returns an error for each secret that an apply of the release needs and the job lacks.
func (p *Planner) MissingSecrets(r *config.Release) Findings {
	var missing Findings
	for _, path := range slices.Sorted(maps.Keys(r.WriteOnly)) {
		entry := r.WriteOnly[path]
		if p.Secrets.Empty(entry.Secret) && !entry.AllowEmpty && r.State != config.StateAbsent {
			missing = append(missing, Finding{Code: CodeMissingSecret, Field: path, Message: fmt.Sprintf(
				"%s%s is unset or empty, and %s needs it; give it to this job, or set allowEmpty: true on the entry",
				secret.Prefix, entry.Secret, path)})
		}
	}
	return missing
}

// leakTest returns the last net, for text that a person or the cluster wrote: it reports whether the text
// holds one of the job's secrets, or one that the revisions were deployed with. Nothing rendered
// from stand-ins goes through it, or a secret that is a common word would show by its absence.
func leakTest(secrets secret.Set, revisions []*helm.Revision) func(string) bool {
	var values []string
	secrets.Mask(func(value string) { values = append(values, value) })
	for _, revision := range revisions {
		if revision.Record == nil {
			continue
		}
		for text := range revision.Record.WriteOnly {
			if path, err := config.ParsePath(text); err == nil {
				value, _ := path.Get(revision.Values)
				values = append(values, fmt.Sprint(value))
			}
		}
	}
	var forms []string
	for _, value := range values {
		forms = append(forms, value, base64.RawStdEncoding.EncodeToString([]byte(value)), url.QueryEscape(value))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 16 {
				forms = append(forms, line)
			}
		}
	}
	return func(text string) bool {
		return slices.ContainsFunc(forms, func(form string) bool {
			// A short secret turns up inside other words by chance.
			return form != "" && (text == form || len(form) >= 8 && strings.Contains(text, form))
		})
	}
}
