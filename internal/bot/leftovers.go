package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/apply"
	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
)

// leftovers are the releases that a pull request applied and nothing has replaced since.
type leftovers struct {
	releases []*result.Release
	// config is the default branch's. Without one there, it is the pull request's, and first is true.
	config  *config.Config
	first   bool
	planner *plan.Planner
}

func (b *Bot) leftovers(ctx context.Context, pull github.Pull) (*leftovers, error) {
	_, cfg, err := b.loadTip(ctx)
	l := &leftovers{config: cfg, first: errors.Is(err, errNoConfig)}
	if l.first {
		if _, err = b.repo.Fetch(ctx, false, pull.Head); err != nil {
			return nil, err
		}
		if l.config, err = b.load(ctx, pull.Head, "the pull request"); err == nil {
			l.config.Trust(nil)
		}
	}
	if err != nil {
		return nil, err
	}
	l.planner = b.reader(l.config)
	for _, cluster := range slices.Sorted(maps.Keys(l.config.Clusters)) {
		if !b.covers(cluster) {
			continue
		}
		deployed, err := l.planner.Deployments(ctx, cluster)
		if err != nil {
			return nil, err
		}
		l.releases = append(l.releases, slices.DeleteFunc(deployed, func(r *result.Release) bool { return !appliedBy(r, pull.Number) })...)
	}
	return l, nil
}

// restorable reports whether the default branch has something to deploy in a release's place.
func (l *leftovers) restorable(key config.Key) bool {
	wanted := l.config.Release(key)
	return !l.first && wanted != nil && wanted.State != config.StateAbsent
}

// pickLeftovers returns the leftovers that a command covers.
func (b *Bot) pickLeftovers(ctx context.Context, req request) (*leftovers, error) {
	l, err := b.leftovers(ctx, req.pull)
	if err != nil {
		return nil, err
	}
	var keys []config.Key
	for _, r := range l.releases {
		keys = append(keys, r.Key())
	}
	asked, err := b.pick(req.names, l.config, keys)
	l.releases = slices.DeleteFunc(l.releases, func(r *result.Release) bool { return !asked.includes(r.Key()) })
	return l, err
}

// onClosed says what a pull request that was closed unmerged has left deployed.
func (b *Bot) onClosed(ctx context.Context) error {
	pull := b.job.Event.Pull
	t, err := b.readThread(ctx, pull.Number)
	if err != nil {
		return err
	}
	if t.find(b.marker(kindPlan)) == nil || pull.Untrusted() && b.job.Event.Name == github.EventPull {
		b.log("Nothing to do: the pull request was never planned, or its jobs cannot reach the cluster.")
		return nil
	}
	l, err := b.leftovers(ctx, pull)
	if err != nil {
		return err
	}
	if len(l.releases) == 0 {
		b.log("Nothing from this pull request is deployed.")
		return nil
	}
	var lines []string
	for _, r := range l.releases {
		fate := fmt.Sprintf("`/revert` restores it from %s now; otherwise the next run on that branch will.", b.branch())
		if !l.restorable(r.Key()) {
			fate = b.unrestorable()
		}
		state := fmt.Sprintf("runs commit %s as revision %d", short(r.Deployed.Commit), r.Deployed.Revision)
		if r.Metadata.Revision == nil {
			state = "was uninstalled"
		}
		lines = append(lines, fmt.Sprintf("- %s %s. %s", name(r.Key()), state, fate))
	}
	notice := text(fmt.Sprintf("### ⚠️ %s\n\n%s\n\n%s", b.title("Closed without merging, but still deployed"), strings.Join(lines, "\n"), b.footer("")))
	b.summarise(notice)
	_, err = t.put(ctx, b.marker(kindClosed), notice)
	return err
}

func (b *Bot) unrestorable() string {
	return fmt.Sprintf("There is no such release on %s, so it keeps running until it is uninstalled.", b.branch())
}

func (b *Bot) unlockCommand(ctx context.Context, req request) error {
	l, err := b.pickLeftovers(ctx, req)
	if err != nil {
		return err
	}
	var freed []string
	for _, r := range l.releases {
		if heldBy(r) != req.pull.Number {
			continue
		}
		if err := apply.Unhold(ctx, l.planner, r.Key()); err != nil {
			return err
		}
		freed = append(freed, name(r.Key()))
	}
	if len(freed) == 0 {
		return b.say(ctx, "✅ "+b.title("`/unlock`")+": nothing to unlock", "This pull request holds no such release.")
	}
	b.warn(b.say(ctx, "🔓 "+b.title("Unlocked"), fmt.Sprintf(
		"This pull request no longer holds %s. What it applied stays deployed until another pull request's `/apply`, or the next run on %s, replaces it.",
		strings.Join(freed, ", "), b.branch())))
	return nil
}

func (b *Bot) revertCommand(ctx context.Context, req request) error {
	if req.pull.Merged {
		return refuse("This pull request is merged, so %s has its changes. Open a pull request that reverts them.", b.branch())
	}
	l, err := b.pickLeftovers(ctx, req)
	if err != nil {
		return err
	}
	if len(l.releases) == 0 {
		return b.say(ctx, "✅ "+b.title("`/revert`")+": nothing to revert", "Nothing that the command covers runs from this pull request.")
	}
	for _, r := range l.releases {
		if why := roleObjection(req, r.Cluster, l.config.PolicyFor(r.Cluster)); why != "" {
			return refusal(why)
		}
	}
	c, err := b.restore(ctx, req.pull, l)
	ctx = context.WithoutCancel(ctx)
	page := b.convergedPage(c, err)
	page.Title, page.Brief = b.title("Helm revert"), true
	for _, r := range l.releases {
		if !l.restorable(r.Key()) {
			page.Notes = append(page.Notes, name(r.Key())+" was not reverted. "+b.unrestorable())
		}
		if heldBy(r) == req.pull.Number && !page.Failed() {
			b.warn(apply.Unhold(ctx, l.planner, r.Key()))
		}
	}
	b.show(page)
	b.warn(b.reply(ctx, page.Render))
	b.warn(b.replan(ctx, req.pull))
	return outcome(page)
}

// restore deploys the default branch over those leftovers that it has. It returns nil if it has none.
func (b *Bot) restore(ctx context.Context, pull github.Pull, l *leftovers) (*converged, error) {
	if !slices.ContainsFunc(l.releases, func(r *result.Release) bool { return l.restorable(r.Key()) }) {
		return nil, nil
	}
	return b.converge(ctx, func(_ string, cfg *config.Config) (goal, error) {
		g := goal{named: selection{}.named, reverting: pull.Number}
		for _, r := range l.releases {
			if wanted := cfg.Release(r.Key()); wanted != nil && l.restorable(r.Key()) {
				g.releases = append(g.releases, wanted)
			}
		}
		return g, nil
	})
}

// replan brings an open pull request's plan and statuses up to date after a revert.
func (b *Bot) replan(ctx context.Context, pull github.Pull) error {
	if !pull.Open {
		return nil
	}
	err := b.setStatus(ctx, pull.Head, github.Status{Context: statusApply, State: github.Pending, Description: "reverted"})
	if err != nil || pull.Untrusted() {
		return err
	}
	p, err := b.proposePull(ctx, pull)
	_, _, err = b.postPlan(ctx, pull, p, err, selection{})
	return err
}
