package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/result"
)

// These tests are about the apply doing what the plan showed, and nothing else.

// lookupOf gives templates $found, an object of the release's namespace.
func lookupOf(apiVersion, kind, name string) string {
	return `{{ $found := lookup "` + apiVersion + `" "` + kind + `" .Release.Namespace "` + name + `" }}` + "\n"
}

func listOf(items ...string) string {
	text := "apiVersion: v1\nkind: List\nitems:"
	for _, item := range items {
		text += "\n- " + item
	}
	return text
}

func TestSavedPlanIsStaleOnceTheClusterRendersOtherwise(t *testing.T) {
	for name, c := range map[string]struct {
		condition string
		move      func(r *repo)
	}{
		"an object goes":  {`lookup "v1" "ConfigMap" .Release.Namespace "flag"`, func(r *repo) { r.delete("ConfigMap/flag") }},
		"an object comes": {`not (lookup "v1" "Secret" .Release.Namespace "flag")`, func(r *repo) { r.create(secretOf("flag", "")) }},
		"a list grows":    {`not (lookup "v1" "LimitRange" .Release.Namespace "").items`, func(r *repo) { r.create(limitRange("1")) }},
		"an API comes": {`not (.Capabilities.APIVersions.Has "$NS.example.com/v1")`, func(r *repo) {
			r.create(widgetCRD(""))
			r.until(func() bool { return len(r.plan().Objects) > 1 })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.create(configMap("flag", ""))
			r.chart("app", configMap("app", "size: '{{ .Values.size }}'"), "{{ if "+c.condition+" }}\n"+configMap("optional", "")+"\n{{ end }}")
			r.config("app")
			r.apply()
			r.config("app, values: {size: 2}")
			assert.Equal(t, []string{"update ConfigMap/app"}, objectsOf(r.plan("--save", "plan.json")))
			c.move(r)
			assert.Contains(t, messages(r.applyFails("--plan", "plan.json").Errors), "stale: ")
			assert.NotNil(t, r.live("ConfigMap/optional"))
			assert.Equal(t, []string{"1 deployed"}, r.history("app"))
		})
	}
}

func TestLookupOfWhatANeedBringsIsPlannedAgain(t *testing.T) {
	r := newRepo(t)
	r.chart("db", configMap("db", "host: primary"))
	r.chart("app", lookupOf("v1", "ConfigMap", "db")+configMap("app", `host: {{ dig "data" "host" "none" $found }}`))
	r.config("db", "app, needs: [db]")
	for _, release := range r.json(0, "plan", "--save", "plan.json").Releases {
		if release.Name == "app" {
			assert.Contains(t, messages(release.Warnings), "provisional: ")
		}
	}
	r.apply("--plan", "plan.json")
	assert.Equal(t, "primary", r.field("ConfigMap/app", "data.host"))
	r.settled()
}

func TestListsAreHooksOnlyAsAWhole(t *testing.T) {
	r := newRepo(t)
	item := func(name, annotations string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {" + annotations + "}}}"
	}
	r.chart("app", listOf(item("plain", "helm.sh/hook: pre-delete")),
		listOf(item("tested", ""))+"\nmetadata: {annotations: {helm.sh/hook: test}}",
		listOf(item("early", ""), item("too", ""))+"\nmetadata: {annotations: {helm.sh/hook: pre-install}}")
	r.config("app")
	planned := r.plan()
	r.apply()
	for name, created := range map[string]bool{"plain": true, "tested": false, "early": true, "too": true} {
		assert.Equal(t, created, r.live("ConfigMap/"+name) != nil, name)
		if created {
			o := r.objectIn(planned, "ConfigMap/"+name)
			assert.True(t, o.Runs || !o.Hook, name)
		}
	}
	r.settled()
}

func TestObjectThatBecomesAHookIsNotAnnouncedAsDeleted(t *testing.T) {
	for _, event := range []string{"pre-upgrade", "post-upgrade", "test"} {
		t.Run(event, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", configMap("app", ""), configMap("turns", "a: old"))
			r.config("app")
			r.apply()
			r.chart("app", configMap("app", ""), hookMap("turns", "helm.sh/hook: "+event, "a: new"))
			planned := objectsOf(r.plan())
			r.apply()
			if event == "test" {
				assert.Contains(t, planned, "delete ConfigMap/turns")
				assert.Nil(t, r.live("ConfigMap/turns"))
				return
			}
			assert.NotContains(t, planned, "delete ConfigMap/turns")
			assert.Equal(t, "new", r.field("ConfigMap/turns", "data.a"))
		})
	}
}

