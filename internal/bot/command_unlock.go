package bot

import (
	"context"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
)

// unlockCommand ends the pull request's holds, and leaves what it applied running.
func unlockCommand(ctx context.Context, j *job, req request) (publish.Outcome, error) {
	l, err := findLeftovers(ctx, j, req.Pull, req.names)
	if err != nil {
		return publish.Outcome{}, err
	}
	var freed []string
	for _, r := range l.releases {
		if access.HeldBy(r) != req.Pull.Number {
			continue
		}
		if err := apply.Unhold(ctx, l.planner, r.Key()); err != nil {
			return publish.Outcome{}, err
		}
		freed = append(freed, access.Name(r.Key()))
	}
	if len(freed) == 0 {
		return j.layout.Say("✅ "+j.layout.Title("`/unlock`")+": nothing to unlock", "This pull request holds no such release."), nil
	}
	o := j.layout.Say("🔓 "+j.layout.Title("Unlocked"), fmt.Sprintf(
		"This pull request no longer holds %s. What it applied stays deployed until another pull request's `/apply`, or the next run on %s, replaces it.",
		strings.Join(freed, ", "), j.layout.Branch()))
	o.Delivery = publish.BestEffort
	return o, nil
}
