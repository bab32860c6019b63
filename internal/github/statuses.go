package github

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"
)

// State is the state of a commit status or of a deployment.
type State string

// The states. Only a commit status can be Pending, and only a deployment InProgress.
const (
	Pending    State = "pending"
	InProgress State = "in_progress"
	Success    State = "success"
	Failure    State = "failure"
)

// Status is a commit status, or the status of a deployment, which has no Context.
type Status struct {
	Context     string
	State       State
	Description string
	URL         string
	// At is when a status that was read had been set.
	At time.Time
}

// description fits s to GitHub's limit for a status, which also rejects characters beyond 16 bits.
func description(s string) *string {
	const limit = 140
	runes := []rune(strings.Map(func(r rune) rune {
		if r > 0xffff {
			return -1
		}
		return r
	}, s))
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return new(string(runes))
}

// SetStatus sets a status on a commit.
func (c *Client) SetStatus(ctx context.Context, commit string, s Status) error {
	_, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, &github.RepoStatus{
		Context: &s.Context, State: new(string(s.State)), Description: description(s.Description), TargetURL: &s.URL,
	})
	return failure(err, "set the status "+s.Context, "statuses: write")
}

// OwnStatuses returns every status that the client's identity has set on a commit in one context,
// oldest first. GitHub keeps them all, and lets nobody edit or delete one.
func (c *Client) OwnStatuses(ctx context.Context, commit, name string) ([]Status, error) {
	self, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	statuses, err := all(func(page github.ListOptions) ([]*github.RepoStatus, *github.Response, error) {
		return c.api.Repositories.ListStatuses(ctx, c.owner, c.repo, commit, &page)
	})
	var own []Status
	for _, s := range slices.Backward(statuses) {
		// GitHub may leave the creator out.
		if strings.EqualFold(s.GetContext(), name) && strings.EqualFold(cmp.Or(s.GetCreator().GetLogin(), self), self) {
			own = append(own, Status{Context: name, State: State(s.GetState()), URL: s.GetTargetURL(), At: s.GetCreatedAt().Time})
		}
	}
	return own, failure(err, "list the statuses", "statuses: write")
}

// deploymentPayload lets a deployment be found again when the answer to its creation is lost.
type deploymentPayload struct {
	Nonce string `json:"helmbot"`
}

// StartDeployment records that a commit is being deployed to an environment, and returns the record's id.
func (c *Client) StartDeployment(ctx context.Context, commit, environment, summary string) (int64, error) {
	payload := deploymentPayload{Nonce: rand.Text()}
	deployment, err := createOnce(ctx, func(ctx context.Context) (*github.Deployment, error) {
		created, _, err := c.api.Repositories.CreateDeployment(ctx, c.owner, c.repo, &github.DeploymentRequest{
			Ref: &commit, Environment: &environment, Description: description(summary), Payload: payload,
			// By default GitHub would merge the default branch into the ref, and wait for every status.
			AutoMerge: new(false), RequiredContexts: &[]string{},
		})
		return created, err
	}, func(ctx context.Context) (*github.Deployment, error) {
		deployments, err := all(func(page github.ListOptions) ([]*github.Deployment, *github.Response, error) {
			options := &github.DeploymentsListOptions{SHA: commit, Environment: environment, ListOptions: page}
			return c.api.Repositories.ListDeployments(ctx, c.owner, c.repo, options)
		})
		for _, d := range deployments {
			var theirs deploymentPayload
			if json.Unmarshal(d.Payload, &theirs) == nil && theirs == payload {
				return d, nil
			}
		}
		return nil, err
	})
	return deployment.GetID(), failure(err, "record the deployment", "deployments: write")
}

// SetDeploymentStatus says how a deployment is going.
func (c *Client) SetDeploymentStatus(ctx context.Context, id int64, s Status) error {
	_, _, err := c.api.Repositories.CreateDeploymentStatus(ctx, c.owner, c.repo, id, &github.DeploymentStatusRequest{
		State: new(string(s.State)), Description: description(s.Description), LogURL: &s.URL,
	})
	return failure(err, "record the deployment's status", "deployments: write")
}
