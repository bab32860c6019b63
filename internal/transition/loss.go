package transition

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// gate is the one check for loss. Every write and every deletion passes it, in the plan and again just
// before its request. after is the object as it will be, or nil if it is to be deleted. The findings
// say what data would go; only allowDelete lets it.
func (c *Client) gate(ctx context.Context, s Step, live kube.Live, after map[string]any) result.Findings {
	if !live.Exists() || live.Terminating() || s.listed(c.Release.AllowDelete) {
		return nil
	}
	act := "deleting it"
	switch {
	case after != nil && s.IsCRD():
		return c.gateCRD(ctx, s, live.Reveal(), after)
	case after != nil && !s.IsApp("StatefulSet"):
		return nil
	case after != nil:
		act = "scaling it down"
	case s.Action == RunHook:
		act = "Helm deletes the hook before it creates it again, which"
	}
	if s.HoldsData() {
		return result.Findings{s.Finding(result.CodeProtected, "%s would destroy its data; to allow that, list %s under allowDelete", act, s.Label)}
	}
	claims, err := c.lostClaims(ctx, live, after)
	if err != nil {
		return result.Findings{s.Finding(result.CodeProtected, "%s may delete volume claims, and they cannot be listed (%s); "+
			"grant that permission or, to allow it unseen, list %s under allowDelete", act, kube.Explain(err)[0].Reason, s.Label)}
	}
	var lost []string
	for _, name := range claims {
		if slices.Contains(c.Release.AllowDelete, "PersistentVolumeClaim/"+name) {
			continue
		}
		if !c.Words.Has(name) {
			name = diff.Hidden
		}
		lost = append(lost, "PersistentVolumeClaim/"+name)
	}
	if len(lost) == 0 {
		return nil
	}
	keep := "take it out of the claims' ownerReferences first"
	if s.IsApp("StatefulSet") {
		keep = "first deploy it with a persistentVolumeClaimRetentionPolicy of Retain"
	}
	return result.Findings{s.Finding(result.CodeProtected, "%s would delete %s, and destroy the data. To keep the data, %s; "+
		"to let it go, list the claims, or %s, under allowDelete", act, result.Some(lost), keep, s.Label)}
}

// lostClaims returns the names of the claims that the cluster's controllers would delete after a step.
func (c *Client) lostClaims(ctx context.Context, live kube.Live, after map[string]any) ([]string, error) {
	object := live.Reveal()
	id := kube.IDOf(object)
	retired := func(string) bool { return false }
	if id.IsApp("StatefulSet") {
		if retired = retiredBy(object, after); retired == nil && after != nil {
			return nil, nil
		}
	}
	list, err := c.claims.Get(ctx, id.Namespace, func() (kube.Live, error) { return c.Cluster.Get(ctx, kube.Claims, id.Namespace, "") })
	if apierrors.IsForbidden(err) && id.BuiltIn() && (!id.IsApp("StatefulSet") || retired == nil) {
		return nil, nil // no controller of Kubernetes' makes such an object the owner of a claim
	}
	var names []string
	for _, claim := range list.Items() {
		name := kube.Text(claim.Reveal(), "metadata", "name")
		if !claim.Terminating() && ((retired != nil && retired(name)) || (after == nil && c.descends(ctx, claim, live.UID(), maxOwnerDepth))) {
			names = append(names, name)
		}
	}
	return names, err
}

