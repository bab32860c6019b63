package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/OWNER/helmbot/internal/secret"
)

// Pattern returns a regular expression that is compiled at its first use, and not at every start.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	secretName  = Pattern(`^[A-Za-z0-9_]+$`)
	kindAndName = Pattern(`^[A-Za-z][A-Za-z0-9]*/[^/\s]+$`)
)

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// A checker reports faults in decoded settings, each at the file and line that it came from.
type checker struct {
	faults   *faults
	settings settings
}

// fail reports a fault at place or, if no file sets that, at the nearest setting around it.
func (k checker) fail(place, format string, args ...any) {
	n, rest := k.settings.nearest(place)
	k.faults.rejectInside(n, rest, format, args...)
}

func (k checker) written(place string) bool { return !k.settings[place].isNull() }

func (k checker) require(value, place string) bool {
	if value == "" {
		k.fail(place, "required")
	}
	return value != ""
}

func (k checker) oneOf(value, place string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		k.fail(place, "expected one of %s, found %q", strings.Join(allowed, ", "), value)
	}
}

func (k checker) known(name, place, what string, names []string) bool {
	found := slices.Contains(names, name)
	if !found && !k.faults.full() {
		k.fail(place, "no %s is named %q%s", what, name, suggest(name, names))
	}
	return found
}

// file checks a path that is relative to the root config.
func (k checker) file(c *Config, name, place string) bool {
	switch {
	case isURL(name):
		k.fail(place, "expected a file in the repository, found a URL")
	case strings.Contains(name, `\`):
		k.fail(place, "write %s with forward slashes", name)
	case !inside(c.FromRoot(name)):
		k.fail(place, "%s %v", name, ErrOutside)
	default:
		return true
	}
	return false
}

// address never quotes the URL, which may hold a password.
func (k checker) address(address, place string) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme == "" || u.Host == "" || u.Scheme == "file" {
		k.fail(place, "expected a URL such as https://charts.example.com, oci://registry.example.com/charts or git+ssh://git@example.com/charts")
		return
	}
	_, hasPassword := u.User.Password()
	switch git := IsGit(address); {
	case git && u.Scheme != "git+https" && u.Scheme != "git+ssh":
		k.fail(place, "a git repository is read over git+https or git+ssh only")
	case git && (strings.HasPrefix(u.Host, "-") || strings.HasPrefix(u.User.Username(), "-")):
		k.fail(place, "a host or a user cannot start with a dash")
	case u.User != nil && slices.Contains([]string{"http", "https", "oci"}, u.Scheme), git && u.User != nil && (hasPassword || u.Scheme == "git+https"):
		k.fail(place, "the URL holds credentials; give them under repositories, with passwordSecret")
	}
}

// secretName never quotes the name, which may be the secret itself, pasted by mistake.
func (k checker) secretName(name, place string) {
	if !secretName().MatchString(name) || strings.HasPrefix(name, secret.Prefix) {
		k.fail(place, "expected a secret's name in letters, digits and underscores: DB_PASSWORD means the variable %sDB_PASSWORD", secret.Prefix)
	}
}

// objects checks a list of objects that are written as Kind/name.
func (k checker) objects(list []string, place string) {
	for i, text := range list {
		if !kindAndName().MatchString(text) {
			k.fail(item(place, i), "expected Kind/name, such as PersistentVolumeClaim/data, found %q", text)
		}
	}
}

// valuePath returns a parsed path, or nil. Padding counts the list items that the config's paths can create.
func (k checker) valuePath(text, place string, padding *int) Path {
	path, err := ParsePath(text)
	if err != nil {
		k.fail(place, "%v", err)
	}
	for _, step := range path {
		*padding += step.Index
	}
	if *padding > maxNodes {
		k.fail(place, "the config's list indexes add up to more than the limit of %d", maxNodes)
		return nil
	}
	return path
}

// disjointPaths checks the keys of a map of value paths. A map has no order, so none may overwrite another.
func (k checker) disjointPaths(texts []string, place string, padding *int) {
	set := map[string]any{}
	for _, text := range texts {
		path := k.valuePath(text, child(place, text), padding)
		if path == nil {
			return
		}
		if path.collides(set) {
			k.fail(child(place, text), "overlaps another path in this map")
		}
		path.Set(set, true)
	}
}
