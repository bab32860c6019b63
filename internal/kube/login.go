package kube

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/OWNER/helmbot/internal/config"
)

// EmptyKubeconfig stands for a kubeconfig that a workflow passed, and that arrived empty. It loads nothing:
// falling back would use whatever credentials a self-hosted runner has of its own.
const EmptyKubeconfig = "\x00empty"

// loadConfig returns the address and the credentials of one of the config's clusters.
func loadConfig(kubeconfig string, settings config.Cluster) (*rest.Config, error) {
	if settings.Server == "" {
		return fromKubeconfig(kubeconfig, settings.Context)
	}
	issuer := issuerOfJob()
	if issuer.url != "" {
		return issuer.login(settings)
	}
	if issuer.inActions && (kubeconfig == "" || kubeconfig == EmptyKubeconfig) {
		return nil, errors.New("it logs in with oidc, and this job may not ask for a token; give the job the permission id-token: write")
	}
	// Outside a workflow, a person has credentials of their own for the same server.
	context, err := contextFor(kubeconfig, settings.Server)
	if err != nil {
		return nil, err
	}
	return fromKubeconfig(kubeconfig, context)
}

func kubeconfigLoader(kubeconfig, context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if paths := filepath.SplitList(kubeconfig); len(paths) == 1 {
		rules.ExplicitPath = paths[0]
	} else if len(paths) > 1 {
		rules.Precedence = paths
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
}

func fromKubeconfig(kubeconfig, context string) (*rest.Config, error) {
	if kubeconfig == EmptyKubeconfig {
		return nil, errors.New("the action's input kubeconfig is empty; check the secret's name, and that it is stored in " +
			"this job's environment (a private repository on GitHub Free has none)")
	}
	loader := kubeconfigLoader(kubeconfig, context)
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	// Left to client-go, an empty kubeconfig would fall back to the cluster that the runner is in.
	if _, ok := raw.Contexts[context]; context != "" && !ok {
		return nil, fmt.Errorf("the kubeconfig has no context %q", context)
	}
	cfg, err := loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && issuerOfJob().inActions:
		return nil, errors.New("no kubeconfig with a current context: set the action's input kubeconfig, or log in to the cluster in an earlier step")
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no kubeconfig with a current context: set KUBECONFIG or pass --kubeconfig")
	case err != nil:
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	return cfg, nil
}

// contextFor returns the kubeconfig's context for a server: the current one if that fits, or else the only one.
func contextFor(kubeconfig, server string) (string, error) {
	raw, err := kubeconfigLoader(kubeconfig, "").RawConfig()
	if err != nil {
		return "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	fitting := slices.DeleteFunc(slices.Sorted(maps.Keys(raw.Contexts)), func(name string) bool {
		cluster := raw.Clusters[raw.Contexts[name].Cluster]
		return cluster == nil || canonicalAddress(cluster.Server) != canonicalAddress(server)
	})
	switch {
	case slices.Contains(fitting, raw.CurrentContext):
		return raw.CurrentContext, nil
	case len(fitting) == 0:
		return "", fmt.Errorf("oidc works only in a GitHub workflow, and the kubeconfig has no context for %s; log in to that server first", server)
	case len(fitting) > 1:
		return "", fmt.Errorf("the kubeconfig has several contexts for %s (%s); make one of them the current one", server, strings.Join(fitting, ", "))
	}
	return fitting[0], nil
}

// Address returns a cluster's API server in a form that can be compared, or "" if this job cannot tell.
// It sends no request.
func Address(kubeconfig string, settings config.Cluster) string {
	if settings.Server != "" {
		return canonicalAddress(settings.Server)
	}
	cfg, err := fromKubeconfig(kubeconfig, settings.Context)
	if err != nil {
		return ""
	}
	return canonicalAddress(cfg.Host)
}

// canonicalAddress keeps the path, by which some gateways tell their clusters apart.
func canonicalAddress(server string) string {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" {
		return server
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), ":443") + strings.TrimRight(u.Path, "/")
}
