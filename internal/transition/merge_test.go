package transition

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/testkit"
)

func resourceOf(apiVersion, kind string) kube.Resource {
	return kube.Resource{GroupVersionKind: kubeschema.FromAPIVersionAndKind(apiVersion, kind), Plural: "any", HasStatus: kind != "Widget"}
}

// mergeCase has objects in flow YAML. old may have several, separated by "|". others is what another manager owns.
type mergeCase struct{ old, wanted, live, others, want string }

func checkMerges(t *testing.T, r kube.Resource, wrap string, cases map[string]mergeCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			parse := func(text string) map[string]any {
				return r.Settable(testkit.Object(t, strings.Replace(wrap, "HERE", text, 1)))
			}
			var deployed, managed []map[string]any
			for old := range strings.SplitSeq(c.old, "|") {
				deployed = append(deployed, parse(old))
			}
			if c.others != "" {
				managed = append(managed, testkit.Object(t, "{manager: other, fieldsV1: "+c.others+"}"))
			}
			live := parse(c.live)
			merged := merge(r, deployed, parse(c.wanted), live, managed)
			assert.Equal(t, parse(c.want), merged)
			assert.Equal(t, parse(c.live), live, "the live object is shared")
			assert.Equal(t, merged, merge(r, []map[string]any{parse(c.wanted)}, parse(c.wanted), merged, managed), "a second upgrade changes nothing")
		})
	}
}

func TestMergeOfMaps(t *testing.T) {
	checkMerges(t, resourceOf("v1", "ConfigMap"), "{HERE}", map[string]mergeCase{
		"the last key leaves others' keys": {old: "data: {mine: x}", live: "data: {mine: x, theirs: z}", want: "data: {theirs: z}"},
		"the last key of all":              {old: "data: {mine: x}", live: "data: {mine: x}"},
		"a blank is an empty string":       {old: "data: {a: null}", wanted: "data: {a: null}", live: "data: {a: ''}", want: "data: {a: ''}"},
		"a value becomes blank":            {old: "data: {a: b}", wanted: "data: {a: null}", live: "data: {a: b}", want: "data: {a: ''}"},
		"a blank is dropped":               {old: "data: {a: null, b: c}", wanted: "data: {b: c}", live: "data: {a: '', b: c}", want: "data: {b: c}"},
		"a null map is no map": {
			old: "metadata: {labels: null}", wanted: "metadata: {labels: null}", live: "metadata: {labels: {theirs: x}}", want: "metadata: {labels: {theirs: x}}",
		},
		"an empty map is not sent":          {old: "data: {}", wanted: "data: {}"},
		"what a failed revision added goes": {old: "data: {a: b}|data: {c: d}", wanted: "data: {e: f}", live: "data: {a: b, c: d}", want: "data: {e: f}"},
	})
}

func TestMergeOfPorts(t *testing.T) {
	const tcp, udp = "{name: a, port: 443}", "{name: b, port: 443, protocol: UDP}"
	const liveTCP = "{name: a, port: 443, protocol: TCP, targetPort: 443, nodePort: 30001}"
	checkMerges(t, resourceOf("v1", "Service"), "spec: {ports: [HERE]}", map[string]mergeCase{
		"UDP beside TCP":               {old: tcp, wanted: tcp + "," + udp, live: liveTCP, want: liveTCP + "," + udp},
		"UDP before TCP":               {old: tcp, wanted: udp + "," + tcp, live: liveTCP, want: udp + "," + liveTCP},
		"UDP goes and TCP stays":       {old: tcp + "," + udp, wanted: tcp, live: liveTCP + "," + udp, want: liveTCP},
		"a new number has no defaults": {old: tcp, wanted: "{name: a, port: 80}", live: liveTCP, want: "{name: a, port: 80}"},
		"renumbered by hand":           {old: tcp, wanted: tcp, live: "{name: a, port: 81}", want: tcp},
		"another's port stays":         {old: tcp, wanted: tcp, live: "{name: x, port: 9}," + liveTCP, want: "{name: x, port: 9}," + liveTCP},
	})
}

