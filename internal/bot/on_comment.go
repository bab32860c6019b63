package bot

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/github"
)

// request is a command, who is behind it, and the pull request as it was when the job began.
type request struct {
	command
	access.Request
}

// errWithdrawn means that the comment no longer has the command that started the job.
var errWithdrawn = errors.New("the command's comment was deleted or rewritten")

func routeComment(e github.Event, mode Mode) (h handler, why string) {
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
	case c.writes() && mode == ModePlan:
		return nil, c.verb + " is for the job that applies"
	case !c.writes() && mode == ModeApply:
		return nil, c.verb + " is for the job that plans"
	}
	return func(ctx context.Context, j *job) (publish.Outcome, error) { return onCommand(ctx, j, c), nil }, ""
}

// onCommand runs a command and sees that it gets an answer, whatever happens.
func onCommand(ctx context.Context, j *job, c command) publish.Outcome {
	acknowledged := j.api.Acknowledge(ctx, j.event.Comment.ID)
	o, err := runCommand(ctx, j, c)
	why, refused := errors.AsType[access.Refusal](err)
	switch {
	case errors.Is(err, errElsewhere), errors.Is(err, errWithdrawn):
		return publish.Nothing(err.Error())
	case refused:
		o = publish.Outcome{Refusal: func(string) string { return string(why) }}
	case err != nil:
		page := j.layout.Failure(c.verb, err)
		o = publish.Outcome{Page: &page, Reply: publish.Answer(page.Render), Delivery: publish.BestEffort}
	}
	o.Command = c.verb
	o.Warnings = append(o.Warnings, acknowledged)
	return o
}

func runCommand(ctx context.Context, j *job, c command) (o publish.Outcome, err error) {
	if c.verb == verbHelp {
		return helpCommand(ctx, j)
	}
	if c.writes() {
		if err := checkStillAsked(ctx, j, c); err != nil {
			return o, err
		}
	}
	req := request{command: c}
	if req.People, err = people(ctx, j); err != nil {
		return o, err
	}
	if err := access.MayCommand(req.People); err != nil {
		return o, err
	}
	if req.Pull, err = j.api.Pull(ctx, j.event.Pull.Number); err != nil {
		return o, err
	}
	if !strings.HasPrefix(req.Pull.Head, c.commit) {
		return o, access.Refuse("The comment names commit %s, but the head is now %s. Read what is new, then comment again.",
			publish.Short(c.commit), publish.Short(req.Pull.Head))
	}
	switch c.verb {
	case verbPlan:
		return planCommand(ctx, j, req)
	case verbApply:
		return applyCommand(ctx, j, req)
	case verbRevert:
		return revertCommand(ctx, j, req)
	}
	return unlockCommand(ctx, j, req)
}

// people returns the comment's writer and, if someone else ran the job again, that person too.
func people(ctx context.Context, j *job) ([]access.Person, error) {
	all := []access.Person{{Login: j.event.Comment.Author}}
	if rerunBy := j.run.RerunBy; rerunBy != "" && !strings.EqualFold(rerunBy, all[0].Login) {
		all = append(all, access.Person{Login: rerunBy, Rerun: true})
	}
	for i := range all {
		var err error
		if all[i].Role, err = j.api.Role(ctx, all[i].Login); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkStillAsked returns errWithdrawn unless the comment still has the command. The event keeps its text
// for as long as the job waits, and for every re-run.
func checkStillAsked(ctx context.Context, j *job, c command) error {
	comment, err := j.api.Comment(ctx, j.event.Comment.ID)
	switch {
	case err != nil:
		return err
	case comment == nil:
		return errWithdrawn
	}
	if now, _ := parseCommand(comment.Body); !reflect.DeepEqual(now, c) {
		return errWithdrawn
	}
	return nil
}
