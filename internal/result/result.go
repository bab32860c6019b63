// Package result is what helmbot publishes: plans, changes and findings, as plain data.
//
// All of it is public text, which no secret value can change. Nothing here points back to what it
// was made from, so a package that has only these types has nothing to leak.
package result

import (
	"slices"
	"time"

	"github.com/OWNER/helmbot/internal/config"
)

// FormatVersion is the version of the JSON form of a Plan, printed or saved.
const FormatVersion = 1

// Plan is what a run will do or, after an apply, what it did.
type Plan struct {
	FormatVersion int `json:"formatVersion"`
	// ID covers the ids of all changed releases.
	ID string `json:"id"`
	// Releases are in the config's order, followed by orphans.
	Releases []*Release `json:"releases"`
}

// Action is what happens to a release.
type Action string

// The actions on a release.
const (
	Install   Action = "install"
	Upgrade   Action = "upgrade"
	Uninstall Action = "uninstall"
	None      Action = "none"
)

// Result is how an apply ended for a release.
type Result string

// The results of an apply.
const (
	Applied   Result = "applied"
	Unchanged Result = "unchanged"
	Failed    Result = "failed"
	Refused   Result = "refused"
	Skipped   Result = "skipped"
)

// Release is the plan for one release. With errors, Action is what was intended, as far as is known.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Action    Action `json:"action"`
	Result    Result `json:"result,omitempty"`
	// ID digests InputDigest, Chart.Digest, the deployed revision and any Inputs. It is empty with action none.
	ID          string `json:"id,omitempty"`
	InputDigest string `json:"inputDigest,omitempty"`
	// RenderDigest digests the public render, so that a moved lookup or capability makes a reviewed plan
	// stale. It is no part of ID, and is empty where nothing was rendered.
	RenderDigest string   `json:"renderDigest,omitempty"`
	Reasons      []string `json:"reasons"`
	Chart        Chart    `json:"chart"`
	Metadata     Metadata `json:"metadata"`
	// Deployed is the latest revision before this run; nil if there is none.
	Deployed *Deployed `json:"deployed,omitempty"`
	// Secrets lists the write-only values, by path.
	Secrets []Secret `json:"secrets,omitempty"`
	// Inputs lists the job's inputs that the release uses, by name.
	Inputs  []Input  `json:"inputs,omitempty"`
	Objects []Object `json:"objects"`
	// NotApplied has, in the result of an apply, the objects of the plan that it did not get to.
	NotApplied []Object `json:"notApplied,omitempty"`
	// Consequences are what a reviewer must not miss, gravest first.
	Consequences []Finding `json:"consequences"`
	Warnings     []Finding `json:"warnings"`
	Errors       []Finding `json:"errors"`
}

// Key returns the release's identity.
func (r *Release) Key() config.Key {
	return config.Key{Cluster: r.Cluster, Namespace: r.Namespace, Name: r.Name}
}

// Changed reports whether applying the release writes to the cluster.
func (r *Release) Changed() bool { return r.Action != None }

// Changed reports whether any release changes.
func (p *Plan) Changed() bool { return slices.ContainsFunc(p.Releases, (*Release).Changed) }

// Failed reports whether any release has an error. A failed, refused or skipped release always has one.
func (p *Plan) Failed() bool {
	return slices.ContainsFunc(p.Releases, func(r *Release) bool { return len(r.Errors) > 0 })
}

// Chart identifies a chart's content.
type Chart struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Digest     string `json:"digest"`
}

// Metadata describes a release's latest revision. While Pending, what is not yet known is nil.
type Metadata struct {
	Pending       bool       `json:"pending"`
	Revision      *int       `json:"revision"`
	Status        *string    `json:"status"`
	FirstDeployed *time.Time `json:"firstDeployed"`
	LastDeployed  *time.Time `json:"lastDeployed"`
	Commit        string     `json:"commit,omitempty"`
	PR            int        `json:"pr,omitempty"`
	// Values, with secrets cloaked, and Notes, rendered from stand-ins, are set by Status and by an apply.
	Values map[string]any `json:"values,omitempty"`
	Notes  string         `json:"notes,omitempty"`
	// Images are those of the revision's containers, sorted. Only Status sets them.
	Images []string `json:"images,omitempty"`
}

