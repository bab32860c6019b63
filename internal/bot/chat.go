package bot

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// refusal is a command's "no": why, and what to do, in Markdown.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// request is a command and its circumstances.
type request struct {
	command
	comment *github.Comment
	role    github.Role
	pull    github.Pull
}

func (b *Bot) routeComment() (h handler, why string) {
	e := b.job.Event
	c, ok := parseCommand(e.Comment.Body)
	switch {
	case e.Action != "created":
		return nil, "only a new comment can be a command"
	case e.Pull.Number == 0:
		return nil, "the comment is not on a pull request"
	case e.Comment.Bot:
		return nil, "a bot wrote the comment"
	case !ok:
		return nil, "the comment does not start with a command"
	case c.writes() && b.opts.Mode == ModePlan:
		return nil, c.verb + " is for the job that applies"
	case !c.writes() && b.opts.Mode == ModeApply:
		return nil, c.verb + " is for the job that plans"
	}
	return func(ctx context.Context) error { return b.onCommand(ctx, c) }, ""
}

// onCommand runs a command and sees that it gets an answer, whatever happens.
func (b *Bot) onCommand(ctx context.Context, c command) error {
	b.warn(b.api.Acknowledge(ctx, b.job.Event.Comment.ID))
	err := b.runCommand(ctx, c)
	ctx = context.WithoutCancel(ctx)
	why, refused := errors.AsType[refusal](err)
	switch {
	case err == nil, errors.Is(err, ErrFailed):
		return err
	case errors.Is(err, errElsewhere):
		b.log("Nothing to do: %v.", err)
		return nil
	case refused:
		answer := text(fmt.Sprintf("### 🚫 %s refused\n\n%s\n\n%s", b.title(report.Code(c.verb)), strings.TrimSpace(string(why)), b.footer("")))
		b.runner.Annotate(github.Annotation{Title: c.verb + " refused", Message: report.Line(string(why))})
		b.summarise(answer)
		b.warn(b.reply(ctx, answer))
	default:
		page := b.page(report.Code(c.verb), nil)
		page.Problems = problems(err)
		b.show(page)
		b.warn(b.reply(ctx, page.Render))
	}
	return ErrFailed
}

func (b *Bot) runCommand(ctx context.Context, c command) (err error) {
	if c.verb == verbHelp {
		return b.help(ctx)
	}
	req := request{command: c, comment: b.job.Event.Comment}
	if req.role, err = b.api.Role(ctx, req.comment.Author); err != nil {
		return err
	}
	if !req.role.AtLeast(github.Write) {
		return refuse("It needs write permission on this repository, which %s does not have. Ask a maintainer to write it.",
			report.Code(req.comment.Author))
	}
	if req.pull, err = b.api.Pull(ctx, b.job.Event.Pull.Number); err != nil {
		return err
	}
	if !strings.HasPrefix(req.pull.Head, c.commit) {
		return refuse("The comment names commit %s, but the head is now %s. Read what is new, then comment again.",
			short(c.commit), short(req.pull.Head))
	}
	switch c.verb {
	case verbPlan:
		return b.planCommand(ctx, req)
	case verbApply:
		return b.applyCommand(ctx, req)
	case verbRevert:
		return b.revertCommand(ctx, req)
	}
	return b.unlockCommand(ctx, req)
}

// reply answers the job's command with a new comment.
func (b *Bot) reply(ctx context.Context, answer content) error {
	m := b.marker(kindReply)
	m.To, m.Attempt = b.job.Event.Comment.ID, b.job.Attempt
	_, err := b.api.AddComment(ctx, b.job.Event.Pull.Number, body(m, answer))
	return err
}

// say answers a command that went well with a few sentences of Markdown.
func (b *Bot) say(ctx context.Context, heading, sentences string) error {
	answer := text(fmt.Sprintf("### %s\n\n%s\n\n%s", heading, sentences, b.footer("")))
	b.log("%s", sentences)
	b.summarise(answer)
	return b.reply(ctx, answer)
}

func (b *Bot) planCommand(ctx context.Context, req request) error {
	switch {
	case !req.pull.Open:
		return refuse("This pull request is closed. Reopen it to plan it.")
	// Only a whole id will do: a commit with a chosen prefix is cheap to make.
	case req.pull.Untrusted() && req.commit != req.pull.Head:
		return refusal(distrust(req.pull))
	}
	var asked selection
	p, failure := b.proposePull(ctx, req.pull)
	if failure == nil {
		var err error
		if asked, err = b.pick(req.names, p.config, nil); err != nil {
			return err
		}
	}
	page, url, err := b.postPlan(ctx, req.pull, p, failure, asked)
	if err != nil {
		return err
	}
	answer := fmt.Sprintf("%s at %s: **%s**.", b.title("Helm plan"), short(req.pull.Head), page.Verdict())
	if url != "" {
		answer += fmt.Sprintf(" [See the plan](%s).", url)
	}
	if err := b.reply(ctx, text(answer)); err != nil {
		return err
	}
	return outcome(page)
}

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

// help is the same for every job, so the jobs of several environments share one answer.
func (b *Bot) help(ctx context.Context) error {
	t, err := b.readThread(ctx, b.job.Event.Pull.Number)
	if err != nil {
		return err
	}
	answer := fmt.Sprintf(strings.ReplaceAll(helpText, "^", "`"), b.branch())
	_, err = t.put(ctx, marker{Kind: kindReply, To: b.job.Event.Comment.ID}, text(answer))
	return err
}