func TestMergeOfContainers(t *testing.T) {
	const theirs = `{"f:spec": {"f:containers": {'k:{"name":"c"}': {"f:securityContext": {"f:runAsGroup": {}}, "f:livenessProbe": {"f:timeoutSeconds": {}}}}}}`
	checkMerges(t, resourceOf("v1", "Pod"), "spec: {containers: [{name: c, HERE}]}", map[string]mergeCase{
		"one of two names goes": {
			old: "env: [{name: A, value: a}, {name: B}, {name: A, value: z}]", wanted: "env: [{name: A, value: a}, {name: B}]",
			live: "env: [{name: A, value: a}, {name: B}, {name: A, value: z}]", want: "env: [{name: A, value: a}, {name: B}]",
		},
		"a list goes but for another's item": {old: "env: [{name: A}]", live: "env: [{name: A}, {name: THEIRS}]", want: "env: [{name: THEIRS}]"},
		"a value set by hand gives way to valueFrom": {
			wanted: "env: [{name: A, valueFrom: {fieldRef: {fieldPath: x}}}]", live: "env: [{name: A, value: a}]", want: "env: [{name: A, valueFrom: {fieldRef: {fieldPath: x}}}]",
		},
		"a handler set by hand gives way": {
			old: "livenessProbe: {grpc: {port: 1}}", wanted: "livenessProbe: {grpc: {port: 1}}",
			live: "livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 10}", want: "livenessProbe: {grpc: {port: 1}, periodSeconds: 10}",
		},
		"a probe goes whole": {old: "livenessProbe: {grpc: {port: 1}}", live: "livenessProbe: {grpc: {port: 1}, timeoutSeconds: 9}", others: theirs},
		"a block keeps what another wrote, and no default": {
			old: "securityContext: {runAsUser: 1}", live: "securityContext: {runAsUser: 1, runAsGroup: 2, procMount: Default}", others: theirs, want: "securityContext: {runAsGroup: 2}",
		},
		"spellings and zeros are not sent": {
			old: "stdin: false", wanted: "stdin: false, resources: {limits: {cpu: 1000m}}", live: "resources: {limits: {cpu: '1'}}", want: "resources: {limits: {cpu: '1'}}",
		},
		"a false that means something is": {wanted: "securityContext: {privileged: false}", live: "securityContext: {}", want: "securityContext: {privileged: false}"},
		"arguments are the chart's":       {old: "args: [a]", wanted: "args: [a]", live: "args: [a, b]", want: "args: [a]"},
	})
	checkMerges(t, resourceOf("apps/v1", "StatefulSet"), "spec: {HERE}", map[string]mergeCase{
		"a strategy loses the old one's settings": {
			wanted: "updateStrategy: {type: OnDelete}", live: "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}", want: "updateStrategy: {type: OnDelete}",
		},
		"an item without its key is replaced": {
			old: "template: {spec: {imagePullSecrets: [{name: ''}]}}", wanted: "template: {spec: {imagePullSecrets: [{name: a}]}}",
			live: "template: {spec: {imagePullSecrets: [{}]}}", want: "template: {spec: {imagePullSecrets: [{name: a}]}}",
		},
		"an account goes in both spellings": {
			old: "template: {spec: {serviceAccountName: a}}", wanted: "template: {spec: {}}",
			live: "template: {spec: {serviceAccountName: a, serviceAccount: a}}", want: "template: {spec: {}}",
		},
	})
}

func TestMergeOfCustomResources(t *testing.T) {
	checkMerges(t, resourceOf("example.com/v1", "Widget"), "{HERE}", map[string]mergeCase{
		"a field in a named item stays": {
			old: "l: [{name: a, n: 1}]", wanted: "l: [{name: b}, {name: a, n: 2}]", live: "l: [{name: a, n: 1, id: x}]", want: "l: [{name: b}, {name: a, n: 2, id: x}]",
		},
		"a field in an edited item stays": {old: "l: [{p: a, n: 1}]", wanted: "l: [{p: a, n: 2}]", live: "l: [{p: a, n: 1, id: x}]", want: "l: [{p: a, n: 2, id: x}]"},
		"but not in another item":         {old: "l: [{p: a}]", wanted: "l: [{p: b}]", live: "l: [{p: a, id: x}]", want: "l: [{p: b}]"},
		"a field that the chart drops from an item goes": {
			old: "l: [{a: 1, b: 2}, {a: 1}]", wanted: "l: [{a: 1}]", live: "l: [{a: 1, b: 2}, {a: 1}]", want: "l: [{a: 1}]",
		},
		"a list without keys is the chart's": {old: "l: [{name: a}]", wanted: "l: [{name: a}]", live: "l: [{name: a}, {name: b}]", want: "l: [{name: a}]"},
		"a list with keys is shared": {
			old: "l: [{id: a}]", wanted: "l: [{id: c}]", live: "l: [{id: a}, {id: b}]", others: `{"f:l": {'k:{"id":"b"}': {}}}`, want: "l: [{id: b}, {id: c}]",
		},
		"a null is stored":           {old: "a: 1", wanted: "a: null, b: null", live: "a: 1", want: "a: null, b: null"},
		"a null leaves a value be":   {old: "a: null", wanted: "a: null", live: "a: filled", want: "a: filled"},
		"a status without its route": {old: "status: {s: a}", wanted: "status: {s: b}", live: "status: {s: a}", want: "status: {s: b}"},
	})
}
