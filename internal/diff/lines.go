package diff

import (
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// editLines returns the replacements that turn a into b. The library gives up after a hundred
// differences, so it is run between anchors: lines that occur once on each side, in the same order.
func editLines(a, b []string) []lcs.Diff {
	var edits []lcs.Diff
	from := anchor{}
	for _, to := range append(anchors(a, b), anchor{len(a), len(b)}) {
		if gapA, gapB := a[from.a:to.a], b[from.b:to.b]; !slices.Equal(gapA, gapB) {
			for _, e := range lcs.DiffLines(gapA, gapB) {
				edits = append(edits, lcs.Diff{
					Start: from.a + e.Start, End: from.a + e.End,
					ReplStart: from.b + e.ReplStart, ReplEnd: from.b + e.ReplEnd,
				})
			}
		}
		from = anchor{to.a + 1, to.b + 1}
	}
	return edits
}

type anchor struct{ a, b int }

func anchors(a, b []string) []anchor {
	type tally struct{ inA, inB, atB int }
	seen := make(map[string]tally, len(a))
	for _, line := range a {
		t := seen[line]
		t.inA++
		seen[line] = t
	}
	for i, line := range b {
		if t, ok := seen[line]; ok {
			seen[line] = tally{t.inA, t.inB + 1, i}
		}
	}
	var unique []anchor
	for i, line := range a {
		if t := seen[line]; t.inA == 1 && t.inB == 1 {
			unique = append(unique, anchor{i, t.atB})
		}
	}
	return longestRising(unique)
}

// longestRising returns the longest run of anchors whose positions in b rise.
func longestRising(all []anchor) []anchor {
	var tails []int // tails[n] ends the best run of n+1 anchors
	previous := make([]int, len(all))
	for i, x := range all {
		n := sort.Search(len(tails), func(n int) bool { return all[tails[n]].b > x.b })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	if len(tails) == 0 {
		return nil
	}
	run := make([]anchor, len(tails))
	for n, i := len(run)-1, tails[len(tails)-1]; n >= 0; n, i = n-1, previous[i] {
		run[n] = all[i]
	}
	return run
}
