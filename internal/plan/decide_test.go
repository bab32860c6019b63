package plan

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/render"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/transition"
)

var ours = helm.Owner{Repository: "example.com/acme/shop", RepositoryID: 7, Config: "helmbot.yaml"}

func digests(values string) helm.Digests { return helm.Digests{Input: values, Values: values} }

// observed makes a history from revisions such as "deployed:a", which helmbot made from the values a.
// "deployed" is another tool's, and "deployed<a" is a rollback to the values a.
func observed(revisions ...string) Observed {
	var o Observed
	for i, text := range revisions {
		status, values, own := strings.Cut(text, ":")
		if !own {
			status, values, _ = strings.Cut(text, "<")
		}
		o.Latest = helm.Summary{Digests: digests(values), Owner: ours}
		head := helm.Head{Name: "app", Revision: i + 1, Status: helm.Status(status), Own: own, Touched: own, Owner: ours.Label()}
		if own {
			head.Summary = new(o.Latest)
		}
		if own && head.Status.Succeeded() {
			o.Own = head.Summary
		}
		o.History = append(o.History, head)
	}
	return o
}

func withSecret(o Observed, undelivered bool) Observed {
	o.Secrets = []render.Secret{{Secret: result.Secret{Name: "PW", State: result.SecretRotated}, Undelivered: undelivered}}
	return o
}

func ownedBy(o Observed, owner helm.Owner) Observed {
	o.Own.Owner = owner
	return o
}

func TestClassifyAndDecide(t *testing.T) {
	pending := observed("deployed:a")
	pending.References = map[string]render.Reference{"db": {Pending: true}}
	held := observed("deployed:a", "pending-upgrade:b")
	held.Holder = "a job"
	for name, c := range map[string]struct {
		observed  Observed
		unwanted  bool
		choices   Choices
		condition Condition
		// want is the operation, the reasons and the codes of the findings.
		want string
	}{
		"new":                      {condition: Absent, want: "install; not installed"},
		"uninstalled with history": {observed: observed("uninstalled:a"), condition: Absent, want: "install; not installed"},
		"gone as wanted":           {unwanted: true, condition: Absent},
		"unwanted":                 {observed: observed("deployed:a"), unwanted: true, condition: InSync, want: "delete; state is absent"},
		"unchanged":                {observed: observed("deployed:a"), condition: InSync},
		"edited":                   {observed: observed("deployed:b"), condition: OutOfSync, want: "upgrade; values changed"},
		"rotated":                  {observed: withSecret(observed("deployed:a"), true), condition: OutOfSync, want: "upgrade; secret PW was rotated"},
		"a reference is pending":   {observed: pending, condition: OutOfSync, want: "upgrade; the revision of db will change"},
		"failed, and reverted":     {observed: observed("deployed:a", "failed:b"), condition: Failed, want: "upgrade; revision 2 is failed"},
		"killed":                   {observed: observed("deployed:a", "pending-upgrade:b"), condition: Failed, want: "upgrade; revision 2 is pending-upgrade; recovery"},
		"underway":                 {observed: held, condition: Failed, want: "upgrade; revision 2 is pending-upgrade; in-progress"},
		"left by another tool":     {observed: observed("deployed:a", "pending-upgrade"), condition: Locked, want: "pending"},
		"never installed":          {observed: observed("failed", "failed:a"), condition: Unfinished, want: "install; revision 2 did not finish installing; the install runs again"},
		"an atomic install, cut off": {
			observed: observed("uninstalling:a"), condition: Unfinished, want: "install; revision 1 did not finish installing; the install runs again; recovery",
		},
		"adopted":           {observed: observed("deployed"), condition: Unmanaged, want: "upgrade; adopts a release that helmbot did not deploy"},
		"a hotfix":          {observed: observed("superseded:a", "deployed"), condition: ChangedOutside, want: "changed-outside"},
		"a hotfix, edited":  {observed: observed("superseded:b", "deployed"), condition: ChangedOutside, want: "upgrade; values changed; manual-change-undone"},
		"a hotfix, rotated": {observed: withSecret(observed("superseded:a", "deployed"), true), condition: ChangedOutside, want: "not-rotated"},
		"a hotfix, undone": {
			observed: observed("superseded:a", "deployed"), choices: Choices{Drift: true}, condition: ChangedOutside,
			want: "upgrade; revision 2 was upgraded or rolled back by hand; manual-change-undone",
		},
		"rolled back":              {observed: observed("superseded:b", "superseded:a", "deployed<b"), condition: ChangedOutside, want: "changed-outside"},
		"rolled back and reverted": {observed: observed("superseded:a", "superseded:b", "deployed<a"), condition: InSync},
		"rolled back, reverted and rotated": {
			observed: withSecret(observed("superseded:a", "superseded:b", "deployed<a"), true), condition: OutOfSync, want: "upgrade; secret PW was rotated",
		},
		"a rotation, rolled back": {observed: withSecret(observed("superseded:a", "superseded:a", "deployed<a"), false), condition: ChangedOutside, want: "changed-outside"},
		"another repository's":    {observed: ownedBy(observed("deployed:a"), helm.Owner{Repository: "x", Config: "helmbot.yaml"}), condition: OutOfSync, want: "owned-elsewhere"},
		"taken over": {
			observed: ownedBy(observed("deployed:a"), helm.Owner{Repository: "x", Config: "y"}), choices: Choices{TakeOwnership: true}, condition: OutOfSync,
			want: "upgrade; takes the release over from y in x",
		},
		"the repository was renamed": {observed: ownedBy(observed("deployed:a"), helm.Owner{Repository: "old", RepositoryID: 7, Config: "helmbot.yaml"}), condition: InSync},
	} {
		t.Run(name, func(t *testing.T) {
			release := &config.Release{Chart: "./app", FromReleases: map[string]config.Reference{"db": {Field: "revision", Source: config.Key{Name: "db"}}}}
			if c.unwanted {
				release.State = config.StateAbsent
			}
			state := Classify(Desired{Release: release, Owner: ours, Digests: digests("a")}, c.observed)
			assert.Equal(t, c.condition, state.Condition)
			d := Decide(state, c.choices)
			parts := append([]string{string(d.Operation)}, d.Reasons...)
			for _, f := range append(append(d.Errors, d.Warnings...), d.Consequences...) {
				parts = append(parts, f.Code)
			}
			assert.Equal(t, c.want, strings.TrimPrefix(strings.Join(parts, "; "), "; "))
			assert.Equal(t, d.Operation == "", d.Action == result.None)
		})
	}
}

func TestFurtherLooksAreAskedForOnlyWithoutAReason(t *testing.T) {
	choices := Choices{Drift: true, UpdateCharts: true}
	for i, c := range []struct {
		state                     State
		chart, drift, onlyRotated bool
	}{
		{State{Condition: InSync}, true, true, false},
		{State{Condition: OutOfSync, Edits: []string{"values changed"}, Rotated: []string{"PW"}}, false, false, false},
		{State{Condition: OutOfSync, Rotated: []string{"PW"}}, true, false, true},
	} {
		d := Decide(c.state, choices)
		assert.Equal(t, []bool{c.chart, c.drift, c.onlyRotated}, []bool{d.CheckChart, d.CheckDrift, d.OnlyRotated}, strconv.Itoa(i))
		assert.NotEqual(t, transition.Install, d.Operation)
	}
}
