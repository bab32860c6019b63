package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/OWNER/helmbot/internal/testkit"
)

// rig is the control plane, the proxy before it, and the programs to time.
type rig struct {
	dir         string
	cluster     *testkit.Cluster
	kubeVersion string

	proxy    *testkit.Proxy
	requests atomic.Int64
	// delay is the time.Duration that the proxy adds to each request.
	delay atomic.Int64

	helmbot, helm string
	// helmfile is empty unless it and helm-diff, which it needs, are both installed.
	helmfile    string
	hasHelmDiff bool
	// env has none of the caller's settings that could aim a tool at another cluster.
	env []string

	// notes describe the run, above its table.
	notes    []string
	cleanups []func() error
}

// start sets the rig up. The caller must call stop, also after an error.
func (r *rig) start(startCluster func(...string) (*testkit.Cluster, error)) (err error) {
	if r.dir, err = os.MkdirTemp("", "helmbot-bench-"); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() error { return os.RemoveAll(r.dir) })
	if err := r.findPrograms(); err != nil {
		return err
	}
	if r.cluster, err = startCluster(); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.cluster.Stop)
	server, err := r.cluster.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	r.kubeVersion = server.GitVersion
	r.note("Kubernetes %s on loopback; %s/%s, %d CPUs.", r.kubeVersion, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	r.proxy, err = r.cluster.NewProxy(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		r.requests.Add(1)
		time.Sleep(time.Duration(r.delay.Load()))
		next.ServeHTTP(w, request)
	})
	if err == nil {
		r.closeAtStop(r.proxy)
	}
	return err
}

func (r *rig) closeAtStop(server interface{ Close() }) {
	r.cleanups = append(r.cleanups, func() error { server.Close(); return nil })
}

func (r *rig) stop() (err error) {
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, r.cleanups[i]())
	}
	return err
}

func (r *rig) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *rig) findPrograms() (err error) {
	if r.helmbot, err = testkit.Binary(); err != nil {
		return err
	}
	if r.helm, err = exec.LookPath(cmp.Or(os.Getenv("HELM3"), "helm")); err != nil {
		return err
	}
	r.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(r.dir, "home"), "TMPDIR=" + r.dir,
		"HELM_PLUGINS=" + ask(r.helm, "env", "HELM_PLUGINS"), "HELMFILE_UPGRADE_NOTICE_DISABLED=true", passwordEnv,
	}
	diffVersion, helmfileVersion := ask(r.helm, "diff", "version"), ""
	r.hasHelmDiff = diffVersion != ""
	if path, err := exec.LookPath("helmfile"); err == nil && r.hasHelmDiff {
		r.helmfile, helmfileVersion = path, strings.TrimPrefix(ask(path, "--version"), "helmfile version ")
	}
	r.note("Helm %s; helm-diff %s; helmfile %s.", ask(r.helm, "version", "--short"),
		cmp.Or(diffVersion, "is not installed"), cmp.Or(helmfileVersion, "is not used (it must be on PATH, with helm-diff)"))
	return nil
}

// ask returns what a command prints; nothing if it fails.
func ask(program string, args ...string) string {
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
