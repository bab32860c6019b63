package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestVoucherAllowsOnlyWhatIsListed(t *testing.T) {
	render := Manifest{Object: parse(t, "{data: {level: info}, spec: {schedulerName: STANDIN}}"), Masks: Masks{}}
	render.Masks.Mark(render.Object, parse(t, "{data: {level: info}, spec: {schedulerName: other}}"), Mask{})
	words := NewVocabulary(func() []string { return []string{"{{ .Values.db_host }}-primary"} })
	for text, want := range map[string][2]bool{ // for a built-in kind, and for a custom resource
		"data: {level: info}":                                {true, true},
		"data: {level: hunter2}":                             {false, false},
		"data: {hunter2: info}":                              {false, false},
		"data: {db-host.2: info}":                            {true, true},
		"data: {type: hunter2}":                              {false, false},
		"spec: {type: NodePort}":                             {true, false},
		"spec: {resources: {limits: {example.com/gpu: 1m}}}": {true, false},
		"spec: {containers: [{image: 'app:1.2'}]}":           {true, false},
		"spec: {containers: [{image: hunter2}]}":             {false, false},
		"spec: {containers: [{name: db-primary}]}":           {true, false},
		"spec: {containers: [{name: hunter2}]}":              {false, false},
		"spec: {containers: [{args: [db]}]}":                 {false, false},
		"spec: {schedulerName: filled-from-a-secret}":        {false, false},
		"metadata: {labels: {helm.sh/chart: app-1.0.0}}":     {true, true},
		"metadata: {annotations: {note: x}}":                 {false, false},
	} {
		for i, builtIn := range []bool{true, false} {
			voucher := &Voucher{BuiltIn: builtIn, Renders: []Manifest{render}, Words: words}
			assert.Equal(t, want[i], voucher.All(parse(t, text)), "%s, built in: %v", text, builtIn)
		}
		assert.True(t, (&Voucher{Declared: true}).All(parse(t, text)))
	}
}

// Whatever others write, and wherever, nothing of it is printed, and its change is.
func TestForeignTextIsHiddenButNeverItsChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		manifest, live := Manifest{Object: fill(object(2).Draw(t, "manifest"), "public", false).(Object)}, object(3).Draw(t, "live")
		before := fill(live, "hunter2", false).(Object)
		changes := Compare(Comparison{Old: manifest, New: manifest, Before: before, After: manifest.Object, Voucher: &Voucher{Renders: []Manifest{manifest}}})
		require.Equal(t, Equal(before, manifest.Object), len(changes) == 0)
		require.NotContains(t, fmt.Sprintf("%+v", changes), "hunter2")
	})
}

func TestRealRenderAgreesOutsideTheMasksOnly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := object(3).Draw(t, "object")
		real := fill(o, "hunter2\nand more", false).(Object)
		_, differs := masked(o).Disagreement(real, false)
		require.False(t, differs)

		real["k"] = Object{"hunter2": "unreviewed", "more": []any{}}
		if _, maskedScalar := masked(o).Object["k"].(string); !maskedScalar && o["k"] != nil && !strings.Contains(fmt.Sprint(o["k"]), secretSlot) {
			path, differs := masked(o).Disagreement(real, false)
			require.True(t, differs)
			require.NotContains(t, path, "hunter2")
		}
	})
}

func TestRecogniseSettlesWhatItCan(t *testing.T) {
	resolve := func(line string) (string, bool) {
		return strings.ReplaceAll(line, "STANDIN", "hunter2"), line == "STANDIN"
	}
	for name, c := range map[string]struct{ wanted, live, want string }{
		"the same secret":   {"a: <secret>", "a: hunter2", ""},
		"in a longer text":  {`a: "x\npw=<secret>\ny"`, `a: "x\npw=hunter2\ny"`, ""},
		"as a key":          {"<secret>: x", "hunter2: x", ""},
		"another secret":    {"a: <secret>", "a: hunter3", "@@ a @@\n- a: (sensitive)\n+ a: (sensitive)\n"},
		"mixed with a host": {"a: <secret>@new", "a: hunter2@old", "@@ a @@\n- a: (sensitive)\n+ a: (sensitive, may change)\n"},
	} {
		wanted, live := masked(parse(t, c.wanted)), parse(t, c.live)
		comparison := Comparison{Before: live, After: wanted.Object, Old: Manifest{Object: live}, New: wanted, Unrecorded: true, Voucher: &Voucher{Renders: []Manifest{wanted}}}
		changes := Compare(comparison.Recognise(live, resolve))
		assert.Equal(t, c.want, text(changes), name)
		assert.Equal(t, strings.Contains(c.want, "may"), len(changes) > 0 && changes[0].Uncertain, name)
	}
}
