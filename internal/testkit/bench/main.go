// Command bench times the real binary on a local control plane, beside the Helm CLI and, where they
// are installed, helmfile and helm-diff. It prints a Markdown table. Run it with `make bench`.
//
// All tools start from the same state, run no hooks and wait for nothing, and every result is checked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/OWNER/helmbot/internal/testkit"
)

type options struct {
	charts         string
	runs, peerRuns int
	// only is nil for the default scenarios.
	only       *regexp.Regexp
	keep, list bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Dying of a closed pipe would leave the control plane running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options) {
	flag.StringVar(&o.charts, "charts", "", "use the charts in this `folder` in place of generated ones")
	flag.IntVar(&o.runs, "runs", 3, "timed runs, of which the median is shown")
	flag.IntVar(&o.peerRuns, "peer-runs", -1, "timed runs of the other tools; 0 leaves them out, -1 follows -runs")
	flag.Func("only", "run the scenarios whose names match this `regexp`", func(text string) (err error) {
		o.only, err = regexp.Compile(text)
		return err
	})
	flag.BoolVar(&o.list, "list", false, "print the scenarios' names")
	flag.BoolVar(&o.keep, "keep", false, "set up the state with all releases changed, and wait for a signal")
	flag.Parse()
	if o.peerRuns < 0 {
		o.peerRuns = o.runs
	}
	return o
}

func (o options) skips(s scenario) bool {
	if o.only == nil {
		return s.optional
	}
	return !o.only.MatchString(s.name)
}

func run(ctx context.Context, o options) (err error) {
	r := &rig{}
	c := newCatalog(ctx, r, o.charts)
	switch {
	case o.list:
		list(c.scenarios(ctx))
		return nil
	case o.runs < 1:
		return errors.New("-runs must be at least 1")
	case !slices.ContainsFunc(c.scenarios(ctx), func(s scenario) bool { return !o.skips(s) }):
		return errors.New("-only matches no scenario; -list prints their names")
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	if err := r.start(testkit.StartAPIServer); err != nil {
		return err
	}
	if o.keep {
		return keep(ctx, c)
	}
	return compare(ctx, c, o)
}

func list(scenarios []scenario) {
	for _, s := range scenarios {
		if s.optional {
			s.title += " (only with -only)"
		}
		fmt.Printf("%-20s %s\n", s.name, s.title)
	}
}

// compare prints the table. A scenario that fails has no row, and does not stop the others.
func compare(ctx context.Context, c catalog, o options) (failures error) {
	var results []result
	start := time.Now()
	for _, s := range slices.DeleteFunc(c.scenarios(ctx), o.skips) {
		r, err := measure(ctx, s, o)
		if ctx.Err() != nil {
			failures = errors.Join(failures, fmt.Errorf("interrupted in %s", s.name))
			break
		}
		if err != nil {
			log.Printf("%s failed", s.name)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
			continue
		}
		results = append(results, r)
	}
	c.note("Medians of %d runs of helmbot and %d of the others, interleaved; %s in all.", o.runs, o.peerRuns, time.Since(start).Round(time.Second))
	for _, note := range c.notes {
		fmt.Println("-", note)
	}
	fmt.Println()
	writeTable(os.Stdout, results)
	return failures
}

func keep(ctx context.Context, c catalog) error {
	f, err := c.main()
	if err != nil {
		return err
	}
	if err := f.stage(ctx, len(f.releases)); err != nil {
		return err
	}
	fmt.Printf("cd %s\nexport KUBECONFIG=%s %s\n", f.dir, c.cluster.Kubeconfig, passwordEnv)
	c.delay.Store(int64(latency))
	fmt.Printf("# With %s added to each request: KUBECONFIG=%s\n", latency, c.proxy.Kubeconfig)
	log.Printf("%d releases are changed. Press Ctrl-C, or signal process %d, to clean up.", len(f.releases), os.Getpid())
	<-ctx.Done()
	return nil
}
