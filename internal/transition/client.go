package transition

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/memo"
	"github.com/OWNER/helmbot/internal/result"
)

// Scope is what a Client needs to know of a release and its cluster.
type Scope struct {
	Cluster *kube.Cluster
	Catalog *kube.Catalog
	Release *config.Release
	From    *Baseline
	// Declared and Words say which text of live objects is public, besides that of the renders.
	Declared []config.PublicObject
	Words    *diff.Vocabulary
	// Resolve recognises live values as those that stand-ins stand for. It may be nil.
	Resolve diff.Resolver
}

// Client sends the requests of steps. Whether they are real or dry runs is up to their context. It is
// safe for concurrent use. It lists what holds data only once, so make a new one for each batch of real steps.
type Client struct {
	Scope

	lists, owners memo.Map[string, kube.Live]
}

// Client returns a client that has read nothing yet.
func (s Scope) Client() *Client { return &Client{Scope: s} }

// Read returns the live state of an object, under any version of its kind that is served. Its errors are public.
func (c *Client) Read(ctx context.Context, o Object) (kube.Live, error) {
	sent := o.sent()
	resource, served := c.Catalog.Served(o.Resource)
	if !served || sent.Name == "" {
		return kube.Live{}, nil
	}
	live, err := c.Cluster.Get(ctx, resource, sent.Namespace, sent.Name)
	return live, o.Failure(err)
}

// Failure returns a public error for a failed request about the object, or nil.
func (o Object) Failure(err error) error {
	if _, public := errors.AsType[result.Findings](err); public || err == nil {
		return err
	}
	r := kube.Explain(err)[0]
	return result.Findings{o.Finding(r.Code, "%s", r.Reason)}
}

// Attempt is how a write went.
type Attempt struct {
	// Before is the object that was written over; After, the server's answer.
	Before, After kube.Live
	// Created is set if the object was created, or may have been by a request whose answer was lost.
	Created bool
	// Wrote is set if a request was sent and accepted.
	Wrote bool
	// Left says why a shared CRD is left as it is.
	Left string
	// Kept says what an undo has not taken back, to spare data.
	Kept string
	// Errors are helmbot's own refusals; Objections, what the server said against the write.
	Errors     result.Findings
	Objections []Objection

	request kube.Write
}

// Write brings a step's object to its wanted state. live is the object as it was last read. If that
// was not just now, set stale: the write still goes ahead on it, and the server refuses that if it has moved.
// An object that is terminating is not written.
func (c *Client) Write(ctx context.Context, s Step, live kube.Live, stale bool) Attempt {
	var a Attempt
	var warnings []kube.Refusal
	reread, created := false, false
	err := kube.Retry(ctx, func(try context.Context) (err error) {
		if !reread {
			a = c.prepare(ctx, s, live)
		}
		if reread || (stale && !a.proceeds()) {
			if live, err = c.Read(ctx, s.Object); err != nil {
				return err
			}
			a = c.prepare(ctx, s, live)
		}
		reread = true
		if a.After = live; !a.proceeds() {
			return nil
		}
		answer, err := c.send(try, s, &a)
		a.After, a.Wrote, warnings = answer.Live, err == nil, answer.Warnings
		if apierrors.IsAlreadyExists(err) || (apierrors.IsNotFound(err) && live.Exists()) {
			return apierrors.NewConflict(kubeschema.GroupResource{}, "", err) // it has come or gone since it was read
		}
		created = created || (!live.Exists() && (err == nil || kube.Transient(err)))
		return err
	})
	a.Created = created
	c.object(ctx, s, &a, err, warnings)
	return a
}

func (a *Attempt) proceeds() bool {
	return len(a.Errors) == 0 && a.Left == "" && !a.Before.Terminating() && !a.request.Idle()
}

// prepare computes a write, and all that helmbot itself has against it.
func (c *Client) prepare(ctx context.Context, s Step, live kube.Live) Attempt {
	a := Attempt{Before: live, Left: c.whyLeft(s, live.Reveal()), request: kube.Write{Wanted: s.sent(), Live: live}}
	wanted := c.owned(s, s.sent().Content)
	if a.request.Wanted.Content = wanted; !live.Exists() {
		return a
	}
	a.request.Wanted.Content = c.merged(s, wanted, live)
	// A replacement strips what controllers have added, such as the finalizer that protects a claim, and they add it again.
	if c.Release.Force && s.Action == Write && !s.HoldsData() && !a.request.Idle() {
		a.request.Replace, a.request.Wanted.Content = true, takeFrom(wanted, live.Reveal(), s.yielded(c.Release, wanted, live.Reveal()))
	}
	if a.Errors = c.checkOwner(s, live.Reveal()); len(a.Errors) == 0 && a.Left == "" && !a.request.Idle() {
		if a.Errors = c.gate(ctx, s, live, a.request.Wanted.Content); len(a.Errors) > 0 && s.sequence != nil && s.sequence.Undo {
			spareData(ctx, c, s, &a)
		}
	}
	return a
}

// merged returns the live object with the step's changes made.
func (c *Client) merged(s Step, wanted map[string]any, live kube.Live) map[string]any {
	var deployed []map[string]any
	if s.past != nil {
		deployed = s.past.reals()
	}
	return c.mergeInto(s, deployed, wanted, s.Resource.Settable(live.Reveal()), live)
}

// mergeInto is merged for a form of the live object, which may have stand-ins in it.
func (c *Client) mergeInto(s Step, deployed []map[string]any, wanted, form map[string]any, live kube.Live) map[string]any {
	if s.InPlace && s.HoldsData() && !s.IsCRD() {
		return form // a volume can hardly be changed, and a namespace is not the release's
	}
	if s.sharesCRD() {
		deployed = append(deployed, presumedManifest(live.Reveal()))
	}
	out := merge(s.Resource, withRespelt(deployed, form), wanted, form, kube.Maps(live.Reveal(), "metadata", "managedFields"))
	return takeFrom(out, form, s.yielded(c.Release, out, live.Reveal()))
}

