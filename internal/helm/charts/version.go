package charts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/OWNER/helmbot/internal/config"
)

func bare(version string) string { return strings.TrimLeft(version, "=v ") }

// isExact reports whether want names one version rather than a range.
func isExact(want string) bool {
	_, err := semver.StrictNewVersion(bare(want))
	return err == nil
}

// allows reports whether a version meets want, which is a version, a range or empty. Build metadata
// in want must match. A prerelease needs devel, unless want names one.
func allows(want string, devel bool, version string) bool {
	if bare(want) == bare(version) {
		return true
	}
	if isExact(want) && strings.Contains(want, "+") {
		return false
	}
	constraint, err := semver.NewConstraint(cmp.Or(want, "*"))
	if err != nil {
		return false
	}
	parsed, err := semver.NewVersion(version)
	constraint.IncludePrerelease = devel
	return err == nil && constraint.Check(parsed)
}

// Allows reports whether a release's version, which may be a range or empty, admits an exact one.
func Allows(r *config.Release, version string) bool {
	if config.IsGit(r.Repository) {
		return commitOf(version) != "" // Load takes it only if the release's branch holds it.
	}
	return allows(r.Version, r.Devel, version)
}

// compareVersions orders by precedence, and versions of equal precedence by their text.
func compareVersions(a, b string) int {
	first, errA := semver.NewVersion(a)
	second, errB := semver.NewVersion(b)
	if errA != nil || errB != nil {
		return strings.Compare(a, b)
	}
	return cmp.Or(first.Compare(second), strings.Compare(a, b))
}

// pick returns the index of the version that the request names, or else of the newest that it allows.
func (req request) pick(versions []string) (int, error) {
	if i := slices.IndexFunc(versions, func(v string) bool { return v != "" && bare(v) == bare(req.version) }); i >= 0 {
		return i, nil
	}
	newest := func(want string, devel bool) string {
		allowed := slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return v == "" || !allows(want, devel, v) })
		if len(allowed) == 0 {
			return ""
		}
		return slices.MaxFunc(allowed, compareVersions)
	}
	if best := newest(req.version, req.devel); best != "" {
		return slices.Index(versions, best), nil
	}
	hint := ""
	if prerelease := newest(req.version, true); prerelease != "" {
		hint = "; devel: true would take the prerelease " + prerelease
	} else if latest := newest("", true); latest != "" {
		hint = "; the newest is " + latest
	}
	return 0, fmt.Errorf("no version matches %q%s", cmp.Or(req.version, "*"), hint)
}
