package bot

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/bot/access"
	"github.com/OWNER/helmbot/internal/bot/publish"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/result"
)

// authorization is what package access says to an /apply.
type authorization struct {
	// objections has a reason and a way forward for each release that may not be applied.
	objections map[config.Key]string
	// unseenCharts is true if no plan has shown the remote charts that the apply would deploy.
	unseenCharts bool
}

// authorize gathers from GitHub the facts that the targets' rules need, and no others, and asks package access.
func authorize(ctx context.Context, j *job, req request, v *preview, targets *result.Plan, seen *publish.Posted) (authorization, error) {
	rules := v.rules(ctx, targets)
	needReviews := slices.ContainsFunc(slices.Collect(maps.Values(rules)), access.NeedReviews)
	editedSince := !seen.Updated.Before(j.event.Comment.Created)
	var history publish.History
	if needReviews || editedSince {
		statuses, err := j.api.OwnStatuses(ctx, req.Pull.Head, j.layout.Context(publish.StatusPlan))
		if err != nil {
			return authorization{}, err
		}
		history = v.stamp().History(statuses, seen.Updated)
	}
	if editedSince {
		if err := checkSince(ctx, j, req.Pull, seen, history); err != nil {
			return authorization{}, err
		}
	}
	var reviews access.Reviews
	if needReviews {
		var err error
		if reviews, err = readReviews(ctx, j, req.Pull); err != nil {
			return authorization{}, err
		}
		reviews.ChartsChanged = history.ChartsChanged
		if req.Pull.Mergeable, err = mergeable(ctx, j, req.Pull, reviews.Branch); err != nil {
			return authorization{}, err
		}
	}
	a := authorization{objections: map[config.Key]string{}, unseenCharts: history.Unseen}
	for key, governing := range rules {
		if err := access.MayApply(req.Request, governing, reviews); err != nil {
			a.objections[key] = err.Error()
		}
	}
	return a, nil
}

// checkSince tests a marker's claim that its plan is older than the command, although the comment has been
// edited since. Any writer can edit that claim, so GitHub's own records must bear it out.
func checkSince(ctx context.Context, j *job, pull github.Pull, seen *publish.Posted, history publish.History) error {
	times := []time.Time{history.Planned, history.ChartsChanged}
	if !pull.Fork { // A fork's branch is not in this repository's record, and each of its plans needs a maintainer.
		pushed, err := j.api.LastPush(ctx, pull.Branch)
		if err != nil {
			return err
		}
		times = append(times, pushed)
	}
	if !slices.MaxFunc(times, time.Time.Compare).Before(j.event.Comment.Created) {
		return planChanged(seen)
	}
	return nil
}

func readReviews(ctx context.Context, j *job, pull github.Pull) (r access.Reviews, _ error) {
	reviews, err := j.api.Reviews(ctx, pull.Number)
	if err != nil {
		return r, err
	}
	for _, review := range reviews {
		role, err := j.api.Role(ctx, review.Author)
		if err != nil {
			return r, err
		}
		r.Verdicts = append(r.Verdicts, access.Verdict{Review: review, Role: role})
	}
	if r.Retargeted, err = j.api.Retargeted(ctx, pull.Number); err != nil {
		return r, err
	}
	r.Branch, err = j.api.ReviewRules(ctx, pull)
	return r, err
}

// mergeable asks again where the decision hangs on it. GitHub starts to work it out at the first request,
// and says "unknown" until it has.
func mergeable(ctx context.Context, j *job, pull github.Pull, rules github.ReviewRules) (bool, error) {
	if pull.Mergeable || !rules.Undecided() {
		return pull.Mergeable, nil
	}
	now, err := j.api.Pull(ctx, pull.Number)
	return now.Mergeable && now.Head == pull.Head, err
}
