package bot

import (
	"context"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/bot/publish"
)

// helpText has "^" for each backquote.
const helpText = `### helmbot commands

| Comment | Does |
|---|---|
| ^/plan^ | Plans this pull request again, against the current base and cluster. |
| ^/apply^ | Deploys the plan shown here, before the merge. This pull request then holds those releases. |
| ^/revert^ | Deploys %s again for the releases that this pull request applied. It uninstalls nothing. |
| ^/unlock^ | Ends this pull request's holds, and leaves the releases as they are. |
| ^/help^ | Shows this. |

Start a new comment with the command. Add names of releases or clusters to narrow it: ^/apply db api^.
All but ^/help^ need write permission. Merging applies whatever is left.`

// helpCommand gives the same answer in every job, so the jobs of several environments share one comment.
func helpCommand(ctx context.Context, j *job) (publish.Outcome, error) {
	thread, err := publish.ReadThread(ctx, j.api, j.event.Pull.Number)
	return publish.Outcome{Comments: []publish.Comment{{
		Thread: thread,
		Marker: publish.Marker{Kind: publish.KindReply, To: j.event.Comment.ID},
		Body:   publish.Text(fmt.Sprintf(strings.ReplaceAll(helpText, "^", "`"), j.layout.Branch())),
	}}}, err
}
