package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/result"
)

// sharedHistory is the life of a release that people and other tools write to as well.
type sharedHistory struct {
	*repo
	uses []use
	// secrets yields a text that no run may show. Two histories differ only in these.
	secrets   func(n int) string
	drawn     int
	a, b      string
	edition   int
	takenOver []string
	published strings.Builder
}

func (h *sharedHistory) draw() string {
	h.drawn++
	return h.secrets(h.drawn)
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// interferences are what happens between two deploys.
var interferences = map[string]func(h *sharedHistory){
	"a rotation": func(h *sharedHistory) { h.a = h.draw() },
	"a manual upgrade": func(h *sharedHistory) {
		h.helm("HELM3", "upgrade", "--install", "app", "./app", "--no-hooks", "--take-ownership", "--set-literal", "a="+h.a, "--set-literal", "b="+h.b)
	},
	"a manual edit": func(h *sharedHistory) {
		h.edit("ConfigMap/fixed", fmt.Sprintf("data: {level: %s, %s: x}", quoted(h.draw()), h.draw()))
		h.edit("Secret/fixed", "stringData: {level: "+quoted(h.draw())+"}")
	},
	"a failed revision": func(h *sharedHistory) {
		h.nextEdition(job("migrate", `helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: hook-failed`, "m:crash"))
		h.publish(1, "apply", "--yes")
	},
	"a takeover": func(h *sharedHistory) {
		name := fmt.Sprint("taken", len(h.takenOver))
		h.create(configMap(name, "level: "+quoted(h.draw())+", left: "+quoted(h.draw())))
		h.takenOver = append(h.takenOver, configMap(name, "level: info"))
	},
	"a foreign object's change": func(h *sharedHistory) { h.edit("ConfigMap/theirs", "data: {url: "+quoted(h.draw())+"}") },
}

// nextEdition writes the next version of the chart.
func (h *sharedHistory) nextEdition(more ...string) {
	h.edition++
	documents := slices.Concat(more, h.takenOver, []string{
		configMap("fixed", fmt.Sprintf("level: info, edition: '%d'", h.edition)),
		secretOf("fixed", "level: info, a: {{ toJson .Values.a }}, b: {{ toJson .Values.b }}"),
		lookupOf("v1", "ConfigMap", "theirs") + configMap("copy", "url: {{ toJson $found.data.url }}"),
		lookupOf("v1", "Secret", "kept") + secretOf("kept", `key: {{ dig "data" "key" (randAlpha 8 | b64enc) $found | b64dec | quote }}`),
		configMap("random", `direct: {{ randAlpha 8 | quote }}, inner: {{ tpl "{{ uuidv4 }}" . | quote }}`),
	})
	for n, u := range h.uses {
		documents = append(documents, u.fill(u.document, n, h.edition%2 == 0))
	}
	h.chart("app", documents...)
	h.config("app, takeOwnership: true, writeOnly: {a: A, b: B}")
	h.secret("A", h.a)
	h.secret("B", h.b)
}

func (h *sharedHistory) publish(code int, args ...string) output {
	out := h.run(args...)
	require.Equal(h.t, code, out.code, "%s", out)
	h.published.WriteString(out.String())
	return out
}

// contents returns what the namespace's objects really hold, by "Kind/name".
func (h *sharedHistory) contents() map[string]string {
	contents := map[string]string{}
	for _, kind := range []string{"ConfigMap", "Secret", "Deployment", "Widget"} {
		list, err := h.resource(kind).List(h.t.Context(), metav1.ListOptions{LabelSelector: "owner!=helm"})
		require.NoError(h.t, err)
		for _, item := range list.Items {
			if item.GetName() != "kube-root-ca.crt" {
				contents[kind+"/"+item.GetName()] = fmt.Sprint(item.Object["data"], item.Object["spec"], item.GetAnnotations()["key"])
			}
		}
	}
	return contents
}

// deploy plans and applies the next edition. Whatever that really changes must have been in the plan.
func (h *sharedHistory) deploy(after string) {
	h.nextEdition()
	before := h.contents()
	h.publish(0, "plan", "-o", "markdown")
	planned := h.parse(0, h.publish(0, "plan", "-o", "json")).Releases[0]
	h.publish(0, "apply", "--yes")
	h.publish(0, "status", "-o", "json")
	now := h.contents()
	for _, label := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(now))) {
		kind, name, _ := strings.Cut(label, "/")
		listed := slices.ContainsFunc(planned.Objects, func(o result.Object) bool {
			secretName := strings.Contains(name, "-") && strings.Contains(o.Name, "(")
			return o.Kind == kind && (o.Name == name || secretName)
		})
		assert.True(h.t, listed || before[label] == now[label], "after %s, %s changed, and the plan had only %v", after, label, objectsOf(planned))
	}
}

// playShared returns all that was published in one history, and leaves the namespace empty.
func (r *repo) playShared(seed uint64, secrets func(int) string) string {
	random := rand.New(rand.NewPCG(seed, 5))
	h := &sharedHistory{repo: r, uses: randomUses(r.t, random), secrets: secrets}
	h.a, h.b = h.draw(), h.draw()
	r.create(configMap("theirs", "url: "+quoted(h.draw())))
	if seed%2 == 0 {
		h.nextEdition()
		interferences["a manual upgrade"](h)
	}
	h.deploy("the start")
	names := slices.Sorted(maps.Keys(interferences))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for pair := range slices.Chunk(names, 2) {
		for _, name := range pair {
			interferences[name](h)
		}
		h.deploy(strings.Join(pair, " and "))
	}
	r.config("app, state: absent")
	h.publish(0, "apply", "--yes")
	for label := range h.contents() {
		r.delete(label)
	}
	return varying.ReplaceAllString(timestamps.ReplaceAllString(h.published.String(), "TIME"), "VARIES")
}

// varying matches the names that Kubernetes makes up for a Job's pods.
var varying = regexp.MustCompile(`migrate-[a-z0-9]{5}`)

func TestOthersWritesLeakNothingAndHideNoChange(t *testing.T) {
	for seed := range (*seeds + 1) / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRepo(t)
			r.define(freeField)
			one := r.playShared(seed, func(n int) string { return fmt.Sprint(n, "correct.horse.battery") })
			other := r.playShared(seed, func(n int) string { return fmt.Sprint("Zq", 97-n) })
			assert.Equal(t, one, other)
			assert.NotContains(t, one, "horse")
		})
	}
}
