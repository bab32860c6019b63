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
	doomed, err := c.lostWith(ctx, live, after)
	if err != nil {
		return result.Findings{s.Finding(result.CodeProtected, "%s may delete volume claims or other data, and they cannot be listed (%s); "+
			"grant that permission or, to allow it unseen, list %s under allowDelete", act, kube.Explain(err)[0].Reason, s.Label)}
	}
	var lost []string
	for _, id := range doomed {
		if slices.Contains(c.Release.AllowDelete, id.String()) {
			continue
		}
		if !c.Words.Has(id.Name) {
			id.Name = diff.Hidden
		}
		lost = append(lost, id.String())
	}
	if len(lost) == 0 {
		return nil
	}
	keep := "take it out of their ownerReferences first"
	if s.IsApp("StatefulSet") {
		keep = "first deploy it with a persistentVolumeClaimRetentionPolicy of Retain"
	}
	return result.Findings{s.Finding(result.CodeProtected, "%s would delete %s, and destroy the data. To keep the data, %s; "+
		"to let it go, list them, or %s, under allowDelete", act, result.Some(lost), keep, s.Label)}
}

// clusterData are the kinds that hold data and are in no namespace.
var clusterData = []kube.Resource{
	kube.CoreResource("Namespace", "namespaces", false),
	kube.CoreResource("PersistentVolume", "persistentvolumes", false),
	{
		GroupVersionKind: kubeschema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		Plural:           "customresourcedefinitions",
	},
}

// lostWith returns the objects that hold data, and that the cluster's controllers would delete after a step.
func (c *Client) lostWith(ctx context.Context, live kube.Live, after map[string]any) ([]kube.ID, error) {
	id := kube.IDOf(live.Reveal())
	var retired func(claim string) bool
	if id.IsApp("StatefulSet") {
		retired = retiredBy(live.Reveal(), after, func(name string) bool {
			pod, err := c.Cluster.Get(ctx, kube.CoreResource("Pod", "pods", true), id.Namespace, name)
			return err != nil || pod.Exists()
		})
	}
	if retired == nil && after != nil {
		return nil, nil
	}
	kinds := []kube.Resource{kube.Claims}
	if id.Namespace == "" {
		kinds = append(kinds, clusterData...)
	}
	goes := func(item kube.Live) bool {
		return (retired != nil && retired(kube.IDOf(item.Reveal()).Name)) || (after == nil && c.descends(ctx, item, live.UID(), maxOwnerDepth))
	}
	var lost []kube.ID
	for _, kind := range kinds {
		list, err := c.lists.Get(ctx, kind.Plural+"/"+id.Namespace, func() (kube.Live, error) { return c.Cluster.Get(ctx, kind, id.Namespace, "") })
		// No controller of Kubernetes' makes any other built-in object the owner of data.
		if excused := apierrors.IsForbidden(err) && id.BuiltIn() && retired == nil; err != nil && !excused {
			return nil, err
		}
		for _, item := range list.Items() {
			if !item.Terminating() && goes(item) {
				lost = append(lost, kube.IDOf(item.Reveal()))
			}
		}
	}
	return lost, nil
}

// retiredBy returns the test for the claims that a StatefulSet's retention policy deletes when it
// becomes after, or is deleted for nil. It returns nil if the policy deletes none.
func retiredBy(set, after map[string]any, podExists func(name string) bool) func(claim string) bool {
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
	// A new policy also reaches the pods that an earlier scale-down has not yet removed.
	newPolicy := kube.Text(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != policy
	if policy != "Delete" || len(templates) == 0 || (after != nil && !newPolicy && keptFrom <= from && to <= keptTo) {
		return nil
	}
	name := kube.Text(set, "metadata", "name")
	condemned := func(n int64) bool {
		return (n < keptFrom || keptTo <= n) && ((from <= n && n < to) || (newPolicy && podExists(fmt.Sprintf("%s-%d", name, n))))
	}
	return func(claim string) bool {
		return slices.ContainsFunc(templates, func(template map[string]any) bool {
			suffix, ours := strings.CutPrefix(claim, fmt.Sprintf("%s-%s-", kube.Text(template, "metadata", "name"), name))
			n, err := strconv.ParseInt(suffix, 10, 64)
			return ours && err == nil && (after == nil || condemned(n))
		})
	}
}

// spareData cuts a write that the gate refuses down to what loses nothing, so that an undo can go on.
func spareData(ctx context.Context, c *Client, s Step, a *Attempt) {
	live := s.Resource.Settable(a.Before.Reveal())
	if s.IsApp("StatefulSet") {
		for _, fields := range [][]string{{"replicas", "ordinals"}, {"persistentVolumeClaimRetentionPolicy"}} {
			for _, field := range fields {
				a.request.Wanted.Content = kube.With(a.request.Wanted.Content, kube.Map(live, "spec")[field], "spec", field)
			}
			if a.Errors = c.gate(ctx, s, a.Before, a.request.Wanted.Content); len(a.Errors) == 0 {
				a.Kept = "it keeps its replicas and their claims, because scaling it back would destroy data and allowDelete does not list it"
				return
			}
		}
	}
	a.Errors, a.request.Replace, a.request.Wanted.Content = nil, false, live
	a.Kept = "it is left as it is, because changing it back would destroy data and allowDelete does not list it"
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
		fromChart := replacedManifest(c, s, item.Reveal())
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

// replacedManifest returns the deployed manifest of a stored object, if the sequence of a CRD's step
// rewrites or deletes that object: what it sets is then the chart's to drop. No rollback restores a
// shared CRD, so for one of those it returns nil.
func replacedManifest(c *Client, crd Step, stored map[string]any) map[string]any {
	if crd.sharesCRD() {
		return nil
	}
	id := kube.IDOf(stored)
	for _, s := range crd.sequence.Steps {
		if s.past != nil && s.past.sent().ID == id && (s.Action == Write || (s.Action == Delete && c.whyKept(s, stored) == "")) {
			return s.past.sent().Content
		}
	}
	return nil
}
