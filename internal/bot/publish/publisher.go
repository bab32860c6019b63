package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// Publisher speaks for one job. Only Log may be called concurrently.
type Publisher struct {
	Layout
	Runner *github.Runner
	API    *github.Client

	// summarised is the size of the job summary so far.
	summarised int
}

// Log writes a line to the job's log.
func (p *Publisher) Log(format string, args ...any) {
	p.Runner.Log(report.Line(fmt.Sprintf(format, args...)))
}

// Publish sends a job's outcome, and reports whether the job has succeeded. It goes on after ctx is
// cancelled, since a cancelled apply has the most to tell.
func (p *Publisher) Publish(ctx context.Context, o Outcome) (succeeded bool) {
	ctx = context.WithoutCancel(ctx)
	if o.Log != "" {
		p.Log("%s", o.Log)
	}
	if o.Page != nil {
		p.show(*o.Page)
	}
	if o.Notice != nil {
		p.summarise(o.Notice)
	}
	p.warn(o.Warnings...)
	succeeded = o.Refusal == nil && (o.Page == nil || !o.Page.Failed())

	planURL, errs := p.send(ctx, o)
	if o.Refusal != nil {
		o.Reply = Answer(p.refuse(o.Command, o.Refusal(planURL)))
	}
	mustArrive := o.Delivery != BestEffort && o.Refusal == nil
	if o.Reply != nil && (!mustArrive || errors.Join(errs...) == nil) {
		errs = append(errs, p.reply(ctx, o.Reply(planURL)))
	}
	switch err := errors.Join(errs...); {
	case err == nil:
	case !mustArrive:
		p.warn(errs...)
	case o.Delivery == IfPermitted && github.Forbidden(err):
		p.Log("This job's token is read-only, so that is said only in the job summary.")
	default:
		succeeded = false
		page := p.Failure(o.Command, err)
		p.show(page)
		if o.Command != "" {
			p.warn(p.reply(ctx, page.Render))
		}
	}
	p.warn(o.Outputs.write(p.Runner))
	return succeeded
}

// send writes all but the reply. One failure does not keep the rest from being tried.
func (p *Publisher) send(ctx context.Context, o Outcome) (planURL string, errs []error) {
	if o.Plan != nil {
		var err error
		planURL, err = o.Plan.put(ctx, p.API)
		errs = append(errs, err)
	}
	for _, status := range o.Statuses {
		errs = append(errs, p.SetStatus(ctx, status, planURL))
	}
	for _, comment := range o.Comments {
		_, err := comment.put(ctx, p.API)
		errs = append(errs, err)
	}
	if o.Issue != nil {
		errs = append(errs, p.keepIssue(ctx, *o.Issue))
	}
	return planURL, errs
}

// reply answers the job's command with a new comment.
func (p *Publisher) reply(ctx context.Context, answer Content) error {
	m := p.Marker(KindReply)
	m.To, m.Attempt = p.Job.Event.Comment.ID, p.Job.Attempt
	_, err := p.API.AddComment(ctx, p.Job.Event.Pull.Number, body(m, answer))
	return err
}

// refuse puts a refusal in the annotations and the summary, and returns it as a reply.
func (p *Publisher) refuse(command, why string) Content {
	answer := p.Notice("🚫 "+p.Title(report.Code(command))+" refused", strings.TrimSpace(why))
	p.Runner.Annotate(github.Annotation{Title: command + " refused", Message: report.Line(why)})
	p.summarise(answer)
	return answer
}

func (p *Publisher) keepIssue(ctx context.Context, want Issue) error {
	issue, err := p.API.OwnIssue(ctx, func(body string) bool {
		theirs, ok := ParseMarker(body)
		return ok && theirs.Same(want.Marker)
	})
	switch text := body(want.Marker, want.Body); {
	case err != nil:
	case issue != nil:
		err = p.API.EditIssue(ctx, github.Issue{Number: issue.Number, Title: want.Title, Body: text}, want.Close)
	case want.Open:
		_, err = p.API.OpenIssue(ctx, want.Title, text)
	}
	return err
}

// warn reports faults that do not change the job's result. It skips nil errors.
func (p *Publisher) warn(errs ...error) {
	for _, err := range errs {
		if err != nil {
			p.Runner.Annotate(github.Annotation{Title: "helmbot", Message: report.Line(err.Error()), Warning: true})
			p.summarise(Text("> [!WARNING]\n> Could not finish: " + report.Prose(err.Error())))
		}
	}
}

func (p *Publisher) summarise(render Content) {
	const reserve = 16 << 10 // for later warnings
	markdown := render(max(github.SummaryLimit-reserve-p.summarised, reserve/16))
	p.summarised += len(markdown)
	if err := p.Runner.AddSummary(markdown); err != nil {
		p.Log("%v", err)
	}
}

// show puts a page in the log, the annotations and the summary.
func (p *Publisher) show(page report.Page) {
	findings := slices.Clone(page.Problems)
	if page.Plan != nil {
		var out strings.Builder
		_ = report.Text(&out, page.Plan, false) // A Builder takes every write.
		p.Runner.LogQuoted(out.String())
		for _, r := range page.Plan.Releases {
			for _, f := range r.Errors {
				f.Message = r.Key().String() + ": " + f.Message
				findings = append(findings, f)
			}
		}
	}
	for _, note := range page.Notes {
		p.Log("Note: %s", note)
	}
	for _, f := range findings {
		p.Runner.Annotate(github.Annotation{Title: "helmbot", Message: report.Line(f.Message), File: report.Line(f.File), Line: f.Line})
	}
	page.Brief = false
	page.Footer = ""
	page.Rest = "The job's log has the rest."
	p.summarise(page.Render)
}
