package transition

import (
	"maps"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/OWNER/helmbot/internal/diff"
)

// items merges a list. One whose items have keys takes the chart's items, in the chart's order, and
// keeps those that others have added. Any other list is one field, and its items are the chart's.
func (p place) items(wanted, live []any) []any {
	same, keyed := p.identity()
	if !keyed && p.schema.typ != nil {
		return p.whole(wanted, live)
	}
	tests := []func(item, live any) bool{same}
	if !keyed {
		tests = []func(item, live any) bool{func(item, live any) bool { return diff.Holds(live, item) }, sameName, mostlySame}
	}
	places := make([]place, len(live))
	for j, item := range live {
		places[j] = place{schema: p.schema.item(), live: item, others: p.ownersOf(item)}
	}
	for _, old := range p.deployed {
		list, _ := old.([]any)
		for i, j := range pairItems(list, live, tests) {
			if j >= 0 {
				places[j].deployed = append(places[j].deployed, list[i])
			}
		}
	}
	pairs := pairItems(wanted, live, tests)
	out := make([]any, len(wanted))
	for i, j := range pairs {
		if out[i] = wanted[i]; j >= 0 {
			out[i] = places[j].merge(wanted[i])
		}
	}
	if !keyed {
		return out
	}
	return insertForeign(out, pairs, live, func(j int) bool {
		// Two ports cannot share a name, so one whose number was changed by hand gives way.
		renumbered := strings.HasSuffix(strings.ToLower(p.schema.mergeKey), "port") && slices.ContainsFunc(wanted, func(item any) bool { return sameName(item, live[j]) })
		return len(places[j].deployed) == 0 && !renumbered
	})
}

// whole returns a built-in list that is replaced as one. While the chart leaves it as it was, it keeps
// the defaults, and the fields of others, in its items.
func (p place) whole(wanted, live []any) []any {
	changed := len(p.deployed) == 0 || slices.ContainsFunc(p.deployed, func(old any) bool { return !diff.Equal(old, wanted) })
	if !changed && diff.Holds(live, wanted) {
		return live
	}
	return wanted
}

// insertForeign puts each foreign item of the live list behind the item that it follows there.
func insertForeign(merged []any, pairs []int, live []any, foreign func(j int) bool) []any {
	behind := map[int][]any{}
	previous := -1
	for j, item := range live {
		if i := slices.Index(pairs, j); i >= 0 {
			previous = i
		} else if foreign(j) {
			behind[previous] = append(behind[previous], item)
		}
	}
	out := behind[-1]
	for i, item := range merged {
		out = append(append(out, item), behind[i]...)
	}
	if out == nil {
		return []any{}
	}
	return out
}

// pairItems returns for each item the position of its live item, or -1. Each test is tried on all items
// before the next. Items that repeat are paired in order.
func pairItems(items, live []any, tests []func(item, live any) bool) []int {
	pairs := slices.Repeat([]int{-1}, len(items))
	taken := make([]bool, len(live))
	for _, test := range tests {
		for i, item := range items {
			// Without keys, the item's own position is the best guess.
			if pairs[i] < 0 && len(tests) > 1 && i < len(live) && !taken[i] && test(item, live[i]) {
				pairs[i], taken[i] = i, true
			}
		}
		for i, item := range items {
			for j := 0; j < len(live) && pairs[i] < 0; j++ {
				if !taken[j] && test(item, live[j]) {
					pairs[i], taken[j] = j, true
				}
			}
		}
	}
	return pairs
}

func fieldOf(item any, key string) any {
	fields, _ := item.(map[string]any)
	return fields[key]
}

func sameName(a, b any) bool {
	name, _ := fieldOf(a, "name").(string)
	return name != "" && fieldOf(b, "name") == name
}

// mostlySame is the last hint that an item without a name is an edit of a live one: most of its fields are the same.
func mostlySame(item, live any) bool {
	fields, _ := item.(map[string]any)
	shared := 0
	for key, value := range fields {
		if diff.Equal(value, fieldOf(live, key)) {
			shared++
		}
	}
	return fields["name"] == nil && fieldOf(live, "name") == nil && shared > 0 && 2*shared >= len(fields)
}

// secondKeys are the fields that name a list item together with its merge key, with their defaults.
var secondKeys = map[string]struct{ key, fallback string }{
	"port":          {"protocol", "TCP"},
	"containerPort": {"protocol", "TCP"},
	"topologyKey":   {"whenUnsatisfiable", ""},
}

// identity returns the test of whether two items of the list are the same one, if its items have keys.
func (p place) identity() (same func(item, live any) bool, keyed bool) {
	if p.schema.typ == nil {
		return p.customIdentity()
	}
	key := p.schema.mergeKey
	if key == "" {
		return diff.Equal, p.schema.merges
	}
	second := secondKeys[key]
	value := func(item any, key, fallback string) any {
		if v := fieldOf(item, key); !diff.IsZero(v) {
			return v
		}
		return fallback
	}
	return func(a, b any) bool {
		return diff.Equal(value(a, key, ""), value(b, key, "")) && diff.Equal(value(a, second.key, second.fallback), value(b, second.key, second.fallback))
	}, p.schema.merges
}

// customIdentity reads the keys of a custom resource's list from the managed fields, which have them if its CRD declares any.
func (p place) customIdentity() (same func(item, live any) bool, keyed bool) {
	for _, owned := range p.others {
		for _, entry := range slices.Sorted(maps.Keys(owned)) {
			if strings.HasPrefix(entry, "v:") {
				return diff.Equal, true
			}
			if keys := itemKeys(entry); keys != nil {
				return func(item, live any) bool {
					for key := range keys { // a key that the item leaves out has a default
						if value := fieldOf(item, key); value != nil && !diff.Equal(value, fieldOf(live, key)) {
							return false
						}
					}
					return true
				}, true
			}
		}
	}
	return nil, false
}

// itemKeys parses an entry of the managed fields that names a list item, such as k:{"name":"web"}.
func itemKeys(entry string) (keys map[string]any) {
	if text, ok := strings.CutPrefix(entry, "k:"); ok {
		_ = utiljson.Unmarshal([]byte(text), &keys) // the server wrote it
	}
	return keys
}

func (p place) ownersOf(item any) []map[string]any {
	var owners []map[string]any
	for _, owned := range p.others {
		for entry, fields := range owned {
			if keys := itemKeys(entry); keys != nil && diff.Holds(item, keys) {
				inner, _ := fields.(map[string]any)
				owners = append(owners, inner)
			}
		}
	}
	return owners
}
