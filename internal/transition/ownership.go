package transition

import (
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
)

// OwnerOf returns the release that a live object belongs to; both are empty if it belongs to none.
func OwnerOf(live kube.Live) (namespace, name string) { return helm.OwnerOf(live.Reveal()) }

// owner returns the release that a live object names as its owner, in words, and whether that is this one.
func (c *Client) owner(live map[string]any) (name string, ours bool) {
	namespace, release := helm.OwnerOf(live)
	if release == "" {
		return "", false
	}
	return "release " + namespace + "/" + release, namespace == c.Release.Namespace && release == c.Release.Name
}

// checkOwner refuses to write over an object that is not the release's to change.
func (c *Client) checkOwner(s Step, live map[string]any) result.Findings {
	r := c.Release
	switch owner, ours := c.owner(live); {
	case s.Action != Write, live == nil, ours, r.TakeOwnership:
		return nil
	case owner != "":
		return result.Findings{s.Finding(result.CodeOwnership, "it belongs to %s; remove it from that release, or set takeOwnership: true", owner)}
	case s.past != nil && s.past.established, s.afterHook, r.CreateNamespace && s.ID == kube.NamespaceID(r.Namespace):
		return nil
	}
	return result.Findings{s.Finding(result.CodeOwnership,
		"it exists and belongs to no Helm release; set takeOwnership: true to adopt it, or give the chart's object another name")}
}

// whyKept says why an object that its release no longer wants is left in the cluster, or "" if it is not.
func (c *Client) whyKept(s Step, live map[string]any) string {
	switch owner, ours := c.owner(live); {
	case helm.Kept(live) || helm.Kept(s.sent().Content):
		return "its helm.sh/resource-policy is keep"
	case owner != "" && !ours:
		return "it now belongs to " + owner
	case owner == "" && kube.Text(live, "metadata", "annotations", "meta.helm.sh/release-name") == "":
		return "it does not carry the release's ownership annotations"
	}
	return ""
}

// TakenOver reports whether a live object is older than the revisions that have it, none of which succeeded.
func (s Step) TakenOver(live kube.Live) bool {
	return s.past != nil && !s.past.established && live.Exists() && live.Created().Unix() < s.past.since
}

// owned returns a step's object as it is sent. Only the objects of the manifest carry Helm's marks of ownership.
func (c *Client) owned(s Step, content map[string]any) map[string]any {
	if s.Action != Write {
		return content
	}
	return helm.Own(content, c.Release.Namespace, c.Release.Name)
}

// editors returns the field managers, other than Helm, that have set a changed field of a live object.
func editors(live map[string]any, change diff.Change) []string {
	var has func(fields any) bool
	has = func(fields any) bool {
		set, _ := fields.(map[string]any)
		_, found := set["f:"+strings.Trim(change.Key, `"`)]
		return found || slices.ContainsFunc(slices.Collect(maps.Values(set)), has)
	}
	var names []string
	for _, entry := range kube.Maps(live, "metadata", "managedFields") {
		if manager := kube.Text(entry, "manager"); manager != kube.FieldManager && entry["subresource"] != "status" && has(entry["fieldsV1"]) {
			names = append(names, manager)
		}
	}
	return names
}
