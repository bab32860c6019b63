package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// job is the setting of one run of one tool.
type job struct {
	*fleet
	kubeconfig string
	// changed is the number of releases that differ from what is deployed.
	changed int
	// watchMemory costs a little time, so runs that bypass the proxy go without.
	watchMemory bool
}

// outcome is what one run of one tool did.
type outcome struct {
	elapsed time.Duration
	ended   time.Time
	// peak is the most resident memory, in bytes; 0 if it was not measured.
	peak int64
	// releases is how many the tool changed, would change or, if it only prints, printed.
	releases int
	stdout   string
}

// exec runs a program in the fleet's folder. Any exit code but 0 is an error.
func (j job) exec(ctx context.Context, program string, args ...string) (outcome, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = j.dir, &stdout, &stderr
	cmd.Env = slices.Concat(j.rig.env, []string{"KUBECONFIG=" + j.kubeconfig})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	exited, peak := make(chan struct{}), make(chan int64, 1)
	if j.watchMemory {
		go func() { peak <- watchPeak(cmd.Process.Pid, exited) }()
	} else {
		peak <- 0
	}
	err := cmd.Wait()
	ended := time.Now()
	close(exited)
	if err != nil {
		return outcome{}, fmt.Errorf("%s %s: %w\n%s%s",
			filepath.Base(program), strings.Join(args, " "), err, explain(stdout.String()), tail(stderr.String()))
	}
	return outcome{elapsed: ended.Sub(start), ended: ended, peak: <-peak, stdout: stdout.String()}, nil
}

func tail(text string) string { return text[max(0, len(text)-2000):] }

// watchPeak follows a process's high-water mark until it exits; it returns 0 without Linux's /proc.
// A child's rusage would not do: it starts from the peak of its parent.
func watchPeak(pid int, exited <-chan struct{}) (peak int64) {
	tick := time.NewTicker(4 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-exited:
			return peak
		case <-tick.C:
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int64
		if _, err := fmt.Sscan(rest, &kibibytes); err == nil {
			peak = max(peak, kibibytes<<10)
		}
	}
}

func fourAtATime(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
