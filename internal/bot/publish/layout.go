package publish

import (
	"fmt"
	"path"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// Layout gives all that one job writes the same headings, footer and marker.
type Layout struct {
	Job github.Job
	// Config and Cluster are the job's inputs. They tell its comments from those of other jobs.
	Config, Cluster string
	// Name does the same for its statuses and headings. It may be empty.
	Name string
}

// Marker returns the marker of the job's comment of a kind.
func (l Layout) Marker(kind string) Marker {
	return Marker{Kind: kind, Config: l.Config, Cluster: l.Cluster}
}

// Branch is the default branch's name, as Markdown.
func (l Layout) Branch() string { return report.Code(l.Job.Event.DefaultBranch) }

// Title adds the job's name to a heading.
func (l Layout) Title(heading string) string {
	if l.Name == "" {
		return heading
	}
	return heading + " for " + report.Code(l.Name)
}

// Page starts a page that links to the job for whatever a cut leaves out. p may be nil.
func (l Layout) Page(heading string, p *result.Plan) report.Page {
	return report.Page{
		Title: l.Title(heading), Plan: p, Footer: l.Footer(""),
		Rest: fmt.Sprintf("The [job summary](%s) has the rest.", l.Job.RunURL),
	}
}

// Failure is the page of a job that met an error before it had a plan. command is empty unless it answers one.
func (l Layout) Failure(command string, err error) report.Page {
	page := l.Page("helmbot", nil)
	if command != "" {
		page = l.Page(report.Code(command), nil)
	}
	page.Problems = Problems(err)
	return page
}

// Footer ends a comment with advice, which may be empty, and a link to the job.
func (l Layout) Footer(advice string) string {
	return strings.TrimSpace(fmt.Sprintf("%s\n\n<sub>helmbot · [job](%s) · `/help` lists the commands</sub>", advice, l.Job.RunURL))
}

// Notice is a heading and a few sentences, both Markdown.
func (l Layout) Notice(heading, sentences string) Content {
	return Text(fmt.Sprintf("### %s\n\n%s\n\n%s", heading, strings.TrimSuffix(sentences, "\n"), l.Footer("")))
}

// Say is the outcome of a command that went well and has only a few sentences to tell.
func (l Layout) Say(heading, sentences string) Outcome {
	notice := l.Notice(heading, sentences)
	return Outcome{Log: sentences, Notice: notice, Reply: Answer(notice)}
}

// Problems turns an error into findings, with their places where it is about the config. nil gives none.
func Problems(err error) []result.Finding {
	var findings []result.Finding
	for _, e := range config.Errors(err) {
		findings = append(findings, result.Finding{Code: "config", Message: e.Message, File: e.File, Line: e.Line})
	}
	if len(findings) == 0 && err != nil {
		findings = append(findings, result.Finding{Code: result.CodeError, Message: err.Error()})
	}
	return findings
}

// Short abbreviates a commit id as GitHub does.
func Short(commit string) string { return fmt.Sprintf("%.7s", commit) }

// ForCluster returns the layout of the job that handles one cluster in this job's place. Its name is the
// cluster's, after this job's if it has one.
func (l Layout) ForCluster(cluster string) Layout {
	l.Cluster = cluster
	l.Name = path.Join(l.Name, cluster)
	return l
}