func TestHookThatHelmRejectsIsNotPromised(t *testing.T) {
	for _, events := range []string{"pre-install pre-upgrade", "pre-install,crd-install", "preinstall"} {
		t.Run(events, func(t *testing.T) {
			r := newRepo(t)
			r.chart("app", configMap("app", ""), hookMap("hook", "helm.sh/hook: '"+events+"'", ""))
			r.config("app")
			applied := r.apply()
			assert.Equal(t, []string{"create ConfigMap/app"}, objectsOf(applied))
			assert.Contains(t, messages(applied.Warnings), "unknown-hook: ")
			assert.Nil(t, r.live("ConfigMap/hook"))
		})
	}
}

func TestCRDThatIsAHookIsChangedAsShown(t *testing.T) {
	r := newRepo(t)
	const crd = "CustomResourceDefinition/widgets.$NS.example.com"
	deploy := func(properties string) *result.Release {
		r.chart("app", withAnnotations(widgetCRD(properties), `helm.sh/hook: "pre-install,pre-upgrade"`), widget("one", "size: 1"))
		r.config("app")
		return r.apply()
	}
	deploy("size: {type: integer}")
	uid := r.field("Widget/one", "metadata.uid")
	assert.Contains(t, r.objectIn(deploy("size: {type: integer}, color: {type: string}"), crd).Diff, "color")
	assert.Contains(t, r.field(crd, "spec.versions"), "color")
	assert.Equal(t, uid, r.field("Widget/one", "metadata.uid"))
}

func TestMoveToANewCRDVersionIsAnUpdate(t *testing.T) {
	r := newRepo(t)
	r.write("app/crds/widget.yaml", widgetCRD("size: {type: integer}"))
	r.chart("app", widget("one", "size: 1"))
	r.config("app")
	r.apply()
	uid := r.field("Widget/one", "metadata.uid")
	r.write("app/crds/widget.yaml", widgetCRD("size: {type: integer}")+`
		    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	r.chart("app", "{apiVersion: $NS.example.com/v2, kind: Widget, metadata: {name: one}, spec: {size: 2}}")
	assert.Equal(t, result.Update, r.objectIn(r.plan(), "Widget/one").Action)
	r.apply()
	assert.Equal(t, []string{uid, "2"}, []string{r.field("Widget/one", "metadata.uid"), r.field("Widget/one", "spec.size")})
}

func TestWhatControllersFillInIsNoDrift(t *testing.T) {
	r := newRepo(t)
	const role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n"
	r.chart("app",
		role+"metadata: {name: $NS}\naggregationRule: {clusterRoleSelectors: [{matchLabels: {of: $NS}}]}\nrules: []",
		role+"metadata: {name: $NS-part, labels: {of: $NS}}\nrules: [{apiGroups: [''], resources: [pods], verbs: [get]}]",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}",
		"apiVersion: v1\nkind: Secret\ntype: kubernetes.io/service-account-token\ndata: {token: ''}\n"+
			"metadata: {name: token, annotations: {kubernetes.io/service-account.name: app}}",
		job("at-{{ now.UnixNano }}", "", "m:1"))
	r.config("app")
	r.apply()
	r.until(func() bool {
		return len(r.field("ClusterRole/$NS", "rules")) > len("<nil>") && len(r.field("Secret/token", "data.token")) > len("<nil>")
	})
	r.settled()
}

func TestDriftRestoresADeletedCRD(t *testing.T) {
	r := newRepo(t)
	const crd = "CustomResourceDefinition/widgets.$NS.example.com"
	r.write("app/crds/widget.yaml", widgetCRD(""))
	r.chart("app", configMap("app", ""))
	r.config("app")
	r.apply()
	r.delete(crd)
	r.gone(crd)
	assert.Equal(t, result.Create, r.objectIn(r.plan("--drift"), crd).Action)
	r.apply("--drift")
	assert.NotNil(t, r.live(crd))
	r.settled()
}
