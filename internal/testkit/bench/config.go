package main

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// The write-only value.
const (
	passwordPath   = "auth.password"
	passwordSecret = "PASSWORD"
	password       = "a-password-for-the-benchmark"
	passwordEnv    = "HELMBOT_SECRET_" + passwordSecret + "=" + password
)

// defaultHistory is the default of all three tools.
const defaultHistory = 10

type helmbotConfig struct {
	Defaults struct {
		Wait bool `yaml:"wait"`
		// With no nodes, a hook's job would never end.
		DisableHooks bool `yaml:"disableHooks"`
		MaxHistory   int  `yaml:"maxHistory"`
	} `yaml:"defaults"`
	Releases []helmbotRelease `yaml:"releases"`
}

type helmbotRelease struct {
	Name       string            `yaml:"name"`
	Namespace  string            `yaml:"namespace"`
	Chart      string            `yaml:"chart"`
	Repository string            `yaml:"repository,omitempty"`
	Version    string            `yaml:"version,omitempty"`
	WriteOnly  map[string]string `yaml:"writeOnly,omitempty"`
}

type helmfileConfig struct {
	Defaults struct {
		CreateNamespace bool `yaml:"createNamespace"`
	} `yaml:"helmDefaults"`
	Releases []helmfileRelease `yaml:"releases"`
}

type helmfileRelease struct {
	Name      string          `yaml:"name"`
	Namespace string          `yaml:"namespace"`
	Chart     string          `yaml:"chart"`
	Set       []helmfileValue `yaml:"set,omitempty"`
}

type helmfileValue struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// configs returns helmbot.yaml and helmfile.yaml, with the first releases changed.
func (f *fleet) configs(changed int) (hub.Files, error) {
	var bot helmbotConfig
	var file helmfileConfig
	bot.Defaults.Wait, bot.Defaults.DisableHooks, bot.Defaults.MaxHistory = f.wait, true, defaultHistory
	if f.history > 1 {
		bot.Defaults.MaxHistory = f.history
	}
	for i, r := range f.releases {
		ours := helmbotRelease{Name: r.name, Namespace: r.namespace, Chart: r.path()}
		theirs := helmfileRelease{Name: r.name, Namespace: r.namespace, Chart: r.path()}
		if r.needsPassword {
			ours.WriteOnly = map[string]string{passwordPath: passwordSecret}
			theirs.Set = []helmfileValue{{passwordPath, password}}
		}
		if f.remote != nil {
			ours.Chart, ours.Repository, ours.Version = r.name, f.remote.URL, version(f.generationOf(i, changed))
		}
		bot.Releases, file.Releases = append(bot.Releases, ours), append(file.Releases, theirs)
	}
	botYAML, botErr := yaml.Marshal(bot)
	fileYAML, fileErr := yaml.Marshal(file)
	return hub.Files{"helmbot.yaml": string(botYAML), "helmfile.yaml": string(fileYAML)}, errors.Join(botErr, fileErr)
}

// helmArgs returns the arguments that give the Helm CLI the same release.
func (r release) helmArgs() []string {
	args := []string{r.name, r.path(), "--namespace", r.namespace}
	if r.needsPassword {
		args = append(args, "--set", passwordPath+"="+password)
	}
	return args
}
