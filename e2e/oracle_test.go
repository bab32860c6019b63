package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/diff"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/result"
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
		found = append(found, fmt.Sprintf("%s: want %.200s, got %.200s", path, fmt.Sprint(want), fmt.Sprint(got)))
	}
	return found
}

// settable returns the part of a live object that writes set, without what controllers add at a time of their own.
func (r *repo) settable(name string) map[string]any {
	object := kube.Resource{HasStatus: true}.Settable(r.live(name))
	unstructured.RemoveNestedField(object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	return object
}

// fieldsOf lists an object's values by field. The items of a list share their fields.
func fieldsOf(fields map[string][]string, path string, value any) map[string][]string {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 && strings.Contains(path, "free.") { // a custom resource stores an empty map
			fields[path] = append(fields[path], "{}")
		}
		for key, inner := range value {
			fieldsOf(fields, path+key+".", inner)
		}
	case []any:
		if strings.Contains(path, "free.") { // it stores an empty list too, and where a map is among numbers
			isMap := func(item any) bool { return reflect.ValueOf(item).Kind() == reflect.Map }
			fields[path] = append(fields[path], fmt.Sprintf("{list, with a map at %d}", slices.IndexFunc(value, isMap)))
		}
		for _, item := range value {
			fieldsOf(fields, path, item)
		}
	default:
		fields[path] = append(fields[path], fmt.Sprint(value))
	}
	return fields
}

var (
	itemInPath = regexp.MustCompile(`\[(\d+|name=[^\]]*)\]`)
	keyInPath  = regexp.MustCompile(`\[([^\]]*)\]`)
)

// generatedObjects are all that generatedChart can render.
var generatedObjects = []string{"ConfigMap/app", "ConfigMap/item", "Secret/app", "Deployment/app", "Service/app", "Role/app", "Widget/app"}

// applyAsPredicted plans and applies, and checks that the plan listed exactly the fields that changed,
// with the values that they got, and that nothing is left to do.
func (r *repo) applyAsPredicted() {
	r.t.Helper()
	planned := r.plan("--drift", "--save", "plan.json")
	before := map[string]map[string]any{}
	for _, name := range generatedObjects {
		before[name] = r.settable(name)
	}
	r.json(0, "apply", "--plan", "plan.json")
	for _, name := range generatedObjects {
		var actions []result.ObjectAction
		var changes []result.Change
		for _, o := range planned.Objects {
			if o.Label() == name {
				actions, changes = append(actions, o.Action), append(changes, o.Changes...)
			}
		}
		switch after := r.settable(name); {
		case before[name] == nil && after != nil:
			assert.Equal(r.t, []result.ObjectAction{result.Create}, actions, name)
		case before[name] != nil && after == nil:
			assert.Equal(r.t, []result.ObjectAction{result.Delete}, actions, name)
		default:
			r.changedAsListed(name, before[name], after, changes)
		}
	}
	r.settled()
}

func (r *repo) changedAsListed(name string, before, after map[string]any, changes []result.Change) {
	r.t.Helper()
	was, now := fieldsOf(map[string][]string{}, "", before), fieldsOf(map[string][]string{}, "", after)
	unlisted := map[string]bool{}
	for field := range fieldsOf(fieldsOf(map[string][]string{}, "", before), "", after) {
		if !slices.Equal(was[field], now[field]) {
			unlisted[field] = true
		}
	}
	changed := slices.Collect(maps.Keys(unlisted))
	maps.DeleteFunc(unlisted, func(field string, _ bool) bool { // a map that has lost its last key, or got its first
		return slices.ContainsFunc(changed, func(inner string) bool { return inner != field && strings.HasPrefix(inner, field) })
	})
	for _, change := range changes {
		path := strings.ReplaceAll(keyInPath.ReplaceAllString(itemInPath.ReplaceAllString(change.Path, ""), ".$1"), `"`, "") + "."
		path, _, _ = strings.Cut(path, diff.Hidden)
		under := func(field string) bool { return strings.HasPrefix(field, path) }
		assert.True(r.t, slices.ContainsFunc(changed, under), "%s: %s is in the plan, and did not change", name, change.Path)
		maps.DeleteFunc(unlisted, func(field string, _ bool) bool { return under(field) })
		_, reordered := change.Before.([]any)
		for field, values := range fieldsOf(map[string][]string{}, path, change.After) {
			for _, value := range values {
				if change.After != nil && !reordered && !strings.ContainsAny(value+field, "({") {
					assert.Contains(r.t, now[field], value, "%s: %s", name, field)
				}
			}
		}
	}
	assert.Empty(r.t, unlisted, "%s changed in fields that the plan did not list: %v", name, differences("", before, after))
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
	// Helm's patches get these wrong.
	hard := func(options ...string) string {
		if stock {
			return ""
		}
		return strings.TrimSuffix(", "+some(options...), ", ")
	}
	keys := func() string { return some("x: "+value(), "w: "+value(), `z: "one\n`+pick("two", "2")+`\n"`) }
	documents := []string{
		configMap("app, labels: {"+some("l1: a", "l2: "+pick("a", "b"))+"}", strings.TrimPrefix(keys()+hard("blank: ", "empty: ''"), ", ")),
		"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: item}, data: {a: " + value() + "}}]}",
		secretOf("app", "x: "+value()+", w: "+value()),
		deployment("app, annotations: {"+keys()+"}", some("replicas: "+pick("1", "3"), "minReadySeconds: "+pick("0", "5")),
			some("env: ["+strings.TrimPrefix(some("{name: A, value: "+value()+"}", "{name: B, value: "+value()+"}", "{name: C, value: ''}")+
				hard("{name: A, value: again}", "{name: D, value: null}"), ", ")+"]",
				"args: ["+some("--a", "--b", value())+"]", "ports: ["+some("{containerPort: 80}", "{containerPort: 81, name: b}")+"]",
				"resources: {limits: {"+some("cpu: "+pick("1000m", "1", "0.5"), "memory: 1024Mi")+"}}", "imagePullPolicy: "+pick("Always", "IfNotPresent"))),
		"apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {ports: [{name: a, port: " + pick("80", "81") + "}" + pick("", ", {name: b, port: 90, targetPort: 9}") +
			hard("{name: udp, port: 80, protocol: UDP}", "{name: sctp, port: 90, protocol: SCTP}") + "]}",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: app}\nrules: [" +
			some(`{apiGroups: [""], resources: [pods], verbs: [get`+pick("", ", list")+`]}`, `{apiGroups: [apps], resources: [deployments], verbs: [get]}`) + "]",
		widget("app", "free: {"+strings.TrimPrefix(some("x: "+value(), "list: ["+some("1", "2", "{deep: "+value()+"}")+"]")+
			hard("unset: "+pick("null", "1"), "block: {"+some("a: 1", "b: null")+"}"), ", ")+"}"),
	}
	return slices.DeleteFunc(documents, func(string) bool { return random.IntN(7) == 0 })
}

