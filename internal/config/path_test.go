package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

func TestParsePath(t *testing.T) {
	index := func(i int) Step { return Step{Index: i, IsIndex: true} }
	for text, want := range map[string]Path{
		"a":            {{Key: "a"}},
		"a.b[0].c":     {{Key: "a"}, {Key: "b"}, index(0), {Key: "c"}},
		"a[1][20]":     {{Key: "a"}, index(1), index(20)},
		`a.k8s\.io/x`:  {{Key: "a"}, {Key: "k8s.io/x"}},
		`a\[0].\\.\,é`: {{Key: "a[0]"}, {Key: `\`}, {Key: ",é"}},
	} {
		assert.Equal(t, want, MustPath(text), text)
		assert.Equal(t, text, want.String())
	}
	for _, text := range []string{"", ".", "a.", ".a", "a..b", "[0]", "a[", "a[]", "a[-1]", "a[x]", "a[65537]", "a[0]b", `a\`, "a.[0]"} {
		_, err := ParsePath(text)
		assert.ErrorContains(t, err, "is not a value path", text)
	}
}

func TestSetPadsAndReplaces(t *testing.T) {
	values := map[string]any{"a": "scalar", "list": []any{"kept"}}
	MustPath("a.b").Set(values, 1)
	MustPath("list[2].c").Set(values, 2)
	assert.Equal(t, map[string]any{"a": map[string]any{"b": 1}, "list": []any{"kept", nil, map[string]any{"c": 2}}}, values)
	for _, missing := range []string{"b", "a[0]", "a.b.c", "list[3]", "list.0"} {
		_, found := MustPath(missing).Get(values)
		assert.False(t, found, missing)
	}
}

func paths(key *rapid.Generator[string]) *rapid.Generator[Path] {
	keyStep := rapid.Map(key, func(k string) Step { return Step{Key: k} })
	indexStep := rapid.Map(rapid.IntRange(0, 2), func(i int) Step { return Step{Index: i, IsIndex: true} })
	return rapid.Custom(func(t *rapid.T) Path {
		return append(Path{keyStep.Draw(t, "first")}, rapid.SliceOfN(rapid.OneOf(keyStep, indexStep), 0, 4).Draw(t, "rest")...)
	})
}

func TestPathsSurviveTheirText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := paths(rapid.StringN(1, 8, -1)).Draw(t, "path")
		require.Equal(t, path, MustPath(path.String()))
	})
}

func TestSetKeepsExactlyThePathsThatDoNotCollide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		few := paths(rapid.SampledFrom([]string{"a", "b"}))
		first, second := few.Draw(t, "first"), few.Draw(t, "second")
		values := map[string]any{}
		first.Set(values, "first")
		collides := second.collides(values)
		second.Set(values, "second")

		got, _ := second.Get(values)
		require.Equal(t, "second", got)
		got, _ = first.Get(values)
		require.Equal(t, collides, got != "first")
	})
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"a.b[0].c", `a\.b\\`, "a[1][2]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		if err != nil {
			return
		}
		require.Equal(t, path, MustPath(path.String()))
		values := map[string]any{}
		path.Set(values, text)
		got, _ := path.Get(values)
		require.Equal(t, text, got)
	})
}
