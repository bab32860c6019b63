package charts

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
)

const (
	maxPostRendered   = 64 << 20
	postRenderTimeout = time.Minute
)

// PostRenderer rewrites a rendered manifest. Its errors can quote the manifest.
type PostRenderer func(ctx context.Context, manifest string) (string, error)

// PostRenderer returns what runs a release's postRenderer and then its patches, with a digest of both
// that covers the files in the repository which the command line names. With neither, both are zero.
func (l *Loader) PostRenderer(r *config.Release) (run PostRenderer, sum string, err error) {
	var steps []PostRenderer
	var parts []string
	if r.PostRenderer != "" {
		command, ok := l.cfg.PostRenderers[r.PostRenderer]
		if !ok {
			return nil, "", fmt.Errorf("post-renderer %s is not declared on the default branch; merge its entry under postRenderers first", r.PostRenderer)
		}
		steps, parts = append(steps, l.commandStep(r.PostRenderer, command)), append(parts, l.commandDigest(command))
	}
	if len(r.Patches) > 0 {
		kustomization, err := kustomizationFor(r.Patches)
		if err != nil {
			return nil, "", err
		}
		steps, parts = append(steps, patchStep(kustomization)), append(parts, patchesDigest(r.Patches))
	}
	if len(steps) == 0 {
		return nil, "", nil
	}
	return func(ctx context.Context, manifest string) (_ string, err error) {
		for _, step := range steps {
			if manifest, err = step(ctx, manifest); err != nil {
				return "", err
			}
		}
		return manifest, nil
	}, digest(parts...), nil
}

func (l *Loader) commandDigest(command config.PostRenderer) string {
	trusted := l.cfg.Trusted()
	parts := []string{command.Command, digest(command.Args...)}
	for _, name := range command.Files() {
		// Most words are not files. A script that is missing fails when it is run.
		data, _ := trusted.ReadFile(trusted.FromRoot(name), maxChartSize)
		parts = append(parts, sha256Hex(data))
	}
	return digest(parts...)
}

func (l *Loader) commandStep(name string, command config.PostRenderer) PostRenderer {
	return func(ctx context.Context, manifest string) (string, error) {
		l.commands.Lock()
		defer l.commands.Unlock()
		rewritten, err := runPostRenderer(ctx, l.cfg.Trusted(), command, manifest)
		if err != nil {
			return "", fmt.Errorf("post-renderer %s: %w", name, err)
		}
		return rewritten, nil
	}
}

// runPostRenderer runs the command in the directory of the config that declares it.
func runPostRenderer(ctx context.Context, trusted *config.Config, command config.PostRenderer, manifest string) (_ string, err error) {
	program := command.Command
	if strings.Contains(program, "/") && !path.IsAbs(program) {
		if program, err = trusted.Resolve(trusted.FromRoot(program)); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, postRenderTimeout, fmt.Errorf("not finished within %s", postRenderTimeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, program, command.Args...)
	cmd.Dir = filepath.Join(trusted.Root, filepath.Dir(filepath.FromSlash(trusted.Path)))
	cmd.Stdin = strings.NewReader(manifest)
	data, err := output(ctx, cmd, maxPostRendered)
	if err == nil && strings.TrimSpace(string(data)) == "" && strings.TrimSpace(manifest) != "" {
		err = errors.New("it printed nothing, which would delete every object; it must print the manifest")
	}
	return string(data), err
}
