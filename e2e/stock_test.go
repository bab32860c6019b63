package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
)

// These tests take helmbot and stock Helm through the same history, and compare after each step what was
// written and in which order, which pods ran, what is left, and what the records say.
// The names of hooks begin with "hook".

// journal lists the changes that pass a proxy, as "create configmaps/app".
type journal struct {
	mu      sync.Mutex
	entries []string
	// versions has the resource version of each object that exists, to tell the writes that change nothing.
	versions map[string]string
}

var journalled = regexp.MustCompile(`/namespaces/[^/]+/(configmaps|pods|jobs|deployments|services|serviceaccounts)\b`)

func (j *journal) serve(w http.ResponseWriter, req *http.Request, next http.Handler) {
	resource := journalled.FindStringSubmatch(req.URL.Path)
	if resource == nil || !testkit.IsWrite(req) {
		next.ServeHTTP(w, req)
		return
	}
	req.Header.Del("Accept-Encoding")
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, req)
	if answer.Code < http.StatusMultipleChoices {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(answer.Body.Bytes(), &object) // a delete may answer with a status
		if req.Method != http.MethodPost {
			object.Name = path.Base(req.URL.Path)
		}
		j.note(req.Method, resource[1]+"/"+object.Name, object.ResourceVersion)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (j *journal) note(method, object, version string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	before, exists := j.versions[object]
	j.versions[object] = version
	switch {
	case method == http.MethodDelete:
		delete(j.versions, object)
		if exists {
			j.entries = append(j.entries, "delete "+object)
		}
	case method == http.MethodPost:
		j.entries = append(j.entries, "create "+object)
	case version != before:
		j.entries = append(j.entries, "update "+object)
	}
}

// take returns the entries since the last call. Neighbours whose order means nothing are sorted:
// deletions, and writes to objects of one kind that are no hooks.
func (j *journal) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	group := func(entry string) string {
		verb, object, _ := strings.Cut(entry, " ")
		hook := strings.Contains(object, "/hook")
		switch {
		case verb == "delete":
			return fmt.Sprint(verb, hook)
		case hook:
			return entry
		}
		return path.Dir(object)
	}
	entries, start := j.entries, 0
	for i := range len(entries) + 1 {
		if i == len(entries) || group(entries[i]) != group(entries[start]) {
			slices.Sort(entries[start:i])
			start = i
		}
	}
	j.entries = nil
	return entries
}

// side is one tool's namespace.
type side struct {
	*repo
	journal *journal
}

// aftermath is all that is compared after a step.
type aftermath struct {
	Succeeded                 bool
	Writes, Pods, Objects     []string
	History, HooksOfTheLatest []string
}

func (s side) aftermath(out output) aftermath {
	a := aftermath{Succeeded: out.code == 0, Writes: s.journal.take(), History: s.history("app")}
	for _, run := range cluster.Node.Runs(s.ns) {
		if strings.HasPrefix(run.Workload, "hook") {
			a.Pods = append(a.Pods, run.Workload)
		}
	}
	for _, kind := range []string{"ConfigMap", "Pod", "Job", "Deployment", "Service", "ServiceAccount"} {
		list, err := s.resource(kind).List(s.t.Context(), metav1.ListOptions{})
		require.NoError(s.t, err)
		for _, item := range list.Items {
			if item.GetDeletionTimestamp() == nil && item.GetGenerateName() == "" && item.GetName() != "default" {
				a.Objects = append(a.Objects, fmt.Sprint(kind, "/", item.GetName(), " ", item.Object["data"]))
			}
		}
	}
	// An uninstall that fails leaves Helm's record with the hooks' states as they last happened to be written.
	if len(a.History) == 0 || strings.HasSuffix(a.History[len(a.History)-1], "uninstalling") {
		return a
	}
	var latest struct {
		Hooks []struct {
			Name    string
			LastRun struct{ Phase string } `json:"last_run"`
		}
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.helm("HELM3", "status", "app", "-o", "json")), &latest))
	for _, hook := range latest.Hooks {
		a.HooksOfTheLatest = append(a.HooksOfTheLatest, hook.Name+" "+hook.LastRun.Phase)
	}
	return a
}

