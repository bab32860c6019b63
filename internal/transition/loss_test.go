package transition

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/testkit"
)

func TestRetiredClaims(t *testing.T) {
	set := func(spec string) map[string]any {
		return testkit.Object(t, "{metadata: {name: db}, spec: {volumeClaimTemplates: [{metadata: {name: data}}], "+spec+"}}")
	}
	const scaled, deleted = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, ", "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, "
	for name, c := range map[string]struct {
		live, after, lingers string
		want                 []string
	}{
		"deleted":                       {live: deleted + "replicas: 2", want: []string{"data-db-0", "data-db-1", "data-db-2"}},
		"deleted, and retained":         {live: scaled + "replicas: 2"},
		"scaled down":                   {live: scaled + "replicas: 3", after: scaled + "replicas: 1", want: []string{"data-db-1", "data-db-2"}},
		"replicas dropped":              {live: scaled + "replicas: 2", after: scaled, want: []string{"data-db-1"}},
		"scaled down to be retained":    {live: scaled + "replicas: 3", after: "replicas: 1"},
		"scaled down with the policy":   {live: "replicas: 2", after: scaled + "replicas: 0", want: []string{"data-db-0", "data-db-1"}},
		"the policy after a scale-down": {live: "replicas: 1", after: scaled + "replicas: 1"},
		"the policy during one":         {live: "replicas: 1", after: scaled + "replicas: 1", lingers: "db-2", want: []string{"data-db-2"}},
		"the policy as ordinals move":   {live: "ordinals: {start: 1}", after: scaled + "ordinals: {start: 1}", lingers: "db-0", want: []string{"data-db-0"}},
		"scaled up":                     {live: scaled + "replicas: 1", after: scaled + "replicas: 3"},
		"its first ordinal moves past":  {live: scaled + "replicas: 2", after: scaled + "replicas: 2, ordinals: {start: 1}", want: []string{"data-db-0"}},
	} {
		var after map[string]any
		if c.after != "" {
			after = set(c.after)
		}
		var lost []string
		for _, claim := range []string{"data-db-0", "data-db-1", "data-db-2", "data-db-replica-0", "logs-db-0"} {
			if retired := retiredBy(set(c.live), after, func(pod string) bool { return pod == c.lingers }); retired != nil && retired(claim) {
				lost = append(lost, claim)
			}
		}
		assert.Equal(t, c.want, lost, name)
	}
}

func TestNarrowedCRDs(t *testing.T) {
	const open = "x-kubernetes-preserve-unknown-fields: true"
	for name, c := range map[string]struct {
		live, wanted, stored, fromChart string
		lost, used                      []string
	}{
		"widened":                   {live: "properties: {a: {}}", wanted: "properties: {a: {}, b: {}}", stored: "a: 1"},
		"a field that is used":      {live: "properties: {a: {}, b: {}}", wanted: "properties: {a: {}}", stored: "b: 1", lost: []string{"spec.b"}, used: []string{"spec.b"}},
		"a field that is not":       {live: "properties: {a: {}, b: {}}", wanted: "properties: {a: {}}", stored: "a: 1", lost: []string{"spec.b"}},
		"a field at its default":    {live: "properties: {b: {default: 1}}", stored: "b: 1", lost: []string{"spec.b"}},
		"a field of the chart's":    {live: "properties: {b: {}}", stored: "b: 1", fromChart: "b: 1", lost: []string{"spec.b"}},
		"still kept, though unseen": {live: "properties: {b: {}}", wanted: open, stored: "b: 1"},
		"unknown fields":            {live: open, wanted: "properties: {a: {}}", stored: "a: 1, hunter2: 1", lost: []string{"spec.*"}, used: []string{"spec.*"}},
		"in a list's items": {
			live: "properties: {l: {items: {properties: {a: {}, b: {}}}}}", wanted: "properties: {l: {items: {properties: {a: {}}}}}",
			stored: "l: [{a: 1}, {b: 1}]", lost: []string{"spec.l[].b"}, used: []string{"spec.l[].b"},
		},
		"in a map's values": {
			live: "additionalProperties: {type: object, properties: {a: {}}}", wanted: "additionalProperties: {type: object}",
			stored: "hunter2: {a: 1}", lost: []string{"spec.*.a"}, used: []string{"spec.*.a"},
		},
	} {
		crd := func(spec string) map[string]any {
			return testkit.Object(t, "spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {properties: {spec: {"+spec+"}}}}}]}")
		}
		live, wanted := crd(c.live), crd(c.wanted)
		assert.Equal(t, c.lost, lostDefinitions(live, wanted), name)
		stored := testkit.Object(t, "{kind: Widget, metadata: {name: w}, status: {gone: 1}, spec: {"+c.stored+"}}")
		used := usedFields(nil, "", stored, testkit.Object(t, "spec: {"+c.fromChart+"}"), versionSchemas(live)["v1"], versionSchemas(wanted)["v1"])
		assert.Equal(t, c.used, slices.Compact(used), name)
		assert.NotEqual(t, definitionDigest(live), definitionDigest(wanted), name)
	}
	assert.Equal(t, []string{"version v2"},
		lostDefinitions(testkit.Object(t, "spec: {versions: [{name: v1}, {name: v2}]}"), testkit.Object(t, "spec: {versions: [{name: v1}]}")))
}

func TestStricterCRDs(t *testing.T) {
	crd := func(version, field string) map[string]any {
		return testkit.Object(t, "spec: {versions: [{name: v1, "+version+", schema: {openAPIV3Schema: {properties: {m: {"+field+"}}}}}]}")
	}
	check := func(wide, narrow map[string]any, lost string) {
		assert.Equal(t, []string{lost}, lostDefinitions(wide, narrow))
		assert.Empty(t, lostDefinitions(narrow, wide), lost)
		assert.NotEqual(t, definitionDigest(wide), definitionDigest(narrow), lost)
	}
	const served = "served: true"
	for narrow, wide := range map[string]string{
		"enum: [a]": "enum: [a, b]", "enum: [1]": "", "type: integer": "type: number", "maximum: 1.5": "maximum: 2", "minItems: 2": "minItems: 1",
		"maxLength: 3": "", "pattern: a": "", "x-kubernetes-validations: [{rule: self > 1}]": "",
	} {
		check(crd(served, wide), crd(served, narrow), "some values of m")
	}
	check(crd(served, ""), crd(served, "required: [a]"), "the option to omit m.a")
	check(crd(served, ""), crd("served: false", ""), "version v1")
	check(crd(served+", subresources: {status: {}}", ""), crd(served, ""), "subresource v1/status")
	check(testkit.Object(t, "spec: {conversion: {strategy: Webhook}}"), testkit.Object(t, "spec: {}"), "the conversion webhook")
}

func TestPublicPartCutsAtAKeyThatMayBeSecret(t *testing.T) {
	voucher := &diff.Voucher{Renders: []diff.Manifest{{Object: testkit.Object(t, "{data: {tls.crt: x}, list: [{name: x}]}")}}}
	for field, want := range map[string]string{
		"data[tls.crt]": "data[tls.crt]", "data[hunter2]": "data", "data.hunter2.x": "data", "list[0].name": "list[0].name", "data[123456]": "data", "": "",
	} {
		assert.Equal(t, want, publicPart(field, voucher, true))
	}
	assert.Equal(t, "spec.clusterIPs[0]", publicPart("spec.clusterIPs[0]", voucher, false))
	assert.Equal(t, "data", publicPart("data[theirs]", voucher, false))
}
