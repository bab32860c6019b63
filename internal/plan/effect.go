package plan

import (
	"slices"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

// Effect is a change that a step makes to the cluster. It can lift the server's refusal of a later step.
type Effect struct {
	kube.ID
	Label  string
	Action result.ObjectAction
	// Release is set if the effect is that of a release under needs; Applied, once that has been applied.
	Release string
	Applied bool
	// Definition is set for a CRD whose spec is new or changes.
	Definition *kube.Object
	// FreedPorts are the node ports that a Service gives up.
	FreedPorts []int64
	// Webhooks names the admission webhooks of the effect's release.
	Webhooks []string
}

func (e Effect) pending() bool { return !e.Applied && e.Action != result.Delete }

// effectsOf collects the effects of the releases that one needs, and of those that they need, on its cluster.
func effectsOf(upstream []*Proposal, cluster string) []Effect {
	var all []Effect
	seen := map[*result.Release]bool{}
	var add func(proposals []*Proposal)
	add = func(proposals []*Proposal) {
		for _, up := range proposals {
			if seen[up.Entry] {
				continue
			}
			seen[up.Entry] = true
			add(up.request.upstream)
			if up.change == nil || up.Entry.Cluster != cluster {
				continue
			}
			for _, e := range up.change.forecast.Effects {
				e.Release, e.Applied = up.Entry.Name, up.Entry.Result != ""
				all = append(all, e)
			}
		}
	}
	add(upstream)
	return all
}

// definitions returns the CRDs that some effects create or change.
func definitions(effects []Effect) []kube.Object {
	var crds []kube.Object
	for _, e := range effects {
		if e.Definition != nil {
			crds = append(crds, *e.Definition)
		}
	}
	return crds
}

func (e Effect) defines(o transition.Object) bool {
	return e.Definition != nil && kube.DefinesKind(e.Definition.Content, o.ID)
}

// changes reports whether the effect is yet to change a policy's parameter, or one that its selector may pick.
func (e Effect) changes(parameter kube.ID) bool {
	return !e.Applied && e.Group == parameter.Group && e.Kind == parameter.Kind &&
		(e.Namespace == "" || e.Namespace == parameter.Namespace) && (parameter.Name == "" || e.Name == parameter.Name)
}

// waitsOn says what an object needs of earlier steps before the server can judge it at all, or "".
func waitsOn(o transition.Object, earlier []Effect) string {
	switch {
	case slices.ContainsFunc(earlier, func(e Effect) bool { return e.pending() && e.defines(o) }):
		return "its CRD is created or changed by this plan"
	case slices.ContainsFunc(earlier, func(e Effect) bool {
		return e.pending() && e.Action == result.Create && e.ID == kube.NamespaceID(o.Namespace)
	}):
		return "its namespace does not exist yet"
	case o.Resource.Planned:
		return "its CRD is not served yet"
	}
	return ""
}

// liftedBy says which earlier effect can make the server accept what it refuses now, or "" if none can.
// Such a refusal is not final: the object is checked at its turn.
func liftedBy(r kube.Refusal, o transition.Object, earlier []Effect) string {
	i := slices.IndexFunc(earlier, func(e Effect) bool { return e.lifts(r, o) })
	switch {
	case i < 0:
		return ""
	case r.Cause == kube.Missing:
		return "it needs " + earlier[i].Label + ", which this plan creates"
	}
	return "the server refuses it until this plan has changed " + earlier[i].Label
}

func (e Effect) lifts(r kube.Refusal, o transition.Object) bool {
	beside := e.Namespace == o.Namespace
	switch r.Cause {
	case kube.Missing:
		return e.Action != result.Delete && r.Mentions(e.Name) && (r.Mentions(e.Kind) || r.MentionsResourceOf(e.Kind))
	case kube.Quota:
		return beside && (e.Is("ResourceQuota") || e.Is("LimitRange") || (e.Action == result.Delete && e.Kind == o.Kind))
	case kube.Limit:
		return beside && e.Is("LimitRange")
	case kube.PodSecurity:
		return e.ID == kube.NamespaceID(o.Namespace)
	case kube.NoExpansion:
		return e.Kind == "StorageClass"
	case kube.PortTaken:
		return slices.ContainsFunc(transition.NodePorts(kube.Object{ID: o.ID, Content: o.Public.Object}), func(port int64) bool { return slices.Contains(e.FreedPorts, port) })
	case kube.Policy:
		return e.Group == "admissionregistration.k8s.io" && r.Mentions(e.Name)
	case kube.WebhookDenies, kube.WebhookDown:
		serves := e.Group == "admissionregistration.k8s.io" || e.Group == "apps" || (r.Cause == kube.WebhookDown && (e.Is("Service") || e.Is("Secret")))
		// A policy engine names the policy, which is a custom resource.
		return (serves && slices.ContainsFunc(e.Webhooks, r.Mentions)) || (!e.BuiltIn() && e.Kind != o.Kind && r.Mentions(e.Name))
	}
	return false
}

// webhooksOf names the admission webhooks that some steps write or delete.
func webhooksOf(steps []transition.Step) []string {
	var names []string
	for _, s := range steps {
		for _, webhook := range kube.Maps(s.Public.Object, "webhooks") {
			if s.Group == "admissionregistration.k8s.io" {
				names = append(names, kube.Text(webhook, "name"))
			}
		}
	}
	return names
}
