package bot

import (
	"context"
	"fmt"

	"github.com/OWNER/helmbot/internal/result"
)

// heldBy is the pull request whose hold a release records, or zero. The hold counts only while that
// pull request is open, which only GitHub knows: a close event can be lost.
func heldBy(r *result.Release) int {
	if r.Deployed == nil {
		return 0
	}
	return r.Deployed.HeldBy
}

// holds reports whether a pull request holds a release, or does since the apply that gave r.
func holds(r *result.Release, number int) bool {
	return number != 0 && (heldBy(r) == number || r.Result == result.Applied)
}

// holders returns the open pull requests, other than self, that hold a release that would change.
func (b *Bot) holders(ctx context.Context, releases []*result.Release, self int) (map[int]bool, error) {
	var numbers []int
	for _, r := range releases {
		if holder := heldBy(r); holder != 0 && holder != self && outstanding(r) {
			numbers = append(numbers, holder)
		}
	}
	return b.api.StillOpen(ctx, numbers)
}

func holdNotes(p *result.Plan, holders map[int]bool) []string {
	var notes []string
	for _, r := range p.Releases {
		if holders[heldBy(r)] && outstanding(r) {
			notes = append(notes, fmt.Sprintf("%s is held by #%d, which applied it before merging. "+
				"It is left alone until that pull request merges or closes, or someone comments `/unlock` or `/revert` there.",
				name(r.Key()), heldBy(r)))
		}
	}
	return notes
}
