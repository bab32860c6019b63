package publish

import (
	"context"
	"time"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
)

// Posted is a comment that the bot wrote.
type Posted struct {
	*github.Comment
	Marker Marker
}

// Since is when the comment began to show its present plan, by its own account.
func (p *Posted) Since() time.Time {
	if p.Marker.Since == 0 {
		return p.Updated
	}
	return time.Unix(p.Marker.Since, 0)
}

// Thread is what the bot had written on a pull request when it was read.
type Thread struct {
	number   int
	comments []*Posted
}

// ReadThread reads the bot's own comments on a pull request.
func ReadThread(ctx context.Context, api *github.Client, number int) (*Thread, error) {
	own, err := api.OwnComments(ctx, number)
	if err != nil {
		return nil, err
	}
	t := &Thread{number: number}
	for _, c := range own {
		if m, ok := ParseMarker(c.Body); ok {
			t.comments = append(t.comments, &Posted{c, m})
		}
	}
	return t, nil
}

// Find returns the comment that m stands for, or nil.
func (t *Thread) Find(m Marker) *Posted {
	for _, p := range t.comments {
		if p.Marker.Same(m) {
			return p
		}
	}
	return nil
}

// Content returns Markdown in at most limit bytes.
type Content func(limit int) string

// Text is content with no need to be cut well.
func Text(markdown string) Content {
	return func(limit int) string { return report.Clip(markdown+"\n", limit) }
}

func body(m Marker, render Content) string {
	line := m.String() + "\n"
	return line + render(github.BodyLimit-len(line))
}

// Comment is a comment to keep on a pull request. It replaces the one that its marker stands for.
type Comment struct {
	Thread *Thread
	Marker Marker
	Body   Content
}

// put edits or writes the comment, and returns its address.
func (c Comment) put(ctx context.Context, api *github.Client) (string, error) {
	m := c.Marker
	m.Since = 0
	old := c.Thread.Find(m)
	if old == nil {
		comment, err := api.AddComment(ctx, c.Thread.number, body(m, c.Body))
		if err != nil {
			return "", err
		}
		return comment.URL, nil
	}
	if m.Head != "" && m.within(old.Marker) {
		m.Since = old.Since().Unix()
	}
	// Two jobs can each have written it at the same moment. Neither copy may go stale.
	for _, p := range c.Thread.comments {
		if !p.Marker.Same(m) {
			continue
		}
		if err := api.EditComment(ctx, p.ID, body(m, c.Body)); err != nil {
			return "", err
		}
	}
	return old.URL, nil
}
