package bot

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

// detect lists the clusters that need a job for this event, without reaching any of them.
func (b *Bot) detect(ctx context.Context) error {
	e := b.job.Event
	if e.Name != github.EventMergeGroup && e.Pull.Number == 0 {
		// Only a cluster knows whether it is behind the default branch.
		return b.detectAll(ctx)
	}
	var pull github.Pull
	base, head := e.Before, e.After
	if e.Pull.Number != 0 {
		var err error
		if pull, err = b.api.Pull(ctx, e.Pull.Number); err != nil {
			return err
		}
		base, head = "refs/heads/"+pull.Base, pull.Head
	}
	p, err := b.propose(ctx, base, head)
	switch {
	case err != nil && b.detectAll(ctx) == nil:
		return nil // Each cluster's job will report the error.
	case err != nil:
		return err
	case e.Name == github.EventComment, pull.Untrusted(), e.Action == "closed":
		b.setClusters(slices.Collect(maps.Keys(p.config.Clusters)))
		return nil
	}
	needed, err := b.neededClusters(ctx, pull, p)
	if err != nil {
		return err
	}
	b.setClusters(slices.Collect(maps.Keys(needed)))
	// The other clusters get no job, and their statuses may be required.
	for _, cluster := range slices.Sorted(maps.Keys(p.config.Clusters)) {
		if b.opts.Name = cluster; !needed[cluster] {
			if err := b.planStatuses(ctx, head, report.Page{Plan: &result.Plan{}}, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// neededClusters returns the clusters that a proposal touches, and those with a plan to keep current.
func (b *Bot) neededClusters(ctx context.Context, pull github.Pull, p *proposal) (map[string]bool, error) {
	needed := map[string]bool{}
	for key, touched := range b.touched(p.before, p.config, b.reader(p.config)) {
		if touched {
			needed[key.Cluster] = true
		}
	}
	if pull.Number == 0 {
		return needed, nil
	}
	t, err := b.readThread(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	for cluster := range p.config.Clusters {
		if t.find(marker{Kind: kindPlan, Config: b.opts.Config, Cluster: cluster}) != nil {
			needed[cluster] = true
		}
	}
	return needed, nil
}

func (b *Bot) detectAll(ctx context.Context) error {
	_, cfg, err := b.loadTip(ctx)
	if err != nil {
		return err
	}
	b.setClusters(slices.Collect(maps.Keys(cfg.Clusters)))
	return nil
}

func (b *Bot) setClusters(clusters []string) {
	slices.Sort(clusters)
	b.outputs.clusters = clusters
	b.log("Clusters that need a job: [%s]", strings.Join(clusters, ", "))
}
