package access

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/result"
)

func expect(t *testing.T, name string, err error, refusal string) {
	t.Helper()
	if refusal == "" {
		assert.NoError(t, err, name)
	} else {
		assert.ErrorContains(t, err, refusal, name)
	}
}

func TestMayApply(t *testing.T) {
	type facts struct {
		Request
		Reviews
		rules []Rule
	}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	approval := func(author, commit string) Verdict {
		return Verdict{github.Review{Author: author, Approved: true, Commit: commit, At: at(10)}, github.Write}
	}
	other := func(p config.Policy) Rule { return Rule{Policy: p, Cluster: "live", Because: "It writes there."} }
	for name, c := range map[string]struct {
		edit    func(*facts)
		refusal string
	}{
		"approved":           {func(*facts) {}, ""},
		"no approval needed": {func(f *facts) { f.rules[0].Approvals, f.Verdicts = 0, nil }, ""},
		"merge only":         {func(f *facts) { f.rules[0].Apply = "merge" }, "only a merge"},
		"a draft":            {func(f *facts) { f.Pull.Draft = true }, "is a draft"},
		"drafts allowed":     {func(f *facts) { f.Pull.Draft, f.rules[0].AllowDrafts = true, true }, ""},
		"too low a role":     {func(f *facts) { f.rules[0].Permission = "admin" }, "`ann` has maintain"},
		"a re-run by someone lower": {func(f *facts) {
			f.rules[0].Permission = "maintain"
			f.People = append(f.People, Person{"joe", github.Write, true})
		}, "`joe`, who ran the job again, has write"},
		"unapproved":             {func(f *facts) { f.Verdicts = nil }, "needs 1 approval"},
		"approved by a reader":   {func(f *facts) { f.Verdicts[0].Role = github.Read }, "has 0"},
		"approved by its author": {func(f *facts) { f.Verdicts[0].Author = "author" }, "has 0"},
		"an earlier commit":      {func(f *facts) { f.Verdicts[0].Commit = "old" }, "earlier commits"},
		"another base since":     {func(f *facts) { f.Retargeted = at(11) }, "base was changed"},
		"in the same second":     {func(f *facts) { f.Retargeted = at(10) }, "base was changed"},
		"another base before":    {func(f *facts) { f.Retargeted = at(9) }, ""},
		"other charts since":     {func(f *facts) { f.ChartsChanged = at(11) }, "remote charts"},
		"other charts before":    {func(f *facts) { f.ChartsChanged = at(9) }, ""},
		"changes requested": {func(f *facts) {
			f.Verdicts = append(f.Verdicts, Verdict{github.Review{Author: "cy", Commit: "old"}, github.Write})
		}, "`cy` has asked for changes"},
		"changes requested by a reader": {func(f *facts) {
			f.Verdicts = append(f.Verdicts, Verdict{github.Review{Author: "cy"}, github.Read})
		}, ""},
		"the branch wants more, and counts an old one": {func(f *facts) {
			f.Branch = github.ReviewRules{Approvals: 2, Decision: github.Approved}
			f.Verdicts = append(f.Verdicts, approval("cy", "old"))
		}, "needs 2 approvals"},
		"the branch waits":      {func(f *facts) { f.Branch.Decision = "REVIEW_REQUIRED" }, "still require a review"},
		"owners, with no count": {func(f *facts) { f.Branch.Owners = true }, "particular reviewers"},
		"owners, and mergeable": {func(f *facts) { f.Branch.Owners, f.Pull.Mergeable = true, true }, ""},
		"owners, who approved":  {func(f *facts) { f.Branch = github.ReviewRules{Owners: true, Decision: github.Approved} }, ""},
		"teams, left undecided": {func(f *facts) { f.Branch = github.ReviewRules{Teams: true, Decision: github.Approved} }, "particular reviewers"},
		"last push, undecided":  {func(f *facts) { f.Branch.LastPush = true }, "particular reviewers"},
		"the owner's may be old": {func(f *facts) {
			f.Branch = github.ReviewRules{Owners: true, Decision: github.Approved}
			f.Verdicts = append(f.Verdicts, approval("cy", "old"))
		}, "approval of `cy` is not for this plan"},
		"a second rule forbids it": {func(f *facts) {
			f.Verdicts = nil
			f.rules = append(f.rules, other(config.Policy{Apply: "merge"}))
		}, "It writes there. The policy of cluster `live` lets only a merge"},
		"a second rule wants more": {func(f *facts) {
			f.rules = append(f.rules, other(config.Policy{Permission: "write", Approvals: 2}))
		}, "It writes there. Commit head needs 2"},
		"a laxer second rule": {func(f *facts) {
			f.Verdicts = nil
			f.rules = append(f.rules, other(config.Policy{Permission: "write"}))
		}, "needs 1 approval"},
	} {
		f := facts{
			Request{[]Person{{Login: "ann", Role: github.Maintain}}, github.Pull{Author: "author", Head: "head", Base: "main"}},
			Reviews{Verdicts: []Verdict{approval("bob", "head")}},
			[]Rule{{Policy: config.Policy{Apply: "comment", Permission: "write", Approvals: 1}, Cluster: "stage"}},
		}
		c.edit(&f)
		expect(t, name, MayApply(f.Request, f.rules, f.Reviews), c.refusal)
	}
}

