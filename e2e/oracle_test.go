package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/plan"
	"github.com/OWNER/helmbot/internal/result"
	"github.com/OWNER/helmbot/internal/secret"
)

func toYAML(v any) string {
	data, _ := yaml.Marshal(v)
	return strings.TrimSuffix(string(data), "\n")
}

// allocated are the fields that the server makes up anew for each create, so that no dry run can tell them.
var allocated = []string{"clusterIP", "clusterIPs", "nodePort", "controller-uid", "batch.kubernetes.io/controller-uid"}

// differences lists where two objects differ, apart from allocated fields and values with a label in want.
func differences(path string, want, got any) (found []string) {
	wantMap, isMap := want.(map[string]any)
	gotMap, _ := got.(map[string]any)
	wantList, _ := want.([]any)
	gotList, _ := got.([]any)
	text, _ := want.(string)
	switch {
	case isMap && gotMap != nil:
		for key := range diff.Union(wantMap, gotMap) {
			if !slices.Contains(allocated, key) {
				found = append(found, differences(path+"."+key, wantMap[key], gotMap[key])...)
			}
		}
	case len(wantList) > 0 && len(wantList) == len(gotList):
		for i := range wantList {
			found = append(found, differences(fmt.Sprintf("%s[%d]", path, i), wantList[i], gotList[i])...)
		}
	case !strings.Contains(text, diff.Sensitive) && !strings.Contains(text, diff.Unknown) && !diff.Equal(want, got):
		found = append(found, fmt.Sprintf("%s: want %.200v, got %.200v", path, want, got))
	}
	return found
}

// withoutControllers drops what the deployment controller writes to an object, at a time of its own.
func withoutControllers(object map[string]any) map[string]any {
	unstructured.RemoveNestedField(object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	return object
}

// applyAsPredicted plans, applies, and checks that the cluster then holds what the plan said, that
// the plan listed just the objects that changed, and that nothing is left to do.
func (r *repo) applyAsPredicted() *result.Release {
	r.t.Helper()
	cfg, err := config.Load(r.dir, "helmbot.yaml")
	require.NoError(r.t, err)
	secrets := secret.NewSet(map[string]string{"PW": r.env["HELMBOT_SECRET_PW"]})
	planner := plan.New(plan.Options{Config: cfg, Secrets: secrets, Kubeconfig: r.kubeconfig, Drift: true})
	planned := planner.Plan(r.t.Context(), cfg.Releases).Releases[0]
	require.Empty(r.t, planned.Errors)
	site, err := planner.Site(planned.Cluster)
	require.NoError(r.t, err)
	read := func(content map[string]any) map[string]any {
		catalog, err := site.Cluster.Catalog(r.t.Context())
		require.NoError(r.t, err)
		live, err := site.Cluster.Live(r.t.Context(), catalog.Place(content, ""))
		require.NoError(r.t, err)
		return withoutControllers(kube.WithoutBookkeeping(live))
	}
	predicted, before := planner.Predicted(planned), map[kube.ID]map[string]any{}
	for id, m := range predicted {
		before[id] = read(m.Object)
	}
	r.apply("--drift")
	for id, m := range predicted {
		after := read(m.Object)
		assert.Empty(r.t, differences(id.String(), withoutControllers(m.Masks.Cloak(m.Object)), after))
		listed := slices.ContainsFunc(planned.Objects, func(o result.Object) bool {
			return o.Kind == id.Kind && o.Name == id.Name && o.Namespace == id.Namespace && !o.Hook
		})
		assert.Equal(r.t, listed, !diff.Equal(before[id], after), "%s is in the plan just if it changes: %v", id, differences("", before[id], after))
	}
	for _, o := range planned.Objects {
		if o.Action == result.Delete && o.Namespace == r.ns {
			assert.Nil(r.t, r.live(o.Kind+"/"+o.Name))
		}
	}
	r.settled()
	return planned
}

// generatedChart returns documents with a random choice of objects, fields, spellings and orders.
func generatedChart(random *rand.Rand, stock bool) []string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	some := func(options ...string) string {
		random.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
		return strings.Join(options[:random.IntN(len(options)+1)], ", ")
	}
	value := func() string {
		if stock {
			return pick("a", "b", `"{{ .Values.pw }}"`)
		}
		return pick("a", "b", `"{{ .Values.pw }}"`, `"{{ randAlpha 9 }}"`, `"r{{ .Release.Revision }}"`)
	}
	keys := func() string { return some("x: "+value(), "w: "+value(), `z: "one\n`+pick("two", "2")+`\n"`) }
	documents := []string{
		configMap("app, labels: {"+some("l1: a", "l2: "+pick("a", "b"))+"}", keys()),
		secretOf("app", "x: "+value()+", w: "+value()),
		deployment("app, annotations: {"+keys()+"}", some("replicas: "+pick("1", "3"), "minReadySeconds: "+pick("0", "5")),
			some("env: ["+some("{name: A, value: "+value()+"}", "{name: B, value: "+value()+"}", "{name: C, value: ''}")+"]",
				"args: ["+some("--a", "--b", value())+"]", "ports: ["+some("{containerPort: 80}", "{containerPort: 81, name: b}")+"]",
				"resources: {limits: {"+some("cpu: "+pick("1000m", "1", "0.5"), "memory: 1024Mi")+"}}", "imagePullPolicy: "+pick("Always", "IfNotPresent"))),
		"apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {ports: [{name: a, port: " + pick("80", "81") + "}" + pick("", ", {name: b, port: 90, targetPort: 9}") + "]}",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: app}\nrules: [" +
			some(`{apiGroups: [""], resources: [pods], verbs: [get`+pick("", ", list")+`]}`, `{apiGroups: [apps], resources: [deployments], verbs: [get]}`) + "]",
		widget("app", "free: {"+some("x: "+value(), "list: ["+some("1", "2", "{deep: "+value()+"}")+"]")+"}"),
	}
	return slices.DeleteFunc(documents, func(string) bool { return random.IntN(7) == 0 })
}

