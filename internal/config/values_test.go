package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	helmyaml "sigs.k8s.io/yaml"
)

func TestValuesMergeInOrder(t *testing.T) {
	c := loadTree(t, map[string]string{
		"one.yaml":   "\uFEFFa: {one: 1, two: 1, inline: 1, set: 1, gone: 1}\r\nlist: [1, 2]\r\n",
		"two.yaml":   "---\na: {two: 2, inline: 2, set: 2}\nlist: [3]\n",
		"empty.yaml": "# nothing\n",
		"helmbot.yaml": release("valuesFiles: [one.yaml, two.yaml, empty.yaml]", "values: {a: {inline: 3, set: 3, gone: null}}",
			"set: [{name: a.set, value: 4}, {name: 'list[1]', value: [x]}]"),
	})
	want := map[string]any{
		"a":    map[string]any{"one": 1.0, "two": 2.0, "inline": 3.0, "set": int64(4), "gone": nil},
		"list": []any{3.0, []any{"x"}},
	}
	for range 2 {
		values, err := c.Values(c.Releases[0])
		require.NoError(t, err)
		assert.Equal(t, want, values)
		MustPath("a.inline").Set(values, "changed by the caller")
		MustPath("list[1][0]").Set(values, "changed by the caller")
	}
}

func TestValuesFileFaults(t *testing.T) {
	for content, want := range map[string]string{
		"a: 1\nb: c: d\n":      "values.yaml:2: invalid YAML",
		"- a\n":                "values.yaml:1: a values file holds a map",
		"a: 1\n---\n- b":       "values.yaml:3: a values file holds a map",
		"a: 1\n---\nb: c: d\n": "values.yaml:3: invalid YAML",
	} {
		c := loadTree(t, map[string]string{"values.yaml": content, "helmbot.yaml": release("valuesFiles: [values.yaml]")})
		_, err := c.Values(c.Releases[0])
		require.ErrorContains(t, err, want)
	}
	c := loadTree(t, map[string]string{"helmbot.yaml": release("valuesFiles: [gone.yaml]")})
	_, err := c.Values(c.Releases[0])
	require.ErrorContains(t, err, "helmbot.yaml:5: values file gone.yaml: no such file")
}

func TestDocumentsOfAValuesFileAreMerged(t *testing.T) {
	const content = "\uFEFF---\r\n---\r\na: {kept: yes, moved: 1, gone: x}\r\nlist: [1, 2]\r\n--- # next\r\n---\r\n" +
		"a: {moved: 2, gone: null}\r\nlist: [3]\r\ntext: ['no', '007', 2027-01-02, \"two\\n\\n\"]\r\n...\r\n"
	for _, entry := range []string{"values.yaml", "{path: values.yaml, expand: true}"} {
		c := loadTree(t, map[string]string{"values.yaml": content, "helmbot.yaml": release("valuesFiles: [" + entry + "]")})
		values, err := c.Values(c.Releases[0])
		require.NoError(t, err)
		assert.Equal(t, map[string]any{
			"a": map[string]any{"kept": true, "moved": 2.0, "gone": nil}, "list": []any{3.0}, "text": []any{"no", "007", "2027-01-02", "two\n\n"},
		}, values, entry)
	}
}

func TestInlineValuesAreReadAsAValuesFile(t *testing.T) {
	scalars := rapid.SampledFrom([]string{
		"yes", "No", "on", "OFF", "y", "n", "true", `"yes"`, "'off'", "~", "null", `"null"`, "''", "1000000", "1e3", "1.10", "0644", "0o17",
		"0x1F", "089", "1_000", "9007199254740993", "12:30", "2027-01-02", "2027-01-02T03:04:05Z", "!!str 1", "!!float 1", "a b", "é",
		`"a\n b\t "`, `"\u0000"`, "http://a/b#c", "-a", "=", "'<<'",
	})
	blocks := rapid.SampledFrom([]string{"|\n  a\n   b\n", "|-\n  yes\n", "|+\n  a\n\n", ">\n  a\n  b\n\n    c\n", "|2\n    a\n", "a\n  b\n\n  c\n", "\n"})
	rapid.Check(t, func(t *rapid.T) {
		scalar := func() string { return scalars.Draw(t, "scalar") }
		key := scalars.Filter(func(s string) bool { return s != "~" && s != "null" }).Draw(t, "key")
		text := "plain: &a " + scalar() + "\nblock: " + blocks.Draw(t, "block") +
			"flow: [" + scalar() + ", {k: " + scalar() + ", empty: }, *a]\nkeyed:\n  " + key + ": 1\n"
		var want map[string]any
		require.NoError(t, helmyaml.Unmarshal([]byte(text), &want))

		inline := strings.ReplaceAll("values:\n"+text, "\n", "\n      ")
		c, err := Parse(".", "helmbot.yaml", []byte(release(inline+"# end")))
		require.NoError(t, err)
		require.Equal(t, want, c.Releases[0].Values)
	})
}

func TestSetTypes(t *testing.T) {
	for entry, want := range map[string]any{
		`value: 1000000`:                        int64(1000000),
		`value: "true"`:                         true,
		`value: yes`:                            "yes",
		`value: 007`:                            "007",
		`value: 1.10`:                           "1.10",
		`value: ""`:                             "",
		`value: null`:                           nil,
		`value: 'a,b=c'`:                        "a,b=c",
		`value: 'a\,b\'`:                        `a,b\`,
		`value: '{a,1,b\,c}'`:                   []any{"a", int64(1), "b,c"},
		`value: '{{ .Release.Name }}'`:          "{{ .Release.Name }}",
		`value: [a, 1, 'b,c', null, {d: 2}]`:    []any{"a", int64(1), "b,c", nil, map[string]any{"d": 2.0}},
		`value: []`:                             []any{},
		`type: string, value: true`:             "true",
		`type: string, value: [1, false]`:       []any{"1", "false"},
		`type: literal, value: '{a\,b}'`:        `{a\,b}`,
		`type: json, value: '{"a": [1, null]}'`: map[string]any{"a": []any{1.0, nil}},
		`type: json, value: {a: 1}`:             map[string]any{"a": 1.0},
	} {
		c := mustParse(t, release("set: [{name: a, "+entry+"}]"))
		assert.Equal(t, want, c.Releases[0].Set[0].Value, entry)
	}
}