// twins are helmbot's release and stock Helm's.
type twins struct{ ours, theirs side }

func newTwins(t *testing.T) twins {
	t.Parallel()
	newSide := func() side {
		j := &journal{versions: map[string]string{}}
		proxied, _ := extraRepo(t).through(j.serve)
		return side{proxied, j}
	}
	return twins{newSide(), newSide()}
}

// both runs a command of each tool, and returns the aftermath, which must be the same.
func (w twins) both(helmbot, helm string) aftermath {
	t := w.ours.t
	t.Helper()
	stock := w.theirs.command(os.Getenv("HELM3"), strings.Fields(helm+" --namespace $NS")...)
	require.NoError(t, stock.Start())
	ours := w.ours.run(strings.Fields(helmbot)...)
	theirs := w.theirs.finish(stock, stock.Wait())
	want := w.theirs.aftermath(theirs)
	require.Equal(t, want, w.ours.aftermath(ours), "helm %s:\n%s\nhelmbot %s:\n%s", helm, theirs, helmbot, ours)
	return want
}

// option is one setting, as each tool spells it.
type option struct{ key, flag string }

var (
	atomically    = option{"atomic: true", "--atomic"}
	waiting       = option{"wait: true, waitForJobs: true", "--wait --wait-for-jobs"}
	briefly       = option{"timeout: 4s", "--timeout 4s"}
	cleaningUp    = option{"cleanupOnFail: true", "--cleanup-on-fail"}
	withoutHooks  = option{"disableHooks: true", "--no-hooks"}
	shortHistory  = option{"maxHistory: 2", "--history-max 2"}
	stateIsAbsent = option{"state: absent", ""}
)

func (w twins) configure(options []option) (flags string) {
	release := "app"
	for _, o := range options {
		release += ", " + o.key
		flags += " " + o.flag
	}
	w.ours.config(release)
	return flags
}

func (w twins) deploy(documents []string, options ...option) aftermath {
	w.ours.t.Helper()
	w.ours.chart("app", slices.Clone(documents)...)
	w.theirs.chart("app", slices.Clone(documents)...)
	return w.both("apply --yes", "upgrade --install app ./app --skip-schema-validation --disable-openapi-validation"+w.configure(options))
}

func (w twins) rollback(revision int) aftermath {
	w.ours.t.Helper()
	w.configure(nil)
	return w.both(fmt.Sprint("rollback app ", revision), fmt.Sprint("rollback app ", revision))
}

func (w twins) uninstall(options ...option) aftermath {
	w.ours.t.Helper()
	return w.both("apply --yes", "uninstall app"+w.configure(append(options, stateIsAbsent)))
}

// stockHook returns a hook of a kind. A ConfigMap has the image as its data.
func stockHook(kind, name, events string, weight int, policy, image string) string {
	annotations := fmt.Sprintf(`helm.sh/hook: %q, helm.sh/hook-weight: "%d"`, events, weight)
	if policy != "" {
		annotations += fmt.Sprintf(", helm.sh/hook-delete-policy: %q", policy)
	}
	switch kind {
	case "Job":
		return job(name, annotations, image)
	case "Pod":
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + ", annotations: {" + annotations + "}}\n" +
			"spec: {restartPolicy: Never, containers: [{name: c, image: '" + image + "'}]}"
	}
	return hookMap(name, annotations, "image: '"+image+"'")
}

const everyEvent = "pre-install,post-install,pre-upgrade,post-upgrade,pre-rollback,post-rollback,pre-delete,post-delete"

// version returns a chart with an object that each version changes, one that only it has, and more documents.
func version(n int, more ...string) []string {
	return inPlace(n, n, more...)
}

// inPlace is a version with the objects of an earlier one. It is for an upgrade that fails before it
// writes them, after which Helm can neither roll back nor uninstall an object that only one of the two has.
func inPlace(n, earlier int, more ...string) []string {
	return append(more, configMap("app", fmt.Sprint("version: v", n)), configMap(fmt.Sprint("only-", earlier), ""))
}

