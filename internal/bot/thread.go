package bot

import (
	"context"
	"time"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// posted is a comment that the bot wrote.
type posted struct {
	*github.Comment
	marker marker
}

// since is when the comment began to show its present plan.
func (p *posted) since() time.Time {
	if p.marker.Since == 0 {
		return p.Updated
	}
	return time.Unix(p.marker.Since, 0)
}

// thread is what the bot had written on a pull request when it was read.
type thread struct {
	api      *github.Client
	number   int
	comments []*posted
}

func (b *Bot) readThread(ctx context.Context, number int) (*thread, error) {
	own, err := b.api.OwnComments(ctx, number)
	if err != nil {
		return nil, err
	}
	t := &thread{api: b.api, number: number}
	for _, c := range own {
		if m, ok := parseMarker(c.Body); ok {
			t.comments = append(t.comments, &posted{c, m})
		}
	}
	return t, nil
}

// shownPlan returns the marker of this job's plan on a pull request; zero if there is none.
func (b *Bot) shownPlan(ctx context.Context, number int) (marker, error) {
	t, err := b.readThread(ctx, number)
	if err != nil {
		return marker{}, err
	}
	if shown := t.find(b.marker(kindPlan)); shown != nil {
		return shown.marker, nil
	}
	return marker{}, nil
}

// find returns the comment that m stands for, or nil.
func (t *thread) find(m marker) *posted {
	for _, p := range t.comments {
		if p.marker.same(m) {
			return p
		}
	}
	return nil
}

// content returns Markdown in at most limit bytes.
type content func(limit int) string

// text is content with no need to be cut well.
func text(markdown string) content {
	return func(limit int) string { return report.Clip(markdown+"\n", limit) }
}

func body(m marker, render content) string {
	line := m.String() + "\n"
	return line + render(github.BodyLimit-len(line))
}

// put edits the comment that m stands for, or writes it, and returns its address.
func (t *thread) put(ctx context.Context, m marker, render content) (string, error) {
	old := t.find(m)
	if m.Since = 0; old != nil && m.Head != "" && m.within(old.marker) {
		m.Since = old.since().Unix()
	}
	if old == nil {
		comment, err := t.api.AddComment(ctx, t.number, body(m, render))
		if err != nil {
			return "", err
		}
		return comment.URL, nil
	}
	// Two jobs can each have written it at the same moment. Neither copy may go stale.
	for _, p := range t.comments {
		if !p.marker.same(m) {
			continue
		}
		if err := t.api.EditComment(ctx, p.ID, body(m, render)); err != nil {
			return "", err
		}
	}
	return old.URL, nil
}