// Deployed describes the revision that a plan starts from.
type Deployed struct {
	Revision int       `json:"revision"`
	Status   string    `json:"status"`
	Chart    Chart     `json:"chart"`
	At       time.Time `json:"at"`
	// InputDigest, Commit and PR are those of helmbot's latest revision; empty if it wrote none.
	InputDigest string `json:"inputDigest,omitempty"`
	Commit      string `json:"commit,omitempty"`
	PR          int    `json:"pr,omitempty"`
	// HeldBy is the pull request that applied the release before merging, or zero. Whether it is
	// still open is for the caller to find out.
	HeldBy int `json:"heldBy,omitempty"`
	// ChangedOutside is true when a person upgraded or rolled back the release after helmbot.
	ChangedOutside bool `json:"changedOutside,omitempty"`
	// RolledBack is true when that was done with helmbot's own rollback command.
	RolledBack bool `json:"rolledBack,omitempty"`
}

// SecretState is all that is ever told about a secret.
type SecretState string

// The states of a secret.
const (
	SecretUnchecked SecretState = "unchecked" // this job does not have it; apply will check
	SecretUnchanged SecretState = "unchanged"
	SecretRotated   SecretState = "rotated"
	SecretNew       SecretState = "new" // the deployed release has no value at this path
)

// Secret is one write-only value.
type Secret struct {
	Path string `json:"path"`
	// Name is the variable's name without HELMBOT_SECRET_, or the SOPS file's path.
	Name  string      `json:"name"`
	State SecretState `json:"state"`
}

// ObjectAction is what happens to an object.
type ObjectAction string

// The actions on an object.
const (
	Create ObjectAction = "create"
	Update ObjectAction = "update"
	Delete ObjectAction = "delete"
	Keep   ObjectAction = "keep" // left in the cluster, no longer managed
)

// Object is a change to one object. An object with both drift and changes of the plan's own appears twice.
type Object struct {
	Kind          string       `json:"kind"`
	Namespace     string       `json:"namespace"`
	Name          string       `json:"name"`
	Action        ObjectAction `json:"action"`
	ServerChecked bool         `json:"serverChecked"`
	// Note says why the server did not check the object, or why it is kept.
	Note  string `json:"note,omitempty"`
	Drift bool   `json:"drift"`
	Hook  bool   `json:"hook"`
	// HookEvents are the hook's events; Runs says whether one of them occurs in this operation.
	// A hook that runs is listed even when its Diff is empty.
	HookEvents []string `json:"hookEvents,omitempty"`
	Runs       bool     `json:"runs,omitempty"`
	// Diff is Hunks as one text.
	Diff string `json:"diff"`
	// Changes is the same as data, for policy tools.
	Changes []Change `json:"changes,omitempty"`
	// Hunks lets a report fold a change that many objects repeat.
	Hunks []Hunk `json:"-"`
}

// Change is one changed field. Where a value may not be shown, Before or After has the label that the
// diff prints in its place. An absent value is null.
type Change struct {
	// Path is empty for an object that is created or deleted.
	Path   string `json:"path"`
	Before any    `json:"before"`
	After  any    `json:"after"`
	// Uncertain is set where the field depends on a secret, and no record tells whether it changes.
	Uncertain bool `json:"uncertain,omitempty"`
}

// Label returns the object's name in findings, "Kind/name".
func (o Object) Label() string { return o.Kind + "/" + o.Name }

// Hunk is one changed field. Text is "@@ path @@" followed by lines that start with "+", "-" or " ".
type Hunk struct {
	Text string
	// Summary is the change on one line, such as "helm.sh/chart: api-1.0.0 → api-1.1.0", without the
	// path above the key. It is empty for a change that takes more than a line.
	Summary string
}

// Finding is an error, a warning or a consequence. Message stands alone: it names the object and
// field, and may have several lines.
type Finding struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Object is "Kind/name".
	Object string `json:"object,omitempty"`
	Field  string `json:"field,omitempty"`
	// File, from the repository's root, and Line locate the cause where it is in the repository.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}