func TestHooksRunInTheOrderOfStockHelm(t *testing.T) {
	w := newTwins(t)
	hooks := func() []string {
		return []string{
			stockHook("ConfigMap", "hook-ten", everyEvent, 10, "", "i"),
			stockHook("Job", "hook-nine", "pre-install,post-upgrade,pre-delete", 9, "hook-succeeded", "i"),
			stockHook("Pod", "hook-b", everyEvent, 0, "before-hook-creation", "i"),
			stockHook("Pod", "hook-same", "pre-install", 0, "", "i"),
			stockHook("ConfigMap", "hook-same", "pre-install", 0, "", "i"),
			stockHook("ConfigMap", "hook-z", everyEvent, -1, "before-hook-creation,hook-succeeded", "i"),
			stockHook("Pod", "hook-test", "test", 0, "", "i"),
			"apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {ports: [{port: 80}]}",
			"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: app}",
			configMap("kept, annotations: {helm.sh/resource-policy: keep}", ""),
		}
	}
	installed := w.deploy(version(1, hooks()...))
	assert.Equal(t, []string{"create configmaps/hook-z", "create pods/hook-b", "create configmaps/hook-same", "create pods/hook-same",
		"create jobs/hook-nine", "create configmaps/hook-ten"}, installed.Writes[:6])
	assert.Equal(t, []string{"hook-b", "hook-same", "hook-nine", "hook-b"}, installed.Pods)
	w.deploy(version(2, hooks()...))
	assert.Equal(t, []string{"1 superseded", "2 superseded", "3 deployed"}, w.rollback(1).History)
	assert.Contains(t, w.uninstall().Objects, "ConfigMap/kept <nil>")
}

func TestFailedHooksEndAsWithStockHelm(t *testing.T) {
	for i, c := range []struct {
		event, policy string
		options       []option
		history       []string
	}{
		{"pre-install", "", nil, []string{"1 failed"}},
		{"post-install", "hook-failed", nil, []string{"1 failed"}},
		{"pre-install", "hook-succeeded", []option{atomically}, nil},
		{"post-install", "", []option{atomically}, nil},
		{"pre-upgrade", "hook-succeeded", nil, []string{"1 deployed", "2 failed"}},
		{"post-upgrade", "hook-failed", nil, []string{"1 deployed", "2 failed"}},
		{"post-upgrade", "", []option{cleaningUp}, []string{"1 deployed", "2 failed"}},
		{"pre-upgrade", "hook-failed", []option{atomically}, []string{"1 superseded", "2 failed", "3 deployed"}},
		{"post-upgrade", "", []option{atomically}, []string{"1 superseded", "2 failed", "3 deployed"}},
		{"pre-upgrade", "", []option{withoutHooks}, []string{"1 superseded", "2 deployed"}},
		{"pre-delete", "", nil, []string{"1 uninstalling"}},
		{"pre-delete", "", []option{withoutHooks}, nil},
	} {
		t.Run(fmt.Sprint(c.event, " ", c.policy, c.options), func(t *testing.T) {
			w := newTwins(t)
			hooks := func(image string) []string {
				return []string{
					stockHook("ConfigMap", "hook-before", everyEvent, 1, "hook-succeeded", "i"),
					stockHook("ConfigMap", "hook-stays", everyEvent, 2, "before-hook-creation,hook-failed", "i"),
					stockHook([]string{"Pod", "Job"}[i%2], "hook-fails", c.event, 3, c.policy, image),
					stockHook("ConfigMap", "hook-after", everyEvent, 4, "", "i"),
				}
			}
			var last aftermath
			switch {
			case strings.HasSuffix(c.event, "install"):
				last = w.deploy(version(1, hooks("crash")...), c.options...)
			case c.event == "pre-upgrade":
				w.deploy(version(1, hooks("i")...))
				last = w.deploy(inPlace(2, 1, hooks("crash")...), c.options...)
			case c.event == "post-upgrade":
				w.deploy(version(1, hooks("i")...))
				last = w.deploy(version(2, hooks("crash")...), c.options...)
			default:
				w.deploy(version(1, hooks("crash")...))
				last = w.uninstall(c.options...)
			}
			assert.Equal(t, c.history, last.History)
			assert.Equal(t, slices.Contains(c.options, withoutHooks), last.Succeeded)
		})
	}
}

