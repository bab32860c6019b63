package diff

import (
	"maps"
	"slices"
	"strconv"
)

// Disagreement returns a field in which another render of the object differs from m outside its masks.
// The path has no key that m lacks or masks, so it is public. With shapeOnly, only keys and list
// lengths count.
func (m Manifest) Disagreement(other Object, shapeOnly bool) (path string, differs bool) {
	return agreement{m.Masks, shapeOnly}.walk("", "", m.Object, other)
}

type agreement struct {
	masks     Masks
	shapeOnly bool
}

func (a agreement) walk(at shape, path string, public, other any) (string, bool) {
	switch public := public.(type) {
	case Object:
		if other, ok := other.(Object); ok {
			return a.fields(at, path, public, other)
		}
		return path, true
	case []any:
		return a.items(at, path, public, items(other))
	}
	lines := linesOf(public)
	masked := func(i int) bool { return a.masked(at, lines[i]) }
	switch {
	case Equal(public, other), a.shapeOnly && isScalar(other), len(lines) == 1 && masked(0):
		return "", false
	case other == nil || !isScalar(other) || !slices.ContainsFunc(lines, func(line string) bool { return a.masked(at, line) }):
		return path, true
	}
	others := linesOf(other)
	return path, !matches(len(lines), len(others), masked, func(i, j int) bool { return lines[i] == others[j] })
}

func (a agreement) masked(at shape, line string) bool {
	_, masked := a.masks[at.ofLine(line)]
	return masked
}

func (a agreement) fields(at shape, path string, public, other Object) (string, bool) {
	maskedKeys := false
	for _, key := range slices.Sorted(maps.Keys(public)) {
		if _, masked := a.masks[at.ofKey(key)]; masked {
			maskedKeys = true
			continue
		}
		if _, has := other[key]; !has {
			return join(path, quote(key)), true
		}
		if where, differs := a.walk(at.key(key), join(path, quote(key)), public[key], other[key]); differs {
			return where, true
		}
	}
	return path, !maskedKeys && len(keysOnlyIn(other, public)) > 0
}

func (a agreement) items(at shape, path string, public, other []any) (string, bool) {
	item := func(i, j int) (string, bool) {
		return a.walk(at.item(public[i]), path+"["+strconv.Itoa(i)+"]", public[i], other[j])
	}
	if len(public) != len(other) {
		// A secret that is split into items gives as many as it has parts.
		masked := func(i int) bool { return isScalar(public[i]) && a.masked(at.item(public[i]), linesOf(public[i])[0]) }
		return path, !matches(len(public), len(other), masked, func(i, j int) bool {
			_, differs := item(i, j)
			return !differs
		})
	}
	for i := range public {
		if where, differs := item(i, i); differs {
			return where, true
		}
	}
	return "", false
}

// matches reports whether a pattern of n parts, in which a wild part stands for any number of parts,
// matches a sequence of m.
func matches(n, m int, wild func(i int) bool, same func(i, j int) bool) bool {
	lastWild, resume := -1, 0
	i, j := 0, 0
	for j < m {
		switch {
		case i < n && wild(i):
			lastWild, resume = i, j
			i++
		case i < n && same(i, j):
			i++
			j++
		case lastWild < 0:
			return false
		default:
			resume++
			i, j = lastWild+1, resume
		}
	}
	for i < n && wild(i) {
		i++
	}
	return i == n
}
