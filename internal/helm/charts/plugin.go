package charts

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/plugin"
)

// runDownloader fetches an address through the installed Helm plugin that handles its scheme. Helm's own
// caller changes the process's environment and cannot be cancelled.
func (f *fetcher) runDownloader(ctx context.Context, l login, address string, limit int64) ([]byte, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, withoutURL(err)
	}
	p, command, err := f.downloader(location.Scheme)
	if err != nil {
		return nil, err
	}
	if home, err := url.Parse(l.URL); err != nil || origin(home) != origin(location) && !l.PassCredentials {
		l = login{}
	}
	creds, err := f.credentials(l)
	if err != nil {
		return nil, err
	}
	args := command[1:]
	for _, name := range []string{l.CertFile, l.KeyFile, l.CAFile} {
		if trusted := f.cfg.Trusted(); name != "" && !l.fromHelm {
			if name, err = trusted.Resolve(trusted.FromRoot(name)); err != nil {
				return nil, err
			}
		}
		args = append(args, name)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(p.Dir, command[0]), append(args, address)...)
	cmd.Env = append(os.Environ(), "HELM_PLUGIN_NAME="+p.Metadata.Name, "HELM_PLUGIN_DIR="+p.Dir,
		"HELM_PLUGIN_USERNAME="+creds.username, "HELM_PLUGIN_PASSWORD="+creds.password,
		"HELM_PLUGIN_PASS_CREDENTIALS_ALL="+strconv.FormatBool(l.PassCredentials))
	for name, value := range f.helm().EnvVars() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	data, err := output(ctx, cmd, limit)
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", p.Metadata.Name, err)
	}
	return data, nil
}

func (f *fetcher) downloader(scheme string) (*plugin.Plugin, []string, error) {
	plugins, err := plugin.FindPlugins(f.helm().PluginsDirectory)
	if err != nil {
		return nil, nil, fmt.Errorf("read Helm's plugins: %w", err)
	}
	for _, p := range plugins {
		for _, downloader := range p.Metadata.Downloaders {
			if slices.Contains(downloader.Protocols, scheme) {
				return p, strings.Split(downloader.Command, " "), nil
			}
		}
	}
	return nil, nil, fmt.Errorf("no installed Helm plugin downloads from %s://; add one with helm plugin install", scheme)
}
