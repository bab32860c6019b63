package plan

import (
	"context"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
)

// CheckOwner refuses a release that another repository or config file manages, as its plan would.
func (p *Planner) CheckOwner(ctx context.Context, r *config.Release, history helm.History) error {
	w := p.newWork(r, nil)
	if err := w.readDeployed(ctx, knownHistory(history, nil)); err != nil {
		return err
	}
	return w.checkOwner()
}

// recordedOwner returns nil if no revision that is left says who owns the release.
func (w *work) recordedOwner() *helm.Owner {
	if summary := w.history.Latest().Summary; summary != nil && w.history.Latest().Own {
		return &summary.Owner
	}
	if w.own != nil && w.own.Owner.Config != "" {
		return &w.own.Owner
	}
	return nil
}

func (w *work) ownedElsewhere() bool {
	label, ours := w.history.Latest().Owner, w.planner.owner()
	if !w.history.Installed() || ours.Repository == "" || label == "" {
		return false
	}
	if owner := w.recordedOwner(); owner != nil {
		return owner.Repository != "" && *owner != ours
	}
	return label != ours.Label() && label != helm.Owner{Config: ours.Config}.Label()
}

func (w *work) ownerName() string {
	if owner := w.recordedOwner(); owner != nil {
		return owner.Config + " in " + owner.Repository
	}
	return "another repository or config file"
}

func (w *work) checkOwner() error {
	if w.ownedElsewhere() && !w.release.TakeOwnership {
		return problemf("owned-elsewhere", "the release is managed by %s; to move it here, remove it there and set takeOwnership: true", w.ownerName())
	}
	return nil
}
