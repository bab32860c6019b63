package charts

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
)

const manifest = `---
# Source: app/templates/a.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: one, image: before}, {name: two, image: kept}]}}}
---
# Source: app/templates/empty.yaml
`

func (c *checkout) postRender(keys string) (output, sum string, err error) {
	l, r := c.loader("chart: ./a, " + keys)
	run, sum, err := l.PostRenderer(r)
	require.NoError(c, err)
	output, err = run(c.Context(), manifest, "")
	return output, sum, err
}

func TestCommandThenPatches(t *testing.T) {
	c := newCheckout(t, files{"run.sh": "#!/bin/sh\nsed -f \"$1\"", "edit.sed": "s/web/renamed/"})
	c.top = "postRenderers: {edit: {command: ./run.sh, args: [edit.sed]}}"
	const keys = `postRenderer: edit, patches: [
		{patch: {apiVersion: apps/v1, kind: Deployment, metadata: {name: renamed}, spec: {template: {spec: {containers: [{name: one, image: after}]}}}}},
		{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/paused", "value": true}]'},
		{target: {kind: Service}, patch: [{op: remove, path: /spec}]}]`
	output, sum, err := c.postRender(keys)
	require.NoError(t, err)
	assert.YAMLEq(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: renamed},
		spec: {paused: true, template: {spec: {containers: [{name: one, image: after}, {name: two, image: kept}]}}}}`, output)

	sums := map[string]bool{sum: true}
	for _, edit := range []files{{"edit.sed": "s/web/other/"}, {"run.sh": "#!/bin/sh\ncat"}, nil} {
		c.write(edit)
		_, sum, _ = c.postRender(keys)
		sums[sum] = true
	}
	_, sum, _ = c.postRender("postRenderer: edit")
	sums[sum] = true
	assert.Len(t, sums, 4, "the digest follows the files and the patches")
}

func TestPatchesLeaveTheRestAsHelmReadsIt(t *testing.T) {
	l, r := newCheckout(t, nil).loader(`chart: ./a, patches: [
		{patch: {apiVersion: a/v1, kind: A, metadata: {name: a}, spec: {count: 2, text: "yes"}}},
		{target: {kind: A}, patch: [{op: add, path: /spec/added, value: "on"}]}]`)
	run, _, err := l.PostRenderer(r)
	require.NoError(t, err)
	const header = "---\n# Source: app/templates/a.yaml\napiVersion: a/v1\nkind: A\nmetadata:\n  name: a\nspec:\n"
	output, err := run(t.Context(), header+"  {count: one, text: 1, flag: yes, word: 'no', day: 2027-01-02, big: 10000000000, odd: \"<\\t😀>\"}", "")
	require.NoError(t, err)
	assert.Equal(t, header+`  added: "on"
  big: 10000000000
  count: 2
  day: "2027-01-02"
  flag: true
  odd: "<\t\U0001F600>"
  text: "yes"
  word: "no"
`, output)

	l, r = newCheckout(t, nil).loader("chart: ./a, patches: [{target: {kind: A}, patch: [{op: remove, path: /spec}]}]")
	run, _, err = l.PostRenderer(r)
	require.NoError(t, err)
	output, err = run(t.Context(), "", "")
	require.NoError(t, err)
	assert.Empty(t, output)
}

func TestPostRenderFaults(t *testing.T) {
	c := newCheckout(t, nil)
	c.top = `postRenderers: {fails: {command: sh, args: [-c, "echo why >&2; exit 3"]}, silent: {command: "true"}, endless: {command: "yes"}, gone: {command: ./gone}}`
	for keys, want := range map[string]string{
		"postRenderer: fails":   "post-renderer fails: exit status 3: why",
		"postRenderer: silent":  "printed nothing",
		"postRenderer: endless": "larger than the limit of 64 MiB",
		"postRenderer: gone":    "gone: no such file",
		"patches: [{patch: {apiVersion: v1, kind: Service, metadata: {name: web}}}]": "no matches for Id Service",
	} {
		_, _, err := c.postRender(keys)
		require.ErrorContains(t, err, want)
	}
}

func TestAPullRequestRunsTheDefaultBranchsCommand(t *testing.T) {
	const declared = "postRenderers: {run: {command: ./run.sh}}"
	main, err := config.Load(newCheckout(t, files{"helmbot.yaml": declared, "run.sh": "#!/bin/sh\ncat note", "note": "trusted"}).root, "helmbot.yaml")
	require.NoError(t, err)
	pr := newCheckout(t, files{"run.sh": "#!/bin/sh\necho edited", "note": "edited"})
	pr.top = declared

	l, r := pr.loader("chart: ./a, postRenderer: run")
	l.cfg.Trust(main)
	run, _, err := l.PostRenderer(r)
	require.NoError(t, err)
	output, err := run(t.Context(), manifest, "")
	require.NoError(t, err)
	assert.Equal(t, "trusted", output)

	l.cfg.Trust(nil)
	_, _, err = l.PostRenderer(r)
	require.ErrorContains(t, err, "not declared on the default branch")
}