// send makes the request. An object that cannot be replaced, because the server has filled in a field
// that is immutable, is patched even under force.
func (c *Client) send(ctx context.Context, s Step, a *Attempt) (kube.Answer, error) {
	answer, err := c.Cluster.Send(ctx, a.request)
	if err != nil && a.request.Replace && slices.ContainsFunc(kube.Explain(err), func(r kube.Refusal) bool { return r.Code == result.CodeImmutable }) {
		a.request.Replace, a.request.Wanted.Content = false, c.merged(s, c.owned(s, s.sent().Content), a.Before)
		return c.Cluster.Send(ctx, a.request)
	}
	return answer, err
}

// Create creates a hook. If an answer is lost, the hook that the next try finds is taken for this one's.
func (c *Client) Create(ctx context.Context, s Step) Attempt {
	a := Attempt{request: kube.Write{Wanted: s.sent()}}
	var answer kube.Answer
	tries := 0
	err := kube.Retry(ctx, func(try context.Context) (err error) {
		tries++
		if answer, err = c.Cluster.Send(try, a.request); apierrors.IsAlreadyExists(err) && tries > 1 && !kube.IsDryRun(ctx) {
			answer.Live, err = c.Read(ctx, s.Object)
		}
		return err
	})
	a.After, a.Wrote, a.Created = answer.Live, err == nil, err == nil
	c.object(ctx, s, &a, err, answer.Warnings)
	return a
}

// Removal is what becomes of an object that is to be deleted.
type Removal struct {
	// Live is the object; it does not exist if there is nothing to delete.
	Live kube.Live
	// Kept says why the object is left in the cluster.
	Kept string
	// Protected says what data its deletion would destroy.
	Protected result.Findings
}

// CheckRemoval reads an object that a step would delete, and decides about it. Its errors are public.
func (c *Client) CheckRemoval(ctx context.Context, s Step) (Removal, error) {
	live, err := c.Read(ctx, s.Object)
	r := Removal{Live: live}
	if !live.Exists() {
		return r, err
	}
	if s.Action != RunHook {
		r.Kept = c.whyKept(s, live.Reveal())
	}
	if r.Kept == "" {
		r.Protected = c.gate(ctx, s, live, nil)
	}
	return r, nil
}

// Remove deletes a step's object, unless CheckRemoval has something against that. The Live that it
// returns is the object as it terminates, if it is not gone at once.
func (c *Client) Remove(ctx context.Context, s Step) (Removal, error) {
	r, err := c.CheckRemoval(ctx, s)
	if err != nil || !r.Live.Exists() || r.Kept != "" || len(r.Protected) > 0 {
		return r, err
	}
	r.Live, err = c.Cluster.Delete(ctx, r.Live)
	return r, s.Failure(err)
}

// Lacks returns a finding if the credentials do not allow a verb on an object.
func (c *Client) Lacks(ctx context.Context, verb string, o Object) result.Findings {
	if c.Cluster.May(ctx, verb, o.sent()) {
		return nil
	}
	return result.Findings{o.Finding(result.CodeForbidden, "missing permission: these credentials cannot %s resource %q in API group %q",
		verb, o.Resource.Plural, o.Group)}
}

// Activity tells what the pods of a Job or Pod hook are doing. Credentials that cannot list pods see none.
func (c *Client) Activity(ctx context.Context, o Object) (kube.Activity, error) {
	activity, err := c.Cluster.Activity(ctx, o.sent().ID)
	if apierrors.IsForbidden(err) {
		return activity, nil
	}
	return activity, o.Failure(err)
}

// Diagnose says in public words why an object is not ready, or not gone.
func (c *Client) Diagnose(ctx context.Context, o Object, live kube.Live, thorough bool) []string {
	voucher := c.voucher(Step{Object: o})
	return c.Cluster.Diagnose(ctx, kube.Patient{
		Live: live, Public: voucher.Text, SecretPods: o.Public.Object == nil || len(o.Public.Masks.Under("spec.template")) > 0,
	}, thorough)
}

// Overwritten reports whether someone has changed the chart's fields in a workload's pod template since
// it was written. What they add beside those fields, such as a restart's annotation, does not count.
// A ConfigMap or a Secret counts only if it was changed back, since controllers fill in their placeholders.
func (c *Client) Overwritten(s Step, written, now kube.Live) bool {
	intact := func(live kube.Live) bool {
		wanted, form := s.sent().Content, s.Resource.Settable(live.Reveal())
		again := c.mergeInto(s, []map[string]any{wanted}, wanted, form, live)
		return diff.Equal(kube.Map(again, "spec", "template"), kube.Map(form, "spec", "template"))
	}
	return changedBack(s, written, now) || (s.Group == "apps" && !intact(now) && intact(written))
}

// changedBack reports whether a key that a step has changed in a ConfigMap or a Secret has its earlier value again.
func changedBack(s Step, written, now kube.Live) bool {
	if s.past == nil || (!s.Is("ConfigMap") && !s.Is("Secret")) {
		return false
	}
	wanted, deployed := s.Resource.Settable(s.sent().Content), s.Resource.Settable(s.past.reals()[0])
	for _, field := range []string{"data", "binaryData"} {
		for key, old := range kube.Map(deployed, field) {
			value := kube.Text(wanted, field, key)
			if value != "" && old != value && kube.Text(written.Reveal(), field, key) == value && old == kube.Text(now.Reveal(), field, key) {
				return true
			}
		}
	}
	return false
}
