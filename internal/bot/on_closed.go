package bot

import (
	"context"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
)

// onClosed says what a pull request that was closed unmerged has left deployed.
func onClosed(ctx context.Context, j *job) (publish.Outcome, error) {
	pull := j.event.Pull
	thread, shown, err := j.planComment(ctx, pull.Number)
	if err != nil {
		return publish.Outcome{}, err
	}
	if shown == nil || (pull.Untrusted() && j.event.Name == github.EventPull) {
		return publish.Nothing("the pull request was never planned, or its jobs cannot reach the cluster"), nil
	}
	l, err := findLeftovers(ctx, j, pull, nil)
	if err != nil {
		return publish.Outcome{}, err
	}
	if len(l.releases) == 0 {
		return publish.Outcome{Log: "Nothing from this pull request is deployed."}, nil
	}
	var lines []string
	for _, r := range l.releases {
		fate := fmt.Sprintf("`/revert` restores it from %s now; otherwise the next run on that branch will.", j.layout.Branch())
		if !l.restorable(r) {
			fate = unrestorable(j)
		}
		state := fmt.Sprintf("runs commit %s as revision %d", publish.Short(r.Deployed.Commit), r.Deployed.Revision)
		if r.Metadata.Revision == nil {
			state = "was uninstalled"
		}
		lines = append(lines, fmt.Sprintf("- %s %s. %s", access.Name(r.Key()), state, fate))
	}
	notice := j.layout.Notice("⚠️ "+j.layout.Title("Closed without merging, but still deployed"), strings.Join(lines, "\n"))
	comment := publish.Comment{Thread: thread, Marker: j.layout.Marker(publish.KindClosed), Body: notice}
	return publish.Outcome{Notice: notice, Comments: []publish.Comment{comment}}, nil
}
