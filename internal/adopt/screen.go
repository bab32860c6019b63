package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// Screening says how an import tells secrets from settings.
type Screening struct {
	// Secrets and CacheDir are for downloading the charts, which are rendered to see what each value does.
	Secrets  secret.Set
	CacheDir string
	// Offline downloads no chart.
	Offline bool
	// Plain and Secret are value paths. What is at or under one is a setting, or a secret, whatever it looks like.
	Plain, Secret []string
	// Confirm asks about a doubtful value, and returns the answer. Without it, all of them are withheld.
	Confirm func(question string) string
}

// A screen keeps the secrets in releases' values from being written down.
type screen struct {
	*Draft
	Screening
	loader *charts.Loader
	// plain and secret hold, by release name, the paths that the user has called so.
	plain, secret map[string][]config.Path
}

// everyRelease is the key of the answers that were given beforehand.
const everyRelease = ""

func newScreen(d *Draft, how Screening) (*screen, error) {
	s := &screen{
		Draft: d, Screening: how, loader: charts.NewLoader(d.Config, how.Secrets, how.CacheDir),
		plain: map[string][]config.Path{}, secret: map[string][]config.Path{},
	}
	for i, text := range slices.Concat(how.Plain, how.Secret) {
		path, err := config.ParsePath(text)
		if err != nil {
			return nil, err
		}
		if i < len(how.Plain) {
			s.plain[everyRelease] = append(s.plain[everyRelease], path)
		} else {
			s.secret[everyRelease] = append(s.secret[everyRelease], path)
		}
	}
	return s, nil
}

func isUnder(path config.Path, prefixes ...config.Path) bool {
	return slices.ContainsFunc(prefixes, func(prefix config.Path) bool {
		return len(prefix) <= len(path) && slices.Equal(path[:len(prefix)], prefix)
	})
}

func answered(answers map[string][]config.Path, r *release, path config.Path) bool {
	return isUnder(path, answers[everyRelease]...) || isUnder(path, answers[r.Name]...)
}

// useChart gives the probe the release's chart, or notes that it must do without.
func (s *screen) useChart(ctx context.Context, p *probe, catalog *kube.Catalog, r *release) {
	err := errors.New("its chart was not downloaded")
	if !s.Offline || (r.Repository == "" && !strings.Contains(r.Chart, "://")) {
		err = p.useChart(ctx, s.loader, catalog, r)
	}
	if err != nil && len(p.values) > 0 {
		s.note("%s/%s: %v; look through its values for secrets that have ordinary names", r.Namespace, r.Name, err)
	}
}

// sift takes the secrets out of values, a part of those that the probe renders with, and makes each a
// write-only value of the release. The source says where a person finds the value at a path.
func (s *screen) sift(ctx context.Context, r *release, p *probe, values map[string]any, source func(config.Path) Secret) {
	contents := secretTexts(p.stored)
	for _, path := range secretKeys(values, contents) {
		if !answered(s.plain, r, path) {
			withhold(values, path)
			s.note("%s/%s: a key under %q is itself a credential, which no write-only value can give; the entry was left out, "+
				"so give the chart these credentials in another form", r.Namespace, r.Name, path[:len(path)-1].String())
		}
	}
	var withheld, unknown []leaf
	for _, l := range leaves(values) {
		switch {
		case answered(s.secret, r, l.path), slices.Contains(p.writeOnly, l.path.String()):
			withheld = append(withheld, l)
		case answered(s.plain, r, l.path):
		case (l.looksLikeCredential() || l.suspicion() != "") && p.refersTo(l, contents):
			unknown = append(unknown, l) // The chart may hash it as well.
		case l.looksLikeCredential():
			withheld = append(withheld, l)
		case l.looksLikeSetting(), p.isInObjectName(l):
		case l.suspicion() == "":
			unknown = append(unknown, l)
		case s.isSecret(r, l, l.suspicion()):
			withheld = append(withheld, l)
		}
	}
	for _, l := range p.reachSecrets(ctx, unknown) {
		if s.isSecret(r, l, "it ends up in a Secret") {
			withheld = append(withheld, l)
		}
	}
	for _, l := range withheld {
		withhold(values, l.path)
		s.addWriteOnly(r, l.path, exampleOf(l.text()), source(l.path))
	}
}

// isSecret decides a doubtful leaf. The question has its path, and never its value.
func (s *screen) isSecret(r *release, l leaf, why string) bool {
	if s.Confirm == nil || answered(s.plain, r, l.path) || answered(s.secret, r, l.path) {
		return !answered(s.plain, r, l.path)
	}
	answer := s.Confirm(fmt.Sprintf("%s/%s: %s may be a secret, as %s. Withhold it? Answer y, n, or a path above it that holds only settings [y]",
		r.Namespace, r.Name, l.path, why))
	above, err := config.ParsePath(answer)
	switch {
	case strings.EqualFold(answer, "n"), strings.EqualFold(answer, "no"):
		s.plain[r.Name] = append(s.plain[r.Name], l.path)
	case err == nil && isUnder(l.path, above):
		s.plain[r.Name] = append(s.plain[r.Name], above)
	default:
		s.secret[r.Name] = append(s.secret[r.Name], l.path)
		return true
	}
	return false
}

// exampleOf returns, for a secret that is a JSON object, one of the same shape for a chart that parses it.
// It is empty for any other.
func exampleOf(text string) string {
	var object map[string]any
	if json.Unmarshal([]byte(text), &object) != nil || len(object) == 0 {
		return ""
	}
	for path, value := range config.Leaves(object) {
		if slices.ContainsFunc(keysOf(path), func(key string) bool { return !fieldName().MatchString(key) || isOpaque(key) }) {
			return "" // Such a key can be a part of the secret.
		}
		switch value.(type) {
		case string:
			path.Set(object, "example")
		case float64:
			path.Set(object, 1)
		}
	}
	example, _ := json.Marshal(object) // It was read from JSON.
	return string(example)
}

var fieldName = pattern(`^[A-Za-z_][A-Za-z0-9_]{0,31}$`)
