// Package publish tells people what a job did: in the log, the job summary, comments, commit statuses,
// deployment records, the drift issue and the step's outputs. It also has their wording.
//
// A handler describes all of that as one Outcome, and Publisher.Publish sends it once.
package publish

import (
	"fmt"

	"github.com/OWNER/helmbot/internal/report"
)

// Outcome is all that a job has to say. The zero value says nothing, and succeeds.
type Outcome struct {
	// Log is a line for the job's log.
	Log string
	// Page goes to the log, the annotations and the job summary, which no outage of the API can block.
	// An error on it fails the job.
	Page *report.Page
	// Notice is Markdown for the job summary.
	Notice Content
	// Warnings are faults that do not change the job's result. They may be nil.
	Warnings []error

	// Plan is the pull request's plan comment. It is written first, so that the rest can link to it.
	Plan     *Comment
	Comments []Comment
	Statuses []Status
	Issue    *Issue
	Outputs  Outputs
	Delivery Delivery

	// Command is the chat command that the job answers, such as "/apply", with Reply or with Refusal.
	// Both are given the plan comment's address, which is empty if this job wrote none.
	Command string
	Reply   func(planURL string) Content
	// Refusal says in Markdown why the command was not carried out. It fails the job.
	Refusal func(planURL string) string
}

// Delivery says what it means for a job when GitHub does not take its comments and statuses.
type Delivery int

// The deliveries.
const (
	// Required fails the job, whose whole purpose was to tell.
	Required Delivery = iota
	// BestEffort only warns. It is for a job that has changed a cluster, and must not look as if it had not.
	BestEffort
	// IfPermitted is Required, except for the read-only token that GitHub gives a fork's job.
	IfPermitted
)

// Issue is the one issue about drift.
type Issue struct {
	Marker Marker
	Title  string
	Body   Content
	// Open opens the issue if there is none, and Close closes it if there is one. With neither, one that
	// exists is only brought up to date.
	Open, Close bool
}

// Nothing is the outcome of a job that has no work. why is a clause.
func Nothing(why string) Outcome { return Outcome{Log: fmt.Sprintf("Nothing to do: %s.", why)} }

// Answer returns a Reply that does not link to the plan.
func Answer(c Content) func(string) Content { return func(string) Content { return c } }
