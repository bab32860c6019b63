package diff

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// list compares two lists: by name where every item has one, and otherwise by content.
func (w *walker) list(f field) {
	before, after := items(f.before), items(f.after)
	beforeNames, afterNames := byName(before), byName(after)
	if beforeNames != nil && afterNames != nil {
		w.namedList(f, beforeNames, afterNames)
		return
	}
	i, j := 0, 0
	pairUntil := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			w.walk(w.item(f, i, j))
		}
	}
	for _, e := range editLines(encodeItems(before), encodeItems(after)) {
		pairUntil(e.Start)
		for i < e.End && j < e.ReplEnd && nameOf(before[i]) == nameOf(after[j]) {
			pairUntil(i + 1)
		}
		for ; i < e.End; i++ {
			w.walk(w.item(f, i, -1))
		}
		for ; j < e.ReplEnd; j++ {
			w.walk(w.item(f, -1, j))
		}
	}
	pairUntil(len(before))
}

func (w *walker) namedList(f field, beforeNames, afterNames map[string]int) {
	var was, now []string
	for i, item := range items(f.before) {
		if _, stays := afterNames[nameOf(item)]; !stays {
			w.walk(w.item(f, i, -1))
		} else if counterpart(items(f.new), items(f.before), i) != nil {
			was = append(was, w.itemName(f.shape, item, w.added))
		}
	}
	for j, item := range items(f.after) {
		i, stays := beforeNames[nameOf(item)]
		if !stays {
			i = -1
		} else if counterpart(items(f.new), items(f.after), j) != nil {
			now = append(now, w.itemName(f.shape, item, w.added))
		}
		w.walk(w.item(f, i, j))
	}
	if !slices.Equal(was, now) {
		w.changes = append(w.changes, Change{Path: f.path, Drift: w.drifted(f), Before: was, After: now, Lines: []string{
			"- # order: " + strings.Join(was, ", "),
			"+ # order: " + strings.Join(now, ", "),
		}})
	}
}

// item returns the field for position i of the old list and j of the new; -1 is no item.
func (w *walker) item(list field, i, j int) field {
	before, after := items(list.before), items(list.after)
	f := field{head: "-"}
	live, at, p := after, j, w.added
	if j < 0 {
		live, at, p = before, i, w.removed
	}
	f.shape = list.shape.item(live[at])
	f.path = list.path + "[" + strconv.Itoa(at) + "]"
	named := nameOf(live[at]) != ""
	if named {
		f.path = list.path + "[name=" + w.itemName(list.shape, live[at], p) + "]"
		f.old, f.new = counterpart(items(list.old), live, at), counterpart(items(list.new), live, at)
	}
	if i >= 0 {
		f.before, f.old = before[i], counterpart(items(list.old), before, i)
	}
	if j >= 0 {
		f.after, f.new = after[j], counterpart(items(list.new), after, j)
	}
	if !named && (i < 0 || j < 0 || isScalar(f.after)) {
		f.within = &list
	}
	return f
}

func (w *walker) itemName(list shape, item any, p printer) string {
	return p.line(list.item(item).key("name"), nameOf(item))
}

func encodeItems(list []any) []string {
	out := make([]string, len(list))
	for i, item := range list {
		data, _ := json.Marshal(item) // unstructured values always encode
		out[i] = string(data)
	}
	return out
}