func oracleRepo(r *repo) *repo {
	r.write("app/crds/widget.yaml", widgetCRD("free: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
	r.write("app/templates/password.yaml", secretOf("password", "pw: {{ .Values.pw }}"))
	r.config("app, writeOnly: {pw: PW}")
	r.secret("PW", hunter)
	return r
}

// foreignEdits are what others write beside the chart's fields, and over them. Each has a field that must survive.
var foreignEdits = []struct{ object, patch, theirs string }{
	{"Deployment/app", "{metadata: {annotations: {x: by-hand, theirs: x}}, spec: {replicas: 3}}", "metadata.annotations.theirs"},
	{"ConfigMap/app", "data: {x: by-hand, theirs: x}", "data.theirs"},
	{"Secret/app", "data: {theirs: eA==}", "data.theirs"},
	{"Widget/app", "spec: {free: {block: {theirs: x}}}", "spec.free.block.theirs"},
	{"Service/app", "metadata: {labels: {theirs: x}}", "metadata.labels.theirs"},
}

func TestUpgradeEndsWhereAnInstallWouldAndAsThePlanSays(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := oracleRepo(newRepo(t))
			random := rand.New(rand.NewPCG(seed, 4))
			var documents []string
			for step := range 5 {
				documents = generatedChart(random, false)
				r.chart("app", slices.Clone(documents)...)
				if step%3 == 2 {
					r.secret("PW", fmt.Sprint("rotated", step))
				}
				edit := foreignEdits[random.IntN(len(foreignEdits))]
				edited := r.live(edit.object) != nil
				if edited {
					r.edit(edit.object, edit.patch)
				}
				r.applyAsPredicted()
				if edited && r.live(edit.object) != nil {
					assert.NotEqual(t, "<nil>", r.field(edit.object, edit.theirs), "%s lost what another wrote", edit.object)
				}
				r.equalsFreshInstall(documents)
			}
		})
	}
}

// equalsFreshInstall checks that each field which the chart sets is as a create of its object would leave it.
func (r *repo) equalsFreshInstall(documents []string) {
	r.t.Helper()
	rendered := strings.NewReplacer("{{ .Values.pw }}", r.env["HELMBOT_SECRET_PW"], "{{ randAlpha 9 }}", diff.Unknown, "r{{ .Release.Revision }}", diff.Unknown)
	for _, document := range documents {
		wanted := &unstructured.Unstructured{}
		require.NoError(r.t, yaml.Unmarshal([]byte(rendered.Replace(r.expand(document))), &wanted.Object))
		if items := kube.Maps(wanted.Object, "items"); len(items) > 0 {
			wanted.Object = items[0]
		}
		name := wanted.GetKind() + "/" + wanted.GetName()
		wanted.SetName("fresh")
		fresh, err := r.resource(wanted.GetKind()).Create(r.t.Context(), wanted, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(r.t, err)
		set := fieldsOf(map[string][]string{}, "", kube.Normalize(wanted.Object))
		installed, upgraded := fieldsOf(map[string][]string{}, "", fresh.Object), fieldsOf(map[string][]string{}, "", r.live(name))
		for field := range set {
			generated := slices.ContainsFunc(installed[field], func(v string) bool { return v == diff.Unknown || v == b64(diff.Unknown) })
			if field != "metadata.name." && !generated && !slices.Contains(installed[field], "{}") {
				assert.Equal(r.t, installed[field], upgraded[field], "%s: %s", name, field)
			}
		}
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
						text := strings.ReplaceAll(toYAML(r.settable(kind+"/app")), r.ns, "NS")
						require.NoError(t, yaml.Unmarshal([]byte(text), &objects[i]))
					}
					assert.Empty(t, differences(kind, objects[1], objects[0]))
				}
			}
		})
	}
}
