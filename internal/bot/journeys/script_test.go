package journeys

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// TestJourneys runs the scripts. Beside what people do (see people_test.go), they can use:
//
//	job [-event=NAME] [INPUT=VALUE | VARIABLE=VALUE]...   run the bot on the latest or a kept event; prints the log
//	job -by=LOGIN ...                                     the same, as a re-run by that person
//	keep NAME                                             remember the latest event
//	as-target                                             deliver the latest event as pull_request_target
//	during N REQUEST ACTION...                            do ACTION before the next job's Nth such request
//	outage REQUEST                                        fail every request of the next job from that one on
//	comment PR MARKER                                     print the latest comment whose marker line matches
//	comments PR COUNT                                     check how many comments the bot has written
//	show summary|outputs|issues|deployments|reactions     print those
//	statuses BRANCH                                       print the current statuses of the branch's tip
//	live [NAMESPACE/]RELEASE REVISIONS MESSAGE | none     check what is deployed
//	tamper RELEASE MESSAGE                                edit the release's ConfigMap by hand
func TestJourneys(t *testing.T) {
	t.Parallel()
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"job": func(ts *testscript.TestScript, neg bool, args []string) { scriptOf(ts).runJob(neg, args) },
	}
	add := func(name string, do func(*script, []string)) {
		commands[name] = func(ts *testscript.TestScript, neg bool, args []string) {
			if neg {
				ts.Fatalf("%s cannot be negated", name)
			}
			do(scriptOf(ts), args)
		}
	}
	for name := range actions() {
		add(name, func(s *script, args []string) { s.ts.Check(s.act(name, args)) })
	}
	for name, do := range map[string]func(*script, []string){
		"keep": (*script).keep, "during": (*script).during, "outage": (*script).outage, "tamper": (*script).tamper,
		"comment": (*script).comment, "comments": (*script).comments, "show": (*script).show,
		"statuses": (*script).statuses, "live": (*script).live, "as-target": (*script).asTarget,
	} {
		add(name, do)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts", Cmds: commands, UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error { return setUp(t, env) },
	})
}

// script is the state of one journey.
type script struct {
	*world
	ts      *testscript.TestScript
	outcome hub.Outcome
	// runs counts the jobs of each event and settings, to tell a re-run.
	runs map[string]int

	mu     sync.Mutex
	events map[string]hub.Event
	raced  error
}

func setUp(t *testing.T, env *testscript.Env) error {
	name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
	w, err := startWorld(filepath.Join(env.WorkDir, ".hub"), name)
	if err != nil {
		return err
	}
	env.Defer(func() { assert.NoError(t, w.finish(), name) })
	env.Values["script"] = &script{world: w, events: map[string]hub.Event{}, runs: map[string]int{}}
	env.Vars = append(env.Vars, "NS="+name, "KUBECONFIG="+cluster.Kubeconfig, "HELM="+os.Getenv("HELM3"), "HOME="+env.WorkDir,
		"TOKEN="+w.Token(hub.ActionsLogin, hub.AllPermissions()))
	return nil
}

func scriptOf(ts *testscript.TestScript) *script {
	s, _ := ts.Value("script").(*script)
	s.ts = ts
	return s
}

func (s *script) print(format string, args ...any) {
	fmt.Fprint(s.ts.Stdout(), s.steady(fmt.Sprintf(format, args...)))
}

func (s *script) runJob(neg bool, args []string) {
	job := hub.Job{Event: s.events[""], Inputs: map[string]string{}}
	var settings string
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); {
		case name == "-event":
			job.Event = s.events[value]
			continue
		case name == "-by":
			job.RerunBy = value
			continue
		case name == strings.ToUpper(name):
			job.Env = append(job.Env, arg)
		default:
			job.Inputs[name] = value
		}
		settings += arg
	}
	if job.Event.Name == "issue_comment" {
		job.Retries = s.runs[job.Event.Payload+settings]
		s.runs[job.Event.Payload+settings]++
	}
	var err error
	s.outcome, err = s.job(context.Background(), job)
	s.Intercept(nil)
	s.ts.Check(err)
	s.print("%s", s.outcome.Log)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ts.Check(s.raced)
	if s.outcome.Failed != neg {
		s.ts.Fatalf("job failed: %t", s.outcome.Failed)
	}
}

