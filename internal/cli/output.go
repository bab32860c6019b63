package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/report"
	"github.com/OWNER/helmbot/internal/result"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" //nolint:gosec // a descriptor fits an int
}

func useColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

// print writes a plan or a result to standard output, and returns errReported if it has errors.
func (a *app) print(p *result.Plan) error {
	return a.printAs(p, func(w io.Writer, p *result.Plan) error { return report.Text(w, p, useColor(w)) }, report.Markdown)
}

func (a *app) printAs(p *result.Plan, text, markdown func(io.Writer, *result.Plan) error) error {
	write := map[string]func(io.Writer, *result.Plan) error{"text": text, "markdown": markdown, "json": report.JSON}[a.flags.output]
	if err := write(a.stdout, p); err != nil {
		return err
	}
	if p.Failed() {
		return errReported
	}
	return nil
}

func (a *app) progress() func(config.Key, string) {
	var mu sync.Mutex
	return func(key config.Key, message string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(a.stderr, report.Line(nameOf(key)+": "+message))
	}
}

func nameOf(key config.Key) string {
	if key.Cluster == config.DefaultCluster {
		return key.Namespace + "/" + key.Name
	}
	return key.String()
}

// meanwhile shows a line on a terminal until the function that it returns is called.
func (a *app) meanwhile(line string) (erase func()) {
	if !isTerminal(a.stderr) {
		return func() {}
	}
	fmt.Fprint(a.stderr, line)
	return func() { fmt.Fprint(a.stderr, "\r\x1b[K") }
}

// plainLines writes text from a container with its control characters made harmless.
type plainLines struct{ to io.Writer }

func (p plainLines) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		if _, err := fmt.Fprintln(p.to, report.Line(strings.TrimSuffix(line, "\n"))); err != nil {
			return 0, err
		}
	}
	return len(text), nil
}
