package github

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/go-github/v60/github"
)

// Names of events.
const (
	EventPull       = "pull_request"
	EventPullTarget = "pull_request_target"
	EventComment    = "issue_comment"
	EventPush       = "push"
	EventMergeGroup = "merge_group"
	EventSchedule   = "schedule"
	EventDispatch   = "workflow_dispatch"
)

// Event is what started a workflow. Fields that do not apply to its Name are zero.
type Event struct {
	Name, Action string
	// DefaultBranch is empty where the payload leaves it out.
	DefaultBranch string
	// Pull is the pull request as it was then. For a comment only its Number is known, and for a
	// comment on an issue not even that.
	Pull Pull
	// Retargeted is true when an edit gave the pull request another base.
	Retargeted bool
	Comment    *Comment
	// Before and After bound a push or a merge group. Each is empty where the branch did not exist.
	Before, After string
	// Commits are those of a push, oldest first.
	Commits []string
	// Merges are the pull requests that the pushed commits' messages claim to merge.
	Merges []int
}

// payload is the part of all handled events that matters.
type payload struct {
	Action     string `json:"action"`
	Repository struct {
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	PullRequest *github.PullRequest  `json:"pull_request"`
	Changes     *github.EditChange   `json:"changes"`
	Issue       *github.Issue        `json:"issue"`
	Comment     *github.IssueComment `json:"comment"`
	MergeGroup  *github.MergeGroup   `json:"merge_group"`
	Before      string               `json:"before"`
	After       string               `json:"after"`
	Commits     []struct {
		ID      string `json:"id"`
		Message string `json:"message"`
	} `json:"commits"`
}

// ParseEvent reads an event's payload. For a name that is not among the constants it reads nothing.
func ParseEvent(name string, data []byte) (Event, error) {
	e := Event{Name: name}
	switch name {
	case EventPull, EventPullTarget, EventComment, EventPush, EventMergeGroup, EventSchedule, EventDispatch:
	default:
		return e, nil
	}
	var p payload
	if err := json.Unmarshal(data, &p); err != nil {
		return e, fmt.Errorf("read the %s event: %w", name, err)
	}
	e.Action, e.DefaultBranch = p.Action, p.Repository.DefaultBranch
	if missing := e.fill(p); missing != "" {
		return e, fmt.Errorf("read the %s event: its payload has no %s", name, missing)
	}
	return e, nil
}

func (e *Event) fill(p payload) (missing string) {
	switch e.Name {
	case EventPull, EventPullTarget:
		if p.PullRequest.GetNumber() == 0 {
			return "pull_request"
		}
		e.Pull, e.Retargeted = newPull(p.PullRequest), p.Changes.GetBase() != nil
	case EventComment:
		if p.Comment == nil || p.Issue == nil {
			return "comment"
		}
		if e.Comment = newComment(p.Comment); p.Issue.IsPullRequest() {
			e.Pull.Number = p.Issue.GetNumber()
		}
	case EventPush:
		e.Before, e.After = commitID(p.Before), commitID(p.After)
		for _, commit := range p.Commits {
			e.Commits = append(e.Commits, commit.ID)
			if number := mergedBy(commit.Message); number != 0 {
				e.Merges = append(e.Merges, number)
			}
		}
	case EventMergeGroup:
		if e.Before, e.After = p.MergeGroup.GetBaseSHA(), p.MergeGroup.GetHeadSHA(); e.Before == "" || e.After == "" {
			return "merge_group"
		}
	}
	return ""
}

// commitID turns GitHub's all-zero id into an empty one.
func commitID(s string) string {
	if strings.Trim(s, "0") == "" {
		return ""
	}
	return s
}

var mergeSubject = regexp.MustCompile(`^Merge pull request #(\d+)\b|\(#(\d+)\)$`)

// mergedBy returns the pull request that GitHub's subject for a merge or a squash names, or zero.
func mergedBy(message string) int {
	subject, _, _ := strings.Cut(message, "\n")
	match := mergeSubject.FindStringSubmatch(strings.TrimSpace(subject))
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1] + match[2]) // One that is too long names no pull request either way.
	return number
}
