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

// PostRenderer rewrites a rendered manifest and its hooks, and returns both in one text. Its errors can quote them.
type PostRenderer func(ctx context.Context, manifest, hooks string) (string, error)

// PostRenderer returns what runs a release's postRenderer and then its patches, with a digest of both
// that covers the files in the repository which the command line names. With neither, both are zero.
func (l *Loader) PostRenderer(r *config.Release) (run PostRenderer, sum string, err error) {
	var parts []string
	command, declared := l.cfg.PostRenderers[r.PostRenderer]
	if r.PostRenderer != "" {
		if !declared {
			return nil, "", fmt.Errorf("post-renderer %s is not declared on the default branch; merge its entry under postRenderers first", r.PostRenderer)
		}
		parts = append(parts, l.commandDigest(command))
	}
	if len(r.Patches) > 0 {
		parts = append(parts, patchesDigest(r.Patches))
	}
	if len(parts) == 0 {
		return nil, "", nil
	}
	return func(ctx context.Context, manifest, hooks string) (_ string, err error) {
		if r.PostRenderer != "" {
			if command.Hooks {
				manifest, hooks = manifest+hooks, ""
			}
			if manifest, err = l.runCommand(ctx, command, manifest); err != nil {
				return "", fmt.Errorf("post-renderer %s: %w", r.PostRenderer, err)
			}
		}
		if hooks != "" {
			manifest += "\n" + hooks
		}
		if len(r.Patches) == 0 {
			return manifest, nil
		}
		if manifest, err = patch(r.Patches, r.Namespace, manifest); err != nil {
			return "", fmt.Errorf("patches: %w", err)
		}
		return manifest, nil
	}, digest(parts...), nil
}

func (l *Loader) commandDigest(command config.PostRenderer) string {
	trusted := l.cfg.Trusted()
	parts := []string{command.Command, digest(command.Args...)}
	if command.Hooks {
		parts = append(parts, "hooks")
	}
	for _, name := range command.Files() {
		// Most words are not files. A script that is missing fails when it is run.
		data, _ := trusted.ReadFile(trusted.FromRoot(name), maxChartSize)
		parts = append(parts, sha256Hex(data))
	}
	return digest(parts...)
}

// runCommand runs a post-renderer in the directory of the config that declares it.
func (l *Loader) runCommand(ctx context.Context, command config.PostRenderer, manifest string) (_ string, err error) {
	l.commands.Lock()
	defer l.commands.Unlock()
	trusted := l.cfg.Trusted()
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
