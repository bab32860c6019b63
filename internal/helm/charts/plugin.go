package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/OWNER/helmbot/internal/config"
)

// runDownloader fetches an address through the installed Helm plugin that handles its scheme. Helm's own
// caller changes the process's environment and cannot be cancelled.
func (f *fetcher) runDownloader(ctx context.Context, l login, repository, address string, limit int64) ([]byte, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, withoutURL(err)
	}
	d, err := findDownloader(f.helm().PluginsDirectory, location.Scheme)
	if err != nil {
		return nil, err
	}
	if !f.defaultBranchNames(cmp.Or(repository, address)) {
		return nil, errors.New("a Helm plugin is a program, and a pull request may not choose what it is run on; " +
			"first merge an entry for this address under repositories")
	}
	if home, err := url.Parse(l.URL); err != nil || (origin(home) != origin(location) && !l.PassCredentials) {
		l = login{}
	}
	creds, err := f.credentials(l)
	if err != nil {
		return nil, err
	}
	args := d.command[1:]
	for _, name := range []string{l.CertFile, l.KeyFile, l.CAFile} {
		if trusted := f.cfg.Trusted(); name != "" && !l.fromHelm {
			if name, err = trusted.Resolve(trusted.FromRoot(name)); err != nil {
				return nil, err
			}
		}
		args = append(args, name)
	}
	env := f.helm().EnvVars()
	maps.Copy(env, map[string]string{
		"HELM_PLUGIN_NAME": d.plugin, "HELM_PLUGIN_DIR": d.dir, "HELM_PLUGIN_USERNAME": creds.username, "HELM_PLUGIN_PASSWORD": creds.password,
		"HELM_PLUGIN_PASS_CREDENTIALS_ALL": strconv.FormatBool(l.PassCredentials),
	})
	program := filepath.Join(d.dir, strings.TrimPrefix(os.Expand(d.command[0], func(name string) string { return env[name] }), d.dir))
	cmd := exec.CommandContext(ctx, program, append(args, address)...)
	cmd.Env = os.Environ()
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	data, err := output(ctx, cmd, limit)
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", d.plugin, err)
	}
	return data, nil
}

// A downloader is a plugin's command for one scheme. Its first word is a path from dir.
type downloader struct {
	plugin, dir string
	command     []string
}

// findDownloader reads the plugins of both Helm 3 and Helm 4, which share their directories.
// One that cannot be used matters only if no other has the scheme.
func findDownloader(directories, scheme string) (downloader, error) {
	faults := []error{fmt.Errorf("no installed Helm plugin downloads from %s://; add one with helm plugin install", scheme)}
	for _, directory := range filepath.SplitList(directories) {
		entries, _ := os.ReadDir(directory) // it exists only once a plugin is installed
		for _, entry := range entries {
			dir := filepath.Join(directory, entry.Name())
			data, err := os.ReadFile(filepath.Join(dir, "plugin.yaml"))
			if err != nil {
				continue
			}
			var p pluginFile
			var command []string
			if err = yaml.Unmarshal(data, &p); err == nil {
				command, err = p.commandFor(scheme)
			}
			if err != nil {
				faults = append(faults, fmt.Errorf("plugin %s cannot be used: %w", entry.Name(), err))
			} else if command != nil {
				return downloader{p.Name, dir, command}, nil
			}
		}
	}
	return downloader{}, errors.Join(faults...)
}

// pluginFile has what a plugin.yaml says about downloading.
type pluginFile struct {
	Name string
	// Downloaders is Helm 3's form. The rest is Helm 4's.
	Downloaders []struct {
		Command   string
		Protocols []string
	}
	Type, Runtime string
	Config        struct{ Protocols []string }
	RuntimeConfig struct {
		PlatformCommand  []platformCommand
		ProtocolCommands []struct {
			Protocols       []string
			PlatformCommand []platformCommand
		}
	}
}

type platformCommand struct {
	OS, Arch, Command string
	Args              []string
}

// commandFor returns nil if the plugin does not have the scheme.
func (p pluginFile) commandFor(scheme string) ([]string, error) {
	for _, d := range p.Downloaders {
		if slices.Contains(d.Protocols, scheme) {
			return strings.Split(d.Command, " "), nil
		}
	}
	if p.Type != "getter/v1" || !slices.Contains(p.Config.Protocols, scheme) {
		return nil, nil
	}
	if p.Runtime != "subprocess" {
		return nil, fmt.Errorf("its runtime is %s, and helmbot runs only subprocess plugins", p.Runtime)
	}
	commands := p.RuntimeConfig.PlatformCommand
	for _, c := range slices.Backward(p.RuntimeConfig.ProtocolCommands) {
		if slices.Contains(c.Protocols, scheme) {
			commands = c.PlatformCommand
		}
	}
	for _, platform := range []string{runtime.GOOS + "/" + runtime.GOARCH, runtime.GOOS + "/", "/"} {
		for _, c := range commands {
			if strings.EqualFold(c.OS+"/"+c.Arch, platform) {
				return append(strings.Split(c.Command, " "), c.Args...), nil
			}
		}
	}
	return nil, fmt.Errorf("it has no command for %s/%s", runtime.GOOS, runtime.GOARCH)
}

// defaultBranchNames reports whether a plugin may be given an address. Some plugins run what they fetch, or
// decrypt it, so in a pull request they get only addresses that the default branch's config has, or that
// lie under one of its repositories or of Helm's.
func (f *fetcher) defaultBranchNames(address string) bool {
	trusted := f.cfg.Trusted()
	if trusted == f.cfg {
		return true
	}
	// A query is no part of a place, and plugins read options from it.
	covers := func(base string) bool {
		return base == address || (contains(base, address) && !strings.ContainsAny(address, "?#"))
	}
	for _, repository := range trusted.Repositories {
		if covers(repository.URL) {
			return true
		}
	}
	logins, _ := f.logins() // The caller has met the error.
	return slices.ContainsFunc(logins, func(l login) bool { return l.fromHelm && covers(l.URL) }) ||
		slices.ContainsFunc(trusted.Releases, func(r *config.Release) bool { return r.Repository == address || r.Chart == address })
}
