package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func (b *Bot) log(format string, args ...any) {
	b.runner.Log(report.Line(fmt.Sprintf(format, args...)))
}

// warn reports a fault that does not change the job's outcome. err may be nil.
func (b *Bot) warn(err error) {
	if err == nil {
		return
	}
	b.runner.Annotate(github.Annotation{Title: "helmbot", Message: report.Line(err.Error()), Warning: true})
	b.summarise(text("> [!WARNING]\n> Could not finish: " + report.Prose(err.Error())))
}

func (b *Bot) summarise(render content) {
	const reserve = 16 << 10 // for later warnings
	markdown := render(max(github.SummaryLimit-reserve-b.summarised, reserve/16))
	b.summarised += len(markdown)
	if err := b.runner.AddSummary(markdown); err != nil {
		b.log("%v", err)
	}
}

// show puts a page where no outage of the API can keep it from: the log, the annotations and the summary.
func (b *Bot) show(page report.Page) {
	findings := slices.Clone(page.Problems)
	if page.Plan != nil {
		var out strings.Builder
		_ = report.Text(&out, page.Plan, false) // A Builder takes every write.
		b.runner.LogQuoted(out.String())
		for _, r := range page.Plan.Releases {
			for _, f := range r.Errors {
				f.Message = r.Key().String() + ": " + f.Message
				findings = append(findings, f)
			}
		}
	}
	for _, note := range page.Notes {
		b.log("Note: %s", note)
	}
	for _, f := range findings {
		b.runner.Annotate(github.Annotation{Title: "helmbot", Message: report.Line(f.Message), File: report.Line(f.File), Line: f.Line})
	}
	page.Brief, page.Footer, page.Rest = false, "", "The job's log has the rest."
	b.summarise(page.Render)
}

// page starts a page that links to the job for whatever a cut leaves out.
func (b *Bot) page(heading string, p *result.Plan) report.Page {
	return report.Page{
		Title: b.title(heading), Plan: p, Footer: b.footer(""),
		Rest: fmt.Sprintf("The [job summary](%s) has the rest.", b.job.RunURL),
	}
}

func (b *Bot) footer(advice string) string {
	return strings.TrimSpace(fmt.Sprintf("%s\n\n<sub>helmbot · [job](%s) · `/help` lists the commands</sub>", advice, b.job.RunURL))
}

// outcome is the job's result once a page has been shown.
func outcome(page report.Page) error {
	if page.Failed() {
		return ErrFailed
	}
	return nil
}

// problems turns an error into findings, with their places where it is about the config.
func problems(err error) []result.Finding {
	var findings []result.Finding
	for _, e := range config.Errors(err) {
		findings = append(findings, result.Finding{Code: "config", Message: e.Message, File: e.File, Line: e.Line})
	}
	if len(findings) == 0 && err != nil {
		findings = append(findings, result.Finding{Code: "error", Message: err.Error()})
	}
	return findings
}

// Contexts of commit statuses, before the job's name.
const (
	statusPlan  = "helmbot/plan"
	statusApply = "helmbot/apply"
)

func (b *Bot) setStatus(ctx context.Context, commit string, s github.Status) error {
	if b.opts.Name != "" {
		s.Context += "/" + b.opts.Name
	}
	if s.URL == "" {
		s.URL = b.job.RunURL
	}
	return b.api.SetStatus(ctx, commit, s)
}

func statusOf(name string, page report.Page, url string) github.Status {
	s := github.Status{Context: name, State: github.Success, Description: page.Verdict(), URL: url}
	if page.Failed() {
		s.State = github.Failure
	}
	return s
}

// outputs are the step's outputs. They are written whatever the event, so that fromJSON never fails.
type outputs struct {
	plan *result.Plan
	// clusters are listed beside those that the plan changes.
	clusters []string
	// commit is that of the default branch, where it was applied.
	commit string
}

type releaseOutput struct {
	Action   result.Action   `json:"action"`
	Result   result.Result   `json:"result,omitempty"`
	Chart    result.Chart    `json:"chart"`
	Metadata result.Metadata `json:"metadata"`
}

func (o outputs) write(runner *github.Runner) error {
	if o.plan == nil {
		o.plan = &result.Plan{}
	}
	releases, clusters := map[string]releaseOutput{}, append([]string{}, o.clusters...)
	for _, r := range o.plan.Releases {
		metadata := r.Metadata
		metadata.Values, metadata.Notes = nil, ""
		releases[r.Key().String()] = releaseOutput{Action: r.Action, Result: r.Result, Chart: r.Chart, Metadata: metadata}
		if r.Result == result.Applied || r.Result == "" && r.Changed() {
			clusters = append(clusters, r.Cluster)
		}
	}
	slices.Sort(clusters)
	releasesJSON, releasesErr := json.Marshal(releases)
	clustersJSON, clustersErr := json.Marshal(slices.Compact(clusters))
	return errors.Join(releasesErr, clustersErr,
		runner.SetOutput("changed", strconv.FormatBool(len(clusters) > 0)),
		runner.SetOutput("plan-id", o.plan.ID),
		runner.SetOutput("commit", o.commit),
		runner.SetOutput("clusters", string(clustersJSON)),
		runner.SetOutput("releases", string(releasesJSON)))
}
