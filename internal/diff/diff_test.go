package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	_ "github.com/OWNER/helmbot/internal/testkit/seeded"
)

func parse(t require.TestingT, text string) (o Object) {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err, text)
	require.NoError(t, utiljson.Unmarshal(data, &o))
	return o
}

func text(changes []Change) string {
	var out strings.Builder
	for _, c := range changes {
		if c.Drift {
			out.WriteString("drift ")
		}
		out.WriteString(c.Text())
	}
	return out.String()
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct{ old, new, before, after, want string }{
		"defaults in a new block are not shown, and other additions are": {
			old: "{}", new: "list: [{name: a}]", before: "{}", after: "{list: [{name: a, default: 1}], other: x}",
			want: "@@ list @@\n+ list:\n+   - name: a\n@@ other @@\n+ other: x\n",
		},
		"a removed field shows its default": {old: "a: 3", new: "{}", before: "a: 3", after: "a: 1", want: "@@ a @@\n- a: 3\n+ a: 1\n"},
		"drift":                             {old: "{a: 1, b: 1}", new: "{a: 1, b: 2}", before: "{a: 5, b: 1}", want: "drift @@ a @@\n- a: 5\n+ a: 1\n@@ b @@\n- b: 1\n+ b: 2\n"},
		"an inserted item moves no other":   {old: "l: [a, b]", new: "l: [x, a, b]", want: "@@ l[0] @@\n+ - x\n"},
		"an item added by hand":             {old: "l: [a]", new: "l: [a]", before: "l: [a, b]", want: "drift @@ l[1] @@\n- - b\n"},
		"named items by name": {
			old: "l: [{name: a, v: 1}, {name: b}]", new: "l: [{name: b}, {name: a, v: 2}]",
			want: "@@ l[name=a].v @@\n- v: 1\n+ v: 2\n@@ l @@\n- # order: a, b\n+ # order: b, a\n",
		},
		"types are told apart": {old: "a: 1", new: "a: '1'", want: "@@ a @@\n- a: 1\n+ a: \"1\"\n"},
		"control characters":   {old: "a: x", new: `a: "\e[2J"`, want: "@@ a @@\n- a: x\n+ a: \"\\x1b[2J\"\n"},
	} {
		t.Run(name, func(t *testing.T) {
			or := func(text, otherwise string) Object {
				if text == "" {
					text = otherwise
				}
				return parse(t, text)
			}
			assert.Equal(t, c.want, text(Compare(Comparison{
				Old: Manifest{Object: parse(t, c.old)}, New: Manifest{Object: parse(t, c.new)},
				Before: or(c.before, c.old), After: or(c.after, c.new), Settled: true,
			})))
		})
	}
}

// secretSlot is where a generated tree holds the secret.
const secretSlot = "<secret>"

func tree(depth int) *rapid.Generator[any] {
	leaf := rapid.SampledFrom([]any{"a", "b", "no", "1", "a: b", "one\ntwo\n", int64(1), true, secretSlot, "x=" + secretSlot, "top\nkey = " + secretSlot + "\nend\n"})
	if depth == 0 {
		return leaf
	}
	return rapid.OneOf(leaf, object(depth-1).AsAny(), rapid.SliceOfN(tree(depth-1), 1, 3).AsAny(), rapid.Custom(func(t *rapid.T) any {
		var list []any
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"p", "q", secretSlot}), 1, 3, rapid.ID).Draw(t, "names") {
			list = append(list, Object{"name": name, "value": leaf.Draw(t, "value")})
		}
		return list
	}))
}

func object(depth int) *rapid.Generator[Object] {
	return rapid.MapOfN(rapid.SampledFrom([]string{"k", "l", "m.n", secretSlot}), tree(depth), 1, 3)
}

// fill puts a secret in a tree. If reverse, it also turns every list around, as a person might.
func fill(v any, secret string, reverse bool) any {
	switch v := v.(type) {
	case Object:
		out := Object{}
		for key, value := range v {
			out[strings.ReplaceAll(key, secretSlot, secret)] = fill(value, secret, reverse)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = fill(item, secret, reverse)
		}
		if reverse {
			slices.Reverse(out)
		}
		return out
	case string:
		return strings.ReplaceAll(v, secretSlot, secret)
	}
	return v
}

func masked(o Object) Manifest {
	m := Manifest{Object: fill(o, "STANDIN", false).(Object), Masks: Masks{}}
	m.Masks.Mark(m.Object, fill(o, "other", false).(Object), Mask{})
	return m
}

func TestDiffDoesNotDependOnTheSecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, wanted, moved := object(3).Draw(t, "old"), masked(object(3).Draw(t, "new")), rapid.Bool().Draw(t, "moved")
		var shown []string
		for _, secret := range []string{"hunter2", "a much longer\nhunter3"} {
			before := Substitute(fill(old, secret, moved).(Object), fill(old, secret, false).(Object), masked(old).Object)
			require.NotContains(t, fmt.Sprint(before), "hunter")
			shown = append(shown, text(Compare(Comparison{Old: masked(old), New: wanted, Before: before, After: wanted.Object,
				Voucher: &Voucher{Renders: []Manifest{masked(old), wanted}}})))
		}
		require.Equal(t, shown[0], shown[1])
		require.NotContains(t, shown[0], "STANDIN")
		require.NotContains(t, Created(wanted).Text(), "STANDIN")
	})
}

func TestUntouchedObjectSubstitutesToItsStandIns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := object(3).Draw(t, "object")
		deployed := fill(o, "hunter2", false).(Object)
		require.Equal(t, masked(o).Object, Substitute(deployed, deployed, masked(o).Object))
	})
}

func TestEveryChangeIsShownAndNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := object(2).Draw(t, "a"), object(2).Draw(t, "b")
		changes := Compare(Comparison{Old: Manifest{Object: a}, New: Manifest{Object: b}, Before: a, After: b})
		require.Equal(t, Equal(a, b), len(changes) == 0)
	})
}

func TestCreatedIsTheObjectInYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := object(3).Draw(t, "object")
		var lines []string
		for _, line := range Created(Manifest{Object: o}).Lines {
			lines = append(lines, strings.TrimPrefix(line, "+ ")+"\n")
		}
		require.Equal(t, o, parse(t, strings.Join(lines, "")))
	})
}

func TestEditsTurnOneTextIntoTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.StringMatching(`[a-f]{1,2}`))
		a, b := lines.Draw(t, "a"), lines.Draw(t, "b")
		got := slices.Clone(a)
		for _, e := range slices.Backward(editLines(a, b)) {
			got = slices.Replace(got, e.Start, e.End, b[e.ReplStart:e.ReplEnd]...)
		}
		require.True(t, slices.Equal(b, got))
	})
}

func TestManyEditsStaySmall(t *testing.T) {
	a := make([]string, 20000)
	for i := range a {
		a[i] = fmt.Sprint("line ", i)
	}
	b := slices.Clone(a)
	for i := 0; i < len(b); i += 50 {
		b[i] = "edited"
	}
	assert.Len(t, editLines(a, b), 400)
}
