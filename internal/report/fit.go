package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// rank orders sections by their claim to space.
type rank int

const (
	rankFrame     rank = iota // the verdict and how to go on
	rankEssential             // errors, deletions and the table
	rankFinding
	rankDetail
)

// item is the unit of cutting: it is shown in full, in its short form, or not at all.
type item struct{ full, short string }

func whole(s string) item { return item{s, s} }

// section is a run of items. Without items it is not shown.
type section struct {
	rank       rank
	head, tail string
	items      []item
	// noun names an item in the line that counts those left out.
	noun string
}

func (s section) size() int {
	if len(s.items) == 0 {
		return 0
	}
	n := len(s.head) + len(s.tail) + 1
	for _, it := range s.items {
		n += len(it.full)
	}
	return n
}

func (s section) more(n int) string {
	if n == 0 || s.noun == "" {
		return ""
	}
	return fmt.Sprintf("\n_… and %s._\n", Plural(n, "more "+s.noun))
}

// render returns the section in at most budget bytes: first as many items as possible, then as
// many of those in full as possible.
func (s section) render(budget int) string {
	if s.size() <= budget {
		budget = s.size()
	} else {
		budget -= len(s.more(len(s.items)))
	}
	budget -= len(s.head) + len(s.tail) + 1
	shown, left := make([]string, len(s.items)), len(s.items)
	for i, it := range s.items {
		text := it.full
		if len(it.short) < len(text) {
			text = it.short
		}
		if len(text) <= budget {
			shown[i], budget, left = text, budget-len(text), left-1
		}
	}
	if left == len(s.items) {
		return ""
	}
	for i, it := range s.items {
		if extra := len(it.full) - len(shown[i]); shown[i] != "" && extra <= budget {
			shown[i], budget = it.full, budget-extra
		}
	}
	return s.head + strings.Join(shown, "") + s.more(left) + s.tail + "\n"
}

// fit renders the sections in order, in at most limit bytes. Sections of one rank share what the
// ranks above them left: small ones take what they need, and large ones split the rest.
func fit(sections []section, limit int) string {
	order, sizes, waiting := make([]int, len(sections)), make([]int, len(sections)), map[rank]int{}
	for i, s := range sections {
		order[i], sizes[i] = i, s.size()
		waiting[s.rank]++
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(sections[a].rank, sections[b].rank), cmp.Compare(sizes[a], sizes[b]))
	})
	texts := make([]string, len(sections))
	for _, i := range order {
		s := sections[i]
		texts[i] = s.render(limit / waiting[s.rank])
		limit -= len(texts[i])
		waiting[s.rank]--
	}
	return strings.Join(texts, "")
}

func totalSize(sections []section) (n int) {
	for _, s := range sections {
		n += s.size()
	}
	return n
}
