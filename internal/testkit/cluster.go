// Package testkit runs a local control plane and a GitHub stand-in, for tests, the demo and the benchmark.
package testkit

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/OWNER/helmbot/internal/testkit/node"
)

const startTimeout = 3 * time.Minute

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: [audited]}
  - {level: None}
`

// Cluster is a real etcd, kube-apiserver and kube-controller-manager on loopback, with a stand-in node.
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// AuditLog is the path of the log of requests by members of the group "audited".
	AuditLog string
	Config   *rest.Config
	Client   kubernetes.Interface
	Dynamic  dynamic.Interface
	// Node decides what becomes of pods, and remembers which have run.
	Node *node.Node

	env     *envtest.Environment
	manager *exec.Cmd
	dir     string
}

// StartCluster starts the programs found in KUBEBUILDER_ASSETS. The caller must call Stop.
// flags are more of the API server's, each as name=value.
func StartCluster(flags ...string) (*Cluster, error) {
	c, err := StartAPIServer(flags...)
	if err != nil {
		return nil, err
	}
	if err := c.startControllers(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the controllers: %w", err), c.Stop())
	}
	return c, nil
}

// StartAPIServer is StartCluster without the controllers and the node, whose work would disturb a measurement.
func StartAPIServer(flags ...string) (*Cluster, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: run this through make, or after `eval $(make env)`")
	}
	dir, err := os.MkdirTemp("", "helmbot-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, AuditLog: filepath.Join(dir, "audit.log")}
	if err := c.start(flags); err != nil {
		return nil, errors.Join(fmt.Errorf("start the control plane: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(flags []string) (err error) {
	controllerlog.SetLogger(logr.Discard()) // without one, envtest prints a stack trace
	policy := filepath.Join(c.dir, "audit.yaml")
	c.env = &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  time.Minute,
	}
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	server := c.env.ControlPlane.GetAPIServer()
	c.env.ControlPlane.Etcd = &envtest.Etcd{}
	if server.Path, err = c.tethered("kube-apiserver"); err != nil {
		return err
	}
	if c.env.ControlPlane.Etcd.Path, err = c.tethered("etcd"); err != nil {
		return err
	}
	server.Configure().
		Set("audit-policy-file", policy).
		Set("audit-log-path", c.AuditLog).
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16").
		// Webhooks and aggregated APIs are reached by their endpoints, of which there are none, so the
		// server never dials a Service's address, which could be some real host's.
		Set("enable-aggregator-routing", "true")
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		server.Configure().Set(name, value)
	}
	if c.Config, err = c.env.Start(); err != nil {
		return err
	}
	c.Config.WarningHandler = rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.AddUser("admin", "system:masters")
	return err
}

// AddUser returns the path of a kubeconfig for a new user.
func (c *Cluster) AddUser(name string, groups ...string) (string, error) {
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, nil)
	if err != nil {
		return "", err
	}
	data, err := user.KubeConfig()
	if err != nil {
		return "", err
	}
	path := filepath.Join(c.dir, name+".kubeconfig")
	return path, os.WriteFile(path, data, 0o600)
}

// Stop ends the programs and removes their files.
func (c *Cluster) Stop() error {
	c.stopControllers()
	return errors.Join(c.env.Stop(), os.RemoveAll(c.dir))
}
