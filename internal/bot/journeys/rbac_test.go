package journeys

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

func createNamespace(t *testing.T, name string) {
	_, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// documentedUsers makes a user for each Role in the docs, and returns their kubeconfigs by the Role's name.
func (s story) documentedUsers() map[string]string {
	page, err := os.ReadFile(root + "/docs/permissions.md")
	require.NoError(s.t, err)
	_, roles, _ := strings.Cut(string(page), "```yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	kubeconfigs, rbac := map[string]string{}, cluster.Client.RbacV1()
	for text := range strings.SplitSeq(roles, "---\n") {
		var role rbacv1.Role
		require.NoError(s.t, yaml.UnmarshalStrict([]byte(text), &role))
		role.Namespace = s.name
		_, err = rbac.Roles(s.name).Create(s.t.Context(), &role, metav1.CreateOptions{})
		require.NoError(s.t, err)
		_, err = rbac.RoleBindings(s.name).Create(s.t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: role.ObjectMeta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: "User", Name: role.Name}},
		}, metav1.CreateOptions{})
		require.NoError(s.t, err)
		kubeconfigs[role.Name], err = cluster.AddUser(role.Name)
		require.NoError(s.t, err)
	}
	return kubeconfigs
}

func TestTheDocumentedRolesAreEnough(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	createNamespace(t, s.name)
	users, files := s.documentedUsers(), s.example("basic")
	run := func(mode string, e hub.Event) string {
		out := s.pass(hub.Job{
			Event: e, Env: []string{"HELMBOT_SECRET_DB_PASSWORD=hunter2!"},
			Inputs: map[string]string{"mode": mode, "kubeconfig": users["helmbot-"+mode]},
		})
		assert.NotContains(t, out.Log, "::warning")
		assert.NotContains(t, out.Summary, "not checked")
		return out.Summary
	}
	edit := func(old, with string) hub.Files {
		return hub.Files{"helmbot.yaml": strings.Replace(files["helmbot.yaml"], old, with, 1)}
	}
	assert.Contains(t, run("apply", s.event(s.Commit("main", "Start", files))), "1 installed")
	assert.Contains(t, run("plan", s.propose("topic", edit("greeting: Hello", "replicas: 2"))), "2 to update")
	require.NoError(t, s.Review(1, "reviewer", "APPROVED"))
	assert.Contains(t, run("apply", s.event(s.Comment(1, "author", "/apply"))), "1 upgraded")
	assert.Contains(t, run("apply", s.event(s.Comment(1, "author", "/unlock"))), "Unlocked")
	assert.Contains(t, run("plan", s.propose("remove", edit("createNamespace: true", "state: absent"))), "1 to uninstall")
	assert.Contains(t, run("apply", s.event(s.Merge(2, "merge"))), "1 uninstalled")
}