// retiredBy returns the test for the claims that a StatefulSet's retention policy deletes when it
// becomes after, or is deleted for nil. It returns nil if the policy deletes none.
func retiredBy(set, after map[string]any) func(claim string) bool {
	ordinals := func(object map[string]any) (from, to int64) {
		replicas, set := kube.Map(object, "spec")["replicas"].(int64)
		if !set {
			replicas = 1
		}
		from = kube.Number(object, "spec", "ordinals", "start")
		return from, from + replicas
	}
	from, to := ordinals(set)
	keptFrom, keptTo := ordinals(after)
	policy := kube.Text(after, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	if after == nil {
		policy = kube.Text(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	}
	templates := kube.Maps(set, "spec", "volumeClaimTemplates")
	if policy != "Delete" || len(templates) == 0 || (after != nil && keptFrom <= from && to <= keptTo) {
		return nil
	}
	return func(claim string) bool {
		return slices.ContainsFunc(templates, func(template map[string]any) bool {
			suffix, ours := strings.CutPrefix(claim, fmt.Sprintf("%s-%s-", kube.Text(template, "metadata", "name"), kube.Text(set, "metadata", "name")))
			n, err := strconv.ParseInt(suffix, 10, 64)
			return ours && err == nil && (after == nil || (from <= n && n < to && (n < keptFrom || keptTo <= n)))
		})
	}
}

// maxOwnerDepth is how far the owners of a claim's owners are followed.
const maxOwnerDepth = 5

// descends reports whether the garbage collector deletes an object after the one with a uid.
func (c *Client) descends(ctx context.Context, object kube.Live, uid string, depth int) bool {
	namespace := kube.Text(object.Reveal(), "metadata", "namespace")
	return depth > 0 && slices.ContainsFunc(kube.Maps(object.Reveal(), "metadata", "ownerReferences"), func(ref map[string]any) bool {
		if ref["kind"] == "Pod" { // an ephemeral volume, which is meant to go with its pod
			return false
		}
		if ref["uid"] == uid {
			return true
		}
		resource, served := c.Catalog.Find(kubeschema.FromAPIVersionAndKind(kube.Text(ref, "apiVersion"), kube.Text(ref, "kind")))
		if !served {
			return false
		}
		// An owner that these credentials may not read cannot be followed.
		owner, _ := c.owners.Get(ctx, kube.Text(ref, "uid"), func() (kube.Live, error) {
			return c.Cluster.Get(ctx, resource, namespace, kube.Text(ref, "name"))
		})
		return c.descends(ctx, owner, uid, depth-1)
	})
}

// gateCRD refuses to take from a CRD a field that stored objects use: the server would prune it.
func (c *Client) gateCRD(ctx context.Context, s Step, live, after map[string]any) result.Findings {
	stored, storedSchema := storageVersion(live)
	var lost []string
	targets := map[string]bool{stored: true}
	if next, _ := storageVersion(after); kube.Text(after, "spec", "conversion", "strategy") != "Webhook" {
		targets[next] = true
	}
	var schemas []map[string]any
	for name, wanted := range versionSchemas(after) {
		if targets[name] && len(lostFields(nil, "", storedSchema, wanted)) > 0 {
			schemas = append(schemas, wanted)
		}
	}
	resource, served := c.Catalog.Served(kube.Resource{GroupVersionKind: kubeschema.GroupVersionKind{
		Group: kube.Text(live, "spec", "group"), Version: stored, Kind: kube.Text(live, "spec", "names", "kind"),
	}})
	if len(schemas) == 0 || !served {
		return nil
	}
	list, err := c.Cluster.Get(ctx, resource, "", "")
	if err != nil {
		return result.Findings{s.Finding(result.CodeProtected, "it loses fields, and its objects cannot be listed to see whether they use them (%s); "+
			"put that right or, to allow it unseen, list %s under allowDelete", kube.Explain(err)[0].Reason, s.Label)}
	}
	for _, item := range list.Items() {
		// What this release's own manifest sets is in the repository, and is the chart's to drop.
		var fromChart any
		if d := c.From.byReal[slot{ID: kube.IDOf(item.Reveal())}]; d != nil {
			fromChart = d.sent().Content
		}
		for _, wanted := range schemas {
			lost = usedFields(lost, "", item.Reveal(), fromChart, storedSchema, wanted)
		}
	}
	if slices.Sort(lost); len(lost) == 0 {
		return nil
	}
	return result.Findings{s.Finding(result.CodeProtected, "it loses %s, which stored objects use, and the server would prune that data. "+
		"Keep the fields or, to let the data go, list %s under allowDelete", result.Some(slices.Compact(lost)), s.Label)}
}