func TestWaitsEndAsWithStockHelm(t *testing.T) {
	stuck := deployment("stuck", "replicas: 2", "image: missing")
	for name, c := range map[string]struct {
		workload string
		options  []option
		history  []string
	}{
		"ready":     {deployment("web", "replicas: 2", "image: runs-300ms"), []option{waiting}, []string{"1 superseded", "2 deployed"}},
		"job fails": {job("load", "", "crash"), []option{waiting, briefly}, []string{"1 deployed", "2 failed"}},
		"clean up":  {stuck, []option{waiting, briefly, cleaningUp}, []string{"1 deployed", "2 failed"}},
		"atomic":    {stuck, []option{atomically, briefly}, []string{"1 superseded", "2 failed", "3 deployed"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTwins(t)
			after := stockHook("ConfigMap", "hook", "post-upgrade,post-rollback", 0, "", "i")
			w.deploy(version(1, after))
			assert.Equal(t, c.history, w.deploy(version(2, after, c.workload), c.options...).History)
		})
	}
}

func TestHistoryIsPrunedAsByStockHelm(t *testing.T) {
	w := newTwins(t)
	for n := 1; n <= 3; n++ {
		w.deploy(version(n), shortHistory)
	}
	failed := w.deploy(inPlace(4, 3, stockHook("Pod", "hook", "pre-upgrade", 0, "", "crash")), shortHistory)
	assert.Equal(t, []string{"3 deployed", "4 failed"}, failed.History)
}

// generatedHooks returns hooks for a version. One that is not replaced before it runs has a name of its own.
func generatedHooks(random *rand.Rand, n int) (hooks []string) {
	events := strings.Split(everyEvent, ",")
	for i := range 2 + random.IntN(4) {
		policy := []string{"", "before-hook-creation", "before-hook-creation,hook-failed", "hook-succeeded", "hook-succeeded,hook-failed"}[random.IntN(5)]
		name := fmt.Sprint("hook-", i)
		if strings.HasPrefix(policy, "hook-") {
			name += fmt.Sprint("-", n)
		}
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		kind := []string{"ConfigMap", "Pod"}[random.IntN(2)]
		hooks = append(hooks, stockHook(kind, name, strings.Join(events[:1+random.IntN(5)], ","), random.IntN(3)-1, policy, fmt.Sprint("i:", n)))
	}
	return hooks
}

// The histories avoid the two cases in which helmbot means to differ: it runs the install hooks when it
// retries a failed install, and it removes what a failed revision added.
func TestHistoriesEndAsWithStockHelm(t *testing.T) {
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newTwins(t)
			random := rand.New(rand.NewPCG(seed, 6))
			last := w.deploy(version(1, generatedHooks(random, 1)...))
			deployed := 1
			for n := 2; n <= 5; n++ {
				hooks := generatedHooks(random, n)
				fails := func(event string) []string {
					return append(hooks, stockHook("Pod", fmt.Sprint("hook-fails-", n), event, random.IntN(3)-1, []string{"", "hook-failed"}[random.IntN(2)], "crash"))
				}
				switch step := random.IntN(4); {
				case step == 0:
					last = w.deploy(inPlace(n, deployed, fails("pre-upgrade")...))
				case step == 1 && last.Succeeded:
					last = w.deploy(version(n, fails("post-upgrade")...), atomically)
				case step == 2 && last.Succeeded && len(last.History) > 1:
					last, deployed = w.rollback(1), 1
				default:
					last, deployed = w.deploy(version(n, hooks...)), n
				}
			}
			assert.Empty(t, w.uninstall().History)
		})
	}
}