func TestMayCommand(t *testing.T) {
	writer, reader := Person{Login: "ann", Role: github.Write}, Person{Login: "rita", Role: github.Read, Rerun: true}
	require.NoError(t, MayCommand([]Person{writer}))
	require.ErrorContains(t, MayCommand([]Person{writer, reader}), "`rita`")
}

func TestGoverning(t *testing.T) {
	parse := func(releases string) *config.Config {
		cfg, err := config.Parse(t.TempDir(), "helmbot.yaml", []byte(`
clusters: {stage: {}, live: {}, qa: {}}
policy: {"*": {approvals: 0}, live: {apply: merge}}
repositories: {private: {url: "https://charts.example.com", username: a, passwordSecret: REGISTRY}}
defaults: {chart: ./app}
releases:
`+releases))
		require.NoError(t, err)
		return cfg
	}
	trusted := parse(`
  - {name: app, cluster: stage, namespace: test, writeOnly: {a: BOTH}}
  - {name: app, cluster: qa, namespace: qa, writeOnly: {a: QA}}
  - {name: app, cluster: live, namespace: shop, writeOnly: {a: BOTH, b: LIVE}}`)
	for name, c := range map[string]struct {
		release    string
		object     result.Object
		sameServer bool
		want       []string
	}{
		"its own namespace":            {release: "namespace: test", sameServer: true},
		"relabelled":                   {release: "namespace: shop", sameServer: true, want: []string{"live"}},
		"the name on another server":   {release: "namespace: shop"},
		"an object in the namespace":   {"namespace: test", result.Object{Kind: "Secret", Namespace: "shop"}, true, []string{"live"}},
		"the namespace itself":         {"namespace: test", result.Object{Kind: "Namespace", Name: "shop"}, true, []string{"live"}},
		"a cluster of the same policy": {release: "namespace: qa, writeOnly: {a: QA}", sameServer: true},
		"another cluster's secret":     {release: "namespace: test, writeOnly: {a: LIVE}", want: []string{"live"}},
		"a secret that it gets anyway": {release: "namespace: new, writeOnly: {a: BOTH}"},
		"a secret that nobody has":     {release: "namespace: test, writeOnly: {a: NEW}"},
		"a chart repository's secret":  {release: "namespace: test, writeOnly: {a: REGISTRY}", want: []string{"live"}},
	} {
		proposed := parse("  - {name: app, cluster: stage, " + c.release + "}")
		planned := result.NewRelease(proposed.Releases[0].Key())
		planned.Objects = []result.Object{c.object}
		var got []string
		for _, rule := range Governing(planned, proposed, trusted, func(_, _ string) bool { return c.sameServer }) {
			got = append(got, rule.Cluster)
		}
		assert.Equal(t, append([]string{"stage"}, c.want...), got, name)
		assert.Len(t, Governing(planned, proposed, nil, nil), 1, "%s, in the first pull request", name)
	}
}

func TestMayConverge(t *testing.T) {
	byHand := result.Deployed{Revision: 3, InputDigest: "a", ChangedOutside: true}
	for name, c := range map[string]struct {
		run      BranchRun
		action   result.Action
		deployed *result.Deployed
		refusal  string
	}{
		"an install":               {},
		"held":                     {BranchRun{Holders: Holders{7: true}, Named: true}, result.Upgrade, &result.Deployed{HeldBy: 7}, "#7"},
		"the holder has closed":    {deployed: &result.Deployed{HeldBy: 7}},
		"a revert that uninstalls": {run: BranchRun{Reverting: true}, action: result.Uninstall, refusal: "uninstalls nothing"},
		"changed by hand":          {deployed: &byHand, refusal: "a person changed it"},
		"and named":                {run: BranchRun{Named: true}, deployed: &byHand},
		"and asked to undo drift":  {run: BranchRun{Drift: true}, deployed: &byHand},
		"and shown in the plan":    {run: BranchRun{Reviewed: &result.Reviewed{ID: "1", Revision: 3}}, deployed: &byHand},
		"after the plan":           {run: BranchRun{Reviewed: &result.Reviewed{ID: "1", Revision: 2}}, deployed: &byHand, refusal: "revision 3"},
		"an adoption":              {deployed: &result.Deployed{Revision: 3}},
		"an adoption that moved":   {run: BranchRun{Reviewed: &result.Reviewed{ID: "1", Revision: 2}}, deployed: &result.Deployed{Revision: 3}, refusal: "revision 3"},
	} {
		expect(t, name, MayConverge(c.run, &result.Release{Action: c.action, InputDigest: "a", Deployed: c.deployed}), c.refusal)
	}
}