func (s *script) keep(args []string) { s.events[args[0]] = s.events[""] }

func (s *script) asTarget([]string) { s.events[""] = s.events[""].AsTarget() }

func (s *script) during(args []string) {
	var seen atomic.Int64
	pattern := regexp.MustCompile(args[1])
	s.Intercept(func(r *http.Request) hub.Fault {
		if pattern.MatchString(r.Method+" "+r.URL.Path) && seen.Add(1) == int64(number(args[0])) {
			err := s.act(args[2], args[3:])
			s.mu.Lock()
			defer s.mu.Unlock()
			s.raced = err
		}
		return ""
	})
}

func (s *script) outage(args []string) {
	var down atomic.Bool
	pattern := regexp.MustCompile(args[0])
	s.Intercept(func(r *http.Request) hub.Fault {
		if down.Load() || pattern.MatchString(r.Method+" "+r.URL.Path) {
			down.Store(true)
			return hub.BadGateway
		}
		return ""
	})
}

// digests are the engine's business; the journeys check what they do, not what they are.
var digests = regexp.MustCompile(`"(id|inputs|render)":"[0-9a-f]+"`)

func (s *script) comment(args []string) {
	found := s.written(number(args[0]), args[1])
	if len(found) == 0 {
		s.ts.Fatalf("there is no such comment")
	}
	s.print("%s", digests.ReplaceAllString(found[len(found)-1].Body, `"$1":"…"`))
}

func (s *script) comments(args []string) {
	if got := len(s.written(number(args[0]), "")); got != number(args[1]) {
		s.ts.Fatalf("the bot has written %d comments", got)
	}
}

func (s *script) show(args []string) {
	s.print("")
	switch state := s.State(); args[0] {
	case "summary":
		s.print("%s", s.outcome.Summary)
	case "outputs":
		s.print("%s", s.outcome.Outputs)
	case "issues":
		for _, issue := range state.Issues {
			s.print("#%d %s (closed: %t)\n%s", issue.Number, issue.Title, issue.Closed, issue.Body)
		}
	case "deployments":
		for _, d := range state.Deployments {
			s.print("%.7s to %s:", d.Commit, d.Environment)
			for _, status := range d.Statuses {
				s.print(" %s", status.State)
			}
			s.print("\n")
		}
	case "reactions":
		for _, r := range state.Reactions {
			s.print("%s on %d\n", r.Content, r.Comment)
		}
	default:
		s.ts.Fatalf("cannot show %s", args[0])
	}
}

func (s *script) statuses(args []string) {
	s.print("")
	tip, current := s.Tip(args[0]), map[string]hub.Status{}
	for _, status := range s.State().Statuses {
		if status.Commit == tip {
			current[status.Context] = status
		}
	}
	for _, name := range slices.Sorted(maps.Keys(current)) {
		s.print("%s %s: %s\n", name, current[name].State, current[name].Description)
	}
}

func (s *script) live(args []string) {
	namespace, release, qualified := strings.Cut(args[0], "/")
	if !qualified {
		namespace, release = s.name, args[0]
	}
	got, err := live(context.Background(), namespace, release)
	s.ts.Check(err)
	if want := strings.Join(args[1:], " "); got != want {
		s.ts.Fatalf("%s is %q, not %q", release, got, want)
	}
}

func (s *script) tamper(args []string) {
	patch := fmt.Appendf(nil, `{"data": {"message": %q}}`, args[1])
	_, err := cluster.Client.CoreV1().ConfigMaps(s.name).Patch(context.Background(), args[0], types.MergePatchType, patch, metav1.PatchOptions{})
	s.ts.Check(err)
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
