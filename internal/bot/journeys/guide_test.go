package journeys

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// The steps of docs/getting-started.md, on its first cluster. With -v it logs the comment that the page pictures.
func TestTheGettingStartedGuide(t *testing.T) {
	t.Parallel()
	s := namedStory(t, "shop")
	page, err := os.ReadFile(root + "/docs/getting-started.md")
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(page), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	text += "    clusters: {production: {namespace: shop-live}}\n" // Here both contexts lead to one API server.
	dir := writeFiles(t, t.TempDir(), hub.Files{"helmbot.yaml": text})
	require.NoError(t, os.Mkdir(dir+"/charts", 0o755))
	for _, command := range [][]string{{os.Getenv("HELM3"), "create", "charts/web"}, {binary, "validate"}, {binary, "init"}, {binary, "validate"}} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	files, err := hub.ReadFiles(dir)
	require.NoError(t, err)
	kubeconfig := (&actor{story: s}).kubeconfig()
	run := func(mode string, e hub.Event) {
		s.pass(hub.Job{Event: e, Inputs: map[string]string{"mode": mode, "cluster": "staging", "kubeconfig": kubeconfig}})
	}

	s.event(s.Commit("main", "Add the deploy workflow", hub.Files{workflowPath: files[workflowPath]}))
	run("plan", s.propose("web", files).AsTarget())
	run("apply", s.event(s.Merge(1, "squash")))
	run("plan", s.propose("newer", hub.Files{"helmbot.yaml": strings.Replace(text, "1.27", "1.28", 1)}).AsTarget())
	comment := s.written(2, "plan")[0].Body
	t.Log(comment)
	assert.Contains(t, comment, "`nginx:1.27` → `nginx:1.28`")

	require.NoError(t, s.Review(2, "reviewer", "APPROVED"))
	run("apply", s.event(s.Comment(2, "author", "/apply")))
	assert.Contains(t, s.written(2, "reply")[0].Body, "1 upgraded")
}