func oracleRepo(r *repo) *repo {
	r.write("app/crds/widget.yaml", widgetCRD("free: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
	r.config("app, writeOnly: {pw: PW}")
	r.secret("PW", hunter)
	return r
}

func TestApplyDoesWhatThePlanSays(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := oracleRepo(newRepo(t))
			random := rand.New(rand.NewPCG(seed, 4))
			for step := range 6 {
				r.chart("app", generatedChart(random, false)...)
				if step%3 == 2 {
					r.secret("PW", fmt.Sprint("rotated", step))
				}
				if step%2 == 1 && r.live("Deployment/app") != nil {
					r.edit("Deployment/app", "{metadata: {annotations: {x: by-hand, theirs: x}}, spec: {replicas: 9}}")
				}
				r.applyAsPredicted()
			}
		})
	}
}

func TestObjectsEqualThoseOfStockHelm(t *testing.T) {
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ours, theirs := oracleRepo(newRepo(t)), oracleRepo(extraRepo(t))
			random := rand.New(rand.NewPCG(seed, 5))
			for range 3 {
				documents := generatedChart(random, true)
				ours.chart("app", slices.Clone(documents)...)
				theirs.chart("app", documents...)
				ours.apply()
				theirs.helm("HELM3", "upgrade", "--install", "app", "./app", "--set", "pw="+hunter)
				for _, kind := range []string{"ConfigMap", "Secret", "Deployment", "Service", "Role", "Widget"} {
					var objects [2]map[string]any
					for i, r := range []*repo{ours, theirs} {
						text := strings.ReplaceAll(toYAML(withoutControllers(kube.WithoutBookkeeping(r.live(kind+"/app")))), r.ns, "NS")
						require.NoError(t, yaml.Unmarshal([]byte(text), &objects[i]))
					}
					assert.Empty(t, differences(kind, objects[1], objects[0]))
				}
			}
		})
	}
}
